"""How many git processes one `integrate status` starts in the demo, and which.

usage: python -m benchmarks.status_processes [--checkout DIR]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.git_trace import git_commands


def integrate(*words):
    done = subprocess.run([sys.executable, "-m", "orchestrator", *words], capture_output=True, check=False)
    assert done.returncode in (0, 1), done.stderr.decode()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkout", type=Path, help="that of an earlier demo; by default a new one is made")
    checkout = parser.parse_args().checkout
    with tempfile.TemporaryDirectory() as folder:
        if checkout is None:
            integrate("demo", "--dir", folder)
            checkout = Path(folder, "runtime")
        with git_commands() as commands:
            integrate("status", "--repo", checkout)
    print(*(command[:150] for command in commands), sep="\n")
    print(f"{len(commands)} git processes")


if __name__ == "__main__":
    main()
