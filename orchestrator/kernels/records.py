"""Writes the message of a kernels commit, and reads it back. Its lines about ops are a stored format."""

import re
import textwrap
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.branch import REFRESH, Commit, IntegrationBranch, trailers
from orchestrator.branch.commits import KERNELS
from orchestrator.kernels.model import KernelsSummary, Registered
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.words import counted

_WIDTH = 72
_OP_LINE = re.compile(r"^ *- (\S+-\d+) on ([\w-]+)", re.MULTILINE)
_NAMED = ", named with --op"
_NAMED_LINE = re.compile(_OP_LINE.pattern + _NAMED, re.MULTILINE)
_WARNING = re.compile(r"^ *- (\S+-\d+) on [\w-]+.*\n  warning: (.*(?:\n    .*)*)", re.MULTILINE)
_HELD_BACK = re.compile(r"^Left to a person: (\S+-\d+), since (.*(?:\n    .*)*)", re.MULTILINE)


@dataclass(frozen=True)
class Record:
    """What a commit of the tool says that it did to kernels."""

    commit: Commit

    @cached_property
    def registered(self) -> list[tuple[str, str]]:
        """The label and the provider of each op."""
        return _OP_LINE.findall(self.commit.message)

    @cached_property
    def named(self) -> list[tuple[str, str]]:
        """Those of `registered` that a person asked for."""
        return _NAMED_LINE.findall(self.commit.message)

    @property
    def overruled(self) -> dict[str, str]:
        """By label: the failing test of an op that was registered all the same."""
        return self._objections(_WARNING)

    @property
    def held_back(self) -> dict[str, str]:
        """By label: the failing test of an op that was left to a person."""
        return self._objections(_HELD_BACK)

    def _objections(self, pattern: re.Pattern[str]) -> dict[str, str]:
        return {label: " ".join(text.split()) for label, text in pattern.findall(self.commit.message)}


Earlier = Mapping[str, Mapping[str, Record]]
"""The commit in which the tool re-registered an op on this branch, by provider and the op's label."""


def records_on(branch: IntegrationBranch, tip: str) -> list[Record]:
    """Of the branch's commits that re-registered something, oldest first."""
    records = []
    for record in map(Record, branch.tool_commits(tip)):
        is_refresh = record.commit.is_by(REFRESH, branch.release)
        if record.commit.is_by(KERNELS, branch.release) or (is_refresh and record.registered):
            records.append(record)
    return records


def registered_before(branch: IntegrationBranch, tip: str) -> Earlier:
    earlier: dict[str, dict[str, Record]] = {}
    for record in records_on(branch, tip):
        for label, provider in record.registered:
            earlier.setdefault(provider, {})[label] = record
    return earlier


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
        *(_wrapped(f"Left to a person: {label}, since", why) for label, why in held_back.items()),
        *(textwrap.fill(step, _WIDTH, break_long_words=False) for step in summary.follow_ups),
        trailers(KERNELS, release, onnx.commit),
    ]
    return "\n\n".join(paragraphs)


def _op_lines(op: Registered, is_named: bool) -> Iterator[str]:
    reworded = " (review: its description changed)" if op.review and not op.change else ""
    yield f"- {op.label} on {op.provider}{_NAMED if is_named else ''}{reworded}"
    if op.objection:
        yield _wrapped("  warning:", op.objection)
    claimed, to_add = ", ".join(op.types_claimed), ", ".join(op.types_to_add)
    for lead, text in (("review", op.change), ("now claims", claimed), ("still to add", to_add)):
        if text:
            yield from textwrap.wrap(f"{lead}: {text}", _WIDTH, initial_indent="  ", subsequent_indent="  ")


def _wrapped(lead: str, text: str) -> str:
    """No word is broken, so that the text can be read back."""
    return textwrap.fill(
        text, _WIDTH, initial_indent=f"{lead} ", subsequent_indent="    ",
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip


def refresh_record(ops: Sequence[Registered]) -> str:
    """For a merge's message: the kernels that the base has gained, and that the refresh re-registered."""
    lines = (line for op in ops for line in _op_lines(op, is_named=False))
    return "\n".join(["Kernels re-registered:", *lines]) if ops else ""
