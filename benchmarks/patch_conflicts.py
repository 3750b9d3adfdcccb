"""Replays real patch conflicts, and scores each region against its label and the maintainers' own patch.

    python -m benchmarks.patch_conflicts --cases FILE --onnxruntime DIR --onnx DIR [--evidence]

The clones are only read, and may be bare. FILE lists, for each bump, its `parent` and `commit`, `old_onnx`
and `new_onnx`, the `patches` in the order of the build, and their `regions` in the order of each file.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from orchestrator.bump.patches.causes import conflict_causes
from orchestrator.bump.patches.model import Choice, Rule
from orchestrator.bump.patches.moves import lost_names
from orchestrator.bump.patches.rebasing import merge, write_patch
from orchestrator.bump.patches.series import PatchFile
from orchestrator.bump.patches.unified import split_lines
from orchestrator.git import Repository, Snapshot

RULES = {"keep both sides' edits": Rule.KEEP_BOTH, "take onnx's side (drop the hunk)": Rule.TAKE_ONNX}
CHOICES = {"take onnx's side (drop the hunk)": Choice.ONNX, "take the patch's side": Choice.PATCH}


def patch_at(project, commit, path):
    return PatchFile(path, Snapshot(project, commit).read(path) or b"", with_git=False, listed_in=None)


def lines_of(content):
    return Counter(line.strip() for line in split_lines(content or b"") if line.strip())


def replay(case, project, onnx, show_evidence):
    """Yields the file, the line and the rule or None, for each region. Prints what the choices lead to."""
    old, new = (Snapshot(onnx, case[side]) for side in ("old_onnx", "new_onnx"))
    base, source, theirs = old, new, new
    for path in case["patches"]:
        patch = patch_at(project, case["parent"], path)
        merged = merge(patch.parsed, [base], source, with_git=True)
        yield from ((it.path, it.line, it.rule) for it in merged.settled)
        files = dict(merged.files)
        for file, conflict in merged.conflicts.items():
            yield from ((file, region.line, None) for region in conflict.regions)
            labels = [it for it in case["regions"] if it["file"] == file and it["tool_should"] == "leave"]
            files[file] = conflict.resolved(CHOICES.get(labels[0]["right_outcome"], Choice.ONNX))
            if show_evidence:
                print(
                    "  " + "\n    ".join([file, *conflict.described(conflict_causes(conflict, new)).evidence])
                )
            for choice in conflict.choices:
                content = write_patch(
                    patch.parsed, source, files | {file: conflict.resolved(choice)}, with_git=True
                )
                if lost := lost_names(PatchFile(path, content, with_git=True, listed_in=None), old, new):
                    print(f"  {file}={choice} warns of {', '.join(lost)}")
        base, source = base.with_changes(patch.try_on(base).files), source.with_changes(files)
        if case["commit"]:
            maintained = patch_at(project, case["commit"], path)
            theirs = theirs.with_changes(maintained.try_on(theirs).files)
            if lost := lost_names(maintained, old, new):
                print(f"  the maintainers' {path} warns of {', '.join(lost)}")
    for file in dict.fromkeys(region["file"] for region in case["regions"] if case["commit"]):
        ours, maintained = lines_of(source.read(file)), lines_of(theirs.read(file))
        differing = (ours - maintained).total() + (maintained - ours).total()
        print(f"  {file}: {differing} lines differ from the maintainers', order and indentation aside")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("--cases", "--onnxruntime", "--onnx"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--evidence", action="store_true", help="also show what a person gets to read")
    arguments = parser.parse_args()
    project, onnx = Repository(arguments.onnxruntime), Repository(arguments.onnx)
    scores = {"merged bumps": Counter(), "bumps that are not merged yet": Counter()}
    for case in json.loads(arguments.cases.read_text(encoding="utf-8")):
        print(f"onnx {case['new_onnx'][:10]}: {', '.join(case['patches'])}")
        found = sorted(replay(case, project, onnx, arguments.evidence), key=lambda region: region[:2])
        labels = sorted(case["regions"], key=lambda region: region["file"])
        for (file, line, rule), label in zip(found, labels, strict=True):
            expected = RULES[label["right_outcome"]] if label["tool_should"] == "settle" else None
            if rule:
                score = "settled rightly" if rule == expected else "settled WRONGLY"
            elif expected:
                score = "left, though it could be settled"
            else:
                score = "left, one word" if label["right_outcome"] in CHOICES else "left, needs an edit"
            print(f"  {file}:{line} ({label['kind']}): {score}")
            scores["merged bumps" if case["commit"] else "bumps that are not merged yet"][score] += 1
    for group, counts in scores.items():
        print(f"{counts.total()} regions of {group}: {dict(counts)}")


if __name__ == "__main__":
    main()
