"""Makes a runner that talks to the fake, and faults to inject."""

from orchestrator.config import Config
from orchestrator.git.repository import Repository
from orchestrator.git.snapshot import Snapshot
from orchestrator.pipelines.azure.runner import AzureRunner
from orchestrator.pipelines.model import Revision
from tests.fakes.server import Fault, Reply
from tests.support import repos

BRANCH = "integrate/onnx-1.22.0"
COMMIT, OTHER_COMMIT = "c0ffee" + "1" * 34, "decade" + "2" * 34
REVISION = Revision(BRANCH, COMMIT)

DROPPED = Fault()
LOST_REPLY = Fault(after_effect=True)
CUT = Fault(cut=True)
BAD_GATEWAY = Reply(b"<html>Bad Gateway</html>", 502, {"Content-Type": "text/html"})
RATE_LIMITED = Reply({"message": "TF400733: The request has been blocked."}, 429, {"Retry-After": "0.01"})
WRITE_FAULTS = {
    "dropped": DROPPED,
    "lost reply": LOST_REPLY,
    "cut reply": CUT,
    "502 before": Fault(BAD_GATEWAY),
    "502 after": Fault(BAD_GATEWAY, after_effect=True),
    "429": Fault(RATE_LIMITED),
}


def runner_for(azure, *pipelines, snapshot=None, repository="microsoft/onnxruntime", **settings):
    """A pipeline is a name, or the keys of its table."""
    config = Config.model_validate(
        {
            "azure": {"organization": azure.organization, "project": azure.project, **settings},
            "pipeline": [{"name": entry} if isinstance(entry, str) else entry for entry in pipelines],
        }
    )
    return AzureRunner(config, repository=repository, snapshot=snapshot)


def one_pipeline(azure, *script, **details):
    azure.add("Wheels", **details)
    azure.script("Wheels", *script)
    runner = runner_for(azure, "Wheels")
    return runner, runner.pipelines(None)[0]


def run_to_the_end(runner, pipeline):
    for _ in range(10):
        runs = runner.list_runs([pipeline], REVISION)
        if runs and runs[-1].state.is_finished:
            return runs[-1]
    raise AssertionError(f"not finished: {runs}")


def finished(azure, *script, **details):
    """A runner, its pipeline, and a run of it that has ended."""
    runner, pipeline = one_pipeline(azure, *script, **details)
    runner.start(pipeline, REVISION, (), None)
    return runner, pipeline, run_to_the_end(runner, pipeline)


def kinds_since(azure, mark):
    return [request.kind for request in azure.requests[mark:]]


def snapshot_of(folder, files):
    repo = repos.init(folder / "checkout")
    return Snapshot(Repository(repo), repos.commit(repo, files))


def consumer_yaml(source, alias="build", trigger="true"):
    return (
        f"resources:\n  pipelines:\n  - pipeline: {alias}\n    source: '{source}'\n"
        f"    trigger: {trigger}\n    branch: main\nstages: []\n"
    )
