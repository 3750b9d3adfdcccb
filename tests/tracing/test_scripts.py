"""Tracing into the history in which onnx keeps only the scripts of its tests."""

import pytest
from onnx import helper

from orchestrator.tracing.job import NOT_RUN
from orchestrator.tracing.scripts import schemas_in
from orchestrator.upstream.cases.builders import Builder, BuilderSearch
from orchestrator.upstream.cases.building import InstalledOnnx
from orchestrator.upstream.cases.history import SCRIPTS
from orchestrator.upstream.source import TEST_DATA
from tests.support import repos
from tests.support.cli import integrate
from tests.testdata.cases import X, abs_case, case, in_onnx

DEFS = "onnx/defs/math/defs.cc"
SCRIPT = """
import numpy as np
import onnx
from onnx.backend.test.case.base import Base
from onnx.backend.test.case.node import expect

class Case(Base):
    @staticmethod
    def export():
        x = np.float32([-1, 0, 2])
        expect(onnx.helper.make_node("{op}", ["x"], ["y"]), [x], [{y}], name="test_{name}")
"""


def script(op, y):
    return {f"{SCRIPTS}{op.lower()}.py": SCRIPT.format(op=op, y=y, name=op.lower())}


def schemas(**versions):
    versions = {"Abs": 13, "Neg": 13, "Floor": 13, "Cos": 7} | versions
    macros = (
        f"ONNX_OPERATOR_SET_SCHEMA(\n    {op},\n    {n},\n    OpSchema()); // {op}\n"
        for op, n in versions.items()
    )
    return {DEFS: "\n".join(macros)}


@pytest.fixture(scope="module")
def traces(tmp_path_factory, run):
    onnx = repos.init(tmp_path_factory.mktemp("onnx"))
    stored = abs_case(y=X) | abs_case("test_abs_expanded", y=X)
    for op, opset in (("Neg", 13), ("Floor", 13), ("Cos", 7)):
        node = helper.make_node(op, ["x"], ["y"])
        stored |= case(f"test_{op.lower()}", [node], {"x": X}, {"y": X + 5}, opsets={"": opset})
    scripts = script("Abs", "x") | script("Neg", "x") | script("Cos", "x") | script("Floor", "np.floor(x)")
    scripts |= {"onnx/reference/ops/op_neg.py": "import onnx.reference.ops.op_other"}
    repos.onnx_release(onnx, "1.22.0", in_onnx(stored) | scripts | schemas())
    repos.commit(onnx, dict.fromkeys(in_onnx(stored)), "Remove the stored tests")
    repos.commit(onnx, script("Abs", "x + 1"), "Try")
    repos.commit(onnx, schemas(Neg=28) | script("Neg", "-x  # onnx.reference.ops.op_neg\n"), "Add Neg-28")
    repos.commit(onnx, {"onnx/reference/ops/op_other.py": ""}, "Edit another op")
    fixes = script("Abs", "abs(x)") | script("Cos", "np.cos(x)") | script("Floor", "np.floor(x + 0)")
    repos.commit(onnx, fixes, "Fix")
    return run(onnx, "1.22.0")[1]().traces


@pytest.mark.parametrize(
    ("test", "fix"),
    [
        pytest.param("test_abs", ("Fix", True), id="built from the script"),
        pytest.param("test_cos", ("Fix", True), id="at its own opset, although the wheel has a newer one"),
        pytest.param("test_neg", ("Add Neg-28", False), id="a wheel cannot stand in for a new schema"),
        pytest.param("test_floor", None, id="the script was right before"),
        pytest.param("test_abs_expanded", ("Try", False), id="the wheel does not build it"),
    ],
)
def test_a_fix_in_a_script_is_confirmed_only_where_the_build_is_sound(traces, test, fix):
    found = traces[test].fixed_by
    assert (found and (found.subject, found.confirmed)) == fix


def test_another_ops_reference_is_no_possible_fix(traces):
    assert [it.subject for it in traces["test_neg"].possible_fixes] == ["Add Neg-28"]


def test_a_schema_takes_in_the_function_body_above_it():
    before = schemas()[DEFS]
    after = before.replace(
        "ONNX_OPERATOR_SET_SCHEMA(\n    Neg", "bool Body();\n\nONNX_OPERATOR_SET_SCHEMA(\n    Neg"
    )
    old, new = schemas_in(before.encode()), schemas_in(after.encode())
    assert [op for op in old if old[op] != new[op]] == ["Neg"]


def test_a_pull_requests_script_sees_no_secret_and_a_dry_run_does_not_run_it(tmp_path, monkeypatch):
    monkeypatch.setenv("AZURE_CLIENT_SECRET", "opensesame")
    onnx, seen = repos.init(tmp_path / "onnx"), tmp_path / "seen"
    stored, path = in_onnx(abs_case(y=X)), f"{SCRIPTS}abs.py"
    repos.onnx_release(onnx, "1.22.0", stored | script("Abs", "x") | schemas())
    main = repos.git(onnx, "rev-parse", "HEAD")
    repos.git(onnx, "switch", "-q", "--detach")
    spy = f"import os, pathlib; pathlib.Path({str(seen)!r}).write_text(' '.join(os.environ))\n"
    repos.commit(onnx, dict.fromkeys(stored))
    pull = repos.commit(onnx, {path: spy + script("Abs", "x + 1")[path]})
    repos.git(onnx, "update-ref", "refs/pull/7/head", pull)
    repos.git(onnx, "branch", "-f", "main", main)
    built = {path.removeprefix(f"{TEST_DATA}/"): content for path, content in stored.items()}
    monkeypatch.setattr(InstalledOnnx, "node_cases", lambda _: built)
    monkeypatch.setattr(BuilderSearch, "builders", [Builder(InstalledOnnx.own(), (path,))])
    command = ("conformance", "pull/7", "--upstream", onnx, "--trace", "--jobs", 1, "--json")

    assert NOT_RUN in integrate(*command, "--dry-run", expect=1).json["findings"]["gaps"]
    assert not seen.exists()

    integrate(*command, expect=1)
    assert {"PATH", "AZURE_CLIENT_SECRET"} & set(seen.read_text(encoding="utf-8").split()) == {"PATH"}
