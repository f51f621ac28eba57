"""Runs the code blocks of Markdown pages, in a scratch folder that holds a copy of `data/`.

With --write, each Python block's printed output and figures are put below it, in place of the earlier ones.
"""

import argparse
import ast
import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

ROOT = Path(__file__).parents[1].resolve()
BLOCK = re.compile(r"(```(python|sh)\n(.*?)```\n)(?:<!-- output -->\n.*?<!-- /output -->\n)?", re.DOTALL)


def run_shell(code):
    """Set-up commands cannot run from inside the set-up, so the CI script must run them itself."""
    for line in code.replace("\\\n", " ").splitlines():
        command = line.partition("  #")[0].strip()
        if command.startswith("omica "):
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            subprocess.run(command, shell=True, check=True, env=os.environ | {"PATH": path})
        elif command not in (ROOT / ".ci" / "run").read_text():
            raise SystemExit(f"{command!r} is not run by .ci/run.")


def run_python(code, names, page):
    """What the block prints, with the value of its last line if that is a table or the like."""
    tree, printed = ast.parse(code), io.StringIO()
    last = tree.body.pop() if isinstance(tree.body[-1], ast.Expr) else ast.parse("None").body[0]
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        exec(compile(tree, page.name, "exec"), names)
        value = eval(compile(ast.Expression(last.value), page.name, "eval"), names)
        if value is not None and not plt.get_fignums():
            print(value.to_string() if isinstance(value, pd.DataFrame | pd.Series) else value)
    # Times and progress bars differ from run to run.
    return re.sub(r" \(\d+\.\d s\)|\r.*\r| +$", "", printed.getvalue(), flags=re.MULTILINE).strip("\n")


def knit(page, write):
    names, figures, text = {"__name__": "page"}, [], page.read_text(encoding="utf-8")

    def run(block):
        if block[2] == "sh":
            run_shell(block[3])
            return block[1]
        printed = run_python(block[3], names, page)
        output = [f"```text\n{printed}\n```\n"] if printed else []
        for number in plt.get_fignums():
            figures.append(name := f"figures/{page.stem}-{len(figures) + 1}.png")
            plt.figure(number).savefig(
                page.parent / name if write else io.BytesIO(), dpi=100, bbox_inches="tight"
            )
            output.append(f"![Figure {len(figures)}]({name})\n")
        plt.close("all")
        return block[1] + ("\n".join(["<!-- output -->", *output, "<!-- /output -->\n"]) if output else "")

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        shutil.copytree(ROOT / "data", "data")
        text = BLOCK.sub(run, text)
    if write:
        page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=Path, nargs="+")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    plt.switch_backend("agg")
    pd.set_option("display.max_colwidth", None)
    warnings.simplefilter("ignore")
    for page in options.pages:
        print(page, flush=True)
        knit(page.resolve(), options.write)
