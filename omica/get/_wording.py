"""The sentences that `get.description` and `get.methods` share."""

from __future__ import annotations

from collections.abc import Iterable

from .._assay.weights import weighting_in_words
from .._naming.evidence import TOP_GENES
from .._programs.select import OWN_VOCABULARY, labels_of, naming_of
from .._stored import Result


def joined(names: Iterable[object]) -> str:
    *first, last = map(str, names)
    if not first:
        return last
    return f"{', '.join(first)} and {last}"


def has_confidence(result: Result) -> bool:
    """A single run has none, and neither has a result of 0.3.0 or earlier, whose engine was another."""
    return bool(result.model.table["confidence"].notna().any())


def is_of_saved_programs(result: Result) -> bool:
    """Those hold neither the reasons for their choices, nor their runs, nor the version that fitted them."""
    return result.projected and not result.record.history.n_iter


def weighting(result: Result, modality: int = 0) -> str:
    """What was done to each feature after the preparation."""
    model, procedure = result.model, result.record.history.procedure
    if not model.params.scale:
        return "centred"
    if model.params.scale != "auto":
        return "centred and scaled to unit variance"
    came_scaled = procedure is not None and procedure.came_scaled[modality]
    way = weighting_in_words(model.modalities[modality].preparation, came_scaled)
    if not way:
        return "centred"
    return f"centred and {way}"


def solver_settings(result: Result) -> str:
    """With the tolerance where it is known, and the seed where the fit depends on it."""
    params, procedure = result.model.params, result.record.history.procedure
    parts = [f"{params.algorithm} algorithm", f"{params.fun} contrast"]
    if params.fun == "logcosh" and params.alpha != 1:
        parts.append(f"steepness {params.alpha:g}")
    if procedure is not None:
        parts.append(f"tolerance {procedure.tol:g}")
        if procedure.seed is not None:
            parts.append(f"seed {procedure.seed}")
    return ", ".join(parts)


def one_sided_sentence(result: Result) -> str:
    tails = "long tails"
    if has_confidence(result):
        tails = "up genes and the down genes"
    return f"The {tails} of the signatures were taken as programs that give the sources."


def batches_sentence(result: Result) -> str:
    params, alignment = result.model.params, result.model.alignment
    how = "aligned type by type"
    if alignment is None or alignment.only_centres:
        how = "centred"
    if params.keep is not None:
        how += f", keeping the effect of {params.keep!r}"
    return f"The batches in {params.batch_key!r} were {how}."


def embedding_sentence(result: Result) -> str:
    return f"The sources were sought within the embedding {result.model.params.use_rep!r}."


def subset_sentence(result: Result) -> str:
    return (
        f"Only {result.adata.n_obs:,} observations are here now. The components, their statistics and their "
        "verdicts are those of the whole fit."
    )


def projection_sentences(result: Result) -> list[str]:
    projection = result.record.projection
    assert projection is not None
    sentences = [
        f"These {result.adata.n_obs:,} observations were projected onto that fit, on "
        f"{projection.n_shared_genes:,} shared {result.model.features}."
    ]
    if projection.standardized:
        sentences.append(
            "They were prepared on their own, and each gene was centred on its mean in them and scaled "
            "to its standard deviation in the fit."
        )
    if projection.shifted_known:
        sentences.append(f"The batches in {projection.batch_key!r} that the fit had kept their shifts.")
    if projection.aligned_new:
        sentences.append(f"The new batches in {projection.batch_key!r} were aligned to the fit.")
    return sentences


def table_sentences(result: Result) -> list[str]:
    """How programs that omica did not fit were read and scored."""
    model = result.model
    held = {
        "weights": " as weights",
        "spectra": " as spectra",
        "spectra_per_sd": " as spectra in which each gene is divided by its standard deviation",
    }.get(str(model.imported), "")
    read = (
        f"The programs were read from {model.imported_from}{held}, and omica "
        f"{result.record.history.omica_version} scored the data on them."
    )
    if model.n_obs == 1:
        return [read, "A single observation is its own mean, so its sources are 0."]
    weights = "each program's log fold changes over the others"
    if model.imported == "weights":
        weights = "the weights"
    return [
        read,
        f"The values were {weighting(result)}. The sources come from a regression of them on {weights}, "
        "which was damped where programs overlap, and have unit variance.",
    ]


def table_size_sentence(result: Result) -> str:
    model, projection = result.model, result.record.projection
    assert projection is not None
    return (
        f"{result.adata.n_obs:,} observations were scored on {projection.n_shared_genes:,} of the "
        f"table's {model.n_genes:,} {model.features}."
    )


def naming_sentences(result: Result) -> list[str]:
    """Empty if no component was named after a gene set."""
    is_labelled = labels_of(result.model) != ""
    origins = naming_of(result.model)["named_from"][~is_labelled]
    counts = origins[origins != ""].value_counts()
    if counts.empty:
        return []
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
    return sentences
