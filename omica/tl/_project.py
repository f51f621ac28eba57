"""`tl.project`."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _slots
from .._checks import check_memory
from .._log import logger, warn
from .._matrix import Matrix, Moments, as_matrix, float_dtype
from .._prepare.standardize import finite_moments, sample_rows
from .._slots import DEFAULT_KEY, Result
from .._workers import start_workers
from ..get._select import paired_gene_names
from ._input import Default, describe_values, fitted_layer, layer_of

#: How many times the level, and the squared spread, may differ from the reference's.
_LEVEL_RATIO, _SPREAD_RATIO = 4, 50


def project(
    adata: AnnData,
    reference: AnnData,
    *,
    layer: str | Default | None = Default.AS_FITTED,
    gene_symbols: str | None = None,
    min_coverage: float = 0.2,
    check_units: bool = True,
    n_jobs: int | None = None,
    key: str = DEFAULT_KEY,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Give new observations their sources on a fitted reference.

    Genes are matched by name, and centred and scaled as in the reference. The sources are the least-squares
    solution of `(X − mean) / scale = sources @ signatures.T` on the shared genes.

    Parameters
    ----------
    adata
        New data, normalised as the reference was.
    layer
        By default the layer that the reference was fitted on if `adata` has it, else `X`.
    gene_symbols
        A column of `var` to match by, in whichever of the two has it.
    min_coverage
        Refuse if the shared genes are a smaller share than this of the fitted ones, or carry a smaller share
        of the information on a component (noise and outliers aside).
    check_units
        Refuse data whose level or spread shows that it is in other units.
    key
        The result's key in `reference`.

    Returns
    -------
    `None`, or the copy. Stores a whole result, as `tl.ica` does, with `uns["ica"]["projected"]` true. The
    statistics and verdicts are the reference's; `coverage` is added to them.
    """
    _slots.check_writable(adata, copy)
    fit, keys = Result(reference, key), _slots.Keys.of(key_added)
    source_layer = fitted_layer(fit, adata, layer)
    values = layer_of(adata, source_layer)
    names, reference_names = paired_gene_names(adata, reference, gene_symbols)
    position = _positions(names, reference_names, fit.per_gene("fitted"))

    def for_our_genes(per_gene: np.ndarray, fill: float) -> np.ndarray:
        out = np.full((adata.n_vars, *per_gene.shape[1:]), fill, per_gene.dtype)
        out[position >= 0] = per_gene[position[position >= 0]]
        return out

    genes = {name: for_our_genes(fit.per_gene(name), fill) for name, fill in _slots.GENE_COLUMNS.items()}
    shared, signatures = genes["fitted"], for_our_genes(fit.signatures, 0)
    n_shared, n_fitted = int(shared.sum()), int(fit.info["n_genes"])
    if n_shared < max(min_coverage * n_fitted, len(fit.table)):
        raise ValueError(
            f"Only {n_shared} of the {n_fitted} fitted genes are in both: the reference has "
            f"{list(reference_names[:3])}, the new data {list(names[:3])}. Match by gene_symbols=, or fit "
            "the reference on the shared genes."
        )
    unmixing = np.zeros(signatures.shape)
    unmixing[shared], coverage = _solve(fit, signatures[shared], min_coverage)
    with start_workers(n_jobs) as workers:
        matrix = as_matrix(values, workers, shared)
        check_memory(
            2 * adata.n_obs * len(fit.table) * float_dtype(matrix.dtype).itemsize,
            f"Projecting {adata.n_obs:,} observations",
            "Project them in several parts.",
        )
        matrix.plan_first_pass(sample_rows(adata.n_obs, 50), whitening=False)
        moments = finite_moments(matrix, names[shared])
        if check_units:
            _check_units(fit, matrix, moments, {name: column[shared] for name, column in genes.items()})
        weights = unmixing[shared] / genes["scale"][shared, None]
        sources = matrix.product(genes["mean"][shared], weights, float_dtype(matrix.dtype))

    params = {name: value for name, value in fit.params.items() if name != "layer"}
    info = {name: value for name, value in fit.info.items() if name not in _slots.DERIVED}
    target = adata.copy() if copy else adata
    _slots.write(
        target,
        keys,
        sources=sources,
        signatures=signatures,
        unmixing=unmixing.astype(signatures.dtype),
        genes=genes,
        info=info
        | {
            "params": params | ({} if source_layer is None else {"layer": source_layer}),
            "components": fit.table.assign(coverage=coverage),
            "projected": True,
            "projection": {"n_shared_genes": n_shared, "n_missing_genes": n_fitted - n_shared},
        },
    )
    logger.info(
        "projected on %d of the %d fitted genes (%d missing)", n_shared, n_fitted, n_fitted - n_shared
    )
    return target if copy else None


