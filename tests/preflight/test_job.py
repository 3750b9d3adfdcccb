"""Preflight in the whole job, with the real CMake and compiler."""

import time
from dataclasses import replace

import pytest

from orchestrator.failure_kinds import Owner
from orchestrator.preflight.results import Status, from_record, to_record
from orchestrator.report.body import Body
from tests.fakes.azure import keeps_running
from tests.integration.world import BRANCH, PATCH, REF
from tests.preflight.sample import BREAKING_PATCH, DOC_STRINGS, LACKS_A_DOC_STRING, on_configure, patch
from tests.support.repos import commit, git


def checks(outcome):
    listed = outcome.json["preflight"]["checks"]
    return {check["name"]: (check["status"], check["owner"]) for check in listed}


def issue_text(world):
    return world.github.issue.body


def test_onnxs_bug_holds_every_clone_until_it_is_overridden(make_world, builds, lose_the_toolchain, tmp_path):
    world = make_world(LACKS_A_DOC_STRING, {"onnx/other.h": "// Later\n"})

    first = world.start(expect=1)

    assert checks(first) == {"default": ("failed", "onnx")}
    assert (first.json["state"], first.json["answer"]["verdict"]) == ("blocked", "no-go")
    (bug,) = first.json["answer"]["unfixed"]
    assert "kDoc_DFT" in bug["evidence"] and bug["changed_by"]["subject"] == "Change 1"
    text = issue_text(world)
    assert "kDoc_DFT" in text and "cmake --build" in text
    assert tmp_path.parent.as_posix() not in text.replace("\\", "/") and "/pf" not in text
    assert git(world.repo, "status", "--porcelain", "--ignored") == ""

    lose_the_toolchain()
    clone = world.fresh_clone()
    git(clone, "switch", "-q", BRANCH)
    for words in (("report",), (REF, "--yes"), ("requeue",), ("status", "--watch")):
        assert checks(world.run(*words, repo=clone, expect=1)) == checks(first)
    assert issue_text(world) == text
    assert (len(builds), world.azure.builds, len(world.github.pulls)) == (3, [], 0)

    overridden = world.run("queue", "--watch", repo=clone)

    assert (len(world.azure.builds), len(world.github.pulls)) == (1, 1)
    assert not overridden.json["ready"] and overridden.json["answer"]["verdict"] == "no-go"


def test_a_patch_that_works_around_the_bug_opens_the_queue_and_leaves_the_no_go(make_world):
    world = make_world(LACKS_A_DOC_STRING)
    world.start(expect=1)
    broken = LACKS_A_DOC_STRING["onnx/doc_strings.cc"]
    mended = broken.replace("#else\n", '#else\nextern const char kDoc_DFT[] = "";\n')
    commit(world.repo, {PATCH: patch("onnx/doc_strings.cc", broken, mended)})

    outcome = world.start(expect=0)

    assert checks(outcome) == {"default": ("passed", None)}
    assert (outcome.json["state"], outcome.json["answer"]["verdict"]) == ("green", "no-go")


def test_a_watch_builds_a_colleagues_commit_only_if_its_inputs_differ(make_world, builds):
    world = make_world()
    world.azure.script("Linux", keeps_running())
    dry_run = world.run(REF, "--dry-run", expect=0)
    assert not builds and "build and link onnx" in dry_run.text
    assert checks(world.start("--no-wait", expect=0)) == {"default": ("passed", None)}

    world.push_as_colleague({"kernel.cc": "// A kernel\n"})
    world.run("requeue", expect=0)
    assert (len(builds), len(world.azure.builds)) == (1, 2)

    world.push_as_colleague({PATCH: BREAKING_PATCH})
    outcome = world.run("status", "--watch", expect=1)

    assert checks(outcome) == {"default": ("failed", "runtime")}
    assert (len(world.azure.builds), outcome.json["answer"]["verdict"]) == (2, "not known yet")


def test_without_a_toolchain_the_job_goes_on_and_says_so(make_world, lose_the_toolchain):
    world = make_world(LACKS_A_DOC_STRING)
    lose_the_toolchain()

    outcome = world.start(expect=0)

    assert (checks(outcome), outcome.json["state"]) == ({"default": ("skipped", "infrastructure")}, "green")
    assert "conda install" in issue_text(world) and "no pass" in issue_text(world)


def test_a_running_watch_honours_a_failure_that_a_colleague_publishes(
    make_world, lose_the_toolchain, monkeypatch
):
    world = make_world()
    lose_the_toolchain()
    world.configure("Package", "Linux", top="preflight = true", tail="gate = true\n")
    world.azure.script("Linux", keeps_running())

    def between_polls(_seconds):
        monkeypatch.setattr("orchestrator.integration.watch.sleep", time.sleep)
        body = Body.parse(issue_text(world), "1.12.0")
        (check,) = from_record(body.preflight)
        failed = check.model_copy(update={"status": Status.FAILED, "owner": Owner.RUNTIME})
        world.github.issue.body = issue_text(world).replace(body.preflight, to_record([failed]))
        world.azure.finish("Linux")

    monkeypatch.setattr("orchestrator.integration.watch.sleep", between_polls)

    outcome = world.start(expect=1)

    assert checks(outcome) == {"default": ("failed", "runtime")}
    assert [build.name for build in world.azure.builds] == ["Linux"]


def test_an_outsiders_copy_of_the_report_decides_nothing(make_world, lose_the_toolchain):
    world = make_world()
    lose_the_toolchain()
    world.start(expect=0)
    body = Body.parse(issue_text(world), "1.12.0")
    (skipped,) = from_record(body.preflight)
    forged = replace(body, preflight=to_record([skipped.model_copy(update={"status": Status.PASSED})]))
    world.github.add_comment(world.github.issue.number, forged.with_report("Passed").text)
    world.github.add_issue("Integrate ONNX 1.12.0", forged.with_report("Passed").text)

    outcome = world.run("status", "--release", REF, repo=world.fresh_clone())

    assert checks(outcome) == {"default": ("skipped", "infrastructure")}


@pytest.mark.parametrize("why", ["turned off", "patch conflict"])
def test_nothing_is_built(make_world, builds, why):
    world = make_world({"onnx/proto.cc": DOC_STRINGS} if why == "patch conflict" else {})
    if why == "turned off":
        world.configure("Linux", top="preflight = false")

    outcome = world.start(expect=1 if why == "patch conflict" else 0)

    assert not builds
    assert outcome.json["preflight"] is None or checks(outcome) == {"default": ("skipped", None)}


def test_code_of_a_pull_request_needs_a_yes_and_sees_no_secret(make_world, tmp_path):
    world, marker = make_world(), tmp_path / "ran"
    git(world.onnx, "switch", "-q", "-c", "somebody")
    head = commit(world.onnx, on_configure(f'file(WRITE "{marker.as_posix()}" "[$ENV{{GITHUB_TOKEN}}]")'))
    git(world.onnx, "update-ref", "refs/pull/7/head", head)
    world.configure(top="preflight = true", azure=False, github=False)

    world.run("pull/7", expect=2)
    world.run("bump", "pull/7", expect=0)
    assert checks(world.run("status", "--watch")) == {"default": ("skipped", None)}
    assert not marker.exists()

    assert checks(world.run("pull/7", "--yes")) == {"default": ("passed", None)}
    assert marker.read_text(encoding="utf-8") == "[]"
