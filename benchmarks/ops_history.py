"""Checks every entry of ONNX Runtime's real bumps against sources that the op diff does not read for it.

What changed comes from onnx's wheels, and CPU support from the generated docs/OperatorKernels.md.
"""

import argparse
import gzip
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from ops_accuracy import is_registered

from orchestrator.git import Repository, Snapshot
from orchestrator.ops.analysis import analyse_ops
from orchestrator.playbook import load_playbook
from orchestrator.upstream.refs import describe
from orchestrator.upstream.source import Upstream

PLAYBOOK = load_playbook("onnxruntime")
COMPARED = ("domain", "name", "version", "previous_version", "change", "types_only", "function")

# Loads the wheel's extension alone, which needs no protobuf or numpy of its time.
DUMP = """
import json, sys
sys.path.append(sys.argv[1])
from onnx_cpp2py_export import defs

def parameters(side):
    return [
        {"name": p.name, "option": p.option.name.lower(), "type_str": getattr(p, "type_str", "") or p.typeStr}
        for p in side
    ]

json.dump([{
    "domain": s.domain or "ai.onnx", "name": s.name, "since_version": s.since_version,
    "deprecated": s.deprecated, "has_function": s.has_function or s.has_context_dependent_function,
    "context_function_opsets": None, "inputs": parameters(s.inputs), "outputs": parameters(s.outputs),
    "attributes": {n: {"type": a.type.name.lower(), "required": a.required} for n, a in s.attributes.items()},
    "defaults": {n: a._default_value.hex() for n, a in s.attributes.items()},
    "type_constraints": {t.type_param_str: t.allowed_type_strs for t in s.type_constraints},
} for s in defs.get_all_schemas_with_history()], sys.stdout)
"""


def wheel_schemas(version, wheels, dumps):
    if (wheels / version).is_dir():
        text = subprocess.check_output([sys.executable, "-c", DUMP, wheels / version / "onnx"])
    else:
        text = gzip.decompress((dumps / f"onnx-{version}.json.gz").read_bytes())
    return {(each["domain"], each["name"], each["since_version"]): each for each in json.loads(text)}


def interface(schema):
    attributes = {name: (each["type"], each["required"]) for name, each in schema["attributes"].items()}
    sides = [[(p["name"], p["option"], p["type_str"]) for p in schema[s]] for s in ("inputs", "outputs")]
    return attributes, sides, set(schema["type_constraints"])


def only_widens(was, now):
    if was["deprecated"] or now["deprecated"] or interface(was) != interface(now):
        return False
    if "defaults" in was and "defaults" in now and was["defaults"] != now["defaults"]:
        return False
    pairs = [(set(types), set(now["type_constraints"][v])) for v, types in was["type_constraints"].items()]
    return all(old <= new for old, new in pairs) and any(old < new for old, new in pairs)


def expected_entries(old, new):
    for key in new.keys() - old.keys():
        schema = new[key]
        previous = max((other for other in old if other[:2] == key[:2] and other < key), default=None)
        yield (
            *key,
            previous and previous[2],
            "deprecated" if schema["deprecated"] else "updated" if previous else "new",
            bool(previous) and only_widens(old[previous], schema),
            schema["has_function"] or bool(schema["context_function_opsets"]),
        )


def documented_kernels(snapshot):
    """The domain, name and version of every schema that a CPU kernel in the doc matches."""
    section = snapshot.text("docs/OperatorKernels.md").split("## Operators implemented by ")[1]
    served, domain, name = set(), None, None
    for line in section.splitlines():
        if marker := re.search(r"Operator Domain:\*\* \*(.+?)\*", line):
            domain = marker[1]
        elif row := re.match(r"\|(\w*)\|[^|]*\|\[?(\d+)(?:, (\d+))?", line):
            name = row[1] or name
            served |= {(domain, name, version) for version in range(int(row[2]), int(row[3] or row[2]) + 1)}
    return served


def check_bump(runtime, upstream, commit, pins, expected):
    totals = Counter()
    for side, revision in (("before", f"{commit}^"), ("after", commit), ("today", "HEAD")):
        snapshot = Snapshot(runtime, runtime.commit_of(revision))
        served = documented_kernels(snapshot)
        right = {(*entry, entry[:3] in served) for entry in expected}
        found = {
            (*(getattr(op, field) for field in COMPARED), is_registered(op))
            for op in analyse_ops(PLAYBOOK, snapshot, upstream, *pins, ["cpu"]).ops
            if op.change != "edited"
        }
        totals.update({f"right {side}": len(found & right), "wrong or extra": len(found - right)})
        for entry in sorted(found ^ right, key=str):
            print(f"  {side}: {'found' if entry in found else 'expected'} {entry}")
    return totals


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("onnxruntime", type=Path, help="a clone of ONNX Runtime")
    parser.add_argument("onnx", help="a clone of onnx")
    parser.add_argument(
        "wheels", type=Path, help="holds `pip install --no-deps --target VERSION onnx==VERSION`"
    )
    parser.add_argument("dumps", type=Path, help="holds onnx-VERSION.json.gz for the other versions")
    parser.add_argument("--since", default="4bf22e2a40", help="the first bump to check")
    arguments = parser.parse_args()
    runtime, upstream = Repository(arguments.onnxruntime, read_only=True), Upstream(arguments.onnx)
    moves = runtime.run(
        "log", "--first-parent", "--format=%H", f"{arguments.since}^..HEAD", "--", PLAYBOOK.submodule
    )
    totals = Counter()
    for commit in reversed(moves.split()):
        links = (Snapshot(runtime, at).gitlink(PLAYBOOK.submodule) for at in (f"{commit}^", commit))
        pins = [describe(upstream, link) for link in links]
        schemas = (wheel_schemas(pin.final_version, arguments.wheels, arguments.dumps) for pin in pins)
        expected = list(expected_entries(*schemas))
        print(f"{commit[:10]}, onnx {pins[0].version} to {pins[1].version}: {len(expected)} entries")
        totals.update(check_bump(runtime, upstream, commit, pins, expected))
        totals.update(entries=len(expected), bumps=bool(expected))
    print(", ".join(f"{name} {number}" for name, number in totals.items()))


if __name__ == "__main__":
    main()
