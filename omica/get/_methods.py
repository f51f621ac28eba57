"""`get.methods`."""

from __future__ import annotations

from collections.abc import Iterable
from importlib.metadata import version

from anndata import AnnData

from .._names import CONFIDENT
from .._programs.bulk_cut import BULK_RISE, BULK_START
from .._programs.halves import TOP_GENES
from .._programs.modules import THRESHOLDS
from .._stored import DEFAULT_KEY, Result, table_name
from .._study.recurrence import LEAST_COHERENCE
from ._description import description, has_confidence, n_rotated_anew, solver_settings, tails, weighting

#: Each work as the text cites it, and in full.
_WORKS = {
    "Hyvärinen 1999": "Hyvärinen A (1999). Fast and robust fixed-point algorithms for independent component "
    "analysis. IEEE Transactions on Neural Networks 10:626–634.",
    "Benjamini and Hochberg 1995": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a "
    "practical and powerful approach to multiple testing. Journal of the Royal Statistical Society B "
    "57:289–300.",
    "Cox 1972": "Cox DR (1972). Regression models and life-tables. Journal of the Royal Statistical Society "
    "B 34:187–220.",
    "Eden et al. 2007": "Eden E, Lipson D, Yogev S, Yakhini Z (2007). Discovering motifs in ranked lists of "
    "DNA sequences. PLoS Computational Biology 3:e39.",
    "Smyth 2004": "Smyth GK (2004). Linear models and empirical Bayes methods for assessing differential "
    "expression in microarray experiments. Statistical Applications in Genetics and Molecular Biology 3:3.",
    "Sastry et al. 2019": "Sastry AV et al. (2019). The Escherichia coli transcriptome mostly consists of "
    "independently regulated modules. Nature Communications 10:5536.",
}


def _joined(names: Iterable[object]) -> str:
    *first, last = map(str, names)
    return f"{', '.join(first)} and {last}" if first else last


def _fit(result: Result, facts: dict[str, str]) -> list[str]:
    model, history, params = result.model, result.record.history, result.model.params
    sentences = [facts["Preparation"].rstrip(".") + "."]
    if model.imported_from is not None:
        return [facts["Method"], facts["Data"], *sentences]
    # A saved model does not record how it was found.
    is_saved = result.projected and not history.n_iter
    software = "omica in an earlier analysis" if is_saved else f"omica {history.omica_version}"
    sentences += [f"{name}: {fact}" for name, fact in facts.items() if name.startswith("Modality ")]
    genes = "features" if result.model.modality_names else f"{model.features}, which were {weighting(result)}"
    sentences.append(f"The analysis used {model.n_obs:,} observations and {model.n_genes:,} {genes}.")
    if "Batches" in facts:
        sentences.append(facts["Batches"].removesuffix(history.confounding).strip())
    if "Embedding" in facts:
        sentences.append(facts["Embedding"])
    side = "sources across observations" if params.independent == "obs" else "signatures across genes"
    sentences.append(
        f"Independent component analysis was run with {software}, using FastICA "
        f"(Hyvärinen 1999; {params.algorithm} algorithm, {params.fun} contrast, {solver_settings(result)}) "
        f"to find {params.n_comps} components with independent {side}."
    )
    if n_rotated_anew(result):
        sentences.append(
            "The signal that stood out in no genes was rotated across observations instead, which gave "
            f"{n_rotated_anew(result)} of these components."
        )
    for name, what in {"n_comps": "number of components", "independent": "independent side"}.items():
        if name in history.choices:
            sentences.append(f"The {what} was chosen automatically, because {history.choices[name]}.")
    if "persist over" in history.choices.get("n_comps", ""):
        sentences.append(
            f"The {params.n_runs} runs had increasing numbers of components, and matching components were "
            "averaged."
        )
        if has_confidence(result):
            sentences.append(
                "The starts were taken from the data. Components that were noise, single genes or unlikely "
                "to come back were left out, unless they were large."
            )
    elif params.n_runs > 1 and not is_saved:
        sentences.append(
            f"Of {params.n_runs} runs from random starts{' on bootstrap samples' * params.resample}, "
            f"{history.n_runs_converged} converged{' and were averaged' * (history.n_runs_converged > 1)}."
        )
    elif params.n_runs == 1:
        sentences.append("There was one run, so stability and replication were not tested.")
    if model.one_sided:
        sentences.append(
            f"The {tails(result)} of the signatures were taken as programs that give the sources."
        )
    if (others := model.n_extended) > 0:
        sentences.append(f"Another {others:,} genes were given weights by regression on the sources.")
    if history.halved is not None and has_confidence(result):
        sentences.append(
            "A component was called reliable if it passed the test against noise, was not Gaussian, was not "
            "explained by a single observation, by single genes or by the overall level, and had a "
            f"confidence of at least {CONFIDENT}. That is the chance that another study of this size finds "
            "it, which a logistic model estimated mainly from its persistence over the runs and its "
            f"replication in two halves of the {history.halved}."
        )
    elif history.halved is not None:
        sentences.append(
            "To be called reliable, a component had to stand above the noise and to replicate in two halves "
            f"of the {history.halved}."
        )
    n_reliable = int((result.model.table["verdict"] == "reliable").sum())
    sentences.append(f"Of the components, {n_reliable} {'was' if n_reliable == 1 else 'were'} reliable.")
    return sentences + [facts[name] for name in ("Projection", "Subset") if name in facts]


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
    if threshold is None and not result.model.cells:
        return (
            f"the genes with an absolute robust z-score of at least {BULK_START:g}, plus {BULK_RISE:.0%} "
            f"of what the three strongest genes had on average beyond {BULK_START:g} (or less, to keep those "
            "of the three that were significant after Bonferroni's correction)"
            + f", and at least {cutoff:g}"
            * bool(result.model.modality_names)
        )
    return f"the genes with an absolute robust z-score of at least {cutoff:g}"


