"""Paths in a playbook, which can never lead out of the checkout."""

from functools import cache
from pathlib import PureWindowsPath
from typing import Annotated

from pydantic import AfterValidator


@cache  # a playbook repeats its paths, and each command checks them all
def _inside_the_checkout(text: str) -> str:
    path = PureWindowsPath(text.strip())  # understands both kinds of slash, and drives
    if path.anchor or not path.parts or any(part.casefold() in ("..", ".git") for part in path.parts):
        raise ValueError(f"'{text}' must be a path inside the checkout, relative to its root")
    return path.as_posix()


RepoPath = Annotated[str, AfterValidator(_inside_the_checkout)]
"""A path or glob from the checkout's root, with forward slashes."""
