"""`gate` and `after` set the order of a round."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from orchestrator.config import Config, PipelineConfig
from orchestrator.pipelines.decisions import Launch, Policy, Wait, next_steps
from orchestrator.pipelines.ledger import Attempt, Round
from orchestrator.pipelines.model import Pipeline, Run
from orchestrator.pipelines.notes import NoteKind, noted
from orchestrator.pipelines.pipeline_set import PipelineSet
from tests.fakes.azure_outcomes import fails, keeps_running
from tests.integration.world import STFT_LOG, lacking, row, states

NOW = datetime(2026, 6, 11, tzinfo=UTC)
GATE = "gate = true\n"


def pipeline(name, after=None, **keys):
    return Pipeline(name, f"ci:{name}", PipelineConfig(name=name, **keys), after)


def steps(pipelines, **run_states):
    round_ = Round(started_at=NOW)
    for name, state in run_states.items():
        run = Run(id=name, pipeline_key=f"ci:{name}", commit="c", state=state, url="")
        round_.record_of(run.pipeline_key).add(Attempt(run=run, seen_at=NOW))
    pipeline_set = PipelineSet([SimpleNamespace(pipelines=lambda _: pipelines)], None)
    planned = next_steps(pipeline_set, round_, Policy(2, timedelta(), timedelta()), NOW)
    return {key.removeprefix("ci:"): step for key, step in planned.items()}


def launched(pipelines, **run_states):
    return {name for name, step in steps(pipelines, **run_states).items() if isinstance(step, Launch)}


def test_gates_and_their_producers_go_first_and_the_rest_waits_for_every_gate():
    pipelines = [
        pipeline("package", "test"),
        pipeline("test", "build", gate=True),
        pipeline("build"),
        pipeline("lint", gate=True, command="lint"),
        pipeline("local", command="make"),
        Pipeline("discovered", "ci:discovered"),
        Pipeline("workflow", "ci:workflow", starts_itself=True),
    ]
    done = {"build": "passed", "test": "passed"}

    assert launched(pipelines) == {"build", "lint"}
    assert launched(pipelines, build="passed", lint="passed") == {"test"}
    assert launched(pipelines, **done, lint="running") == set()
    assert launched(pipelines, **done, lint="passed") == {"package", "local", "discovered"}
    assert steps(pipelines)["workflow"].reason == noted(NoteKind.FOR_PUSH)
    assert steps(pipelines, build="failed", lint="running")["local"] == Wait(
        noted(NoteKind.FOR_PIPELINE, "the gate test"), False
    )


def test_one_run_by_hand_overrides_no_gate():
    pipelines = [pipeline("gate", gate=True), pipeline("a"), pipeline("b"), pipeline("c", "a")]

    assert launched(pipelines, gate="failed", a="passed") == set()
    assert launched(pipelines, gate="failed", a="passed", b="running") == {"c"}


def test_a_chain_of_a_thousand():
    tables = [{"name": f"p{n}", "command": "true", "after": f"p{n + 1}"} for n in range(999)]
    config = Config.model_validate({"pipeline": [*tables, {"name": "p999", "command": "true"}]})
    pipelines = [pipeline(it.name, it.after) for it in config.pipelines]

    assert launched(pipelines) == {"p999"}
    assert steps(pipelines, p999="failed")["p0"] == Wait(
        noted(NoteKind.FOR_PIPELINE, "p1"), ends_by_itself=False
    )


def test_a_failed_gate_fails_the_round_and_its_requeue_lets_the_rest_go_once(world):
    world.configure("Mac", "Windows", "Linux", tail=GATE)
    world.azure.script("Linux", fails(STFT_LOG))

    first = world.start(expect=1)

    assert not lacking(first.stderr, "gate Linux", "hold the others")
    assert first.json["state"] == "failed" and not lacking(row(first, "Mac")["note"], "gate Linux", "failed")
    assert "integrate queue" not in first.stderr
    assert states(world.start(repo=world.fresh_clone(), expect=1)) == states(first)
    assert world.run("requeue", "--watch", expect=0).json["state"] == "green"
    world.start(repo=world.clones[0], expect=0)
    world.assert_one_of_everything(["Linux", "Mac", "Windows"])


def test_queue_overrides_a_gate_also_for_a_fresh_clone(world):
    world.configure("Mac", ("Tests", "Mac"), "Linux", tail=GATE)
    world.azure.definition("Tests").trigger = False
    world.azure.script("Linux", fails(STFT_LOG))
    world.start(expect=1)

    world.run("queue", expect=1)

    outcome = world.start(repo=world.fresh_clone(), expect=1)
    assert states(outcome) == {"Mac": "passed", "Tests": "passed", "Linux": "failed"}
    world.assert_one_of_everything(["Linux", "Mac", "Tests"])


def test_requeueing_a_cancelled_gate_releases_what_it_held(world):
    world.configure("Mac", "Linux", tail=GATE, github=False)
    world.azure.script("Linux", keeps_running())
    world.start("--no-wait", expect=0)
    world.run("cancel", expect=0)

    assert world.run("requeue", "Linux", "--watch", expect=0).json["state"] == "green"
