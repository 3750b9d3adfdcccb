"""Replays real ONNX Runtime bumps through `integrate kernels`, and compares with the maintainers' work.

    python benchmarks/kernels.py ONNXRUNTIME_CLONE ONNX_CLONE [--provider P] [--backlog] [--op OP] [COMMIT...]

A COMMIT is replayed from its parent. COMMIT:REF starts at the commit itself, and goes to that onnx.
The maintainers' ranges are those of the clone's HEAD. Linking is checked apart from the tool's own reader:
the edited files go through a real C++ preprocessor with the runtime's own macros.
"""

import argparse
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from orchestrator.branch import IntegrationBranch
from orchestrator.git import Repository, Snapshot
from orchestrator.kernels.named_ops import find_ops
from orchestrator.kernels.plan import plan_kernels
from orchestrator.ops.tables import read_kernels
from orchestrator.playbook import load_playbook
from orchestrator.upstream.refs import describe, resolve
from orchestrator.upstream.schemas import read_schemas
from orchestrator.upstream.source import Upstream

BUMPS = ["cd7112f800", "a9a881cc98", "75101d6795", "ecb26fb775", "de398c4125"]
TARGET = 93
FAULTS = ["would not link", "files changed by a second run", "doc rows that differ from the declarations"]
BUILDS = [
    [],
    ["-DMLAS_F16VEC_INTRINSICS_SUPPORTED", "-DENABLE_CUDA_NHWC_OPS"],
    ["-DDISABLE_FLOAT8_TYPES", "-DDISABLE_FLOAT4_TYPES", "-DDISABLE_OPTIONAL_TYPE", "-DDISABLE_CONTRIB_OPS"],
]
PLAYBOOK = load_playbook("onnxruntime")
FACTORY = r"(Create\w+KernelInfo<[\d, ]+>)"
CLASS = r"(k\w+?ExecutionProvider_\w+)"


def symbols(snapshot, paths, switches, compiler):
    """How often each kernel class is defined, listed and declared in these files."""
    header = snapshot.text(PLAYBOOK.kernels.macro_header)
    macros = "\n".join(re.findall(r"^#define ONNX_(?:.*\\\n)*.*", header, re.MULTILINE))
    defined, listed, declared = Counter(), Counter(), Counter()
    for path in paths:
        source = re.sub(r"(?m)^\s*#\s*(include|error).*", "", snapshot.text(path))
        command = [compiler, "-E", "-P", "-w", "-x", "c++", *switches, "-"]
        code = subprocess.run(
            command, input=f"{macros}\n{source}", capture_output=True, encoding="utf-8", check=True
        ).stdout
        # An entry may declare its class in place, and needs no forward declaration then.
        code = re.sub(r"(BuildKernelCreateInfo<)\s*", r"\1", code)
        in_place = Counter(re.findall(rf"BuildKernelCreateInfo<class {CLASS}>", code))
        code = code.replace("BuildKernelCreateInfo<class ", "BuildKernelCreateInfo<")
        # A factory template is defined by its explicit instantiation, and declared in a header.
        defined.update(re.findall(rf"template KernelCreateInfo {FACTORY}", code))
        in_place.update(calls := re.findall(rf"Register\({FACTORY}", code))
        listed.update(calls)
        own = Counter(re.findall(rf"BuildKernelCreateInfo<{CLASS}>\(\)", code))
        defined += own
        listed.update(re.findall(rf"BuildKernelCreateInfo<{CLASS}>(?!\()", code))
        declared += Counter(re.findall(rf"class {CLASS};", code)) - own | in_place
    return defined, listed, declared


def link_faults(changeset, compiler):
    """The entries that were checked, and those among them that would not link."""
    paths = [path for path in changeset.paths if "/optimizer/" not in path and not path.endswith(".md")]
    if any("/rocm/" in path for path in paths):
        paths += changeset.parent.containing(["_KERNEL_EX("], "onnxruntime/core/providers/rocm/*/*.cc")
    checked, faults = set(), set()
    for switches in BUILDS:
        was_defined, was_listed, _ = symbols(changeset.parent, paths, switches, compiler)
        defined, listed, declared = symbols(changeset.result, paths, switches, compiler)
        for name in listed:
            # ROCm compiles the CUDA definitions that it does not replace.
            definition = name if name in was_defined else name.replace("kRocm", "kCuda")
            if name not in was_listed or (definition in was_defined and definition not in defined):
                checked.add(name)
                if (listed[name], declared[name], defined[definition]) != (1, 1, 1):
                    faults.add(name)
    return checked, faults


