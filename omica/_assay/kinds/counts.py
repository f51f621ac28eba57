"""Counts of RNA: each observation is scaled to one total, and logged."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._matrix import Transform
from ..._workers import Workers
from ..base import Assay
from ..features import FEWEST_LEFT, Candidates, Choice, well_counted
from ..look import Look, MixedRows
from ..preparation import Given, Plan, Units, scaling_to
from ..units import Reference, to_total

#: Barcodes are mostly empty if the median one has fewer counts than this, and if the poorer half of them
#: holds less than this share of all counts. In filtered cells it holds a fifth or more.
_EMPTY_DROPLET, _SHARE_OF_EMPTY_HALF = 100, 0.05
#: With fewer genes that all samples have, a total over half of them is no better than the whole total.
_FEWEST_COMMON = 200


def _refuse_empty_droplets(totals: np.ndarray) -> None:
    median = np.median(totals)
    poorer_half = np.sort(totals)[: len(totals) // 2]
    if median < _EMPTY_DROPLET and poorer_half.sum() < _SHARE_OF_EMPTY_HALF * totals.sum():
        raise ValueError(
            f"Most barcodes look like empty droplets: their median is {median:.0f} counts, and the largest "
            f"has {totals.max():,.0f}. Use the filtered matrix, or keep the cells with sc.pp.filter_cells."
        )


def _refuse_logged_rows(given: Given, totals: np.ndarray) -> None:
    """Among whole numbers, a logged row shows by its total, so all rows are checked."""
    fractional = np.flatnonzero(totals % 1)[:FEWEST_LEFT]
    has_fractions = given.look.is_whole and len(fractional) > 1
    if has_fractions and Look(given.stored.rows(fractional)).log_base is not None:
        raise MixedRows


def _steady_genes(look: Look, own: np.ndarray) -> np.ndarray | None:
    """The half of the common genes that change least, so that strong genes which change bias no size."""
    common = np.flatnonzero(np.bincount(look.rows.indices, minlength=own.sum()) == look.rows.shape[0])
    if len(common) < _FEWEST_COMMON or look.has_gaps:
        return None
    ratios = np.log(look.rows[:, common].toarray())
    ratios -= ratios.mean(axis=0)
    ratios -= np.median(ratios, axis=1, keepdims=True)
    change = ratios.var(axis=0)
    steady = np.zeros(len(own), bool)
    steady[np.flatnonzero(own)[common[change <= np.median(change)]]] = True
    return steady


class Counts(Assay):
    name = "counts"
    adds_up = True
    called = "raw counts"

    def plan(self, given: Given) -> Plan:
        look, totals = given.look, given.totals()
        if look.negative_share or not (totals > 0).any():
            raise ValueError("Counts cannot be negative, nor all zero. Pass values='linear' or values='log'.")
        _refuse_logged_rows(given, totals)
        depths, called = totals[totals > 0], self.called
        if look.count_size is not None and (look.count_size != 1).any():
            called = "counts that were scaled, as CPM are"
            if look.is_normalised_counts:
                depths = look.totals / look.count_size
            else:
                depths = depths / look.one_count
        # At the median depth, one count stays about 1, which is where log(1 + x) starts to compress.
        total = float(np.median(depths))
        in_total, scaled = given.own, f"to a total of {total:,.0f}"
        if given.cells:
            _refuse_empty_droplets(depths)
        elif (steady := _steady_genes(look, given.own)) is not None:
            steady_totals = given.totals(steady)
            total *= float(np.median(steady_totals[totals > 0] / totals[totals > 0]))
            in_total, totals = steady, steady_totals
            scaled = f"by its total over the {steady.sum():,} steadiest genes"
        units = Units(base=np.e, total=total)
        done = f"each observation was scaled {scaled} and log(1 + x) was taken."
        return Plan(units, self.transform(units, scaling_to(total, totals)), done, called, in_total)

    def convert(self, values: Any, rows: Any, reference: Reference, workers: Workers) -> Transform | None:
        return to_total(values, rows, reference, workers)

    def choose_features(self, candidates: Candidates, n_top: int | None) -> Choice:
        if n_top is None and not candidates.cells:
            return well_counted(candidates)
        return super().choose_features(candidates, n_top)
