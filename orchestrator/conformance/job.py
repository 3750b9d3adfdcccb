"""One whole run of `integrate conformance`. It changes nothing: the report holds the plan for `--write`."""

import logging
from contextlib import suppress
from dataclasses import dataclass

from packaging.version import Version

from orchestrator.conformance.absent import needing_other_schemas, only_installed
from orchestrator.conformance.audit import audit_skips
from orchestrator.conformance.build import compare_with_checkout
from orchestrator.conformance.coverage import changed_ops, coverage_of
from orchestrator.conformance.cross_check import Reference
from orchestrator.conformance.filter_edits import WritePlan, plan_edits
from orchestrator.conformance.filters import Pattern, Tolerances, skipped_tests
from orchestrator.conformance.model import AuditFinding, Cause, Coverage, Result, Runtime
from orchestrator.conformance.pool import Workers
from orchestrator.conformance.process import StartError
from orchestrator.conformance.provenance import Provenance, short_name
from orchestrator.conformance.running import NodeRunner, require_provider
from orchestrator.conformance.selection import select
from orchestrator.conformance.settings import read_settings
from orchestrator.conformance.suite import Suite
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.playbook.ops import OpsRules
from orchestrator.project import Project
from orchestrator.upstream.cases.building import InstalledOnnx
from orchestrator.upstream.cases.interpreter import Interpreter
from orchestrator.upstream.cases.loading import CaseLoader
from orchestrator.upstream.cases.tree import DataTree, Origin
from orchestrator.upstream.refs import OnnxCommit, is_downgrade
from orchestrator.upstream.schemas import read_schemas
from orchestrator.words import counted, listing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    onnx: OnnxCommit
    changed_since: OnnxCommit | None
    match: str | None
    use_filters: bool
    write: bool
    audit: bool
    before_bump: OnnxCommit | None = None
    """Tells which ops count as changed. It chooses no tests."""


@dataclass(frozen=True)
class Report:
    onnx: OnnxCommit
    data: Origin
    runtime: Runtime
    tested: Provenance
    reference: str | None
    results: list[Result]
    coverage: list[Coverage]
    audit: list[AuditFinding] | None
    plan: WritePlan | None
    runner: NodeRunner
    """It runs more tests for as long as the workers live."""

    @property
    def failed(self) -> bool:
        """A test that cannot run here counts: a release is not green on tests that never ran."""
        return any(result.outcome == "fail" for result in self.results)


def run_conformance(
    request: Request, project: Project | None, loader: CaseLoader, workers: Workers
) -> Report:
    try:
        return _run(request, project, loader, workers)
    except StartError as error:
        raise _no_runtime(workers.python, str(error)) from None


def _run(request: Request, project: Project | None, loader: CaseLoader, workers: Workers) -> Report:
    match = None if request.match is None else Pattern(request.match, "--match")
    settings = read_settings(
        project, use_filters=request.use_filters, write=request.write, audit=request.audit
    )
    in_force = Tolerances.read(settings.overrides.content) if settings.overrides else Tolerances()
    # Mistakes in those files, and a missing runtime, should show before a download starts.
    runtime = Runtime(python=workers.python.python, **workers.runtime.workers[0].about())
    require_provider(runtime, workers)
    provider = short_name(runtime.provider).lower()
    rules = settings.rules.on_provider(provider)
    *before, tree = loader.load_all([*filter(None, [request.changed_since]), request.onnx])
    suite = Suite(tree)
    names = select(suite, match, before[0] if before else None, rules.devices[0])
    workers.runtime.prepare_for(len(names))
    suite.tests(names)  # read while the workers start

    lists = settings.filters.content if settings.filters else None
    by_project = skipped_tests(rules, lists, names, runtime.bits, lambda: suite.newest_opset)
    skipped, tolerances = (by_project, in_force) if request.use_filters else ({}, Tolerances())
    if len(skipped) == len(names) and not request.audit:
        raise UsageError(
            f"No test ran: the project skips all that were chosen. {names[0]}: {skipped[names[0]]}",
            "Pass --no-filters to run them all the same.",
        )
    # The C++ runner runs what the filter file skips, unless its own list has that too.
    unwanted = skipped.keys() & settings.skipped_in_cpp(provider) if settings.cpp else skipped.keys()
    to_run = [name for name in names if request.audit or name not in unwanted]
    log.info("Running %d of %d node tests on onnxruntime %s", len(to_run), len(suite.names), runtime.version)
    reference = _reference(request.onnx, loader)
    runner = NodeRunner(suite, workers, tolerances.of, reference)
    ran = {each.test: each for each in runner.run(to_run)}
    failures = [each for each in ran.values() if each.outcome == "fail"]
    absent = _absent(failures, request.onnx, loader) if tree.origin.caveat else {}
    foreign = _not_the_projects(failures, project)
    results = [
        Result(test=name, op=suite.op_of(name), outcome="skipped", evidence=reason)
        if (reason := skipped.get(name) or absent.get(name) or foreign.get(name))
        else ran[name]
        for name in names
    ]
    if absent and all(each.outcome == "skipped" for each in results) and not request.audit:
        raise UsageError(
            f"No test ran: onnx {request.onnx.label} does not have {listing(list(absent), 3)}.",
            "Choose other tests, or install that commit and pass it as --onnx-python.",
        )
    if foreign and all(each.outcome == "skipped" for each in results):
        raise UsageError("No test ran: onnxruntime lacks a kernel for each.", "Choose other tests.")

    audit = list(audit_skips(rules, lists, suite, ran)) if request.audit and lists else None
    plan = None
    if request.write:
        failures = [each for each in failures if each.test not in absent]
        if tolerances != in_force:  # --no-filters: only what fails for the project too needs an entry
            again = NodeRunner(suite, workers, in_force.of, reference).run([each.test for each in failures])
            failures = [each for each in again if each.outcome == "fail"]
        plan = plan_edits(failures, by_project, settings, request.onnx.version, provider)
    tested = Provenance(
        runtime_version=runtime.version,
        runtime_commit=runtime.commit,
        provider=runtime.provider,
        build=compare_with_checkout(runtime, project),
        onnx_version=request.onnx.version,
        onnx_commit=request.onnx.commit,
        is_pinned=project is not None and _pinned(project) == request.onnx.commit,
        substitute=tree.origin.built_with if tree.origin.caveat else None,
        tests_run=sum(each.outcome != "skipped" for each in results),
        tests_in_all=len(suite.names),
        selection=_selection(request),
        chosen_by_name=bool(request.match),
        changed_since_release=bool(request.changed_since and request.changed_since.tag),
    )
    if plan and tested.build == "older":
        log.warning(
            "%s is older than the checkout, so --write may skip tests that the branch passes. "
            "Check on the branch's build, with --python PATH.",
            tested.runtime,
        )
    asked = reference.version if reference else None
    coverage = _coverage(request, results, tree, loader)
    return Report(request.onnx, tree.origin, runtime, tested, asked, results, coverage, audit, plan, runner)


