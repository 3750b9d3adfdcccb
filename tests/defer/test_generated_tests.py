"""The whole job on a release whose node tests are not in git."""

import sys

import pytest

from orchestrator.upstream.cases import installing
from orchestrator.upstream.cases.tree import write_files
from orchestrator.upstream.source import TEST_DATA
from tests.defer.sample import ENTRIES, FILTER_TEXT, FILTERS, NEW_OPS, OLD_OPS, TESTS, Sample
from tests.ops.samples import CPU, docs, proto, table
from tests.support.repos import checkout, commit, init, onnx_release
from tests.support.wheels import SCRIPTS, onnx_files, open_index, publish_onnx, script

STORED = {f"{TEST_DATA}/node/test_abs/model.onnx": TESTS["test_abs"]}
GENERATORS = {f"{SCRIPTS}det.py": script("Det", "test_det", "np.float32(1)", x="np.eye(2, dtype='f')")}


@pytest.fixture
def sample(tmp_path, monkeypatch):
    monkeypatch.setenv("INTEGRATE_CACHE_DIR", str(tmp_path / "cache"))
    onnx = init(tmp_path / "onnx")
    old = onnx_release(onnx, "1.1.0", docs(OLD_OPS) | proto(10) | STORED)
    onnx_release(onnx, "1.2.0", docs(NEW_OPS) | dict.fromkeys(STORED) | GENERATORS)
    return Sample(onnx, checkout(tmp_path / "runtime", old, {CPU: table(*ENTRIES), FILTERS: FILTER_TEXT}))


def lacks_tests(job):
    return "node-tests" in [item["kind"] for item in job["open"]]


def test_missing_tests_are_open_work_until_they_can_be_had(sample, tmp_path, monkeypatch):
    installer, attempts = installing._installer, []

    def offline(version):
        attempts.append(version)
        return [sys.executable, "-c", "raise SystemExit('Retrying (Retry(total=0))')"]

    monkeypatch.setattr(installing, "_installer", offline)
    assert lacks_tests(sample.plan())
    job = sample.run("1.2.0", "--json").json
    assert lacks_tests(job)
    assert job["testdata"]["missing"][0]["obstacle"] == "no-index"
    assert lacks_tests(sample.run("status", "--json").json)
    assert len(attempts) == 2  # one for each plan, and none for the status
    sample.defer("Det", expect=3)

    monkeypatch.setattr(installing, "_installer", installer)
    publish_onnx(open_index(tmp_path, monkeypatch), "1.2.0", GENERATORS)
    status = sample.run("status", "--json").json

    assert not lacks_tests(status)
    assert status["predict"]["tests"] == ["test_det"]
    assert status["testdata"]["counts"] == {"added": 1, "removed": 1}
    assert sample.defer("Det")["skipped"] == ["test_det"]


def test_an_onnx_that_the_user_built_serves_later_commands_too(sample, tmp_path, monkeypatch):
    without_an_index = sample.run("1.2.0", "--json")
    assert lacks_tests(without_an_index.json)
    assert "package index" in " ".join(without_an_index.stderr.split())
    files = onnx_files("1.2.0", GENERATORS)
    write_files(tmp_path / "built", {path: text.encode() for path, text in files.items()})

    with monkeypatch.context() as environment:
        environment.setenv("PYTHONPATH", str(tmp_path / "built"))
        plan = sample.run("1.2.0", "--dry-run", "--json", "--onnx-python", sys.executable).json

    assert plan["predict"]["tests"] == ["test_det"]
    assert not lacks_tests(sample.run("status", "--json").json)


def test_a_substitute_is_named_and_does_not_hold_the_merge(sample, tmp_path, monkeypatch):
    publish_onnx(open_index(tmp_path, monkeypatch), "1.2.0", GENERATORS)
    commit(sample.onnx, {"onnx/defs/math/defs.cc": "// another function body"})

    plan = sample.run("main", "--dry-run", "--json")

    assert not lacks_tests(plan.json)
    assert plan.json["predict"]["tests"] == ["test_det"]
    assert "defs/math/defs.cc" in plan.json["testdata"]["caveats"][0]
    assert "--onnx-python" in plan.stderr
    prediction = plan.json["predict"]
    assert (prediction["is_substitute"], prediction["uncovered"]) == (True, [])
    assert ("Sin-22" in prediction["unseen"], "Det-22" in prediction["unseen"]) == (True, False)
    assert "Incomplete" in plan.stderr


def test_tests_that_onnx_moved_to_an_unknown_place_are_open_work(sample):
    [(path, text)] = GENERATORS.items()
    commit(sample.onnx, {path: None, "tests/node_cases/det.py": text})
    assert lacks_tests(sample.run("main", "--dry-run", "--json").json)


def test_the_data_is_to_be_deployed_only_if_a_build_shows_a_change(sample, tmp_path, monkeypatch):
    publish_onnx(open_index(tmp_path, monkeypatch), "1.2.0", GENERATORS)
    [(path, text)] = GENERATORS.items()
    released = commit(sample.onnx, {"README.md": "Released"})
    project = Sample(sample.onnx, checkout(tmp_path / "later", released, {CPU: table(*ENTRIES)}))

    def is_listed(version, script_text):
        onnx_release(sample.onnx, version, {path: script_text})
        todo = project.run("bump", version, "--dry-run", "--json").json["todo"]
        return any(item["id"].startswith("deploy-test-data") for item in todo)

    assert not is_listed("1.2.1", f"{text}# a comment")
    assert is_listed("1.2.2", text.replace("float32(1)", "float32(2)"))
