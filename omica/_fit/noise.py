"""Is a source more than noise, where observations and genes each have a noise level of their own?

Observations are weighted by how noisy they are, as limma's array weights do (Ritchie et al. 2006), and genes
by how noisy they are. The evidence for a source is what it then explains, summed over the genes. No direction
in pure noise explains more than the largest eigenvalue, whose law is known (El Karoui 2007).
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

import numpy as np
import scipy

from .._kernels.noise_edge import noise_share
from .._matrix import as_matrix, dense_array
from .._matrix.sampling import SAMPLE_ROWS
from .._matrix.standardized import Standardized
from .._stats.robust import median

#: Above the edge of the noise, in units of the Tracy-Widom scale. benchmarks/trust.py shows what it buys.
MARGIN = 2.0
#: A noise level is drawn toward the typical one as if this many values had shown that.
_PRIOR_VALUES = 50
#: Accepting sources changes the noise levels, and so what else is accepted. It settles in this many rounds.
_ROUNDS = 4
#: At this signal to noise, a source is real whatever the weights, and whatever the halves show.
FAR_ABOVE_NOISE = 2.0
#: The bar is for the best direction among all genes. A program of few genes has had less choice, and can be
#: real from this signal to noise on, if held-out observations confirm it.
FAINT = 0.8
#: With fewer genes, there are no dimensions to spare in which to see the noise.
FEW_GENES = 10
#: With fewer observations, each pulls on the fit, so their weights take several steps to settle.
_FEW, _STEPS_FOR_FEW = 100, 8
#: Knots of the smooth curves over the genes' levels, and the genes that each knot needs.
_KNOTS, _GENES_PER_KNOT = 7, 50
#: Scaling to one total ties genes together by about as much as this many genes hold. Among few, that counts.
_TIED_GENES = 4
#: What is left once sources are taken out is not quite noise. In simulations it reaches this much further.
_AFTER_OTHERS = 1.025
#: The share of a pure depth effect that those curves may miss.
_CURVE_ERROR = 0.05
#: A squared mean of this many times the variance leaves too few digits for it.
_DWARFS = 1e8


@dataclass(frozen=True)
class Strength:
    #: As a multiple of the most that noise reaches.
    signal_to_noise: np.ndarray
    #: Whether nothing is left once genes of like level are allowed to move alike, as depth makes them.
    only_depth: np.ndarray
    #: What the observations were weighted by.
    weights: np.ndarray

    def take(self, positions: np.ndarray) -> Strength:
        return Strength(self.signal_to_noise[positions], self.only_depth[positions], self.weights)


def are_levels(means: np.ndarray) -> bool:
    """Means on both sides of zero are no levels of expression."""
    return bool(np.mean(means < 0) < 0.25 and means.any())


def smooth_curves(level: np.ndarray) -> np.ndarray:
    """A constant, and tents over the genes' levels and over their ranks."""
    n_knots = min(_KNOTS, len(level) // _GENES_PER_KNOT) if are_levels(level) else 0
    ranks = np.empty(len(level))
    ranks[level.argsort()] = np.arange(len(level))
    positions = (level - level.min()) / max(np.ptp(level), 1e-300), ranks / len(level)
    knots = np.arange(1, n_knots)[:, None]
    tents = [np.maximum(1 - np.abs(at * (n_knots - 1) - knots), 0) for at in positions]
    return np.vstack([np.ones(len(level)), *tents]).T


def _smooth_part(effect: np.ndarray, noise: np.ndarray, curves: np.ndarray) -> float:
    """How much of the evidence these curves over the genes explain."""
    weighted = curves.T / noise
    gram = weighted @ curves
    products = weighted @ effect
    # The curves overlap, so the ridge only picks one of several equal solutions.
    return float(products @ np.linalg.solve(gram + np.diag(1e-9 * gram.diagonal() + 1e-300), products))


def _row_products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)


class _Residual:
    """What is left of the weighted data once the means and some sources are regressed out."""

    def __init__(self, products: np.ndarray, gram: np.ndarray, totals: np.ndarray, n_means: int) -> None:
        self._products, self._gram, self.squares = products, gram, totals
        self._taken = np.empty(products.shape), np.empty(gram.shape)
        self.count = 0
        for at in range(n_means):
            self.take(*self.effect(at))

    def effect(self, at: int) -> tuple[np.ndarray, np.ndarray]:
        """Of what is new in a source, at unit length: its products with the genes, and with the sources."""
        genes, sources = (taken[: self.count] for taken in self._taken)
        row = self._gram[at] - sources[:, at] @ sources
        length = np.sqrt(row[at]) if row[at] > 1e-9 * self._gram[at, at] else np.inf
        return (self._products[at] - sources[:, at] @ genes) / length, row / length

    def take(self, on_genes: np.ndarray, on_sources: np.ndarray) -> None:
        """Regress out the source that has this `effect`."""
        self._taken[0][self.count] = on_genes
        self._taken[1][self.count] = on_sources
        self.squares = np.maximum(self.squares - on_genes**2, 0)
        self.count += 1


