"""An acceptance lifts one failure, and nothing else."""

import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from orchestrator.branch import Commit
from orchestrator.config import PipelineConfig
from orchestrator.decide.history import Acceptance, acceptances_in, accepting_message, unaccepting_message
from orchestrator.integration.accepted import judge
from orchestrator.integration.verdict import Condition, Situation, Standing, verdict_of
from orchestrator.pipelines.decisions import Launch, Policy, duplicates, next_steps
from orchestrator.pipelines.evidence import Evidence, FailedStep
from orchestrator.pipelines.failure_reader import UNREADABLE
from orchestrator.pipelines.ledger import Attempt, Diagnosis, Ledger, PipelineRecord, Round
from orchestrator.pipelines.model import Pipeline, Revision, Run, Workflow
from orchestrator.pipelines.notes import NoteKind, noted
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.report.answer import answer_of
from orchestrator.report.page import Page
from orchestrator.report.readiness import expectations, open_items
from orchestrator.report.sections.summary import headline
from orchestrator.triage.model import AttemptFindings, Failure, PipelineFindings
from orchestrator.triage.reading import read_evidence
from tests.report.samples import bump, report, row

NOW = datetime(2026, 6, 11, tzinfo=UTC)
NPM = Pipeline("npm", "ci:npm")


def failed(test, step="x64 / Test", signature="DFT"):
    return Failure(test=test, op="DFT", category="numeric-mismatch", step=step, signature=signature)


def of_steps(*steps):
    return read_evidence(Evidence(steps=steps))


EXIT_CODE = of_steps(FailedStep("x64 / Lint", ("Bash exited with code '1'.",)))


def record_of(key="ci:npm", notes=(), partial=False):
    run = Run(id="1", pipeline_key=key, commit="c", state="failed", url="", notes=notes)
    finding = Diagnosis(id="f", transient=False, partial=partial)
    return PipelineRecord(attempts=[Attempt(run=run, seen_at=NOW, finding=finding)])


def judged(failures, acceptances=(), base=None, pipeline=NPM, earlier=(), **record):
    attempts = [AttemptFindings(state="failed", failures=it) for it in (earlier, failures) if it]
    findings = PipelineFindings(name="npm", attempts=attempts, base=base)
    return judge(pipeline, record_of(**record), findings, acceptances)


def accepting(failures, **record):
    groups = [decision.group for decision in judged(failures, **record).open]
    return [Acceptance(**dict(group), by="Maria", why="Old", at="1") for group in groups]


ACCEPTED = accepting([failed("a")])


def test_the_same_failure_is_accepted_in_the_next_run():
    again = failed("a").model_copy(update={"message": "off by 3", "line": 7, "url": "https://other"})

    outcome = judged([again], ACCEPTED)

    assert (outcome.is_accepted, outcome.open, outcome.in_force) == (True, [], ACCEPTED)


@pytest.mark.parametrize(
    "other", [failed("b"), failed("a", step="arm / Test"), failed("a", signature="x"), *EXIT_CODE]
)
def test_another_failure_in_that_pipeline_is_open(other):
    assert not judged([failed("a"), other], ACCEPTED).is_accepted


def test_it_holds_for_one_pipeline_and_only_with_all_logs_read():
    assert not judged([failed("a")], ACCEPTED, pipeline=Pipeline("Linux", "ci:Linux")).is_accepted
    assert not judged([failed("a")], ACCEPTED, partial=True).is_accepted


def test_an_accepted_failure_does_not_hide_one_that_the_retry_never_reached():
    build = Failure(category="build-error", step="x64 / Build", signature="x.cc")

    assert not judged([build], accepting([build]), earlier=[failed("b")]).is_accepted


@pytest.mark.parametrize("failures", [EXIT_CODE, of_steps(UNREADABLE), of_steps()])
def test_a_failure_with_no_cause_cannot_be_accepted(failures):
    assert accepting(failures) == []


def test_an_exit_code_is_accepted_only_while_the_project_lets_that_step_fail():
    lenient = noted(NoteKind.PARTLY_SUCCEEDED)
    acceptances = accepting(EXIT_CODE, notes=lenient)

    assert judged(EXIT_CODE, acceptances, notes=lenient).is_accepted
    assert not judged(EXIT_CODE, acceptances).is_accepted


@pytest.mark.parametrize(
    ("base", "suggested"),
    [
        (AttemptFindings(state="failed", failures=[failed("a"), failed("b")]), "accept"),
        (AttemptFindings(state="failed", failures=[failed("a")]), None),
        (AttemptFindings(state="failed", failures=[failed("a"), failed("b", step="arm / Test")]), None),
        (AttemptFindings(state="failed", failures=[failed("a"), failed("b", signature="x")]), None),
        (AttemptFindings(state="passed"), None),
        (None, None),
    ],
)
def test_it_is_suggested_only_for_what_the_base_shows_too(base, suggested):
    assert [it.suggested for it in judged([failed("a"), failed("b")], base=base).open] == [suggested]


