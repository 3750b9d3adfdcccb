"""How fast pipelines are queued, and what a watch costs, on the loopback fake of Azure DevOps.

usage: python -m benchmarks.queueing [--pipelines 100] [--latency 0.2]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from orchestrator.config import load_config
from orchestrator.services.azure.build_request import BuildRequest
from orchestrator.services.azure.client import AzureClient
from orchestrator.services.azure.credentials import find_credential
from tests.fakes.azure import FakeAzure
from tests.fakes.github import FakeGitHub
from tests.integration.world import REF, World, make_checkout, make_onnx

POLLS = 10


@contextmanager
def sample_world():
    with tempfile.TemporaryDirectory() as folder, FakeAzure() as azure, FakeGitHub() as github:
        os.environ |= {"AZURE_DEVOPS_EXT_PAT": azure.token, "GITHUB_TOKEN": github.token()}
        for role in ("AUTHOR", "COMMITTER"):
            os.environ |= {f"GIT_{role}_NAME": "Benchmark", f"GIT_{role}_EMAIL": "benchmark@example.com"}
        onnx = make_onnx(Path(folder, "onnx"))
        yield World(onnx, make_checkout(Path(folder, "runtime"), onnx), azure, github)


def one_by_one(world):
    """One request after another, without checking for existing builds."""
    started = time.perf_counter()
    client = AzureClient(load_config(world.config).azure, find_credential())
    for definition in client.definitions():
        client.queue_build(BuildRequest(definition.id, definition.name, "baseline", "a" * 40, {}))
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipelines", type=int, default=100)
    parser.add_argument("--latency", type=float, default=0.2)
    arguments = parser.parse_args()
    with sample_world() as world:
        azure = world.azure
        world.configure(*(f"Packaging {number}" for number in range(arguments.pipelines)), github=False)
        world.run("bump", REF, expect=0)
        azure.latency, azure.polls_to_finish = arguments.latency, POLLS

        arrivals = []
        azure.faults = lambda _: arrivals.append(time.perf_counter())
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "orchestrator", *world.arguments("queue")],
            capture_output=True,
            check=False,
        )
        together = time.perf_counter() - started
        talking = arrivals[-1] + arguments.latency - arrivals[0]
        queued = len(azure.builds)

        azure.requests.clear()
        world.run("status", "--watch", expect=0)
        watching = Counter(request.kind for request in azure.requests)
        serial = one_by_one(world)

    print(f"one by one: {queued} builds in {serial:.2f} s")
    for span, seconds in (("start to exit", together), ("first request to last reply", talking)):
        print(f"`integrate queue`, {span}: {seconds:.2f} s, {serial / seconds:.1f} times as fast")
    print(f"a watch over {POLLS} polls: {dict(watching)}")


if __name__ == "__main__":
    main()
