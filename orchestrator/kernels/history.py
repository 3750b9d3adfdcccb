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
_WARNING = re.compile(r"^ *- (\S+-\d+) on [\w-]+.*\n  warning: (.*(?:\n    .*)*)", re.MULTILINE)
_HELD_BACK = re.compile(r"^Left to a person: (\S+-\d+), since (.*(?:\n    .*)*)", re.MULTILINE)

Earlier = Mapping[str, Mapping[str, Commit]]
"""The commit in which the tool re-registered an op on this branch, by provider and the op's label."""


def commit_message(
    summary: KernelsSummary, release: str, onnx: OnnxCommit, named: Container[str], reworded: Container[str]
) -> str:
    """`reworded` are the labels of the versions that only add types, but have a new description."""
    ops = counted(len({(op.domain, op.name) for op in summary.registered}), "op")
    why = "These op versions only widen a type list"
    if any(op.change for op in summary.registered):
        why += ", or were named by a person and need a review"
    how = "Each open range is closed, and the same implementation is registered again"
    if any(op.types_claimed for op in summary.registered):
        how += ". A kernel with a shared list of types claims the new ones that are in it."
    else:
        how += " with no type added."
    # Any clone would otherwise register these by itself, if it has no runtime or another one.
    held_back = {op.label: op.objection for op in summary.left_alone if op.objection and op.label in reworded}
    paragraphs = [
        f"Re-register kernels of {ops} for ONNX {onnx.version}",
        textwrap.fill(f"{why}. {how}", _WIDTH),
        "\n".join(line for op in summary.registered for line in _op_lines(op, op.label in named)),
        *(_record(f"Left to a person: {label}, since", why) for label, why in held_back.items()),
        *(textwrap.fill(step, _WIDTH, break_long_words=False) for step in summary.follow_ups),
        trailers(STEP, release, onnx.commit),
    ]
    return "\n\n".join(paragraphs)


def _op_lines(op: Registered, is_named: bool) -> Iterator[str]:
    reworded = " (review: its description changed)" if op.review and not op.change else ""
    yield f"- {op.label} on {op.provider}{_NAMED if is_named else ''}{reworded}"
    if op.objection:
        yield _record("  warning:", op.objection)
    claimed, to_add = ", ".join(op.types_claimed), ", ".join(op.types_to_add)
    for lead, text in (("review", op.change), ("now claims", claimed), ("still to add", to_add)):
        if text:
            yield from textwrap.wrap(f"{lead}: {text}", _WIDTH, initial_indent="  ", subsequent_indent="  ")


def _record(lead: str, text: str) -> str:
    """Wrapped so that it can be read back."""
    return textwrap.fill(
        text, _WIDTH, initial_indent=f"{lead} ", subsequent_indent="    ",
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip


def _read_records(pattern: re.Pattern[str], message: str) -> dict[str, str]:
    return {label: " ".join(text.split()) for label, text in pattern.findall(message)}


def warnings_in(message: str) -> dict[str, str]:
    """By label: the objection in spite of which this commit registered an op."""
    return _read_records(_WARNING, message)


def held_back_on(branch: IntegrationBranch, tip: str) -> dict[str, str]:
    """By label: the objection for which a commit left an op to a person."""
    held_back: dict[str, str] = {}
    for commit in commits_on(branch, tip):
        held_back |= _read_records(_HELD_BACK, commit.message)
    return held_back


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
