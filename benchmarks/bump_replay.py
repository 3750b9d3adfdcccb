"""Replays every onnx bump since 1.11 in ONNX Runtime's and onnx-mlir's history, and scores the result.

    python benchmarks/bump_replay.py --onnxruntime DIR --onnx-mlir DIR --onnx DIR [--verbose]

The clones are only read. The right answers come from the maintainers' commits, from GNU patch and from
`git apply`, and never from the tool's own pin finders.

A file that the tool touches and the maintainers' commit does not was either forgotten or meant to stay,
and history does not say which. It counts as forgotten only if the maintainers had caught up by the end of
their next bump: the pin in step with the submodule or gone, the cap at least as high as the tool set it.
"""

import argparse
import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from packaging.version import Version

from orchestrator.bump.plan import plan_bump
from orchestrator.config import Config
from orchestrator.git import Repository, Snapshot
from orchestrator.playbook import load_playbook
from orchestrator.project import Project
from orchestrator.upstream.git_archives import archive_digests
from orchestrator.upstream.refs import describe, resolve
from orchestrator.upstream.scratch import create_borrowing, scratch
from orchestrator.upstream.source import Upstream

FIRST_RELEASE = Version("1.11.0")
PIN_FILE = re.compile(
    r"requirements.*\.txt$|/deps\.txt$|cgmanifest\.json$|vcpkg-ports/onnx/(?!.*patch)|gen_onnx_mlir"
)
PIN_LINE = re.compile(
    r"^onnx(==|;)|onnx\.git@|commitHash|^\s*(REF|SHA512) |version-semver|^current_onnx_version"
)
VALUE = re.compile(r"[0-9a-f]{40,}|\d+\.\d+\.\d+")
CAP_LINE = re.compile(
    r"(?:kMaxSupportedOpset =|current_onnx_opset =|virtual int GetMaxSupportedOpSet.*return) (\d+)",
    re.IGNORECASE,
)


@dataclass
class Bump:
    commit: str
    onnx: object
    next_commit: str = "HEAD"


def find_bumps(clone, submodule, upstream):
    """Commits that move the submodule to a commit never pinned before: no rollback, nor its repair."""
    bumps, seen = [], set()
    for commit in clone.run(
        "log", "--first-parent", "--reverse", "--format=%H", "--since=2022-01-01", "--", submodule
    ).split():
        pinned = Snapshot(clone, commit).gitlink(submodule)
        if pinned and pinned not in seen:
            seen.add(pinned)
            onnx = describe(upstream, pinned)
            if Version(onnx.final_version) >= FIRST_RELEASE:
                bumps.append(Bump(commit, onnx))
    for bump, following in pairwise(bumps):
        bump.next_commit = following.commit
    return bumps


def lines_of(snapshot, path):
    return (snapshot.read(path) or b"").decode("utf-8", "replace").splitlines(keepends=True)


def onnx_lines(lines):
    """By index. A cgmanifest's hash is onnx's if the next line says so."""
    return {
        index: line
        for index, line in enumerate(lines)
        if PIN_LINE.search(line)
        and ("commitHash" not in line or re.search(r'onnx/onnx[."]', lines[index + 1]))
    }


def pin_lines(before, after, onnx):
    """Each pin line that the maintainers wrote: its path, its index before, and its text.

    The index is None unless the line is mechanical: only its value changed, and to the new submodule's.
    """
    changed = before.repository.run("diff-tree", "-r", "--name-only", before.commit, after.commit)
    for path in filter(PIN_FILE.search, changed.splitlines()):
        old, new = (onnx_lines(lines_of(side, path)) for side in (before, after))
        gone = Counter(old.values()) - Counter(new.values())
        removed = {VALUE.sub("", line): index for index, line in old.items() if line in gone}
        for line in new.values():
            if removed and line not in old.values():
                is_right = is_right_value(line, after.text(path), onnx)
                yield path, removed.get(VALUE.sub("", line)) if is_right else None, line


def is_right_value(line, whole_file, onnx):
    if "SHA512" in line:
        return bool(onnx.tag) or onnx.commit in whole_file
    if "version-semver" in line:
        return onnx.final_version in line
    return onnx.commit in line or bool(onnx.tag and onnx.version in line)


def really_applies(source, series):
    """The verdict of the build's own tool on each patch in turn."""
    names = {name for _, patch in series for name in re.findall(rb"^--- a/(\S+)", patch, re.MULTILINE)}
    with scratch(source.read_many(name.decode() for name in names)) as place:
        for path, patch in series:
            if "vcpkg" in path:
                yield path, place.git("apply", "--ignore-whitespace", "-", stdin=patch).status == 0
            else:
                command = ["patch", "--binary", "--ignore-whitespace", "-p1", "--forward", "--batch"]
                done = subprocess.run(
                    command, input=patch, cwd=place.folder, capture_output=True, check=False
                )
                yield path, done.returncode == 0


def patch_verdicts(plan, before, source):
    """Whether each verdict is true: `applies` and `rebased` do apply, and the other originals do not."""
    outcomes = {patch.path: patch.status for patch in plan.summary.patches}
    for in_vcpkg in (False, True):
        paths = [path for path in outcomes if ("vcpkg" in path) == in_vcpkg]
        final = {path: plan.changeset.result.read(path) or b"" for path in paths}
        for position, path in enumerate(paths):
            earlier = [(other, final[other]) for other in paths[:position] if outcomes[other] != "conflict"]
            original = dict(really_applies(source, [*earlier, (path, before.read(path))]))[path]
            written = dict(really_applies(source, [*earlier, (path, final[path])]))[path]
            status = outcomes[path]
            yield path, status, original == (status == "applies") and written == (status != "conflict")


