"""The commit's message, which is also the record of what the tool has done on a branch."""

import re
import textwrap
from collections.abc import Container, Iterator, Mapping, Sequence

from orchestrator.branch import REFRESH, Commit, IntegrationBranch, trailers
from orchestrator.branch.commits import KERNELS
from orchestrator.kernels.model import KernelsSummary, Registered
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.words import counted

STEP = KERNELS

_WIDTH = 72
_OP_LINE = re.compile(r"^ *- (\S+-\d+) on ([\w-]+)", re.MULTILINE)
_NAMED = ", named with --op"
_NAMED_LINE = re.compile(_OP_LINE.pattern + _NAMED, re.MULTILINE)

Earlier = Mapping[str, Mapping[str, Commit]]
"""The commit in which the tool re-registered an op on this branch, by provider and the op's label."""


def commit_message(summary: KernelsSummary, release: str, onnx: OnnxCommit, named: Container[str]) -> str:
    ops = counted(len({(op.domain, op.name) for op in summary.registered}), "op")
    why = "These op versions only widen a type list"
    if any(op.change for op in summary.registered):
        why += ", or were named by a person and need a review"
    how = "Each open range is closed, and the same implementation is registered again with no type added."
    paragraphs = [
        f"Re-register kernels of {ops} for ONNX {onnx.version}",
        textwrap.fill(f"{why}. {how}", _WIDTH),
        "\n".join(line for op in summary.registered for line in _op_lines(op, op.label in named)),
        *(textwrap.fill(step, _WIDTH, break_long_words=False) for step in summary.follow_ups),
        trailers(STEP, release, onnx.commit),
    ]
    return "\n\n".join(paragraphs)


def _op_lines(op: Registered, is_named: bool) -> Iterator[str]:
    reworded = " (review: its description changed)" if op.review and not op.change else ""
    yield f"- {op.label} on {op.provider}{_NAMED if is_named else ''}{reworded}"
    for lead, text in (("review", op.change), ("still to add", ", ".join(op.types_to_add))):
        if text:
            yield from textwrap.wrap(f"{lead}: {text}", _WIDTH, initial_indent="  ", subsequent_indent="  ")


def refresh_record(ops: Sequence[Registered]) -> str:
    """For a merge's message: the kernels that the base has gained, and that the refresh re-registered."""
    lines = (line for op in ops for line in _op_lines(op, is_named=False))
    return "\n".join(["Kernels re-registered:", *lines]) if ops else ""


def commits_on(branch: IntegrationBranch, tip: str) -> list[Commit]:
    """Those that re-registered something, oldest first."""
    return [
        commit
        for commit in branch.tool_commits(tip)
        if commit.is_by(STEP, branch.release)
        or (commit.is_by(REFRESH, branch.release) and registered_in(commit.message))
    ]


def registered_in(message: str) -> list[tuple[str, str]]:
    """The label and provider of each op that one of these commits names."""
    return _OP_LINE.findall(message)


def named_in(message: str) -> list[tuple[str, str]]:
    """Those among them that a person asked for."""
    return _NAMED_LINE.findall(message)


def registered_before(branch: IntegrationBranch, tip: str) -> Earlier:
    earlier: dict[str, dict[str, Commit]] = {}
    for commit in commits_on(branch, tip):
        for label, provider in registered_in(commit.message):
            earlier.setdefault(provider, {})[label] = commit
    return earlier
