"""Tries the rules for patch conflicts on the merges in onnx's own pull requests.

    python -m benchmarks.patch_merges --onnx DIR [--until DATE] [--every N] [--offset N] [--show]

The clone is only read, and needs `refs/pull/*`. The pull request stands for the patch. A settled region
agrees if, of the lines that only one side has there, the author's merge keeps the same ones.
"""

import argparse
from collections import Counter
from pathlib import Path

from orchestrator.bump.patches.conflicts import FileConflict
from orchestrator.bump.patches.rebasing import merge_file
from orchestrator.bump.patches.regions import Region, Sides, with_line_numbers
from orchestrator.git import Repository, Snapshot

SOURCES = ["*.cc", "*.h", "*.cmake", "*CMakeLists.txt", "*.py"]


def changes(onnx, base, commit):
    """The old and new blob of each modified file."""
    listing = onnx.run("diff-tree", "-r", "--diff-filter=M", base, commit, "--", *SOURCES)
    return {line.partition("\t")[2]: line.split()[2:4] for line in listing.splitlines()}


def conflicts_in(onnx, merge, pull, main):
    """Yields each file in conflict, and what the author made of it."""
    base = onnx.merge_base(pull, main)
    ours = changes(onnx, base, pull) if base else {}
    theirs = changes(onnx, base, main) if ours else {}
    for path in sorted(ours.keys() & theirs.keys()):
        ids = (ours[path][0], theirs[path][1], ours[path][1])
        contents = onnx.objects.read(ids)
        sides = Sides(*(contents[id_] for id_ in ids))
        parts = merge_file(sides)
        if any(isinstance(part, Region) for part in parts):
            parts = with_line_numbers(parts, sides.onnx)
            conflict = FileConflict(path, sides, parts, old=Snapshot(onnx, base), new=Snapshot(onnx, main))
            yield conflict, Snapshot(onnx, merge).read(path) or b""


def lines_of(text):
    return {line.strip() for line in text.splitlines()} - {b""}


def agrees(region, settled, result):
    contested = lines_of(b"".join(region.onnx)) ^ lines_of(b"".join(region.patched))
    return contested & lines_of(settled.marked) == contested & lines_of(result)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--onnx", type=Path, required=True)
    parser.add_argument("--until", default="2026-06-01")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth merge")
    parser.add_argument("--offset", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="print the regions that do not agree")
    arguments = parser.parse_args()
    onnx = Repository(arguments.onnx)
    merges = onnx.run("rev-list", "--all", "--merges", "--parents", f"--until={arguments.until}").splitlines()
    merges = sorted(merges)[arguments.offset :: arguments.every]
    scores = Counter()
    for line in merges:
        for conflict, result in conflicts_in(onnx, *line.split()[:3]):
            settled, _ = conflict.settle()
            for index, region in enumerate(conflict.parts):
                if not isinstance(region, Region):
                    continue
                if isinstance(settled.parts[index], Region):
                    scores["left"] += 1
                elif agrees(region, settled, result):
                    scores["settled as the author did"] += 1
                else:
                    scores["settled otherwise"] += 1
                    if arguments.show:
                        print(line[:10], f"{conflict.path}:{region.line}")
                        print(b"".join(region.marked()).decode(errors="replace"))
    print(f"{scores.total()} regions in {len(merges)} merges: {dict(scores)}")


if __name__ == "__main__":
    main()
