"""The JSON of each command: its models, and the keys that the command adds or leaves out."""

from orchestrator.bump import check as bump_check
from orchestrator.conformance import model as conformance
from orchestrator.conformance.gaps import KernelGap
from orchestrator.conformance.provenance import Provenance
from orchestrator.decide.model import Choice, Decision
from orchestrator.integration.checks import Check as DoctorCheck
from orchestrator.ops import model as ops
from orchestrator.ops.catalogue import Catalogue
from orchestrator.ops.model_report import ModelReport
from orchestrator.preflight.results import Check as PreflightCheck
from orchestrator.report.closing import Closing
from orchestrator.report.model import PipelineRow, Report
from orchestrator.report.readiness import Expectation, OpenItem
from orchestrator.steps.protocol import all_steps
from orchestrator.steps.work import Todo
from orchestrator.testdata import model as testdata
from orchestrator.tracing.answer import Answer
from orchestrator.tracing.model import Findings, Trace
from orchestrator.tracing.since import News
from orchestrator.triage.model import Failure, Group
from orchestrator.triage.unpacking import NotRead
from orchestrator.upstream.cases.tree import Origin
from orchestrator.upstream.refs import OnnxCommit
from tests.docs.json_shapes import Shape, keys, list_of, or_null, shape_of

_OLD_AND_NEW = {"from": OnnxCommit, "to": OnnxCommit}
_COMMIT_MADE = keys(branch=str, commit=str | None, changed=list[str], diff=str | None)
_SHORT_ONNX = keys(commit=str, version=str)


def _step_result(step):
    renamed = {"old": "from", "new": "to"}
    return Shape(keys={renamed.get(key, key): it for key, it in shape_of(step.summary_type).keys.items()})


def _step_results():
    steps = {name: _step_result(step) for name, step in all_steps().items()}
    steps["kernels"] = keys(steps["kernels"], without=["is_beside_the_sheet", "due"], follow_ups=list[str])
    steps["predict"] = keys(steps["predict"], without=["is_expected"])
    check = keys(
        PreflightCheck,
        without=["inputs", "revision", "serial", "onnx_commit"],
        reproduce=or_null(keys(cmake_lists=str, commands=list[str])),
    )
    steps["preflight"] = keys(checks=list_of(check), warnings=list[str])
    return steps


_STEPS = _step_results()
_WORK = keys(
    ready=bool,
    open=list_of(keys(OpenItem, without=["group"])),
    checklist=list[Todo],
    **{name: or_null(result) for name, result in _STEPS.items()},
)
_PIPELINE = keys(PipelineRow, without=["findings"], url=str | None)
_RESULT = shape_of(conformance.Result)

# Shapes that the page shows once, under these names.
NAMED = {
    **{f"{name.upper()} RESULT": result for name, result in _STEPS.items()},
    "ONNX": shape_of(OnnxCommit),
    "TODO": shape_of(Todo),
    "OP": shape_of(ops.OpEntry),
    "COVERAGE": shape_of(ops.Coverage),
    "GROUP": shape_of(Group),
    "ANSWER": shape_of(Answer),
    "TESTED": shape_of(Provenance),
    "ORIGIN": shape_of(Origin),
    "CATEGORY": shape_of(Group).keys["category"],
    "CAUSE": Shape(values=_RESULT.keys["cause"].values),
    "OWNER": Shape(values=_RESULT.keys["owner"].values),
}

# What a command prints beside the result of the step of its name.
BESIDE_ITS_STEP = {
    "bump": keys(_COMMIT_MADE, without=["branch", "changed"], patches=list_of(keys(work_tree=str | None))),
    "kernels": keys(_COMMIT_MADE, **_OLD_AND_NEW, bump_pending=bool, providers=list[str]),
    "generate": keys(_COMMIT_MADE, onnx=OnnxCommit, to_run=list[str]),
    "decide": keys(
        _COMMIT_MADE,
        to_test_again=list[Decision],
        applied=list_of(keys(id=str, choice=Choice)),
        undone=list[str],
        commits=list[str],
    ),
}

COMMANDS = {
    "error": keys(error=keys(cause=str, next_step=str, exit_code=int)),
    "status": keys(
        keys(Report, without=["pull_url", "pull_state", "unreadable"]),
        _WORK,
        pipelines=list_of(_PIPELINE),
        report=str,
        pull_request=str | None,
        unpushed=bool,
        answer=Answer,
        expected=list_of(keys(Expectation, without=["open"])),
    ),
    "run --dry-run": keys(
        keys(Report, only=["release", "branch", "commit", "state", "reason", "base", "checks", "groups"]),
        _WORK,
        report=str | None,
        pipelines=list_of(keys(_PIPELINE, only=["name", "state", "attempts", "url"])),
    ),
    "demo": keys(sample=bool, checkout=str),
    "finish": keys(release=str, merged=bool),
    "finish, once merged": keys(
        Closing, only=["days", "deferred", "follow_up"], cancelled=list[str], report=str
    ),
    "refresh": keys(
        branch=str,
        base=keys(branch=str, commit=str, behind=int),
        commit=str | None,
        conflicts=list[str],
        reasons=dict[str, str],
        settled=list[str],
        updated=list[str],
        to_run=list[str],
    ),
    "init": keys(config=str, written=bool),
    "doctor": keys(checks=list[DoctorCheck]),
    "check": shape_of(bump_check.CheckResult),
    **BESIDE_ITS_STEP,
    "ops --all": keys(supported=Catalogue),
    "ops --model": keys(model=ModelReport),
    "defer": keys(
        keys(_STEPS["defer"], only=["deferred", "skipped", "warnings"]),
        _COMMIT_MADE,
        undone=list[str],
        unskipped=list[str],
    ),
    "triage": keys(failures=list[Failure], groups=list[Group], not_read=list[NotRead]),
    "conformance": keys(
        onnx=_SHORT_ONNX,
        data=Origin,
        runtime=conformance.Runtime,
        tested=Provenance,
        advice=list[str],
        reference=str | None,
        counts=keys(**dict.fromkeys(["pass", "fail", "untestable", "skipped"], int)),
        results=list_of(_RESULT),
        coverage=list[conformance.Coverage],
        missing_kernels=list_of(keys(KernelGap, title=str, advice=str, tests=list[str])),
    ),
    "conformance --audit": keys(audit=list[conformance.AuditFinding]),
    "conformance --write": keys(amendments=list[conformance.FilterEdit], written=bool),
    "conformance --trace": keys(
        results=list_of(keys(Trace, without=["fix_position"])), answer=Answer, findings=Findings
    ),
    "conformance --repro": keys(results=list_of(keys(repro=str | None))),
    "conformance --since": keys(since=News),
    "testdata diff": keys(
        old=Origin,
        new=Origin,
        summary=keys(testdata.DataSummary, without=["notable", "more_notable"]),
        cases=list[testdata.CaseChange],
        other_files=list[str],
    ),
    "testdata check": shape_of(testdata.CheckResult),
    "testdata sync": keys(
        onnx=_SHORT_ONNX,
        data=Origin,
        folder=str,
        cases=int,
        **dict.fromkeys(["added", "changed", "deleted", "kept", "not_written"], list[str]),
        written=bool,
    ),
}
SHAPES = COMMANDS | NAMED
