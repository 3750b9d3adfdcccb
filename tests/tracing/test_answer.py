"""Go, no-go or not known yet."""

import re

import pytest

from orchestrator.bump.model import PatchOutcome
from orchestrator.bump.removed.model import Removal
from orchestrator.conformance.model import Coverage
from orchestrator.conformance.provenance import Provenance
from orchestrator.predict.model import MissingKernel, Prediction
from orchestrator.report.answer import answer_of, with_fixes
from orchestrator.report.checks import Check, PullChecks
from orchestrator.report.render import render
from orchestrator.tracing.answer import NodeRun, answer
from orchestrator.tracing.model import Findings, LastChange, Suspect, Trace
from orchestrator.upstream.commits import TracedCommit
from tests.report.samples import DEPLOY, NEW, bump, group, report, row

FIX = TracedCommit(commit="f" * 40, subject="Fix STFT for @someone, see onnx/onnx#12 (#4256)", confirmed=True)
CAUSE = TracedCommit(commit="e" * 40, subject="Add signal operators (#3741)", confirmed=True)
UNCONFIRMED = FIX.model_copy(update={"confirmed": False})


def suspect(owner="onnx", **trace):
    return Suspect(test="test_stft", op="STFT", owner=owner, trace=Trace(fix_searched=True, **trace))


def node_run(*suspects, found=None, **changes):
    facts = {
        "runtime_version": "1.12.0", "build": "branch", "onnx_version": NEW.version,
        "onnx_commit": NEW.commit, "is_pinned": True, "tests_run": 9, "tests_in_all": 9,
    }  # fmt: skip
    return NodeRun(
        Provenance(**facts | changes), Findings(suspects=suspects, **{"passed": 8, **(found or {})})
    )


FEW = node_run(selection="matching 'abs'", tests_in_all=99)
TOO_NEW = node_run(found={"too_new": 1})


LINUX = row("Linux", "passed", node_tests=True)
HERE = row("Here", "passed", node_tests=True, is_local=True)
GONE = Removal(kind="path", name="data/node", uses=[{"path": "ci.yml", "line": 3}], is_test_data=True)
NO_DFT = MissingKernel(
    domain="ai.onnx", name="DFT", version=17, provider="cpu", reason="", tests=["test_dft"], advice="",
    defer_command="",
)  # fmt: skip


def passed(state="green", **fields):
    return report(state, **{"pipelines": (LINUX,), **fields})


def conformance(run, state="failed"):
    return row("Conformance", state, tested=run.tested, findings=run.findings)


@pytest.mark.parametrize(
    ("run", "verdict"),
    [
        (node_run(), "go"),
        (node_run(found={"other_failures": 1}), "go"),
        (node_run(selection="changed since 1.11.0", changed_since_release=True, tests_in_all=99), "go"),
        (node_run(selection="changed since 1.12.0rc1", tests_in_all=99), "not known yet"),
        (node_run(found={"skips_unchecked": True}), "not known yet"),
        (node_run(selection="matching 'abs'", tests_in_all=99), "not known yet"),
        (node_run(onnx_commit="d" * 40), "not known yet"),
        (node_run(suspect(), onnx_commit="d" * 40), "not known yet"),
        (node_run(substitute="1.12.1"), "not known yet"),
        (node_run(suspect(), substitute="1.12.1"), "not known yet"),
        (node_run(found={"too_new": 1}), "not known yet"),
        (node_run(found={"passed": 0, "other_failures": 9}), "not known yet"),
        (node_run(suspect("both")), "not known yet"),
        (node_run(suspect("both", fixed_by=UNCONFIRMED)), "not known yet"),
        (node_run(suspect("both", fixed_by=FIX, fix_opset="opset 17 to 20")), "not known yet"),
        (node_run(suspect("both", fixed_by=FIX)), "no-go"),
        (node_run(suspect(), found={"too_new": 1}), "no-go"),
    ],
)
def test_one_runs_verdict(run, verdict):
    assert answer(NEW, [run]).verdict == verdict


def test_the_changed_ops_that_no_test_covered_are_named():
    def covering(**ran):
        coverage = [Coverage(op=op, version=17, ran=number, changed=True) for op, number in ran.items()]
        return conformance(node_run(found={"coverage": coverage}), "passed")

    skips = Prediction(uncovered=["DFT-17", "STFT-17"])

    assert answer_of(passed(predict=skips)).untested_ops == ("DFT-17", "STFT-17")
    assert answer_of(passed(predict=skips, pipelines=(LINUX, covering(DFT=2)))).untested_ops == ("STFT-17",)
    assert answer_of(passed(pipelines=(covering(DFT=0, STFT=1),))).untested_ops == ("DFT-17",)
    assert "changed ops: `DFT-17` and `STFT-17`" in render(passed(predict=skips))
    assert any("DFT-17" in limit for limit in answer_of(passed()).limits)


def test_only_a_confirmed_fix_is_to_be_picked():
    given = answer(NEW, [node_run(suspect(fixed_by=UNCONFIRMED, possible_fixes=(FIX,)))])
    assert not given.cherry_pick
    assert "Possible fix, not confirmed" in given.unfixed[0].describe()


