"""Peak memory of each command that reads a run with very many failures, on the loopback fakes.

usage: python -m benchmarks.triage_memory [--failures 50000]
"""

import argparse

from benchmarks.queueing import sample_world
from benchmarks.triage_speed import COMMAND, measure
from tests.fakes.azure_outcomes import fails
from tests.integration.world import REF

FAILURE = """\
[ RUN      ] Suite{suite}Test.Case{number}
/onnxruntime_src/onnxruntime/test/providers/checkers.cc:{number}: Failure
The difference between cur_expected[i] and cur_actual[i] is 0.{number}, which exceeds tolerance, where
cur_expected[i] evaluates to 1.{number},
cur_actual[i] evaluates to 1, and
tolerance evaluates to 0.0001.
[  FAILED  ] Suite{suite}Test.Case{number} (0 ms)
"""


def show(name, *arguments):
    seconds, peak, out = measure(COMMAND, *map(str, arguments), times=1)
    print(f"{name:<28}{seconds:>7.1f} s{peak:>6.0f} MB", flush=True)
    return out


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--failures", type=int, default=50_000)
    count = parser.parse_args().failures
    # No two have one cause.
    text = "".join(FAILURE.format(suite=number % 500, number=number) for number in range(count))
    with sample_world() as world:
        log = world.repo.parent / "tests.log"
        log.write_text(text, encoding="utf-8")
        assert show("triage --json", "triage", log, "--json").count('"reader": "gtest"') == count

        world.configure("Linux")
        world.azure.script("Linux", fails(text))
        assert show("REF --json", *world.arguments(REF, "--yes", "--json")).count("Test.Case") >= count
        show("status --json", *world.arguments("status", "--json"))


if __name__ == "__main__":
    main()
