"""What was run, in words."""

from __future__ import annotations

from anndata import AnnData

from .._names import summarize_verdicts
from .._slots import DEFAULT_KEY, Result


def description(adata: AnnData, *, key: str = DEFAULT_KEY) -> dict[str, str]:
    """What was run and chosen, as short sentences for a report or a methods section."""
    result = Result(adata, key)
    info, params = result.info, result.params
    reasons = {name: f"Chosen automatically: {reason}." for name, reason in info["choices"].items()}
    side = "Sources, across observations" if params["independent"] == "obs" else "Signatures, across genes"
    lines = {
        "Data": f"{info['n_obs']:,} observations × {info['n_genes']:,} fitted genes, "
        f"{'centred and scaled' if params['scale'] else 'centred'}.",
        "Components": f"{summarize_verdicts(result.table['verdict'])}. "
        f"They explain {result.table['variance_ratio'].sum():.1%} of the variance.",
        "Number": f"{params['n_comps']}. {reasons.get('n_comps', 'Set by the user.')}",
        "Independent side": f"{side}. {reasons.get('independent', 'Set by the user.')}",
        "Method": f"FastICA (omica {info['omica_version']}), {params['algorithm']}, "
        f"contrast {params['fun']}, tolerance {params['tol']:g}, seed {params['random_state']}. "
        f"{info['n_runs_converged']} of {params['n_runs']} runs converged"
        f"{', each on a bootstrap sample' * bool(params['resample'])}.",
    }
    if info["projected"]:
        lines["Projection"] = (
            f"These {adata.n_obs:,} observations were projected onto that fit, on "
            f"{info['projection']['n_shared_genes']:,} shared genes."
        )
    return lines
