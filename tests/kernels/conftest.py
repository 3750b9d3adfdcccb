import pytest

from tests.kernels.runtime import Runtime, make_onnx


@pytest.fixture(scope="session")
def onnx_clone(tmp_path_factory, _own_environment):
    return make_onnx(tmp_path_factory.mktemp("onnx"))


@pytest.fixture
def runtime(tmp_path, onnx_clone):
    return lambda files, pinned="1.15.0": Runtime.create(tmp_path / "runtime", onnx_clone, files, pinned)
