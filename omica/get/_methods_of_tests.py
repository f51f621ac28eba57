"""The sentences of `get.methods` on the stored tests."""

from __future__ import annotations

from .._programs.halves import TOP_GENES
from .._stored import Result, table_name
from .._study.recurrence import LEAST_COHERENCE
from ._methods_of_fit import module_rule
from ._wording import joined

#: More covariates than this are counted, and not named.
_MOST_NAMED = 8
#: What each value of `on=` has tested.
_TESTED = {"sources": "sources", "usage": "shares", "smooth": "smoothed sources"}


def _tested(arguments: dict) -> str:
    on = arguments.get("on", "sources")
    return _TESTED.get(on, f"{on} values")


def _is_recorded_in_full(arguments: dict) -> bool:
    """Tests of 0.3.0 and earlier followed other rules, and did not record what they allowed for."""
    return "trusted_apart" in arguments


def _test_of(row: dict, arguments: dict) -> str:
    """Tables of earlier versions have `most_for_t_test`, and came from other tests."""
    counted = row.get("counted", arguments.get("sample_key") or "observations")
    has_groups = row["effect_type"] == "auroc"
    if not has_groups:
        test = f"{row['effect_type'].capitalize()}'s correlation"
    elif row["n_level"] == row["n"]:
        test = "a paired t-test"
    elif counted == "observations" and row["n"] > arguments.get("most_for_t_test", row["n"]):
        test = "a two-sided Mann-Whitney test of each level against the rest"
    elif row.get("on_ranks"):
        test = "a two-sided t-test on ranks of each level against the rest"
    else:
        test = "a two-sided t-test of each level against the rest"
    if counted != "observations":
        test += f" over the mean {_tested(arguments)} of each {counted}"
    return test


def _allowances(arguments: dict) -> list[str]:
    """What one analysis of covariates or of differences allowed for."""
    sentences = []
    if arguments.get("in_tissue"):
        sentences.append("These tests used an effective sample size, since neighbours in tissue are alike.")
    if arguments.get("moderated"):
        sentences.append(
            "Samples of cells were weighted by their precision, and their variances were moderated over the "
            "components (Smyth 2004)."
        )
    if arguments.get("on") == "usage" and _is_recorded_in_full(arguments):
        sentences.append(
            "Shares were tested as square roots, and had to change by another factor than most programs did."
        )
    return sentences


def _covariates(result: Result, name: str) -> list[str]:
    table, arguments = result.stored(name), result.record.arguments[name]
    tested = set(table.dropna(subset="pval")["covariate"])
    covariates_by_test: dict[str, list[str]] = {}
    for row in table.drop_duplicates("covariate").to_dict("records"):
        test = "without a test"
        if row["covariate"] in tested:
            test = f"by {_test_of(row, arguments)}"
        covariates_by_test.setdefault(test, []).append(row["covariate"])
    parts = []
    for test, covariates in covariates_by_test.items():
        if len(covariates) > _MOST_NAMED:
            parts.append(f"to {len(covariates)} covariates {test}")
        else:
            parts.append(f"to {joined(covariates)} {test}")
    count = table["component"].nunique()
    sentences = [f"The {_tested(arguments)} of {count} components were related {'; '.join(parts)}."]
    if not tested:
        return sentences
    if arguments.get("sample_key"):
        sentences.append(f"Each {arguments['sample_key']} counted once.")
    elif _is_recorded_in_full(arguments) and not arguments.get("in_tissue"):
        sentences.append("Unless stated, each observation counted as independent in these tests.")
    return sentences + _allowances(arguments)


def _design(arguments: dict) -> str:
    """As the end of a sentence."""
    text = ""
    if arguments.get("reference"):
        text += f", against the reference {arguments['reference']}"
    if arguments.get("trend"):
        text += ", as a trend"
    if arguments.get("ranks"):
        text += ", on ranks"
    if arguments.get("interaction"):
        text += f", in interaction with {arguments['interaction']}"
    if arguments.get("groupby"):
        text += f", separately in each {arguments['groupby']}"
    if arguments.get("sample_key"):
        text += f", on the mean {_tested(arguments)} of each {arguments['sample_key']}"
        if arguments.get("paired"):
            text += " and in pairs"
        if arguments.get("min_cells", 1) > 1:
            text += f" (those with at least {arguments['min_cells']} cells)"
    if "contrast" in arguments:
        text += f", of the contrast {joined(arguments['contrast'])}"
    if "strata" in arguments:
        text += f", stratified by {joined(arguments['strata'])}"
    if "adjust_for" in arguments:
        text += f", adjusted for {joined(arguments['adjust_for'])}"
    if arguments.get("n_incomplete"):
        text += f", without {arguments['n_incomplete']:,} observations that lacked a value"
    return text


