"""Scores `integrate triage` against labelled logs.

    python benchmarks/triage_accuracy.py FOLDER...

docs/benchmarks.md describes a folder's labels.json.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from orchestrator.triage.reading import is_transient, read_log


def score(folder: Path) -> None:
    labels = json.loads((folder / "labels.json").read_text(encoding="utf-8"))
    tally: Counter[str] = Counter()
    for name, label in labels.items():
        failures = read_log(folder / name, name)
        expected = Counter((failure["test"], failure["category"]) for failure in label["failures"])
        found = Counter((failure.test, failure.category.value) for failure in failures)
        tally["labelled"] += expected.total()
        tally["right"] += (expected & found).total()
        tally["extra" if expected else "in passing"] += (found - expected).total()
        tally["passing"] += not expected
        tally["logs right"] += found == expected
        if found != expected:
            print(f"  {name}: missed {list(expected - found)}, extra {list(found - expected)}")
        if not label.get("transient_is_a_judgement") and is_transient(failures) != label["transient"]:
            tally["missed transient" if label["transient"] else "false transient"] += 1
            print(f"  {name}: transient should be {label['transient']}")
    share = tally["right"] / max(1, tally["labelled"])
    print(f"{folder}: {len(labels)} logs, of which {tally['logs right']} exactly right")
    print(f"  right test and category:        {tally['right']} of {tally['labelled']} ({share:.1%})")
    print(f"  failures beyond the labels:     {tally['extra']}")
    print(f"  failures in {tally['passing']:>2} passing logs:    {tally['in passing']}")
    print(f"  real failures called transient: {tally['false transient']}")
    print(f"  transient logs not called so:   {tally['missed transient']}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    for each in parser.parse_args().folders:
        score(each)
