"""`integrate --help` against importing typer and rich: the median of alternating runs.

usage: python -m benchmarks.startup
"""

import statistics
import subprocess
import sys
import time

COMMANDS = {
    "integrate --help": ["-m", "orchestrator", "--help"],
    "import typer, rich": ["-c", "import typer, rich"],
}
RUNS = 31


def seconds(arguments):
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


def main():
    samples = [[seconds(arguments) for arguments in COMMANDS.values()] for _ in range(RUNS)]
    ours, theirs = medians = [statistics.median(column) for column in zip(*samples, strict=True)]
    for name, median in zip(COMMANDS, medians, strict=True):
        print(f"{name}: {median * 1000:.0f} ms")
    print(f"ratio: {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
