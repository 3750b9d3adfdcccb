"""A tick holds a digest of what it was made on. If a release changes one, people lose their ticks."""

import re
from pathlib import Path

from orchestrator.upstream.cases.versions import data_version
from orchestrator.upstream.source import Upstream
from tests.integration.conftest import moving_onnx, shared_onnx, world
from tests.integration.world import BRANCH, REF, REQUIREMENTS
from tests.support.repos import SUBMODULE, commit, git, init

__all__ = ["moving_onnx", "shared_onnx", "world"]

SAMPLES = Path(__file__).parent
SHIPPED = SAMPLES.parents[1] / "playbooks" / "onnxruntime.toml"
DATA = "onnx/backend/test/data/real/test_17/data.json"
# The kinds of rule that only other playbooks have.
MORE_RULES = """
[bump.todo.images]
when = ["new-requirements"]
title = "Rebuild the images"

[bump.todo.definitions]
if_onnx_changed = ["onnx/defs/**"]
title = "Regenerate the definitions"

[bump.todo.optimizer-versions]
when = ["new-opset"]
title = "Run our check of the optimizers"

[bump.todo.lists]
if_ops_updated_in = ["list.h"]
title = "Extend the lists"
"""


def sample(name):
    return (SAMPLES / name).read_text(encoding="utf-8")


def done(outcome):
    return {todo["id"]: todo["done"] for todo in outcome.json["checklist"] if not todo["waits"]}


def test_the_ticks_of_each_kind_of_subject_still_hold(world, moving_onnx, tmp_path):
    candidate = {
        "onnx/onnx.in.proto": "message ModelProto {}\n",
        "onnx/defs/math/defs.cc": "// DFT\n",
        "requirements.txt": "numpy>=1.20\n",
    }
    commit(moving_onnx, candidate)
    project = {
        "list.h": '"DFT"\n',
        "csharp/test/a/OnnxMl.cs": "",
    }
    commit(world.repo, project)
    git(world.repo, "push", "-q")
    playbook = tmp_path / "playbook.toml"
    playbook.write_text(SHIPPED.read_text(encoding="utf-8") + MORE_RULES, encoding="utf-8")
    world.configure("Linux")
    issue = world.github.add_issue("Integrate ONNX 1.12.0", sample("v2/issue-with-ticks.txt"), author="tom")

    items = done(world.start("--playbook", playbook, expect=0))

    ticked = ("deploy-test-data", "optimizer-versions", "onnxml-cs", "images", "definitions", "lists")
    assert all(items[name] for name in ticked) and world.github.issues == [issue]


def test_the_digest_of_generated_test_data_is_the_same_as_ever(tmp_path):
    onnx = init(tmp_path / "onnx")
    sources = ("backend/test/case/node/abs.py", "reference/ops/op_abs.py", "helper.py", "defs/math/defs.cc")
    others = ("backend/test/data/real/test_a/data.json", "checker.py", "defs/schema.h")
    release = commit(onnx, {f"onnx/{path}": f"{path}\n" for path in (*sources, *others)})

    assert data_version(Upstream(str(onnx)), release) == "fcbe097311"


def test_a_tick_of_an_earlier_release_lapses_with_a_candidate_that_has_other_data(world, moving_onnx):
    pinned = git(moving_onnx, "rev-parse", REF)
    message = re.sub("[0-9a-f]{40}", pinned, sample("v1/commit-message.txt"))
    git(world.repo, "switch", "-q", "-c", BRANCH)
    commit(world.repo, {REQUIREMENTS: "numpy\nonnx==1.12.0\n"}, message, {SUBMODULE: pinned})
    issue = world.github.add_issue("Integrate ONNX 1.12.0", sample("v1/issue.txt"), author="tom")
    assert "- [x] Deploy" in issue.body
    commit(moving_onnx, {DATA: '{"fixed": true}'})
    world.configure("Linux")

    assert not done(world.start(expect=0))["deploy-test-data"]
    assert world.github.issues == [issue] and "- [ ] Deploy" in issue.body
