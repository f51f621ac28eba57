"""Which programs to believe, and which are worth reading at all."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._names import CONFIDENT, TRUSTED, component_names
from .noise import FAINT, FAR_ABOVE_NOISE

#: The confidence from which a program is returned. Those below it added nothing to the scoreboard.
_WORTH_READING = 0.3
#: A single gene is worth a look from the variance of this many average genes on.
_WILD_GENE = 10
#: Where nothing is worth reading, this many programs are returned all the same, to show that.
FEWEST_KEPT = 2
#: Two sources that correlate this much or less are one contrast, seen from its two sides.
MIRRORED = -0.8


def _verdict(program: Any) -> tuple[str, str]:
    """The first that applies to a row of the measures, and the reason in words."""
    strength = program.signal_to_noise
    above = f"It is {strength:.1f} times as strong as noise"
    if program.one_observation:
        return "outlier", "A single observation has most of its variance."
    if program.one_gene:
        return "outlier", "It rests on single genes, which hardly vary together."
    if program.plex:
        return "technical", "It is a batch effect: it follows which features are missing, as TMT plexes do."
    if strength <= (FAINT if program.holds_out else 1):
        return "noise", f"It explains only {strength:.0%} of what noise can."
    if program.cell_sampling:
        return "noise", "Samples differ in it hardly more than two halves of one sample's cells do."
    if program.only_depth:
        return "technical", "All genes of like expression move alike with it, as they do with depth."
    if program.gaussian:
        return "gaussian", f"{above}, but too close to Gaussian to be told from others like it."
    if not program.converged:
        return "unstable", f"{above}, but its runs did not converge."
    if np.isnan(program.confidence):
        return "untested", f"{above}, but one run cannot show whether it comes back."
    chance = f"another study of this size has a {program.confidence:.0%} chance to find it"
    if program.confidence >= CONFIDENT:
        return "reliable", f"{above}, and {chance}."
    if program.few_carriers and strength >= FAR_ABOVE_NOISE:
        return "rare", f"{above}, but only about {program.carriers:.0f} observations have it, so {chance}."
    return "unstable", f"{above}, but {chance}."


def judge(measures: pd.DataFrame) -> pd.DataFrame:
    """The measures, with each program's `verdict` and `reason`."""
    verdicts, reasons = zip(*map(_verdict, measures.itertuples()), strict=True)
    return measures.assign(verdict=verdicts, reason=reasons)


def worth_reading(judged: pd.DataFrame) -> np.ndarray:
    """The programs that may well be real, and whatever else is too large to pass over."""
    trusted = judged["verdict"].isin(TRUSTED)
    strength = judged["signal_to_noise"]
    may_come_back = (
        (judged["confidence"] >= _WORTH_READING) & (judged["verdict"] != "noise") & ~judged["one_observation"]
    )
    may_be_real = (may_come_back | (strength >= FAR_ABOVE_NOISE)) & ~judged["one_gene"]
    # Across genes, fitted noise can look as large as a faint program.
    is_signal = (judged["verdict"] != "noise") | (judged["independent"] == "obs")
    is_large = is_signal & (judged["variance"] >= judged["variance"][trusted].median())
    is_wild_gene = judged["one_gene"] & (judged["variance"] >= _WILD_GENE)
    kept = trusted | may_be_real | is_large | is_wild_gene
    if not kept.any():
        kept = judged["variance"].rank(ascending=False, method="first") <= FEWEST_KEPT
    return kept.to_numpy()


def mirror_sentences(overlap: np.ndarray) -> list[str]:
    """For the end of each component's reason. `overlap` has the correlations of the sources."""
    names = component_names(len(overlap))
    sentences = [""] * len(names)
    for at in np.flatnonzero(overlap.min(axis=1) <= MIRRORED):
        sentences[at] = f" It is the mirror image of {names[overlap[at].argmin()]}."
    return sentences
