import pytest

from tests.kernels import tried
from tests.kernels.runtime import Runtime, make_onnx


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
