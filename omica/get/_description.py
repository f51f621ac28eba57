"""What was run, in words."""

from __future__ import annotations

import numpy as np
from anndata import AnnData

from .._assay.weights import weighting_in_words
from .._names import listed, summarize_verdicts
from .._naming.evidence import TOP_GENES
from .._programs.select import OWN_VOCABULARY, labels_of, naming_of
from .._stored import DEFAULT_KEY, Result


def weighting(result: Result) -> str:
    """What was done to each feature after the preparation."""
    model = result.model
    if model.params.scale != "auto":
        return "centred and scaled" if model.params.scale else "centred"
    ways = [weighting_in_words(modality.preparation) for modality in model.modalities]
    return " or ".join(dict.fromkeys(f"centred and {way}" if way else "centred" for way in ways))


def has_confidence(result: Result) -> bool:
    """A single run has none, and neither has a result of 0.3.0 or earlier, whose engine was another."""
    return bool(result.model.table["confidence"].notna().any())


def solver_settings(result: Result) -> str:
    """The tolerance, and the seed where the fit is known to depend on it."""
    params, history = result.model.params, result.record.history
    may_be_default = "n_comps" in history.choices or not history.n_iter
    if has_confidence(result) and may_be_default and not params.resample:
        return f"tolerance {params.tol:g}"
    return f"tolerance {params.tol:g}, seed {params.random_state}"


def n_rotated_anew(result: Result) -> int:
    """The components that a fit across genes left to be told apart across observations."""
    return int((result.model.table["independent"] != result.model.params.independent).sum())


def tails(result: Result) -> str:
    return "up genes and the down genes" if has_confidence(result) else "long tails"


def _names(result: Result) -> dict[str, str]:
    """Empty if no component has a name."""
    is_labelled = labels_of(result.model) != ""
    origins = naming_of(result.model)["named_from"][~is_labelled]
    counts = origins[origins != ""].value_counts()
    if counts.empty:
        return {}
    parts = " and ".join(f"{count} from {origin}" for origin, count in counts.items())
    sentences = [
        f"Components were named after gene sets ({parts}), by a minimum hypergeometric test of their "
        f"{TOP_GENES} most specific genes against genes of like expression (Eden et al. 2007), at a "
        "Bonferroni-corrected p of at most 0.01."
    ]
    if OWN_VOCABULARY in counts:
        sentences.append(
            "The lists of omica's vocabulary are model-labelled: a language model wrote them. "
            "Where it named a component during the fit, the sign was set so that the name's genes go up."
        )
    if (counts.index != OWN_VOCABULARY).any():
        sentences.append("The user's sets changed no component's sign.")
    if is_labelled.any():
        sentences.append(f"The user labelled {is_labelled.sum()} of the components.")
    return {"Names": " ".join(sentences)}


def _of_table(result: Result, lines: dict[str, str]) -> dict[str, str]:
    """For programs that omica did not fit. `lines` are those that a fit would have."""
    model, projection = result.model, result.record.projection
    assert projection is not None
    count = len(model.table)
    held = {
        "weights": " as weights",
        "spectra": " as spectra",
        "spectra_per_sd": " as spectra in which each gene is divided by its standard deviation",
    }.get(str(model.imported), "")
    components = f"{count} program{'s' * (count != 1)} from {model.imported_from}."
    scores = "A single observation is its own mean, so its sources are 0."
    if model.n_obs > 1:
        components += f" Their sources explain {model.table['variance_ratio'].sum():.1%} of the variance."
        scores = f"The sources are least-squares scores of the {weighting(result)} values."
    return {
        "Data": f"{result.adata.n_obs:,} observations were scored on {projection.n_shared_genes:,} of the "
        f"table's {model.n_genes:,} {model.features}.",
        "Preparation": lines["Preparation"],
        "Components": components,
        "Method": f"The programs were read from {model.imported_from}{held}, and omica "
        f"{result.record.history.omica_version} scored the data on them. {scores}",
    }


