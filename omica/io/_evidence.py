"""What the numbers of a table say: which columns behave alike, and which way round it is.

Arrays are columns × rows. Headers count by their form only, never by what they mean.
"""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from ._headers import stem

#: Fewer rows than this look alike or unlike by chance.
MIN_ROWS = 5
#: Samples differ in depth, but rarely tenfold from the typical one.
_LEVEL_GAP = np.log(10)
#: Replicates differ by several per cent at least, and rounding by less than this.
_ROUNDING = 0.005
#: `A` and `A_norm` are the same sample if they change together by this much from sample to sample.
_SAME_SAMPLES = 0.5


def _whole(values: np.ndarray) -> np.ndarray:
    return ~(np.abs(values - np.round(values)) > 0).any(axis=1)


def _median(values: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values.T).median().to_numpy()


def _log_sizes(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values == 0, np.nan, np.abs(values)))


def _flat(values: np.ndarray) -> np.ndarray:
    """Constant, empty, or counting the rows."""
    steps = np.diff(values, axis=1)
    constant = ~(np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1))
    return constant | ((steps == steps[:, :1]).all(axis=1) & _whole(values))


def _agreement(values: np.ndarray, family: np.ndarray) -> np.ndarray:
    """Each column's rank correlation with the rest of the family."""
    ranks = np.nan_to_num(pd.DataFrame(values.T).rank(pct=True).to_numpy().T, nan=0.5)
    ranks -= ranks.mean(axis=1, keepdims=True)
    rest = ranks[family].sum(axis=0) - ranks * family[:, None]
    return (ranks * rest).sum(axis=1) / (np.linalg.norm(ranks, axis=1) * np.linalg.norm(rest, axis=1) + 1e-12)


def _is_summary(column: np.ndarray, samples: np.ndarray, *, named_apart: bool) -> bool:
    """Whether the column is computed from the samples, as a total or the mean of a group is."""
    known = ~np.isnan(column) & ~np.isnan(samples).any(axis=0) & (column != 0)
    if known.sum() < MIN_ROWS or len(samples) < 2:
        return False
    shares = samples[:, known] / column[known]
    summaries = (np.sum, np.mean, np.median, np.max, np.min)
    # A sample may be the median or the largest by chance, so those need a name that sets the column apart.
    blends = [summary(shares, axis=0) for summary in (summaries if named_apart else summaries[:2])]
    if named_apart and known.sum() > 2 * len(samples):
        blends.append(np.linalg.lstsq(shares.T, np.ones(known.sum()))[0] @ shares)
    # Any blend of precise log values comes close, so the samples' own scatter sets the scale too.
    tolerance = min(_ROUNDING, np.median(shares.std(axis=0)) / 20)
    return any(np.median(np.abs(blend - 1)) < tolerance for blend in blends)


def _between(marked: np.ndarray) -> np.ndarray:
    """The columns that have a marked one on either side."""
    return (np.cumsum(marked) > marked) & (np.cumsum(marked[::-1])[::-1] > marked)


def _shape(name: str) -> str:
    return re.sub(r"[^\W\d_]+", "a", stem(name))


def _are_two_quantities(first: np.ndarray, second: np.ndarray, one_is_plain: bool) -> bool:
    """Whether paired columns measure different things, as counts and FPKM do. Tumour and normal do not."""
    if _flat(first).all() or _flat(second).all():
        return False
    if {*zip(_whole(first), _whole(second), strict=True)} in ({(True, False)}, {(False, True)}):
        return True
    ratio = _log_sizes(first) - _log_sizes(second)
    level = _median(ratio)
    if (np.abs(level) > _LEVEL_GAP).all():
        return True
    ratio -= level[:, None]
    changes = [np.diff(_log_sizes(values), axis=0) for values in (first, second)]
    mismatch, own_change = (_median(np.abs(change)) for change in (np.diff(ratio, axis=0), changes[0]))
    # One is the other times a factor for each sample and a factor for each gene.
    if (mismatch < np.minimum(_ROUNDING, own_change / 20)).all():
        return True
    # Or they change together from sample to sample, yet differ by gene as no replicates do.
    together = pd.DataFrame(np.reshape(changes, (2, -1)).T).corr("spearman").to_numpy()[0, 1]
    if one_is_plain and together > _SAME_SAMPLES:
        return True
    return bool(together > 0.9 and (_median(np.abs(ratio)) > 2 * mismatch.max()).all())


