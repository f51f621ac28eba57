"""Finding components and genes by what users call them."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd

from .._names import VERDICTS, display_name, listed
from .families import families
from .model import Model

#: An identifier (`"IC3"`), a position (3), a label, a name, a family, a verdict (`"reliable"`), a list of
#: these, or `None` for all.
Selection: TypeAlias = str | int | Iterable[str | int] | None

#: The columns of a model's table that naming adds. `named_after` is a name without the gene that tells two
#: programs apart, `name_ancestors` is all that it is a kind of, and `name_direction` is "up" or "down".
NAMING = [
    "name",
    "name_evidence",
    "named_after",
    "name_ancestors",
    "name_direction",
    "name_flag",
    "named_from",
]
#: In `name_ancestors`, which has the broadest first.
BETWEEN_ANCESTORS = " > "
#: What `named_from` calls the vocabulary that omica comes with.
OWN_VOCABULARY = "omica's vocabulary"
#: The log lists this many names.
_LOGGED = 12


def labels_of(model: Model) -> pd.Series:
    """Each component's label, or an empty string."""
    labels = model.labels
    return pd.Series([str(labels.get(name, "")) for name in model.table.index], model.table.index)


def naming_of(model: Model) -> pd.DataFrame:
    """The columns of `NAMING`. They are empty for programs that were never annotated."""
    return pd.DataFrame(
        {column: model.table.get(column, "") for column in NAMING}, model.table.index, dtype=str
    )


def names_of(model: Model, column: str = "name") -> pd.Series:
    """Each component's label, or else its name, or else an empty string."""
    names = model.table.get(column, [""] * len(model.table))
    shown = [model.labels.get(at) or name for at, name in zip(model.table.index, names, strict=True)]
    return pd.Series(shown, model.table.index, dtype=str)


def _lineages(model: Model) -> list[list[str]]:
    """Each component's name after its ancestors, or else its label alone."""
    naming, lineages = naming_of(model), []
    for label, ancestors, name in zip(
        labels_of(model), naming["name_ancestors"], naming["named_after"], strict=True
    ):
        words = [label] if label else [*ancestors.split(BETWEEN_ANCESTORS), name]
        lineages.append([word for word in words if word])
    return lineages


def families_of(model: Model) -> pd.DataFrame:
    """Each component's `family`, and its `side` of that. They are not stored, so they follow the labels."""
    family, side = families(model, _lineages(model))
    return pd.DataFrame({"family": family, "side": side}, model.table.index)


def _called(model: Model, word: str) -> np.ndarray:
    """The positions of the components that the word stands for."""
    if word in model.table.index:
        return np.flatnonzero(model.table.index == word)
    if word in VERDICTS:
        return np.flatnonzero(model.table["verdict"] == word)
    if word in model.labels.values():
        return np.flatnonzero(labels_of(model) == word)
    words = families_of(model).assign(name=names_of(model), shown=display_names(model)).to_numpy()
    is_called = [
        word.casefold() in {own.casefold() for own in [*others, *lineage] if own}
        for others, lineage in zip(words, _lineages(model), strict=True)
    ]
    return np.flatnonzero(is_called)


def select(model: Model, components: Selection) -> np.ndarray:
    """Positions of the components, in the order asked for."""
    count = len(model.table)
    if components is None:
        return np.arange(count)
    positions: list[int] = []
    for item in (
        components if isinstance(components, Iterable) and not isinstance(components, str) else [components]
    ):
        if isinstance(item, bool) or not isinstance(item, str | numbers.Integral):
            raise ValueError(f"{item!r} names no component. Pass names, positions, labels or verdicts.")
        if isinstance(item, str):
            found = _called(model, item)
        else:
            found = np.flatnonzero(np.arange(1, count + 1) == item)
        if not len(found) and item not in VERDICTS:
            known = "".join(f", {name!r}" for name in names_of(model).unique() if name)
            raise KeyError(
                f"There is no component {item!r}. Pass a name ({listed(model.table.index)}), a number from 1 "
                f"to {count}{known}, or a verdict such as 'reliable'."
            )
        positions += found.tolist()
    return np.array(list(dict.fromkeys(positions)), dtype=int)


def display_names(model: Model) -> list[str]:
    return [display_name(component, name) for component, name in names_of(model).items()]


def summarize_names(model: Model, origin: str = OWN_VOCABULARY) -> str:
    """The components that were named from this origin."""
    named = np.array(display_names(model))[naming_of(model)["named_from"] == origin].tolist()
    summary = f"Named {len(named)} of {len(model.table)} components"
    if origin != OWN_VOCABULARY:
        summary += f" from {origin}"
    if named:
        return f"{summary}: " + ", ".join(named[:_LOGGED]) + ", …" * (len(named) > _LOGGED)
    if origin != OWN_VOCABULARY:
        return summary
    return (
        f"{summary}. Names need human or mouse symbols in var_names or in a column of var, which "
        "io.add_gene_symbols adds. tl.annotate names by your own sets."
    )


def with_components(model: Model, frame: pd.DataFrame, column: str = "component") -> pd.DataFrame:
    """Make a long frame's component column sort naturally, and add any labels and names after it."""
    components = frame[column].astype(str)
    present = model.table.index[model.table.index.isin(components)]
    frame = frame.assign(**{column: pd.Categorical(components, categories=present, ordered=True)})
    after = list(frame.columns).index(column) + 1
    if (naming_of(model)["name"] != "").any():
        frame.insert(after, column.replace("component", "name"), names_of(model)[components].to_numpy())
    if model.labels:
        frame.insert(after, column.replace("component", "label"), labels_of(model)[components].to_numpy())
    return frame.reset_index(drop=True)


def gene_names(var: pd.DataFrame, gene_symbols: str | None) -> pd.Index:
    """The symbols, with `var_names` where a gene has none."""
    names = pd.Index(var.index.astype(str), name="gene")
    if gene_symbols is None:
        return names
    if gene_symbols not in var:
        raise KeyError(f"gene_symbols={gene_symbols!r} is not a column of var. It has {list(var.columns)}.")
    symbols = var[gene_symbols].astype("string").str.strip().fillna("").to_numpy(dtype=object)
    return pd.Index(np.where(symbols == "", names, symbols), name="gene")


def paired_gene_names(first: pd.DataFrame, second: pd.DataFrame, gene_symbols: str | None) -> list[pd.Index]:
    """The names by which two tables of genes match. One that lacks the symbol column uses its `var_names`."""
    in_either = gene_symbols in first or gene_symbols in second
    return [
        gene_names(var, None if in_either and gene_symbols not in var else gene_symbols)
        for var in (first, second)
    ]


def with_verdicts(model: Model, frame: pd.DataFrame) -> pd.DataFrame:
    """A table of tests as users get it: `with_components`, and each one's verdict at the end."""
    frame = with_components(model, frame)
    return frame.assign(verdict=model.table["verdict"].astype(str)[frame["component"].astype(str)].to_numpy())
