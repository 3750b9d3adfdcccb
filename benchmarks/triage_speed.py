"""Times `integrate triage` on large logs, against a bare Python loop over the same file's lines.

    python benchmarks/triage_speed.py [--megabytes 200] [--folder DIR]

Each log is written to DIR and read by the whole command, in a process of its own. Most end in a failure.
Times are the processor time of the best of three runs, with the start of Python and all imports.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

STAMP = "2026-06-03T17:21:40.1184205Z "
FAILURE = (
    f"{STAMP}1: [ RUN      ] SignalOpsTest.STFTFloat\n"
    f"{STAMP}1: checkers.cc:5: Failure\n"
    f"{STAMP}1: Expected output shape [{{1,15,16,2}}] did not match run output shape [{{1,15,9,2}}]\n"
    f"{STAMP}1: [  FAILED  ] SignalOpsTest.STFTFloat (0 ms)\n"
)
BUILD = (
    f"{STAMP}[811/1904] Building CXX object CMakeFiles/onnxruntime_common.dir/core/common/error_code.cc.o\n"
)
COMMANDS = f"{STAMP}[2/1904] /usr/bin/c++ {'-I/build/include -Werror -Wno-error=unused ' * 25}-c status.cc\n"
TESTS = (
    f"{STAMP}1: \x1b[0;32m[ RUN      ] \x1b[mSessionTest.LoadFailedModelReturnsError\r\n"
    f"{STAMP}1: [E:onnxruntime:, session.cc:25 Load] Could not find an implementation for Foo(1) node\r\n"
    f"{STAMP}1: \x1b[0;32m[       OK ] \x1b[mSessionTest.LoadFailedModelReturnsError (0 ms)\r\n"
)
LOGS = {
    "build": (BUILD, "utf-8"),
    "build, long commands": (COMMANDS, "utf-8"),
    "tests, colours, CRLF": (TESTS, "utf-8"),
    "tests, UTF-16": (TESTS, "utf-16"),
    "one failure, repeated": (FAILURE, "utf-8"),
    "build that passes": (BUILD, "utf-8"),
    "one endless line": ("Building an object file, with no end of line. ", "utf-8"),
}
DISTINCT_FAILURES = 5000
COMMAND = "from orchestrator.cli.app import main\nmain()"
BARE_LOOP = "import sys\nfor line in open(sys.argv[1], encoding=sys.argv[2], errors='replace'): pass"
# The child reports on itself, because a parent cannot ask for its peak memory on every system.
REPORT = """
import atexit, psutil, re, sys, time
def report():
    peak = getattr(psutil.Process().memory_info(), "peak_wset", None)
    if peak is None and sys.platform == "linux":
        peak = 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    elif peak is None:
        import resource
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(time.process_time() - overhead, peak, file=sys.stderr)
atexit.register(report)
"""
PRELUDE = f"import time\nbegan = time.process_time()\n{REPORT}\noverhead = time.process_time() - began\n"


def write(path: Path, unit: str, encoding: str, size: int, ending: str) -> None:
    with path.open("w", encoding=encoding, newline="") as file:
        while file.tell() < size:
            file.write(unit * 500)
        file.write(ending)


def write_distinct(path: Path, size: int) -> None:
    """Failures that all differ, spread over a build's lines."""
    padding = BUILD * max(0, (size // DISTINCT_FAILURES - len(FAILURE)) // len(BUILD))
    with path.open("w", encoding="utf-8", newline="") as file:
        for number in range(DISTINCT_FAILURES):
            file.write(padding + FAILURE.replace("STFTFloat", f"STFTFloat{number}"))


def measure(program: str, *arguments: str, times: int = 3) -> tuple[float, float, str]:
    runs = []
    for _ in range(times):
        command = [sys.executable, "-c", PRELUDE + program, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds, peak = map(float, done.stderr.split()[-2:])
        runs.append((seconds, peak / 1e6, done.stdout))
    return min(runs)


def compare(name: str, path: Path, encoding: str, failures: int) -> None:
    bare, _, _ = measure(BARE_LOOP, str(path), encoding)
    seconds, peak, out = measure(COMMAND, "triage", str(path), "--json")
    found = [(failure["op"], failure["category"]) for failure in json.loads(out)["failures"]]
    if found != [("STFT", "shape-mismatch")] * failures:
        sys.exit(f"{name}: found {len(found)} failures, first {found[:3]}")
    print(f"{name:<24}{bare:>9.2f}s{seconds:>8.2f}s{seconds / bare:>6.1f}x{peak:>6.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    print(f"{'log':<24}{'bare loop':>10}{'triage':>9}{'ratio':>7}{'memory':>9}")
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        path = Path(folder, "large.log")
        for name, (unit, encoding) in LOGS.items():
            fails = "passes" not in name
            write(path, unit, encoding, arguments.megabytes * 10**6, f"\n{FAILURE}" if fails else "")
            compare(name, path, encoding, int(fails))
        write_distinct(path, arguments.megabytes * 10**6)
        compare(f"{DISTINCT_FAILURES} distinct failures", path, "utf-8", DISTINCT_FAILURES)


if __name__ == "__main__":
    main()
