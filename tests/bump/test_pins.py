import codecs
import hashlib
import os
import subprocess

import pytest

from tests.bump.sample_project import (
    CAP,
    CGMANIFEST,
    DEPS,
    MANIFEST,
    NESTED_ONNX,
    PORTFILE,
    REQUIREMENTS,
    needs_gnu_gzip,
    schema_header,
    todo_ids,
)
from tests.support.cli import integrate
from tests.support.repos import SUBMODULE, checkout, commit, git

CI = "tools/ci_build/github"


def github_hashes(onnx, ref):
    """The recipe that reproduces GitHub's archives, done by hand."""

    def archive(form):
        command = ["git", "archive", f"--format={form}", f"--prefix=onnx-{ref.removeprefix('v')}/", ref]
        env = {**os.environ, "TZ": "PST8PDT,M3.2.0,M11.1.0"}
        return subprocess.run(command, cwd=onnx, env=env, capture_output=True, check=True).stdout

    tarball = subprocess.run(["gzip", "-cn"], input=archive("tar"), capture_output=True, check=True).stdout
    return hashlib.sha1(archive("zip")).hexdigest(), hashlib.sha512(tarball).hexdigest()


@needs_gnu_gzip
def test_a_candidate_is_pinned_by_its_hash_and_the_release_by_its_tag(full_project):
    project = full_project
    other_dependency = project.read(DEPS).splitlines()[2]
    candidate = project.release("1.16.0rc1", {"onnx/defs/schema.h": schema_header(21)}, tag=False)

    result = project.bump()

    sha1, sha512 = github_hashes(project.onnx, candidate)
    assert (result["from"]["version"], result["to"]["version"]) == ("1.15.0", "1.16.0rc1")
    assert git(project.repo, "branch", "--show-current") == result["branch"] == "integrate/onnx-1.16.0"
    assert result["changed"] == sorted([CAP, CGMANIFEST, DEPS, MANIFEST, PORTFILE, SUBMODULE])
    assert project.pinned == candidate
    assert project.read(DEPS).splitlines()[1:] == [
        f"onnx;https://github.com/onnx/onnx/archive/{candidate}.zip;{sha1}",
        other_dependency,
    ]
    assert f"REF {candidate}  # or a commit\n    SHA512 {sha512}\n" in project.read(PORTFILE)
    assert '"version-semver": "1.16.0",\n  "port-version": 0\n' in project.read(MANIFEST)
    assert candidate in project.read(CGMANIFEST) and NESTED_ONNX in project.read(CGMANIFEST)
    assert "Opset = 21;" in project.read(CAP)
    assert todo_ids(result) == ["pins-await-release", f"vcpkg-asset-{candidate[:10]}"]
    assert f"archive/{candidate}.tar.gz -s {sha512} " in result["todo"][1]["command"]
    assert "local clone" in result["notes"][0]
    project.run("check")

    project.release("1.16.0")
    result = project.bump()

    sha1, sha512 = github_hashes(project.onnx, "v1.16.0")
    assert f"/archive/refs/tags/v1.16.0.zip;{sha1}\n" in project.read(DEPS)
    assert f'REF "v${{VERSION}}"  # or a commit\n    SHA512 {sha512}\n' in project.read(PORTFILE)
    assert project.read(REQUIREMENTS) == 'numpy\nonnx==1.16.0; python_version < "3.14"  # keep in step\n'
    assert todo_ids(result) == ["vcpkg-asset-v1.16.0"]
    project.run("check")


@needs_gnu_gzip
def test_a_tag_that_onnx_moved_gets_new_hashes(full_project):
    project = full_project
    project.release()
    project.bump()
    git(project.onnx, "tag", "-f", "v1.16.0", commit(project.onnx, {"late": "fix"}))

    project.bump("v1.16.0")

    sha1, sha512 = github_hashes(project.onnx, "v1.16.0")
    assert sha1 in project.read(DEPS) and sha512 in project.read(PORTFILE)


