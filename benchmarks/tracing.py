"""Scores `integrate conformance --trace` at the cut of onnx 1.12, and on later releases.

At the cut, the right fix of a test is the last of the four upstream fixes that it needs. Later releases have
no known answers, so each fix is checked by untraced runs at that commit and at its parent.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict

from benchmarks.conformance_causes import FIXES, NEW_OPS

CUT = "f81558d4b"
COMMITS = {4249: "7ab94b243", 4256: "18c23d92e", 4263: "4beb71feb", 4268: "64e79b78a"}
LAST_STORED = "v1.22.0"
ROUNDS = 3


def conformance(onnx, ref, *options):
    """The report, and the processor time that it took with an empty cache."""
    command = [sys.executable, "-m", "orchestrator", "conformance", ref, "--upstream", onnx, "--no-filters"]
    with tempfile.TemporaryDirectory() as cache:
        before = os.times()
        environment = {**os.environ, "INTEGRATE_CACHE_DIR": cache}
        done = subprocess.run(
            [*command, "--json", *options], env=environment, capture_output=True, check=False
        )
        after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return json.loads(done.stdout), seconds


def true_fix(test):
    needed = [pull for pull, _, names in FIXES if re.fullmatch(names, test.removeprefix("test_"))]
    return COMMITS[max(needed)] if needed else None


def score_the_cut(onnx):
    for title, options in (("The new ops", ("--match", NEW_OPS)), ("All tests", ())):
        runs = [[conformance(onnx, CUT, *options, *it) for it in ((), ("--trace",))] for _ in range(ROUNDS)]
        plain, traced = (statistics.median(pair[index][1] for pair in runs) for index in (0, 1))
        print(f"{title}: {traced:.1f} s traced, {plain:.1f} s untraced, {traced / plain:.1f} times")
    scores = Counter()
    for result in runs[0][1][0]["results"]:
        fix, truth = result["fixed_by"], true_fix(result["test"])
        if truth:
            is_right = fix and fix["confirmed"] and fix["commit"].startswith(truth)
            scores["right" if is_right else "WRONG" if fix else "MISSED"] += 1
        elif result["outcome"] == "fail" and re.search(NEW_OPS, result["test"]):
            scores["WRONG" if fix else "rightly without a fix"] += 1
        elif fix or result["owner"] == "onnx":
            print(f"  An older op: {result['test']} ({result['cause']}), fixed by {fix}")
    print(f"{CUT}: {dict(scores)}")


def fixed(report):
    results = report.get("results", ())
    return {it["test"] for it in results if it["outcome"] == "pass" or it["cause"] == "tolerance"}


def score_later_releases(onnx, releases, options):
    mended_at_last = fixed(conformance(onnx, LAST_STORED, *options)[0])
    fixes, scores = defaultdict(set), Counter()
    for release in releases:
        report = conformance(onnx, release, "--trace", *options)[0]
        suspects = [it for it in report["results"] if it["owner"] in ("onnx", "both")]
        confirmed = {it["test"]: it["fixed_by"] for it in suspects if (it["fixed_by"] or {}).get("confirmed")}
        missed = sorted({it["test"] for it in suspects} & mended_at_last - confirmed.keys())
        scores["MISSED"] += len(missed)
        verdict = report["answer"]["verdict"]
        print(f"{release}: {verdict}, {len(confirmed)} of {len(suspects)} fixed, missed {missed}")
        for test, fix in confirmed.items():
            fixes[fix["commit"], fix["subject"]].add((release, test))
    for (commit, subject), found in fixes.items():
        tests = {test for _, test in found}
        match = f"^({'|'.join(map(re.escape, sorted(tests)))})$"
        stored = ["git", "-C", onnx, "ls-tree", commit, "onnx/backend/test/data/node"]
        if subprocess.check_output(stored):
            parent = subprocess.check_output(
                ["git", "-C", onnx, "rev-parse", f"{commit}^"], text=True
            ).strip()
            before, after = (fixed(conformance(onnx, it, "--match", match)[0]) for it in (parent, commit))
            score = Counter("right" if test in after - before else "WRONG" for _, test in found)
        else:
            score = Counter({"built from a script, not checked": len(found)})
        scores += score
        print(f"  {commit[:9]} {subject}: {dict(score)}, in {' '.join(sorted({it for it, _ in found}))}")
    print(f"Later releases: {dict(scores)}, by {len(fixes)} commits")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("onnx", help="a clone of onnx")
    parser.add_argument("--later", nargs="+", metavar="RELEASE", help="score these releases instead")
    parser.add_argument("--match", default="test", help="with --later, only these tests")
    arguments = parser.parse_args()
    if arguments.later:
        score_later_releases(arguments.onnx, arguments.later, ("--match", arguments.match))
    else:
        score_the_cut(arguments.onnx)


if __name__ == "__main__":
    main()