class _Design:
    """The means of the groups, and then the sources."""

    def __init__(self, data: Standardized, sources: np.ndarray) -> None:
        # On many observations, float32 halves the time, and its rounding is far below their noise.
        dtype = data.product_dtype if len(sources) > SAMPLE_ROWS else np.float64
        self.columns = np.concatenate([data.groups, sources], axis=1, dtype=dtype)
        self._data = data

    @functools.cached_property
    def _ends(self) -> np.ndarray:
        """Low and high × columns × genes: the genes' means over the lowest and the highest third."""
        data, values = self._data, self.columns
        ordered = np.sort(np.ascontiguousarray(values.T))
        third = (len(values) - 1) // 3
        ends = np.c_[values <= ordered[:, third], values >= ordered[:, -1 - third]]
        shares = np.divide(ends, ends.sum(axis=0), dtype=data.product_dtype)
        shifts = data.matrix.transposed_product(data.level, shares)
        return data.level + shifts.T.reshape(2, values.shape[1], -1)

    def levels_at_ends(self, at: int) -> list[np.ndarray]:
        """The genes' means at a source's low and high end, and each gene's lower and higher of those."""
        low, high = self._ends[:, at]
        return [np.minimum(low, high), low, high, np.maximum(low, high)]


class NoiseTest:
    """`data` is in memory. It is judged in its natural scale, whatever scale the fit had.

    `design_effect` is the number of observations that share each one's noise, and so count as one.
    """

    def __init__(self, data: Standardized, design_effect: float = 1.0) -> None:
        self.data, self._design_effect = data.in_natural_scale(), design_effect
        self._varies, self._weights = data.varies, self.data.weights[data.varies]
        self._means = data.groups
        if (data.moments.mean**2 > _DWARFS * data.moments.variance)[data.varies].any():
            # The squares of a sparse matrix would lose their digits. Such data has few zeros.
            values = dense_array(data.rows(data.n_obs))
            self.data = replace(self.data, matrix=as_matrix(values, data.workers))

    def _gene_noise(self, squares: np.ndarray, freedom: int) -> np.ndarray:
        # Most genes of single cells are rare, so their median says little.
        typical = squares.mean() if self.data.cells else median(squares)
        # Among few genes, a source takes much of their noise with it, which would pass for quietness.
        return squares + _PRIOR_VALUES * typical / max(min(freedom, len(squares)), 1) + self._rounding

    def _regress(self, design: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        data, weighted = self.data, design * weights[:, None].astype(design.dtype)
        products, squares, gram = data.workers.together(
            lambda: data.transposed_product(weighted, data.product_dtype),
            lambda: data.matrix.squares_by_gene(data.moments.mean, weights),
            lambda: design.T @ weighted,
        )
        totals = squares * data.weights**2
        return np.ascontiguousarray(products[self._varies].T), gram.astype(np.float64), totals[self._varies]

    @functools.cached_property
    def _rounding(self) -> float:
        """Sums of squares below this are lost to rounding."""
        return 1e-6 * self.data.n_obs * float(np.median(self.data.variance[self._varies]))

    def _observation_weights(self, design: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """One step toward 1 / each observation's noise variance, given the sources in `design`."""
        data, (n, r) = self.data, design.shape
        if data.n_genes < FEW_GENES:
            return weights
        products, gram, totals = self._regress(design, weights)
        inverse = np.linalg.pinv(gram, hermitian=True)
        slopes = (inverse @ products).T
        precision = np.zeros(len(self._varies))
        left = np.maximum(totals - (slopes * products.T).sum(axis=1), 0)
        precision[self._varies] = 1 / self._gene_noise(left, n - r)
        precision /= precision.max()
        weighted_slopes = np.zeros((len(precision), r))
        weighted_slopes[self._varies] = slopes * precision[self._varies, None]
        fitted_gram = (slopes.T @ weighted_slopes[self._varies]).astype(design.dtype)
        with_data, own, of_fit, unweighted_leverage = data.workers.together(
            lambda: _row_products(data.product(weighted_slopes, data.product_dtype), design),
            lambda: data.matrix.squares_by_row(data.moments.mean, precision * data.weights**2),
            lambda: _row_products(design @ fitted_gram, design),
            lambda: _row_products(design @ inverse.astype(design.dtype), design),
        )
        left = np.maximum(own - 2 * with_data + of_fit, 1e-6 * own)
        noise = left / np.maximum(1 - weights * unweighted_leverage, 0.01)
        noise = noise + np.median(noise) * max(_PRIOR_VALUES / data.n_genes / 5, 1e-3)
        return np.median(noise) / noise if np.median(noise) > 0 else weights

    def _curves(self, level: np.ndarray) -> np.ndarray:
        """Smooth curves over the levels, for each modality on its own, in the units of the fit."""
        modality, level = self.data.modality[self._varies], level[self._varies]
        if modality[0] == modality[-1]:
            return smooth_curves(level) * self._weights[:, None]
        curves = [smooth_curves(level[modality == code]) for code in np.unique(modality)]
        return scipy.linalg.block_diag(*curves) * self._weights[:, None]

    @functools.cached_property
    def _curves_over_level(self) -> np.ndarray:
        return self._curves(self.data.level)

    def _rate(self, effect: np.ndarray, residual: _Residual, at: int, design: _Design) -> tuple[float, bool]:
        """The strength of one more source, and whether it is only depth.

        It is noise if it explains less than the bar. It is a program if it still passes without what depth
        could explain, and depth if that is most of it. Otherwise it is neither, and counts as noise.
        """
        n = self.data.n_obs - residual.count
        effective_n = n / self._design_effect
        freedom = float(max(len(effect) - residual.count + self._means.shape[1], 1))
        if n < 2 or not effect.any():
            return 0.0, False
        left = np.maximum(residual.squares - effect**2, 0) + self._rounding
        tied = 1 + self.data.share_a_total * _TIED_GENES / len(left)
        if len(left) < FEW_GENES:
            # Here the other sources are most of what is left, so the evidence is plain correlation.
            share = min(noise_share(np.ones(len(left)), effective_n, freedom, MARGIN), 0.99)
            return float(np.mean(effect**2 / (effect**2 + left)) / (share * tied)), False
        noise = self._gene_noise(left, n - 1)
        explained, left = effect**2 / noise, left / noise
        # The noise of a high-variance gene rests on its own few values, and the ratio gains where that is
        # too low by chance. This is Stein's estimate of the gain, against that of an average gene.
        left /= np.maximum(1 - 2 * (left - left.mean()) / (n - 1), 0.5)
        # One gene of high variance must not carry the source.
        second, largest = np.partition(explained, -2)[-2:]
        evidence = explained.sum() - (largest - second)
        share = min(noise_share(left, effective_n, freedom, MARGIN), 0.99)
        bar = left.sum() * share / (1 - share) * tied
        if residual.count > self._means.shape[1]:
            bar *= _AFTER_OTHERS
        if evidence <= bar:
            return evidence / bar, False
        counted = evidence / explained.sum()
        most_for_program = (evidence - bar) / (1 + _CURVE_ERROR)
        smooth = _smooth_part(effect, noise, self._curves_over_level)
        if smooth > (evidence - bar) / 2 and self.data.level_is_mean:
            # A program raises the means of its own genes. Only depth follows the level at both of its ends.
            smooth = np.inf
            for level in design.levels_at_ends(at):
                smooth = min(smooth, _smooth_part(effect, noise, self._curves(level)))
                if smooth * counted < most_for_program:
                    break
        smooth *= counted
        if smooth < most_for_program:
            return evidence / bar, False
        beyond_noise = evidence - left.sum() / (n - 1)
        if smooth > beyond_noise / 2:
            return evidence / bar, True
        return min((evidence - smooth) / bar, 1), False

    def _rate_all(self, design: _Design, weights: np.ndarray) -> Strength:
        first, count = self._means.shape[1], design.columns.shape[1]
        ratio, only_depth = np.zeros(count), np.zeros(count, bool)
        residual = _Residual(*self._regress(design.columns, weights), first)
        # A strong source that comes late can hide an earlier one, so those get a second turn.
        for turn in range(2):
            last = count if turn == 0 else np.flatnonzero(ratio > 1).max(initial=0)
            for at in first + np.flatnonzero(ratio[first:last] <= 1):
                on_genes, on_sources = residual.effect(at)
                ratio[at], only_depth[at] = self._rate(on_genes, residual, at, design)
                if ratio[at] > 1:
                    residual.take(on_genes, on_sources)
        return Strength(ratio[first:], only_depth[first:], weights)

    def levels_at_ends(self, source: np.ndarray) -> list[np.ndarray]:
        return _Design(self.data, source).levels_at_ends(-1)

    def strength_under(self, weights: np.ndarray, sources: np.ndarray) -> Strength:
        """Like `strength`, where the observations' weights are known from it."""
        return self._rate_all(_Design(self.data, sources), weights)

    def strength(self, sources: np.ndarray) -> Strength:
        """`sources` come strongest first. Each is rated on what it adds to those accepted before it."""
        n, k = sources.shape
        design, weights = _Design(self.data, sources), np.ones(n)
        means = np.ones(self._means.shape[1], bool)
        # The cells of a rare type pass for noisy ones unless their program is allowed for from the start.
        accepted = np.full(k, n >= _FEW and k < min(n, self.data.n_genes) / 4)
        for round_ in range(_ROUNDS):
            for _ in range(_STEPS_FOR_FEW if n < _FEW else 1):
                weights = self._observation_weights(
                    design.columns.compress(np.r_[means, accepted], axis=1), weights
                )
            # Each round starts afresh: under the last round's weights, noise may have passed.
            strength = self._rate_all(design, weights)
            earlier, accepted = accepted, strength.signal_to_noise > 1
            # With many observations for each source, a few too many in the model change no weight.
            if (accepted == earlier).all() or ((accepted <= earlier).all() and n > _FEW * k):
                break
            is_obvious = strength.signal_to_noise > FAR_ABOVE_NOISE
            if round_ == 0 and is_obvious.any():
                # Strong sources had spoilt the first weights, so only they are believed at this point.
                accepted &= is_obvious | earlier
        return strength
