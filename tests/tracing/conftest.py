import pytest

from orchestrator.conformance.job import run_conformance
from orchestrator.conformance.pool import Workers
from orchestrator.conformance.request import Request
from orchestrator.tracing.job import trace_failures
from orchestrator.upstream.cases.interpreter import Interpreter
from orchestrator.upstream.cases.loading import CaseLoader
from orchestrator.upstream.refs import resolve
from orchestrator.upstream.source import Upstream
from tests.conformance.kept_workers import kept_workers  # noqa: F401


@pytest.fixture(scope="module")
def workers(kept_workers):  # noqa: F811
    with Workers(Interpreter(), 1, 60) as started:
        yield started


@pytest.fixture(scope="module")
def run(workers):
    """Runs the tests of an onnx, and returns the report and a function that traces it."""

    def run(onnx, ref):
        loader = CaseLoader(Upstream(str(onnx)))
        request = Request(resolve(loader.upstream, ref), None, None, False, False, False)
        report = run_conformance(request, None, loader, workers)
        return report, lambda: trace_failures(report, loader)

    return run
