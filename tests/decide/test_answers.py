"""Choices on the command line and in the sheet."""

import pytest

from orchestrator.decide.answers import (
    MistypedError,
    from_arguments,
    from_sheet,
    is_emptied,
    offered_again,
    sheet_text,
    suggestions,
)
from orchestrator.decide.model import Decision


def decision(id_, kind, choices, suggested=None, evidence="Seen."):
    return Decision(id=id_, kind=kind, subject=id_, choices=choices, suggested=suggested, evidence=evidence)


OPEN = [
    decision("Range-27", "kernel", ("reuse", "defer"), "reuse"),
    decision("Mod-28", "kernel", ("reuse", "defer"), "defer"),
    decision("patch-a-1234", "patch", ("onnx", "patch"), evidence="x\nreuse Mod-28\rreuse Mod-28"),
    decision("failure-abc123", "failure", ("accept",), "accept"),
]


def read(answers):
    return [(answer.decision.id, answer.choice, answer.why) for answer in answers]


def test_a_sheet_that_is_saved_as_it_came_takes_the_suggestions_and_accepts_nothing():
    answers = from_sheet(sheet_text("1.23.0", OPEN), OPEN)

    assert read(answers) == [("Range-27", "reuse", ""), ("Mod-28", "defer", "")]
    assert answers == suggestions(OPEN, "")


def test_with_a_reason_the_suggested_acceptance_is_taken_too():
    answers = from_sheet(sheet_text("1.23.0", OPEN, "Agreed"), OPEN, "Agreed")

    assert answers == suggestions(OPEN, "Agreed")
    assert read(answers)[-1] == ("failure-abc123", "accept", "Agreed")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_line_is_a_choice_an_id_and_a_reason(newline):
    lines = [
        "  DEFER\trange-27  no time, see #12 ",
        "# reuse Mod-28",
        "open Gone-1",
        "accept failure-abc123 Old",
    ]

    assert read(from_sheet(newline.join(lines), OPEN)) == [
        ("Range-27", "defer", "no time, see #12"),
        ("failure-abc123", "accept", "Old"),
    ]


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("resue Mod-28", "reuse or defer"),
        ("reuse Mod-82", "'Mod-28'"),
        ("Mod-28=reuse", "CHOICE ID"),
        ("both patch-a-1234", "onnx or patch"),
        ("accept failure-abc123 ...", "reason"),
        ("defer Range-27", "two choices"),
        ("open range-27", "two choices"),
        (f"defer Mod-28 {'x' * 1001}", "limit"),
    ],
    ids=lambda text: text[:20],
)
def test_one_mistyped_line_gives_no_answer_at_all(line, word):
    with pytest.raises(MistypedError) as raised:
        from_sheet(f"reuse Range-27\n{line}\n", OPEN)

    [problem] = raised.value.problems
    assert word in problem


def test_every_wrong_argument_is_named():
    with pytest.raises(MistypedError) as raised:
        from_arguments(
            ["Range-27=reuse", "Mod-28", "Mod-28=open", "=defer", "failure-abc123=accept"], "", OPEN
        )

    assert len(raised.value.problems) == 4
    assert "--why" in raised.value.problems[-1]


def test_a_kept_sheet_comes_back_with_its_mistake_on_top_and_decides_nothing_more():
    again = offered_again("defer Range-27 My words\r\nresue Mod-28\r\n", OPEN)

    assert again.startswith("#! ") and "resue" in again.splitlines()[0]
    assert offered_again(again, OPEN).count("#! In ") == 1
    mended = again.replace("\nresue", "\nreuse")
    assert read(from_sheet(mended, OPEN)) == [("Range-27", "defer", "My words"), ("Mod-28", "reuse", "")]
    assert "open patch-a-1234" in mended and "#! In " not in offered_again(mended, OPEN)


def test_a_kept_sheet_shows_the_evidence_that_has_changed_since():
    kept = sheet_text("1.23.0", OPEN)
    now = [decision("Range-27", "kernel", ("reuse", "defer"), "defer", "Wrong values."), *OPEN[1:]]

    on_top = [line for line in offered_again(kept, now).splitlines() if line.startswith("#! ")]

    assert offered_again(kept, OPEN) == kept
    assert "Range-27" in on_top[0] and "Wrong values" in on_top[1] and "Mod-28" not in str(on_top)


def test_a_repeated_line_loses_no_reason():
    answers = from_sheet("defer Mod-28\ndefer Mod-28 No time\ndefer Mod-28 No time", OPEN)

    assert read(answers) == [("Mod-28", "defer", "No time")]


def test_only_a_sheet_without_a_line_is_emptied():
    assert is_emptied("") and is_emptied("# help\r\n \r\n")
    assert not is_emptied("open Range-27")