def rival_quantities(names: list[str], values: np.ndarray) -> dict[str, list[int]]:
    """Patterns such as `*_count` and `*_fpkm`, where the same samples come with several quantities."""
    if values.shape[1] < MIN_ROWS:
        return {}
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    for at, name in enumerate(names):
        for gap in re.finditer(r"[\W_]+", name):
            groups[f"{name[: gap.end()]}*"][name[gap.end() :]] = at
            groups[f"*{name[gap.start() :]}"][name[: gap.start()]] = at
    plain = {name: at for at, name in enumerate(names)}
    by_samples: dict[frozenset[str], dict[str, list[int]]] = defaultdict(dict)
    for pattern, members in groups.items():
        # What differs only by a number, such as `*_1` and `*_2`, is a replicate.
        if len(members) > 1 and re.search(r"[^\W\d_]", pattern):
            family = by_samples[frozenset(members)]
            family[pattern] = [members[sample] for sample in sorted(members)]
            if members.keys() <= plain.keys():
                family[""] = [plain[sample] for sample in sorted(members)]
    # Families that pair up few of the columns are accidents of naming.
    for samples in sorted(by_samples, key=len, reverse=True):
        family = by_samples[samples]
        if len(family) < 2 or 3 * len(samples) * len(family) < len(names):
            continue
        first, *others = family.values()
        if any(_are_two_quantities(values[first], values[other], "" in family) for other in others):
            return family
    return {}


