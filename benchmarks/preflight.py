"""Runs `integrate preflight` on onnx's published source packages, in a small project of its own."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import repos

PLAYBOOK = 'extends = "onnxruntime"\nreplace = ["preflight.build.minimal"]\n'
# The pin on the base, the pin on the branch, and what is known of that release.
CASES = [
    ("1.21.0", "1.21.0", ("passed", None)),
    ("1.21.0", "1.22.0", ("passed", None)),
    ("1.22.0", "1.23.0", ("failed", "onnx")),
]


def preflight(repo, onnx, playbook):
    """Its one check, its CPU seconds with those of the compilers, and its seconds on the clock."""
    command = ["preflight", "--json", "--repo", repo, "--upstream", onnx, "--playbook", playbook]
    before, start = os.times(), time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "orchestrator", *command], capture_output=True, check=False)
    after, seconds = os.times(), time.perf_counter() - start
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    assert done.returncode in (0, 1), done.stderr.decode()
    (check,) = json.loads(done.stdout)["checks"]
    return check, cpu, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", type=Path, help="a git repository with each source package under its tag")
    onnx = parser.parse_args().packages.resolve()
    wrong = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["INTEGRATE_CACHE_DIR"] = str(folder / "cache")
        for role in ("AUTHOR", "COMMITTER"):
            os.environ |= {f"GIT_{role}_NAME": "Benchmark", f"GIT_{role}_EMAIL": "benchmark@example.com"}
        playbook = folder / "playbook.toml"
        playbook.write_text(PLAYBOOK, encoding="utf-8")
        for old, new, expected in CASES:
            old_pin, new_pin = (repos.git(onnx, "rev-parse", f"v{it}^{{commit}}") for it in (old, new))
            repo = repos.checkout(folder / new, old_pin)
            repos.git(repo, "switch", "-q", "-c", "bump")
            repos.commit(repo, {}, "Move onnx", {repos.SUBMODULE: new_pin})
            check, cpu, seconds = preflight(repo, onnx, playbook)
            again, cpu_again, seconds_again = preflight(repo, onnx, playbook)
            wrong += (check["status"], check["owner"]) != expected or again != check
            print(f"{new}: {check['status']}. {check['message']}")
            print(f"  first run {cpu:.0f} s of CPU in {seconds:.0f} s", end="; ")
            print(f"second run {cpu_again:.1f} s of CPU in {seconds_again:.1f} s", flush=True)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
