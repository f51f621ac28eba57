"""Which components to believe: those that stand above the noise, persist, and are found again in halves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._names import PERSISTS, REPLICATES, component_names
from .pool import ENTERS_POOL
from .search import Search

#: From this signal to noise, a program of few observations is believed without a second half.
_FAR_ABOVE_NOISE = 2.0
#: On a short ladder, a program persists if it holds on this share of the rungs.
_SHARE_OF_RUNGS = 0.4
#: Two sources that correlate this much or less are one contrast, seen from its two sides.
_MIRRORED = -0.8


@dataclass(frozen=True)
class Measures:
    """One value for each component, besides those of its search."""

    #: NaN where it was not tested.
    replication: np.ndarray
    #: Whether a single observation carries it, or a single gene.
    one_observation: np.ndarray
    one_gene: np.ndarray
    #: Whether too few observations carry it to fill two halves.
    few_carriers: np.ndarray


def _mirror_sentences(overlap: np.ndarray) -> list[str]:
    names = component_names(len(overlap))
    return [
        f" It is the mirror image of {names[row.argmin()]}." if row.min() <= _MIRRORED else ""
        for row in overlap
    ]


def judge(search: Search, measures: Measures) -> tuple[list[str], list[str]]:
    """Each component's verdict, which is the first that applies, and the reason in words."""
    mirrors = _mirror_sentences(search.components.overlap)
    verdicts, reasons = [], []
    for at, mirror in enumerate(mirrors):
        verdict, reason = _verdict(search, measures, at)
        verdicts.append(verdict)
        reasons.append(reason + mirror)
    return verdicts, reasons


def _verdict(search: Search, measures: Measures, at: int) -> tuple[str, str]:
    strength = search.strength.signal_to_noise[at]
    persistence = search.persistence[at]
    replication = measures.replication[at]
    above = f"It is {strength:.1f} times as strong as noise"

    if measures.one_observation[at]:
        return "outlier", "A single observation has most of its variance."
    if measures.one_gene[at]:
        return "outlier", "It is a single gene, which no other follows closely."
    if strength <= 1:
        return "noise", f"It explains only {strength:.0%} of what noise can."
    if search.strength.only_depth[at]:
        return "technical", "All genes of like expression move alike with it, as they do with depth."
    if search.gaussian[at]:
        return "gaussian", f"{above}, but too close to Gaussian to be told from others like it."
    if not search.converged[at]:
        return "unstable", f"{above}, but its runs did not converge."
    if np.isnan(persistence):
        return "untested", f"{above}, but one run cannot show whether it comes back."
    persists = persistence >= min(PERSISTS, _SHARE_OF_RUNGS * search.n_rungs)
    if persists and replication >= REPLICATES:
        return "reliable", f"{above}, persists, and is found in both halves (r = {replication:.2f})."
    # What few observations have shows only on the highest rungs, so less persistence is asked of it.
    if measures.few_carriers[at] and strength >= _FAR_ABOVE_NOISE and persistence >= ENTERS_POOL:
        return "rare", f"{above} and persists, but too few observations have it to fill two halves."
    if not persists:
        return "unstable", f"{above}, but changes with the number of components."
    return "unstable", f"{above}, but the two halves do not agree on it (r = {replication:.2f})."
