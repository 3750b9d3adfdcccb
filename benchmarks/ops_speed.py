"""Times `integrate ops` on all providers against one `git grep -Ici onnx` over the same checkout."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time


def seconds(command, env):
    """On the clock, and of CPU time, which a busy machine disturbs less and Windows does not report."""
    start, before = time.perf_counter(), os.times()
    subprocess.run(command, stdout=subprocess.DEVNULL, env=env, check=True)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - start, cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", help="a work tree of ONNX Runtime")
    parser.add_argument("onnx", help="a clone of onnx")
    parser.add_argument("--ref", default="v1.22.0")
    parser.add_argument("--runs", type=int, default=9)
    arguments = parser.parse_args()
    grep = ["git", "-C", arguments.checkout, "grep", "-Ici", "onnx"]
    ops = [sys.executable, "-m", "orchestrator", "ops", arguments.ref]
    ops += ["--repo", arguments.checkout, "--upstream", arguments.onnx]
    with tempfile.TemporaryDirectory() as scratch:
        # An installed package has its bytecode. A first round, not counted, writes it and warms the disk.
        env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{scratch}/bytecode"}
        env["INTEGRATE_CACHE_DIR"] = f"{scratch}/cache"
        rounds = [(*seconds(grep, env), *seconds(ops, env)) for _ in range(arguments.runs + 1)][1:]
        first_time, first_cpu = seconds(ops, {**env, "INTEGRATE_CACHE_DIR": f"{scratch}/empty"})
    grep_time, grep_cpu, ops_time, ops_cpu = map(statistics.median, zip(*rounds, strict=True))
    print(f"git grep {grep_time:.2f} s, integrate ops {ops_time:.2f} s: {ops_time / grep_time:.1f} times")
    print(f"CPU time: git grep {grep_cpu:.2f} s, integrate ops {ops_cpu:.2f} s")
    print(f"One run with an empty cache: {first_time:.2f} s, and {first_cpu:.2f} s of CPU time")
    print(f"Medians of {arguments.runs} alternating runs on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
