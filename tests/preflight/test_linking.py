"""However onnx lays out its libraries, a name that nothing defines is found."""

import shutil

import pytest

from orchestrator.git import Repository, Snapshot
from orchestrator.preflight import output
from orchestrator.preflight.building import Builder, Ending
from orchestrator.preflight.recipe import Recipe
from tests.support import repos

TOP = "cmake_minimum_required(VERSION 3.24)\nproject(onnx CXX)\n"
SOURCES = {
    "sound.cc": "int sound() { return 1; }\n",
    "parts/unused.cc": "extern const char kMissing[];\nint unused() { return kMissing[0]; }\n",
    "parts/CMakeLists.txt": "add_library(onnx_defs STATIC unused.cc)\n",
}
ALONE = "add_library(onnx sound.cc parts/unused.cc)"


def build(tmp_path, layout):
    repo = repos.init(tmp_path / "onnx")
    source = Snapshot(Repository(repo), repos.commit(repo, {**SOURCES, "CMakeLists.txt": f"{TOP}{layout}\n"}))
    return Builder(seconds=600).build(source, Recipe(), "onnx")


@pytest.mark.parametrize(
    "layout",
    [
        "add_library(onnx OBJECT sound.cc parts/unused.cc)",
        "add_library(onnx_proto parts/unused.cc)\nadd_library(onnx sound.cc)",
        "add_subdirectory(parts)\nadd_library(onnx sound.cc)\ntarget_link_libraries(onnx PRIVATE onnx_defs)",
        "add_subdirectory(parts)\nadd_library(onnx INTERFACE)\n"
        "target_link_libraries(onnx INTERFACE onnx_defs)",
        "add_library(onnx_object OBJECT parts/unused.cc)\nadd_library(onnx)\n"
        "target_link_libraries(onnx PUBLIC $<BUILD_INTERFACE:onnx_object>)",
    ],
    ids=["objects", "in onnx_proto", "in a library that onnx links", "behind an interface", "as in 1.20"],
)
def test_every_library_is_linked_whole(tmp_path, layout):
    assert output.undefined_names(build(tmp_path, layout).errors) == ["kMissing"]


def test_a_library_that_onnx_does_not_link_is_left_out(tmp_path, monkeypatch):
    """Also without Ninja, and with the objects of onnx_proto in both libraries."""
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name == "ninja" else which(name))
    layout = "add_subdirectory(parts)\nadd_library(onnx_proto sound.cc)\nadd_library(onnx sound.cc)"

    assert build(tmp_path, layout).passed


def test_libraries_that_need_each_other_are_linked_once(tmp_path):
    layout = (
        'file(WRITE other.cc "int other() { return 2; }")\nadd_library(onnx_defs other.cc)\n'
        "add_library(onnx sound.cc)\n"
        "target_link_libraries(onnx onnx_defs)\ntarget_link_libraries(onnx_defs onnx)"
    )

    assert build(tmp_path, layout).errors == ()


def test_the_users_flags_do_not_drop_unused_code(tmp_path, monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-O2 -flto")

    assert output.undefined_names(build(tmp_path, ALONE).errors) == ["kMissing"]


def test_a_cmake_that_cannot_start_is_the_machines_fault(tmp_path, monkeypatch):
    broken = tmp_path / "cmake.exe"
    broken.write_bytes(b"no program")
    monkeypatch.setattr(shutil, "which", lambda name: str(broken) if name == "cmake" else None)

    built = build(tmp_path, ALONE)

    assert built.ending is Ending.MACHINE_FAILED and tmp_path.name not in built.errors[0]
