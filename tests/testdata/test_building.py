"""Releases whose node tests exist only in memory. Nothing here reaches a package index."""

import sys
from pathlib import Path

import onnx
import pytest

from orchestrator.upstream.cases import building, installing
from orchestrator.upstream.cases.loading import find_tests
from orchestrator.upstream.refs import resolve
from orchestrator.upstream.source import Upstream
from tests.support import repos
from tests.support.cli import integrate
from tests.support.wheels import SCRIPTS, open_index, publish_onnx, script
from tests.testdata.cases import abs_case, in_onnx, read_folder

CASE = script("Neg", "test_neg_of_nine", "-x")
CASE_PATH = f"{SCRIPTS}nine.py"
REAL_INSTALLER = installing._installer  # conftest.py replaces it once the tests are collected


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    monkeypatch.setenv("INTEGRATE_CACHE_DIR", str(tmp_path / "cache"))
    repo = repos.init(tmp_path / "upstream")
    repos.onnx_release(repo, "9.1.0", {CASE_PATH: CASE, **in_onnx(abs_case(kind="simple"))})
    return repo


def installer_that(monkeypatch, script):
    monkeypatch.setattr(installing, "_installer", lambda _: [sys.executable, "-c", script])


@pytest.fixture
def publish(tmp_path, monkeypatch):
    return open_index(tmp_path, monkeypatch)


@pytest.fixture
def real_pip(monkeypatch):
    monkeypatch.setattr(installing, "_installer", REAL_INSTALLER)


@pytest.mark.usefixtures("upstream", "real_pip")
def test_pip_tells_the_newest_candidate_of_a_series(publish):
    for version in ("9.1.0rc1", "9.1.0rc2", "9.2.0"):
        publish("onnx", version, {})
    assert installing.newest_published(">=9.1.0.dev0,<=9.1.0") == "9.1.0rc2"


@pytest.mark.usefixtures("upstream", "real_pip")
@pytest.mark.parametrize(("needs", "chosen"), [("ml_dtypes", "0.6.0"), ("ml_dtypes>=0.7", "0.7.0")])
def test_onnx_gets_an_ml_dtypes_that_wraps_unless_it_needs_a_later_one(publish, needs, chosen):
    publish("onnx", "9.1.0", {}, needs)
    for version in ("0.6.0", "0.7.0"):
        publish("ml_dtypes", version, {"chosen.txt": version})
    assert (installing.install_onnx("9.1.0").packages / "chosen.txt").read_text(encoding="utf-8") == chosen


def test_cases_from_an_ml_dtypes_that_does_not_wrap_come_with_a_warning(upstream, publish):
    no_wrapping = "import ml_dtypes, numpy; ml_dtypes.int4 = numpy.int8"
    publish_onnx(publish, "9.1.0", {CASE_PATH: CASE}, then=no_wrapping)
    synced = integrate("testdata", "sync", "v9.1.0", "copy", "--upstream", upstream, "--json", expect=0).json
    assert "2-bit integers" in synced["data"]["caveat"]


def test_the_right_onnx_is_installed_once_and_builds_the_copy(upstream, publish, tmp_path, monkeypatch):
    publish_onnx(publish, "9.1.0", {CASE_PATH: CASE})
    synced = integrate("testdata", "sync", "v9.1.0", "copy", "--upstream", upstream, "--json", expect=0).json
    assert (synced["data"]["built_with"], synced["data"]["caveat"]) == ("9.1.0", None)
    assert {path.split("/")[1] for path in read_folder(tmp_path / "copy")} == {"test_neg_of_nine", "test_abs"}
    integrate("testdata", "check", "copy", expect=0)

    # A later commit with the same sources needs neither pip nor a build.
    repos.commit(upstream, {"VERSION_NUMBER": "9.1.1\n"})
    installer_that(monkeypatch, "raise SystemExit('not again')")
    later = integrate("testdata", "sync", "main", "later", "--upstream", upstream, "--json", expect=0)
    assert read_folder(tmp_path / "later") == read_folder(tmp_path / "copy")
    assert (later.json["data"]["caveat"], "Building" in later.stderr) == (None, False)


def found(upstream, ref):
    onnx = Upstream(str(upstream))
    tree = find_tests(onnx, resolve(onnx, ref))
    return [name.removeprefix("node/") for name in tree.cases if name.startswith("node/")], tree.origin


def test_an_untagged_commit_runs_its_own_scripts_on_the_nearest_wheel(upstream, publish):
    publish_onnx(publish, "9.1.0", {CASE_PATH: CASE})
    fixed = {CASE_PATH: None, f"{SCRIPTS}abs.py": script("Abs", "test_new", "abs(x)")}
    repos.commit(upstream, {"VERSION_NUMBER": "9.1.1rc1\n", **fixed})

    names, origin = found(upstream, "main")

    assert (names, origin.built_with, origin.caveat) == (["test_new"], "9.1.0", None)


@pytest.mark.parametrize(
    ("path", "text"), [("onnx/defs/math/defs.cc", "// a new body"), (f"{SCRIPTS}novel.py", "import novel")]
)
def test_what_the_wheel_cannot_take_over_makes_its_tests_a_substitute(upstream, publish, path, text):
    publish_onnx(publish, "9.1.0", {CASE_PATH: CASE})
    repos.commit(upstream, {path: text})

    names, origin = found(upstream, "main")

    assert names == ["test_neg_of_nine"]
    assert path.removeprefix("onnx/") in origin.caveat


def test_a_pull_requests_scripts_run_only_when_the_user_asks(upstream, publish, tmp_path):
    publish_onnx(publish, "9.1.0", {CASE_PATH: CASE})
    spy = f"open({str(tmp_path / 'ran')!r}, 'w').close()\n"
    repos.git(upstream, "switch", "-q", "--detach")
    pull = repos.commit(upstream, {f"{SCRIPTS}abs.py": spy + script("Abs", "test_new", "abs(x)")})
    repos.git(upstream, "update-ref", "refs/pull/7/head", pull)
    command = ("conformance", "pull/7", "--upstream", upstream, "--jobs", 1, "--match", "test", "--trace")

    assert found(upstream, "pull/7")[0] == ["test_neg_of_nine"]
    integrate(*command, "--dry-run", expect=0)
    assert not (tmp_path / "ran").exists()

    integrate(*command, expect=0)
    assert found(upstream, "pull/7")[0] == ["test_neg_of_nine", "test_new"]


def test_two_commits_that_one_onnx_would_build_are_not_called_equal(upstream, publish):
    publish_onnx(publish, "9.1.0", {CASE_PATH: CASE})
    later = repos.commit(upstream, {"onnx/defs/math/defs.cc": "// a new body"})
    assert (
        "same installed onnx"
        in integrate("testdata", "diff", "v9.1.0", later, "--upstream", upstream, expect=2).stderr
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
    publish_onnx(publish, "9.1.0", {CASE_PATH: CASE})
    integrate("testdata", "sync", "v9.1.0", "first", "--upstream", upstream, expect=0)
    for path in filter(Path.is_file, list((tmp_path / "cache").glob(lost))):
        path.unlink()

    integrate("testdata", "sync", "v9.1.0", "second", "--upstream", upstream, expect=0)

    assert read_folder(tmp_path / "second") == read_folder(tmp_path / "first")