def description(adata: AnnData, *, key: str = DEFAULT_KEY) -> dict[str, str]:
    """What was run and chosen, as short sentences for a report or a methods section."""
    result = Result(adata, key)
    result.check_one_fit()
    model, history, params = result.model, result.record.history, result.model.params
    reasons = {name: f"Chosen automatically, because {reason}." for name, reason in history.choices.items()}
    side = "Sources, across observations" if params.independent == "obs" else "Signatures, across genes"
    if model.imported_from is None and n_rotated_anew(result):
        side += f", and for {n_rotated_anew(result)} of the components the sources, across observations"
    lines = {
        "Data": f"{model.n_obs:,} observations × {model.n_genes:,} fitted {model.features}, "
        f"{weighting(result)}.",
        "Preparation": model.modalities[0].preparation.description,
        "Components": f"{summarize_verdicts(result.model.table['verdict'])}. "
        f"They explain {result.model.table['variance_ratio'].sum():.1%} of the variance.",
        "Number": f"{params.n_comps}. {reasons.get('n_comps', 'Set by the user.')}",
        "Independent side": f"{side}. {reasons.get('independent', 'Set by the user.')}",
        "Method": f"FastICA (omica {history.omica_version}), {params.algorithm}, "
        f"contrast {params.fun}, {solver_settings(result)}. "
        f"{history.n_runs_converged} of {params.n_runs} runs converged"
        f"{', each on a bootstrap sample' * params.resample}.",
    }
    if model.modality_names:
        lines["Data"] = (
            f"{model.n_obs:,} observations × {model.n_genes:,} fitted features of the modalities "
            f"{listed(model.modality_names)}."
        )
        lines["Preparation"] = (
            "Each modality was prepared on its own, and given a mean feature variance of 1."
        )
        explained = np.sum(np.asarray(model.variance_by_modality), axis=0)
        for modality, share in zip(model.modalities, explained, strict=True):
            lines[f"Modality {modality.name}"] = (
                f"{modality.n_obs:,} observations × {modality.n_fitted:,} fitted features, of whose variance "
                f"the components explain {share:.1%}. {modality.preparation.description}"
            )
    if params.batch_key is not None:
        how = "centred" if model.alignment is None or model.alignment.only_centres else "aligned type by type"
        kept = "" if params.keep is None else f", keeping the effect of {params.keep!r}"
        lines["Batches"] = (
            f"The batches in {params.batch_key!r} were {how}{kept}. {history.confounding}".strip()
        )
    if params.use_rep is not None:
        lines["Embedding"] = f"The sources were sought within the embedding {params.use_rep!r}."
    if model.one_sided:
        lines["Method"] += (
            f" The {tails(result)} of the signatures were then taken as programs that give the sources."
        )
    if history.halved == "observations":
        lines["Replication"] = "Two halves of the observations were fitted on their own, and compared."
    elif history.halved == "genes":
        lines["Replication"] = (
            "There are too few observations to halve, so two halves of the genes were compared. That shows "
            "that a pattern is real in these samples, and not that other samples would have it."
        )
    if model.imported_from is not None:
        return _of_table(result, lines) | _names(result)
    if not history.n_iter and result.projected:
        # A saved model holds neither the reasons for its choices, nor the version that fitted it.
        lines["Number"], lines["Independent side"] = f"{params.n_comps}.", f"{side}."
        lines["Method"] = (
            f"The programs are those of an earlier fit by omica's FastICA, {params.algorithm}, "
            f"contrast {params.fun}, {solver_settings(result)}."
        )
    if result.record.projection is not None:
        lines["Projection"] = (
            f"These {adata.n_obs:,} observations were projected onto that fit, on "
            f"{result.record.projection.n_shared_genes:,} shared genes."
        )
        if result.record.projection.standardized:
            lines["Projection"] += (
                " They were prepared on their own, and each gene was centred on its mean in them and scaled "
                "to its standard deviation in the fit."
            )
        batch_key = result.record.projection.batch_key
        if result.record.projection.shifted_known:
            lines["Projection"] += f" The batches in {batch_key!r} that the fit had kept their shifts."
        if result.record.projection.aligned_new:
            lines["Projection"] += f" The new batches in {batch_key!r} were aligned to the fit."
    elif adata.n_obs != model.n_obs:
        lines["Subset"] = (
            f"Only {adata.n_obs:,} observations are here now. The components, their statistics and their "
            "verdicts are those of the whole fit."
        )
    return lines | _names(result)
