"""The commit's message, which is also the record of what the tool has done on a branch."""

import re
import textwrap
from collections.abc import Iterator

from orchestrator.branch import IntegrationBranch, trailers
from orchestrator.git import Snapshot
from orchestrator.kernels.model import KernelsSummary, Registered
from orchestrator.ops.wording import count
from orchestrator.upstream.refs import OnnxCommit

STEP = "kernels"

_WIDTH = 72
_OP_LINE = re.compile(r"^- (\S+-\d+) on ([\w-]+)", re.MULTILINE)


def commit_message(summary: KernelsSummary, release: str, onnx: OnnxCommit) -> str:
    ops = count(len({(op.domain, op.name) for op in summary.registered}), "op")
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


def registered_before(snapshot: Snapshot, release: str) -> dict[tuple[str, str], str]:
    """The commit in which the tool re-registered each op, by the op's label and provider."""
    commits = IntegrationBranch(snapshot.repository, release).tool_commits(snapshot.commit)
    return {
        (label, provider): commit.id
        for commit in commits
        if commit.step == STEP
        for label, provider in _OP_LINE.findall(commit.message)
    }
