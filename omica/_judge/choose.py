"""The automatic choices: which side is independent, and how many components."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace

import numpy as np

from .._prepare.standardize import INTERNAL_SEED, Standardized, choosing_rows
from .._solve.settings import Settings
from .._whiten.whitening import GENES_ALIKE, Side, Whitening, max_rank, whiten
from .noise import NoiseModel
from .scan import LADDER, Trial, best_trial, scan

_FEW_OBSERVATIONS = 500
#: Mean excess kurtosis of the loadings from which they count as heavy-tailed. Gaussian ones have 0.
_HEAVY_TAILS = 1.5
#: The ratio of successive variances that is a gap after the signal, and within it.
_GAP, _WIDE_GAP = 1.3, 2.0
#: The strength that is plainly not noise.
_PLAIN_SIGNAL = 1.15
_MOST = {"obs": 100, "var": 300}
_FIRST_LOOK = 48
#: From here on, runs are dear and agree well, so fewer of them judge each number of components.
_MANY_ROWS = 10_000


def choose_side(data: Standardized) -> tuple[Side, str]:
    n, p = data.n_obs, data.n_genes
    if n >= _FEW_OBSERVATIONS or p <= n:
        enough = "enough to show the shape of a source" if p > n else "no fewer than the genes"
        return "obs", f"{n} observations are {enough}"
    data = data.subsample(n)
    whitening = whiten(data, 10, "var")
    if whitening.k == 0:
        return "obs", "the genes do not differ from each other"
    signal = NoiseModel(data, whitening).strength > 1
    z = whitening.z[:, signal] if signal.any() else whitening.z
    # Mardia's kurtosis is the sum of the programs' kurtoses, however the principal components mix them.
    kurtosis = np.mean((z**2).sum(axis=1) ** 2) / z.shape[1] - (z.shape[1] + 2)
    if kurtosis > _HEAVY_TAILS:
        return "var", f"only {n} observations, and heavy-tailed gene loadings (kurtosis {kurtosis:.1f})"
    return "obs", f"the gene loadings are too close to Gaussian (kurtosis {kurtosis:.1f})"


def choosing_sample(data: Standardized) -> Standardized:
    """What the number of components is chosen on, so that choosing has a bounded cost."""
    return data.subsample(choosing_rows(data.matrix.shape[1]))


def look_at_spectrum(data: Standardized, side: Side) -> tuple[Whitening, NoiseModel, int]:
    """The spectrum, far enough to see where it meets the noise, and how many components lie before that."""
    for k in (_FIRST_LOOK, _MOST[side] + 1):
        whitening = whiten(data, k, side, rough=True)
        if whitening.k == 0:
            raise ValueError(GENES_ALIKE)
        noise = NoiseModel(data, whitening)
        n_signal = int(np.flatnonzero(np.r_[True, noise.strength > 1])[-1])
        if whitening.k < k or n_signal < k - 4:
            break
    return whitening, noise, n_signal


def _gap_after(whitening: Whitening) -> np.ndarray:
    """The ratio of each variance to the next. After the last one it is unknown."""
    return np.r_[whitening.variances[:-1] / whitening.variances[1:], 1.0]


def _marked_gaps(whitening: Whitening, n_signal: int) -> list[int]:
    """The numbers of components after which the spectrum drops, at most the three widest drops."""
    gaps = _gap_after(whitening)[: max(whitening.k // 2, min(n_signal, whitening.k - 5))]
    # Past the signal too: a few genes with much variance can stand out and yet not count as signal.
    marked = np.flatnonzero(gaps >= np.where(np.arange(len(gaps)) < n_signal, _WIDE_GAP, _GAP))
    return (marked[np.argsort(-gaps[marked])[:3]] + 1).tolist()


def candidates(whitening: Whitening, n_signal: int) -> list[int]:
    """Round numbers up to a ceiling, and the places where the signal drops or ends."""
    ends = [n_signal, *_marked_gaps(whitening, n_signal)]
    ceiling = next((k for k in LADDER if k >= max(*ends, 10)), LADDER[-1])
    ceiling = min(ceiling, whitening.k, _MOST[whitening.side])
    return sorted(k for k in {*LADDER, *ends, ceiling} if 1 <= k <= ceiling)


def choose_n_comps(data: Standardized, side: Side, settings: Settings) -> tuple[int, str]:
    sample = choosing_sample(data)
    where = "" if sample.n_obs == data.n_obs else f" (judged on {sample.n_obs} of the observations)"
    whitening, noise, n_signal = look_at_spectrum(sample, side)
    ks = candidates(whitening, n_signal)
    # The edge of the noise is blurred, so go on past it for as long as that pays.
    beyond = [k for k in LADDER if ks[-1] < k <= min(whitening.k, _MOST[side])]
    if n_signal and noise.strength[n_signal - 1] >= _PLAIN_SIGNAL:
        if n_signal == whitening.k <= min(max_rank(sample, side) / 2, _MOST[side]):
            return n_signal, f"the data has exactly this rank{where}"
        if _gap_after(whitening)[n_signal - 1] >= _GAP:
            ks, beyond = sorted({n_signal, *_marked_gaps(whitening, n_signal)}), []
            if len(ks) == 1:
                return n_signal, f"that many stand above the noise, with a clear gap after them{where}"

    large = sample.n_obs >= _MANY_ROWS
    n_runs = 4 if large else 10
    quick = replace(
        settings,
        algorithm="symmetric",
        n_runs=n_runs,
        resample=False,
        tol=1e-4,
        max_iter=500,
        seed=INTERNAL_SEED,
    )
    trials: list[Trial] = []
    with closing(scan(whitening, noise, ks + beyond, quick)) as fits:
        for trial in fits:
            trials.append(trial)
            best = best_trial(trials)
            if trial.k >= ks[-1] and not (best is trial and best.n_reliable):
                break
            # With many rows, a drop after a fit that is nearly all reliable is no accident.
            if large and best is not trial and best.n_reliable >= max(0.8 * best.k, 20):
                break
            # Below the true number, components are blends and seldom reliable, so look well past a dip.
            if best.n_reliable and trial.k >= min(max(2 * best.k, 30), best.k + 30):
                break
    if not best.n_reliable:
        k = max(min(n_signal, ks[-1]), min(2, whitening.k))
        return k, f"no number from {ks[0]} to {ks[-1]} gave a reliable component{where}"
    tried = ", ".join(str(trial.k) for trial in trials)
    return best.k, f"the best balance of reliable against other components, of {tried}{where}"
