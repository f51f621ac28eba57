"""`tl.meta_components`."""

from __future__ import annotations

import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import positive_integer
from .._stored import DEFAULT_KEY, Result, refuse_mudata
from ._match import match_components

#: A study's name and one of its components.
Member = tuple[str, str]
Pair = tuple[Member, Member]


def _compare(
    studies: Mapping[str, AnnData], gene_symbols: str | None, key: str
) -> tuple[dict[Pair, float], list[Pair]]:
    """The correlation of any two studies' components, and the pairs that match, strongest first."""
    r: dict[Pair, float] = {}
    matches = []
    for (name, adata), (other_name, other) in itertools.combinations(studies.items(), 2):
        owners = Result(adata, key).gene_owner, Result(other, key).gene_owner
        symbols = gene_symbols if any(gene_symbols in owner.var for owner in owners) else None
        try:
            pairs = match_components(
                adata, other, all_pairs=True, gene_symbols=symbols, key=key, other_key=key
            )
        except ValueError as error:
            raise ValueError(f"The studies {name!r} and {other_name!r} cannot be compared. {error}") from None
        for row in pairs.to_dict("records"):
            ours, theirs = (name, row["component"]), (other_name, row["other_component"])
            r[ours, theirs] = r[theirs, ours] = row["correlation"]
            if row["reciprocal"]:
                matches.append((ours, theirs))
    return r, sorted(matches, key=lambda pair: -abs(r[pair]))


def _join(r: dict[Pair, float], matches: list[Pair]) -> list[dict[Member, int]]:
    """Groups of matching components, each member with the sign that aligns it with the others."""
    matched = {*matches, *(pair[::-1] for pair in matches)}
    group_of = {member: {member: 1} for pair in matches for member in pair}
    for ours, theirs in matches:
        left, right = group_of[ours], group_of[theirs]
        if {study for study, _ in left} & {study for study, _ in right}:
            continue
        turn = left[ours] * right[theirs] * int(np.sign(r[ours, theirs]))
        agreeing = [
            (a, b) in matched and left[a] * turn * right[b] * r[a, b] > 0 for a in left for b in right
        ]
        # A single match must not chain two programs together.
        if np.mean(agreeing) >= 0.5:
            joined = left | {member: turn * sign for member, sign in right.items()}
            group_of |= dict.fromkeys(joined, joined)
    return list({frozenset(group): group for group in group_of.values()}.values())


def _rows(group: dict[Member, int], r: dict[Pair, float], studies: list[str]) -> pd.DataFrame:
    members = sorted(group, key=lambda member: studies.index(member[0]))
    # The direction is that of most members, or in a tie that of the first study.
    turn = int(np.sign(sum(group.values()))) or group[members[0]]
    return pd.DataFrame(members, columns=["study", "component"]).assign(
        sign=[turn * group[member] for member in members],
        correlation=[np.mean([group[a] * group[b] * r[a, b] for b in members if b != a]) for a in members],
    )


def meta_components(
    studies: Mapping[str, AnnData],
    *,
    min_studies: int = 3,
    gene_symbols: str | None = None,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """The programs that several studies share, each study fitted on its own.

    Every two studies are compared by `tl.match_components`, on the genes that both have. Their reciprocal
    matches are joined, strongest first, as long as half of the pairs between two groups match and no study
    comes twice.

    Parameters
    ----------
    studies
        A name for each fitted AnnData.
    min_studies
        In how many studies a program must be found, at least 2.
    gene_symbols
        A column of `var` to match by, in the studies that have it.

    Returns
    -------
    A row for each member of a shared program: `meta_component` (`MC1` is the most widely shared), `study`,
    `component`, `sign` (−1 if it points against the others) and `correlation` (the mean r of its signature
    with those of the other members, once the signs are aligned). Nothing is stored.

    References
    ----------
    Cantini et al. (2019). Assessing reproducibility of matrix factorization methods in independent
    transcriptomes. Bioinformatics 35, 4307–4313.

    Examples
    --------
    >>> first, second = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(first, 5)
    >>> omica.tl.ica(second, 5)
    >>> shared = omica.tl.meta_components({"first": first, "second": second}, min_studies=2)
    """
    if not isinstance(studies, Mapping) or len(studies) < 2:
        raise ValueError("Pass two or more fitted studies by name, as in {'first': adata, 'second': other}.")
    if not 2 <= positive_integer("min_studies", min_studies) <= len(studies):
        raise ValueError(
            f"min_studies={min_studies} cannot be used with {len(studies)} studies. "
            "Pass a number from 2 up to that of the studies."
        )
    owners = []
    for name, adata in studies.items():
        try:
            refuse_mudata(adata, "tl.meta_components")
            owners.append(Result(adata, key).gene_owner)
        except (KeyError, ValueError) as error:
            raise type(error)(f"The study {name!r} cannot be used. {error.args[0]}") from None
    if gene_symbols is not None and not any(gene_symbols in owner.var for owner in owners):
        raise KeyError(
            f"gene_symbols={gene_symbols!r} is not a column of var in any study. Name one that is."
        )
    r, matches = _compare(studies, gene_symbols, key)
    groups = [_rows(group, r, list(studies)) for group in _join(r, matches) if len(group) >= min_studies]
    groups.sort(key=lambda rows: (-len(rows), -rows["correlation"].mean()))
    names = [f"MC{number}" for number in range(1, len(groups) + 1)]
    frame = pd.DataFrame(
        [(name, *row) for name, rows in zip(names, groups, strict=True) for row in rows.to_numpy()],
        columns=["meta_component", "study", "component", "sign", "correlation"],
    )
    ordered = pd.CategoricalDtype(names, ordered=True)
    return frame.astype({"meta_component": ordered, "sign": int, "correlation": float})
