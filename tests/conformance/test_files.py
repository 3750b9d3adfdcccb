"""The fragile JSONC dialect, and what may stand in the two files."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.conformance.filter_edits import format_tolerance
from orchestrator.conformance.filters import Pattern, Tolerances, read_skips, skipped_tests
from orchestrator.conformance.jsonc import Jsonc
from orchestrator.conformance.symptoms import MARGIN, round_tolerance
from orchestrator.errors import UsageError
from orchestrator.playbook import load_playbook


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": [\n"x",\n]}', "line 2: a comma after the last item"),
        ('{\n/* why */ "a": []}', r"line 2: a /\* \*/ comment"),
        ('{"a": ["https://x"]\n}', "holds //"),
        ('{"a": [\u201cx\u201d]}', r"U\+201C"),
        ("", "empty"),
        ("[]", "one object"),
        ("[" * 100_000, "nested more than"),
        ('{"a": 3}', "must be a list"),
        ('{"a": [\n["x"]]}', "line 2: an entry is a pattern"),
        ('{"a": ["*"]}', "no regular expression"),
    ],
    ids=range(10),
)
def test_a_broken_filter_file_is_refused_with_its_cause(text, message):
    with pytest.raises(UsageError, match=message):
        list(read_skips(Jsonc("filters.jsonc", text), ["a"]))


@pytest.mark.parametrize("value", ['"1e-4"', "-1", "NaN", "true"])
def test_a_tolerance_must_be_a_number(value):
    with pytest.raises(UsageError, match="'test_a' must be a number"):
        Tolerances.read(Jsonc("overrides.jsonc", f'{{"atol_overrides": {{"test_a": {value}}}}}'))


def test_the_32_bit_list_applies_only_to_a_32_bit_runtime():
    rules, filters = (
        load_playbook("onnxruntime").conformance,
        Jsonc("f", '{"current_failing_tests_x86": ["a"]}'),
    )
    assert [list(skipped_tests(rules, filters, ["test_a"], bits, int)) for bits in (32, 64)] == [
        ["test_a"],
        [],
    ]


@pytest.mark.parametrize("pattern", ["^test_ab*", "^test_ab?$", "^test_x|a$", "^test_ab{0,1}", "^test_(?!x)"])
def test_a_literal_start_never_hides_a_match(pattern):
    assert Pattern(pattern, "--match").among(["test_a"]) == ["test_a"]


GAPS = st.sampled_from(["", " ", "\n", "\n\t", ' // a "note", ]\n', "  \n\n"])


@given(st.lists(st.sampled_from(["a", "]", '\\"', ["opset1", "b"]]), max_size=3), st.data())
def test_appending_keeps_every_character_and_gives_what_the_loader_accepts(entries, data):
    spaced = ",".join(data.draw(GAPS) + json.dumps(entry) + data.draw(GAPS) for entry in entries)
    before = Jsonc("f", f'{{"list": [{spaced}{data.draw(GAPS)}]{data.draw(GAPS)}, "other": 1}}')
    after = before.appended(before.root.member("list"), [('"new"', "why // not"), ('"newer"', "")], "\n").text
    loaded = json.loads("\n".join(line.partition("//")[0] for line in after.split("\n")))
    assert loaded == {"list": [*entries, "new", "newer"], "other": 1}
    remaining = iter(after)
    assert all(character in remaining for character in "".join(before.text.split()))


@given(st.floats(1e-9, 0.1))
def test_a_suggested_tolerance_is_round_and_the_smallest_with_the_margin(needed):
    atol = round_tolerance(needed)
    assert needed * MARGIN <= atol <= needed * MARGIN * 2.5
    assert format_tolerance(atol)[:2] in ("1e", "2e", "5e")
    assert json.loads(format_tolerance(atol)) == atol
