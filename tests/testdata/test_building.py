"""Releases whose node tests exist only in memory. Nothing here reaches a package index."""

import sys
import zipfile
from pathlib import Path

import onnx
import pytest

from orchestrator.upstream.cases import building, installing
from tests.support import repos
from tests.support.cli import integrate
from tests.testdata.cases import abs_case, in_onnx, read_folder

# An "onnx 9.1.0": the real package under another version, with one case of its own.
PACKAGE = """
import pathlib, sys
here = pathlib.Path(__file__).parent
sys.path.remove(str(here.parent))
del sys.modules["onnx"]
import onnx.backend.test.case.node
onnx.__version__, onnx.__file__ = "9.1.0", __file__
onnx.backend.test.case.node.__path__ = [str(here / "backend/test/case/node")]
"""
CASE = """
import numpy as np, onnx
from onnx.backend.test.case.node import expect
x = np.float32([-1, 2])
expect(onnx.helper.make_node("Neg", ["x"], ["y"]), [x], [-x], name="test_neg_of_nine")
"""
CASE_PATH = "onnx/backend/test/case/node/nine.py"


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    monkeypatch.setenv("INTEGRATE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(building, "_MAX_BUILDERS", 1)
    repo = repos.init(tmp_path / "upstream")
    repos.onnx_release(repo, "9.1.0", {CASE_PATH: CASE, **in_onnx(abs_case(kind="simple"))})
    repos.commit(repo, {CASE_PATH: f"{CASE}# and more\n"})
    return repo


def installer_that(monkeypatch, script):
    monkeypatch.setattr(installing, "_installer", lambda _: [sys.executable, "-c", script])


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Puts a wheel into the only place that pip and uv look in."""
    (tmp_path / "wheels").mkdir()
    for tool in ("PIP", "UV"):
        monkeypatch.setenv(f"{tool}_FIND_LINKS", str(tmp_path / "wheels"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("UV_OFFLINE", "1")

    def write_wheel(name, version, files, needs=None):
        requirement = f"Requires-Dist: {needs}\n" if needs else ""
        about = {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requirement}",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }
        with zipfile.ZipFile(tmp_path / "wheels" / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)
            for path, text in about.items():
                wheel.writestr(f"{name}-{version}.dist-info/{path}", text)

    return write_wheel


@pytest.mark.usefixtures("upstream")
@pytest.mark.parametrize(("needs", "chosen"), [("ml_dtypes", "0.6.0"), ("ml_dtypes>=0.7", "0.7.0")])
def test_onnx_gets_an_ml_dtypes_that_wraps_unless_it_needs_a_later_one(publish, needs, chosen):
    publish("onnx", "9.1.0", {}, needs)
    for version in ("0.6.0", "0.7.0"):
        publish("ml_dtypes", version, {"chosen.txt": version})
    assert (installing.install_onnx("9.1.0").packages / "chosen.txt").read_text(encoding="utf-8") == chosen


def test_cases_from_an_ml_dtypes_that_does_not_wrap_come_with_a_warning(upstream, publish):
    no_wrapping = "import ml_dtypes, numpy; ml_dtypes.int4 = numpy.int8"
    publish("onnx", "9.1.0", {"onnx/__init__.py": PACKAGE + no_wrapping, CASE_PATH: CASE})
    synced = integrate("testdata", "sync", "v9.1.0", "copy", "--upstream", upstream, "--json", expect=0).json
    assert "4- and 2-bit integers may hold wrong data" in synced["data"]["caveat"]


def test_the_right_onnx_is_installed_once_and_builds_the_copy(upstream, publish, tmp_path, monkeypatch):
    publish("onnx", "9.1.0", {"onnx/__init__.py": PACKAGE, CASE_PATH: CASE})
    synced = integrate("testdata", "sync", "v9.1.0", "copy", "--upstream", upstream, "--json", expect=0).json
    assert (synced["data"]["built_with"], synced["data"]["caveat"]) == ("9.1.0", None)
    assert {path.split("/")[1] for path in read_folder(tmp_path / "copy")} == {"test_neg_of_nine", "test_abs"}
    integrate("testdata", "check", "copy", expect=0)

    # A later commit of the same version gets the cached cases, and is told that they are not its own.
    installer_that(monkeypatch, "raise SystemExit('not again')")
    later = integrate("conformance", "main", "--upstream", upstream, "--match", "neg", "--json", expect=0)
    assert [(each["test"], each["outcome"]) for each in later.json["results"]] == [
        ("test_neg_of_nine", "pass")
    ]
    assert "not exactly those of" in later.json["data"]["caveat"]
    assert "Building" not in later.stderr


def test_two_commits_that_one_onnx_would_build_are_not_called_equal(tmp_path):
    repo = repos.init(tmp_path / "upstream")
    first = repos.onnx_release(repo, onnx.__version__)
    second = repos.commit(repo, {CASE_PATH: CASE})
    assert (
        "no change between them could show"
        in integrate("testdata", "diff", first, second, "--upstream", repo, expect=2).stderr
    )


def test_another_version_is_never_passed_off_as_the_one_asked_for(upstream, tmp_path):
    arguments = ("9.1.0", "copy", "--upstream", upstream, "--onnx-python", sys.executable)
    assert (
        f"has onnx {onnx.__version__}, which cannot"
        in integrate("testdata", "sync", *arguments, expect=2).stderr
    )
    assert not (tmp_path / "copy").exists()


@pytest.mark.parametrize(
    ("before", "code", "cause"),
    [
        ("", 2, "cannot be installed"),
        ("WARNING: Retrying (Retry(total=0)) after a reset", 3, "Cannot download"),
    ],
)
def test_an_unpublished_onnx_and_a_dead_network_are_told_apart(upstream, monkeypatch, before, code, cause):
    installer_that(
        monkeypatch, f"print({before!r}, flush=True); raise SystemExit('ERROR: No matching distribution')"
    )
    error = integrate(
        "testdata", "sync", "9.1.0", "copy", "--upstream", upstream, "--json", expect=code
    ).json["error"]
    assert cause in error["cause"]
    assert "--onnx-python" in error["next_step"]


def test_chosen_ops_of_the_installed_onnx_are_written_with_their_expanded_tests(tmp_path):
    names = building.write_installed_cases(tmp_path / "data", ["Abs", "HardSwish"])
    assert names == ["test_abs", "test_hardswish", "test_hardswish_expanded"]
    integrate("testdata", "check", "data", expect=0)


@pytest.mark.parametrize("lost", ["**/*", "**/nine.py"])
def test_a_cache_that_a_cleaner_has_been_through_is_made_again(upstream, publish, tmp_path, lost):
    publish("onnx", "9.1.0", {"onnx/__init__.py": PACKAGE, CASE_PATH: CASE})
    integrate("testdata", "sync", "v9.1.0", "first", "--upstream", upstream, expect=0)
    for path in filter(Path.is_file, list((tmp_path / "cache").glob(lost))):
        path.unlink()

    integrate("testdata", "sync", "v9.1.0", "second", "--upstream", upstream, expect=0)

    assert read_folder(tmp_path / "second") == read_folder(tmp_path / "first")