def _typical_family(values: np.ndarray, replicates: np.ndarray) -> np.ndarray:
    """The largest set of columns with one type and size of number. Replicates count threefold."""
    whole, level, usable = _whole(values), _median(_log_sizes(values)), ~_flat(values)
    seeds = np.flatnonzero(usable)[:: usable.sum() // 100 + 1]
    families = [usable & (whole == whole[at]) & (np.abs(level - level[at]) < _LEVEL_GAP) for at in seeds]
    return max(families, key=lambda family: family.sum() + 2 * replicates[family].sum())


def _oddities(values: np.ndarray, family: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In how many ways each column is unlike the family, and whether it follows the genes' levels."""
    whole, level, zeros = _whole(values), _median(_log_sizes(values)), (values == 0).mean(axis=1)
    flat, agreement, n_rows = _flat(values), _agreement(values, family), values.shape[1]
    usual = np.median(agreement[family])
    # The better the samples agree, the less a sample may fall short of that.
    agrees = agreement >= usual - max(np.clip(3 * (1 - usual), 0.2, 0.6 * usual), 2 / np.sqrt(n_rows))
    signs = [
        2 * flat,
        (usual > 0.5) & ~agrees,
        whole != (whole[family].mean() > 0.5),
        np.abs(level - np.median(level[family])) > _LEVEL_GAP,
        # A length or a position is never 0, whereas a tenth of the counts often are.
        (zeros == 0) & (np.median(zeros[family]) > max(0.1, 5 / n_rows)),
    ]
    return np.sum(signs, axis=0), (usual > 0.5) & agrees & ~flat


def _sharing(forms: Iterable[Hashable], among: np.ndarray) -> np.ndarray:
    """For each column, how many of the marked ones have its form."""
    codes = pd.Series(list(forms)).factorize()[0]
    return np.bincount(codes, among)[codes]


def choose_samples(names: list[str], values: np.ndarray, listed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Marks the samples and the unclear columns. `listed` marks those that a sample sheet names."""
    nothing, flat = np.zeros(len(names), bool), _flat(values)
    if values.shape[1] < MIN_ROWS or flat.all() or listed.all() or len(names) == 1:
        return ~nothing, nothing
    stems, shapes = list(map(stem, names)), list(map(_shape, names))
    repeated = _sharing(stems, ~nothing) > 1
    family = listed & ~flat if (listed & ~flat).any() else _typical_family(values, repeated)
    oddities, follows = _oddities(values, family)
    alike = (oddities == 0) | listed
    if not alike.any():
        return family, ~family

    core = listed if listed.any() else alike
    numbered = np.array(["0" in shape for shape in shapes])
    same_shape = numbered & (_sharing(shapes, core) > 0)
    # Barcodes and accessions share no stem, but are many and equally long.
    serial = _sharing(zip(shapes, map(len, names), strict=True), core) >= max(10, 0.9 * core.sum())
    plausible = _between(core) | follows | (oddities <= (0 if follows.any() else 1))
    # A failed sample is still a sample, if it is named like the others.
    kin = listed | serial | (_sharing(stems, core) > core) | (same_shape & plausible)
    patterned = (numbered | serial)[core].mean() > 0.5

    summary, doubted = nothing.copy(), np.flatnonzero(~kin & ~flat)
    # Summaries stand at the edge of a table.
    for at in {*doubted[:20], *doubted[-20:]} if patterned else {*doubted[:1], *doubted[-2:]}:
        others = (kin if patterned else alike) & ~summary & (np.arange(len(names)) != at)
        summary[at] = _is_summary(values[at], values[others], named_apart=patterned)
    samples = (kin | (alike & (numbered | _between(kin) | (not patterned)))) & ~summary
    rest = ~samples & ~summary
    if listed.any():
        return samples, rest & alike
    nearly_alike = alike | ((oddities < 2) & (follows | (not patterned)))
    outnumbered = not patterned and 2 * (rest & ~flat).sum() > samples.sum()
    return samples, rest & (repeated | same_shape | nearly_alike | outnumbered | (_between(core) & ~flat))


def choose_genes(values: np.ndarray, adjacent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same with samples in rows. `adjacent` tells whether each column directly follows the last."""
    runs = np.cumsum(~adjacent)
    genes, nothing = runs == np.bincount(runs).argmax(), np.zeros(len(values), bool)
    # Text between long runs of numbers is more likely a broken gene than a border.
    unclear = ~genes & (np.bincount(runs)[runs] > max(10, genes.sum() / 4))
    whole, counter = _whole(values), (np.diff(values, axis=1) == 1).all(axis=1) & (values.shape[1] > 2)
    n_levels = (np.diff(np.sort(values, axis=1), axis=1) > 0).sum(axis=1) + 1
    if whole[genes].mean() < 0.5:
        label, doubtful = counter | (whole & (n_levels > 1)), nothing
    else:
        # Among counts, a coded class looks like a rare gene.
        label, doubtful = counter, (n_levels > 1) & (2 * n_levels <= np.median(n_levels[genes]))
    for order in (np.flatnonzero(genes), np.flatnonzero(genes)[::-1]):
        for at in itertools.takewhile((label | doubtful).__getitem__, order):
            genes[at], unclear[at] = False, not label[at]
    return genes, unclear


def side_with_levels(values: np.ndarray) -> str | None:
    """Whether the `"rows"` or the `"columns"` differ more in level. Genes do so far more than samples."""
    if min(values.shape) < 3:
        return None
    values = values[:: len(values) // 200 + 1, :: values.shape[1] // 200 + 1]
    ranks = pd.Series(values.ravel()).rank(pct=True).fillna(0.5).to_numpy().reshape(values.shape)
    columns, rows = ranks.mean(axis=1), ranks.mean(axis=0)
    noise = (ranks - columns[:, None] - rows + ranks.mean()).var()
    # A spread must be several times what chance gives, and no trifle beside the noise.
    by_column, by_row = (
        means.var() if means.var() > noise * max(8 / n_averaged, 0.05) else 0.0
        for means, n_averaged in ((columns, len(rows)), (rows, len(columns)))
    )
    # A strong treatment can make samples differ somewhat more than a few genes do, but not threefold.
    return "columns" if by_column > by_row else "rows" if by_row > 3 * by_column else None