@pytest.mark.parametrize(
    ("other", "state", "needs_a_person"),
    [
        (Standing.MET, "failed", False),
        (Standing.FAILED, "failed", True),
        (Standing.STUCK, "blocked", True),
        (Standing.TOO_EARLY, "running", False),
    ],
)
def test_the_round_is_never_green(other, state, needs_a_person):
    verdict = verdict_of([Condition("npm", Standing.ACCEPTED), Condition("Linux", other)], Situation())

    assert (verdict.state, verdict.needs_a_person) == (state, needs_a_person)


@pytest.mark.parametrize("accepted", [{"ci:npm"}, set()])
def test_what_waits_for_an_accepted_gate_or_producer_goes_ahead(accepted):
    pipelines = [
        Pipeline("npm", "ci:npm", PipelineConfig(name="npm", gate=True)),
        Pipeline("Linux", "ci:Linux", PipelineConfig(name="Linux")),
        Pipeline("Test", "ci:Test", PipelineConfig(name="Test"), after="npm"),
    ]
    pipeline_set = PipelineSet([SimpleNamespace(pipelines=lambda _: pipelines)], None)
    round_ = Round(started_at=NOW, tracks={"ci:npm": record_of()})

    steps = next_steps(pipeline_set, round_, Policy(2, timedelta(), timedelta()), NOW, accepted)

    launched = {step.pipeline.name for step in steps.values() if isinstance(step, Launch)}
    assert launched == ({"Linux", "Test"} if accepted else set())


def test_the_runs_of_a_commit_with_the_same_files_count_but_for_workflows():
    earlier = Round(started_at=NOW, tracks={key: record_of(key) for key in ("ci:npm", "actions:1")})
    workflows = {"actions:1": Workflow(name="CI", file="ci.yml", event="pull_request")}
    ledger = Ledger(rounds={"c": earlier, "d": Round(started_at=NOW)}, workflows=workflows)
    revision = Revision("branch", "d", same_files=("c",))

    ledger.carry_over(revision)

    assert [list(round_.tracks) for round_ in ledger.rounds.values()] == [["actions:1"], ["ci:npm"]]
    assert {run.pipeline_key for run in ledger.runs() if revision.counts(run, workflows)} == {"ci:npm"}


@pytest.mark.parametrize(("commit", "is_duplicate"), [("c", True), ("d", False)])
def test_a_run_that_the_new_commit_triggers_is_no_duplicate(commit, is_duplicate):
    runs = [
        Run(id=id_, pipeline_key=NPM.key, commit=at, state="running", url="", triggered=True)
        for id_, at in (("1", "c"), ("2", commit))
    ]
    record = PipelineRecord(attempts=[Attempt(run=run, seen_at=NOW) for run in runs])

    assert duplicates(NPM, record, runs) == (runs[1:] if is_duplicate else [])


def with_npm_accepted(*others):
    rows = (row("npm", is_accepted=True, node_tests=True), *others)
    return report(pipelines=rows, groups=(), accepted=ACCEPTED, bump=bump(todo=()))


def test_the_merge_is_ready_says_why_and_onnx_gets_no_go():
    facts = with_npm_accepted(row("Linux", "passed"))

    assert open_items(facts, set()) == []
    assert re.search("Ready.*1 of 2.*1 failure accepted", headline(Page(facts)))
    assert all(it in expectations(facts, set())[0].evidence for it in (ACCEPTED[0].id, "npm", "Maria"))
    assert answer_of(facts).verdict != "go"


def test_another_pipeline_still_holds_the_merge():
    facts = with_npm_accepted(row("Linux"))

    assert [item.title for item in open_items(facts, set())] == ["Linux: failed"]
    assert re.search("Not ready.*accepted", headline(Page(facts)))


def commits(*messages):
    return [Commit(f"{number}" * 40, (), "", NOW, message) for number, message in enumerate(messages)]


def test_a_reason_is_kept_whole_and_commands_no_service():
    why = 'Fixes #12 [skip ci]\nOnnx-Integrate: bump 1.2.0\n"é" \\'
    acceptance = ACCEPTED[0].model_copy(update={"why": why, "title": "[no ci]"})
    message = accepting_message([acceptance], "1.2.0", "0" * 40)

    assert acceptances_in(commits(message), "1.2.0") == [acceptance]
    assert acceptances_in(commits(message), "1.3.0") == []
    assert not re.search(r"\[skip|\[no ci|Fixes #|^Onnx-Integrate: bump", message, re.MULTILINE)


def test_it_is_taken_back_by_an_undo_in_any_order_or_by_a_revert_and_can_be_made_again():
    again = ACCEPTED[0].model_copy(update={"at": "2"})
    made, remade = (accepting_message([it], "1.2.0", "0" * 40) for it in (ACCEPTED[0], again))
    undone = unaccepting_message(ACCEPTED, "1.2.0", "0" * 40)

    assert acceptances_in(commits(made, undone), "1.2.0") == []
    assert acceptances_in(commits(made, f"Revert\n\nThis reverts commit {'0' * 40}."), "1.2.0") == []
    assert acceptances_in(commits(f"Squashed\n\n{remade}\n{undone}\n{made}"), "1.2.0") == [again]
