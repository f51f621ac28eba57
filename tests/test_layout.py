"""Imports point down the layout of docs/developing.md."""

import ast
from pathlib import Path

import omica

PACKAGE = Path(omica.__file__).parent
LAYERS = [
    {"__main__", "cli"},
    {"_run", "_flags"},
    {"tl", "pp", "pl", "io", "datasets", "_fastica", "_estimator"},
    {"get"},
    {"_stored"},
    {"_fit"},
    {"_judge"},
    {"_solve"},
    {"_whiten"},
    {"_stats"},
    {"_prepare"},
    {"_matrix"},
    {"_kernels"},
    {"_checks", "_log", "_names", "_workers", "__version__"},
    {"_limits"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def imported(path):
    """The dotted names, within omica, that a file imports."""
    folder = path.relative_to(PACKAGE).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = [*folder[: len(folder) - node.level + 1], *filter(None, (node.module or "").split("."))]
            yield from ([*module, alias.name] for alias in node.names)


def test_no_import_points_up():
    files = [path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py"]
    own = {path: DEPTH[path.relative_to(PACKAGE).parts[0].removesuffix(".py")] for path in files}
    assert [
        (path.name, name) for path in files for name in imported(path) if DEPTH[name[0]] < own[path]
    ] == []


def test_the_command_line_chains_public_functions():
    assert [name for name in imported(PACKAGE / "_run.py") if any(part[0] == "_" for part in name)] == []
