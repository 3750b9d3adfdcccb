"""What is decided from a pipeline's row holds whatever else its note says."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from orchestrator.config import OwnersConfig
from orchestrator.integration.pipeline_status import PipelineStatus
from orchestrator.pipelines.decisions import Policy, next_steps
from orchestrator.pipelines.ledger import Attempt, Diagnosis, IgnoredRun, Round
from orchestrator.pipelines.model import Pipeline, Run
from orchestrator.pipelines.notes import NoteKind, noted
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.report.owners import assign
from tests.report.samples import ops, report

NOW = datetime(2026, 1, 1, tzinfo=UTC)
LINUX = Pipeline("Linux", "ci:1")


def row_of(state, finding=None, notes=()):
    """Beside a colleague's run with other parameters, which adds to the note."""
    run = Run(id="1", pipeline_key=LINUX.key, commit="c", state=state, url="", notes=notes)
    round_ = Round(started_at=NOW)
    record = round_.record_of(LINUX.key)
    record.add(Attempt(run=run, seen_at=NOW, finding=finding))
    record.ignored = [
        IgnoredRun(run=run.model_copy(update={"id": "2"}), reason="differs", started_here=False)
    ]
    pipeline_set = PipelineSet([SimpleNamespace(pipelines=lambda _: [LINUX])], None)
    steps = next_steps(pipeline_set, round_, Policy(2, timedelta(), timedelta()), NOW)
    return PipelineStatus(LINUX, record, steps[LINUX.key]).row()


@pytest.mark.parametrize(
    ("finding", "owners"),
    [
        (Diagnosis(id="a", transient=True), []),
        (Diagnosis(id="a", transient=False, partial=True), []),
        (None, []),
        (Diagnosis(id="a", transient=False), ["@tom"]),
    ],
)
def test_an_owner_is_told_only_of_a_pipeline_that_will_not_be_requeued(finding, owners):
    facts = report("running", pipelines=(row_of("failed", finding),), ops=ops())

    assert [it.owner for it in assign(OwnersConfig(pipelines={"Linux": "tom"}), facts)] == owners


def test_a_skipped_run_reads_as_skipped_and_the_json_has_one_note_in_words():
    row = row_of("cancelled", notes=noted(NoteKind.SKIPPED))
    fields = row.model_dump(mode="json")

    assert row.state_word == "skipped" and "run 2" in row.remark and "skipped" not in row.remark
    assert fields["note"] == f"skipped; {row.remark}" and "notes" not in fields
