"""The commit's message, which is also the record of what the tool has done on a branch."""

import re
import textwrap
from collections.abc import Iterator, Mapping

from orchestrator.branch import IntegrationBranch, trailers
from orchestrator.git import Snapshot
from orchestrator.kernels.model import KernelsSummary, Registered
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.words import counted

STEP = "kernels"

_WIDTH = 72
_OP_LINE = re.compile(r"^- (\S+-\d+) on ([\w-]+)", re.MULTILINE)

Earlier = Mapping[str, Mapping[str, str]]
"""The commit in which the tool re-registered an op on this branch, by provider and the op's label."""


def commit_message(summary: KernelsSummary, release: str, onnx: OnnxCommit) -> str:
    ops = counted(len({(op.domain, op.name) for op in summary.registered}), "op")
    paragraphs = [
        f"Re-register kernels of {ops} for ONNX {onnx.version}",
        "These op versions only widen a type list. Each open range is closed,\n"
        "and the same implementation is registered again with the same types.",
        "\n".join(line for op in summary.registered for line in _op_lines(op)),
        *(textwrap.fill(step, _WIDTH, break_long_words=False) for step in summary.follow_ups),
        trailers(STEP, release, onnx.commit),
    ]
    return "\n\n".join(paragraphs)


def _op_lines(op: Registered) -> Iterator[str]:
    yield f"- {op.label} on {op.provider}" + (" (review: its description changed)" if op.review else "")
    if op.types_to_add:
        text = f"still to add: {', '.join(op.types_to_add)}"
        yield from textwrap.wrap(text, _WIDTH, initial_indent="  ", subsequent_indent="  ")


def registered_in(message: str) -> list[tuple[str, str]]:
    """The label and provider of each op that one of these commits names."""
    return _OP_LINE.findall(message)


def registered_before(snapshot: Snapshot, release: str) -> Earlier:
    earlier: dict[str, dict[str, str]] = {}
    for commit in IntegrationBranch(snapshot.repository, release).tool_commits(snapshot.commit):
        for label, provider in registered_in(commit.message) if commit.step == STEP else ():
            earlier.setdefault(provider, {})[label] = commit.id
    return earlier
