"""The op report. It goes into a shared issue, so every path in it is relative to the checkout."""

from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Literal, Self

from pydantic import Field

from orchestrator.blocks.model import Block
from orchestrator.blocks.text import Text, names, phrase
from orchestrator.blocks.view import View
from orchestrator.steps.summary import Summary, work_of
from orchestrator.steps.work import MANAGER, OpWork, Reregistered, Task, Urgency, WorkItem
from orchestrator.upstream.definitions import REGENERATE_DOCS, StaleDocs
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.schema_change import SchemaChange
from orchestrator.upstream.schemas import op_label
from orchestrator.values import Location, Value
from orchestrator.words import clip, counted

Support = Literal["kernel", "function", "missing", "not-needed"]
ProjectKind = Literal["runtime", "compiler", "other"]
TestChange = Literal["removed", "changed", "new-opset"]
ImportState = Literal["supported", "imported", "behind", "absent", "unversioned"]


class Action(StrEnum):
    """What an op asks of the project, most urgent first."""

    REGRESSION = "regression"
    """It ran before, and a model at the new opset would not load."""
    REREGISTER = "re-register"
    """Only types were added, and a function body or another provider stands in for the kernel."""
    CHANGED_BEHAVIOUR = "changed-behaviour"
    NEW_KERNEL = "new-kernel"
    NONE = "none"

    @property
    def urgency(self) -> int:
        """0 is the most urgent."""
        return list(Action).index(self)


class Coverage(Value):
    """How one provider serves one version of an op."""

    support: Support
    before: Support | None = None
    """How it serves the previous version."""
    action: Action = Action.NONE
    registered: str | None = None
    """The versions of the newest registration, such as `13+` or `11-12`."""
    location: Location | None = None
    """Where the newest registration is or, with a `mismatch`, the definition to change."""
    lacking_types: dict[str, tuple[str, ...]] | None = None
    """The schema's types that the kernel lacks, by type variable. `None` when they are not known."""
    mismatch: str | None = None
    """Why the kernel that is registered for this version can match no node, and what to change."""
    lost_types: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Those that the previous version's kernel takes and this one's does not, by type variable."""
    since_served: str | None = None
    """For a provider that is several versions behind: what changed since the one that it serves."""
    not_inlined: str | None = None
    """Why the runtime would not take the op's function body, which leaves it `missing`."""
    body_needs: tuple[str, ...] | None = ()
    """With `function`, labels of the kernels that the body lacks. `None` when that cannot be told."""
    state: ImportState | None = None
    """For a compiler, which can import an op without lowering it, or for an op registered by name alone."""
    limitations: tuple[str, ...] = ()
    todo: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    """The hardware generations that an accelerator needs."""


class OpEntry(SchemaChange):
    support: dict[str, Support] = Field(default_factory=dict)
    """By provider. Those that were not scanned are left out."""
    coverage: dict[str, Coverage] = Field(default_factory=dict)
    action: Action = Action.NONE
    advice: str = ""
    """The action as a short sentence that names the providers. Empty when there is nothing to do."""
    body_needs: tuple[str, ...] = ()
    """Labels of the regressions in its function body, which make it one too."""
    in_released_opset: bool = False
    """It was added to an opset that was already out, so existing models use it in place of the previous."""
    spec_url: str = ""

    @property
    def providers_with_work(self) -> list[str]:
        return [name for name, coverage in self.coverage.items() if coverage.action is not Action.NONE]


class StaleList(Value):
    """A list of versions in an optimizer, which no longer matches an op's newer versions."""

    domain: str
    name: str
    versions: tuple[int, ...]
    lacks: tuple[int, ...]
    location: Location

    @property
    def label(self) -> str:
        """Of the newest version that it lacks."""
        return op_label(self.domain, self.name, max(self.lacks))


class NotScanned(Value):
    provider: str
    reason: str


class UnknownOp(Value):
    """A name in a support table that is no ONNX op."""

    name: str
    suggestion: str | None = None
    location: Location


class EnabledTest(Value):
    name: str
    change: TestChange
    detail: str
    enabled_at: dict[str, Location]
    """By provider."""


class EnabledTests(Value):
    """onnx's node tests that a compiler runs."""

    total: int
    compared: bool
    """False if onnx's tests are not available at either commit."""
    is_exact: bool
    """False also if the tests of another commit stand in for either, or the clone lacks a file of one."""
    changed: tuple[EnabledTest, ...]


class VersionStep(Value):
    old: int | None
    new: int | None


