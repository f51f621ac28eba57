"""`get.description`."""

from __future__ import annotations

import numpy as np
from anndata import AnnData

from .._names import listed, summarize_verdicts
from .._stored import DEFAULT_KEY, Result
from . import _wording as wording

_HALVED = {
    "observations": "Two halves of the observations were fitted on their own, and compared.",
    "genes": "There are too few observations to halve, so two halves of the genes were compared. That shows "
    "that a pattern is real in these samples, and not that other samples would have it.",
}


def _of_table(result: Result) -> dict[str, str]:
    """For programs that omica did not fit."""
    model = result.model
    components = f"{len(model.table)} programs from {model.imported_from}."
    if len(model.table) == 1:
        components = f"1 program from {model.imported_from}."
    if model.n_obs > 1:
        components += f" Their sources explain {model.table['variance_ratio'].sum():.1%} of the variance."
    return {
        "Data": wording.table_size_sentence(result),
        "Preparation": model.modalities[0].preparation.description,
        "Components": components,
        "Method": " ".join(wording.table_sentences(result)),
    }


def _data(result: Result) -> dict[str, str]:
    model = result.model
    size = f"{model.n_obs:,} observations × {model.n_genes:,} fitted"
    if model.modality_names:
        return {
            "Data": f"{size} features of the modalities {listed(model.modality_names)}.",
            "Preparation": "Each modality was prepared on its own, and given a mean feature variance of 1.",
        }
    return {
        "Data": f"{size} {model.features}, {wording.weighting(result)}.",
        "Preparation": model.modalities[0].preparation.description,
    }


def _modalities(result: Result) -> dict[str, str]:
    model = result.model
    if not model.modality_names:
        return {}
    explained = np.sum(np.asarray(model.variance_by_modality), axis=0)
    return {
        f"Modality {modality.name}": f"{modality.n_obs:,} observations × {modality.n_fitted:,} fitted "
        f"features, of whose variance the components explain {share:.1%}. {modality.preparation.description}"
        for modality, share in zip(model.modalities, explained, strict=True)
    }


def _with_reason(result: Result, argument: str, value: object) -> str:
    choices = result.record.history.choices
    if wording.is_of_saved_programs(result):
        return f"{value}."
    if argument in choices:
        return f"{value}. Chosen automatically, because {choices[argument]}."
    return f"{value}. Set by the user."


def _side(result: Result) -> str:
    if result.model.params.independent == "obs":
        return "Sources, across observations"
    side = "Signatures, across genes"
    n_across_observations = (result.model.table["independent"] == "obs").sum()
    if n_across_observations:
        side += f", and for {n_across_observations} of the components the sources, across observations"
    return side


def _method(result: Result) -> str:
    history, params = result.record.history, result.model.params
    settings = wording.solver_settings(result)
    if wording.is_of_saved_programs(result):
        sentences = [f"The programs are those of an earlier fit by omica's FastICA, {settings}."]
    else:
        sentences = [
            f"FastICA (omica {history.omica_version}), {settings}.",
            f"{history.n_runs_converged} of {params.n_runs} runs converged.",
        ]
    if params.resample:
        sentences.append("Each run had a bootstrap sample.")
    if result.model.one_sided:
        sentences.append(wording.one_sided_sentence(result))
    return " ".join(sentences)


def _of_fit(result: Result) -> dict[str, str]:
    model, history, params = result.model, result.record.history, result.model.params
    lines = {
        **_data(result),
        "Components": f"{summarize_verdicts(model.table['verdict'])}. "
        f"They explain {model.table['variance_ratio'].sum():.1%} of the variance.",
        "Number": _with_reason(result, "n_comps", params.n_comps),
        "Independent side": _with_reason(result, "independent", _side(result)),
        "Method": _method(result),
        **_modalities(result),
    }
    if params.batch_key is not None:
        lines["Batches"] = f"{wording.batches_sentence(result)} {history.confounding}".strip()
    if params.use_rep is not None:
        lines["Embedding"] = wording.embedding_sentence(result)
    if history.halved is not None:
        lines["Replication"] = _HALVED[history.halved]
    if result.projected:
        lines["Projection"] = " ".join(wording.projection_sentences(result))
    elif result.adata.n_obs != model.n_obs:
        lines["Subset"] = wording.subset_sentence(result)
    return lines


def description(adata: AnnData, *, key: str = DEFAULT_KEY) -> dict[str, str]:
    """What was run and chosen, as short sentences for a report or a methods section."""
    result = Result(adata, key)
    result.check_one_fit()
    if result.model.imported_from is None:
        lines = _of_fit(result)
    else:
        lines = _of_table(result)
    names = wording.naming_sentences(result)
    if names:
        lines["Names"] = " ".join(names)
    return lines
