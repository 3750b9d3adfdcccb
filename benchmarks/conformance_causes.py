"""Replays the failures of onnx 1.12's new ops at six commits, and scores the causes.

The true causes follow from which of the four upstream fixes a commit still lacks. Known answers, where
they are given for a commit, must agree with that.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

NEW_OPS = "window|dft|stft|layer_normalization|melweightmatrix|sequence_map"
DATA, BODY, TOLERANCE = "onnx-test-data", "onnx-function-body", "tolerance"

# A commit, and the pull requests of onnx/onnx that it lacks.
COMMITS = {
    "f81558d4b": {4249, 4256, 4263, 4268},
    "a7f5b589c": {4256, 4263, 4268},
    "18c23d92e": {4263, 4268},
    "4beb71feb": {4268},
    "b2845aaa9": set(),
    "f7ee1ac60": set(),
}
FIXES = [
    (4249, DATA, r"(blackman|hamming|hann)window(_expanded)?|stft_with_window"),
    (4249, BODY, r"blackmanwindow_expanded"),
    (4256, DATA, r"stft"),
    (4256, BODY, r"\w+window_symmetric_expanded"),
    (4263, DATA, r"layer_normalization_\w+_epsilon(_expanded)?"),
    (4268, BODY, r"layer_normalization_\w+_axis0(_epsilon)?_expanded"),
]
NEEDS_A_TOLERANCE = r"dft|dft_axis|stft|stft_with_window"


def true_causes(test, lacking):
    name = test.removeprefix("test_")
    causes = {cause for fix, cause, names in FIXES if fix in lacking and re.fullmatch(names, name)}
    return causes or ({TOLERANCE} if re.fullmatch(NEEDS_A_TOLERANCE, name) else set())


def score(result, truth):
    if not truth:
        return {None: "passing", TOLERANCE: "passing, but for a tolerance"}.get(
            result["cause"], "FAILED WRONGLY"
        )
    if result["cause"] in (None, "undecided", "disagreement"):
        return "no verdict"
    return "right" if set(result["causes"]) <= truth else "BLAMED WRONGLY"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("onnx", help="a clone of onnx")
    parser.add_argument("--answers", type=Path, help="JSON: {commit: {test: [cause]}}")
    parser.add_argument("--python", default=sys.executable, help="the interpreter that has the runtime")
    arguments = parser.parse_args()
    answers = json.loads(arguments.answers.read_text(encoding="utf-8")) if arguments.answers else {}
    total = Counter()
    for commit, lacking in COMMITS.items():
        options = ["--upstream", arguments.onnx, "--python", arguments.python, "--match", NEW_OPS]
        command = [sys.executable, "-m", "orchestrator", "conformance", commit, "--no-filters", "--json"]
        report = json.loads(subprocess.run([*command, *options], capture_output=True, check=False).stdout)
        for test, causes in answers.get(report["onnx"]["commit"], {}).items():
            assert set(causes) == true_causes(test, lacking), f"the answers differ for {test} at {commit}"
        scores = Counter(score(each, true_causes(each["test"], lacking)) for each in report["results"])
        causes = Counter(each["cause"] for each in report["results"] if each["cause"])
        print(f"{commit}: {dict(scores)}; {dict(causes)}")
        total += scores
    failures = total["right"] + total["no verdict"] + total["BLAMED WRONGLY"]
    print(
        f"onnxruntime {report['runtime']['version']}, reference {report['reference']}, {total.total()} runs"
    )
    print(f"{total['right']} of {failures} causes right, {total['BLAMED WRONGLY']} blamed wrongly")
    print(f"{total['FAILED WRONGLY']} passing tests failed other than by a tolerance")


if __name__ == "__main__":
    main()