@pytest.mark.parametrize(
    ("facts", "verdict"),
    [
        (report("green"), "not known yet"),
        (passed(), "go"),
        (passed(bump=bump(todo=[])), "go"),
        (passed(pipelines=(row("Lint", "passed"), row("Linux", "failed", node_tests=True))), "not known yet"),
        (passed(state="running", reason="More workflows may start."), "not known yet"),
        (passed(bump=bump(other_wheels=["requirements.txt"])), "not known yet"),
        (passed(bump=bump(other_sources=["cmake/deps.txt"])), "not known yet"),
        (passed(bump=bump(data_todos={DEPLOY.id: True})), "not known yet"),
        (passed(bump=bump(data_todos={DEPLOY.id: True}), pipelines=(HERE,)), "go"),
        (passed(bump=bump(data_todos={DEPLOY.id: False}), pipelines=(HERE,)), "not known yet"),
        (passed(bump=bump(removed=[GONE], todo=[GONE.todo()]), pipelines=(HERE,)), "not known yet"),
        (passed(predict=Prediction(tests=["test_dft"], kernels=[NO_DFT])), "not known yet"),
        (passed(pull_checks=PullChecks(checks=[Check(name="Jenkins", state="failed")])), "not known yet"),
        (passed(pull_checks=PullChecks(checks=[Check(name="Jenkins", state="running")])), "not known yet"),
        (passed(bump=bump(other_wheels=["a.txt"]), pipelines=(conformance(node_run(), "passed"),)), "go"),
        (report("green", pipelines=(conformance(node_run(), "passed"),)), "go"),
        (report("green", pipelines=(conformance(node_run(substitute="1.12.1"), "passed"),)), "not known yet"),
        (report("green", pipelines=(row("Stored earlier", "passed", is_advice=True),)), "not known yet"),
        (report("green", pipelines=()), "not known yet"),
        (report("green", pipelines=(conformance(FEW, "passed"),)), "not known yet"),
        (report("green", pipelines=(conformance(FEW, "passed"), LINUX)), "go"),
        (report(groups=(), pipelines=(conformance(FEW, "passed"), conformance(TOO_NEW))), "not known yet"),
        (report(groups=(), pipelines=(LINUX, conformance(TOO_NEW))), "not known yet"),
        (passed(bump=bump(outdated_pins=("cmake/deps.txt",))), "not known yet"),
        (passed(bump=bump(is_undone=True)), "not known yet"),
        (passed(bump=bump(patches=(PatchOutcome(path="a", status="conflict"),))), "not known yet"),
        (passed(unreadable="It cannot be read."), "not known yet"),
        (report("running"), "not known yet"),
        (report("failed"), "not known yet"),
        (report(groups=(group(owner="onnx", verdict="also-on-base"),)), "not known yet"),
        (report(groups=(group(owner="onnx"),)), "no-go"),
    ],
)
def test_an_integrations_verdict(facts, verdict):
    assert answer_of(facts).verdict == verdict
    assert bool(answer_of(facts).next_steps) is (verdict == "not known yet")
    assert f"**{verdict.capitalize()}** for ONNX 1.12.0 at `{NEW.commit}`" in render(facts)


@pytest.mark.parametrize(
    ("fix", "tests", "step"),
    [
        (FIX, ("test_stft",), "Ask ONNX to cherry-pick `ffffffffff` from its main."),
        (
            FIX,
            ("test_stft", "test_stft_with_window"),
            "Ask ONNX to cherry-pick `ffffffffff` from its main. That leaves 1 test. Have it corrected.",
        ),
        (FIX, ("test_dft",), "Have it corrected."),
        (UNCONFIRMED, ("test_stft",), "Have it corrected."),
    ],
)
def test_a_confirmed_fix_is_its_causes_next_step(fix, tests, step):
    cause = group("Wrong output", owner="onnx", tests=tests, next_step="Have it corrected.")
    facts = with_fixes(report(pipelines=(conformance(node_run(suspect(fixed_by=fix))),), groups=(cause,)))

    assert facts.groups[0].next_step == step
    assert f"| {step} |" in render(facts).partition("## Failures")[0]


def test_the_issue_names_commits_and_pull_requests_and_notifies_nobody():
    changes = (LastChange(commit=CAUSE, tests=("test_stft",)),)
    run = node_run(suspect(fixed_by=FIX, changed_by=CAUSE), found={"changes": changes})
    logged = group("Wrong output", owner="onnx", tests=("test_stft",), pipelines=("Conformance", "Linux"))
    facts = report(pipelines=(conformance(run), row("Linux")), groups=(logged,))

    text = render(facts)

    assert answer_of(facts).reason == "1 fix to cherry-pick"
    assert all(name in text for name in ("`ffffffffff`", "`#4256`", "Last change in onnx", "`#3741`"))
    assert not re.search(r"#\d|@someone|github\.com", re.sub(r"`[^`\n]+`", "", text))
