"""Rewording messages for the command line, where `n_comps=5` is `--n-comps 5`."""

from __future__ import annotations

import ast
import re
import shlex
from collections.abc import Iterable

#: The arguments whose flag has another name.
_RENAMED = {
    "keys": "covariates",
    "method": "module_method",
    "n_jobs": "jobs",
    "random_state": "seed",
    "threshold": "module_threshold",
}
#: Mentions that have no equals sign to give them away.
_PHRASES = {
    "omica.tl.ica": "omica run",
    "tl.ica": "omica run",
    "io.add_gene_symbols": "--gene-map",
    "Leave it out of keys": "Leave it out of --covariates",
}
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_VALUE = rf"{_QUOTED}|\[(?:{_QUOTED}|[^\]])*\]|[-+]?\w+(?:[.+-]\w+)*"
#: Quoted text comes from the user's data, so it is matched only to be passed over.
_MENTION = re.compile(
    rf"(?<!\w){_QUOTED}(?!\w)"
    rf"|(?<![\w./\\-])(?P<name>[a-z_]+)(?:(?P<equals>=)(?P<value>{_VALUE})?|(?![\w/\\-]|\.\w))"
)


def _as_typed(flag: str, value: str | None) -> str:
    if value is None or value == "True":
        return flag
    if value == "False":
        return f"--no-{flag[2:]}"
    if value == "None":
        return f"no {flag}"
    try:
        parsed = ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return f"{flag} {value.strip('[]')}"
    items = parsed if isinstance(parsed, list) else [parsed]
    words = ["..." if item is ... else shlex.quote(str(item)) for item in items]
    # A bare mark would read as the sentence's own punctuation.
    return " ".join([flag, *(repr(word) if word in (".", ",") else word for word in words)])


def with_flags(message: str, options: Iterable[str]) -> str:
    """The `options` are argparse's names for the flags, such as `n_comps`."""
    known = {name: name for name in options} | _RENAMED

    def reword(mention: re.Match[str]) -> str:
        name = mention["name"]
        # Without an equals sign, "values" or "layer" is a plain word.
        if name not in known or not (mention["equals"] or "_" in name or name == "groupby"):
            return mention[0]
        return _as_typed("--" + known[name].replace("_", "-"), mention["value"])

    for phrase, replacement in _PHRASES.items():
        message = message.replace(phrase, replacement)
    return _MENTION.sub(reword, message)
