"""Compares `integrate testdata diff` with known answers for real changes of onnx's test data."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("onnx", help="a clone of onnx")
    parser.add_argument("answers", type=Path, help="JSON: [{old, new, cases: {kind of change: [case]}}]")
    arguments = parser.parse_args()
    wrong = 0
    for known in json.loads(arguments.answers.read_text(encoding="utf-8")):
        command = ["testdata", "diff", known["old"], known["new"], "--upstream", arguments.onnx, "--json"]
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-m", "orchestrator", *command], capture_output=True, check=True
        )
        seconds, cases = time.perf_counter() - start, json.loads(done.stdout)["cases"]
        matter = sum(case["matters"] for case in cases)
        print(f"{known['new'][:9]}: {len(cases)} cases changed, {matter} matter, {seconds:.1f} s")
        for kind, names in known["cases"].items():
            found, expected = {case["name"] for case in cases if kind in case["changes"]}, set(names)
            wrong += len(found ^ expected)
            print(f"  {kind:14} {len(found & expected)} of {len(expected)}, {len(found - expected)} extra")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
