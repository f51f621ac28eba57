"""The peers that run in another process."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

_R = """
a <- commandArgs(TRUE); n <- as.integer(a[2]); p <- as.integer(a[3])
x <- matrix(readBin(a[1], "double", n * p), n, p, byrow = TRUE)
set.seed(0)
cat(system.time(fit <- fastICA::fastICA(x, as.integer(a[4]), method = a[5]))[["elapsed"]])
writeBin(as.vector(t(fit$S)), paste0(a[1], ".out"))
"""
_STABILIZED = """
import sys, time, numpy as np
from sica.base import StabilizedICA
values, k, runs, jobs = np.load(sys.argv[1]), *map(int, sys.argv[2:])
started = time.perf_counter()
model = StabilizedICA(k, runs, n_jobs=jobs).fit(values)
print(time.perf_counter() - started)
np.save(sys.argv[1], model.S_.T)
"""


def _seconds(*command):
    done = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True)
    return float(done.stdout.split()[-1])


def r_fastica(values, k, method):
    """Seconds and sources, or None without R."""
    if shutil.which("Rscript") is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder) / "x", Path(folder) / "fit.R"
        values.astype(np.float64).tofile(data)
        script.write_text(_R)
        return _seconds("Rscript", script, data, *values.shape, k, method), np.fromfile(
            f"{data}.out"
        ).reshape(-1, k)


def stabilized_ica(values, k, n_runs, n_jobs):
    """Seconds and signatures, or None without its venv."""
    if not (python := os.environ.get("STABILIZED_ICA_PYTHON")):
        return None
    with tempfile.TemporaryDirectory() as folder:
        np.save(data := Path(folder) / "x.npy", values)
        return _seconds(python, "-c", _STABILIZED, data, k, n_runs, n_jobs), np.load(data)
