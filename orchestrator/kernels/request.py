"""What a person asks of the kernels step, with `integrate kernels` or otherwise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from orchestrator.kernels.judging import Judge
from orchestrator.kernels.named_ops import plan_named
from orchestrator.kernels.plan import KernelsPlan, chosen_providers, configured_providers
from orchestrator.project import Project
from orchestrator.steps.scope import Scope, choose_scope
from orchestrator.upstream.cases.interpreter import Interpreter


@dataclass(frozen=True)
class KernelsRequest:
    ref: str | None = None
    from_ref: str | None = None
    providers: Sequence[str] = ()
    """Without any, the config's."""
    ops: Sequence[str] = ()
    """As they were typed. They are registered although more than their types changed."""
    backlog: bool = False
    python: str | None = None
    """The interpreter whose onnxruntime runs the experiments. Default: the tool's own."""
    asked: bool = False
    """Even the tests of a pull request or fork may run, as `may_run` means it."""
    held: Sequence[str] = ()
    """Labels that a person is deciding on. They are not registered meanwhile, even if their tests pass."""

    @property
    def is_a_decision(self) -> bool:
        """`integrate REF` could not make this commit again, so a colleague's push must not replace it."""
        return bool(self.ops or self.providers or self.backlog or self.from_ref)


@dataclass(frozen=True)
class KernelsChange:
    request: KernelsRequest
    scope: Scope
    providers: Sequence[str]
    plan: KernelsPlan

    def apply(self) -> str | None:
        """Returns the commit, if there was anything to commit. Call it under the project's lock."""
        if not self.plan.changeset.paths:
            return None
        return self.scope.branch.append(self.plan.changeset, generated=not self.request.is_a_decision)


def plan_request(project: Project, request: KernelsRequest) -> KernelsChange:
    return plan_in(project, choose_scope(project, request.ref, request.from_ref), request)


def plan_in(project: Project, scope: Scope, request: KernelsRequest) -> KernelsChange:
    if request.providers:
        providers = chosen_providers(project.playbook, request.providers)
    else:
        providers = configured_providers(project)
    Interpreter.named(request.python, "--python")  # a mistake shows even if nothing is to be tried
    judge = Judge.on_this_machine(
        project, scope.branch, scope.start, scope.old, scope.new, request.python, asked=request.asked
    )
    judge = replace(judge, held={*judge.held, *request.held})
    plan = plan_named(project, scope, providers, request.ops, judge, backlog=request.backlog)
    return KernelsChange(request, scope, providers, plan)
