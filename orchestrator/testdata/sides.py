"""What OLD and NEW name: a folder if there is one of that name, else an onnx ref."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.upstream.cases.loading import CaseLoader
from orchestrator.upstream.cases.tree import KINDS, DataTree
from orchestrator.upstream.refs import resolve

_PATH_START = re.compile(r"[.~/\\]|[A-Za-z]:")


def open_sides(old: str, new: str, open_loader: Callable[[], CaseLoader]) -> tuple[DataTree, DataTree]:
    """onnx is opened only if a side is a ref. A folder of one kind limits both sides to that kind."""
    loader = cache(open_loader)
    folders = {side: _folder(side) for side in (old, new) if _names_a_folder(side)}
    commits = {side: resolve(loader().upstream, side) for side in (old, new) if side not in folders}
    scope = max((prefix for _, prefix in folders.values()), key=len, default="")
    trees = {side: tree.moved_below(prefix) for side, (tree, prefix) in folders.items()}
    trees |= dict(zip(commits, loader().load_all(list(commits.values())) if commits else [], strict=True))
    return trees[old].limited_to(scope), trees[new].limited_to(scope)


def _names_a_folder(side: str) -> bool:
    return bool(side) and (Path(side).expanduser().is_dir() or _PATH_START.match(side) is not None)


def _folder(side: str) -> tuple[DataTree, str]:
    """The folder's files, and where in onnx's data folder they belong."""
    folder = Path(side).expanduser()
    tree = DataTree.in_folder(folder)
    if not tree.cases:
        raise UsageError(
            f"{folder} holds no test case.", "Give a folder of onnx's test data, or an onnx ref."
        )
    if "" in tree.cases:
        raise UsageError(f"{folder} is a single test case.", "Give the folder above it.")
    if any("/" in name for name in tree.cases):
        return tree, ""
    name = folder.resolve().name
    return tree, f"{name if name in KINDS else 'node'}/"
