import os
import shutil
import subprocess
import sys
import sysconfig
from unittest.mock import patch

import cmake
import pytest

from orchestrator.preflight import building
from tests.fakes.azure import FakeAzure
from tests.fakes.github import FakeGitHub
from tests.integration.world import PATCH, World, make_checkout
from tests.preflight.sample import HARMLESS_PATCH, ONE_BUILD, make_onnx

_BUILT = {}


@pytest.fixture(autouse=True, scope="module")
def _own_tools(_own_environment):
    """The `dev` extra has CMake, and puts Ninja beside this Python. The `cmake` there is a slow wrapper."""
    folders = [cmake.CMAKE_BIN_DIR, sysconfig.get_path("scripts"), os.environ["PATH"]]
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("PATH", os.pathsep.join(folders))
        yield


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("INTEGRATE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="module")
def known_compiler(tmp_path_factory, _own_tools):
    """Variables that tell CMake what it found out about the compiler once. That is half of a small build."""
    if sys.platform != "linux":
        return {}
    folder = tmp_path_factory.mktemp("compiler")
    project = "cmake_minimum_required(VERSION 3.24)\nproject(empty CXX)\n"
    (folder / "CMakeLists.txt").write_text(project, encoding="utf-8")
    subprocess.run(["cmake", "-G", "Ninja", "."], cwd=folder, capture_output=True, check=True)
    [found] = folder.glob("CMakeFiles/*/CMakeCXXCompiler.cmake")
    with found.open("a", encoding="utf-8") as file:
        file.write("set(CMAKE_EXECUTABLE_FORMAT ELF)\n")
    return {"CMAKE_TOOLCHAIN_FILE": str(found)}


@pytest.fixture
def builds(monkeypatch, known_compiler):
    """Grows by one for each build that the tool starts. CMake runs only for what no test has built yet."""
    started, build = [], building._Run.build

    def build_once(run):
        started.append(run.recipe)
        files = (path for path in run.folder.rglob("*") if path.is_file() and path.name != "VERSION_NUMBER")
        sources = sorted((path.relative_to(run.folder), path.read_bytes()) for path in files)
        key = repr((sources, run.recipe, building.toolchain()))
        if key not in _BUILT:
            with patch.dict(os.environ, known_compiler):
                _BUILT[key] = build(run)
        return _BUILT[key]

    monkeypatch.setattr(building._Run, "build", build_once)
    return started


@pytest.fixture
def lose_the_toolchain(monkeypatch, tmp_path_factory):
    """From its call on, this is another machine, which has no CMake."""

    def lose():
        which = shutil.which
        monkeypatch.setattr(
            shutil, "which", lambda name, **more: None if name == "cmake" else which(name, **more)
        )
        monkeypatch.setenv("INTEGRATE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))

    return lose


class OneBuildWorld(World):
    def arguments(self, *words, repo=None):
        return [*super().arguments(*words, repo=repo), "--playbook", str(self.repo.parent / "playbook.toml")]


@pytest.fixture
def make_world(tmp_path, monkeypatch, builds):
    """Takes the arguments of `make_onnx`."""
    with FakeAzure() as azure, FakeGitHub() as github:
        monkeypatch.setenv("AZURE_DEVOPS_EXT_PAT", azure.token)
        monkeypatch.setenv("GITHUB_TOKEN", github.token())

        def make(*commits, old=None, top=""):
            onnx = make_onnx(tmp_path / "onnx", *commits, old=old)
            (tmp_path / "playbook.toml").write_text(ONE_BUILD, encoding="utf-8")
            repo = make_checkout(tmp_path / "runtime é", onnx, {PATCH: HARMLESS_PATCH})
            world = OneBuildWorld(onnx, repo, azure, github)
            world.configure("Linux", top=f"preflight = true\n{top}")
            return world

        yield make
