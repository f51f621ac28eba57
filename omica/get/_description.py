"""What was run, in words."""

from __future__ import annotations

import numpy as np
from anndata import AnnData

from .._names import listed, summarize_verdicts
from .._prepare.weights import ADDED_VARIANCE
from .._stored import DEFAULT_KEY, Result


def weighting(result: Result) -> str:
    if result.params.scale == "auto":
        weighted = result.record.preparation.cells
        return (
            "centred" + f" and divided by √(their variance + {ADDED_VARIANCE} × the mean variance)" * weighted
        )
    return "centred and scaled" if result.params.scale else "centred"


def description(adata: AnnData, *, key: str = DEFAULT_KEY) -> dict[str, str]:
    """What was run and chosen, as short sentences for a report or a methods section."""
    result = Result(adata, key)
    result.check_one_fit()
    record, params = result.record, result.params
    reasons = {name: f"Chosen automatically, because {reason}." for name, reason in record.choices.items()}
    side = "Sources, across observations" if params.independent == "obs" else "Signatures, across genes"
    lines = {
        "Data": f"{record.n_obs:,} observations × {record.n_genes:,} fitted genes, {weighting(result)}.",
        "Preparation": record.preparation.description,
        "Components": f"{summarize_verdicts(result.table['verdict'])}. "
        f"They explain {result.table['variance_ratio'].sum():.1%} of the variance.",
        "Number": f"{params.n_comps}. {reasons.get('n_comps', 'Set by the user.')}",
        "Independent side": f"{side}. {reasons.get('independent', 'Set by the user.')}",
        "Method": f"FastICA (omica {record.omica_version}), {params.algorithm}, "
        f"contrast {params.fun}, tolerance {params.tol:g}, seed {params.random_state}. "
        f"{record.n_runs_converged} of {params.n_runs} runs converged"
        f"{', each on a bootstrap sample' * params.resample}.",
    }
    if record.modalities is not None:
        lines["Data"] = (
            f"{record.n_obs:,} observations × {record.n_genes:,} fitted features of the modalities "
            f"{listed(result.modalities)}."
        )
        lines["Preparation"] = (
            "Each modality was prepared on its own, and given a mean feature variance of 1."
        )
        explained = np.sum(np.asarray(record.variance_by_modality), axis=0)
        for (name, row), share in zip(record.modalities.iterrows(), explained, strict=True):
            lines[f"Modality {name}"] = (
                f"{row['n_obs']:,} observations × {row['n_fitted']:,} fitted features, of whose variance the "
                f"components explain {share:.1%}. {row['preparation']}"
            )
    if params.batch_key is not None:
        how = "aligned type by type" if record.preparation.cells else "centred"
        lines["Batches"] = f"The batches in {params.batch_key!r} were {how}. {record.confounding}".strip()
    if params.use_rep is not None:
        lines["Embedding"] = f"The sources were sought within the embedding {params.use_rep!r}."
    if record.one_sided:
        lines["Method"] += (
            " The long tails of the signatures were then taken as programs that give the sources."
        )
    if record.halved == "observations":
        lines["Replication"] = "Two halves of the observations were fitted on their own, and compared."
    elif record.halved == "genes":
        lines["Replication"] = (
            "There are too few observations to halve, so two halves of the genes were compared. That shows "
            "that a pattern is real in these samples, and not that other samples would have it."
        )
    if record.projection is not None:
        lines["Projection"] = (
            f"These {adata.n_obs:,} observations were projected onto that fit, on "
            f"{record.projection.n_shared_genes:,} shared genes."
        )
    elif adata.n_obs != record.n_obs:
        lines["Subset"] = (
            f"Only {adata.n_obs:,} observations are here now. The components, their statistics and their "
            "verdicts are those of the whole fit."
        )
    return lines
