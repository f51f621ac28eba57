"""Every public function and command, at a usual size and at ten times that. Writes speed.md."""

import inspect
import subprocess
import sys
import tempfile
from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import mudata
import numpy as np
import pandas as pd
from common import HERE, QUICK, duration, publish, table, timed

import omica
from omica._fit.outliers import MOST_SAMPLES

#: Those that take less than this at the larger size are only counted.
SHOWN_FROM = 2.0
PARTS = ("tl", "pp", "get", "pl", "io")


def annotated(data, rng):
    n = data.n_obs
    data.obs["group"] = pd.Categorical(rng.integers(8, size=n).astype(str))
    data.obs["donor"] = pd.Categorical((np.arange(n) % 20).astype(str))
    data.obs["arm"] = np.arange(n) % 2 == 0
    data.obs["time"], data.obs["event"] = rng.exponential(size=n), rng.random(n) < 0.6
    return data


def cells(n, rng):
    adata = omica.datasets.sparse_counts(n, 2000, 30)
    adata.obsm["spatial"], adata.obsm["X_umap"] = rng.random((2, n, 2))
    return annotated(adata, rng)


def logs(sources, p, rng, prefix="gene"):
    weights = rng.normal(size=(sources.shape[1], p)) * (rng.random((sources.shape[1], p)) < 0.02)
    values = rng.normal(8, 1, p) + sources @ weights + rng.normal(0, 0.5, (len(sources), p))
    return ad.AnnData(values.astype(np.float32), var=pd.DataFrame(index=[f"{prefix}{at}" for at in range(p)]))


def cohort(n, rng):
    return annotated(logs(rng.normal(size=(n, 30)), 3000, rng), rng)


def layers(n, rng):
    sources = rng.normal(size=(n, 15))
    return annotated(
        mudata.MuData({name: logs(sources, 1500, rng, name) for name in ("rna", "protein")}), rng
    )


def calls(data, folder):
    """The arguments of each function that applies to the data. What is not listed takes only the data."""
    sets = {f"set {at}": np.random.default_rng(at).choice(data.var_names, 100) for at in range(500)}
    (folder / "sets.gmt").write_text(
        "".join("\t".join([name, "", *genes]) + "\n" for name, genes in sets.items())
    )
    data.obs[["arm"]].to_csv(folder / "sheet.csv", index_label="sample")
    pd.Series(data.var_names, data.var_names, name="symbol").to_csv(folder / "map.csv", index_label="id")
    is_joint, is_cells = isinstance(data, mudata.MuData), "spatial" in data.obsm
    file = folder / ("data.h5mu" if is_joint else "data.h5ad")
    data.write(file)
    studies = dict.fromkeys("abc", data)
    donors = {"sample_key": "donor"} if is_cells else {}
    observations = "cells" if is_cells else "samples"
    listed = {
        "tl.ica": lambda f: f(data, observations=observations),
        "tl.usage": lambda f: f(data),
        "tl.spatial": lambda f: f(data),
        "tl.recurrence": lambda f: f(data, "donor"),
        "tl.correlate": lambda f: f(data, ["group", "arm", "time"], **donors),
        "tl.differential": lambda f: f(data, "arm", groupby="group", **donors),
        "tl.survival": lambda f: f(data, "time", "event", adjust_for="group", sample_key=False),
        "tl.enrich": lambda f: f(data, sets),
        "tl.scan_n_comps": lambda f: f(data, [10, 20, 30]),
        "tl.label_components": lambda f: f(data, {1: "first"}),
        "tl.keep_reliable": lambda f: f(data.copy()),
        "tl.project": lambda f: f(data, data, copy=True),
        "tl.remove_components": lambda f: f(data, 1, copy=True),
        "tl.match_components": lambda f: f(data, data),
        "tl.consensus_programs": lambda f: f(studies),
        "tl.meta_components": lambda f: f(studies),
        "tl.annotate": lambda f: f(data, sets),
        "pp.pseudobulk": lambda f: f(data, "donor", "group"),
        "pp.apply_preparation": lambda f: f(data, copy=True),
        "get.tests": lambda f: f(data, "differential"),
        "get.has": lambda f: f(data, "survival"),
        "pl.by_group": lambda f: f(data, 1, "group"),
        "pl.observations": lambda f: f(data, 1),
        "pl.matches": lambda f: f(data, data),
        "pl.meta_components": lambda f: f(studies),
        "io.read": lambda f: f(file),
        "io.read_gmt": lambda f: f(folder / "sets.gmt"),
        "io.read_gene_sets": lambda f: f(folder / "sets.gmt"),
        "io.join_samples": lambda f: f(data, folder / "sheet.csv"),
        "io.add_gene_symbols": lambda f: f(data, folder / "map.csv"),
        "io.check_results_folder": lambda f: f(folder / "results"),
        "io.write_programs": lambda f: f(data, folder / "programs.h5ad"),
        "io.read_programs": lambda f: f(folder / "programs.h5ad"),
        "io.write_signatures": lambda f: f(data, folder / "signatures.xlsx"),
        "io.write_report": lambda f: f(data, folder / "report.html"),
        "io.write_results": lambda f: f(data, folder / "results"),
    }
    # The tables have rows of their own.
    skipped = {"read_table", "tissue_image", "trend"}
    skipped |= {"add_gene_symbols", "consensus_programs"} if is_joint else {"variance_by_modality"}
    if not is_cells:
        skipped |= {"usage", "spectra", "spatial", "positions", "embedding", "recurrence", "pseudobulk"}
    if is_cells or data.n_obs > MOST_SAMPLES:
        skipped.add("outliers")
    names = [f"{part}.{name}" for part in PARTS for name in getattr(omica, part).__all__]
    for name in dict.fromkeys([*listed, *names]):
        part, own = name.split(".")
        function = getattr(getattr(omica, part), own)
        if inspect.isfunction(function) and own not in skipped:
            yield name, lambda name=name, f=function: drawn(listed.get(name, lambda f: f(data))(f))
    options = ["--observations", observations, "--covariates", "group", "-o", folder / "run"]
    yield "omica run", lambda: command("-m", "omica", "run", file, *options)
    if not is_joint:
        options = ["--programs", folder / "programs.h5ad", "-o", folder / "project"]
        yield "omica project", lambda: command("-m", "omica", "project", file, *options)
    if is_cells:
        by_donor = ["--sample-key", "donor", "--differential", "arm", "-o", folder / "donors"]
        yield "omica run --sample-key", lambda: command("-m", "omica", "run", file, *by_donor)


