"""The genes of the page: those that each card lists, and the index that the look-up searches."""

from __future__ import annotations

from typing import Any

import pandas as pd
from anndata import AnnData

from .. import get

#: The genes that a card lists in each direction, and the strongest of both that sum it up.
_LISTED = 15
_LEADING = 12


def _names(adata: AnnData, gene_symbols: str | None, estimated_only: bool, key: str) -> pd.DataFrame:
    """The `gene`, `var_name` and `modality` of each row of the signatures."""
    options: dict[str, Any] = {"estimated_only": estimated_only, "key": key}
    symbols = get.signatures(adata, 1, gene_symbols=gene_symbols, **options).index
    ids = get.signatures(adata, 1, **options).index
    table = symbols.to_frame(index=False)
    table["var_name"] = ids.get_level_values("gene")
    if "modality" not in table:
        table["modality"] = ""
    return table


def _other_names(adata: AnnData, every: pd.DataFrame, columns: list[str], key: str) -> pd.Series:
    """For each row of the signatures, what these columns add to its symbol and ID, joined by semicolons."""
    known = [[gene, var_name] for gene, var_name in zip(every["gene"], every["var_name"], strict=True)]
    for column in columns:
        names = get.signatures(adata, 1, gene_symbols=column, key=key).index.get_level_values("gene")
        # A column of whole numbers with gaps is one of floats.
        for own, name in zip(known, names.str.replace(r"^(\d+)\.0$", r"\1", regex=True), strict=True):
            if name not in own:
                own.append(name)
    return pd.Series([";".join(own[2:]) for own in known], every.index)


def _gene_table(adata: AnnData, gene_symbols: str | None, columns: list[str], key: str) -> pd.DataFrame:
    """Each gene once, those with weights first, with the name that is `shown` for it."""
    every = _names(adata, gene_symbols, estimated_only=False, key=key)
    estimated = _names(adata, gene_symbols, estimated_only=True, key=key)
    table = pd.concat([estimated.assign(estimated=True), every.assign(estimated=False)])
    # Genes that share even their ID are one entry, which has a weight if any of them has.
    table = table.drop_duplicates(["modality", "var_name"]).reset_index(drop=True)
    others = every.assign(others=_other_names(adata, every, columns, key))
    others = others.drop_duplicates(["modality", "var_name"]).drop(columns="gene")
    table = table.merge(others, how="left", on=["modality", "var_name"])
    copies = every.value_counts(["gene", "modality"]).rename("copies")
    repeated = table.join(copies, on=["gene", "modality"])["copies"] > 1
    needs_id = repeated & (table["gene"] != table["var_name"])
    table["shown"] = table["gene"].mask(needs_id, table["gene"] + " [" + table["var_name"] + "]")
    if table["modality"].ne("").any():
        table["shown"] += " (" + table["modality"] + ")"
    return table


class Genes:
    def __init__(self, adata: AnnData, components: list[str], gene_symbols: str | None, key: str) -> None:
        settings = get.settings(adata, key=key)
        gene_symbols = gene_symbols or settings["gene_symbols"]
        self._table = _gene_table(adata, gene_symbols, settings["name_columns"], key)
        options: dict[str, Any] = {"gene_symbols": gene_symbols, "key": key}
        self._modules = self._by_component(get.modules(adata, components, **options))
        self._top = {
            way: self._by_component(get.top_genes(adata, components, _LISTED, direction=way, **options))
            for way in ("up", "down")
        }
        self._leading = self._by_component(get.top_genes(adata, components, _LEADING, **options))

    def _by_component(self, frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
        names = [frame.get("modality", [""] * len(frame)), frame.get("var_name", frame["gene"])]
        known = pd.MultiIndex.from_frame(self._table[["modality", "var_name"]])
        at = known.get_indexer(pd.MultiIndex.from_arrays(names))
        frame = frame.assign(at=at, shown=self._table["shown"].to_numpy()[at])
        return {str(name): rows for name, rows in frame.groupby("component", observed=True)}

    def of(self, component: str) -> dict[str, Any]:
        module = self._modules.get(component, pd.DataFrame(columns=["at", "direction"]))
        members = set(module["at"])
        card: dict[str, Any] = {}
        for way, top in self._top.items():
            rows = top[component].to_dict("records") if component in top else []
            seen: dict[str, int] = {}
            for row in rows:
                seen[row["shown"]] = copy = seen.get(row["shown"], 0) + 1
                row.update(member=row["at"] in members, shown=row["shown"] + f" #{copy}" * (copy > 1))
            card[way] = rows
            card[f"n_{way}"] = int((module["direction"] == way).sum())
        listed = {row["at"]: row for row in card["up"] + card["down"]}
        card["leading"] = [listed[at] for at in self._leading[component]["at"] if at in listed]
        return card

    def index(self) -> dict[str, Any]:
        """In columns, and without what repeats a name, to keep the page small."""
        table = self._table
        return {
            "names": table["gene"].tolist(),
            "ids": table["var_name"].where(table["var_name"] != table["gene"], "").tolist(),
            "others": table["others"].tolist() if table["others"].ne("").any() else None,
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
