"""What in a table is a sample or a feature, and what only looks like one. All files are made up."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omica import io, tl
from omica._assay.detect import guess_kind
from omica._assay.look import Look
from omica.io._odd_rows import sum_rows

CASES = Path(__file__).parent / "cases" / "tables"
SAMPLES = [f"{group}_{at}" for group in ("ctl", "trt") for at in range(1, 6)]


def counts(seed=0, n_genes=60):
    rng = np.random.default_rng(seed)
    means = rng.lognormal(6, 1.2, (n_genes, 1)) * rng.lognormal(0, 0.25, (n_genes, len(SAMPLES)))
    return pd.DataFrame(rng.poisson(means), [f"Gn{at:03}" for at in range(n_genes)], SAMPLES)


COUNTS = counts()


@pytest.fixture
def read(tmp_path):
    def save_and_read(frame, heading="gene", **options):
        frame.to_csv(tmp_path / "table.tsv", sep="\t", index=heading is not None, index_label=heading)
        return io.read_table(tmp_path / "table.tsv", **options)

    return save_and_read


def assert_holds(adata, frame):
    assert (list(adata.obs_names), list(adata.var_names)) == (list(frame), list(frame.index))
    np.testing.assert_allclose(adata.X, frame.T)


@pytest.mark.parametrize(
    ("name", "shape", "sample", "feature", "value"),
    [
        ("empty_names_last.csv", (10, 60), "ctl_1", "P10000", 1230),
        ("sums_above.csv", (10, 60), "ctl_1", "Gn000", 1230),
        ("coded_samples.csv", (10, 200), "WQZT", "Hx000", 13.97),
        ("combined_protein_no_lfq.tsv", (10, 60), "ctl_1", "P10000", 2939844),
        ("stacked_header.csv", (10, 60), "ctl_1", "0", 2939844),
    ],
)
def test_saved_cases(name, shape, sample, feature, value):
    adata = io.read(CASES / name)
    assert (adata.shape, adata.obs_names[0], adata.var_names[0]) == (shape, sample, feature)
    assert adata.X[0, 0] == value


@pytest.mark.parametrize(
    ("heading", "column", "tag", "form"),
    [
        ("Protein.Group", None, "cRAP-P02769", "{}.raw"),
        ("Protein.Group", None, "P02768;cRAP-P02768", "{}.raw"),
        ("Genes", None, "cRAP-ALB", "{}.raw"),
        ("Precursor.Id", "Protein.Group", "cRAP-P02769", "{}.raw"),
        ("Peptide Sequence", "Protein", "contam_sp|P00761|TRYP_PIG", "{} MaxLFQ Intensity"),
        ("Index", "Protein", "rev_sp|P00761|TRYP_PIG", "{} MaxLFQ Intensity"),
        ("EG.PrecursorId", "PG.ProteinGroups", "Cont_P02769", "{}.EG.TotalQuantity (Settings)"),
    ],
)
def test_contaminants_are_left_out(read, heading, column, tag, form):
    table, proteins = COUNTS.rename(columns=form.format), [tag, *COUNTS.index[1:]]
    table = table.set_axis(proteins) if column is None else table.assign(**{column: proteins})
    table["Mapped Proteins"] = "contam_sp|P1|X"
    assert_holds(read(table, heading), COUNTS[1:])


def test_the_fit_leaves_out_what_the_reader_would():
    var = pd.DataFrame({"Protein": ["cRAP-P02769", "P1;CON__P2", *COUNTS.index[2:]]}, COUNTS.index)
    adata = ad.AnnData(COUNTS.T.to_numpy(float), var=var)
    tl.ica(adata, 2, n_runs=1)
    assert adata.var["ica_fitted"].tolist() == [False] + [True] * 59


def test_tmt_integrator_without_references_and_contaminants(read):
    front = pd.DataFrame({"Protein": ["contam_sp|P1|X", *COUNTS.index[1:]]}, COUNTS.index)
    front["ReferenceIntensity"] = COUNTS.mean(axis=1)
    table = front.join(COUNTS).assign(RefInt_pool1=COUNTS["ctl_1"], RefInt_pool2=COUNTS["ctl_2"])
    assert_holds(read(table, "Index"), COUNTS[1:])


@pytest.mark.parametrize("others", ["PG.Quantity", "PTM.SiteProbability"])
def test_spectronauts_sites_get_their_own_values(read, others):
    table = (COUNTS * 9).add_suffix(f".raw.{others}").join(COUNTS.add_suffix(".raw.PTM.Quantity"))
    table = table.assign(**{"PTM.CollapseKey": COUNTS.index}).set_axis([f"P{at // 3}" for at in range(60)])
    assert_holds(read(table, "PG.ProteinGroups"), COUNTS)


@pytest.mark.parametrize("nothing", [0, np.nan])
@pytest.mark.parametrize(
    ("heading", "empty", "filled"),
    [
        ("Protein", "{} MaxLFQ Intensity", "{} Intensity"),
        ("Protein", "{} Max Lfq Intensity", "{} Intensity"),
        ("Protein IDs", "LFQ intensity {}", "Intensity {}"),
    ],
)
def test_an_empty_quantity_is_passed_over(read, heading, empty, filled, nothing):
    table = COUNTS.rename(columns=filled.format).join((COUNTS * nothing).rename(columns=empty.format))
    assert_holds(read(table, heading), COUNTS)


@pytest.mark.parametrize("prefix", ["", "__", "X__"])
def test_what_htseq_could_not_assign(read, prefix):
    names = ["no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique"]
    assert_holds(read(pd.concat([COUNTS, COUNTS[:5].set_axis(names).add_prefix(prefix, axis=0)])), COUNTS)


@pytest.mark.parametrize("mark", ["|", ";", "; "])
@pytest.mark.parametrize("heading", ["clade_name", "taxon"])
def test_ranks_that_repeat_each_other(read, mark, heading):
    genera = [f"d__A{mark}g__B{at % 6}" for at in range(60)]
    species = COUNTS.set_axis([f"{genus}{mark}s__C{at}" for at, genus in enumerate(genera)])
    table = pd.concat([COUNTS.groupby(["d__A"] * 60).sum(), COUNTS.groupby(genera).sum(), species])
    assert_holds(read(table, heading), species)
    assert_holds(read(table.T, "sample"), species)


def test_reads_that_were_placed_less_deeply_are_a_taxon(read):
    names = [f"d__A;g__B{at}" for at in range(10)] + [f"d__A;g__B{at % 10};s__C{at}" for at in range(50)]
    assert_holds(read(COUNTS.set_axis(names), "#OTU ID"), COUNTS.set_axis(names))


@pytest.mark.parametrize("n_parts", [2, 3, 5])
@pytest.mark.parametrize("with_total", [False, True])
def test_subtotals_above_below_and_between(read, n_parts, with_total):
    sums = COUNTS.groupby(np.arange(60) % n_parts).sum().add_prefix("part", axis=0)
    if with_total:
        sums.loc["everything"] = COUNTS.sum()
    for parts in ([sums, COUNTS], [COUNTS, sums], [sums[:1], COUNTS[:30], sums[1:], COUNTS[30:]]):
        assert_holds(read(pd.concat(parts)), COUNTS)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 10**6), n_genes=st.integers(10, 80), n_samples=st.integers(3, 10))
def test_no_gene_is_taken_for_a_subtotal(seed, n_genes, n_samples):
    values = counts(seed, n_genes).to_numpy(float).T[:n_samples]
    for scaled in (values, np.log1p(values), values // 300):
        assert not sum_rows(scaled).any()


@pytest.mark.parametrize("blank", ["NA", "", "-"])
@pytest.mark.parametrize(("share", "first"), [(1, True), (0.8, True), (1, False), (0.8, False), (0.3, False)])
def test_a_blank_column_does_not_name_the_rows(read, blank, share, first):
    symbols = [blank if at % 10 < 10 * share else f"S{at}" for at in range(60)]
    names = pd.DataFrame({"Gene names": symbols, "Accession": COUNTS.index}, COUNTS.index)
    assert_holds(read(names.join(COUNTS) if first else COUNTS.join(names), None), COUNTS)


def test_rows_of_numbers_in_a_stacked_header(tmp_path):
    saved = io.read(CASES / "stacked_header.csv")
    assert saved.obs["Injection order"].tolist() == list(range(1, 11))
    assert saved.obs["Class"].tolist() == ["QC"] * 2 + ["Sample"] * 8
    (tmp_path / "a.csv").write_text("Batch" + ",1,2" * 5 + "\n" + COUNTS.to_csv(index_label="gene"))
    adata = io.read(tmp_path / "a.csv")
    assert_holds(adata, COUNTS)
    assert adata.obs["Batch"].tolist() == [1, 2] * 5


def test_a_row_of_text_among_the_values_is_named(read):
    table = COUNTS.astype(object)
    table.iloc[1] = list("abcdefghij")
    with pytest.raises(ValueError, match=r"line 3.*header"):
        read(table)


@pytest.mark.parametrize(
    "names",
    [
        [*SAMPLES[:9], "Reference"],
        ["WQZT", "LM3K", "PXRAB", "271B", "64D", "NVEH", "118K", "7GH2", "R5TB", "3KPY"],
    ],
)
def test_a_sample_is_known_by_its_values_under_any_name(read, names):
    for seed in range(10):
        table = counts(seed).set_axis(names, axis=1)
        assert_holds(read(table), table)


@pytest.mark.parametrize("summary", ["mean", "median", "std", "max"])
def test_a_summary_that_looks_like_the_samples_is_none(read, summary):
    amounts = COUNTS * 1.01
    assert_holds(read(amounts.assign(extra=amounts.agg(summary, axis=1))), amounts)


def taxa(seed, names):
    """Samples in rows, and taxa from the commonest to the rarest."""
    rng = np.random.default_rng(seed)
    means = np.geomspace(500, 0.2, len(names)) * rng.lognormal(0, 0.7, (24, len(names)))
    return pd.DataFrame(rng.poisson(means), [f"S{at:02}" for at in range(24)], names)


@pytest.mark.parametrize("days", [[0, 7, 14, 28] * 6, range(3, 240, 10), np.linspace(1, 9, 24)])
@pytest.mark.parametrize(
    "names",
    [
        [f"OTU_{at}" for at in range(40)],
        [f"g__Cc{at}" for at in range(40)],
        [f"{first}{second}ella" for first in "BCDFGHLM" for second in "aeiou"],
    ],
)
def test_rare_taxa_stay_and_a_covariate_is_none(read, names, days):
    for seed in range(4):
        table = taxa(seed, names)
        adata = read(table.assign(days=days)[["days", *names]], "sample", transpose=True)
        assert_holds(adata, table.T)
        np.testing.assert_allclose(adata.obs["days"], days)


def test_zeros_far_below_their_features_are_missing():
    assert guess_kind(Look(io.read(CASES / "wide_intensities.csv").X), 10) == "intensities"
    for seed in range(10):
        rng = np.random.default_rng(seed)
        amounts = rng.lognormal(8, 3.5, 500) * rng.lognormal(0, 0.4, (10, 500))
        assert guess_kind(Look(np.where(rng.random(amounts.shape) < 0.1, 0, amounts)), 10) == "intensities"
        assert guess_kind(Look(rng.poisson(amounts / 50)), 10) == "counts"


@pytest.mark.parametrize("name", ["factor", "pattern"])
def test_sets_that_another_column_divides_are_refused(tmp_path, name):
    table = pd.read_csv(CASES / "factors_by_type.csv").rename(columns={"factor": name})
    table.to_csv(tmp_path / "a.csv", index=False)
    for given_sets in (table, tmp_path / "a.csv"):
        with pytest.raises(ValueError, match=f"'cell_type' and '{name}'.*'gene_set'"):
            io.read_gene_sets(given_sets)
    joined = table.assign(gene_set=table["cell_type"] + table[name].astype(str))
    assert list(map(len, io.read_gene_sets(joined).values())) == [6] * 4


def test_a_ranked_list_has_no_sets(tmp_path):
    (tmp_path / "a.csv").write_text("gene,weight\nA,0.5\nB,0.25\nC,1\n")
    with pytest.raises(ValueError, match=r"'weight' holds measurements"):
        io.read_gene_sets(tmp_path / "a.csv")


def test_what_describes_a_gene_divides_no_set():
    sets, genes = ["A"] * 6 + ["B"] * 6, list("abcdefghijkl")
    for table in (
        {"source": sets, "confidence": ["high", "low"] * 6, "target": genes},
        {"pct": [0.5, 0.25] * 6, "cell_type": sets, "gene": genes, "direction": ["up", "down"] * 6},
    ):
        assert io.read_gene_sets(pd.DataFrame(table)) == {"A": genes[:6], "B": genes[6:]}
