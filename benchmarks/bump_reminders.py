"""Prints the reminders at commits of a project, for labelling, and the CPU time of each search.

python benchmarks/bump_reminders.py onnxruntime DIR COMMIT... [--version 1.99]
"""

import argparse
import os
from pathlib import Path

from packaging.version import Version

from orchestrator.bump.reminders import find_reminders
from orchestrator.bump.rules import BumpRules
from orchestrator.bump.sources import Sources
from orchestrator.git import Repository, Snapshot
from orchestrator.playbook import load_playbook


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("playbook")
    parser.add_argument("clone", type=Path)
    parser.add_argument("commits", nargs="+")
    parser.add_argument("--version", type=Version, default="1.99")
    arguments = parser.parse_args()
    rules = load_playbook(arguments.playbook).table(BumpRules)
    repository = Repository(arguments.clone, read_only=True)
    for commit in arguments.commits:
        files, start = Snapshot(repository, repository.commit_of(commit)), sum(os.times()[:4])
        reminders = find_reminders(Sources(files), rules, arguments.version, files)
        print(f"{commit}: {len(reminders)} reminders, {sum(os.times()[:4]) - start:.2f} s of CPU")
        for reminder in reminders:
            print(f"  {reminder.path}:{reminder.line}: {reminder.text}")


if __name__ == "__main__":
    main()
