"""The share of a real bump's changed lines that lies in files which `integrate REF` writes.

    python benchmarks/generate_share.py ONNXRUNTIME_CLONE ONNX_CLONE [COMMIT...]

Each bump is planned at the parent of the maintainers' commit. A file counts for the first step that changes
it, with all the lines that the maintainers added and removed there, so the share is an upper bound.
Patches are counted apart, since a person resolves their conflicts.

A second figure adds the files of the commands that the plan prints: every `kernels --op`, and then `defer`
for each kernel that node tests still lack. Those are a person's decisions, so it is not held to the target.
"""

import argparse
import sys
import tempfile
from collections import Counter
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
from orchestrator.upstream.refs import describe, resolve
from orchestrator.upstream.scratch import create_borrowing

BUMPS = ["75101d6795", "ecb26fb775", "de398c4125", "aaa4944049"]
TARGET = 0.7
STEPS = ("bump", "kernels", "generate")
ADVISED = ("kernels --op", "defer")
PLAYBOOK = load_playbook("onnxruntime")


def as_advised(context, kernels):
    """The files that each of the printed commands changes."""
    upstream, tree = context.project.upstream, kernels.changeset.result
    tests = NodeTests(PLAYBOOK, tree, upstream, context.new)
    offered = [*kernels.summary.left_alone, *(it for it in predict(tests).kernels if it.command)]
    named = plan_kernels(
        PLAYBOOK, tree, upstream, context.old, context.new,
        release=context.branch.release, named=[op.label for op in offered],
    ).changeset  # fmt: skip
    tests = replace(tests, tree=named.result)
    missing = [kernel.label for kernel in predict(tests).kernels]
    skips = Planner(context, tests).defer(dict.fromkeys(missing, "Later")).changeset.paths if missing else []
    return named.paths, skips


def written_by(clone, onnx, parent, real):
    """The step that writes each file."""
    with tempfile.TemporaryDirectory() as folder:
        repository = create_borrowing(Path(folder), clone, bare=True)
        repository.run("update-ref", "--no-deref", "HEAD", parent.commit)
        project = Project(repository, PLAYBOOK, Config(), upstream_location=onnx)
        upstream = project.upstream
        old, new = (
            describe(upstream, parent.gitlink(PLAYBOOK.submodule)),
            resolve(upstream, real.gitlink(PLAYBOOK.submodule)),
        )
        bump = plan_bump(project, new).changeset
        kernels = plan_kernels(PLAYBOOK, bump.result, upstream, old, new, release=new.release)
        advised = as_advised(Context(project, project.branch(new.release), old, new), kernels)
        history = History(PLAYBOOK, upstream, parent.commit, kernels.changeset.result)
        generated = [
            file.path for file in draft_files(history, PLAYBOOK.table(GenerateRules)) if file.content
        ]
    steps = zip((*STEPS, *ADVISED), (bump.paths, kernels.changeset.paths, generated, *advised), strict=True)
    return {path: step for step, paths in reversed(list(steps)) for path in paths}


def changed_lines(clone, onnx, commit):
    parent, real = (Snapshot(clone, clone.commit_of(each)) for each in (f"{commit}^", commit))
    steps, lines = written_by(clone, onnx, parent, real), Counter()
    for row in clone.run("diff-tree", "-r", "--numstat", parent.commit, real.commit).splitlines():
        added, removed, path = row.split("\t")
        kind = "patches" if path.endswith(".patch") else steps.get(path, "left to people")
        lines[kind] += int(added) + int(removed) if added.isdecimal() else 0
    return lines


def report(name, lines):
    ours, total = sum(lines[step] for step in STEPS), lines.total()
    parts = ", ".join(f"{kind} {lines[kind]:,}" for kind in (*STEPS, *ADVISED, "patches", "left to people"))
    share = ours / (total - lines["patches"])
    print(f"{name}: {parts}; {share:.1%} of the lines outside patches, {ours / total:.1%} of all {total:,}")
    advised = (ours + sum(lines[command] for command in ADVISED)) / (total - lines["patches"])
    print(f"  with the commands that the plan prints: {advised:.1%}", flush=True)
    return share


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("onnxruntime", type=Path)
    parser.add_argument("onnx")
    parser.add_argument("commits", nargs="*", default=BUMPS)
    arguments = parser.parse_args()
    clone, total = Repository(arguments.onnxruntime, read_only=True), Counter()
    for commit in arguments.commits:
        lines = changed_lines(clone, arguments.onnx, commit)
        report(commit, lines)
        total.update(lines)
    return int(report("all", total) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
