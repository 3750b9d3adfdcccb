import pytest

from tests.conformance.kept_workers import kept_workers  # noqa: F401
from tests.kernels import tried
from tests.kernels.runtime import Planner, Runtime, make_onnx


@pytest.fixture(scope="session")
def onnx_clone(tmp_path_factory, _own_environment):
    return make_onnx(tmp_path_factory.mktemp("onnx"))


@pytest.fixture
def runtime(tmp_path, onnx_clone):
    return lambda files, pinned="1.15.0": Runtime.create(tmp_path / "runtime", onnx_clone, files, pinned)


@pytest.fixture(scope="session")
def onnx_with_tests(tmp_path_factory, _own_environment):
    return tried.make_onnx(tmp_path_factory.mktemp("onnx"))


@pytest.fixture
def tried_runtime(tmp_path, onnx_with_tests):
    return lambda files: Runtime.create(tmp_path / "runtime", onnx_with_tests, files, tried.OLD)


@pytest.fixture(scope="session")
def plan(tmp_path_factory, onnx_clone):
    """Plans the commit for some files. That needs no checkout of their own, and is many times quicker."""
    return Planner(tmp_path_factory.mktemp("empty"), onnx_clone).plan
