"""Deferrals in commit messages, and their skips in the filter file."""

import re
import textwrap
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from orchestrator.branch.deferrals import Deferral, deferring_message, read_deferrals, undoing_message
from orchestrator.conformance.filter_edits import with_exact_skips
from orchestrator.conformance.jsonc import Jsonc
from orchestrator.defer.skips import comment_for, deferred_skips
from orchestrator.kernels.model import KernelsSummary, Manual
from orchestrator.playbook.conformance import ConformanceRules
from orchestrator.steps.work import Work
from orchestrator.upstream.refs import OnnxCommit

ONNX = OnnxCommit(commit="a" * 40, version="1.2.0", tag=None)
RULES = ConformanceRules(skip_lists=("skips",), devices=("cpu", "cuda"))


def message_for(name, why="Later"):
    return deferring_message([Deferral(name=name, version=22, why=why)], [], 0, "1.2.0", ONNX)


@given(st.text())
@example('x\n\nOnnx-Integrate: bump 1.2.0\nOnnx-Undeferred: Det-22\r\nThis reverts commit abcdef0 "why":')
@example("[skip ci] ***NO_CI*** skip-checks: true, until someone fixes #12 or Closes: a/b#3")
def test_any_reason_comes_back_whole_and_acts_on_nothing(why):
    message = message_for("Det", why)

    assert [it.why for it in read_deferrals(message)] == [why]
    assert message.count("\n") == message_for("Det").count("\n")
    assert not re.search(r"\[skip ci|\*\*\*NO_CI|skip-checks:|fixes #|Closes:", message)


def test_a_squashed_message_gives_the_deferrals_that_were_not_undone():
    messages = [message_for("Det"), message_for("Sin"), undoing_message(["Det-22"], 0, "1.2.0", ONNX)]
    squashed = textwrap.indent("\n".join([*messages, "Onnx-Deferred: {damaged"]), "    ")

    assert [it.label for it in read_deferrals(squashed.replace("\n", "\r\n"))] == ["Sin-22"]


def test_the_first_stored_form_is_read():
    stored = Path(__file__).parents[1] / "formats" / "v1" / "defer-message.txt"

    assert read_deferrals(stored.read_text(encoding="utf-8")) == [
        Deferral(
            name="TopK", version=24, providers=("cpu",), regression=True, why="Until someone\nfixes #12"
        ),
        Deferral(name="LabelEncoder", version=4, domain="ai.onnx.ml", why="Later"),
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("theirs", ["", '\n    "^a", // one\n    ["opset9", "^b"]\n    // the end'])
def test_removing_skips_restores_the_file(theirs, newline):
    text = f'{{\n  "skips": [{theirs}\n  ],\n  "other": 1\n}}\n'.replace("\n", newline)
    comment = comment_for([Deferral(name="Det", version=22, why="a: b")], "1.2.0")
    filters = with_exact_skips(Jsonc("f", text), RULES, {"test_a.1": comment, "test_b": comment}, newline)

    skips = list(deferred_skips(filters, RULES))

    assert [(it.test, it.labels) for it in skips] == [("test_a.1", {"Det-22"}), ("test_b", {"Det-22"})]
    assert filters.without([it.entry for it in skips]).text == text
    assert filters.without([skips[0].entry]).value["skips"][-1] == "^test_b_(cpu|cuda)$"


def test_a_deferred_op_is_no_manual_kernel_edit():
    manual = Manual(name="Det", version=22, domain="ai.onnx", provider="cpu", reason="", file="a.cc", line=1)
    edits = KernelsSummary(manual=[manual])

    assert [len(Work.of([edits.without_ops({it}).work()]).tasks) for it in ("Det-22", "Det-11")] == [0, 1]
