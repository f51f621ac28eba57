"""What `omica run` does. It chains public functions, so a script can do all the same."""

from __future__ import annotations

import re
import warnings
from argparse import Namespace
from pathlib import Path

from anndata import AnnData

from . import Programs, datasets, get, io, pp, tl

_NO_COVARIATES = "There were none to relate the components to. --samples adds a sample sheet."
_NAMED_OUTLIERS = 10
_NO_USAGE = "It was left out, because it needs counts, or logs that can be undone."


def _read(options: Namespace) -> tuple[AnnData, str]:
    if options.input is None:
        return datasets.pbmc68k_reduced(), "pbmc68k_reduced"
    names = ("layer", "stream", "sheet", "decimal", "transpose", "columns")
    reading = {name: value for name in names if (value := getattr(options, name)) is not None}
    return io.read(options.input, samples=options.samples, **reading), options.input.resolve().name


def _correlate(adata: AnnData, options: Namespace, symbols: str | None, key: str = "ica") -> None:
    # A censored time is no quantity, so the columns of --survival are no covariates.
    hidden = options.survival or []
    tl.correlate(
        adata,
        options.covariates,
        exclude=hidden,
        sample_key=options.sample_key,
        library_key=options.library_key,
        min_cells=options.min_cells,
        categorical=[name for name in options.categorical if name not in hidden],
        numeric=[name for name in options.numeric if name not in hidden],
        gene_symbols=symbols,
        n_jobs=options.jobs,
        key=key,
    )


def _kinds(adata: AnnData, options: Namespace) -> str | dict[str, str]:
    if not options.modality_values:
        return options.values
    if isinstance(adata, AnnData):
        raise ValueError("--modality-values applies to an h5mu file. Pass --values instead.")
    return dict.fromkeys(adata.mod, options.values) | dict(options.modality_values)


def _add_usage(adata: AnnData, options: Namespace, notes: dict[str, str]) -> None:
    if options.base is None and not get.settings(adata)["cells"]:
        return
    if not len(get.components(adata, ["reliable", "rare", "untested"])):
        notes["Usage"] = "It was left out, because no component is reliable."
        return
    try:
        tl.usage(adata, base=options.base, n_jobs=options.jobs)
    except tl.NotAmounts as reason:
        warnings.warn(f"There are sources, but no usage. {reason}", stacklevel=1)
        notes["Usage"] = _NO_USAGE


def _add_space(adata: AnnData, options: Namespace, notes: dict[str, str]) -> None:
    try:
        tl.spatial(adata, library_key=options.library_key, n_jobs=options.jobs)
    except tl.SectionsOverlap as overlap:
        if not overlap.columns:
            notes["Sections"] = "The positions overlap and no column parts them, so they were not tested."
            return
        notes["Sections"] = f"They were parted by {overlap.columns[0]!r}. --library-key names another column."
        tl.spatial(adata, library_key=overlap.columns[0], n_jobs=options.jobs)


def _add_recurrence(adata: AnnData, options: Namespace, notes: dict[str, str], key: str = "ica") -> None:
    if not options.sample_key or not get.settings(adata, key=key)["cells"]:
        return
    try:
        tl.recurrence(adata, options.sample_key, n_jobs=options.jobs, key=key)
    except tl.TooFewCells:
        notes["Recurrence"] = "It was left out, because no sample has enough cells."


def _read_programs(options: Namespace) -> Programs:
    names = ("columns", "transpose", "decimal", "sheet")
    reading = {name: getattr(options, f"programs_{name}") for name in names}
    try:
        return io.read_programs(options.programs, kind=options.kind, thresholds=options.thresholds, **reading)
    except ValueError as error:
        # The flags with the plain names are for the data.
        raise ValueError(re.sub(rf"\b({'|'.join(names)})=", r"programs_\1=", str(error))) from error


