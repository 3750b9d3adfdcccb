"""One whole run of `integrate conformance`. It changes nothing: the report holds the plan for `--write`."""

import logging
from dataclasses import dataclass

from packaging.version import Version

from orchestrator.conformance.audit import audit_skips
from orchestrator.conformance.coverage import changed_ops, coverage_of
from orchestrator.conformance.cross_check import Reference
from orchestrator.conformance.filter_edits import WritePlan, plan_edits
from orchestrator.conformance.filters import Pattern, Tolerances, skipped_tests
from orchestrator.conformance.installed import compare_with_checkout
from orchestrator.conformance.model import AuditFinding, Coverage, Result, Runtime
from orchestrator.conformance.not_counted import absent_from_the_commit, irrelevant_to_a_compiler
from orchestrator.conformance.pool import Workers
from orchestrator.conformance.process import StartError
from orchestrator.conformance.provenance import Provenance, short_name
from orchestrator.conformance.request import Request, select
from orchestrator.conformance.running import NodeRunner, require_provider
from orchestrator.conformance.settings import read_settings
from orchestrator.conformance.suite import Suite
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.project import Project
from orchestrator.upstream.cases.building import InstalledOnnx
from orchestrator.upstream.cases.interpreter import Interpreter
from orchestrator.upstream.cases.loading import CaseLoader
from orchestrator.upstream.cases.tree import DataTree, Origin
from orchestrator.upstream.refs import OnnxCommit, is_downgrade
from orchestrator.upstream.schemas import read_schemas
from orchestrator.words import listing

log = logging.getLogger(__name__)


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
    ran = {result.test: result for result in runner.run(to_run)}
    failures = [result for result in ran.values() if result.outcome == "fail"]
    absent = absent_from_the_commit(failures, request.onnx, loader) if tree.origin.caveat else {}
    irrelevant = irrelevant_to_a_compiler(failures, project)
    reasons = irrelevant | absent | skipped
    results = []
    for name in names:
        if name in reasons:
            results.append(Result(test=name, op=suite.op_of(name), outcome="skipped", evidence=reasons[name]))
        else:
            results.append(ran[name])
    tests_run = sum(result.outcome != "skipped" for result in results)
    if absent and not tests_run and not request.audit:
        raise UsageError(
            f"No test ran: onnx {request.onnx.label} does not have {listing(list(absent), 3)}.",
            "Choose other tests, or install that commit and pass it as --onnx-python.",
        )
    if irrelevant and not tests_run:
        raise UsageError("No test ran: onnxruntime lacks a kernel for each.", "Choose other tests.")

    audit = list(audit_skips(rules, lists, suite, ran)) if request.audit and lists else None
    plan = None
    if request.write:
        failures = [result for result in failures if result.test not in absent]
        if tolerances != in_force:  # --no-filters: only what fails for the project too needs an entry
            again = NodeRunner(suite, workers, in_force.of, reference).run(
                [result.test for result in failures]
            )
            failures = [result for result in again if result.outcome == "fail"]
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
        tests_run=tests_run,
        tests_in_all=len(suite.names),
        selection=request.selection,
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


def _pinned(project: Project) -> str | None:
    return Snapshot(project.repository, project.repository.head()).gitlink(project.playbook.submodule)


def _reference(onnx: OnnxCommit, loader: CaseLoader) -> Reference | None:
    """Never an evaluator older than the commit, which would agree with a kernel that is outdated too."""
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
