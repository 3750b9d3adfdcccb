import pytest

from tests.generate import sample_compiler, sample_runtime
from tests.kernels.runtime import make_onnx
from tests.testdata.kept_builds import kept_builds  # noqa: F401


@pytest.fixture(scope="session")
def onnx_clone(tmp_path_factory, _own_environment):
    return make_onnx(tmp_path_factory.mktemp("onnx"))


@pytest.fixture
def runtime(tmp_path, onnx_clone):
    """A runtime on onnx 1.16.0 whose generated files are right, but for the given ones."""
    return lambda files=None: sample_runtime.create(tmp_path / "runtime", onnx_clone, files or {})


@pytest.fixture(scope="session")
def onnx_with_tests(tmp_path_factory, _own_environment):
    return sample_compiler.make_onnx(tmp_path_factory.mktemp("onnx"))


@pytest.fixture
def compiler(tmp_path, onnx_with_tests, monkeypatch):
    """A compiler on onnx 1.16.0, with a cache of its own that holds a stand-in for each wheel."""
    monkeypatch.setenv("INTEGRATE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    sample_compiler.cache_wheels()
    return lambda files=None: sample_compiler.create(tmp_path / "compiler", onnx_with_tests, files or {})
