"""Times `integrate bump` against making and hashing its two archives one after the other.

    python benchmarks/bump_speed.py --checkout DIR --onnx DIR [--ref rel-1.22.0] [--runs 5]

Each run is on a fresh copy of the checkout's HEAD, so the checkout is only read.
"""

import argparse
import hashlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from orchestrator.git import Repository
from orchestrator.upstream.scratch import create_borrowing


def archives(onnx, ref):
    for format_, algorithm in (("zip", "sha1"), ("tar.gz", "sha512")):
        command = ["git", "-c", "tar.tar.gz.command=gzip -cn", "archive", f"--format={format_}", ref]
        with subprocess.Popen(command, cwd=onnx, stdout=subprocess.PIPE) as process:
            hashlib.file_digest(process.stdout, algorithm)
        assert process.returncode == 0


def bump(checkout, onnx, ref):
    command = [sys.executable, "-m", "orchestrator", "bump", ref, "--repo", checkout, "--upstream", onnx]
    done = subprocess.run(command, capture_output=True, check=False)
    assert b"Committed" in done.stdout, done.stderr.decode()


def seconds(action, *arguments):
    """On the clock, and of the processors."""
    start, cpu_start = time.perf_counter(), sum(os.times()[:4])
    action(*arguments)
    return time.perf_counter() - start, sum(os.times()[:4]) - cpu_start


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--checkout", type=Path, required=True, metavar="DIR")
    parser.add_argument("--onnx", type=Path, required=True, metavar="DIR")
    parser.add_argument("--ref", default="rel-1.22.0")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    original, baseline, ours = Repository(arguments.checkout.resolve()), [], []
    for _ in range(arguments.runs):
        with tempfile.TemporaryDirectory() as folder:
            copy = create_borrowing(Path(folder), original, bare=False)
            copy.run("config", "user.name", "Benchmark")
            copy.run("config", "user.email", "benchmark@example.com")
            copy.run("checkout", "--quiet", "-b", "main", original.head())
            # Files as young as the index are read in full by every `git status`, unlike in a real checkout.
            time.sleep(1)
            copy.attempt("update-index", "--refresh")
            baseline.append(seconds(archives, arguments.onnx, arguments.ref))
            ours.append(seconds(bump, folder, arguments.onnx, arguments.ref))
    print(f"Median of {arguments.runs} runs")
    for column, clock in enumerate(("Elapsed", "CPU")):
        alone, bumping = (statistics.median(run[column] for run in runs) for runs in (baseline, ours))
        print(f"{clock}: two archives {alone:.2f} s, bump {bumping:.2f} s, ratio {bumping / alone:.2f}")


if __name__ == "__main__":
    main()