def _test_of(row: dict, arguments: dict) -> str:
    """Tables of earlier versions have `most_for_t_test`, and came from other tests."""
    counted = row.get("counted", arguments.get("sample_key") or "observations")
    over = "" if counted == "observations" else f" over the mean sources of each {counted}"
    if row["effect_type"] != "auroc":
        return f"{row['effect_type'].capitalize()}'s correlation{over}"
    if row["n_level"] == row["n"]:
        return f"a paired t-test{over}"
    if not over and row["n"] > arguments.get("most_for_t_test", row["n"]):
        return "a two-sided Mann-Whitney test of each level against the rest"
    return (
        f"a two-sided t-test{' on ranks' if row.get('on_ranks') else ''} of each level against the rest{over}"
    )


def _covariates(result: Result, name: str) -> list[str]:
    table, arguments = result.stored(name), result.record.arguments[name]
    tested = set(table.dropna(subset="pval")["covariate"])
    tests: dict[str, list[str]] = {}
    for row in table.drop_duplicates("covariate").to_dict("records"):
        test = f"by {_test_of(row, arguments)}" if row["covariate"] in tested else "without a test"
        tests.setdefault(test, []).append(row["covariate"])
    parts = [
        f"to {_joined(names) if len(names) <= 8 else f'{len(names)} covariates'} {test}"
        for test, names in tests.items()
    ]
    sentences = [f"The sources of {table['component'].nunique()} components were related {'; '.join(parts)}."]
    if tested and arguments.get("sample_key"):
        sentences.append(f"Each {arguments['sample_key']} counted once.")
    elif tested:
        sentences.append("Unless stated, each observation counted as independent in these tests.")
    return sentences


def _allowances(arguments: list[dict]) -> list[str]:
    """What any of the tests allowed for."""
    sentences = {
        "batch_key": "The tested sources were not corrected for batches. Tests held the batch constant, or "
        "counted the batches where a covariate varied only between them.",
        "moderated": "Samples of cells were weighted by their precision, and their variances were moderated "
        "over the components (Smyth 2004).",
        "in_tissue": "Tests in tissue used an effective sample size, since neighbours are alike.",
    }
    return [text for name, text in sentences.items() if any(own.get(name) for own in arguments)]


def _design(result: Result, name: str) -> str:
    arguments = result.record.arguments[name]
    clauses = {
        "reference": ", against the reference {}",
        "ranks": ", on ranks",
        "interaction": ", in interaction with {}",
        "groupby": ", separately in each {}",
        "sample_key": ", on the mean sources of each {}" + " and in pairs" * bool(arguments.get("paired")),
        "min_cells": " (those with at least {} cells)",
    }
    text = "".join(
        clause.format(arguments[part])
        for part, clause in clauses.items()
        if arguments.get(part) and (part, arguments[part]) != ("min_cells", 1)
    )
    if "contrast" in arguments:
        text += f", of the contrast {_joined(arguments['contrast'])}"
    if "strata" in arguments:
        text += f", stratified by {_joined(arguments['strata'])}"
    if "adjust_for" in arguments:
        text += f", adjusted for {_joined(arguments['adjust_for'])}"
    if arguments.get("on", "sources") != "sources":
        text += f", with the {arguments['on']} values in place of the sources"
    if arguments.get("n_incomplete"):
        text += f", without {arguments['n_incomplete']:,} observations that lacked a value"
    return text


