import random

import pytest

from orchestrator.pipelines.model import RunState
from tests.azure.helpers import REVISION, WRITE_FAULTS, run_to_the_end, runner_for
from tests.fakes.azure import fails, keeps_running


@pytest.mark.parametrize("seed", range(12))
def test_faults_in_every_kind_of_request_cause_no_duplicate_writes(azure, tmp_path, seed):
    dice = random.Random(seed)
    azure.add("Wheels", stages=("CPU", "GPU"))
    azure.add("Test", consumes="Wheels", trigger=False)
    azure.script("Wheels", fails("log", tests={"test_dft": "why"}, stages=["CPU", "GPU"]))
    azure.script("Test", keeps_running())
    azure.list_lag, azure.tells_resources = dice.randrange(2), dice.random() < 0.5
    azure.faults = lambda request: dice.choice([*WRITE_FAULTS.values()]) if dice.random() < 0.25 else None

    runner = runner_for(azure, "Wheels", {"name": "Test", "after": "Wheels"})
    wheels, test = runner.pipelines(None)
    runner.start(wheels, REVISION, (), None)
    failed = run_to_the_end(runner, wheels)
    evidence = runner.evidence(failed, tmp_path)
    assert [step.log.read_bytes() for step in evidence.steps] == [b"log", b"log"]
    assert [found.name for found in evidence.tests] == ["test_dft"]
    assert runner.retry(failed) == 2
    passed = run_to_the_end(runner, wheels)
    runner.cancel(runner.start(test, REVISION, (), passed))

    assert run_to_the_end(runner, test).state is RunState.CANCELLED
    assert [(build.name, build.attempts, build.result) for build in azure.builds] == [
        ("Wheels", 2, "succeeded"),
        ("Test", 1, "canceled"),
    ]
    assert azure.builds[1].consumed is azure.builds[0]
