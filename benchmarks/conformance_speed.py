"""Times the installed onnx's whole node suite: `integrate conformance` against onnx's own BackendTest.

Both run on the installed onnxruntime, as fresh processes, in turns. The installed onnx must be 1.23 or
later, so that both have to build the cases.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ml_dtypes
import onnx

from orchestrator.git import Repository

STOCK = """
import unittest
import onnx.backend.test
import onnxruntime.backend

cases = onnx.backend.test.BackendTest(onnxruntime.backend, __name__).test_cases["OnnxBackendNodeModelTest"]
unittest.TextTestRunner().run(unittest.defaultTestLoader.loadTestsFromTestCase(cases))
"""


def timed(arguments, folder, env):
    before, start = os.times(), time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=env, capture_output=True, check=False)
    wall, after = time.perf_counter() - start, os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return wall, cpu, done


def stand_in_for_onnx(folder):
    """A commit of the installed version, which no clone needs to have."""
    repository = Repository.create(folder)
    (folder / "VERSION_NUMBER").write_text(onnx.__version__, encoding="utf-8")
    repository.run("add", ".")
    repository.run(
        "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "commit", "-m", "onnx"
    )
    return repository.head()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    times = {"BackendTest": [], "integrate, cold": [], "integrate, cached": []}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        commit = stand_in_for_onnx(folder / "upstream")
        ours = ["-m", "orchestrator", "conformance", commit, "--upstream", "upstream", "--json"]
        env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
        for number in range(rounds + 1):
            env["INTEGRATE_CACHE_DIR"] = str(folder / f"cache-{number}")
            runs = [timed(arguments, folder, env) for arguments in (["-c", STOCK], ours, ours)]
            stock_log = runs[0][2].stderr.decode(errors="replace")
            # The stock runner lists a skipped _cuda copy of each test.
            stock_tests = int(re.search(r"^Ran (\d+) tests", stock_log, re.MULTILINE)[1]) // 2
            reports = [json.loads(done.stdout) for _, _, done in runs[1:]]
            assert all(len(report["results"]) == stock_tests for report in reports), "the suites differ"
            if number:  # the first round only compiles bytecode, as installing a wheel does
                for samples, (wall, cpu, _) in zip(times.values(), runs, strict=True):
                    samples.append((wall, cpu))
    runtime = reports[0]["runtime"]["version"]
    print(f"onnx {onnx.__version__}, onnxruntime {runtime}, ml_dtypes {ml_dtypes.__version__}")
    print(f"{os.cpu_count()} cores, {stock_tests} tests")
    print(f"BackendTest: {stock_log.splitlines()[-1]}")
    print(f"integrate: {reports[0]['counts']}")
    stock = statistics.median(wall for wall, _ in times["BackendTest"])
    for label, samples in times.items():
        wall, cpu = map(statistics.median, zip(*samples, strict=True))
        print(f"{label:18} {wall:6.1f} s ({cpu:5.1f} s of CPU)  {stock / wall:4.1f} times as fast")


if __name__ == "__main__":
    main()
