"""Stand-alone reproductions."""

import errno
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from orchestrator.errors import UsageError
from orchestrator.tracing.repro import SCRIPT, place, require_folder, safe_name, write_reproductions
from tests.support import repos
from tests.support.cli import integrate
from tests.testdata.cases import X, abs_case, case, in_onnx, tensor

ODD = "test_it's {odd} é"


@pytest.fixture(scope="module")
def report(tmp_path_factory, run):
    onnx = repos.init(tmp_path_factory.mktemp("onnx"))
    files = abs_case() | case(ODD, "Abs", {"x": X * 100}, {"y": X})
    files |= case("test_noise", "Abs", {"x": X * 100}, {"y": np.float32([100, 6e-5, 200])})
    files |= case("test_sequence", "Identity", {"x": [X, X]}, {"y": [X, X + 1]}, opsets={"": 16})
    repos.onnx_release(onnx, "1.12.0", in_onnx(files))
    return run(onnx, "1.12.0")[0]


def reproduce(folder):
    done = subprocess.run(
        [sys.executable, "-I", folder / SCRIPT], capture_output=True, text=True, check=False
    )
    return done.returncode, done.stdout


def test_a_script_fails_until_only_rounding_is_left(report, tmp_path):
    folder = write_reproductions(report, tmp_path, 60, dry_run=False)[ODD]
    code, said = reproduce(folder)
    assert code == 1
    assert all(fact in said for fact in (ascii(ODD), f"numpy {np.__version__}", "onnxruntime 1.", "198"))

    (folder / "test_data_set_0/output_0.pb").write_bytes(tensor(np.float32([100, 6e-5, 200])))
    assert reproduce(folder)[0] == 0


@pytest.mark.parametrize("test", ["test_noise", "test_sequence"])
def test_each_failure_shows_its_difference(report, tmp_path, test):
    folders = write_reproductions(report, tmp_path, 60, dry_run=False)
    code, said = reproduce(folders[test])
    assert (code, "Mismatched elements" in said, "test_abs" in folders) == (1, True, False)


def test_a_script_does_not_run_on_the_cpu_in_place_of_its_provider(report, tmp_path):
    on_gpu = replace(report, tested=report.tested.model_copy(update={"provider": "CUDAExecutionProvider"}))
    code, said = reproduce(write_reproductions(on_gpu, tmp_path, 60, dry_run=False)["test_noise"])
    assert (code, "cannot use CUDAExecutionProvider" in said) == (1, True)


def test_a_dry_run_writes_nothing(report, tmp_path):
    assert write_reproductions(report, tmp_path / "new", 60, dry_run=True)
    assert not (tmp_path / "new").exists()


def test_an_edited_folder_is_kept_and_an_intact_one_is_reused(tmp_path):
    files = {SCRIPT: b"ours"}
    first = place(tmp_path, "test_a", files)
    assert place(tmp_path, "test_a", files) == first
    (first / SCRIPT).write_bytes(b"theirs")
    assert place(tmp_path, "test_a", files) == tmp_path / "test_a.2"
    assert (first / SCRIPT).read_bytes() == b"theirs"


def test_names_are_safe_as_paths():
    names = {"test_axis_-1": "test_axis_-1", "..": "test___", "NUL": "test_NUL", "test_a\\b:c": "test_a_b_c"}
    assert {name: safe_name(name) for name in names} == names


def test_a_file_in_the_way_is_refused(tmp_path):
    (tmp_path / "notes").touch()
    with pytest.raises(UsageError, match="not a folder"):
        require_folder(tmp_path / "notes" / "below")


def test_a_disk_error_hides_no_result_and_leaves_no_half_folder(tmp_path, monkeypatch):
    def fill_the_disk(folder, _):
        (folder / "model.onnx").touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("orchestrator.tracing.repro.write_files", fill_the_disk)
    onnx = repos.init(tmp_path / "onnx")
    repos.onnx_release(onnx, "1.12.0", in_onnx(abs_case(y=X)))

    run = integrate("conformance", "1.12.0", "--upstream", onnx, "--repro", "bugs", "--json", expect=2)

    assert [(result["test"], result["outcome"]) for result in run.json["results"]] == [("test_abs", "fail")]
    assert "No space left" in run.json["error"]["cause"]
    assert "test_abs" in run.stderr
    assert not list((tmp_path / "bugs").iterdir())
