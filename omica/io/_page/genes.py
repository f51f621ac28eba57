"""The genes of the page: those that each card lists, and the index that the look-up searches."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ... import get
from ..._programs.select import gene_names
from ..._stored import Result

_LISTED = 15


class Genes:
    def __init__(self, result: Result, components: list[str], gene_symbols: str | None, key: str) -> None:
        owner, modalities = result.gene_owner, [*result.modalities, ""]
        self._table = table = pd.DataFrame(
            {
                "gene": gene_names(owner, gene_symbols),
                "var_name": gene_names(owner, None),
                "modality": [modalities[code] for code in result.modality_of_genes],
                "estimated": result.genes.estimated,
            }
        )
        repeated = table.duplicated(["gene", "modality"], keep=False) & (table["gene"] != table["var_name"])
        shown = table["gene"].mask(repeated, table["gene"] + " [" + table["var_name"] + "]")
        table["shown"] = shown + " (" + table["modality"] + ")" if result.modalities else shown
        # Genes that share even their ID are one entry, which has a weight if any of them has.
        unique = table.sort_values("estimated", ascending=False, kind="stable")
        self._table = unique.drop_duplicates(["modality", "var_name"]).reset_index(drop=True)
        options: dict[str, Any] = {"gene_symbols": gene_symbols, "key": key}
        self._modules = self._by_component(get.modules(result.adata, components, **options))
        self._top = {
            way: self._by_component(
                get.top_genes(result.adata, components, _LISTED, direction=way, **options)
            )
            for way in ("up", "down")
        }

    def _by_component(self, frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
        names = [frame.get("modality", [""] * len(frame)), frame.get("var_name", frame["gene"])]
        known = pd.MultiIndex.from_frame(self._table[["modality", "var_name"]])
        at = known.get_indexer(pd.MultiIndex.from_arrays(names))
        frame = frame.assign(at=at, shown=self._table["shown"].to_numpy()[at])
        return {str(name): rows for name, rows in frame.groupby("component", observed=True)}

    def of(self, component: str) -> dict[str, Any]:
        module = self._modules.get(component, pd.DataFrame(columns=["at", "direction"]))
        members, card = set(module["at"]), dict[str, Any]()
        for way, top in self._top.items():
            rows = top[component].to_dict("records") if component in top else []
            seen: dict[str, int] = {}
            for row in rows:
                seen[row["shown"]] = copy = seen.get(row["shown"], 0) + 1
                row.update(member=row["at"] in members, shown=row["shown"] + f" #{copy}" * (copy > 1))
            card[way], card[f"n_{way}"] = rows, int((module["direction"] == way).sum())
        card["leading"] = sorted(card["up"] + card["down"], key=lambda gene: -abs(gene["z"]))[:12]
        return card

    def index(self) -> dict[str, Any]:
        """In columns, and without what repeats a name, to keep the page small."""
        table = self._table
        return {
            "names": table["gene"].tolist(),
            "ids": table["var_name"].where(table["var_name"] != table["gene"], "").tolist(),
            "modalities": table["modality"].tolist() if table["modality"].ne("").any() else None,
            "nWeighted": int(table["estimated"].sum()),
            "modules": {
                name: {
                    "genes": rows["at"].tolist(),
                    "up": (rows["direction"] == "up").astype(int).tolist(),
                    "z": rows["z"].round(1).tolist(),
                    "weights": [float(f"{weight:.3g}") for weight in rows["weight"]],
                }
                for name, rows in self._modules.items()
            },
        }
