"""Writes the files in this folder from omica's simulations."""

import sys
from pathlib import Path

import omica


def write_gmt(path, membership):
    groups = membership.groupby(membership, observed=True).groups
    path.write_text("".join("\t".join([name, "simulated", *genes]) + "\n" for name, genes in groups.items()))


def main(folder):
    cells = omica.datasets.three_processes(300, 150)
    cells.to_df().T.to_csv(folder / "cells_matrix.csv", index_label="gene", float_format="%.2f")
    cells.obs.to_csv(folder / "cells_samples.csv", index_label="cell", float_format="%.3f")
    write_gmt(folder / "cells_gene_sets.gmt", cells.var["marker_of"])
    for name, cohort in zip("ab", omica.datasets.bulk_cohorts(), strict=True):
        cohort.to_df().T.astype(int).to_csv(
            folder / f"cohort_{name}_counts.tsv", sep="\t", index_label="gene"
        )
        cohort.obs.to_csv(folder / f"cohort_{name}_samples.csv", index_label="sample")
    write_gmt(folder / "cohort_gene_sets.gmt", cohort.var["module"])


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