def _differences(result: Result, name: str) -> list[str]:
    arguments = result.record.arguments[name]
    return [
        f"Differences by {arguments['covariate']} were tested by a linear model of each component's "
        f"{_tested(arguments)} with a two-sided t-test{_design(arguments)}.",
        *_allowances(arguments),
    ]


def _survival(result: Result, name: str) -> list[str]:
    arguments = result.record.arguments[name]
    n, n_events = result.stored(name)[["n", "n_events"]].iloc[0]
    return [
        f"Survival ({arguments['time']}, {arguments['event']}) was related to each component's "
        f"{_tested(arguments)} by Cox regression (Cox 1972) with Efron's rule for ties and Wald's "
        f"test{_design(arguments)}.",
        f"It used the {n:,} subjects with complete values, who had {n_events:,} events.",
    ]


def _tests_of_activities(result: Result) -> list[str]:
    writers = {"correlations": _covariates, "differential": _differences, "survival": _survival}
    sentences = []
    has_p_values = False
    arguments_by_kind: dict[str, list[dict]] = {kind: [] for kind in writers}
    for kind, write in writers.items():
        for test in result.tests(kind):
            name = table_name(kind, test)
            sentences += write(result, name)
            has_p_values |= result.stored(name)["pval"].notna().any()
            arguments_by_kind[kind].append(result.record.arguments[name])
    of_t_tests = arguments_by_kind["correlations"] + arguments_by_kind["differential"]
    of_all = of_t_tests + arguments_by_kind["survival"]
    if has_p_values and any(map(_is_recorded_in_full, of_t_tests)):
        where = "Where a comparison rested on a small share of the replicates"
        if any(arguments.get("in_tissue") for arguments in of_t_tests):
            where += ", and in tissue"
        sentences.append(f"{where}, a test of the values had to hold on their ranks too.")
    if any(arguments.get("batch_key") for arguments in of_all):
        sentences.append(
            "The tested sources were not corrected for batches. Tests held the batch constant, or counted "
            "the batches where a covariate varied only between them."
        )
    return sentences


def _enrichment(result: Result) -> list[str]:
    arguments = result.record.arguments.get("enrichment")
    if arguments is None:
        return [
            "Gene sets were tested for over-representation by a hypergeometric test; the gene-set file and "
            "the cut of the modules were not recorded."
        ]
    if "components" not in arguments:
        return ["No module had any genes, so no gene set was tested."]
    sets = f"{arguments['n_sets']:,} gene sets"
    if "files" in arguments:
        sets += f" from {joined(arguments['files'])}"
    sentences = [
        f"The up and down genes of {len(arguments['components'])} modules were tested for "
        f"over-representation of {sets} (those with at least {arguments['min_size']} genes in the "
        "background), by a one-sided hypergeometric test whose expected overlap was that of genes of like "
        "expression and like residual noise, with fitted and other genes counted apart.",
        f"The background was the {arguments['background_size']:,} genes with a weight.",
    ]
    if result.model.modality_names:
        sentences.append("Each modality was tested on its own.")
    cut = arguments["method"], arguments.get("threshold")
    if cut != (result.model.module_method, result.model.module_threshold):
        sentences.append(f"For this test, a module was {module_rule(result, *cut)}.")
    return sentences


def sentences_on_tests(result: Result) -> list[str]:
    arguments = result.record.arguments
    sentences = _tests_of_activities(result)
    if result.has("enrichment"):
        sentences += _enrichment(result)
    if result.has("spatial"):
        sentences.append("Spatial patterns were tested by Moran's I within each section.")
        if result.stored("spatial")["steps"].any():
            sentences.append(
                "Their sources were averaged over neighbours for as many steps as made one half of the genes "
                "best predict the other."
            )
    if sentences:
        sentences.append(
            "P-values were adjusted over all tests of each analysis (Benjamini and Hochberg 1995), and a "
            "false discovery rate of at most 0.05 was called significant."
        )
    if any(own.get("trusted_apart") for own in arguments.values()):
        sentences.append(
            "For covariates and outcomes, the adjustment for a reliable or rare component counted only the "
            "tests of such components."
        )
    if result.has("recurrence"):
        sentences.append(
            f"A program was called present in a {arguments['recurrence']['sample_key']} if the scores of two "
            f"halves of its {TOP_GENES} top genes correlated across the cells there at r ≥ {LEAST_COHERENCE} "
            "(one-sided p < 0.01), with depth held constant."
        )
    return sentences
