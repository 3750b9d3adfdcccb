"""`integrate kernels [REF]`"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.blocks.model import Block, Line
from orchestrator.cli import options
from orchestrator.cli.runner import Change, Result
from orchestrator.cli.session import Session

if TYPE_CHECKING:
    from orchestrator.kernels.model import KernelsSummary
    from orchestrator.kernels.request import KernelsChange
    from orchestrator.project import Project

Providers = Annotated[
    list[str] | None,
    typer.Option("--provider", metavar="NAME", help="Such as cuda. May be repeated. Default: the config's."),
]
Ops = Annotated[
    list[str] | None,
    typer.Option(
        "--op", metavar="NAME", help="Also this op, though more than its types changed. May be repeated."
    ),
]
Python = Annotated[
    str | None,
    typer.Option("--python", metavar="PATH", help="The interpreter whose onnxruntime tries the old kernels."),
]
Backlog = Annotated[
    bool, typer.Option("--backlog", help="Also take in the types-only gaps that older bumps left.")
]


def kernels(
    session: Session,
    ref: options.OptionalRef = None,
    from_ref: options.From = None,
    dry_run: options.DryRun = False,
    providers: Providers = None,
    backlog: Backlog = False,
    ops: Ops = None,
    python: Python = None,
) -> Result:
    """Re-register kernels for ops that only gained types, or that you name, as a commit."""
    from orchestrator.kernels.request import KernelsRequest, plan_request

    asked = bool(ops) and not dry_run
    request = KernelsRequest(ref, from_ref, providers or (), ops or (), backlog, python, asked)
    with session.changing(ref) as project:
        change = plan_request(project, request)
        commit = None if dry_run else change.apply()

    plan, scope = change.plan, change.scope
    summary = _with_own_commands(session, change, _without_deferred(project, change))
    return Result(
        json=lambda: {
            "from": scope.old.bare.model_dump(mode="json"),
            "to": scope.new.bare.model_dump(mode="json"),
            "bump_pending": scope.bump_pending,
            "providers": plan.scanned,
            **summary.as_json(),
        },
        blocks=_blocks(session, project, change, summary),
        change=Change(scope.branch, plan.changeset, commit),
        would_commit_on=scope.branch if plan.changeset.paths else None,
        next_step=_next_step(session, change, summary),
    )


def _without_deferred(project: "Project", change: "KernelsChange") -> "KernelsSummary":
    """An op that was named keeps its answer, deferred or not."""
    from orchestrator.steps.protocol import summary_if_committed
    from orchestrator.steps.work import Work

    summary = change.plan.summary
    has_open_work = summary.manual or summary.left_alone
    if has_open_work and (deferrals := summary_if_committed("defer", project, change.scope.branch)):
        deferred = Work.of([deferrals.work()]).replaced.keys()
        return summary.without_ops(deferred - set(change.plan.named))
    return summary


def _with_own_commands(
    session: Session, change: "KernelsChange", summary: "KernelsSummary"
) -> "KernelsSummary":
    """The summary's commands are for the integration branch, and this run may be from another."""
    left_alone = []
    for op in summary.left_alone:
        flags = op.command.split()[2:] if op.command else None  # after `integrate kernels`
        command = _command(session, change, flags) if flags else None
        left_alone.append(op.model_copy(update={"command": command}))
    return summary.model_copy(update={"left_alone": tuple(left_alone)})


def _command(session: Session, change: "KernelsChange", flags: Sequence[str]) -> str:
    request = change.request
    python = ["--python", request.python] if request.python else []
    return session.command("kernels", *options.words_for(request.ref, request.from_ref), *flags, *python)


def _blocks(
    session: Session, project: "Project", change: "KernelsChange", summary: "KernelsSummary"
) -> Iterator[Block]:
    from orchestrator.cli.views.steps import commit_headline, onnx_range, summary_blocks

    plan, scope = change.plan, change.scope
    if not change.providers:
        yield f"{project.playbook.display_name} has no kernels to re-register: its playbook has no [kernels]."
    for name in change.providers:
        if name not in plan.scanned:
            yield f"This checkout has no kernel table for {name}."
    if not plan.scanned:
        return
    yield Line(onnx_range(scope.old, scope.new))
    yield commit_headline(session, scope.branch, plan.changeset)
    if not (plan.changeset.paths or summary.manual or summary.left_alone or summary.warnings):
        yield "No op that only gained types is waiting for its kernel to be registered again."
    yield from summary_blocks(session, project, scope.branch, summary)


def _next_decision(session: Session, change: "KernelsChange", summary: "KernelsSummary") -> str | None:
    """It offers only ops whose edit would be made, and that no test speaks against."""
    request = change.request
    refused = [op for op in summary.manual if op.label in change.plan.named]
    offered = [op for op in summary.left_alone if op.command]
    if offered and not refused:
        flags = [word for name in request.providers for word in ("--provider", name)]
        if request.backlog:
            flags.append("--backlog")
        for label in dict.fromkeys(op.label for op in offered):
            flags += ["--op", label]
        return f"if the kernels can serve these versions: {_command(session, change, flags)}"
    labels = list(dict.fromkeys(op.label for op in refused or summary.left_alone))
    if not labels or change.scope.bump_pending:
        return None
    defer = session.command("defer", *labels, "--why", "...")
    return f"do that by hand, or merge without it: {defer}"


def _next_step(session: Session, change: "KernelsChange", summary: "KernelsSummary") -> str:
    request, plan, scope = change.request, change.plan, change.scope
    if not plan.changeset.paths and (decision := _next_decision(session, change, summary)):
        return decision
    ops = session.command("ops", *options.words_for(request.ref))
    if not plan.scanned:
        return f"see what the ops need with: {ops}"
    if scope.bump_pending:
        bump = session.command("bump", request.ref or scope.branch.release)
        return f"the bump itself is still to come: {bump}"
    if plan.changeset.paths:
        return f"review the commit with `git show`, then see what is left: {session.command('ops')}"
    if request.ref is None and scope.old.commit == scope.new.commit and not request.backlog:
        return "name the onnx to move to, as in `integrate kernels rel-1.22.0`, or pass --backlog."
    return f"see what else the ops need: {ops}"
