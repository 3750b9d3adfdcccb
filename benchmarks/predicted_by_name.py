"""Compares the node tests that are predicted to fail, by name, with those that failed on a real build.

The build was of the tool's branch, with some ops' kernels reused and some ops deferred. This plans the same.
"""

import argparse
import json
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from orchestrator.bump.plan import plan_bump
from orchestrator.config import Config
from orchestrator.defer.plan import Planner
from orchestrator.generate.drafts import draft_files
from orchestrator.generate.revisions import History
from orchestrator.generate.rules import GenerateRules
from orchestrator.git import Repository, Snapshot
from orchestrator.kernels.plan import plan_kernels
from orchestrator.playbook import load_playbook
from orchestrator.predict.node_tests import NodeTests
from orchestrator.predict.step import predict
from orchestrator.project import Project
from orchestrator.steps.protocol import Context
from orchestrator.upstream.op_names import versions_named
from orchestrator.upstream.refs import resolve
from orchestrator.upstream.schemas import read_schemas
from orchestrator.upstream.scratch import create_borrowing

PLAYBOOK = load_playbook("onnxruntime")


def plan(project, known, python):
    """The prediction, and the tests that the deferrals skip."""
    upstream = project.upstream
    old, new = project.onnx_at(None), resolve(upstream, known["onnx"])
    branch, schemas = project.branch(new.release), read_schemas(upstream, new.commit)
    tree = plan_bump(project, new).changeset.result
    reused = [versions_named(name, schemas)[-1].label for name in known["reused"]]
    tree = plan_kernels(
        PLAYBOOK, tree, upstream, old, new, release=branch.release, named=reused
    ).changeset.result
    history = History(PLAYBOOK, upstream, project.repository.head(), tree)
    drafts = draft_files(history, PLAYBOOK.table(GenerateRules))
    tree = tree.with_changes({file.path: file.content for file in drafts if file.content})
    tests = NodeTests(PLAYBOOK, tree, upstream, new, python)
    deferral = Planner(Context(project, branch, old, new), tests).defer(
        dict.fromkeys(known["deferred"], "Later")
    )
    fork = Snapshot(project.repository, project.repository.head())
    started = time.process_time()
    prediction = predict(replace(tests, tree=deferral.changeset.result), old, fork)
    print(f"one prediction: {time.process_time() - started:.1f} s of processor time")
    return prediction, set(deferral.skipped)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("onnxruntime", type=Path, help="a clone of ONNX Runtime")
    parser.add_argument("onnx", help="a clone of onnx")
    parser.add_argument(
        "answers", type=Path, help="JSON: {commit, onnx, reused, deferred, no_kernel, other, not_judged}"
    )
    parser.add_argument("--python", help="the interpreter whose onnxruntime runs the new and changed tests")
    arguments = parser.parse_args()
    known = json.loads(arguments.answers.read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as folder:
        clone = Repository(arguments.onnxruntime, read_only=True)
        repository = create_borrowing(Path(folder), clone, bare=True)
        repository.run("update-ref", "--no-deref", "HEAD", known["commit"])
        project = Project(repository, PLAYBOOK, Config(), None, arguments.onnx)
        prediction, skipped = plan(project, known, arguments.python)
    if prediction.not_predicted:
        sys.exit(f"Nothing was predicted: {prediction.not_predicted}")
    no_kernel, failed = set(known["no_kernel"]), {*known["no_kernel"], *known["other"]}
    predicted = set(prediction.tests) - set(known["not_judged"])
    wrong, missed = predicted - failed, no_kernel - predicted - skipped
    print(f"predicted: {len(predicted)} of {prediction.checked}, of which {len(predicted & failed)} failed")
    print(
        f"failed without a kernel: {len(no_kernel)}, of which {len(no_kernel & predicted)} are predicted "
        f"and {len(no_kernel & skipped)} skipped by a deferral"
    )
    print(f"failed otherwise: {len(known['other'])}, of which {len(predicted & {*known['other']})} predicted")
    print(f"run on onnxruntime {prediction.tried_on}")
    print("failed otherwise, and not predicted:", *sorted({*known["other"]} - predicted) or ["none"])
    print("predicted wrongly:", *sorted(wrong) or ["none"])
    print("missed:", *sorted(missed) or ["none"])
    return int(bool(wrong or missed))


if __name__ == "__main__":
    sys.exit(main())
