"""The sentences of `get.methods` on the preparation, the fit and its verdicts."""

from __future__ import annotations

from .._assay.preparation import Preparation
from .._names import CONFIDENT
from .._programs.bulk_cut import BULK_RISE, BULK_START
from .._programs.modules import THRESHOLDS
from .._stored import Procedure, Result
from . import _wording as wording

_SIDES = {"obs": "sources across observations", "var": "signatures across genes"}


def _prepared(preparation: Preparation) -> list[str]:
    steps = preparation.steps
    if preparation.called:
        steps = f"The values were treated as {preparation.called}, so {preparation.done}"
    return [sentence for sentence in (steps, preparation.genes, preparation.gaps) if sentence]


def _preparation(result: Result) -> list[str]:
    model = result.model
    if not model.modality_names:
        return [
            *_prepared(model.modalities[0].preparation),
            f"The {model.features} were {wording.weighting(result)}.",
        ]
    sentences = []
    for number, modality in enumerate(model.modalities):
        sentences += [
            f"The modality {modality.name} had {modality.n_obs:,} observations and {modality.n_fitted:,} "
            "fitted features.",
            *_prepared(modality.preparation),
            f"Its features were {wording.weighting(result, number)}.",
        ]
    return [*sentences, "Each modality was then given a mean feature variance of 1."]


def _data(result: Result) -> list[str]:
    model = result.model
    features = "features" if model.modality_names else model.features
    sentences = [f"The analysis used {model.n_obs:,} observations and {model.n_genes:,} {features}."]
    if model.params.batch_key is not None:
        sentences.append(wording.batches_sentence(result))
    if model.params.use_rep is not None:
        sentences.append(wording.embedding_sentence(result))
    return sentences


def _solver(result: Result) -> list[str]:
    history, params = result.record.history, result.model.params
    software = f"omica {history.omica_version}"
    if wording.is_of_saved_programs(result):
        software = "omica in an earlier analysis"
    sentences = [
        f"Independent component analysis was run with {software}, using FastICA (Hyvärinen 1999; "
        f"{wording.solver_settings(result)}) to find {params.n_comps} components with independent "
        f"{_SIDES[params.independent]}."
    ]
    for argument, called in {"n_comps": "number of components", "independent": "independent side"}.items():
        if argument in history.choices:
            sentences.append(f"The {called} was chosen automatically, because {history.choices[argument]}.")
    return sentences


def _ladder(procedure: Procedure) -> list[str]:
    return [
        f"There were {len(procedure.sizes)} runs, on a ladder of {len(set(procedure.sizes))} rungs from "
        f"{min(procedure.sizes)} to {max(procedure.sizes)} components.",
        "A rung is one number of components. Each had a start that was taken from the data, and the top one "
        "was run again from the principal components.",
        "Components that were noise, single genes or unlikely to come back were left out, unless they were "
        "large.",
    ]


def _runs(result: Result) -> list[str]:
    history, params = result.record.history, result.model.params
    procedure = history.procedure
    if params.n_runs == 1:
        return ["There was one run, so stability and replication were not tested."]
    if wording.is_of_saved_programs(result):
        return []
    converged = f"Of the {params.n_runs} runs, {history.n_runs_converged} converged."
    if procedure is None:
        sentences = [converged]
    elif procedure.on_ladder:
        sentences = [*_ladder(procedure), converged]
    else:
        sentences = ["The runs had random starts.", converged]
    if params.resample:
        sentences.append("Each had a bootstrap sample.")
    if procedure is not None:
        sentences.append("The matching components of all runs were averaged.")
    return sentences


def _rest(result: Result) -> list[str]:
    procedure, params = result.record.history.procedure, result.model.params
    if procedure is None or not procedure.n_of_rest:
        return []
    across = "genes"
    if (result.model.table["independent"] == "obs").any():
        across = "observations"
    return [
        f"Of the components, {procedure.n_of_rest} came from the signal that the others left, which was "
        f"rotated anew across {across} in {procedure.n_runs_of_rest} runs from random starts "
        f"(tolerance {params.tol:g})."
    ]


