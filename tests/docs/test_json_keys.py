"""The page of JSON keys is what the models say, and the commands print just that."""

import re
from functools import reduce
from pathlib import Path

from orchestrator.upstream.source import TEST_DATA
from tests.docs.json_keys import NAMED, SHAPES
from tests.docs.json_shapes import differences, keys, list_of, merged, written
from tests.docs.sample_release import MISSING_KERNELS_LOG, REF, merge
from tests.docs.test_manual import text_of, write
from tests.support.cli import integrate

PAGE = "json.md"
BLOCK = re.compile(r"(<!-- keys: (.+?) -->\n```text\n)(.*?)(?=^```)", re.MULTILINE | re.DOTALL)


def generated(name):
    return "".join(f"{line}\n" for line in written(SHAPES[name], NAMED))


def words_in(text):
    return set(re.findall(r"[\w-]+", text))


def test_the_page_has_the_keys_of_the_models(updating):
    blocks = {name: text for _, name, text in BLOCK.findall(text_of(PAGE))}

    assert blocks.keys() == SHAPES.keys()
    for name, text in blocks.items():
        assert not words_in(text) - words_in(generated(name)), f"{name}: a public key or value is gone"
    if updating:
        write(PAGE, BLOCK.sub(lambda block: block[1] + generated(block[2]), text_of(PAGE)))
    else:
        assert blocks == {name: generated(name) for name in SHAPES}, "run `make docs`"


def test_each_command_prints_the_keys_of_the_page(release, tmp_path, sample_onnx):
    found = set()

    def check(words, *names):
        outcome = integrate(*words, "--json")
        shape = reduce(merged, [SHAPES[name] for name in names])
        found.update(f"{names[-1]}: {difference}" for difference in differences(outcome.json, shape))

    log, copy = tmp_path / "build.log", tmp_path / "test data"
    log.write_text(MISSING_KERNELS_LOG, encoding="utf-8")
    model = Path(sample_onnx, TEST_DATA, "node", "test_tensorscatter", "model.onnx")

    check(["status"], "error")
    check(["init", "--config", tmp_path / "new.toml"], "init")
    check(["doctor"], "doctor")
    check([REF, "--dry-run"], "run --dry-run")
    check(["bump", REF], "BUMP RESULT", "bump")
    check(["check"], "check")
    check(["ops", "--all"], "OPS RESULT", "ops --all")
    check(["ops", "--model", model], "OPS RESULT", "ops --model")
    check(["kernels"], "KERNELS RESULT", "kernels")
    check(["generate"], "GENERATE RESULT", "generate")
    check(["preflight"], "PREFLIGHT RESULT")
    check([REF, "--yes"], "status")
    check(["defer", "TensorScatter", "--why", "Later"], "defer")
    check(["decide", "Cast-24=reuse"], "DECIDE RESULT", "decide")
    check(["refresh"], "refresh")
    check(["triage", log], "triage")
    check(["testdata", "diff", "v1.18.0", REF], "testdata diff")
    check(["testdata", "sync", REF, copy], "testdata sync")
    check(["testdata", "check", copy], "testdata check")
    options = {"--audit": [], "--write": ["--dry-run"], "--trace": [], "--repro": [copy], "--since": ["none"]}
    words = [word for flag, rest in options.items() for word in (flag, *rest)]
    check(["conformance", "--jobs", "1", *words], "conformance", *(f"conformance {flag}" for flag in options))
    check(["queue"], "status")
    check(["finish"], "finish")
    merge(release)
    check(["finish"], "finish", "finish, once merged")

    assert not found


def test_a_key_that_is_missing_or_extra_is_found():
    shape = keys(rows=list_of(keys(name=str, url=str | None)))

    assert not [*differences({"rows": [{"name": "a", "url": None}]}, shape)]
    assert sorted(differences({"rows": [{"name": None, "link": ""}]}, shape)) == [
        ".rows[].link is not documented",
        ".rows[].name is None",
        ".rows[].url is not printed",
    ]
