import pytest

from tests.bump.sample_project import CAP, SampleProject, schema_header
from tests.kernels.runtime import make_onnx
from tests.support.repos import commit, git


@pytest.fixture(scope="session")
def _samples(tmp_path_factory, _own_environment):
    """Before and after the bump. onnx 1.16.0 comes only with the second."""
    before = SampleProject.build(tmp_path_factory.mktemp("before"))
    commit(before.repo, {"cmake/vcpkg-ports/onnx/portfile.cmake": None, "notes.txt": "one\n"})
    git(before.repo, "push", "-q")
    after = before.copy_to(tmp_path_factory.mktemp("after") / "sample")
    after.release(files={"onnx/defs/schema.h": schema_header(21)})
    assert CAP in after.bump()["changed"]
    return before, after


@pytest.fixture
def unbumped(_samples, tmp_path):
    return _samples[0].copy_to(tmp_path / "sample")


@pytest.fixture
def project(_samples, tmp_path):
    return _samples[1].copy_to(tmp_path / "sample")


@pytest.fixture(scope="session")
def onnx_with_ops(tmp_path_factory, _own_environment):
    return make_onnx(tmp_path_factory.mktemp("onnx"))
