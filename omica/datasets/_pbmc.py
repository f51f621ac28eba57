"""The real cells that come with scanpy."""

from __future__ import annotations

import warnings

from anndata import AnnData


def pbmc68k_reduced() -> AnnData:
    """700 blood cells × 765 genes from 10x Genomics (Zheng et al. 2017), as scanpy bundles them.

    Returns
    -------
    Log-normalised expression in a sparse `X` of shape `(700, 765)`; the authors' `bulk_labels`, the
    cell-cycle `phase` and quality measures in `obs`; and `obsm["X_umap"]`, of shape `(700, 2)`.

    References
    ----------
    Zheng et al. (2017). Massively parallel digital transcriptional profiling of single cells. Nature
    Communications 8, 14049.

    Examples
    --------
    >>> adata = omica.datasets.pbmc68k_reduced()
    """
    import scanpy as sc

    with warnings.catch_warnings():
        # The bundled file is in an old format, which is not the user's concern.
        warnings.simplefilter("ignore")
        bundled = sc.datasets.pbmc68k_reduced()
    return AnnData(
        bundled.raw.X.copy(),
        obs=bundled.obs[["bulk_labels", "phase", "n_genes", "n_counts", "percent_mito"]].rename_axis(None),
        var=bundled.raw.var[[]].rename_axis(None),
        obsm={"X_umap": bundled.obsm["X_umap"]},
    )
