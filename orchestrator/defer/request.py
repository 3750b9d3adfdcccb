"""What a person asks of the defer step, with `integrate defer` or otherwise."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.branch import IntegrationBranch, release_of
from orchestrator.defer.plan import DeferPlan, Planner
from orchestrator.errors import UsageError
from orchestrator.predict.node_tests import NodeTests
from orchestrator.project import Project
from orchestrator.redaction import printable
from orchestrator.steps.protocol import Context
from orchestrator.upstream.cases.interpreter import Interpreter
from orchestrator.upstream.cases.loading import CaseLoader
from orchestrator.upstream.cases.versions import generates_node_tests
from orchestrator.upstream.op_names import split_op_names
from orchestrator.upstream.refs import resolve

LONGEST_REASON = 1000


@dataclass(frozen=True)
class DeferRequest:
    ops: Sequence[str]
    """As they were typed."""
    why: str = ""
    undo: bool = False
    release: str | None = None
    onnx_python: Sequence[str] = ()
    dry_run: bool = False

    def __post_init__(self) -> None:
        if not split_op_names(self.ops):
            raise UsageError("No op was named.", "Name one, such as Cast or Cast-24.")
        if not self.undo and not any(map(str.isalnum, self.reason)):
            raise UsageError(
                "A deferral needs a reason.", "Give --why TEXT, in words that a reviewer can judge."
            )

    @property
    def reason(self) -> str:
        return checked_reason(self.why)


def checked_reason(typed: str) -> str:
    reason = printable(typed).strip()
    if len(reason) > LONGEST_REASON:
        raise UsageError(
            f"The reason is longer than the limit of {LONGEST_REASON:,} characters.",
            "Shorten it, and link to the rest.",
        )
    return reason


@dataclass(frozen=True)
class DeferChange:
    context: Context
    plan: DeferPlan

    def apply(self) -> str | None:
        """Returns the commit, if there was anything to record. Call it under the project's lock."""
        if not self.plan.changeset.message:
            return None
        return self.context.branch.append(self.plan.changeset, generated=False, allow_empty=True)


def plan_request(project: Project, request: DeferRequest) -> DeferChange:
    planner, names = _planner(project, request), split_op_names(request.ops)
    plan = planner.undo(names) if request.undo else planner.defer(dict.fromkeys(names, request.reason))
    return DeferChange(planner.context, plan)


def _planner(project: Project, request: DeferRequest) -> Planner:
    upstream, state = project.upstream, project.state_of(_branch(project, request.release))
    onnx = state.target
    if onnx.commit == state.old.commit:
        raise UsageError(f"{state.branch.name} has not moved onnx yet.", "Run `integrate bump REF` first.")
    given = Interpreter.all_named(request.onnx_python)
    tests = NodeTests(project.playbook, state.tip, upstream, onnx)
    require_node_tests(tests, given, asked=bool(given) and not request.dry_run)
    return Planner(Context.at(project, state), tests)


def require_node_tests(
    tests: NodeTests, builders: tuple[Interpreter, ...] = (), *, asked: bool = False
) -> None:
    """Fails if the tests cannot be had, so that no deferral is committed without its skips."""
    if tests.filter_file and generates_node_tests(tests.upstream, tests.onnx.commit):
        CaseLoader(tests.upstream, builders, asked=asked).load_all([tests.onnx])


def _branch(project: Project, release: str | None) -> IntegrationBranch:
    advice = "Start one with `integrate bump REF`, or name one with --release REF."
    branch = project.current_integration()
    if release:
        branch = project.branch(release_of(release) or resolve(project.upstream, release).release)
    if branch is None:
        raise UsageError("The checkout is not on an integration branch.", advice)
    if branch.tip() is None:
        raise UsageError(f"There is no branch {branch.name}.", advice)
    return branch
