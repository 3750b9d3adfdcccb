"""Scores `integrate triage` against labelled logs.

    python benchmarks/triage_accuracy.py FOLDER...

docs/benchmarks.md describes a folder's labels.json.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from orchestrator.pipelines.model import RunState
from orchestrator.triage.grouping import group_failures
from orchestrator.triage.model import AttemptFindings, Failure, PipelineFindings
from orchestrator.triage.reading import is_transient
from orchestrator.triage.sources import read_sources


def checks(label: dict, failures: tuple[Failure, ...]) -> Iterator[tuple[str, bool]]:
    """Each thing that the label asks for, and whether it holds."""
    shown = "\n".join(f"{each.test or ''}\n{each.message}\n{each.excerpt}" for each in failures)
    if label.get("passing") or label.get("failures") == []:
        yield "passing logs with no failure", not failures
        return
    if "failures" in label:
        expected = Counter((failure["test"], failure["category"]) for failure in label["failures"])
        found = Counter((failure.test, failure.category.value) for failure in failures)
        for index in range(expected.total()):
            yield "right test and category", index < (expected & found).total()
        yield "nothing beyond the labels", not found - expected
    attempt = AttemptFindings(state=RunState.FAILED, failures=failures)
    groups = group_failures([PipelineFindings(name="log", attempts=(attempt,))])
    title, excerpt = (groups[0].title, groups[0].excerpt) if groups else ("", "")
    if causes := label.get("cause", [label["must_show"]] if "must_show" in label else None):
        yield "cause shown", any(cause in shown for cause in causes)
        yield "cause in the first title", any(cause in title for cause in causes)
        yield "cause in the first excerpt", any(cause in excerpt for cause in causes)
    if words := label.get("must_title"):
        yield "cause in the first title", words in title
    if category := label.get("category"):
        accepted = {category, *label.get("also_accepted", ())}
        yield "category found", any(failure.category in accepted for failure in failures)
    if word := label.get("must_advise"):
        yield "advice given", any(word in group.next_step.lower() for group in groups)
    if label.get("transient"):
        kind = "transient by judgement" if label.get("transient_is_a_judgement") else "transient"
        yield f"{kind}, and re-queued", is_transient(failures)
    elif not label.get("transient_is_a_judgement"):
        yield "real, and not re-queued", not is_transient(failures)


def score(folder: Path) -> None:
    labels = json.loads((folder / "labels.json").read_text(encoding="utf-8"))
    asked: Counter[str] = Counter()
    right: Counter[str] = Counter()
    logs_right = 0
    for name, label in labels.items():
        (failures,) = read_sources([str(folder / name)]).by_log.values()
        results = list(checks(label, failures))
        asked.update(check for check, _ in results)
        right.update(check for check, holds in results if holds)
        if missed := sorted({check for check, holds in results if not holds}):
            print(f"  {name} misses: {'; '.join(missed)}")
        logs_right += not missed
    print(f"{folder}: {len(labels)} logs, of which {logs_right} right in every way")
    for check in sorted(asked):
        print(f"  {check + ':':<40}{right[check]:>4} of {asked[check]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    for each in parser.parse_args().folders:
        score(each)
