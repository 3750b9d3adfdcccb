"""`integrate preflight`, with the real CMake and compiler."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from orchestrator.preflight import building
from orchestrator.preflight.building import Built, Ending
from tests.integration.world import BRANCH, PATCH, REF, World
from tests.preflight.sample import CMAKE, DEFS, HARMLESS_PATCH, LACKS_A_DOC_STRING, on_configure, patch
from tests.support.cli import integrate
from tests.support.repos import SUBMODULE, commit, git

OLD_PLAYBOOK = Path(__file__).parents[1] / "formats/v1/onnxruntime.toml"
PORT = "cmake/vcpkg-ports/onnx"


def move_the_pin(world):
    """It is all that preflight needs of a bump, and much quicker."""
    git(world.repo, "switch", "-q", "-c", BRANCH)
    commit(world.repo, {}, "Move onnx", {SUBMODULE: git(world.onnx, "rev-parse", REF)})


def preflight(world, *words, expect):
    move_the_pin(world)
    return world.run("preflight", *words, expect=expect).json["checks"]


def test_each_configuration_of_an_old_copy_of_the_playbook_is_built_once(make_world, builds):
    world = make_world(LACKS_A_DOC_STRING)
    port = {
        f"{PORT}/portfile.cmake": "PATCHES a.patch\n",
        f"{PORT}/a.patch": (world.repo / PATCH).read_bytes(),
    }
    commit(world.repo, port)
    words = World.arguments(world, "--json", "--playbook", OLD_PLAYBOOK)
    move_the_pin(world)

    checks = integrate("preflight", *words, expect=1).json["checks"]

    found = [(check["name"], check["status"], check["owner"]) for check in checks]
    assert found == [("default", "failed", "onnx"), ("minimal", "failed", "onnx"), ("vcpkg", "passed", None)]
    builds.clear()
    assert integrate("preflight", *words, expect=1).json["checks"] == checks
    assert not builds


def test_the_commands_reproduce_the_bug_without_the_project(make_world, tmp_path):
    world = make_world(LACKS_A_DOC_STRING)
    (check,) = preflight(world, expect=1)
    folder = tmp_path / "empty"
    folder.mkdir()
    (folder / "CMakeLists.txt").write_text(check["reproduce"]["cmake_lists"], encoding="utf-8")

    results = []
    for command in check["reproduce"]["commands"]:
        words = [world.onnx.as_uri() if "://" in word else word.strip('"') for word in command.split()]
        results.append(subprocess.run(words, cwd=folder, capture_output=True, check=False))

    assert [bool(result.returncode) for result in results] == [False, False, False, False, True]
    assert b"kDoc_DFT" in results[-1].stdout + results[-1].stderr


def test_a_compile_error_is_traced_to_its_line(make_world):
    world = make_world({"onnx/defs.cc": DEFS + "int wrong = nowhere;\n"}, {"onnx/other.h": "// Later\n"})

    (check,) = preflight(world, expect=1)

    assert (check["owner"], check["brought_by"]["subject"]) == ("onnx", "Change 1")
    assert check["details"][0].startswith("onnx/defs.cc")


def test_names_that_clash_only_in_a_unity_build_are_no_bug(make_world):
    unity = on_configure("set_target_properties(onnx PROPERTIES UNITY_BUILD ${ONNX_USE_UNITY_BUILD})")
    files = dict.fromkeys(("onnx/defs.cc", "onnx/doc_strings.cc"), "static int same = 0;\n")

    assert preflight(make_world(unity | files), expect=0)[0]["status"] == "passed"


@pytest.mark.parametrize(
    ("new", "old"),
    [
        ({"CMakeLists.txt": CMAKE.replace("3.24", "99.0")}, None),
        (on_configure("find_package(NoSuchLibrary REQUIRED)"), None),
        ({}, {"CMakeLists.txt": "project(onnx CXX)\nadd_library(onnx)\n"}),
    ],
    ids=["a newer CMake", "a new dependency", "the old pin fails too"],
)
def test_what_this_machine_cannot_build_is_skipped_and_tried_again(make_world, builds, new, old):
    world = make_world(new, old=old)

    (check,) = preflight(world, expect=0)
    builds.clear()
    world.run("preflight", expect=0)

    assert (check["status"], check["owner"]) == ("skipped", "infrastructure")
    assert builds


@pytest.mark.parametrize(
    ("line", "owner"),
    [
        ("target_link_libraries(onnx PUBLIC protobuf::no_such_target)", "runtime"),
        ("find_package(OnlyInVcpkg CONFIG REQUIRED)", "infrastructure"),
    ],
)
def test_a_patchs_mistake_is_told_from_a_package_that_it_needs(make_world, line, owner):
    world = make_world()
    move_the_pin(world)
    commit(world.repo, {PATCH: patch("CMakeLists.txt", CMAKE, f"{CMAKE}{line}\n")})

    assert world.run("preflight").json["checks"][0]["owner"] == owner


def test_a_pass_is_built_again_in_another_environment(make_world, tmp_path, monkeypatch):
    probe = '#if __has_include("from_the_machine.h")\n#error found\n#endif\n'
    world = make_world({"onnx/defs.cc": DEFS + probe})
    preflight(world, expect=0)
    (tmp_path / "from_the_machine.h").touch()
    monkeypatch.setenv("CPATH", str(tmp_path))
    monkeypatch.setenv("CL", f'/I"{tmp_path}"')

    assert world.run("preflight", expect=1).json["checks"][0]["status"] == "failed"


def test_it_downloads_nothing(make_world):
    world = make_world()
    download = f"file(DOWNLOAD {world.github.api_url}/download got STATUS status)\nlist(GET status 0 code)\n"
    git(world.onnx, "switch", "-q", REF)
    commit(world.onnx, on_configure(download + 'if(code)\nmessage(FATAL_ERROR "No download")\nendif()'))

    assert preflight(world, expect=0)[0]["status"] == "skipped"
    assert not world.github.requests


@pytest.mark.parametrize("patch_changes", [False, True])
def test_again_replaces_a_failure_that_was_the_machines(make_world, monkeypatch, patch_changes):
    def build_on_a_faulty_machine(run):
        version = (run.folder / "onnx/VERSION_NUMBER").read_text(encoding="utf-8").strip()
        return Built(Ending.NOT_BUILT if version == "1.12.0" else Ending.LINKED, "GNU")

    world = make_world()
    monkeypatch.setattr(building._Run, "build", build_on_a_faulty_machine)
    preflight(world, expect=1)
    monkeypatch.setattr(building._Run, "build", lambda run: Built(Ending.LINKED, "GNU"))

    if patch_changes:
        commit(world.repo, {PATCH: HARMLESS_PATCH.replace("return 9", "return 10")})
    assert world.run("report").json["answer"]["verdict"] == "no-go"

    world.run("preflight", "--again", expect=0)

    status = world.run("status").json
    assert status["preflight"]["checks"][0]["status"] == "passed"
    assert status["answer"]["verdict"] == "not known yet"


def hanging(pid_file):
    code = f"import os, time\\nopen('{pid_file.as_posix()}', 'w').write(str(os.getpid()))\\ntime.sleep(600)"
    return on_configure(f'execute_process(COMMAND "{Path(sys.executable).as_posix()}" -c "{code}")')


def has_ended(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text(encoding="utf-8"))).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_time_limit_ends_the_build(make_world, tmp_path, monkeypatch):
    pid_file = tmp_path / "pid"
    world = make_world(hanging(pid_file))
    # The clock jumps past the limit once the build hangs.
    monkeypatch.setattr(
        "orchestrator.preflight.building.monotonic",
        lambda: 1e6 if pid_file.exists() and pid_file.stat().st_size else 0,
    )

    (check,) = preflight(world, expect=0)

    assert check["status"] == "skipped" and "preflight_timeout_minutes" in check["message"]
    assert has_ended(pid_file)


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_process_and_no_result(make_world, known_compiler, tmp_path, stop):
    pid_file = tmp_path / "pid"
    world = make_world(hanging(pid_file))
    move_the_pin(world)

    # A test run in the background would pass on that it ignores Ctrl-C.
    with subprocess.Popen(
        [sys.executable, "-m", "orchestrator", *world.arguments("preflight")],
        env=os.environ | known_compiler,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as process:
        while process.poll() is None and not (pid_file.exists() and pid_file.stat().st_size):
            time.sleep(0.05)
        process.send_signal(stop)

    assert process.returncode == 130 and has_ended(pid_file)
    assert world.run("status").json["preflight"]["checks"][0]["status"] == "skipped"
