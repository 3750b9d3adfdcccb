"""Replays real bumps through `integrate generate`, and holds each file against the maintainers'.

    python benchmarks/generate.py --onnx DIR [--onnxruntime DIR] [--onnx-mlir DIR] [--kernel-commits]

Each replay takes the maintainers' commit, puts the generated files back as they were in its parent, and
generates them. For onnx-mlir that installs each release's wheel into the cache and runs the clone's script.
`--kernel-commits` does the same for every other commit since 2025 that changed the kernel doc.
The array is compared through onnxruntime's own flatbuffers classes, never the tool's reader.
"""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path

from bump_replay import find_bumps
from onnxruntime.tools.ort_format_model.ort_flatbuffers_py.fbs.KernelTypeStrResolver import (
    KernelTypeStrResolver,
)

from orchestrator.generate import running
from orchestrator.generate.drafts import draft_files
from orchestrator.generate.revisions import History
from orchestrator.generate.rules import GenerateRules
from orchestrator.git import Repository, Snapshot
from orchestrator.playbook import load_playbook
from orchestrator.upstream.cases.interpreter import Interpreter
from orchestrator.upstream.source import Upstream


def array_meaning(text):
    data = bytes(int(byte, 16) for byte in re.findall(r"0x(\w\w),", text))
    root = KernelTypeStrResolver.GetRootAs(data)
    meaning = []
    for op in map(root.OpKernelTypeStrArgs, range(root.OpKernelTypeStrArgsLength())):
        for entry in map(op.KernelTypeStrArgs, range(op.KernelTypeStrArgsLength())):
            arguments = [
                (each.ArgType(), each.Index()) for each in map(entry.Args, range(entry.ArgsLength()))
            ]
            meaning.append((op.OpId(), entry.KernelTypeStr(), arguments))
    return data[4:8], meaning


def doc_rows(text):
    """The lines of each op, by provider, domain and name."""
    rows, provider, domain, name = {}, "", "", ""
    for line in text.splitlines():
        if heading := re.match(r"## Operators implemented by (\w+)ExecutionProvider", line):
            provider, domain = heading[1], ""
        elif marker := re.match(r"\|\*\*Operator Domain:\*\* \*([\w.]+)\*", line):
            domain = f"{marker[1]}."
        elif domain and line.count("|") > 3:
            name = line.split("|")[1] or name
            rows.setdefault(
                f"{domain.removeprefix('ai.onnx.') if domain == 'ai.onnx.' else domain}{name} on {provider}",
                [],
            ).append(line)
    return rows


def doc_verdict(before, ours, theirs, left):
    was, got, wanted = map(doc_rows, (before, ours, theirs))
    named = {" ".join(reason.split()[:3]) for reason in left}
    ops = Counter()
    for op in sorted({*was, *got, *wanted} | named):
        is_right, is_changed = got.get(op) == wanted.get(op), was.get(op) != wanted.get(op)
        if is_right and op in named:
            how = "left to a person, though right"
        elif is_right:
            how = "written right" if is_changed else None
        elif op in named:
            how = "left to a person"
        else:
            how = "missed" if got.get(op) == was.get(op) else "WRITTEN WRONG"
        ops[how] += bool(how)
        if how not in (None, "written right", "left to a person"):
            print(f"    {how}: {op}")
    verdict = "differs" if ops["missed"] + ops["WRITTEN WRONG"] else "equal but for the rows that it names"
    return "identical" if ours == theirs else verdict, +ops


def verdict_of(file, before, ours, theirs):
    if ours == theirs:
        return "identical"
    if ours == before and file.draft.left:
        return "left to a person"
    if file.rule.kind == "resolver-array" and array_meaning(ours) == array_meaning(theirs):
        return "equal in meaning"
    rows = {"webgl-table": r"(?m)^\| \[.*", "op-list": r"(?m)^ *Op\w+\{.*", "test-names": r"(?m)^test.+"}
    pattern = rows.get(file.rule.kind)
    return "equal rows" if pattern and re.findall(pattern, ours) == re.findall(pattern, theirs) else "differs"


