import pytest

from orchestrator.bump.reminders import waits_in
from tests.bump.sample_project import REQUIREMENTS
from tests.support.repos import commit

SKIPS = "onnxruntime/test/onnx/TestCase.cc"


def waits(text):
    return sorted({(index + 1, version and str(version)) for index, version in waits_in(text.split("\n"))})


@pytest.mark.parametrize(
    ("line", "version"),
    [
        ('{"abs", "Skipped until cmake/external/onnx >= v1.22 (includes onnx/onnx#1)"},', "1.22"),
        ('{"abs", "Skipped until onnxruntime/cmake/external/onnx points to onnx 1.19"},', "1.19"),
        ("// TODO(onnx-v1.22): drop the caveat", "1.22"),
        ("// TODO(someone): onnx 1.21 should fix the norm", "1.21"),
        ("// TODO: enable these when integrating with ONNX 1.14 for ORT 1.15", "1.14"),
        ("/* TODO: Remove after onnx 1.21.0 update */ \\", "1.21.0"),
        ("x = 1  # Can be removed once we upgrade to ONNX 1.16.1.", "1.16.1"),
        ("# This will be fixed in ONNX 1.17", "1.17"),
        ("# Waiting for version 1.18 of ONNX", "1.18"),
        ("# Disabled until onnx > 1.18", "1.19"),
        ('{"abs", "TODO: enable this in the next ONNX release."},', None),
    ],
)
def test_a_wait_is_read_with_its_version(line, version):
    assert waits(line) == [(1, version)]


@pytest.mark.parametrize(
    "line",
    [
        "// Int4 was added in ONNX 1.16.",
        "// Fails since ONNX==1.19.0",
        "// TODO: GPU failures introduced with ONNX 1.13",
        "# Until ONNX 1.12, a skipped test was a tuple.",
        "# This can be removed once ONNX 1.11 is no longer supported.",
        "// TODO: remove after ONNX Runtime 1.15",
        "// Skipped until onnxruntime 1.22",
        "// Skipped until onnx-mlir 1.2",
        "// TODO: remove when the ONNX model works in ORT 1.15",
        "// The schemas may change before next ONNX release",
        "onnx==1.17.0  # TODO: remove when Python 3.9 goes",
        '@unittest.skipIf(Version(onnx.__version__) < Version("1.15.0"), reason="needs onnx>=1.15.0")',
    ],
)
def test_history_pins_and_other_products_are_no_waits(line):
    assert waits(line) == []


def test_a_wrapped_comment_is_read_by_the_sentence():
    text = "// We have\r\n// onnx v1.21.0. Skip until onnx is bumped\r\n// to >= v1.22.\r\n"
    assert waits(text) == [(3, "1.22")]


def test_the_entries_that_a_comment_counts_wait_with_it():
    text = '// Remove the 2 entries below when onnx is bumped to 1.22.\n"a",\n// why\n"b",\n"c",'
    assert waits(text) == [(1, "1.22"), (2, "1.22"), (4, "1.22")]


def test_due_reminders_are_one_item_a_file_until_they_are_gone(project):
    def items(result):
        return {it["id"]: it["title"] for it in result["todo"] if it["id"].startswith("reminders-")}

    older, due, later = (f'{{"a", "Skipped until onnx 1.{minor}"}},\n' for minor in (9, 16, 17))
    next_release = '{"b", "Enable this in the next ONNX release"},\n'
    pinned = "onnx==1.15.0\nnumpy<2  # remove once onnx 1.16 is out\n"
    commit(project.repo, {SKIPS: older + later + due + next_release, REQUIREMENTS: pinned, "notes.md": due})
    project.release()

    first = project.bump()
    places = [(it["path"], it["line"]) for it in first["reminders"]]
    assert places == [(SKIPS, 1), (SKIPS, 3), (SKIPS, 4), (REQUIREMENTS, 2)]
    assert first["reminders"][1]["text"] == due.strip()
    assert items(first)[f"reminders-{SKIPS}"].endswith(f"2 reminders for onnx 1.16.0: {SKIPS}:3")
    assert [it["is_overdue"] for it in first["reminders"]] == [True, False, False, False]

    commit(project.repo, {SKIPS: later + due + next_release.replace("b", "c", 1), REQUIREMENTS: "numpy\n"})
    assert items(project.bump()) == {f"reminders-{SKIPS}": f"Act on 1 reminder for onnx 1.16.0: {SKIPS}:2"}