def _score(adata: AnnData, programs: Programs, options: Namespace, key_added: str | None) -> dict[str, str]:
    """Adds the sources, and the usage where it can be had. Returns notes for the report."""
    names = ("gene_symbols", "orthologues", "min_coverage", "check_units", "values", "batch_key")
    scoring = {name: value for name in names if (value := getattr(options, name)) is not None}
    scoring |= {"n_jobs": options.jobs, "key_added": key_added}
    if options.standardize or not programs.has_spectra:
        tl.project(adata, programs, standardize=options.standardize, **scoring)
        return {}
    try:
        tl.usage(adata, programs, base=options.base, **scoring)
    except tl.NotAmounts as reason:
        if adata.n_obs == 1:
            raise
        tl.project(adata, programs, **scoring)
        warnings.warn(f"There are sources, but no usage. {reason}", stacklevel=1)
        return {"Usage": _NO_USAGE}
    return {}


def project(options: Namespace) -> str:
    """What `omica project` does: score new data on saved programs, and write every output or none."""
    inputs = [options.input, options.samples, options.programs, options.thresholds, options.orthologues]
    io.check_results_folder(options.output, filter(None, inputs))
    programs = _read_programs(options)
    adata, name = _read(options)
    if options.drop_missing:
        adata = pp.drop_unusable(adata, missing=True, n_jobs=options.jobs)
    symbols = options.gene_symbols
    # The data may have a fit of its own, which is kept.
    key = "ica_projected" if "ica" in adata.uns else "ica"
    notes = {"Input": name, "Programs": options.programs.name}
    notes |= _score(adata, programs, options, None if key == "ica" else key)
    _add_recurrence(adata, options, notes, key)
    shown = symbols if symbols in adata.var else get.settings(adata, key=key)["gene_symbols"]
    try:
        _correlate(adata, options, shown, key)
    except tl.NothingToRelate:
        notes["Covariates"] = _NO_COVARIATES
    title = f"{name} on the programs of {options.programs.name}"
    io.write_results(adata, options.output, title=title, notes=notes, gene_symbols=shown, key=key)
    return _summary(adata, shown, options.output, key)


def run(options: Namespace) -> str:
    """Read, fit, relate, and write every output or none. Returns a summary for the terminal."""
    io.check_results_folder(
        options.output, filter(None, [options.input, options.samples, options.gene_map, *options.gene_sets])
    )
    vocabularies = [path for path in options.gene_sets if path.suffix.lower() == ".toml"]
    set_files = [path for path in options.gene_sets if path not in vocabularies]
    sets = io.read_gene_sets(set_files) if set_files else None
    given, name = _read(options)
    symbols = shown = options.gene_symbols
    if options.gene_map is not None:
        shown = io.add_gene_symbols(given, options.gene_map, gene_symbols=symbols)
        # Gene sets may be of IDs, so they choose the column unless the user has.
        symbols = None if sets and symbols is None else shown
    covariates = {
        name: getattr(options, name) for name in ("sample_key", "min_cells", "categorical", "numeric")
    }
    names = ("adjust_for", "interaction", "groupby", "reference", "contrast", "trend", "library_key")
    design = {name: getattr(options, name) for name in names}
    if options.library_key and (options.library_key not in get.obs(given) or "spatial" not in given.obsm):
        raise ValueError("--library-key needs positions in obsm['spatial'], and must name a column of obs.")
    symbols = tl.check_annotations(
        given,
        batch_key=options.batch_key,
        keep=options.keep,
        values=_kinds(given, options),
        observations=options.observations,
        covariates=options.covariates,
        gene_sets=sets,
        gene_symbols=symbols,
        module_cut=(options.module_method, options.module_threshold),
        differential=options.differential,
        survival=options.survival,
        strata=options.strata,
        **design,
        **covariates,
    )
    for path in vocabularies:
        tl.check_annotations(given, gene_sets=path)
    if given.n_obs < 3 or given.n_vars < 2:
        raise ValueError(
            f"ICA compares many samples, but the input has {given.n_obs}, with {given.n_vars} genes. "
            "Put all samples in one table."
        )
    adata = pp.drop_unusable(given, missing=options.drop_missing, n_jobs=options.jobs)
    notes = {"Input": name}
    if adata.shape != given.shape:
        notes["Left out"] = (
            f"{given.n_obs - adata.n_obs:,} observations that were empty or off the tissue, and "
            f"{given.n_vars - adata.n_vars:,} genes with missing values."
        )
    del given
    tl.ica(
        adata,
        options.n_comps,
        values=_kinds(adata, options),
        n_top_genes=options.n_top_genes,
        scale="auto" if options.scale is None else options.scale,
        independent=options.independent,
        batch_key=options.batch_key,
        keep=options.keep,
        observations=options.observations,
        use_rep=options.use_rep,
        n_runs=options.n_runs,
        max_iter=options.max_iter,
        random_state=options.seed,
        n_jobs=options.jobs,
    )
    for path in vocabularies:
        tl.annotate(adata, path, gene_symbols=options.gene_symbols)
    if sets:
        tl.annotate(adata, sets, gene_symbols=symbols, overwrite=False)
    tl.set_module_cut(adata, options.module_method, options.module_threshold)
    if "spatial" in adata.obsm:
        _add_space(adata, options, notes)
    _add_recurrence(adata, options, notes)
    if isinstance(adata, AnnData):
        _add_usage(adata, options, notes)
        pp.apply_preparation(adata, n_jobs=options.jobs)
    adata.uns["omica_run"] = {"input": name, "preparation": get.description(adata)["Preparation"]}
    try:
        _correlate(adata, options, symbols)
    except tl.NothingToRelate:
        notes["Covariates"] = _NO_COVARIATES
    if options.differential is not None:
        tl.differential(adata, options.differential, ranks=options.ranks, **design, **covariates)
    if options.survival is not None:
        tl.survival(
            adata, *options.survival, adjust_for=options.adjust_for, strata=options.strata, **covariates
        )
    if sets:
        tl.enrich(adata, sets, read_from=set_files, gene_symbols=symbols)
    # The gene sets may have matched IDs, but readers want symbols.
    shown = shown or get.settings(adata)["gene_symbols"] or symbols
    io.write_results(adata, options.output, title=f"Components of {name}", notes=notes, gene_symbols=shown)
    return _summary(adata, shown, options.output, "ica")


