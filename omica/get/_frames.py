"""The stored result as frames."""

from __future__ import annotations

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import one_of
from .._containers import obs_table
from .._names import On
from .._naming.flags import flags_of
from .._programs.select import (
    NAMING,
    Selection,
    display_names,
    families_of,
    gene_names,
    labels_of,
    names_of,
    naming_of,
    select,
    with_verdicts,
)
from .._stored import DEFAULT_KEY, SCAN_KEY, TABLES, Result, read_scan
from .._stored.frames import long_frame
from .._study.activity import Activity
from .._study.controls import control_means
from .._study.recurrence import sample_counts


def _columns(result: Result, labelled: bool) -> pd.Index:
    return pd.Index(display_names(result.model) if labelled else result.model.table.index, name="component")


def sources(
    adata: AnnData,
    components: Selection = None,
    *,
    on: On = "sources",
    against: str | None = None,
    control: str | None = None,
    project: str | None = None,
    labelled: bool = False,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """The sources: observations × components.

    Parameters
    ----------
    components
        An identifier (`"IC3"`), a position (3 is the third), a label, a name (`"B cell"`), a family, a
        verdict (`"reliable"`), a list of these, or `None` for all.
    on
        `"usage"` or `"smooth"` give what `tl.usage` or `tl.spatial` made of the sources.
    against
        A column of `obs` to draw the values against. If it varies only between the batches of the fit, they
        come without the correction, as tests read them. `attrs["correction"]` of the frame says which it is.
    control, project
        Columns of `obs`. The values become relative to the mean of the observations for which `control` is
        true, within each `project` if that is given. A project without a control gets NaN.
    labelled
        Add each component's label or name to its column, as in `"IC3 B cell"`.
    key
        The result's key in `uns`.

    Returns
    -------
    A frame of shape `(n_obs, n_comps)`, indexed by `obs_names`, with a column for each chosen component.

    Examples
    --------
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata, 3)
    >>> sources = omica.get.sources(adata, "reliable")
    """
    result = Result(adata, key)
    chosen = select(result.model, components)
    values, correction = result.activity(on), ""
    if against is not None:
        values, correction = Activity(result, on).against(against)
    values = values.take(chosen, axis=1)
    if control is not None or project is not None:
        values = values - control_means(values, obs_table(adata), control, project)
    frame = pd.DataFrame(values, adata.obs_names, _columns(result, labelled)[chosen], copy=False)
    if correction:
        frame.attrs["correction"] = correction
    return frame


def usage(
    adata: AnnData,
    components: Selection = None,
    *,
    by: Literal["component", "family"] = "component",
    groupby: str | None = None,
    labelled: bool = False,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """The shares that `tl.usage` found: observations × components. Over all components, a row sums to 1.

    Parameters
    ----------
    by
        `"family"` sums the shares of each family. The two sides of a family of mirror images, such as
        `"T cell vs Monocyte"`, are opposites, so each keeps a column of its own.
    groupby
        A column of `obs`. There is then a row for each of its groups, with the mean of its observations.

    Examples
    --------
    >>> adata = omica.datasets.treatment_study()
    >>> omica.tl.ica(adata)
    >>> omica.tl.usage(adata)
    >>> shares = omica.get.usage(adata, "reliable")
    >>> by_type = omica.get.usage(adata, by="family", groupby="cell_type")
    """
    shares = sources(adata, components, on="usage", labelled=labelled, key=key)
    if one_of("by", by, ("component", "family")) == "family":
        model = Result(adata, key).model
        sides = families_of(model)["side"].to_numpy()[select(model, components)]
        shares = shares.T.groupby(sides, sort=False).sum().T.rename_axis(columns="family")
    if groupby is None:
        return shares
    obs = obs_table(adata)
    if not isinstance(groupby, str) or groupby not in obs:
        raise KeyError(f"groupby={groupby!r} is not a column of obs. It has {list(obs.columns)}.")
    return shares.groupby(pd.Index(obs[groupby]), observed=True).mean()


def spectra(
    adata: AnnData,
    components: Selection = None,
    *,
    labelled: bool = False,
    gene_symbols: str | None = None,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """The spectra of `tl.usage`: genes × components, each gene's share of a program's counts.

    Abundant genes lead every spectrum. `top_genes` ranks the genes that are specific to a program.

    Examples
    --------
    >>> adata = omica.datasets.sparse_counts(1000, 500, 4)
    >>> omica.tl.ica(adata)
    >>> omica.tl.usage(adata)
    >>> per_million = 1e6 * omica.get.spectra(adata)
    """
    result = Result(adata, key)
    chosen = select(result.model, components)
    values = result.programs.genes.spectra
    if values is None:
        raise KeyError(f"There is no varm[{result.keys.spectra!r}] yet. Run omica.tl.usage first.")
    genes = gene_names(result.programs.var, gene_symbols)
    return pd.DataFrame(values[:, chosen], genes, _columns(result, labelled)[chosen])


def signatures(
    adata: AnnData,
    components: Selection = None,
    *,
    estimated_only: bool = False,
    labelled: bool = False,
    gene_symbols: str | None = None,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """The signatures: genes × components, the change in each gene per standard deviation of the source.

    For a MuData the rows are indexed by modality and gene, so `.loc["rna"]` gives those of one modality.

    Parameters
    ----------
    estimated_only
        Leave out the genes without an estimate (such as constant ones), which otherwise show zeros.
    gene_symbols
        A column of `var` with the names to show. Genes without a symbol keep their `var_names`.

    Returns
    -------
    A frame of shape `(n_vars, n_comps)`, or the part of it that was asked for.

    Examples
    --------
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata, 3)
    >>> weights = omica.get.signatures(adata)["IC1"]
    """
    result = Result(adata, key)
    chosen = select(result.model, components)
    frame = pd.DataFrame(
        result.programs.genes.signatures[:, chosen],
        gene_names(result.programs.var, gene_symbols),
        _columns(result, labelled)[chosen],
    )
    if result.model.modality_names:
        modality = np.array([*result.model.modality_names, ""], object)[result.programs.genes.modality]
        frame.index = pd.MultiIndex.from_arrays([modality, frame.index], names=["modality", "gene"])
    return frame[result.programs.genes.estimated] if estimated_only else frame


def components(adata: AnnData, components: Selection = None, *, key: str = DEFAULT_KEY) -> pd.DataFrame:
    """One row per component, with its name, its statistics and its verdict.

    Returns
    -------
    A frame indexed by component, with the columns `name` (the label if one is set, and empty where there is
    no evidence); `family`; `variance_ratio`; the source's `skewness`, excess
    `kurtosis` and `negentropy`, and the same for the signature; `independent` (`var` where its genes tell it
    from the others, and `obs` where its activity does); `signal_to_noise` (1 is the most that noise reaches);
    `converged`; `stability` (the mean correlation between runs); `persistence` (the number of runs that
    found it); `replication` (the correlation between two halves of the data); `confidence` (the chance that
    another study of this size finds it again); `replicated_in` (`observations`, or `genes` where the
    observations are too few to halve);
    `verdict`; its `reason` in words; the `name_evidence`; `flags` (such as `mitochondrial`, `cell cycle` or
    `genes detected`), which never change the verdict; and `label` if any is set. While the table of
    `tl.recurrence` is current, `present_in`, `absent_in` and `unknown_in` count its samples.

    A projection adds `coverage` (the share of a component's information that the shared genes carry) and
    `preservation`. That is a z-score for whether its top genes move together in the new data more than genes
    of like level do. From 3 on it counts as preserved, and under 10 observations it is NaN.

    Examples
    --------
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata, 3)
    >>> verdicts = omica.get.components(adata)["verdict"]
    """
    result = Result(adata, key)
    model = result.model
    labels, naming = labels_of(model), naming_of(model)
    table = model.table.drop(columns=[*NAMING, "follows_detection"], errors="ignore")
    table = table.astype({"verdict": str}).rename_axis("component")
    table.insert(0, "name", names_of(model))
    table.insert(1, "family", families_of(model)["family"])
    table["name_evidence"] = naming["name_evidence"].where(labels == "", "It was labelled by the user.")
    if result.record.history.halved is not None:
        table.insert(list(table).index("verdict"), "replicated_in", result.record.history.halved)
    table = table.assign(**sample_counts(result))
    if (labels != "").any():
        table.insert(0, "label", labels)
    chosen = select(result.model, components)
    return table.iloc[chosen].assign(flags=flags_of(result.programs, chosen))


def trace(adata: AnnData, *, key: str = DEFAULT_KEY) -> pd.DataFrame:
    """The iterations of the last run.

    Returns
    -------
    A frame with a line per iteration: `row` (under deflation, in the order found; else 0), `iteration`,
    `phase` (`fixed-point`, `safeguard` or `restart`), `change` (what is compared with `tol`; estimated while
    the safeguard is far from done), `contrast` and the norm of its `gradient`.

    Examples
    --------
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata, 3)
    >>> iterations = omica.get.trace(adata)
    """
    return long_frame(Result(adata, key).record.history.trace)


def rows_of(result: Result, frame: pd.DataFrame, components: Selection) -> pd.DataFrame:
    wanted = result.model.table.index[select(result.model, components)]
    return frame[frame["component"].isin(wanted)]


def stored_rows(adata: AnnData, name: str, components: Selection, key: str) -> pd.DataFrame:
    result = Result(adata, key)
    return with_verdicts(result.model, rows_of(result, result.stored(name), components))


def enrichment(adata: AnnData, components: Selection = None, *, key: str = DEFAULT_KEY) -> pd.DataFrame:
    """The rows with an overlap that the last `tl.enrich` stored.

    Returns
    -------
    A row per component, direction and gene set, with the columns of `tl.enrich`.

    Examples
    --------
    >>> adata, _ = omica.datasets.bulk_cohorts()
    >>> omica.tl.ica(adata, 5)
    >>> immune = list(adata.var_names[adata.var["module"] == "immune"])
    >>> omica.tl.enrich(adata, {"immune": immune})
    >>> table = omica.get.enrichment(adata)
    """
    return stored_rows(adata, "enrichment", components, key)


def has(
    adata: AnnData,
    table: Literal[
        "correlations", "differential", "enrichment", "outliers", "recurrence", "spatial", "survival"
    ],
    *,
    key: str = DEFAULT_KEY,
) -> bool:
    """Whether that table is stored.

    Examples
    --------
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.ica(adata, 3)
    >>> tested = omica.get.has(adata, "correlations")
    """
    result = Result(adata, key)
    if one_of("table", table, (*TABLES, "outliers")) == "outliers":
        return result.slots.outliers() is not None
    return result.has(table)


def scan(adata: AnnData, *, key: str = SCAN_KEY) -> pd.DataFrame:
    """The summary that `tl.scan_n_comps` stored: one row per number of components.

    Examples
    --------
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.scan_n_comps(adata, [2, 3])
    >>> summary = omica.get.scan(adata)
    """
    return read_scan(adata, key, "summary")


def scan_components(adata: AnnData, *, key: str = SCAN_KEY) -> pd.DataFrame:
    """Every component of every fit in `tl.scan_n_comps`.

    Returns
    -------
    A row per fit and component: `n_comps`, `component`, `variance_ratio`, `stability` (the correlation with
    its closest match in another fit), the `program` of `tl.ica` that it is a version of and that one's
    `replication`, `verdict`, the component that it `becomes` in the next larger fit, and its `correlation`
    with that one.

    Examples
    --------
    >>> adata = omica.datasets.three_processes()
    >>> omica.tl.scan_n_comps(adata, [2, 3])
    >>> table = omica.get.scan_components(adata)
    """
    return read_scan(adata, key, "components")
