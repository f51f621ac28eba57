"""Messages, warnings and progress bars."""

from __future__ import annotations

import inspect
import logging
import sys
import warnings
from pathlib import Path
from typing import Any

logger = logging.getLogger("omica")


class _DefaultHandler(logging.Handler):
    """Prints to stderr, unless the program has set up logging of its own."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.getLogger().handlers and logger.handlers == [self]:
            print(f"omica: {record.getMessage()}", file=sys.stderr)


logger.addHandler(_DefaultHandler())
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's code that called omica."""
    package, frame, level = Path(__file__).parent, inspect.currentframe(), 1
    while frame is not None and Path(frame.f_code.co_filename).is_relative_to(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def progress(description: str, unit: str, total: int | None = None) -> Any:
    """A progress bar that shows only once the work has taken a few seconds."""
    from tqdm import tqdm

    return tqdm(
        desc=description,
        unit=f" {unit}",
        total=total,
        delay=3,
        leave=False,
        # A log file keeps every redraw.
        mininterval=0.2 if sys.stderr is not None and sys.stderr.isatty() else 3,
        disable=not logger.isEnabledFor(logging.INFO),
    )


def warn_not_converged(max_iter: int, n_runs: int = 1) -> None:
    from sklearn.exceptions import ConvergenceWarning

    runs = "" if n_runs == 1 else f" in any of the {n_runs} runs, so only the best one is kept"
    warn(
        f"ICA did not converge within max_iter={max_iter}{runs}. Raise it, or ask for fewer components.",
        ConvergenceWarning,
    )
