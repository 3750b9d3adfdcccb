"""What is on the sheet, from the other steps' results."""

import re

import pytest
from packaging.version import Version

from orchestrator.bump.patches.model import OpenFile, PatchOutcome
from orchestrator.conformance.jsonc import Jsonc
from orchestrator.decide.history import FailureGroup
from orchestrator.decide.model import FailureDecision
from orchestrator.decide.sheet import Sheet, failures_to_ask_about
from orchestrator.decide.waiting_skips import Runs, decision_on, waiting_skips
from orchestrator.defer.model import Deferred, DeferSummary
from orchestrator.kernels.evidence import Experiment
from orchestrator.kernels.model import KernelsSummary, LeftAlone, Manual
from orchestrator.ops.model import Action
from orchestrator.playbook.conformance import ConformanceRules
from orchestrator.predict.model import FailingTest, MissingKernel, Prediction
from tests.report.samples import bump, op, ops

KEY = {"domain": "ai.onnx", "version": 17, "provider": "cpu"}


def regression(name, **fields):
    return op(name, action=Action.REGRESSION, change="updated", previous_version=13, **fields)


def left_alone(name, **fields):
    return LeftAlone(**{**KEY, "name": name, "change": "gained mode", "command": None, **fields})


def missing(name, *tests):
    return MissingKernel(**KEY, name=name, reason="no kernel", tests=tests, advice="", defer_command="")


def tried(name, **outcomes):
    return {f"{name}-17": Experiment(label=f"{name}-17", runtime_version="1.27.0", **outcomes)}


def sheet(*entries, experiments=None, **summaries):
    others = {"ops": ops(*entries), "kernels": KernelsSummary(), **summaries}
    others = {name: summary for name, summary in others.items() if summary}
    return {it.id: it for it in Sheet(experiments=experiments or {}).with_other_steps(others).decisions}


def offers(decisions):
    return {id_: (" ".join(it.choices), it.suggested) for id_, it in decisions.items()}


@pytest.mark.parametrize(
    ("experiments", "fields", "offer"),
    [
        (tried("Mod", same=("a",)), {}, ("reuse defer", "reuse")),
        (tried("Mod", same=("a",), wrong_values=("b",)), {}, ("reuse defer", "defer")),
        ({}, {}, ("reuse defer", None)),
        (tried("Mod", same=("a",)), {"objection": "on 1.26 it fails a"}, ("reuse defer", "defer")),
        (tried("Mod", same=("a",)), {"provider": "cuda"}, ("reuse defer", None)),
        (tried("Mod", same=("a",)), {"obstacle": "a macro hides it"}, ("defer", "defer")),
    ],
)
def test_reuse_is_suggested_only_for_a_kernel_that_passed_and_can_be_edited(experiments, fields, offer):
    kernels = KernelsSummary(left_alone=[left_alone("Mod", **fields)])

    assert offers(sheet(regression("Mod"), kernels=kernels, experiments=experiments)) == {"Mod-17": offer}


def test_with_no_runtime_an_op_whose_tests_would_fail_is_deferred():
    kernels = KernelsSummary(left_alone=[left_alone("Mod")])
    prediction = Prediction(kernels=[missing("Mod", "test_mod")])

    assert offers(sheet(regression("Mod"), kernels=kernels, predict=prediction)) == {
        "Mod-17": ("reuse defer", "defer")
    }


def test_an_op_without_a_kernel_is_a_decision_only_if_something_would_fail():
    prediction = Prediction(kernels=[missing("DFT", "test_dft")])

    found = sheet(op("DFT"), op("STFT"), regression("Pad"), predict=prediction)

    assert offers(found) == {"DFT-17": ("defer", "defer"), "Pad-17": ("defer", "defer")}
    assert ["regression" in it.evidence for it in found.values()] == [False, True]


def test_what_the_tool_registers_by_itself_or_follows_from_another_op_is_no_decision():
    entries = regression("Cast"), regression("Uniform"), regression("Bernoulli", body_needs=("Uniform-17",))
    prediction = Prediction(kernels=[missing("Cast", "test_cast"), missing("Uniform", "test_bernoulli")])

    found = sheet(*entries, kernels=KernelsSummary(due=["Cast-17"]), predict=prediction)

    assert list(found) == ["Uniform-17"]
    assert "Bernoulli-17" in found["Uniform-17"].evidence


def test_no_regression_is_suggested_that_an_edit_would_spare_while_nothing_fails():
    manual = Manual(**KEY, name="Pad", reason="odd", file="pad.cc", line=3)

    assert offers(sheet(regression("Pad"), kernels=KernelsSummary(manual=[manual]))) == {
        "Pad-17": ("defer", None)
    }
    assert offers(sheet(regression("Pad"), kernels=None)) == {"Pad-17": ("defer", None)}


