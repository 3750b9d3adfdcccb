"""People's edits of kernel tables get the link check that the tool's own get."""

import pytest

from orchestrator.demo.kernel_sources import Kernel, sources
from orchestrator.git import Repository, Snapshot
from orchestrator.playbook import load_playbook
from orchestrator.preflight.kernel_edits import check_edits
from tests.integration.world import REF
from tests.support import repos

OPEN = 2**31 - 1
ABS, IDENTITY, DFT = (
    Kernel("kOnnxDomain", start, OPEN, op) for op, start in (("Abs", 13), ("Identity", 16), ("DFT", 17))
)
TABLE, DEFINITIONS = sources([])


def files(listed, defined):
    return {TABLE: sources(listed)[TABLE], DEFINITIONS: sources(defined)[DEFINITIONS]}


def problems(tmp_path, before, after):
    repo = repos.init(tmp_path / "runtime")
    base = Snapshot(Repository(repo), repos.commit(repo, before))
    tip = base.with_changes({path: text.encode() for path, text in after.items()})
    return check_edits(load_playbook("onnxruntime"), base, tip).problems


@pytest.mark.parametrize(
    ("after", "words"),
    [
        (files([ABS, DFT], [ABS]), "DFT 17+ is not defined"),
        (files([ABS], []), "Abs 13+ is not defined"),
        (files([ABS], [ABS, ABS]), "defined twice"),
        ({TABLE: sources([ABS])[TABLE].replace("class ", "// class ")}, "is not declared"),
        (files(*[[ABS, Kernel("kOnnxDomain", 6, 13, "Abs")]] * 2), "overlap"),
    ],
)
def test_what_would_not_link_is_found(tmp_path, after, words):
    (problem,) = problems(tmp_path, files([ABS], [ABS]), after)

    assert words in problem.message and problem.is_certain


@pytest.mark.parametrize("name", ["Cuda", "Rocm", "WebGpu", "Js", "Xnnpack", "Cann"])
def test_every_provider_with_a_table_is_checked(tmp_path, name):
    def of_the_provider(listed):
        return {
            path.replace("cpu", name.lower()): text.replace("kCpu", f"k{name}")
            for path, text in files(listed, [ABS]).items()
        }

    (problem,) = problems(tmp_path, of_the_provider([ABS, IDENTITY]), of_the_provider([ABS, IDENTITY, DFT]))

    assert "DFT 17+ is not defined" in problem.message and problem.is_certain


def test_what_the_base_has_too_is_not_reported(tmp_path):
    older = Kernel("kOnnxDomain", 6, 12, "Abs")

    assert not problems(tmp_path, files([ABS], []), files([older, ABS, DFT], [older, DFT]))


def test_a_macro_that_cannot_be_read_is_no_proof(tmp_path):
    after = files([ABS, DFT], [ABS]) | {DEFINITIONS.replace("kernels", "dft"): "FROM_A_HEADER(DFT, 17)\n"}

    (problem,) = problems(tmp_path, files([ABS], [ABS]), after)

    assert not problem.is_certain


def test_an_entry_with_no_definition_fails_check_and_holds_the_queue(make_world, lose_the_toolchain):
    world = make_world()
    lose_the_toolchain()
    world.run("bump", REF, expect=0)
    repos.commit(world.repo, files([ABS, IDENTITY, DFT], [ABS, IDENTITY]))

    (problem,) = world.run("check", "--no-hashes", expect=1).json["problems"]
    kernels = world.run("preflight", expect=1).json["checks"][-1]
    world.start(expect=1)

    assert (problem["path"], kernels["status"], kernels["owner"]) == (TABLE, "failed", "runtime")
    assert not world.azure.builds and not world.github.pulls
    repos.commit(world.repo, files([ABS, IDENTITY, DFT], [ABS, IDENTITY, DFT]))
    assert world.start(expect=0).json["preflight"]["checks"][-1]["status"] == "passed"