def _verdicts(result: Result) -> list[str]:
    halved = result.record.history.halved
    if halved is None:
        sentences = []
    elif wording.has_confidence(result):
        sentences = [
            "A component was called reliable if it converged, passed the test against noise, was not "
            "Gaussian, was not explained by a single observation, by single genes or by the overall level, "
            f"and had a confidence of at least {CONFIDENT}.",
            "That is the chance that another study of this size finds it, which a logistic model estimated "
            f"mainly from its persistence over the runs and its replication in two halves of the {halved}.",
        ]
        if halved == "genes":
            sentences.append("With so few observations, that chance is only a rough estimate.")
    else:
        sentences = [
            "To be called reliable, a component had to stand above the noise and to replicate in two halves "
            f"of the {halved}."
        ]
    n_reliable = int((result.model.table["verdict"] == "reliable").sum())
    verb = "was" if n_reliable == 1 else "were"
    return [*sentences, f"Of the components, {n_reliable} {verb} reliable."]


def _checks(result: Result) -> list[str]:
    procedure = result.record.history.procedure
    if procedure is None:
        return []
    sentences = []
    if procedure.n_judged < result.model.n_obs:
        sentences.append(
            f"The choices and the verdicts rested on {procedure.n_judged:,} of the observations."
        )
    if procedure.n_plexes:
        sentences.append(
            f"The missing values showed {procedure.n_plexes} plexes, and a component that followed them was "
            "called technical."
        )
    if procedure.n_apart is not None:
        sentences.append(
            f"Each sample was predicted from the others, and {procedure.n_apart or 'none'} stood apart. "
            "No sample was left out for that."
        )
    return sentences


def fit_sentences(result: Result) -> list[str]:
    model, projection = result.model, result.record.projection
    if model.imported_from is not None:
        prepared = _prepared(model.modalities[0].preparation)
        return [*prepared, *wording.table_sentences(result), wording.table_size_sentence(result)]
    # Such a projection holds the preparation of the new data, in place of that of the fit.
    is_standardized = projection is not None and projection.standardized
    sentences = []
    if not is_standardized:
        sentences += _preparation(result)
    sentences += _data(result) + _solver(result) + _runs(result) + _rest(result)
    if model.one_sided:
        sentences.append(wording.one_sided_sentence(result))
    if model.n_extended > 0:
        sentences.append(
            f"Another {model.n_extended:,} {model.features} were given weights by regression on the sources."
        )
    sentences += _verdicts(result) + _checks(result)
    if projection is not None:
        sentences += wording.projection_sentences(result)
    elif result.adata.n_obs != model.n_obs:
        sentences.append(wording.subset_sentence(result))
    if is_standardized:
        for modality in model.modalities:
            sentences += _prepared(modality.preparation)
    return sentences


def module_rule(result: Result, method: str, threshold: float | None) -> str:
    """Which genes a module holds, as the end of a sentence."""
    cutoff = THRESHOLDS[method] if threshold is None else threshold
    if method == "imodulon" and threshold is None and "threshold" in result.model.table:
        return "the genes whose weight was beyond the threshold that came with the program"
    if method == "imodulon":
        return (
            f"the genes of largest weight, taken until D'Agostino's K² of the rest was at most {cutoff:g} "
            "(Sastry et al. 2019)"
        )
    if method == "fdr":
        return f"the genes whose robust z-score passed a false discovery rate of {cutoff:g}"
    if threshold is not None or result.model.cells:
        return f"the genes with an absolute robust z-score of at least {cutoff:g}"
    rule = (
        f"the genes with an absolute robust z-score of at least {BULK_START:g}, plus {BULK_RISE:.0%} "
        f"of what the three strongest genes had on average beyond {BULK_START:g} (or less, to keep those "
        "of the three that were significant after Bonferroni's correction)"
    )
    if result.model.modality_names:
        rule += f", and at least {cutoff:g}"
    return rule


def usage_sentences(result: Result) -> list[str]:
    if "usage" not in result.activities:
        return []
    projection, spectra = result.record.projection, result.programs.genes.spectra
    if projection is not None and projection.has_spectra:
        return ["Usage was estimated by a Poisson model in which the programs' spectra were held fixed."]
    usage = "Usage"
    if spectra is not None:
        usage += f" of {spectra.any(axis=0).sum()} of the components"
    return [f"{usage} was estimated by a Poisson factorisation that started from their sources."]
