"""What REF can be, and where onnx is read from."""

import pytest

from orchestrator.errors import ServiceError, UsageError
from orchestrator.upstream.refs import resolve
from orchestrator.upstream.source import Upstream
from tests.support import repos
from tests.support.cached_onnx import cached


@pytest.fixture(scope="module")
def onnx(tmp_path_factory):
    onnx = repos.init(tmp_path_factory.mktemp("refs") / "onnx")
    repos.onnx_release(onnx, "1.12.0")
    repos.commit(onnx, {"fix": ""})
    repos.git(onnx, "branch", "rel-1.12.1")
    repos.onnx_release(onnx, "1.13.0rc1", tag=False)
    repos.git(onnx, "branch", "maria/try+it")
    repos.git(onnx, "switch", "-q", "--detach")
    repos.git(onnx, "update-ref", "refs/pull/7/head", repos.commit(onnx, {"proposal": ""}))
    repos.git(onnx, "switch", "-q", "main")
    return onnx


@pytest.fixture(params=["in place", "as a clone", "through the cache"])
def upstream(request, onnx, tmp_path, monkeypatch):
    if request.param == "in place":
        return Upstream(str(onnx))
    if request.param == "as a clone":
        repos.git(
            tmp_path, "clone", "-q", "-c", "remote.origin.fetch=+refs/pull/*:refs/pull/*", str(onnx), "clone"
        )
        return Upstream("clone")
    return cached(onnx, tmp_path, monkeypatch)


def test_each_form_of_ref_resolves(upstream, onnx):
    candidate = repos.git(onnx, "rev-parse", "rel-1.13.0")
    for refs, revision, release, version, tag in (
        (
            ["rel-1.12.0", "v1.12.0", " 1.12.0 ", "1.12", "origin/rel-1.12.0"],
            "v1.12.0",
            "1.12.0",
            "1.12.0",
            "v1.12.0",
        ),
        (["rel-1.12.1", "1.12.1"], "rel-1.12.1", "1.12.1", "1.12.1", None),
        (["1.13.0", candidate, candidate[:9].upper()], candidate, "1.13.0", "1.13.0rc1", None),
        (["pull/7", "refs/pull/7/head"], "refs/pull/7/head", "pull-7", "1.13.0rc1", None),
        (["maria/try+it"], candidate, "maria-try-it", "1.13.0rc1", None),
    ):
        for ref in refs:
            target = resolve(upstream, ref)
            assert (target.commit, target.release, target.version, target.tag) == (
                repos.git(onnx, "rev-parse", revision), release, version, tag,
            )  # fmt: skip


@pytest.mark.parametrize(
    "ref", ["--upload-pack=x", "HEAD~1", "rel-1.12.0^", "pull/8", "", "f" * 40, "v1.13.0"]
)
def test_an_unknown_ref_is_refused(upstream, ref):
    with pytest.raises(UsageError, match=r"no branch|no pull request"):
        resolve(upstream, ref)


def test_a_pinned_commit_that_only_a_pull_ref_reaches_is_fetched(onnx, tmp_path, monkeypatch):
    commit = repos.git(onnx, "rev-parse", "refs/pull/7/head")

    assert cached(onnx, tmp_path, monkeypatch).snapshot(commit).exists("proposal")


def test_an_unreachable_url_is_a_service_error(tmp_path, monkeypatch):
    with pytest.raises(ServiceError, match="local clone"):
        resolve(cached(tmp_path / "gone", tmp_path, monkeypatch), "rel-1.12.0")


def test_an_uninitialised_submodule_is_not_taken_for_onnx(tmp_path):
    checkout = repos.checkout(tmp_path / "runtime", "a" * 40)

    with pytest.raises(UsageError, match="not a git repository"):
        Upstream(str(checkout / repos.SUBMODULE))


def test_a_cached_commit_that_has_since_been_tagged_is_a_release(tmp_path, monkeypatch):
    onnx = repos.init(tmp_path / "onnx")
    commit = repos.onnx_release(onnx, "1.13.0", tag=False)
    assert resolve(cached(onnx, tmp_path, monkeypatch), commit).tag is None

    repos.git(onnx, "tag", "v1.13.0")

    assert resolve(cached(onnx, tmp_path, monkeypatch), commit).tag == "v1.13.0"