def _positions(names: pd.Index, reference_names: pd.Index, fitted: np.ndarray) -> np.ndarray:
    """Each new gene's row in the reference, or −1."""
    for where, index in (("the reference", reference_names), ("the new data", names)):
        repeated = index[index.duplicated()].intersection(reference_names[fitted])
        if len(repeated):
            raise ValueError(
                f"Gene names are repeated in {where}, so they cannot be matched: {list(repeated[:5])}. "
                "Merge or drop the duplicates, or match by a unique identifier."
            )
    single = np.flatnonzero(~reference_names.duplicated(keep=False))
    return np.r_[single, -1][reference_names[single].get_indexer(names)]


def _solve(fit: Result, signatures: np.ndarray, min_coverage: float) -> tuple[np.ndarray, np.ndarray]:
    """Unmixing weights on the shared genes, and the share of each component's precision that they keep."""
    design = signatures.astype(np.float64)
    if fit.params["independent"] == "var":
        # A sample's mean over genes is not part of any component.
        design -= design.mean(axis=0)
    lengths = np.maximum(np.linalg.norm(design, axis=0), 1e-300)
    left, spread, right = np.linalg.svd(design / lengths, full_matrices=False)
    with np.errstate(all="ignore"):
        unmixing = (left / spread) @ right / lengths
        coverage = np.nan_to_num((fit.info["unmixing_norms"] / np.linalg.norm(unmixing, axis=0)) ** 2).clip(
            max=1
        )
    believed = ~fit.table["verdict"].isin(["noise", "outlier"]).to_numpy()
    if (lost := coverage < np.where(believed, max(min_coverage, 1e-6), 1e-6)).any():
        raise ValueError(
            f"The missing genes carry most of {', '.join(fit.table.index[lost])} (coverage down to "
            f"{coverage.min():.0%}). Fit the reference on the shared genes, or lower min_coverage."
        )
    if (coverage < 0.5).any():
        warn(f"Missing genes carry over half of {', '.join(fit.table.index[coverage < 0.5])}: expect noise.")
    return unmixing, coverage


def _check_units(fit: Result, matrix: Matrix, moments: Moments, genes: dict[str, np.ndarray]) -> None:
    ours, theirs = describe_values(matrix.rows(sample_rows(matrix.shape[0], 50))), fit.info["values"]
    mean, std, scale = genes["mean"], genes["std"], genes["scale"]
    spread = ((moments.variance + (moments.mean - mean) ** 2) / scale**2).sum() / ((std / scale) ** 2).sum()
    level = np.abs(moments.mean).sum() / max(np.abs(mean).sum(), 1e-300)
    centred = np.abs(mean).sum() < 0.1 * std.sum()
    if (ours == "counts") != (theirs == "counts"):
        sign = f"only {'the new data' if ours == 'counts' else 'the reference'} holds raw counts"
    elif centred and (ours, theirs) == ("non-negative", "signed") and moments.n * len(mean) > 100:
        sign = "the reference is centred, but the new data has no negative values"
    elif not centred and theirs != "signed" and not 1 / _LEVEL_RATIO < level < _LEVEL_RATIO:
        sign = f"its mean values are {level:.2g} times the reference's"
    elif spread > _SPREAD_RATIO or (spread < 1 / _SPREAD_RATIO and moments.n >= 20):
        sign = f"it spreads {np.sqrt(spread):.2g} times as far from the reference's means as the reference"
    else:
        return
    raise ValueError(
        f"The new data seems to be in other units: {sign}. Normalise and transform it as the reference was, "
        "or pass check_units=False."
    )
