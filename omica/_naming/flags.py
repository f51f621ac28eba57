"""Programs that are led by genes of a well-known kind, or that follow how much was detected."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._assay.look import peeked_rows
from .._assay.modality import Modality
from .._programs.feature_names import parts_of_name
from .._programs.gene_scores import GeneScores
from .._programs.model import Programs
from .._programs.select import naming_of
from .panel import membership, with_symbols
from .vocabulary import own_vocabulary, plain_symbols

#: A kind leads a program if it has this share of the squared scores of this many top genes.
_LEADS, _TOP = 1 / 3, 20
#: Pseudogenes are called after their gene: RPL13P5 in human, and Rpl13-ps1 in mouse.
_PSEUDOGENE = re.compile(r"(.+?)(?:P\d+|-PS\d*)")
#: A source follows the number of genes detected if their correlation is surely over this: by so many
#: standard errors.
_FOLLOWS, _SURELY = 0.6, 3


def follows_detection(modalities: list[Modality], sources: np.ndarray) -> np.ndarray:
    """For each source, whether it goes with the number of features that are neither zero nor missing."""
    follows = np.zeros(sources.shape[1], bool)
    for modality in modalities:
        if sparse.issparse(modality.peeked):
            detected = np.asarray((modality.peeked != 0).sum(axis=1)).ravel()
        else:
            detected = (np.abs(modality.peeked) > 0).sum(axis=1)
        if len(detected) <= 3:
            continue
        rows = np.arange(len(sources))[modality.slot.part.rows][peeked_rows(*modality.slot.values.shape)]
        with np.errstate(all="ignore"):
            r = np.corrcoef(detected, sources[rows].T)[0, 1:]
            follows |= np.arctanh(np.abs(r)) - _SURELY / np.sqrt(len(rows) - 3) > np.arctanh(_FOLLOWS)
    return follows


def _with_pseudogenes(symbols: list[str]) -> np.ndarray:
    """A mask of the genes that are here with a pseudogene of theirs, and of those pseudogenes."""
    plain = [symbol.replace("MT-", "MT") for symbol in symbols]
    paired = set()
    for symbol in plain:
        match = _PSEUDOGENE.fullmatch(symbol)
        if match and match[1] in plain:
            paired |= {symbol, match[1]}
    return np.array([symbol in paired for symbol in plain])


def _of_each_kind(genes: GeneScores, top: np.ndarray) -> dict[str, np.ndarray]:
    """For each kind, which of these genes are of it. `top` is components × positions among the genes."""
    vocabulary = own_vocabulary()
    names = genes.names[top.ravel()].tolist()
    # A control probe may have the symbol of the gene that it measures, so its own name counts too.
    ids = genes.programs.var.index[genes.genes[top.ravel()]].astype(str).tolist()
    spellings = [(at, part) for at in range(top.size) for part in [*parts_of_name(names[at]), ids[at]]]
    members = membership(plain_symbols([part for _, part in spellings]), vocabulary).toarray()
    places = np.array([at for at, _ in spellings])
    of_kind: dict[str, np.ndarray] = {}
    for entry, is_member in zip(vocabulary.entries.values(), members, strict=True):
        if entry.flag is not None:
            of_kind.setdefault(entry.flag, np.zeros(top.shape, bool)).flat[places[is_member]] = True
    symbols = np.reshape(plain_symbols(names), top.shape).tolist()
    of_kind["pseudogene"] = np.array([_with_pseudogenes(own) for own in symbols])
    return of_kind


def _leading_kinds(programs: Programs, components: np.ndarray) -> list[list[str]]:
    """A kind also leads a program that is named after it."""
    var, column = with_symbols(programs.var, own_vocabulary())
    genes = GeneScores(replace(programs, var=var), gene_symbols=column)
    squares = genes.all_rankings()[components].astype(float) ** 2
    top = np.argpartition(-squares, min(_TOP, squares.shape[1]) - 1)[:, :_TOP]
    squares = np.take_along_axis(squares, top, axis=1)
    shares = squares / np.maximum(squares.sum(axis=1, keepdims=True), 1e-300)
    leads = {
        kind: (shares * among).sum(axis=1) >= _LEADS for kind, among in _of_each_kind(genes, top).items()
    }
    leading = []
    for at, name_flag in enumerate(naming_of(programs)["name_flag"].to_numpy()[components]):
        kinds = [kind for kind in leads if leads[kind][at] or kind == name_flag]
        if name_flag and name_flag not in kinds:
            kinds.append(name_flag)
        leading.append(kinds)
    return leading


def flags_of(programs: Programs, components: np.ndarray) -> list[str]:
    """For the components at these positions: their flags, parted by commas."""
    flags: list[list[str]] = [[] for _ in components]
    if len(components) and programs.genes.estimated.any():
        flags = _leading_kinds(programs, components)
    if "follows_detection" in programs.table:
        for at in np.flatnonzero(programs.table["follows_detection"].to_numpy()[components]):
            flags[at].append("genes detected")
    return [", ".join(own) for own in flags]
