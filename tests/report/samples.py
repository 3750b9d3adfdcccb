"""Small reports for tests."""

from orchestrator.bump.model import BumpSummary
from orchestrator.ops.model import Action, Coverage, OpEntry, OpsReport
from orchestrator.refresh.model import BaseStatus
from orchestrator.registry import STEPS
from orchestrator.report.model import PipelineRow, Report
from orchestrator.steps.work import Todo
from orchestrator.triage.model import Group
from orchestrator.upstream.refs import OnnxCommit

RELEASE = "1.12.0"
BRANCH = f"integrate/onnx-{RELEASE}"
HEAD = f"microsoft:{BRANCH}"
OLD = OnnxCommit(commit="a" * 40, version="1.11.0")
NEW = OnnxCommit(commit="b" * 40, version=RELEASE)
DEPLOY = Todo(id="deploy", title="Deploy the test data", command="integrate testdata sync 1.12.0 DIR")


def row(name, state="failed", attempts=1, **fields):
    fields = {"key": f"azure:{name}", "url": f"https://ci.example/{name.replace(' ', '-')}", **fields}
    return PipelineRow(name=name, state=state, attempts=attempts, **fields)


def group(title="DFT has no kernel", **fields):
    defaults = {
        "id": title,
        "category": "missing-kernel",
        "owner": "runtime",
        "tests": ("test_dft",),
        "ops": ("DFT",),
        "pipelines": ("Linux",),
        "next_step": "Write the kernel.",
        "verdict": "new",
        "evidence": "It passes on main.",
        "excerpt": "Could not find an implementation for DFT(17)",
    }
    return Group(title=title, **{**defaults, **fields})


def op(name="DFT", support="missing", action=Action.NEW_KERNEL, **fields):
    fields = {"domain": "ai.onnx", "version": 17, "change": "new", **fields}
    coverage = {"cpu": Coverage(support=support, action=action)}
    return OpEntry(name=name, support={"cpu": support}, coverage=coverage, action=action, **fields)


def bump(**fields):
    return BumpSummary(old=OLD, new=NEW, branch=BRANCH, **{"todo": (DEPLOY,), **fields})


def ops(*entries, **fields):
    return OpsReport(old=OLD, new=NEW, providers=("cpu",), primary=("cpu",), ops=entries, **fields)


def report(state="failed", **fields):
    """Linux is in the given state, and Windows has passed."""
    linux = {"failed": "failed", "green": "passed", "running": "running", "blocked": "waiting"}[state]
    defaults = {
        "release": RELEASE,
        "project": "ONNX Runtime",
        "ref": "rel-1.12.0",
        "branch": BRANCH,
        "commit": "c" * 40,
        "pipelines": (row("Linux", linux), row("Windows", "passed")),
        "groups": (group(),) if state == "failed" else (),
        "base": BaseStatus(branch="main", behind=0),
        "bump": bump(),
        "ops": ops(op()),
    }
    fields = {**defaults, **fields}
    summaries = {name: fields.pop(name) for name in STEPS if name in fields}
    return Report(
        state=state, old=summaries["bump"].old, new=summaries["bump"].new, summaries=summaries, **fields
    )