def _coverage(request: Request, results: list[Result], tree: DataTree, loader: CaseLoader) -> list[Coverage]:
    upstream, before = loader.upstream, request.changed_since or request.before_bump
    try:
        schemas = read_schemas(upstream, request.onnx.commit)
        changed = set()
        if before and not is_downgrade(upstream.repository, before, request.onnx):
            changed.update(changed_ops(read_schemas(upstream, before.commit), schemas))
    except UsageError as error:
        log.warning("The coverage of the ops is not known. %s", error.cause)
        return []
    return coverage_of(results, tree, schemas, changed)


def _absent(failures: list[Result], onnx: OnnxCommit, loader: CaseLoader) -> dict[str, str]:
    """Nobody is to blame for a test that the commit does not have. Each comes with that reason."""
    if not failures or (builder := loader.builder_of(onnx)) is None:
        return {}
    tests = only_installed(failures, builder, loader.upstream.snapshot(onnx.commit))
    if any(each.kernel for each in failures):
        with suppress(UsageError):  # unreadable schemas are for `integrate ops` to explain
            tests |= needing_other_schemas(failures, read_schemas(loader.upstream, onnx.commit))
    reason = f"It fails, but only the installed onnx {builder.version} has it in this form."
    if tests:
        log.warning(
            "Not counting %s, which %s does not have in that form.",
            listing(sorted(tests), 3),
            onnx.commit[:10],
        )
    return dict.fromkeys(sorted(tests), reason)


def _not_the_projects(failures: list[Result], project: Project | None) -> dict[str, str]:
    """For a compiler, onnxruntime only checks onnx's tests. A kernel that it lacks is nobody's work there."""
    if project is None or project.playbook.table(OpsRules).project_kind != "compiler":
        return {}
    lacking = [each for each in failures if each.cause is Cause.MISSING_KERNEL]
    if lacking:
        log.warning("Not counting %s for which onnxruntime lacks a kernel.", counted(len(lacking), "test"))
    reason = "onnxruntime lacks a kernel for it, which says nothing of this project."
    return {each.test: reason for each in lacking}


def _pinned(project: Project) -> str | None:
    return Snapshot(project.repository, project.repository.head()).gitlink(project.playbook.submodule)


def _selection(request: Request) -> str:
    since = f"changed since {request.changed_since.label}" if request.changed_since else ""
    return " and ".join(filter(None, (request.match and f"matching '{request.match}'", since)))


def _reference(onnx: OnnxCommit, loader: CaseLoader) -> Reference | None:
    """Never one that the commit has outdated: it would side with a kernel that missed the same change."""
    own, release = InstalledOnnx.own(), Version(onnx.final_version)
    if own.release <= release and (builder := loader.builder_of(onnx)):
        return Reference(builder.interpreter, builder.version)
    has_its_own = loader.upstream.repository.object_at(onnx.commit, "onnx/reference") is not None
    if own.release >= release or not has_its_own:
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
