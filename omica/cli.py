"""The command line."""

from __future__ import annotations

import argparse
import atexit
import gc
import logging
import math
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from . import __version__
from ._flags import with_flags
from ._log import logger

#: Python's own number is at most 2,000.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def _whole_number(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and int(text) >= least):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return parse


def _log_base(text: str) -> float:
    if text == "e":
        return math.e
    if not (text.replace(".", "", 1).isdecimal() and float(text) > 1):
        raise argparse.ArgumentTypeError(f"{text!r} is no base of a logarithm, such as 2, 10 or e")
    return float(text)


def _named_kind(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if not (name and kind):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a modality and its kind of values, as in rna=counts"
        )
    return name, kind


def _path(text: str) -> Path:
    return Path(text).expanduser()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="omica", description="Independent component analysis for omics data."
    )
    parser.add_argument("--version", action="version", version=f"omica {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="analyse a dataset, and write the result, tables and a report")
    demo = commands.add_parser("demo", help="the same, on 700 bundled blood cells")

    _add_input(run)
    _add_project(commands.add_parser("project", help="score new data on saved or published programs"))
    demo.set_defaults(input=None, samples=None)

    for command in (run, demo):
        command.add_argument(
            "-o", "--output", type=_path, required=True, metavar="DIR", help="the folder for the results"
        )
        add = command.add_argument_group("preparing").add_argument
        _add_values(add)
        add(
            "--observations",
            choices=["auto", "cells", "samples"],
            default="auto",
            help="single cells or spots, or bulk samples",
        )
        add(
            "--modality-values",
            nargs="+",
            type=_named_kind,
            metavar="NAME=KIND",
            help="--values for single modalities of an h5mu file, as in rna=counts",
        )
        add(
            "--n-top-genes",
            type=_whole_number(0),
            metavar="N",
            help="fit the N most variable genes, or all for 0 (default: 2000 for cells)",
        )
        add(
            "--scale",
            action=argparse.BooleanOptionalAction,
            help="give every gene unit variance, or leave all as they are (default: as the data asks)",
        )
        add = command.add_argument_group("fitting").add_argument
        add(
            "--n-comps", type=_whole_number(1), metavar="N", help="the number of components (default: chosen)"
        )
        add(
            "--independent",
            choices=["auto", "obs", "var"],
            default="auto",
            help="across observations, or across genes",
        )
        add("--batch-key", metavar="COLUMN", help="each observation's batch, to find programs that all share")
        add("--keep", metavar="COLUMN", help="a condition to keep in the drawn sources; tests need none")
        add("--use-rep", metavar="KEY", help="an embedding in obsm, such as Harmony's, to find programs in")
        add("--n-runs", type=_whole_number(1), default=10, metavar="N", help="random starts (default: 10)")
        add(
            "--max-iter",
            type=_whole_number(1),
            default=1000,
            metavar="N",
            help="steps per start (default: 1000)",
        )
        add("--seed", type=_whole_number(0), default=0, metavar="N", help="seeds the starts of --n-comps")
        add("--jobs", type=_whole_number(1), metavar="N", help="threads (default: the cores it may use)")
        add = command.add_argument_group("interpreting").add_argument
        add(
            "--gene-sets",
            type=_path,
            action="append",
            default=[],
            metavar="FILE",
            help="gene sets to test and to name by (GMT, GMX or a long table), or a .toml vocabulary; "
            "may be repeated",
        )
        add("--gene-map", type=_path, metavar="FILE", help="a table that maps the gene IDs to symbols")
        add(
            "--module-method",
            choices=["z", "fdr", "imodulon"],
            default="z",
            help="how the genes of a module are cut from its signature (default: by a robust z-score)",
        )
        add(
            "--module-threshold",
            type=float,
            metavar="X",
            help="the z-score, false discovery rate or K² at which to cut (default: as the data asks)",
        )
        add(
            "--gene-symbols",
            metavar="COLUMN",
            help="the column of the annotations, or of --gene-map, with the names to show and match",
        )
        _add_covariates(add)
        _add_study_options(command)
    return parser


def _add_values(add: Callable[..., object]) -> None:
    add(
        "--values",
        choices=[
            "auto",
            "counts",
            "intensities",
            "linear",
            "proportions",
            "betas",
            "log",
            "log_intensities",
            "scaled",
            "peaks",
            "antibodies",
            "cytometry",
            "compositions",
            "binary",
        ],
        default="auto",
        help="the assay, which says how the values are prepared (default: as the data shows)",
    )
    add(
        "--base",
        type=_log_base,
        metavar="X",
        help="the base of the logarithm, for the usage of logged values",
    )
    add("--drop-missing", action="store_true", help="leave out genes that have missing values")


def _add_covariates(add: Callable[..., object]) -> None:
    add(
        "--covariates",
        nargs="+",
        metavar="COLUMN",
        help="what to relate components to (default: all usable columns)",
    )
    add(
        "--categorical",
        nargs="+",
        default=[],
        metavar="COLUMN",
        help="columns of numbers that name groups",
    )
    add(
        "--numeric",
        nargs="+",
        default=[],
        metavar="COLUMN",
        help="columns of whole numbers that are quantities",
    )
    add("--library-key", metavar="COLUMN", help="each spot's section, where the data has positions")
    add(
        "--no-library-key",
        dest="library_key",
        action="store_const",
        const=False,
        help="all positions are of one section",
    )
    add("--sample-key", metavar="COLUMN", help="each cell's sample or donor, to test at that level")
    add(
        "--no-sample-key",
        dest="sample_key",
        action="store_const",
        const=False,
        help="the cells themselves are the replicates, as in Perturb-seq",
    )
    add(
        "--min-cells",
        type=_whole_number(1),
        metavar="N",
        help="the cells that a sample needs to be tested (default: 3)",
    )


def _add_input(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "input", type=_path, help="h5ad, h5mu, zarr, a 10x folder or .h5, or a table of genes × samples"
    )
    add = command.add_argument_group("reading").add_argument
    add("--samples", type=_path, metavar="FILE", help="a sample sheet, joined by sample name")
    add("--layer", help="the layer to analyse instead of X")
    add(
        "--stream",
        action=argparse.BooleanOptionalAction,
        help="keep an h5ad or zarr matrix on disk (default: if it is large)",
    )
    add("--columns", nargs="+", metavar="NAME", help="the table's columns that are samples")
    add("--sheet", help="the worksheet that holds the table")
    add(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="'.' or ',', where the numbers could be read both ways",
    )
    add("--transpose", action=argparse.BooleanOptionalAction, help="the table's rows are samples, not genes")


def _add_project(command: argparse.ArgumentParser) -> None:
    _add_input(command)
    add = command.add_argument
    add(
        "--programs",
        type=_path,
        required=True,
        metavar="FILE",
        help="programs.h5ad of an earlier run, or a table of starCAT, cNMF or pymodulon",
    )
    add("-o", "--output", type=_path, required=True, metavar="DIR", help="the folder for the results")
    add("--jobs", type=_whole_number(1), metavar="N", help="threads (default: the cores it may use)")
    add = command.add_argument_group("reading a table of programs").add_argument
    add(
        "--kind",
        choices=["auto", "weights", "spectra", "spectra_per_sd"],
        default="auto",
        help="what the table holds (default: what fits the data)",
    )
    add("--thresholds", type=_path, metavar="FILE", help="pymodulon's threshold for each program")
    add("--programs-columns", nargs="+", metavar="NAME", help="the table's columns that are programs")
    add("--programs-sheet", metavar="SHEET", help="the worksheet that holds the programs")
    add("--programs-decimal", choices=[".", ","], metavar="MARK", help="the table's decimal mark")
    add("--programs-transpose", action=argparse.BooleanOptionalAction, help="the table's rows are programs")
    add = command.add_argument_group("scoring").add_argument
    _add_values(add)
    add("--gene-symbols", metavar="COLUMN", help="the column of the annotations with the names to match")
    add("--orthologues", type=_path, metavar="FILE", help="two columns of names for each gene in two species")
    add("--batch-key", metavar="COLUMN", help="align these batches to programs that were fitted with batches")
    add("--standardize", action="store_true", help="score a cohort from another platform relative to itself")
    add("--min-coverage", type=float, metavar="X", help="the share of the genes needed (default: 0.2)")
    add("--check-units", action=argparse.BooleanOptionalAction, help="refuse data in other units (default)")
    _add_covariates(command.add_argument_group("interpreting").add_argument)
    command.set_defaults(survival=None)


def _add_study_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("testing a study").add_argument
    add("--differential", metavar="COLUMN", help="test which components change with this column")
    add("--reference", metavar="LEVEL", help="the level that --differential compares the others with")
    add("--contrast", nargs="+", metavar="FORMULA", help="what to test instead, such as '(b + c) / 2 - a'")
    add("--trend", action="store_true", help="test one slope over the numbers of --differential")
    add("--ranks", action="store_true", help="test --differential on ranks, which resist outliers")
    add("--interaction", metavar="COLUMN", help="test how the effect of --differential changes with this")
    add("--groupby", metavar="COLUMN", help="test --differential in each of these groups, such as cell types")
    add("--survival", nargs=2, metavar=("TIME", "EVENT"), help="the columns for a Cox regression")
    add("--strata", nargs="+", metavar="COLUMN", help="groups with their own baseline in --survival")
    add(
        "--adjust-for",
        nargs="+",
        metavar="COLUMN",
        help="what --differential and --survival hold constant",
    )


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = build_parser()
    options = parser.parse_args(arguments)
    if options.command == "project":
        return options
    for name in ("reference", "contrast", "trend", "ranks", "interaction", "groupby"):
        if getattr(options, name) and options.differential is None:
            parser.error(f"--{name} belongs to a test. Add --differential COLUMN.")
    if options.adjust_for and options.differential is None and options.survival is None:
        parser.error("--adjust-for belongs to a test. Add --differential COLUMN or --survival TIME EVENT.")
    if options.strata and options.survival is None:
        parser.error("--strata belongs to a test. Add --survival TIME EVENT.")
    if both := [name for name in options.survival or [] if name in (options.covariates or [])]:
        parser.error(f"{both[0]!r} is tested by --survival. Leave it out of --covariates.")
    return options


def _execute(options: argparse.Namespace) -> None:
    # Imported here, so that --help and usage errors answer at once.
    from ._run import project, run

    print(project(options) if options.command == "project" else run(options))


def _say(message: object, options: argparse.Namespace) -> None:
    print(f"omica: {with_flags(str(message), vars(options))}", file=sys.stderr)


@contextmanager
def _terminal_messages(options: argparse.Namespace) -> Iterator[None]:
    """Warnings take one line each, and they and the log name flags."""

    def reword(record: logging.LogRecord) -> bool:
        record.msg, record.args = with_flags(record.getMessage(), vars(options)), None
        return True

    logger.addFilter(reword)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}", options)
            for category in (DeprecationWarning, PendingDeprecationWarning, FutureWarning):
                warnings.simplefilter("ignore", category)
            yield
    finally:
        logger.removeFilter(reword)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename is None:
        return error.strerror
    return str(error.args[0]) if isinstance(error, KeyError) else str(error) or "Out of memory."


def _interrupt(*_: Any) -> NoReturn:
    raise KeyboardInterrupt


def _spare_the_collector() -> None:
    """The libraries bring many lasting objects, and searching those for garbage slows a short run."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> int:
    options = _parse(arguments)
    if arguments is None:
        _spare_the_collector()
    # A scheduler stops a job with SIGTERM, which would otherwise skip the clean-up.
    in_charge = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGTERM, _interrupt) if in_charge else None
    try:
        with _terminal_messages(options):
            _execute(options)
    except (ValueError, KeyError, OSError, MemoryError) as error:
        _say(f"error: {_explain(error)}", options)
        return 1
    except KeyboardInterrupt:
        print("omica: interrupted; earlier results are unchanged", file=sys.stderr)
        return 130
    finally:
        if in_charge:
            signal.signal(signal.SIGTERM, previous)
    return 0