def hashes_reproduced(after, upstream, onnx):
    """Whether git gives each archive hash that the maintainers took from GitHub."""
    orders, expected = [], []
    if zipped := re.search(r"(?m)^onnx;\S*/v?(\S+)\.zip;(\w+)", after.text("cmake/deps.txt") or ""):
        name = zipped[1]
        commit = upstream.repository.commit_of(f"v{name}") or (onnx.commit if "rel-" in name else name)
        orders.append(("zip", f"onnx-{name}", commit, "sha1"))
        expected.append(zipped[2])
        if tarred := re.search(r"SHA512 (\w+)", after.text("cmake/vcpkg-ports/onnx/portfile.cmake") or ""):
            orders.append(("tar.gz", f"onnx-{name}", commit, "sha512"))
            expected.append(tarred[1])
    computed = archive_digests(upstream.repository, orders) if orders else []
    return [ours == theirs for ours, theirs in zip(computed, expected, strict=True)]


def caps_in(snapshot, path):
    return [int(number) for number in CAP_LINE.findall(snapshot.text(path) or "")]


def pins_in(snapshot, path):
    return list(onnx_lines(lines_of(snapshot, path)).values())


def has_caught_up(later, ours, path, submodule, upstream):
    if not PIN_FILE.search(path):
        return all(cap >= max(caps_in(ours, path)) for cap in caps_in(later, path))
    onnx = describe(upstream, later.gitlink(submodule))
    return all(
        line in pins_in(ours, path) or onnx.commit in line or onnx.final_version in line
        for line in pins_in(later, path)
    )


def replay(clone, playbook, upstream, bump, totals, *, verbose):
    before, after = Snapshot(clone, clone.commit_of(f"{bump.commit}^")), Snapshot(clone, bump.commit)
    with tempfile.TemporaryDirectory() as folder:
        repository = create_borrowing(Path(folder), clone, bare=True)
        repository.run("update-ref", "--no-deref", "HEAD", before.commit)
        project = Project(repository, playbook, Config(), None, upstream.location)
        plan = plan_bump(project, resolve(upstream, bump.onnx.tag or bump.onnx.commit))
        result, remarks = plan.changeset.result, []
        score = Counter(bumps=1, submodules=plan.changeset.gitlinks == {playbook.submodule: bump.onnx.commit})
        for path, index, line in pin_lines(before, after, bump.onnx):
            mechanical = index is not None
            equal = mechanical and lines_of(result, path)[index] == line
            score.update(mechanical=mechanical, equal=equal, by_choice=not mechanical)
            if mechanical and not equal:
                remarks.append(f"missed {path}:{index + 1}")
        reproduced = hashes_reproduced(after, upstream, bump.onnx)
        score.update(hashes=len(reproduced), reproduced=sum(reproduced))
        for path, status, is_true in patch_verdicts(plan, before, upstream.snapshot(bump.onnx.commit)):
            score.update(patches=1, true_verdicts=is_true, **{status: 1})
            remarks.append(f"{status}{'' if is_true else ' (FALSE)'} {path}")
        for path in sorted(path for path in plan.changeset.files if not path.endswith(".patch")):
            kind, values = ("pin", pins_in) if PIN_FILE.search(path) else ("cap", caps_in)
            if values(before, path) != values(after, path):
                if kind == "cap":
                    score.update(caps=1, equal_caps=values(result, path) == values(after, path))
                continue
            later = Snapshot(clone, clone.commit_of(bump.next_commit))
            fate = (
                "forgotten" if has_caught_up(later, result, path, playbook.submodule, upstream) else "extra"
            )
            score[f"{fate}_{kind}"] += 1
            remarks.append(f"{fate} {kind} {path}")
    lines = f"{score['equal']}/{score['mechanical']} lines"
    print(f"{playbook.name:12}{bump.commit[:10]}  {bump.onnx.version:10} {lines}")
    if verbose:
        print("".join(f"    {remark}\n" for remark in remarks), end="")
        print("    to do:", ", ".join(todo.id for todo in plan.summary.todo))
    totals.update(score)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("onnxruntime", "onnx-mlir", "onnx"):
        parser.add_argument(f"--{name}", type=Path, required=True, metavar="DIR")
    parser.add_argument("--verbose", action="store_true", help="list every difference, verdict and to-do")
    arguments = parser.parse_args()
    upstream, totals = Upstream(str(arguments.onnx)), Counter()
    for name, folder in (("onnxruntime", arguments.onnxruntime), ("onnx-mlir", arguments.onnx_mlir)):
        clone, playbook = Repository(folder.resolve(), read_only=True), load_playbook(name)
        for bump in find_bumps(clone, playbook.submodule, upstream):
            replay(clone, playbook, upstream, bump, totals, verbose=arguments.verbose)
    print(f"\nSubmodule right: {totals['submodules']} of {totals['bumps']}")
    print(f"Mechanical pin lines, byte for byte: {totals['equal']} of {totals['mechanical']}")
    print(f"Pin lines that maintainers gave another form or value, not scored: {totals['by_choice']}")
    print(f"Archive hashes reproduced from git: {totals['reproduced']} of {totals['hashes']}")
    print(f"Caps that both raised, to the same opset: {totals['equal_caps']} of {totals['caps']}")
    for fate, label in (
        ("forgotten", "that maintainers had forgotten"),
        ("extra", "that should have stayed"),
    ):
        print(f"Files touched {label}: {totals[f'{fate}_pin']} with pins, {totals[f'{fate}_cap']} with caps")
    statuses = ", ".join(f"{totals[status]} {status}" for status in ("applies", "rebased", "conflict"))
    print(f"Patch verdicts true: {totals['true_verdicts']} of {totals['patches']} ({statuses})")


if __name__ == "__main__":
    main()
