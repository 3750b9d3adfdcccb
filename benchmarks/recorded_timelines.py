"""What the Azure runner and triage make of recorded timelines, served by the loopback fake.

usage: python -m benchmarks.recorded_timelines FOLDER

FOLDER holds replies to `GET build/builds/ID/timeline`, named `*timeline*.json`. They have no logs, so
only the timeline's own messages are read. Each is taken whole, and then with each job's phase alone.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

from orchestrator.failure_kinds import Category
from orchestrator.triage.reading import is_transient, read_evidence
from tests.azure.helpers import finished
from tests.fakes.azure import FakeAzure, fails, is_cancelled
from tests.fakes.server import Fault, Reply

BROKEN = ("failed", "canceled")


def without_other_phases(records, kept):
    dropped = {it["id"] for it in records if it["type"] == "Phase" and it is not kept}
    while more := {it["id"] for it in records if it.get("parentId") in dropped} - dropped:
        dropped |= more
    return [it for it in records if it["id"] not in dropped]


def describe(records):
    results = {it["result"] for it in records if it["type"] == "Stage"}
    with FakeAzure() as azure, tempfile.TemporaryDirectory() as folder:
        os.environ["AZURE_DEVOPS_EXT_PAT"] = azure.token
        runner, _, run = finished(azure, is_cancelled() if "canceled" in results else fails())
        replies = {"get_timeline": Reply({"records": records}), "get_log": Reply(None, 404)}
        azure.faults = lambda request: Fault(replies[request.kind]) if request.kind in replies else None
        attempt = f"attempt {runner.progress(run).attempt}"
        if results.isdisjoint(BROKEN):
            return f"passed, {attempt}"
        evidence = runner.evidence(run, Path(folder))
        failures = read_evidence(evidence)
    lost = sum(failure.category is Category.INFRASTRUCTURE for failure in failures)
    action = "re-queued" if is_transient(failures) and not evidence.called_off else "not re-queued"
    rules = ", ".join(failure.rule for failure in failures)
    return f"{run.state}, {attempt}, {len(evidence.steps)} steps, {lost} of infrastructure, {action}: {rules}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for path in sorted(parser.parse_args().folder.glob("*timeline*.json")):
        records = json.loads(path.read_bytes())["records"]
        print(f"{path.name}: {describe(records)}")
        for phase in (it for it in records if it["type"] == "Phase" and it["result"] in BROKEN):
            print(f"  {phase['name']}: {describe(without_other_phases(records, phase))}")


if __name__ == "__main__":
    main()
