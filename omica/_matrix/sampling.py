"""The random rows that choices and verdicts rest on. They never depend on the user's seed."""

from __future__ import annotations

import functools

import numpy as np

#: Seeds everything that must not depend on the user's seed.
INTERNAL_SEED = 20_000_613
#: The rows for a rough look.
SAMPLE_ROWS = 3000
#: The most rows that choices and verdicts rest on, and the fewest that they take where there are so many.
NESTED_ROWS, _FEWEST_ROWS = 20_000, 5000
#: Between those two, as many rows as hold this many values.
_SAMPLED_VALUES = 2e8
#: A batch's effect is learnt from at least this many of its rows.
_ROWS_PER_BATCH = 50


@functools.lru_cache(maxsize=2)
def _drawn(n: int, size: int) -> np.ndarray:
    return np.random.default_rng(INTERNAL_SEED).choice(n, size, replace=False)


def sample_rows(n: int, size: int) -> np.ndarray:
    """Sorted random row numbers. Up to `NESTED_ROWS`, a smaller sample is part of every larger one."""
    if size >= n:
        return np.arange(n)
    return np.sort(_drawn(n, min(n, max(size, NESTED_ROWS)))[:size])


def rows_of_every_batch(batches: np.ndarray, size: int) -> np.ndarray:
    """`sample_rows`, and enough further rows of each batch."""
    order = np.argsort(batches, kind="stable")
    ordered = batches[order]
    place_in_batch = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    step = np.maximum(np.bincount(batches) // _ROWS_PER_BATCH, 1)[ordered]
    return np.union1d(sample_rows(len(batches), size), order[place_in_batch % step == 0])


def choosing_rows(n_genes: int) -> int:
    """How many rows the automatic choices look at. They are nested, or data on disk would be read again."""
    return int(np.clip(_SAMPLED_VALUES // n_genes, _FEWEST_ROWS, NESTED_ROWS))


def rows_for_choice(n: int, n_genes: int) -> np.ndarray:
    """The numbers of the `choosing_rows`."""
    return sample_rows(n, choosing_rows(n_genes))