def replay(clone, playbook, upstream, commit, rules, figures):
    parent, real = (Snapshot(clone, clone.commit_of(each)) for each in (f"{commit}^", commit))
    paths = [path for rule in rules.files.values() for path in real.glob(*rule.files) if parent.exists(path)]
    # Laid over the parent, so that history cannot show the maintainers' version of a generated file.
    changed = clone.run("diff-tree", "-r", "-z", "--name-only", parent.commit, real.commit).split("\0")[:-1]
    inputs = [path for path in changed if path not in paths and not path.endswith((".onnx", ".ort", ".pb"))]
    contents = dict.fromkeys(inputs) | real.read_many(inputs)
    tree = parent.with_changes(contents, {playbook.submodule: real.gitlink(playbook.submodule)})
    history = History(playbook, upstream, parent.commit, tree, may_run=True)
    for file in list(draft_files(history, rules)):
        if file.path not in paths:
            continue
        before, ours, theirs = (side.text(file.path) for side in (parent, history.tip.snapshot, real))
        if file.rule.kind == "kernel-doc":
            verdict, ops = doc_verdict(before, ours, theirs, file.draft.left)
            figures.update({(f"{file.name}, ops", how): number for how, number in ops.items()})
        else:
            verdict = verdict_of(file, before, ours, theirs)
        figures[f"{file.name}, {'changed' if before != theirs else 'unchanged'} by them", verdict] += 1
        if before != theirs or verdict != "identical" or file.draft.left:
            print(f"  {file.name}: {verdict}", *(f"\n    {reason}" for reason in file.draft.left[:12]))
    again = History(playbook, upstream, parent.commit, history.tip.snapshot, may_run=True)
    figures["second run", "files changed"] += sum(bool(file.content) for file in draft_files(again, rules))


def use_environments_in(folder):
    """The tool's own Python has no wheel of onnx before 1.13."""
    install = running.install_onnx
    running.install_onnx = lambda version: (
        Interpreter.named(str(folder / version), "--old-onnx")
        if (folder / version).is_dir()
        else install(version)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--onnx", required=True)
    parser.add_argument("--onnxruntime", type=Path)
    parser.add_argument("--onnx-mlir", type=Path)
    parser.add_argument("--kernel-commits", action="store_true")
    parser.add_argument(
        "--old-onnx",
        type=Path,
        help="Holds a virtual environment, such as 1.12.0, for each old onnx.",
    )
    parser.add_argument("commits", nargs="*", help="Only these.")
    arguments = parser.parse_args()
    upstream, figures = Upstream(arguments.onnx), Counter()
    if arguments.old_onnx:
        use_environments_in(arguments.old_onnx)
    for name, path in (("onnxruntime", arguments.onnxruntime), ("onnx-mlir", arguments.onnx_mlir)):
        if path is None:
            continue
        clone, playbook = Repository(path, read_only=True), load_playbook(name)
        rules = playbook.table(GenerateRules)
        labels = {bump.commit: bump.onnx.version for bump in find_bumps(clone, playbook.submodule, upstream)}
        commits = list(labels)
        if arguments.kernel_commits:
            rules = GenerateRules(
                file={k: rule for k, rule in rules.files.items() if rule.kind == "kernel-doc"}
            )
            docs = [glob for rule in rules.files.values() for glob in rule.files]
            listed = clone.run(
                "rev-list", "--first-parent", "--reverse", "--since=2025-01-01", "HEAD", "--", *docs
            )
            commits = [commit for commit in listed.split() if docs and commit not in labels]
        for commit in map(clone.commit_of, arguments.commits or commits):
            print(f"{name} {commit[:10]} {labels.get(commit, '')}", flush=True)
            replay(clone, playbook, upstream, commit, rules, figures)
    print()
    for (what, verdict), number in sorted(figures.items()):
        print(f"{what}: {verdict}: {number}")
    faults = ("WRITTEN WRONG", "files changed")
    return int(any(number and verdict in faults for (_, verdict), number in figures.items()))


if __name__ == "__main__":
    sys.exit(main())
