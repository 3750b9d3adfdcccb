"""Compares the node tests that are predicted to fail with those that the maintainers' bumps skipped.

Each bump is judged with its own kernels and onnx, under the test filters of its parent.
"""

import argparse
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from orchestrator.git import Repository, Snapshot
from orchestrator.playbook import load_playbook
from orchestrator.predict.node_tests import NodeTests
from orchestrator.predict.step import predict
from orchestrator.upstream.refs import describe
from orchestrator.upstream.source import Upstream

BUMPS = [
    "4bf22e2a40", "1be36913cc", "ac9ae9f7c5", "020824ed50", "cd7112f800",
    "a9a881cc98", "75101d6795", "ecb26fb775", "de398c4125", "aaa4944049",
]  # fmt: skip
TARGET = 0.95
PLAYBOOK = load_playbook("onnxruntime")


def replay(repository, upstream, commit):
    theirs, parent = Snapshot(repository, commit), Snapshot(repository, f"{commit}^")
    path, onnx = PLAYBOOK.conformance.filters, describe(upstream, theirs.gitlink(PLAYBOOK.submodule))
    tests = NodeTests(PLAYBOOK, theirs.with_changes({path: parent.read(path)}), upstream, onnx)
    started = time.process_time()
    prediction = predict(tests)
    seconds = time.process_time() - started
    skipped = set(tests.run_under(tests.filters)) - set(tests.run_under(replace(tests, tree=theirs).filters))
    predicted = set(prediction.tests)
    counts = Counter(predicted=len(predicted), right=len(predicted & skipped), skipped=len(skipped))
    print(commit, f"onnx {onnx.version}:", dict(counts), f"{seconds:.1f} s", prediction.not_predicted or "")
    for kernel in prediction.kernels:
        if wrong := sorted(set(kernel.tests) - skipped):
            print(f"  not skipped, {kernel.label}: {kernel.reason}:", *wrong)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("onnxruntime", type=Path, help="a clone of ONNX Runtime")
    parser.add_argument("onnx", help="a clone of onnx")
    parser.add_argument("commits", nargs="*", default=BUMPS)
    arguments = parser.parse_args()
    repository, upstream = Repository(arguments.onnxruntime, read_only=True), Upstream(arguments.onnx)
    total = sum((replay(repository, upstream, commit) for commit in arguments.commits), Counter())
    precision = total["right"] / max(total["predicted"], 1)
    print(f"precision: {total['right']} of {total['predicted']}, {precision:.3f}")
    print(f"recall: {total['right']} of {total['skipped']}, {total['right'] / max(total['skipped'], 1):.3f}")
    return int(precision < TARGET)


if __name__ == "__main__":
    sys.exit(main())
