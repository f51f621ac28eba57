"""`tl.keep_reliable`."""

from __future__ import annotations

from anndata import AnnData

from .._containers import check_writable
from .._names import summarize_verdicts
from .._programs.select import select
from .._stored import DEFAULT_KEY, Result


def keep_reliable(adata: AnnData, *, key: str = DEFAULT_KEY) -> str:
    """Store the reliable sources on their own: `sc.pp.neighbors(adata, use_rep=tl.keep_reliable(adata))`.

    Returns
    -------
    The key in `obsm` that it sets, `"X_ica_reliable"` by default. That slot has shape `(n_obs, n_reliable)`.

    Examples
    --------
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata, 3)
    >>> sources = adata.obsm[omica.tl.keep_reliable(adata)]
    """
    check_writable(adata)
    result = Result(adata, key)
    chosen = select(result.model, "reliable")
    if not len(chosen):
        raise ValueError(
            f"No component is reliable ({summarize_verdicts(result.model.table['verdict'])}). "
            "Fit again with n_comps=None and several runs."
        )
    result.store_in_obsm(result.keys.reliable, result.sources.take(chosen, axis=1))
    return result.keys.reliable
