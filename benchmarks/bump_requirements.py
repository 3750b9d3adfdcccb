"""Prints the requirements that changed from each onnx ref to the next.

python benchmarks/bump_requirements.py DIR REF REF...
"""

import argparse
from itertools import pairwise
from pathlib import Path

from orchestrator.bump.minimums import read_minimums
from orchestrator.bump.requirements import changed_requirements
from orchestrator.git import Repository, Snapshot


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("onnx", type=Path)
    parser.add_argument("refs", nargs="+")
    arguments = parser.parse_args()
    onnx = Repository(arguments.onnx, read_only=True)
    minimums = {ref: read_minimums(Snapshot(onnx, onnx.commit_of(ref))) for ref in arguments.refs}
    for old, new in pairwise(minimums):
        print(f"{old} to {new}:")
        for requirement in changed_requirements(minimums[old], minimums[new]):
            print(f"  {requirement.sentence().plain}")


if __name__ == "__main__":
    main()