def _summary(adata: AnnData, symbols: str | None, folder: Path, key: str) -> str:
    top = get.top_genes(adata, n_genes=8, gene_symbols=symbols, key=key)
    if "modality" in top:
        top["gene"] = top["modality"] + ":" + top["gene"]
    top["shown"] = top["gene"].where(top["weight"] > 0, "-" + top["gene"])
    table = get.components(adata, key=key)
    is_listed = table["verdict"].isin(["reliable", "rare", "untested"])
    titles = dict(zip(table.index, get.sources(adata, labelled=True, key=key), strict=True))
    width = max(5, *map(len, titles.values()))
    lines = []
    if get.has(adata, "outliers", key=key) and len(apart := get.outliers(adata, key=key)):
        shown = ", ".join(apart.index[:_NAMED_OUTLIERS])
        if len(apart) > _NAMED_OUTLIERS:
            shown += f" and {len(apart) - _NAMED_OUTLIERS} more"
        lines.append(f"Samples that stand apart, in outliers.csv: {shown}")
    for name, row in table[is_listed].iterrows():
        genes = " ".join(top.loc[top["component"] == name, "shown"])
        if "present_in" in table:
            n_samples = row[["present_in", "absent_in", "unknown_in"]].sum()
            unknown = f", {row['unknown_in']} unknown" if row["unknown_in"] else ""
            genes += f"  (in {row['present_in']} of {n_samples} samples{unknown})"
        lines.append(f"{titles[name]:<{width}} {row['verdict']:<10}{row['variance_ratio']:>6.1%}  {genes}")
    if "preservation" in table and table["preservation"].notna().any():
        is_lost = is_listed & (table["preservation"] < get.settings(adata, key=key)["needed"]["preservation"])
        lost = ", ".join(titles[name] for name in table.index[is_lost])
        lines.append(f"Not preserved here: {lost or 'none'}")
    others = table.loc[~is_listed, "verdict"].value_counts()
    if len(others):
        lines.append("Not listed: " + ", ".join(f"{count} {verdict}" for verdict, count in others.items()))
    for test, tests in [("differential", get.differential), ("survival", get.survival)]:
        if get.has(adata, test, key=key):  # type: ignore[arg-type]
            significant = (
                tests(adata, key=key).sort_values("pval").query("pval_adj <= 0.05")["component"].unique()
            )
            shown = ", ".join(titles[name] for name in significant)
            lines.append(f"At an FDR of 0.05 in {test}.csv: {shown or 'no component'}")
    return "\n".join([*lines, f"Open {folder / 'report.html'}"])