def test_tests_are_skipped_where_no_decision_on_a_kernel_settles_them():
    kernels = [
        missing("DFT", "test_both"),
        missing("Cast", "test_both", "test_e8m0"),
        missing("Pad", "test_late"),
    ]
    deferred = DeferSummary(deferred=[Deferred(name="Pad", version=17, why="Later")])
    entries = op("DFT"), op("Cast", "kernel", Action.NONE), regression("Pad")

    found = sheet(*entries, predict=Prediction(kernels=kernels), defer=deferred)

    assert {id_: it.subject for id_, it in found.items()} == {
        "DFT-17": "DFT-17", "tests-Cast-17": "test_e8m0", "tests-Pad-17": "test_late",
    }  # fmt: skip


def test_every_wrong_value_is_named():
    names = [f"test_mod_{number}" for number in range(30)]
    failing = [FailingTest(test=name, label="Mod-17", reason="off", is_wrong_value=True) for name in names]

    [decision] = sheet(predict=Prediction(failing=failing)).values()

    assert (decision.subject, decision.suggested) == ("Mod-17", "skip")
    assert re.findall(r"test_\w+", decision.evidence) == names


def test_copies_of_a_patch_are_one_decision_with_an_id_that_needs_no_quotes():
    file = OpenFile(file="onnx/my $file.cc", key="k", choices=("onnx", "patch"), regions=())
    patches = [
        PatchOutcome(path=path, status="conflict", undecided=[file]) for path in ("a.patch", "b.patch")
    ]

    [decision] = sheet(bump=bump(patches=patches)).values()

    assert re.fullmatch(r"patch-[\w-]+", decision.id)
    assert (decision.choices, decision.suggested) == (("onnx", "patch"), None)


FILTERS = """{"failing": [
  "^test_a", // Remove once onnx 1.23 is bundled
  // TODO: re-enable after onnx 1.22.
  // It has the fix.
  "^test_b_(x|y)",
  "^test_unrelated",
  // They need a fix in onnx.
  // TODO(onnx-v1.22): remove the 2 entries below
  "^test_c", // old fixture
  "^test_d",
  "^test_e",
  "^test_later", // Skip until onnx 1.24
  "^test_next" // Skip until the next onnx release
]}"""


def waiting():
    return waiting_skips(Jsonc("f", FILTERS), ConformanceRules(skip_lists=["failing"]), Version("1.23.0"))


def test_the_skips_that_waited_for_this_release():
    assert [(it.pattern.text, it.heading.count("//")) for it in waiting()] == [
        ("^test_a", 0), ("^test_b_(x|y)", 0), ("^test_c", 2), ("^test_d", 2), ("^test_next", 0),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("tests", "runs", "suggested"),
    [
        (["test_b_x", "test_b_y"], Runs("1.27"), "unskip"),
        (["test_b_x", "test_b_y"], Runs("1.27", {"test_b_y": "off"}), None),
        (["test_b_x"], Runs(not_run="no runtime"), None),
        ([], Runs("1.27"), None),
    ],
)
def test_unskip_is_suggested_only_when_each_test_was_seen_to_pass(tests, runs, suggested):
    decision = decision_on(waiting()[1], tests, runs)

    assert decision.suggested == suggested
    assert re.fullmatch(r"skipped-b-\w{6}", decision.id)


def failure(id_, *names, suggested=None):
    group = FailureGroup(id=id_, pipeline="Linux", key="k", title="", failures=())
    fields = {"kind": "failure", "subject": "", "choices": ("accept",), "evidence": ""}
    return FailureDecision(id=id_, suggested=suggested, group=group, ops=names, **fields)


@pytest.mark.parametrize(
    ("have_files_changed", "asked"), [(False, ["partly", "no-op", "on-base"]), (True, ["on-base"])]
)
def test_a_failure_that_new_commits_will_test_again_is_not_asked_about(have_files_changed, asked):
    failing = [FailingTest(test="test_mod", label="Mod-17", reason="off", is_wrong_value=True)]
    others = sheet(regression("Pad"), predict=Prediction(failing=failing)).values()
    failures = [
        failure("kernel", "Pad"),
        failure("skip", "Mod"),
        failure("partly", "Pad", "Abs"),
        failure("no-op"),
        failure("on-base", "Pad", suggested="accept"),
    ]

    found = failures_to_ask_about(failures, others, have_files_changed=have_files_changed)

    assert [decision.id for decision in found] == asked
