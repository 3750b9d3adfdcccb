"""A list of the names of onnx's backend tests, and the enabled tests that are no longer among them."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.generate.model import Draft
from orchestrator.generate.revisions import History, Revision
from orchestrator.generate.rules import FileRule
from orchestrator.generate.running import NotRun, NoWheel, draft_by_running
from orchestrator.upstream.cases.builds import saved_build
from orchestrator.upstream.cases.loading import find_tests
from orchestrator.upstream.cases.tree import NODE, MissingTests
from orchestrator.upstream.source import TEST_DATA
from orchestrator.words import counted, listing

_DEVICE = "_cpu"
_VERSION_COMMENT = re.compile(r"^(#.*\bonnx )\d[\w.]*$", re.MULTILINE)


def draft(history: History, path: str, rule: FileRule) -> Draft:
    tip = history.tip
    saved = tip.text(path)
    comments = [line for line in saved.split("\n") if line.startswith("#")]
    listed = _names_in(saved)
    own = {name for name in listed if rule.own_prefix and name.startswith(rule.own_prefix)}

    def make() -> Draft:
        real, node = _onnx_tests(tip)
        names = [*sorted(real), *sorted({*node, *own, *_defined(tip, rule)})]
        heading = [_VERSION_COMMENT.sub(lambda found: found[1] + tip.onnx.version, line) for line in comments]
        wanted = "\n".join([*heading, *names, ""])
        if wanted.rstrip("\n") == saved.rstrip("\n"):
            return Draft(saved)
        if listed - own != real | node:
            history.require_reproduced(
                path,
                listed - own,
                lambda old: set[str]().union(*_onnx_tests(old)),
                lambda one, other: f"it differs at {listing(sorted(one ^ other), 3)}",
            )
        added, removed = len({*names} - listed), len(listed - {*names})
        return Draft(wanted, f"{counted(added, 'test')} added, {removed:,} removed")

    made = make() if _folders(tip, "node") else draft_by_running(history, path, rule.inputs, make)
    if not made.is_known:
        return made
    return replace(made, elsewhere=tuple(_enabled_but_gone(history, path, rule, _names_in(made.text))))


def _names_in(text: str) -> set[str]:
    return {line.strip() for line in text.split("\n") if line.strip() and not line.startswith("#")}


def _folders(revision: Revision, kind: str) -> list[str]:
    return revision.history.upstream.repository.trees.subfolders(revision.onnx.commit, f"{TEST_DATA}/{kind}")


def _onnx_tests(revision: Revision) -> tuple[set[str], set[str]]:
    """The names of the real models' tests, and of the node tests."""
    node = _folders(revision, "node") or _built_tests(revision)
    return {name + _DEVICE for name in _folders(revision, "real")}, {name + _DEVICE for name in node}


def _built_tests(revision: Revision) -> list[str]:
    upstream, onnx = revision.history.upstream, revision.onnx
    if not revision.history.may_run and saved_build(upstream, onnx) is None:
        raise NotRun(f"the scripts of onnx {onnx.version} that build its node tests", None)
    tests, build = find_tests(upstream, onnx), saved_build(upstream, onnx)
    if isinstance(tests, MissingTests) or build is None or build.differing:
        raise NoWheel(f"the exact node tests of onnx {onnx.label} could not be built")
    return [name.removeprefix(NODE) for name in tests.cases if name.startswith(NODE)]


def _defined(revision: Revision, rule: FileRule) -> Iterator[str]:
    """A test of the project's own is a graph in onnx's text form, whose name has a line to itself."""
    for file in revision.read(revision.snapshot.glob(*rule.inputs)).values() if rule.own_prefix else ():
        for name in re.findall(rf"^({rule.own_prefix}\w+)\s*\(", file.text, re.MULTILINE):
            yield name + _DEVICE


def _enabled_but_gone(
    history: History, path: str, rule: FileRule, names: set[str]
) -> Iterator[tuple[str, str]]:
    """The test runner stops at an enabled name that onnx has removed."""
    base, tip = history.base, history.tip
    gone = _names_in(base.text(path)) - names if base.identity(path) else set()
    for file in tip.read(tip.snapshot.glob(*rule.enabled_in)).values() if gone else ():
        try:
            tables = [node for node in ast.walk(ast.parse(file.text)) if isinstance(node, ast.Dict)]
        except (SyntaxError, ValueError, RecursionError):
            yield file.path, "cannot be parsed, and may enable a test that onnx has removed"
            continue
        enabled = {
            key.value
            for table in tables
            for key, value in zip(table.keys, table.values, strict=True)
            if isinstance(key, ast.Constant) and not (isinstance(value, ast.Dict) and not value.keys)
        }
        if still := sorted(name for name in gone if name in enabled):
            yield (
                file.path,
                f"enables {counted(len(still), 'test')} that onnx has removed: {listing(still, 20)}",
            )