def test_only_the_value_changes_however_a_file_was_saved(project):
    def saved(version):
        return {
            f"{CI}/crlf/requirements.txt": f"numpy\r\nonnx=={version}\r\n".encode(),
            f"{CI}/cr/requirements.txt": f"# tools\ronnx=={version}\r".encode(),
            f"{CI}/bom/requirements.txt": codecs.BOM_UTF8 + f"onnx=={version}".encode(),
            f"{CI}/utf16/requirements.txt": f"onnx=={version}\r\n".encode("utf-16"),
            f"{CI}/ansi/requirements.txt": f"# déjà vu\nonnx=={version}\n".encode("cp1252"),
            f"{CI}/spaced/requirements-dev.txt": f"  ONNX[reference] == {version}  \n".encode(),
            f"{CI}/windows/setup.ps1": f"pip install onnx=={version}\r\n".encode("utf-16"),
            ".github/workflows/mac.yml": f'run: pip install "onnx=={version}" tf2onnx==1.15.0\n'.encode(),
        }

    commit(project.repo, saved("1.15.0"))
    project.release()

    project.bump()

    assert {path: (project.repo / path).read_bytes() for path in saved("")} == saved("1.16.0")


def test_what_only_looks_like_a_pin_stays_and_is_listed(project):
    examples = "onnxruntime/python/tools/models"
    staying = {
        f"{CI}/floor/requirements.txt": "onnx>=1.15\n# onnx==1.15.0\nonnx-weekly==1.15.0\ntf2onnx==1.15.0\n",
        f"{CI}/ceiling/requirements.txt": "onnx==1.15.*\n",
        f"{CI}/linux/tvm/requirements.txt": "onnx==1.15.0\n",
        f"{examples}/frozen/requirements.txt": "onnx==1.14.0\n",
        "docs/Updating.md": "Run `pip install onnx==1.15.0`.\n",
    }
    two_platforms = 'onnx==1.12.0; python_version < "3.8"\nonnx=={}; python_version >= "3.8"\n'
    commit(project.repo, {**staying, f"{examples}/live/requirements.txt": two_platforms.format("1.15.0")})
    project.release()

    result = project.bump()

    assert {path: project.read(path) for path in staying} == staying
    assert project.read(f"{examples}/live/requirements.txt") == two_platforms.format("1.16.0")
    reasons = {miss["path"]: miss["reason"] for miss in result["near_misses"]}
    key_words = {
        CGMANIFEST: "onnx-tensorrt/third_party/onnx",
        "docs/Updating.md": "no pin",
        f"{examples}/frozen/requirements.txt": "frozen",
        f"{examples}/live/requirements.txt": "fallback",
        f"{CI}/ceiling/requirements.txt": "shuts out 1.16.0",
        f"{CI}/floor/requirements.txt": "range",
        f"{CI}/linux/tvm/requirements.txt": "excluded",
    }
    assert reasons.keys() == key_words.keys()
    assert [path for path, words in key_words.items() if words not in reasons[path]] == []
    assert "shuts out" not in reasons[f"{CI}/floor/requirements.txt"]


def test_pins_that_an_earlier_bump_left_behind_catch_up(project):
    from_git = "git+http://github.com/onnx/onnx.git@{}#egg=onnx\n"
    commit(
        project.repo, {REQUIREMENTS: "onnx==1.9\n", f"{CI}/requirements.txt": from_git.format("rel-1.14.1")}
    )
    new = project.release("1.16.0rc1", tag=False)
    project.bump()
    assert project.read(f"{CI}/requirements.txt") == from_git.format(new)

    new = project.release()
    project.bump()

    assert project.read(REQUIREMENTS) == "onnx==1.16.0\n"
    assert project.read(f"{CI}/requirements.txt") == from_git.format(new)


@pytest.mark.parametrize(
    ("policy", "requirement"),
    [("rc", "onnx==1.16.0rc2;"), ("git", "onnx@git+https://github.com/onnx/onnx.git@{commit} ;")],
)
def test_a_playbook_can_ask_for_an_rc_version_or_a_git_url(project, policy, requirement):
    playbook = project.playbook(f'[bump]\nuntagged = "{policy}"\n')
    candidate = project.release("1.16.0rc2", tag=False)

    assert todo_ids(project.bump("rel-1.16.0", *playbook)) == []
    assert requirement.format(commit=candidate) in project.read(REQUIREMENTS)

    project.release()
    project.bump("rel-1.16.0", *playbook)
    assert project.read(REQUIREMENTS).replace(" ;", ";").startswith("numpy\nonnx==1.16.0; python_version")


