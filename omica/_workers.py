"""Threads for one call of omica.

Work is always cut into the same pieces and summed in the same order, so the number of threads
does not change the result.
"""

from __future__ import annotations

import functools
import itertools
import numbers
import operator
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that threadpoolctl finds it)
from threadpoolctl import ThreadpoolController

from ._limits import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

#: Rows of a thin array, such as the sources: enough to be worth a thread, and few enough for its cache.
ROWS_PER_TASK = 4096


class _Job:
    """One call of `Workers.map`."""

    def __init__(self, function: Callable[[Any], Any], items: list) -> None:
        self.function = function
        self.waiting = deque(enumerate(items))
        self.running = 0
        self.results: list[Any] = [None] * len(items)


class Workers:
    """A pool whose `map` may be nested: the caller works too, and idle threads join in."""

    def __init__(self, count: int = 1) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count - 1, "omica", _serial_blas.join) if count > 1 else None
        self._failure: BaseException | None = None
        #: The unfinished jobs, oldest first. They are read and changed only under `_news`.
        self._jobs: list[_Job] = []
        self._news = threading.Condition()

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], at_once: int | None = None
    ) -> list[Result]:
        """`at_once` bounds the threads that are called in, where each item takes much memory."""
        if self._failure is not None:
            raise CancelledError
        items = list(items)
        if self._pool is None or len(items) < 2:
            return [function(item) for item in items]
        job = _Job(function, items)
        with self._news:
            self._jobs.append(job)
            self._news.notify_all()
        n_threads = min(self.count, len(items), at_once or self.count)
        # A cancelled call waits in the pool until a thread is free, and must not keep the results alive.
        helpers = [self._pool.submit(self._work_on, weakref.proxy(job)) for _ in range(n_threads - 1)]
        self._work_on(job)
        for helper in helpers:
            helper.cancel()
        while (other := self._to_help_with(job)) is not None:
            self._do_one(other)
        if self._failure is not None:
            raise self._failure
        return job.results

    def together(self, *steps: Callable[[], Any]) -> list[Any]:
        """The results of steps that do not depend on each other. Name the longest first."""
        return self.map(operator.call, steps)

    def _work_on(self, job: _Job) -> None:
        while self._do_one(job):
            pass

    def _do_one(self, job: _Job) -> bool:
        """Whether an item was left to do."""
        with self._news:
            if self._failure is not None or not job.waiting:
                return False
            index, item = job.waiting.popleft()
            job.running += 1
        try:
            job.results[index] = job.function(item)
        except BaseException as error:
            self._failure = self._failure or error
        with self._news:
            job.running -= 1
            if not job.running:
                self._news.notify_all()
        return True

    def _to_help_with(self, own: _Job) -> _Job | None:
        """While other threads finish `own`, a job that they have opened since. `None` once it is done."""
        with self._news:
            while own.running and self._failure is None:
                for later in self._jobs[self._jobs.index(own) + 1 :]:
                    if later.waiting:
                        return later
                self._news.wait()
            self._jobs.remove(own)
        return None

    def sum(self, function: Callable[[Item], np.ndarray], items: list[Item], held: int = 4) -> np.ndarray:
        """Add the results in float64 and in order, holding `held` of them per thread at a time."""
        total: Any = None
        batch = held * self.count
        for start in range(0, len(items), batch):
            for part in self.map(function, items[start : start + batch]):
                total = part.astype(np.float64, copy=False) if total is None else np.add(total, part, total)
        return total

    def close(self) -> None:
        with self._news:
            self._failure = self._failure or CancelledError()
            self._news.notify_all()
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def slices(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into near-equal pieces of at most `size`."""
    count = max(1, -(-length // max(size, 1)))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _set_blas_threads(counts: Iterable[int]) -> None:
    # threadpoolctl ignores all other threads until the one that set a limit leaves a `with` block.
    with _blas().select(user_api=[]).limit():
        for library, count in zip(_blas().lib_controllers, counts, strict=False):
            library.set_num_threads(count)


class _SerialBlas:
    """Holds BLAS at one thread while any call is active. The limit is global, so calls are counted."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._original = [library.num_threads for library in _blas().lib_controllers]
                _set_blas_threads(itertools.repeat(1))
            self._users += 1

    def join(self) -> None:
        """In MKL and OpenMP builds, each thread has a limit of its own."""
        with self._lock:
            _set_blas_threads(itertools.repeat(1))

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                _set_blas_threads(self._original)


_serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_serial_blas.reset)


@contextmanager
def start_workers(n_jobs: int | None) -> Iterator[Workers]:
    """`None` and -1 take all the cores that this process may use, -2 all but one, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs={n_jobs!r} is not a number of threads. Pass 1 or more, or None for all.")
    count = -1 if n_jobs is None else int(n_jobs)
    workers = Workers(count if count > 0 else max(1, usable_cores() + 1 + count))
    with _serial_blas:
        try:
            yield workers
        finally:
            workers.close()
