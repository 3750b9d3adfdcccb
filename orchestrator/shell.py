"""The user's shell: commands to paste into it, and the paths that it leaves to the program to expand."""

import glob
import os
import re
import shlex

from orchestrator.errors import UsageError
from orchestrator.redaction import redact
from orchestrator.words import series

IS_WINDOWS = os.name == "nt"

_PLAIN = re.compile(r"[\w./:=+-][\w./:=+@-]*")
# PowerShell takes typographic quotes for the plain ones.
_SPECIAL_IN_DOUBLE_QUOTES = re.compile('[$`"!\u201c-\u201e]')
_SINGLE_QUOTE = re.compile("['\u2018-\u201b]")


def command_line(*words: object) -> str:
    """Every printed command that holds a path, a ref or other foreign text is made here."""
    # Quoting can split a secret, and a flag can mark the next word as one.
    return redact(" ".join(_quoted(redact(str(word))) for word in words))


def change_folder(folder: object) -> str:
    """PowerShell's `cd` takes brackets for wildcards, also in quotes."""
    is_pattern = IS_WINDOWS and any(mark in str(folder) for mark in "[]`")
    return command_line("cd", "-LiteralPath", folder) if is_pattern else command_line("cd", folder)


def _quoted(word: str) -> str:
    """Double quotes where they do, since sh, PowerShell and cmd all read them alike."""
    if _PLAIN.fullmatch(word.replace("\\", "/") if IS_WINDOWS else word):
        return word
    has_escape = "\\" in word and not IS_WINDOWS
    if not has_escape and not _SPECIAL_IN_DOUBLE_QUOTES.search(word):
        return f'"{word}"'
    if IS_WINDOWS:
        return "'" + _SINGLE_QUOTE.sub(r"\g<0>\g<0>", word) + "'"
    return shlex.quote(word)


def expand_paths(argument: str) -> list[str]:
    """Expands `~`, and on Windows `*` and `?`, which no name there can hold. With no match it stays."""
    if argument == "~" or argument.startswith(("~/", f"~{os.sep}")):
        argument = os.path.expanduser(argument)  # noqa: PTH111 (Path would tidy up the rest)
    if IS_WINDOWS and ("*" in argument or "?" in argument):
        return sorted(glob.glob(argument.replace("[", "[[]"), recursive=True)) or [argument]  # noqa: PTH207
    return [argument]


def expand_path(argument: str) -> str:
    """For an argument that takes one path."""
    paths = expand_paths(argument)
    if len(paths) > 1:
        raise UsageError(f"{argument} matches {series(paths, 3)}.", "Name one of them.")
    return paths[0]
