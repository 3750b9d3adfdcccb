"""Bumps ONNX Runtime a month before real bumps, refreshes to their parents, and compares with a fresh bump.

    python benchmarks/refresh.py ORT ONNX [COMMIT]...

The clones are only read, and no work tree is made. A bump here is all that `integrate REF` commits.
"""

import argparse
import os
import tempfile
from dataclasses import replace
from pathlib import Path

from orchestrator.config import Config
from orchestrator.git import Repository, Snapshot
from orchestrator.git.merging import changed_paths
from orchestrator.playbook import load_playbook
from orchestrator.project import Project
from orchestrator.refresh.compare import compare_with_base
from orchestrator.refresh.plan import plan_refresh
from orchestrator.steps.protocol import Context, all_steps
from orchestrator.upstream.refs import describe, resolve
from orchestrator.upstream.scratch import create_borrowing

BUMPS = ("75101d6795", "ecb26fb775", "de398c4125", "aaa4944049")


def bump_at(project, target, commit):
    """Starts the branch anew, and returns its tip."""
    git, branch = project.repository.run, project.branch(target.release)
    git("update-ref", "refs/heads/main", commit)
    git("update-ref", "-d", f"refs/heads/{branch.name}")
    context = Context(project, branch, describe(project.upstream, project.pinned_commit(commit)), target)
    for name in ("bump", "kernels", "generate"):
        planned = all_steps()[name].plan(context, branch.start())
        if planned and planned.changeset.paths:
            tip = replace(planned.changeset, parent=branch.start()).write()
            git("update-ref", f"refs/heads/{branch.name}", tip)
    return branch.tip()


def timed(function, *arguments):
    """The result, and the CPU seconds that it took with git's."""
    before = sum(os.times()[:4])
    return function(*arguments), sum(os.times()[:4]) - before


def replay(clone, onnx, real, days, folder):
    repository, playbook = create_borrowing(folder, clone, bare=True), load_playbook("onnxruntime")
    repository.run("symbolic-ref", "HEAD", "refs/heads/main")
    for key, value in (("user.name", "benchmark"), ("user.email", "benchmark@example.com")):
        repository.run("config", key, value)
    project = Project(repository, playbook, Config(), None, str(onnx))
    pinned = describe(project.upstream, Snapshot(clone, real).gitlink(playbook.submodule))
    target = resolve(project.upstream, pinned.tag or pinned.commit)
    parent, branch = clone.commit_of(f"{real}^"), project.branch(target.release)
    then = int(clone.run("log", "-1", "--format=%ct", real)) - days * 24 * 3600
    early = clone.run("rev-list", "-1", "--first-parent", f"--min-age={then}", parent)

    fresh = bump_at(project, target, parent)
    tip = bump_at(project, target, early)
    repository.run("update-ref", "refs/heads/main", parent)
    status, status_seconds = timed(compare_with_base, project, branch, tip)
    plan, seconds = timed(plan_refresh, project, branch)
    differing = sorted(changed_paths(repository, fresh, plan.changeset.write_tree()))
    print(f"{real}  onnx {pinned.version}, {plan.behind} commits behind")
    print(f"    CPU seconds: {status_seconds:.1f} to compare, {seconds:.1f} to refresh")
    for label, paths in (
        ("git alone conflicts in", status.conflicts),
        ("pins of the old onnx gained in", status.old_pins),
        ("also updated", plan.updated),
        ("left to a person", [f"{path} ({reason})" for path, reason in plan.conflicts.items()]),
        ("differs from a fresh bump in", differing),
    ):
        print(f"    {label}: {len(paths)}", *paths, sep="\n        ", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("onnxruntime", type=Path)
    parser.add_argument("onnx", type=Path)
    parser.add_argument("commits", nargs="*", default=BUMPS, help="real bumps; default: the last four")
    parser.add_argument("--days", type=int, default=30, help="how long before each to start")
    arguments = parser.parse_args()
    clone = Repository(arguments.onnxruntime.resolve(), read_only=True)
    for real in arguments.commits:
        with tempfile.TemporaryDirectory() as folder:
            replay(clone, arguments.onnx.resolve(), real, arguments.days, Path(folder))


if __name__ == "__main__":
    main()
