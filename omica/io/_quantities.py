"""Tables that give each sample several quantities, such as `*_count` and `*_fpkm`."""

from __future__ import annotations

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from ._profiles import LEVEL_GAP, MIN_ROWS, ROUNDING, is_flat, is_whole, log_sizes, medians

#: `A` and `A_norm` are the same sample if they change together by this much from sample to sample.
_SAME_SAMPLES = 0.5


def _are_two_quantities(first: np.ndarray, second: np.ndarray, one_is_plain: bool) -> bool:
    """Whether paired columns measure different things, as counts and FPKM do. Tumour and normal do not."""
    if is_flat(first).all() or is_flat(second).all():
        return False
    if {*zip(is_whole(first), is_whole(second), strict=True)} in ({(True, False)}, {(False, True)}):
        return True
    ratio = log_sizes(first) - log_sizes(second)
    level = medians(ratio)
    if (np.abs(level) > LEVEL_GAP).all():
        return True
    ratio -= level[:, None]
    changes = [np.diff(log_sizes(values), axis=0) for values in (first, second)]
    mismatch, own_change = (medians(np.abs(change)) for change in (np.diff(ratio, axis=0), changes[0]))
    # One is the other times a factor for each sample and a factor for each gene.
    if (mismatch < np.minimum(ROUNDING, own_change / 20)).all():
        return True
    # Or they change together from sample to sample, yet differ by gene as no replicates do.
    together = pd.DataFrame(np.reshape(changes, (2, -1)).T).corr("spearman").to_numpy()[0, 1]
    if one_is_plain and together > _SAME_SAMPLES:
        return True
    return bool(together > 0.9 and (medians(np.abs(ratio)) > 2 * mismatch.max()).all())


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