def stale_rows(plan, provider):
    """The re-registered ops whose row is not what the doc's generator makes of the class declarations."""
    path, result = PLAYBOOK.kernels.providers[provider].version_doc, plan.changeset.result
    if not (doc := path and result.text(path)):
        return set()
    table, stale = result.text(PLAYBOOK.ops.providers[provider].tables[0]), set()
    for name in {op.name for op in plan.summary.registered}:
        found = re.findall(rf"class ONNX_\w+\(\w+,\s*kOnnxDomain,\s*(\d+),\s*(\d*)[\w\s,]*?\b{name}\)", table)
        cells = (
            f"{a}+" if not b else a if a == b else f"{a}-{b}"
            for a, b in sorted(found, key=lambda each: int(each[0]))
        )
        if f"| {name} | ai.onnx({','.join(dict.fromkeys(cells))})" not in doc:
            stale.add(name)
    return stale


def ranges(snapshot, provider):
    table = read_kernels(snapshot, PLAYBOOK.ops, PLAYBOOK.ops.providers[provider])
    return {
        (kernel.domain, kernel.name, kernel.start, kernel.end) for kernel in (table.kernels if table else ())
    }


def verdict(op, ours, theirs):
    """Later bumps have closed many of the new ranges since, so only their start is compared."""
    closed = (op.domain, op.name, op.previous_version, op.version - 1)
    if not any(each[:3] == (op.domain, op.name, op.version) for each in theirs):
        return "not done by them"
    is_same = closed in theirs and {closed, (op.domain, op.name, op.version)} <= ours | {e[:3] for e in ours}
    return "same ranges" if is_same else "other ranges"


def replay(repository, upstream, commit, theirs, arguments):
    start, _, ref = commit.partition(":")
    merged = Snapshot(repository, repository.commit_of(start))
    parent = merged if ref else Snapshot(repository, repository.commit_of(f"{start}^"))
    old = describe(upstream, parent.gitlink(PLAYBOOK.submodule))
    new = resolve(upstream, ref) if ref else describe(upstream, merged.gitlink(PLAYBOOK.submodule))
    branch = IntegrationBranch(parent.repository, new.final_version)
    choices = {"release": branch.release, "providers": [arguments.provider], "backlog": arguments.backlog}
    choices["named"] = [op.label for op in find_ops(arguments.op, read_schemas(upstream, new.commit))]
    started = time.perf_counter()
    plan = plan_kernels(PLAYBOOK, parent, upstream, old, new, **choices)
    seconds = time.perf_counter() - started
    again = plan_kernels(PLAYBOOK, plan.changeset.result, upstream, old, new, **choices)
    checked, faults = link_faults(plan.changeset, arguments.compiler)
    ours = ranges(plan.changeset.result, arguments.provider)
    verdicts = {op.label: verdict(op, ours, theirs) for op in plan.summary.registered}
    added = [line[1:] for line in plan.changeset.diff().splitlines() if re.match(r"\+(?!\+\+ )", line)]
    figures = Counter(
        {
            "candidates": len(verdicts) + len(plan.summary.manual),
            "re-registered": len(verdicts),
            **Counter(verdicts.values()),
            "entries checked": len(checked),
            "would not link": len(faults),
            "doc rows that differ from the declarations": len(stale_rows(plan, arguments.provider)),
            "lines added": len(added),
            "lines too long": sum(len(line) > PLAYBOOK.kernels.line_width for line in added),
            "files changed by a second run": len(again.changeset.paths),
        }
    )
    print(f"{commit} onnx {new.version}: {len(verdicts)} of {figures['candidates']} in {seconds:.1f} s")
    for op in plan.summary.manual:
        print(f"  manual: {op.label}: {op.reason}")
    for label, how in verdicts.items():
        if how != "same ranges":
            print(f"  {how}: {label}")
    for name in sorted(faults):
        print(f"  would not link: {name}")
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("onnxruntime", type=Path)
    parser.add_argument("onnx")
    parser.add_argument("commits", nargs="*", default=BUMPS)
    parser.add_argument("--provider", default="cpu")
    parser.add_argument("--backlog", action="store_true")
    parser.add_argument("--op", action="append", default=[])
    parser.add_argument("--compiler", default="g++")
    arguments = parser.parse_intermixed_args()
    repository, upstream = Repository(arguments.onnxruntime, read_only=True), Upstream(arguments.onnx)
    theirs = ranges(Snapshot(repository, repository.head()), arguments.provider)
    total = Counter()
    for commit in arguments.commits:
        total.update(replay(repository, upstream, commit, theirs, arguments))
    print()
    for name, number in total.items():
        print(f"{name}: {number}")
    is_the_standard_run = (arguments.commits, arguments.provider, arguments.backlog) == (BUMPS, "cpu", False)
    too_few = is_the_standard_run and total["same ranges"] < TARGET
    return int(too_few or any(total[name] for name in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
