"""Replays the search for what onnx removed on real bumps, and scores it by file.

    python -m benchmarks.bump_removed --onnxruntime DIR --onnx-mlir DIR --onnx DIR [--only COMMIT...]

The clones are only read. Each bump is searched at its parent, with an empty cache, and again at the
maintainers' commit, where what they put right must be gone. A file that is not expected is a false alarm.
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.bump_replay import find_bumps
from orchestrator.bump.removed.search import find_removed
from orchestrator.bump.rules import BumpRules
from orchestrator.bump.sources import Sources
from orchestrator.git import Repository, Snapshot
from orchestrator.playbook import load_playbook
from orchestrator.upstream.source import Upstream

# Model-labelled: by the commit of the bump, the names of the files that use something that it removes.
EXPECTED = {
    "cd7112f800": "bert_defs.cc contrib_defs.cc quantization_defs.cc op_test_utils.py",
    "4bf22e2a40": "symbolic_shape_infer.py",
    "75101d6795": "contrib_defs.cc dml_defs.cc nchwc_schema_defs.cc nhwc_schema_defs.cc quantization_defs.cc",
    "ecb26fb775": "quant_utils.py op_test_utils.py pb_helper.h",
    "de398c4125": "test_qdq.py test_quant_util.py",
    "aaa4944049": "contrib_defs.h dml_defs.h test_opaque_api.cc graph_transformer_registry.h",
    "38440306b9": "CheckONNXModel.py onnxExternalizeData.py onnxmlirrun.py x_data.py",
    "b823aecca4": "plot_pipeline.py windows_qnn_x64.yml runtest.sh linux-qnn-ci-pipeline.yml "
    "win-qnn-arm64-ci-pipeline.yml android-arm64-v8a-QNN-crosscompile-ci-pipeline.yml",
}
NEXT_RELEASE = {"onnxruntime": "b823aecca4", "onnx-mlir": "ec744fe6d"}


def search(files, playbook, old, new):
    """The removals, and the seconds of CPU that this process and git took."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["INTEGRATE_CACHE_DIR"] = cache
        start = sum(os.times()[:4])
        removals = find_removed(
            Sources(files, playbook.table(BumpRules).removed.exclude), playbook.submodule, [old], new
        )
        return removals, sum(os.times()[:4]) - start


def file_names(removals):
    return {Path(use.path).name for removal in removals for use in removal.uses}


def score(label, before, after, playbook, old, new):
    removals, seconds = search(before, playbook, old, new)
    expected, found = set(EXPECTED.get(label[:10], "").split()), file_names(removals)
    print(
        f"{label}: {len(found & expected)} of {len(expected)} files, "
        f"{len(found - expected)} false alarms, {seconds:.1f} s of CPU"
    )
    for removal in removals:
        print(f"  {removal.label}, {removal.fate}: {', '.join(map(str, removal.uses))}")
    if expected - found:
        print(f"  Missed: {', '.join(sorted(expected - found))}")
    if after and removals:
        left = file_names(search(after, playbook, old, new)[0])
        print(f"  Left by the maintainers' commit: {', '.join(sorted(left)) or 'nothing'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in (*NEXT_RELEASE, "onnx"):
        parser.add_argument(f"--{name}", type=Path, required=True, dest=name)
    parser.add_argument("--only", nargs="+", default=[""], help="Commits of bumps")
    arguments = vars(parser.parse_args())
    upstream, only = Upstream(str(arguments["onnx"])), tuple(arguments["only"])
    for project, latest in NEXT_RELEASE.items():
        clone, playbook = Repository(arguments[project], read_only=True), load_playbook(project)
        submodule = playbook.submodule
        for bump in find_bumps(clone, submodule, upstream):
            if bump.commit.startswith(only):
                before = Snapshot(clone, clone.commit_of(f"{bump.commit}^"))
                old, new = upstream.snapshot(before.gitlink(submodule)), upstream.snapshot(bump.onnx.commit)
                label = f"{bump.commit[:10]} {project} to {bump.onnx.version}"
                score(label, before, Snapshot(clone, bump.commit), playbook, old, new)
        if latest.startswith(only) and upstream.repository.commit_of("v1.23.0"):
            files = Snapshot(clone, clone.commit_of(latest))
            old, new = upstream.snapshot(files.gitlink(submodule)), upstream.snapshot("v1.23.0")
            score(f"{latest} {project} to 1.23.0", files, None, playbook, old, new)


if __name__ == "__main__":
    main()
