"""Compares the op diff's readers with dumps of the wheels, and with known answers for real bumps."""

import argparse
import gzip
import json
from pathlib import Path

from packaging.version import Version

from orchestrator.git import Repository, Snapshot
from orchestrator.ops.analysis import analyse_ops
from orchestrator.ops.tables import read_kernels
from orchestrator.playbook import load_playbook
from orchestrator.upstream.definitions import compare_docs, read_registered
from orchestrator.upstream.functions import changed_bodies
from orchestrator.upstream.refs import describe, resolve
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, ML_DOMAIN, read_schemas
from orchestrator.upstream.source import Upstream

PLAYBOOK = load_playbook("onnxruntime")
# Wheels are built on release branches. These commits of the main branch stand in for them.
WHEEL_COMMITS = {"1.16.0": "f297d4dfb9", "1.22.0": "df581e1c14", "1.27.0": "e25750d85f"}
COMPARED = ("domain", "name", "version", "previous_version", "change", "types_only", "function")


def is_registered(op):
    """The known answers go by versions alone, so a kernel whose constraints do not fit counts there."""
    return op.support["cpu"] == "kernel" or bool(op.coverage["cpu"].mismatch)


def load(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def signature(schema):
    return (
        {name: (attribute.type, attribute.required) for name, attribute in schema.attributes.items()},
        [[(p.name, p.option, p.type) for p in side] for side in (schema.inputs, schema.outputs)],
        {variable: set(types) for variable, types in schema.types.items()},
    )


def dumped_signature(dump):
    return (
        {name: (attribute["type"], attribute["required"]) for name, attribute in dump["attributes"].items()},
        [[(p["name"], p["option"], p["type_str"]) for p in dump[side]] for side in ("inputs", "outputs")],
        {variable: set(types) for variable, types in dump["type_constraints"].items()},
    )


def agrees(schema, dump):
    is_function = dump["has_function"] or bool(dump["context_function_opsets"])
    return (
        schema.deprecated == dump["deprecated"]
        and schema.function in (None, is_function)
        and (schema.deprecated or signature(schema) == dumped_signature(dump))
    )


def compare_schemas(upstream, folder):
    for path in sorted(folder.glob("onnx-*.json.gz")):
        version = path.name.removeprefix("onnx-").removesuffix(".json.gz")
        read = {schema.key: schema for schema in read_schemas(upstream, resolve(upstream, version).commit)}
        dumped = {(dump["domain"], dump["name"], dump["since_version"]): dump for dump in load(path)}
        wrong = (read.keys() ^ dumped.keys()) | {
            key for key in read.keys() & dumped.keys() if not agrees(read[key], dumped[key])
        }
        print(f"onnx {version}: {len(dumped)} schemas, {len(wrong)} differ", *sorted(wrong))


def compare_kernels(runtime, folder):
    domains = (DEFAULT_DOMAIN, ML_DOMAIN)
    for version, commit in WHEEL_COMMITS.items():
        table = read_kernels(Snapshot(runtime, commit), PLAYBOOK.ops, PLAYBOOK.ops.providers["cpu"])
        read = {(k.domain, k.name, k.start, k.end) for k in table.kernels if k.domain in domains}
        dumps = load(folder / f"ort-{version}.json.gz")
        dumped = {(k["domain"], k["name"], k["start"], k["end"]) for k in dumps if k["domain"] in domains}
        print(f"onnxruntime {version}: {len(dumped)} CPU ranges, {len(read ^ dumped)} differ", *read ^ dumped)


def added_versions(runtime, upstream, commit, old, new):
    snapshot = Snapshot(runtime, runtime.commit_of(commit))
    report = analyse_ops(
        PLAYBOOK, snapshot, upstream, describe(upstream, old), describe(upstream, new), ["cpu"]
    )
    return [op for op in report.ops if op.change != "edited"]


def compare_bumps(runtime, upstream, answers):
    for bump in json.loads(answers.read_text(encoding="utf-8")):
        for side, key in (("parent", "cpu_kernel"), ("commit", "cpu_kernel_after_bump")):
            ops = added_versions(runtime, upstream, bump[side], bump["old_onnx"], bump["new_onnx"])
            found = {(*(getattr(op, field) for field in COMPARED), is_registered(op)) for op in ops}
            right = {tuple(op[field] for field in (*COMPARED, key)) for op in bump["ops"]}
            print(f"{bump['id']} at its {side}: {len(found & right)} of {len(right)} right,", end=" ")
            print(f"{len(found - right)} wrong or extra", *found - right)


def check_tags(upstream):
    """No release's docs may be called out of date. Changed bodies are listed for a reader to judge."""
    tags = sorted(upstream.repository.run("tag", "--list", "v1.[1-9][0-9].*").split(), key=Version)
    previous = None
    for tag in tags:
        commit = upstream.repository.commit_of(tag)
        registered = read_registered(upstream, commit)
        stale = compare_docs(registered, read_schemas(upstream, commit))
        bodies = sorted(
            f"{name}-{version}" for name, version in changed_bodies(upstream, previous or commit, commit)
        )
        verdict = stale.describe() if stale else "the docs agree"
        print(f"onnx {tag}: {len(registered)} schemas registered, {verdict}. Changed bodies: {bodies}")
        previous = commit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("onnxruntime", type=Path, help="a clone of ONNX Runtime")
    parser.add_argument("onnx", help="a clone of onnx")
    parser.add_argument("answers", type=Path, help="the folder with schemas/, kernels/ and ops.json")
    arguments = parser.parse_args()
    runtime, upstream = Repository(arguments.onnxruntime, read_only=True), Upstream(arguments.onnx)
    check_tags(upstream)
    compare_schemas(upstream, arguments.answers / "schemas")
    compare_kernels(runtime, arguments.answers / "kernels")
    compare_bumps(runtime, upstream, arguments.answers / "ops.json")


if __name__ == "__main__":
    main()
