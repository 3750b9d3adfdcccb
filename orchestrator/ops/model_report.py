"""What `--model` finds. It is separate from the check itself, which imports onnx."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from orchestrator.blocks.model import Block, Bullets, Column, Section, Table
from orchestrator.blocks.text import code, lines
from orchestrator.blocks.view import View
from orchestrator.upstream.schemas import DEFAULT_DOMAIN
from orchestrator.values import Value
from orchestrator.words import counted, shortened

_NODES_SHOWN = 5


class NodeFinding(Value):
    """The nodes of one op that one provider has no kernel for, for one reason."""

    provider: str
    domain: str
    name: str
    opset: int | None
    version: int | None
    support: Literal["missing", "function"]
    """With `function` they can run, but only by the op's function body."""
    reason: str
    nodes: tuple[str, ...]
    runs_on: tuple[str, ...] = ()
    """The other scanned providers that have a kernel for them."""
    needs: tuple[str, ...] = ()
    """Labels of the kernels that are missing at the bottom of the op's function body."""
    is_body_unchecked: bool = False
    """The installed onnx cannot expand these nodes, as when it is older than the op."""

    @property
    def title(self) -> str:
        op = self.name if self.domain == DEFAULT_DOMAIN else f"{self.domain}.{self.name}"
        return op if self.opset is None else f"{op} at opset {self.opset}"

    @property
    def explanation(self) -> str:
        outcome = "Cannot run" if self.support == "missing" else "Falls back on its function body"
        elsewhere = f" There is a kernel on {', '.join(self.runs_on)}." if self.runs_on else ""
        return f"{outcome}: {self.reason}.{elsewhere}"


class ModelReport(Value):
    file: str
    ir_version: int
    opsets: dict[str, int]
    providers: tuple[str, ...]
    """Those that the nodes were checked against."""
    node_count: int
    problems: tuple[str, ...]
    """What stops the whole model from loading. The `doubts` follow, so no script takes one for a pass."""
    findings: tuple[NodeFinding, ...]
    doubts: tuple[str, ...] = ()
    """What may stop it from loading, although the checkout does not show whether it will."""
    is_invalid: bool = Field(default=False, exclude=True)
    """The fault is in the model itself, so no newer onnx would load it."""

    @property
    def blocked(self) -> list[NodeFinding]:
        return [finding for finding in self.findings if finding.support == "missing"]

    @property
    def refusals(self) -> tuple[str, ...]:
        return self.problems[: len(self.problems) - len(self.doubts)]

    @property
    def verdict(self) -> str:
        where = ", ".join(self.providers)
        if nodes := {node for finding in self.blocked for node in finding.nodes}:
            return f"{len(nodes)} of its {self.node_count} nodes cannot run on {where}."
        if self.refusals:
            return "The model would be refused, though none of its nodes lacks a kernel."
        if self.doubts:
            return f"Whether it loads on {where} cannot be told, though no kernel is known to be missing."
        how = "a kernel or a function body" if self.findings else "a kernel"
        return f"Every node has {how} on {where}. Most attribute values were not checked."

    @property
    def next_step(self) -> str:
        if self.is_invalid:
            return "export the model again, or correct the node that is named above."
        if self.refusals:
            return "name a newer onnx as REF, to see what a bump would leave to do."
        if self.blocked:
            return "add the kernels above, or use an opset that `integrate ops --all` lists."
        if self.doubts:
            return "count it as unsupported until a build of this checkout has loaded it."
        return "run the model on a build of this checkout."

    def blocks(self, view: View) -> Iterator[Block]:
        yield self.verdict
        yield Bullets(self.problems)
        most = None if view.every_detail else _NODES_SHOWN
        rows = []
        for finding in self.findings:
            title = f"{finding.title} on {finding.provider} ({counted(len(finding.nodes), 'node')})"
            nodes = [code(node) for node in finding.nodes]
            shown = shortened(nodes, most, "and {} more, which --json and --markdown list")
            rows.append((title, finding.explanation, lines(shown)))
        table = Table(("Op", Column("Why", "below"), Column("Nodes", "below")), rows)
        yield Section("Nodes without a kernel", [table])
