from types import SimpleNamespace

import pytest

from orchestrator.bump.minimums import minimums_in
from orchestrator.bump.model import Requirement
from orchestrator.bump.requirements import changed_requirements, requirement_steps, with_places_below
from orchestrator.bump.rules import BumpRules, RequirementRule, TodoRule
from orchestrator.bump.todo import TodoContext, playbook_steps
from orchestrator.git import Repository, Snapshot
from orchestrator.playbook import load_playbook
from orchestrator.upstream.refs import OnnxCommit
from tests.bump.sample_project import REQUIREMENTS
from tests.support.repos import commit

WITH_REQUIREMENTS_FILE = {
    "CMakeLists.txt": "# cmake_minimum_required(VERSION 2.8)\ncmake_minimum_required(VERSION 3.14)\n"
    "set(CMAKE_CXX_STANDARD 14)\nif(MSVC)\n  set(CMAKE_CXX_STANDARD 17)\n"
    "  cmake_minimum_required(VERSION 3.11)\n"
    "find_package(pybind11)\n",
    "pyproject.toml": '[project]\nrequires-python = ">=3.8"\n[build-system]\nrequires = ["cmake"]\n',
    "requirements.txt": "numpy >= 1.20 # why\r\nprotobuf >= 3.20.2, < 4\r\ntyping-extensions>=4.7\r\n",
    ".github/workflows/release_mac.yml": "# MACOSX_DEPLOYMENT_TARGET=10.9\n"
    '  MACOSX_DEPLOYMENT_TARGET: "12.0"\n',
}
WITH_PYPROJECT = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.26...4.0)\nset(CMAKE_CXX_STANDARD 17)\n"
    "FetchContent_Declare(\n  nanobind)\nFetchContent_Declare(pybind11)\n",
    "pyproject.toml": """
[build-system]
requires = ["protobuf==6.31.1"]
[project]
requires-python = ">=3.10"
dependencies = [
    "numpy>=1.23.2", "protobuf>=4.25.1", "typing_extensions>=4.7.0",
    "ml_dtypes>=0.5.4; platform_machine == 's390x'", "ml_dtypes>=0.5.0; platform_machine != 's390x'",
]
[tool.cibuildwheel.macos]
environment = { MACOSX_DEPLOYMENT_TARGET = "13.3" }
""",
}


def changes(old, new):
    changed = changed_requirements(minimums_in(old), minimums_in(new))
    return {it.name: (it.old, it.new, it.is_new_dependency) for it in changed}


def test_minimums_are_compared_across_the_forms_that_onnx_has_used():
    assert changes(WITH_REQUIREMENTS_FILE, WITH_PYPROJECT) == {
        "cmake": ("3.14", "3.26", False),
        "python": ("3.8", "3.10", False),
        "c++": ("14", "17", False),
        "macos": ("12.0", "13.3", False),
        "protobuf": ("3.20.2", "4.25.1", False),
        "numpy": ("1.20", "1.23.2", False),
        "ml_dtypes": (None, "0.5.0", True),
        "nanobind": (None, None, True),
    }


def test_what_cannot_be_read_is_neither_a_minimum_nor_a_new_dependency():
    assert changes(WITH_PYPROJECT, {"pyproject.toml": "[broken"}) == {}
    assert changes({}, {"requirements.txt": "numpy>=1.20\nsix"}) == {"numpy": (None, "1.20", False)}


@pytest.mark.parametrize(
    ("name", "pattern"), [("cmake", "3"), (None, "(?P<version>3)"), ("cmake", "(?P<name>a)(?P<version>3)")]
)
def test_a_rule_needs_a_version_and_one_name(name, pattern):
    with pytest.raises(ValueError, match="group"):
        RequirementRule(files=("a",), name=name, pattern=pattern)


def test_a_place_below_a_new_minimum_is_on_the_checklist_until_it_is_raised(project):
    def items(result):
        return {todo["id"]: todo["title"] for todo in result["todo"] if todo["id"].startswith("requirement-")}

    cmake = "cmake/CMakeLists.txt"
    pins = "numpy==1.9.0\nprotobuf==4.25.1\n"
    commit(project.repo, {cmake: "# Ours\r\ncmake_minimum_required(VERSION 3.20)\r\n", REQUIREMENTS: pins})
    project.release(files=WITH_PYPROJECT)
    numpy = f"requirement-numpy-1.23.2-{REQUIREMENTS}"

    titles = items(project.bump())

    assert [*titles] == [f"requirement-cmake-3.26-{cmake}", numpy]
    for_cmake, for_numpy = titles.values()
    assert "3.20 to 3.26" in for_cmake and for_cmake.endswith(f"{cmake}:2")
    assert "1.9.0 to 1.23.2" in for_numpy and for_numpy.endswith(f"{REQUIREMENTS}:1")

    commit(project.repo, {cmake: "cmake_minimum_required(VERSION 3.26.0)\n"})
    again = project.bump()
    assert items(again) == {numpy: for_numpy}
    assert [again["requirements"][0][key] for key in ("name", "new", "below")] == ["cmake", "3.26", []]


def test_a_playbook_can_ask_for_a_check_when_the_requirements_change():
    rules = {"images": TodoRule(title="Check the images", when=["new-requirements"])}
    upstream = SimpleNamespace(snapshot=lambda _: SimpleNamespace(glob=lambda *_: [], read_many=dict))
    before, after = SimpleNamespace(commit="a"), SimpleNamespace(commit="b", top_opset=1, upstream=upstream)
    onnx, files = (
        OnnxCommit(commit="b" * 40, version="1.2.0"),
        SimpleNamespace(glob=list, read_many=lambda paths: {}),
    )
    for changed in (True, False):
        context = TodoContext(before, after, onnx, files, (), (), files, changed, first=after)
        assert [todo.id for todo in playbook_steps(rules, context)] == ["images"] * changed


def test_a_lowered_minimum_is_no_new_requirement():
    old, new = {"requirements.txt": "numpy>=1.26\nsix>=1"}, {"requirements.txt": "numpy>=1.23.2\nsix>=2"}
    assert changes(old, new) == {"six": ("1", "2", False)}


def test_scripts_that_build_protobuf_are_compared_in_their_own_numbering(project):
    scripts = {
        "requirements.txt": "protobuf==4.22.1\n",
        "utils/install-protobuf.cmd": "REM protobuf_version=1.0\r\nset protobuf_version=22.1\r\n",
        "utils/clone.sh": "git clone -b v3.20.3 https://github.com/protocolbuffers/protobuf.git\n",
        "docker/Dockerfile.llvm": "ARG PROTOBUF_VERSION=25.1\n",
    }
    files = Snapshot(Repository(project.repo), commit(project.repo, scripts))
    needed = [Requirement(name="protobuf", old="3.20.2", new="4.25.1")]

    steps = requirement_steps(with_places_below(needed, files, load_playbook("onnx-mlir").table(BumpRules)))

    assert [step.title.removeprefix("Raise protobuf from ") for step in steps] == [
        "4.22.1 to 4.25.1 or later: requirements.txt:1",
        "3.20.3 to 4.25.1 or later: utils/clone.sh:1",
        "22.1 to 25.1 or later: utils/install-protobuf.cmd:2",
    ]
