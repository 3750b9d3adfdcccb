"""Compares what `integrate ops --model` says of onnx's node tests with what the installed runtime loads."""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import onnxruntime

from orchestrator.git import Repository, Snapshot
from orchestrator.ops.analysis import take_survey
from orchestrator.ops.model_check import check_model
from orchestrator.ops.model_file import read_model
from orchestrator.playbook import load_playbook
from orchestrator.upstream.refs import describe
from orchestrator.upstream.source import Upstream


def loads(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception:  # the binding's errors share no other base
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("onnxruntime", type=Path, help="a clone of ONNX Runtime")
    parser.add_argument("commit", help="the commit that stands in for the installed wheel")
    parser.add_argument("onnx", help="a clone of onnx")
    arguments = parser.parse_args()
    playbook, upstream = load_playbook("onnxruntime"), Upstream(arguments.onnx)
    snapshot = Snapshot(Repository(arguments.onnxruntime, read_only=True), arguments.commit)
    pinned = describe(upstream, snapshot.gitlink(playbook.submodule))
    survey = take_survey(playbook, snapshot, upstream, pinned, pinned, ["cpu"])
    tests = upstream.snapshot(pinned.commit)
    outcomes = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.onnx")
        for path, model in tests.read_many(tests.glob("onnx/backend/test/data/node/*/model.onnx")).items():
            file.write_bytes(model)
            report = check_model(survey, read_model(file), file)
            outcomes[not report.blocked and not report.problems, loads(model)].append(path.split("/")[-2])
    print(f"onnxruntime {onnxruntime.__version__}, onnx {pinned.label}")
    for (predicted, loaded), names in sorted(outcomes.items()):
        print(f"said to {'run' if predicted else 'fail'}, {'loads' if loaded else 'fails'}: {len(names)}")
        if predicted != loaded:
            print(" ", *names)


if __name__ == "__main__":
    main()
