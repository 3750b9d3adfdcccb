"""A small onnx, and a runtime that pins it in every way that ONNX Runtime has."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.cli import integrate
from tests.support.disks import copy_folder
from tests.support.repos import SUBMODULE, checkout, commit, git, init, onnx_release

DEPS = "cmake/deps.txt"
PORTFILE = "cmake/vcpkg-ports/onnx/portfile.cmake"
MANIFEST = "cmake/vcpkg-ports/onnx/vcpkg.json"
CGMANIFEST = "cgmanifests/generated/cgmanifest.json"
REQUIREMENTS = "tools/ci_build/github/linux/python/requirements.txt"
CAP = "onnxruntime/core/optimizer/transpose_optimization/optimizer_api.h"
PATCH = "cmake/patches/onnx/onnx.patch"
COPY = "cmake/vcpkg-ports/onnx/binskim.patch"
NESTED_ONNX = "9" * 40


def numbered(name, **edits):
    """Forty lines, of which `at7="text"` replaces the seventh."""
    return "".join(edits.get(f"at{number}", f"{name} {number}") + "\n" for number in range(1, 41))


def schema_header(top, released=None):
    return (
        f"map_[ONNX_DOMAIN] = std::make_pair(1, {top});\n"
        f"last_release_version_map_[ONNX_DOMAIN] = {released or top};\n"
    )


def portfile(*patches):
    listed = "".join(f"        {name}\n" for name in patches)
    return (
        'vcpkg_from_github(\n    REPO onnx/onnx\n    REF "v${VERSION}"  # or a commit\n'
        f"    SHA512 {'b' * 128}\n    PATCHES\n{listed})\n"
    )


def listing_only(*patches):
    """A port that applies these patches, and pins nothing."""
    return portfile(*patches).replace("onnx/onnx", "other/thing")


def cgmanifest(pinned):
    def entry(commit_hash, place):
        source = {"commitHash": commit_hash, "repositoryUrl": "https://github.com/onnx/onnx.git"}
        return {"component": {"type": "git", "git": source, "comments": f"git submodule at {place}"}}

    entries = [entry(pinned, SUBMODULE), entry(NESTED_ONNX, "cmake/external/onnx-tensorrt/third_party/onnx")]
    return json.dumps({"Registrations": entries}, indent=2)


@dataclass
class SampleProject:
    onnx: Path
    repo: Path

    @classmethod
    def build(cls, folder):
        onnx = init(folder / "onnx")
        files = {
            "CMakeLists.txt": numbered("build"),
            "onnx/checker.cc": numbered("check"),
            "onnx/defs/schema.h": schema_header(20),
            "onnx/onnx.in.proto": "message Model { int64 ir_version = 1; }\n",
            "onnx/backend/test/data/node/test_abs/model.onnx": "abs",
        }
        old = onnx_release(onnx, "1.15.0", files)
        pins = {
            DEPS: "#Name;Url;SHA1\n"
            f"onnx;https://github.com/onnx/onnx/archive/refs/tags/v1.15.0.zip;{'a' * 40}\n"
            f"onnx_tensorrt;https://github.com/onnx/onnx-tensorrt/archive/{'c' * 40}.zip;{'d' * 40}\n",
            PORTFILE: portfile("binskim.patch"),
            MANIFEST: '{\n  "name": "onnx",\n  "version-semver": "1.15.0",\n  "port-version": 2\n}\n',
            CGMANIFEST: cgmanifest(old),
            REQUIREMENTS: 'numpy\nonnx==1.15.0; python_version < "3.14"  # keep in step\n',
            CAP: "constexpr int64_t kMaxSupportedOpset = 20;\n",
        }
        repo = checkout(folder / "runtime", old, pins)
        git(repo, "remote", "set-url", "origin", "../runtime.origin.git")  # which holds in a copy too
        return cls(onnx, repo)

    def copy_to(self, folder):
        copy_folder(self.onnx.parent, folder)
        return SampleProject(folder / "onnx", folder / "runtime")

    def release(self, version="1.16.0", files=None, *, tag=True):
        return onnx_release(self.onnx, version, files, tag=tag)

    def add_patch(self, files, paths=(PATCH, COPY)):
        """Commits the patch that would write these files into onnx as it is now."""
        commit(self.onnx, files)
        diff = subprocess.run(["git", "diff", "HEAD^"], cwd=self.onnx, capture_output=True, check=True).stdout
        git(self.onnx, "reset", "-q", "--hard", "HEAD^")
        commit(self.repo, dict.fromkeys(paths, diff), "Patch onnx")
        return diff

    def without_archives(self):
        """Saves making two archives in a test that is about something else."""
        commit(self.repo, {DEPS: None, PORTFILE: listing_only("binskim.patch")})
        return self

    def run(self, command, *arguments, expect=0):
        return integrate(command, *arguments, "--repo", self.repo, "--upstream", self.onnx, expect=expect)

    def bump(self, ref="rel-1.16.0", *arguments, expect=0):
        return self.run("bump", ref, "--json", *arguments, expect=expect).json

    def playbook(self, text):
        path = self.repo.parent / "mine.toml"
        path.write_text(f'extends = "onnxruntime"\n{text}', encoding="utf-8")
        return "--playbook", path

    def read(self, path):
        return (self.repo / path).read_text(encoding="utf-8")

    @property
    def head(self):
        return git(self.repo, "rev-parse", "HEAD")

    @property
    def pinned(self):
        return git(self.repo, "rev-parse", f"HEAD:{SUBMODULE}")

    def everything(self):
        """Every file of the checkout, those under .git too."""
        return {path: path.read_bytes() for path in self.repo.rglob("*") if path.is_file()}

    def patched(self, path, patch=PATCH):
        """A file of the pinned onnx, once git has applied the project's patch."""
        tree = self.repo.parent / "patched"
        if not tree.exists():
            git(self.repo.parent, "clone", "-q", str(self.onnx), str(tree))
            git(tree, "checkout", "-q", self.pinned)
            git(tree, "apply", str(self.repo / patch))
        return (tree / path).read_text(encoding="utf-8")


def todo_ids(result):
    return [todo["id"] for todo in result["todo"]]


def statuses(result):
    return {patch["path"]: patch["status"] for patch in result["patches"]}


def has_gnu(program):
    found = shutil.which(program)
    version = found and subprocess.run([found, "--version"], capture_output=True, check=False).stdout
    return bool(version) and b"Free Software Foundation" in version


needs_gnu_patch = pytest.mark.skipif(not has_gnu("patch"), reason="compares with GNU patch")
needs_gnu_gzip = pytest.mark.skipif(not has_gnu("gzip"), reason="GitHub's tarballs take GNU gzip")