def test_a_requirement_with_wheel_hashes_becomes_a_to_do(project):
    locked = "onnx==1.15.0 \\\n    --hash=sha256:0123\n"
    commit(project.repo, {REQUIREMENTS: locked})
    project.release()

    assert todo_ids(project.bump()) == [f"move-pin-{REQUIREMENTS}"]
    assert project.read(REQUIREMENTS) == locked


def test_a_url_is_not_moved_away_from_a_hash_that_would_go_stale(project):
    hash_first = f"onnx;{'a' * 40};https://github.com/onnx/onnx/archive/refs/tags/v1.15.0.zip\n"
    commit(project.repo, {DEPS: hash_first})
    project.release()

    assert todo_ids(project.bump()) == [f"move-pin-{DEPS}"]
    assert project.read(DEPS) == hash_first


def test_a_cap_is_never_lowered(project):
    commit(project.repo, {CAP: "constexpr int64_t kMaxSupportedOpset = 30;\n"})
    project.release(files={"onnx/defs/schema.h": schema_header(21)})

    assert CAP not in project.bump()["changed"]


@pytest.mark.parametrize("version", ["1.15.0", "1.15.1"])
def test_a_cap_that_lags_stays_where_the_bump_brings_no_new_opset(project, version):
    commit(project.repo, {CAP: "constexpr int64_t kMaxSupportedOpset = 19;\n"})
    project.release("1.15.1")

    result = project.bump(version)

    assert CAP not in result["changed"]
    assert "no new opset" in {miss["path"]: miss["reason"] for miss in result["near_misses"]}[CAP]


def test_a_cap_that_lags_rises_with_a_new_opset_and_that_is_pointed_out(project):
    commit(project.repo, {CAP: "constexpr int64_t kMaxSupportedOpset = 19;\n"})
    project.release(files={"onnx/defs/schema.h": schema_header(21)})

    result = project.bump()

    assert "Opset = 21;" in project.read(CAP)
    assert f"opset 20: {CAP} (19)" in result["notes"][0]


def test_onnx_mlir_is_recognised_and_bumped(project, tmp_path):
    def files(version, opset):
        return {
            "requirements.txt": f"onnx=={version}\n",
            "utils/gen_onnx_mlir.py": f'current_onnx_version = "{version}"\n',
            "utils/pre-onnx-mlir.py": f"current_onnx_opset = {opset}\n",
            "src/Dialect/ONNX/ONNXOps.hpp": f"static constexpr int CURRENT_ONNX_OPSET = {opset};\n",
        }

    project.repo = checkout(tmp_path / "mlir", project.pinned, files("1.15.0", 20), "third_party/onnx")
    project.release(files={"onnx/defs/schema.h": schema_header(21)})

    assert todo_ids(project.bump()) == ["op-definitions", "dialect-docs"]
    assert {path: project.read(path) for path in files("", 0)} == files("1.16.0", 21)
    project.run("check")


@needs_gnu_gzip
def test_a_third_project_needs_only_a_playbook(project, tmp_path):
    cmake = "URL https://github.com/onnx/onnx/archive/{}.tar.gz\n  URL_HASH SHA512={}\n"
    bazel = 'ONNX_COMMIT = "{}"\nONNX_SHA1 = "{}"\n'
    files = {
        "deps.cmake": cmake.format("v1.15.0", "0" * 128),
        "onnx.bzl": bazel.format(project.pinned, "0" * 40),
    }
    repo = checkout(tmp_path / "third", project.pinned, files, "deps/onnx")
    (tmp_path / "third.toml").write_text(
        'submodule = "deps/onnx"\n'
        '[bump.pins.cmake]\nkind = "archive"\nfiles = ["*.cmake"]\n'
        '[bump.pins.bazel]\nkind = "pattern"\nfiles = ["onnx.bzl"]\n'
        """pattern = 'COMMIT = "(?P<commit>\\w+)"\\s+ONNX_SHA1 = "(?P<zip_sha1>\\w+)"'\n""",
        encoding="utf-8",
    )
    new = project.release()

    integrate(
        "bump", "1.16.0", "--repo", repo, "--upstream", project.onnx, "--playbook", "third.toml", expect=0
    )

    project.repo = repo
    assert project.read("deps.cmake") == cmake.format("v1.16.0", github_hashes(project.onnx, "v1.16.0")[1])
    assert project.read("onnx.bzl") == bazel.format(new, github_hashes(project.onnx, new)[0])
