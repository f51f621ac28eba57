"""The command line."""

from __future__ import annotations

import argparse
from pathlib import Path

import omica


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="omica")
    demo = parser.add_subparsers(dest="command", required=True).add_parser("demo")
    demo.add_argument("-o", "--output", type=Path, required=True)
    output = parser.parse_args(arguments).output
    adata = omica.datasets.pbmc68k_reduced()
    omica.tl.ica(adata)
    for name, genes in omica.get.top_genes(adata, n_genes=8).groupby("component", observed=True):
        print(name, *genes["gene"])
    output.mkdir(parents=True, exist_ok=True)
    adata.write_h5ad(output / "result.h5ad")
    return 0
