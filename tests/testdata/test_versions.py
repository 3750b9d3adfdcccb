"""When two commits of onnx count as having the same test data."""

import pytest

from orchestrator.upstream.cases.versions import data_version, generates_node_tests
from orchestrator.upstream.source import TEST_DATA, Upstream
from tests.support import repos

SCRIPT = "onnx/backend/test/case/node/abs.py"
STORED = f"{TEST_DATA}/node/test_abs/model.onnx"
OTHER_KIND = f"{TEST_DATA}/simple/test_sign/model.onnx"
SOURCES = [SCRIPT, "onnx/reference/ops/op_abs.py", "onnx/defs/math/defs.cc", "onnx/helper.py"]


@pytest.mark.parametrize(
    ("stored", "changing"), [({STORED: ""}, [STORED, OTHER_KIND]), ({}, [*SOURCES, OTHER_KIND])]
)
def test_the_version_follows_what_the_data_is_made_from(tmp_path, stored, changing):
    onnx = repos.init(tmp_path)
    last = repos.commit(onnx, {SCRIPT: "", **stored})
    upstream, found = Upstream(str(onnx)), []
    for path in (*stored, *SOURCES, OTHER_KIND, "VERSION_NUMBER", "onnx/checker.cc", "onnx/defs/schema.h"):
        commit = repos.commit(onnx, {path: "edited"})
        if data_version(upstream, commit) != data_version(upstream, last):
            found.append(path)
        last = commit
    assert found == changing
    assert generates_node_tests(upstream, last) == (not stored)
