"""One whole run of `integrate conformance`. It changes nothing: the report holds the plan for `--write`."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

from packaging.version import Version

from orchestrator.conformance.audit import audit_skips
from orchestrator.conformance.build import compare_with_checkout
from orchestrator.conformance.cross_check import Reference
from orchestrator.conformance.filter_edits import WritePlan, plan_edits
from orchestrator.conformance.filters import Pattern, Tolerances, skipped_tests
from orchestrator.conformance.model import AuditFinding, Result, Runtime
from orchestrator.conformance.pool import Workers
from orchestrator.conformance.process import StartError
from orchestrator.conformance.projectfiles import ProjectFile, read_project_file
from orchestrator.conformance.provenance import Provenance
from orchestrator.conformance.running import NodeRunner
from orchestrator.conformance.selection import select
from orchestrator.conformance.suite import Suite
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.playbook.conformance import ConformanceRules
from orchestrator.project import Project
from orchestrator.upstream.cases.building import InstalledOnnx
from orchestrator.upstream.cases.interpreter import Interpreter
from orchestrator.upstream.cases.loading import CaseLoader
from orchestrator.upstream.cases.tree import Origin
from orchestrator.upstream.refs import OnnxCommit

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    onnx: OnnxCommit
    changed_since: OnnxCommit | None
    match: str | None
    use_filters: bool
    write: bool
    audit: bool


@dataclass(frozen=True)
class Report:
    onnx: OnnxCommit
    data: Origin
    runtime: Runtime
    tested: Provenance
    reference: str | None
    results: list[Result]
    audit: list[AuditFinding] | None
    plan: WritePlan | None

    @property
    def failed(self) -> bool:
        """A test that cannot run here counts: a release is not green on tests that never ran."""
        return any(result.outcome == "fail" for result in self.results)


class _Settings(NamedTuple):
    rules: ConformanceRules
    filters: ProjectFile | None = None
    overrides: ProjectFile | None = None


def run_conformance(
    request: Request, project: Project | None, loader: CaseLoader, workers: Workers
) -> Report:
    try:
        return _run(request, project, loader, workers)
    except StartError as error:
        raise _no_runtime(workers.python, str(error)) from None


def _run(request: Request, project: Project | None, loader: CaseLoader, workers: Workers) -> Report:
    match = None if request.match is None else Pattern(request.match, "--match")
    rules, filters, overrides = _read_settings(request, project)
    in_force = Tolerances.read(overrides.content) if overrides else Tolerances()
    # Mistakes in those files, and a missing runtime, should show before a download starts.
    runtime = Runtime(python=workers.python.python, **workers.runtime.workers[0].about())
    *before, tree = loader.load_all([*filter(None, [request.changed_since]), request.onnx])
    suite = Suite(tree)
    names = select(suite, match, before[0] if before else None, rules.devices[0])
    suite.tests(names)

    lists = filters.content if filters else None
    by_project = skipped_tests(rules, lists, names, runtime.bits, lambda: suite.newest_opset)
    skipped, tolerances = (by_project, in_force) if request.use_filters else ({}, Tolerances())
    to_run = [name for name in names if request.audit or name not in skipped]
    if not to_run:
        raise UsageError(
            f"No test ran: the project skips all that were chosen. {names[0]}: {skipped[names[0]]}",
            "Pass --no-filters to run them all the same.",
        )
    log.info("Running %d of %d node tests on onnxruntime %s", len(to_run), len(suite.names), runtime.version)
    reference = _reference(request.onnx, loader)
    ran = {each.test: each for each in NodeRunner(suite, workers, tolerances.of, reference).run(to_run)}
    results = [
        Result(test=name, op=suite.op_of(name), outcome="skipped", evidence=skipped[name])
        if name in skipped
        else ran[name]
        for name in names
    ]

    audit = list(audit_skips(rules, lists, suite, ran)) if request.audit and lists else None
    plan = None
    if request.write and filters:
        failures = [each for each in results if each.outcome == "fail" and each.test not in by_project]
        if tolerances != in_force:  # --no-filters: only what fails for the project too needs an entry
            again = NodeRunner(suite, workers, in_force.of, reference).run([each.test for each in failures])
            failures = [each for each in again if each.outcome == "fail"]
        plan = plan_edits(failures, rules, filters, overrides, request.onnx.version)
    tested = Provenance(
        runtime_version=runtime.version,
        runtime_commit=runtime.commit,
        build=compare_with_checkout(runtime, project),
        onnx_version=request.onnx.version,
        onnx_commit=request.onnx.commit,
        is_pinned=project is not None and _pinned(project) == request.onnx.commit,
        substitute=tree.origin.built_with if tree.origin.caveat else None,
        tests_run=len(names) - len(skipped),
        tests_in_all=len(suite.names),
        selection=_selection(request),
    )
    if plan and plan.edits and tested.build == "older":
        log.warning(
            "%s is older than the checkout, so these entries may skip tests that the branch passes. "
            "Check them on the branch's build, with --python PATH.",
            tested.runtime,
        )
    asked = reference.version if reference else None
    return Report(request.onnx, tree.origin, runtime, tested, asked, results, audit, plan)


def _pinned(project: Project) -> str | None:
    return Snapshot(project.repository, project.repository.head()).gitlink(project.playbook.submodule)


def _selection(request: Request) -> str:
    since = f"changed since {request.changed_since.label}" if request.changed_since else ""
    return " and ".join(filter(None, (request.match and f"matching '{request.match}'", since)))


def _read_settings(request: Request, project: Project | None) -> _Settings:
    option = "--write" if request.write else "--audit" if request.audit else None
    if project is None:
        if option:
            raise UsageError(
                f"{option} needs the project's filter file, and this is no checkout of a known project.",
                "Run it in a checkout of ONNX Runtime, or pass --repo DIR.",
            )
        return _Settings(ConformanceRules())
    rules = project.playbook.conformance
    if not request.use_filters and not option:
        return _Settings(rules)
    filters, overrides = (
        read_project_file(project.repository, path) for path in (rules.filters, rules.overrides)
    )
    if option and (filters is None or not rules.skip_lists):
        raise UsageError(
            f"{option} needs a filter file, and {project.repository.path} has none.",
            "Check `filters` and `skip_lists` under [conformance] in the playbook.",
        )
    for file in (filters, overrides):
        if request.write and file:
            _require_writable(file, project)
    return _Settings(rules, filters, overrides)


def _require_writable(file: ProjectFile, project: Project) -> None:
    if not file.location.exists():
        raise UsageError(
            f"{file.content.path} is not in this sparse checkout.",
            "Add its folder with `git sparse-checkout add`.",
        )
    if file.location.resolve() != project.repository.path.resolve() / file.content.path:
        raise UsageError(f"{file.content.path} is reached through a link.", "Put the file itself there.")


def _reference(onnx: OnnxCommit, loader: CaseLoader) -> Reference | None:
    """Never one that the commit has outdated: it would side with a kernel that missed the same change."""
    own, builder = InstalledOnnx.own(), loader.builders.get(onnx.commit)
    if builder and builder.release >= own.release:
        return Reference(builder.interpreter, builder.version)
    has_its_own = (
        loader.upstream.repository.attempt("cat-file", "-e", f"{onnx.commit}:onnx/reference").status == 0
    )
    if own.release >= Version(onnx.final_version) or not has_its_own:
        return Reference(own.interpreter, own.version)
    log.warning(
        "The tool's onnx %s is older than the tests, so fewer causes are found. Upgrade it.", own.version
    )
    return None


def _no_runtime(python: Interpreter, reason: str) -> UsageError:
    if python == Interpreter() and "No module named 'onnxruntime'" in reason:
        return UsageError(
            "This command needs onnxruntime, which is not installed beside the tool.",
            "Install the tool with its [onnxruntime] extra, or pass your own build as --python PATH.",
        )
    return UsageError(
        f"{python.python} cannot start onnxruntime: {reason}.",
        "Install numpy and an onnxruntime build there, or pass another --python.",
    )
