"""Compares what `integrate ops --model` says of onnx's node tests with what a wheel of the runtime loads.

Each test is tried as it is stored, and restamped to every later opset of the pinned onnx.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import onnx

from orchestrator.git import Repository, Snapshot
from orchestrator.ops.analysis import take_survey
from orchestrator.ops.model_check import ModelChecker
from orchestrator.ops.model_file import read_model
from orchestrator.playbook import load_playbook
from orchestrator.upstream.refs import describe
from orchestrator.upstream.source import TEST_DATA, Upstream

# Prints the runtime's version, and then its error for each model, which is empty if the model loads.
WORKER = """
import json, sys
sys.path[:0] = sys.argv[1:]
import onnxruntime

options = onnxruntime.SessionOptions()
options.log_severity_level, options.intra_op_num_threads = 4, 1
print(onnxruntime.__version__, flush=True)
for line in sys.stdin:
    try:
        onnxruntime.InferenceSession(bytes.fromhex(line), options, providers=["CPUExecutionProvider"])
        print('""', flush=True)
    except Exception as error:
        print(json.dumps(str(error)[:400] or "failed"), flush=True)
"""


class Wheel:
    """In a process of its own, which a model can crash."""

    def __init__(self, folder, cache):
        self.command = [sys.executable, "-c", WORKER, *([folder] if folder else [])]
        self.start()
        self.cache = cache
        self.errors = json.loads(cache.read_text(encoding="utf-8")) if cache and cache.exists() else {}

    def start(self):
        self.process = subprocess.Popen(
            self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.version = self.process.stdout.readline().strip() or sys.exit("The runtime cannot be imported.")

    def error(self, model):
        key = f"{self.version} {hashlib.sha256(model).hexdigest()[:20]}"
        if key not in self.errors:
            print(model.hex(), file=self.process.stdin, flush=True)
            self.errors[key] = json.loads(self.process.stdout.readline() or '"crashed"')
            if self.errors[key] == "crashed":
                self.start()
        return self.errors[key]

    def close(self):
        self.process.communicate()
        if self.cache:
            self.cache.write_text(json.dumps(self.errors), encoding="utf-8")


def models(tests, top):
    """The name, the opset that it was restamped to or `None`, and the file."""
    for path, content in tests.read_many(tests.glob(f"{TEST_DATA}/node/*/model.onnx")).items():
        name, model = path.split("/")[-2], onnx.load_from_string(content)
        yield name, None, content
        for entry in model.opset_import:
            for opset in range(entry.version + 1, top + 1) if entry.domain in ("", "ai.onnx") else ():
                entry.version = opset
                yield name, opset, model.SerializeToString()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("onnxruntime", type=Path, help="a clone of ONNX Runtime")
    parser.add_argument("commit", help="the commit that stands in for the wheel")
    parser.add_argument("onnx", help="a clone of onnx")
    parser.add_argument("--wheel", help="made with `pip install --no-deps --target`. Default: the installed")
    parser.add_argument("--cache", type=Path, help="a file that keeps the wheel's verdicts")
    arguments = parser.parse_args()
    playbook, upstream = load_playbook("onnxruntime"), Upstream(arguments.onnx)
    snapshot = Snapshot(Repository(arguments.onnxruntime, read_only=True), arguments.commit)
    pinned = describe(upstream, snapshot.gitlink(playbook.submodule))
    survey = take_survey(playbook, snapshot, upstream, pinned, pinned, ["cpu"])
    checker, wheel, totals = ModelChecker(survey), Wheel(arguments.wheel, arguments.cache), Counter()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.onnx")
        for name, opset, model in models(
            upstream.snapshot(pinned.commit), survey.new_schemas.opsets["ai.onnx"]
        ):
            file.write_bytes(model)
            report, error = checker.check(read_model(file), file), wheel.error(model)
            objections = [*report.refusals, *(f"{each.title}: {each.reason}" for each in report.blocked)]
            said = "fail" if objections else "be uncertain" if report.doubts else "run"
            totals["restamped" if opset else "stored", said, "fails" if error else "loads"] += 1
            if (said == "run") == bool(error):
                print(f"{name} at {opset or 'its opset'}, said to {said}: {[*objections, error][0]!r}")
    wheel.close()
    print(f"onnxruntime {wheel.version}, onnx {pinned.label}, {totals.total()} models")
    for (kind, said, outcome), number in sorted(totals.items()):
        print(f"{kind}, said to {said}, {outcome}: {number}")


if __name__ == "__main__":
    main()