def _enrichment(result: Result) -> str:
    arguments = result.record.arguments.get("enrichment")
    if arguments is None:
        return (
            "Gene sets were tested for over-representation by a hypergeometric test; the gene-set file and "
            "the cut of the modules were not recorded."
        )
    if "components" not in arguments:
        return "No module had any genes, so no gene set was tested."
    origin = f" from {_joined(arguments['files'])}" if "files" in arguments else ""
    cut = arguments["method"], arguments.get("threshold")
    own_cut = ""
    if cut != (result.model.module_method, result.model.module_threshold):
        own_cut = f" For this test, a module was {module_rule(result, *cut)}."
    return (
        f"The up and down genes of {len(arguments['components'])} modules were tested for "
        f"over-representation of {arguments['n_sets']:,} gene sets{origin} (those with at least "
        f"{arguments['min_size']} genes in the background), by a one-sided hypergeometric test whose "
        "expected overlap was that of genes of like expression and like residual noise, with fitted and "
        "other genes counted apart. "
        f"The background was the {arguments['background_size']:,} genes with a weight"
        f"{', and each modality was tested on its own' * bool(result.model.modality_names)}.{own_cut}"
    )


def _tests(result: Result) -> list[str]:
    arguments = result.record.arguments
    names = {
        kind: [table_name(kind, test) for test in result.tests(kind)]
        for kind in ("correlations", "differential", "survival")
    }
    sentences = []
    for name in names["correlations"]:
        sentences += _covariates(result, name)
    for name in names["differential"]:
        sentences.append(
            f"Differences by {arguments[name]['covariate']} were tested by a linear model of each "
            f"source with a two-sided t-test{_design(result, name)}."
        )
    for name in names["survival"]:
        n, n_events = result.stored(name)[["n", "n_events"]].iloc[0]
        sentences.append(
            f"Survival ({arguments[name]['time']}, {arguments[name]['event']}) was related to "
            "each source by Cox regression (Cox 1972) with Efron's rule for ties and Wald's test"
            f"{_design(result, name)}. It used the {n:,} subjects with complete values, who had "
            f"{n_events:,} events."
        )
    every_test = [arguments[name] for own in names.values() for name in own]
    sentences += _allowances(every_test)
    if result.has("enrichment"):
        sentences.append(_enrichment(result))
    if result.has("spatial"):
        sentences.append(
            "Spatial patterns were tested by Moran's I within each section. Their sources were averaged over "
            "neighbours for as many steps as made one half of the genes best predict the other."
        )
    if sentences:
        sentences.append(
            "P-values were adjusted over all tests of each analysis (Benjamini and Hochberg 1995), and a "
            "false discovery rate of at most 0.05 was called significant."
        )
    if any(own.get("trusted_apart") for own in every_test):
        sentences.append("The reliable and rare components were adjusted among themselves.")
    if result.has("recurrence"):
        sentences.append(
            f"A program was called present in a {result.record.arguments['recurrence']['sample_key']} if the "
            f"scores of two halves of its {TOP_GENES} top genes correlated across the cells there at "
            f"r ≥ {LEAST_COHERENCE} (one-sided p < 0.01), with depth held constant."
        )
    return sentences


def _usage(result: Result) -> str:
    projection, spectra = result.record.projection, result.programs.genes.spectra
    if projection is not None and projection.has_spectra:
        return "Usage was estimated by a Poisson model in which the programs' spectra were held fixed."
    chosen = "" if spectra is None else f" of {spectra.any(axis=0).sum()} of the components"
    return f"Usage{chosen} was estimated by a Poisson factorisation that started from their sources."


def methods(adata: AnnData, *, key: str = DEFAULT_KEY) -> str:
    """A methods paragraph for a paper, written from what is stored with the result.

    It covers the preparation, the genes, the automatic choices, each stored test with its background and
    cut-off, and the versions. Steps outside omica, and the source of the gene sets, are yours to cite.

    Returns
    -------
    The paragraph, an empty line, and the works that it cites, one on each line.

    Examples
    --------
    >>> import omica
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata)
    >>> text = omica.get.methods(adata)
    """
    result = Result(adata, key)
    rule = module_rule(result, result.model.module_method, result.model.module_threshold)
    usage = [_usage(result)] if "usage" in result.activities else []
    libraries = _joined(f"{name} {version(name)}" for name in ("NumPy", "SciPy", "anndata"))
    facts = description(adata, key=key)
    names = [facts["Names"]] if "Names" in facts else []
    paragraph = " ".join(
        [
            *_fit(result, facts),
            *names,
            f"The module of a component was {rule}.",
            *usage,
            *_tests(result),
            f"The results were read with {libraries}.",
        ]
    )
    # The sentence was stored with the result, in words meant for the log.
    paragraph = paragraph.replace("The values look like", "The values were treated as")
    return "\n".join([paragraph, "", *(work for cited, work in _WORKS.items() if cited in paragraph)])
