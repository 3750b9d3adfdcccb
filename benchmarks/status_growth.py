"""How the CPU time of `integrate status` grows with a pipeline's attempts, on the fake of Azure DevOps.

usage: python -m benchmarks.status_growth [--attempts 50 500] [--tests 20]
"""

import argparse
import time

from benchmarks.queueing import sample_world
from tests.fakes.azure_outcomes import fails
from tests.integration.world import BRANCH, REF, STFT_LOG, row

REPEATS = 3


def status_seconds(world, attempts):
    """In this process and thread, so that neither start-up nor the fake's own work hides the growth."""
    started = time.thread_time()
    outcome = world.run("status", expect=1)
    seconds = time.thread_time() - started
    assert row(outcome, "Tests")["attempts"] == attempts
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, nargs=2, default=(50, 500))
    parser.add_argument("--tests", type=int, default=20, help="how many fail in each attempt")
    arguments = parser.parse_args()
    failure = fails("".join(STFT_LOG.replace("Float", f"Case{it}") for it in range(arguments.tests)))
    with sample_world() as world:
        azure = world.azure
        world.configure("Tests", github=False)
        azure.script("Tests", failure)
        world.run(REF, "--yes", expect=1)
        commit, best = world.pushed, []
        for attempts in arguments.attempts:
            while len(azure.builds) < attempts:
                azure.ran("Tests", BRANCH, commit, failure)
            world.run("status", expect=1)  # each log is read once, here
            best.append(min(status_seconds(world, attempts) for _ in range(REPEATS)))
            print(f"{attempts} attempts: {best[-1]:.2f} s")
    print(f"{best[1] / best[0]:.1f} times as long")


if __name__ == "__main__":
    main()
