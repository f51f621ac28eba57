"""Runs the `>>>` examples of every docstring in the package, each in a scratch folder with a copy of `data/`.

The examples show no output, so one passes if it raises no error. They may take `omica` as imported.
"""

import ast
import contextlib
import doctest
import logging
import shutil
import tempfile
import traceback
import warnings
from pathlib import Path

import matplotlib.pyplot as plt

import omica

PACKAGE = Path(omica.__file__).parent
DATA = Path(__file__).parents[1].resolve() / "data"


def examples():
    """The place and the code of each docstring that has an example."""
    for path in sorted(PACKAGE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                lines = doctest.DocTestParser().get_examples(ast.get_docstring(node) or "")
                if lines:
                    place = f"{path.relative_to(PACKAGE.parent)}: {getattr(node, 'name', 'the module')}"
                    yield place, "".join(line.source for line in lines)


def passes(place, code):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        shutil.copytree(DATA, "data")
        try:
            exec(compile(code, place, "exec"), {"omica": omica})
        except Exception:
            traceback.print_exc()
            return False
        finally:
            plt.close("all")
    return True


if __name__ == "__main__":
    plt.switch_backend("agg")
    warnings.simplefilter("ignore")
    logging.getLogger("omica").setLevel(logging.ERROR)
    found = list(examples())
    if failed := [place for place, code in found if not passes(place, code)]:
        raise SystemExit("\n".join(["These examples failed:", *failed]))
    print(f"The examples of {len(found)} docstrings ran.")