class OpsReport(Summary):
    title = "Ops"

    old: OnnxCommit
    new: OnnxCommit
    project_kind: ProjectKind = "runtime"
    enabled_tests: EnabledTests | None = None
    providers: tuple[str, ...] = ()
    """Those that were scanned, in the playbook's order: the keys of every `support`."""
    primary: tuple[str, ...] = ()
    """Those that should serve every op. For the others, only an op that they used to serve is a gap."""
    not_scanned: tuple[NotScanned, ...] = ()
    stale_docs: StaleDocs | None = None
    """Set if the new onnx's docs, from which `ops` is read, disagree with its code."""
    ops: tuple[OpEntry, ...] = ()
    """What this bump changes, most urgent first."""
    broken_functions: tuple[OpEntry, ...] = ()
    """Regressions among the ops that it leaves unchanged: they ran by a function body that stops working."""
    backlog: tuple[OpEntry, ...] = ()
    """Gaps that were there before this bump."""
    deferred: tuple[OpEntry, ...] = ()
    """Taken out of `ops` by `integrate defer`."""
    optimizers: tuple[StaleList, ...] = ()
    """Lists that stop matching because of this bump."""
    optimizer_backlog: tuple[StaleList, ...] = ()
    opsets: dict[str, VersionStep] = Field(default_factory=dict)
    """The newest opset of each domain."""
    ir_version: VersionStep | None = None
    new_data_types: tuple[str, ...] = ()
    reworded: tuple[str, ...] = ()
    """Labels of the schemas in which only the description was edited."""
    reworded_unchecked: bool = False
    """onnx's exact tests are not available, so one of the `reworded` may have a new meaning."""
    unknown_ops: tuple[UnknownOp, ...] = ()
    reregistered: tuple[str, ...] = Field(default=(), exclude=True)
    """Labels of the ops that another step has registered again, and may have types to add."""

    def by_label(self) -> dict[str, OpEntry]:
        """A broken function is in the backlog too. Its entry as a regression is the one that counts."""
        return {op.label: op for op in (*self.backlog, *self.broken_functions, *self.ops)}

    def needing(self, action: Action) -> list[OpEntry]:
        return [op for op in (*self.ops, *self.broken_functions) if op.action is action]

    def with_other_steps(self, others: Mapping[str, Summary]) -> Self:
        work = work_of(others)
        labels = work.replaced
        lists = {
            "reregistered": tuple(op.label for op in work.every(Reregistered)),
            "ops": tuple(op for op in self.ops if op.label not in labels),
            "broken_functions": tuple(op for op in self.broken_functions if op.label not in labels),
            "backlog": tuple(op for op in self.backlog if op.label not in labels),
            "optimizers": tuple(stale for stale in self.optimizers if stale.label not in labels),
            "deferred": tuple(op for op in self.ops if op.label in labels),
        }
        return self.model_copy(update=lists)

    def work(self) -> Iterator[WorkItem]:
        for op in (*self.ops, *self.broken_functions):
            providers = op.providers_with_work
            yield OpWork(op.name, op.label, providers, op.action not in (Action.REGRESSION, Action.NONE))
        if stale := self.stale_docs:
            title = f"onnx's docs are out of date for {counted(len(stale.labels), 'schema')}"
            problem = phrase("**{}**, so the op list is incomplete: {}", title, names(stale.labels, 4))
            items = [f"onnx's docs lack {label}" for label in stale.missing]
            items += [f"onnx's docs list {label}, which its code does not register" for label in stale.extra]
            yield Task("stale-docs", title, problem, REGENERATE_DOCS, MANAGER, items)
        if labels := [op.label for op in self.needing(Action.REGRESSION)]:
            title = counted(len(labels), "op regression")
            items = [f"{label} would not load" for label in labels]
            step = (
                "Support the new versions, or models at the new opset will not load. See `integrate decide`."
            )
            yield Task("op-regression", title, phrase("**{}:**", title), step, items=items, ops=labels)
        if lists := self.optimizers:
            title = counted(len(lists), "broken optimizer list")
            labels = [stale.label for stale in lists]
            items = [
                f"The optimizer list at {stale.location} lacks the new version of {stale.name}"
                for stale in lists
            ]
            step = "Add the new versions, or the optimization silently stops. `integrate ops` has the lines."
            yield Task("optimizer-list", title, phrase("**{}:**", title), step, items=items, ops=labels)
        yield from self._later_tasks()

    def _later_tasks(self) -> Iterator[Task]:
        edited = [op for op in self.needing(Action.CHANGED_BEHAVIOUR) if op.change == "edited"]
        for title, ops, step in (
            (
                "Changed for existing models",
                [*edited, *(op for op in self.ops if op.in_released_opset)],
                "Check the implementation against the new spec.",
            ),
            ("Not implemented", self.needing(Action.NEW_KERNEL), "That can wait until after the merge."),
        ):
            if labels := [op.label for op in ops]:
                problem = phrase("**{}:**", title)
                yield Task("op-work", title, problem, step, urgency=Urgency.CAN_FOLLOW, ops=labels)

    def in_short(self) -> Iterator[str]:
        from orchestrator.ops.wording import release_facts  # which imports this module

        yield clip(" ".join(release_facts(self)), 300)

    def blocks(self, view: View) -> Iterator[Block]:
        from orchestrator.ops.blocks import report_blocks  # which imports this module

        return report_blocks(self, view)

    def link_to_op(self, name: str, view: View) -> Text:
        from orchestrator.ops.blocks import link_to_row

        return link_to_row(self, view, name)
