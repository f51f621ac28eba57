"""Writes reference.md from the docstrings and the command line's own help."""

import argparse
import inspect
import re
from pathlib import Path

import omica
from omica.cli import build_parser

INTRODUCTION = """# Reference

Built from the docstrings by `make docs`. These arguments mean the same everywhere:

- `components`: a name (`"IC3"`), a number (3), a label, a verdict (`"reliable"`), a list of these, or `None`.
- `key`: the result's key in `uns`, which is `"ica"` unless `key_added` was passed.
- `gene_symbols`: a column of `var` with the names to show or match.
- `n_jobs`: threads, or `None` for all cores.
"""


def as_markdown(docstring):
    text = re.sub(r"^(\w+)\n-{3,}\n", r"**\1**\n\n", docstring, flags=re.MULTILINE)
    return re.sub(r"^([\w, ]+)\n    ", r"- `\1`: ", text, flags=re.MULTILINE)


def entry(name, function):
    signature = inspect.signature(function)
    plain = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    return f"### {name}\n\n`{name}{inspect.Signature(plain)}`\n\n{as_markdown(inspect.getdoc(function))}\n"


def options():
    commands = next(
        action for action in build_parser()._actions if isinstance(action, argparse._SubParsersAction)
    )
    for action in commands.choices["run"]._actions[1:]:
        value = "|".join(action.choices) if action.choices and not action.metavar else action.metavar
        value = "" if action.nargs == 0 else value or action.dest.upper()
        value = " ".join(value) if isinstance(value, tuple) else value
        yield f"- `{' '.join([', '.join(action.option_strings), value]).strip()}`: {action.help}"


def reference():
    parts = [INTRODUCTION]
    for name in ("tl", "pp", "get", "pl", "io", "datasets"):
        module = getattr(omica, name)
        parts.append(f"## omica.{name}\n\n{inspect.getdoc(module)}\n")
        parts += [
            entry(f"{name}.{member}", getattr(module, member))
            for member in module.__all__
            if member.islower()
        ]
    parts += [
        "## Arrays\n",
        *(entry(name, getattr(omica, name)) for name in ("fastica", "FastICAResult", "FastICA")),
    ]
    parts += [
        "## omica run\n\n`omica demo` takes the same options, less those for reading.\n",
        *options(),
        "",
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")
