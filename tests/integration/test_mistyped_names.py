from pathlib import Path

import pytest

from tests.support import repos

FILTERS = "onnxruntime/test/testdata/onnx_backend_test_series_filters.jsonc"
FAILURE = '[[known_failure]]\nname = "Mine"\npattern = "ESRP"\nsample = "ESRP"\nadvice = "Wait."\n'
LIMIT = '[[ops.provider.cpu.limit]]\nreason = "No."\nfile = "a.cc"\ntext = "a"\n'
ROOT = Path(__file__).parents[2]


def doctor(world, playbook, expect):
    Path("mine.toml").write_text(playbook, encoding="utf-8")
    outcome = world.run("doctor", "--playbook", "mine.toml", expect=expect)
    return [check for check in outcome.json["checks"] if check["name"] == "Playbook"]


def suggestions(checks, status):
    return {check["next_step"].split("'")[1] for check in checks if check["status"] == status}


def test_every_mistyped_name_of_a_playbook_fails_with_the_right_one(world):
    repos.commit(world.repo, {FILTERS: '{"slow_tests": [], "slow_opset18": []}'})
    playbook = f"""extends = "onnxruntime"
        generate.file.mine = {{ kind = "op-list", files = ["a"], todo = "web-protobuff" }}
        kernels.provider.wegbpu = {{ constant = "k", sources = ["a"] }}
        conformance.skip_lists = ["slow_test", "slow_opset19"]
        conformance.provider.cdua = {{}}
        predict.folded = ["Szie", "OpOfTheFuture"]
        ops.needs_no_kernel = ["Identiy", "ai.onnx::constant"]
        ops.schema_calls."ai.onx.ml" = "Register"
        {LIMIT}op = "Gemm"\nattribute = "tranA"
        {FAILURE}todo = "vcpkg-assets"
    """

    checks = doctor(world, playbook, expect=2)

    assert suggestions(checks, "failed") == {
        *("web-protobuf", "webgpu", "slow_tests", "cuda", "Size", "Identity", "ai.onnx.ml", "transA"),
        "vcpkg-asset",
    }
    assert suggestions(checks, "warning") == {"slow_opset18"}


def test_a_todo_that_is_like_no_other_fails_with_the_choices(world):
    (check,) = doctor(world, f'extends = "onnxruntime"\n{FAILURE}todo = "zzz"', expect=2)
    assert "deps-feed" in check["next_step"]


@pytest.mark.parametrize(
    "playbook",
    [
        'extends = "onnxruntime"\nreplace = ["bump.todo.vcpkg-asset", "ops.provider.cuda"]',
        'extends = "parent.toml"\nreplace = ["bump.todo.mine"]',
        f'extends = "onnxruntime"\n{FAILURE}todo = "pins-await-release"',
        f'extends = "onnxruntime"\n{FAILURE}todo = "vcpkg"',
        (ROOT / "tests/formats/v1/onnxruntime.toml").read_text(encoding="utf-8"),
    ],
    ids=["dropped", "dropped from its own parent", "the tool's own item", "first words", "released"],
)
def test_names_that_work_are_not_questioned(world, playbook):
    parent = f'extends = "onnxruntime"\nbump.todo.mine.title = "Mine"\n{FAILURE}todo = "mine"'
    Path("parent.toml").write_text(parent, encoding="utf-8")
    assert doctor(world, playbook, expect=0) == []


@pytest.mark.parametrize(("typed", "meant"), [("extend", "extends"), ("replaces", "replace")])
def test_a_mistyped_key_of_the_loader_is_named(world, typed, meant):
    Path("mine.toml").write_text(f'{typed} = "onnxruntime"', encoding="utf-8")
    assert f"'{meant}'" in world.run("doctor", "--playbook", "mine.toml", expect=2).stderr


def test_every_mistyped_name_of_a_config_fails_with_the_right_one(world):
    owners = """
        [[pipeline]]\nname = "Node tests"\nconformance = true\nprovider = "WebGPExecutionProvider"
        [owners.ops]\n"Casst-21" = "a"\n"*quantizelinear" = "a"\n"DFT-17" = "a"
        [owners.providers]\ncdua = "a"\nCPU = "a"
        [owners.pipelines]\nLinx = "a"\n"node*" = "a"
    """
    world.configure("Linux", top='base = "mian"', tail=owners, github=False)

    checks = [check for check in world.run("doctor", expect=2).json["checks"] if check["name"] == "Config"]

    assert suggestions(checks, "failed") == {"Cast", "cuda", "Linux", "webgpu", "main"}
    assert suggestions(checks, "warning") == set()