def drawn(result):
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")
    return result


def command(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def times_of(make, n):
    with tempfile.TemporaryDirectory() as folder:
        data = make(n, np.random.default_rng(0))
        return {name: timed(call, 2, 0.3)[0] for name, call in calls(data, Path(folder))}


def functions():
    rows = []
    for make, n, called in [(cells, 10_000, "cells"), (cohort, 500, "samples"), (layers, 200, "MuData")]:
        usual, large = (times_of(make, size) for size in ((n // 2, n) if QUICK else (n, 10 * n)))
        slow = [name for name in sorted(large, key=large.get, reverse=True) if large[name] >= SHOWN_FROM]
        rows += [
            [f"{called}, {n:,}", f"`{name}`", duration(usual[name]), duration(large[name])] for name in slow
        ]
        rest = large.keys() - slow
        most = (f"≤ {duration(max(times[name] for name in rest))}" for times in (usual, large))
        rows.append([f"{called}, {n:,}", f"the other {len(rest)}", *most])
    return table(["Data", "Call", "Time", "At ten times the size"], rows)


def tables():
    rng, rows = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.tsv"
        for n, p in [(20_000, 12), (20_000, 300), (400_000, 12)]:
            values = (rng.lognormal(3, 2, (n, 1)) * rng.lognormal(0, 0.3, (n, p))).round(3)
            frame = pd.DataFrame(values).add_prefix("s").add_prefix("g", axis=0)
            frame.to_csv(path, sep="\t", index_label="gene")
            ours = timed(lambda: omica.io.read_table(path), 3)[0]
            theirs = timed(lambda: ad.AnnData(pd.read_table(path, index_col=0).T), 3)[0]
            rows.append([f"`io.read_table`, {n:,} × {p}", "pandas, into an AnnData", ours, theirs])
        data = HERE.parent / "data"
        run = ["run", data / "cohort_a_counts.tsv", "--samples", data / "cohort_a_samples.csv", "-o", folder]
        ours = timed(lambda: command("-m", "omica", *run), 4)[0]
        theirs = timed(lambda: command("-c", "import anndata"), 3)[0]
        rows.append(["`omica run`, 1,200 × 60", "Python, importing anndata", ours, theirs])
    rows = [
        [*names, duration(ours), duration(theirs), f"{ours / theirs:.1f}"] for *names, ours, theirs in rows
    ]
    return table(["Work", "Beside", "omica", "The other", "Times as long"], rows)


if __name__ == "__main__":
    plt.switch_backend("Agg")
    publish("speed.md", "tables", tables())
    publish("speed.md", "functions", functions())
