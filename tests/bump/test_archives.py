import hashlib
import os
import subprocess

import pytest

from orchestrator.upstream import git_archives
from tests.bump.sample_project import DEPS, PORTFILE, needs_gnu_gzip
from tests.fakes.server import FakeService, Fault, Reply, route
from tests.support.cli import integrate
from tests.support.repos import git


class Archives(FakeService):
    def __init__(self, onnx):
        super().__init__()
        self.onnx = onnx

    def content(self, ref, form):
        command = ["git", "archive", f"--format={form}", "--prefix=served/", ref]
        return subprocess.run(command, cwd=self.onnx, capture_output=True, check=True).stdout

    @route("GET", r"/archive/(?P<ref>.+?)\.(?P<form>zip|tar\.gz)")
    def archive(self, request, ref, form):
        return Reply(self.content(ref, form))


@pytest.fixture
def server(full_project, monkeypatch, tmp_path):
    """The submodule's URL leads to the sample onnx, and archives come from this machine."""
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{full_project.onnx.as_posix()}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "https://github.com/onnx/onnx.git")
    monkeypatch.setenv("INTEGRATE_CACHE_DIR", str(tmp_path / "cache"))
    full_project.release()
    with Archives(full_project.onnx) as archives:
        monkeypatch.setenv("INTEGRATE_ARCHIVE_URL", archives.url)
        yield archives


def bump_online(project, expect):
    return integrate("bump", "rel-1.16.0", "--repo", project.repo, "--json", expect=expect).json


def test_hashes_come_from_the_download_which_is_retried_and_not_repeated(full_project, server):
    server.fail("archive", Fault(cut=True))
    server.fail("archive", Fault(Reply(status=503)))

    assert bump_online(full_project, 0)["notes"] == []
    bump_online(full_project, 0)

    assert hashlib.sha1(server.content("v1.16.0", "zip")).hexdigest() in full_project.read(DEPS)
    assert hashlib.sha512(server.content("v1.16.0", "tar.gz")).hexdigest() in full_project.read(PORTFILE)
    paths = [request.path.removeprefix("/archive/refs/tags/") for request in server.requests]
    assert paths == ["v1.16.0.zip"] * 3 + ["v1.16.0.tar.gz"]


@pytest.mark.parametrize("form", ["zip", "tar.gz"])
def test_a_failed_download_changes_nothing(full_project, server, form):
    before = full_project.everything()
    for reply, cause in (
        (Reply(status=404), "HTTP 404"),
        (None, "ConnectionError"),
        (Reply(b"<html>Sign in</html>"), "did not answer with an archive"),
        (Reply(server.content("v1.16.0", form)[:200]), "cut short"),
        (Reply(server.content("v1.15.0", form)), f"holds commit {full_project.pinned}"),
    ):
        server.faults = lambda request, reply=reply: Fault(reply) if request.path.endswith(form) else None

        assert cause in bump_online(full_project, 3)["error"]["cause"]
        assert full_project.everything() == before


@needs_gnu_gzip
def test_the_users_git_settings_do_not_change_an_archive_hash(full_project, monkeypatch, tmp_path):
    full_project.release()
    plain = full_project.bump("rel-1.16.0", "--dry-run")["diff"]
    settings = tmp_path / "gitconfig"
    settings.write_text("[core]\nbigFileThreshold = 1\neol = crlf\n[tar]\numask = 077\n", encoding="utf-8")
    git(full_project.onnx, "config", "core.autocrlf", "true")
    (full_project.onnx / ".git/info/attributes").write_text("*.cc export-ignore\n", encoding="utf-8")
    for name, value in {
        "GIT_CONFIG_GLOBAL": str(settings),
        "TZ": "JST-9",
        "TZDIR": os.devnull,
        "GZIP": "-1",
    }.items():
        monkeypatch.setenv(name, value)

    assert full_project.bump("rel-1.16.0", "--dry-run")["diff"] == plain


@pytest.mark.parametrize("compressor", ["gzip -cn -1", "no-such-gzip"])
def test_a_machine_that_compresses_differently_writes_no_hash(full_project, monkeypatch, compressor):
    full_project.release()
    monkeypatch.setattr(git_archives, "_SETTINGS", ("-c", f"tar.tar.gz.command={compressor}"))
    before = full_project.head

    assert "GNU gzip" in full_project.bump(expect=2)["error"]["cause"]
    assert full_project.head == before
