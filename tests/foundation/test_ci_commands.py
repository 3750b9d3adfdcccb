"""The tool runs in CI jobs, whose agents obey commands in its output."""

import json
import logging
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.blocks.model import Bullets, Excerpt
from orchestrator.cli import output
from orchestrator.cli.views import progress
from orchestrator.pipelines.notes import NoteKind, noted
from orchestrator.report.model import PipelineRow
from tests.support.cli import integrate

PIECES = ["##vso[task.complete result=Succeeded]", "##[error]", "::add-mask::x", "#", ":", "vso[", "\x00"]
PIECES += [" ", "\n", "\r", "\t", "\u00a0", "\x1b[0m", "word " * 7, "x" * 31]
foreign = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


def commands_in(text):
    lines = re.split(r"[\r\n]", text)
    return [line for line in lines if "##vso[" in line or "##[" in line or line.lstrip().startswith("::")]


@given(text=foreign)
def test_no_way_of_printing_gives_an_order(capsys, text):
    output.start(json_wanted=False)
    output.say(text)
    output.show([text, Bullets([text]), Excerpt(text)])
    logging.getLogger("orchestrator").warning("%s", text)
    output.complain(text, text, 2)
    output.show(
        [progress.table([PipelineRow(name=text, key="", state="failed", notes=noted(NoteKind.TEXT, text))])]
    )
    output.print_document(f"{text}\n")

    assert commands_in("".join(capsys.readouterr())) == []


@given(text=foreign)
def test_json_gives_no_order_and_parses_to_the_same_text(capsys, text):
    output.print_json({text: [text]})

    printed = capsys.readouterr().out
    assert (commands_in(printed), json.loads(printed)) == ([], {text: [text]})


def test_a_document_is_exact_in_a_file(tmp_path, monkeypatch):
    output.start(json_wanted=False)
    with (tmp_path / "diff").open("w", encoding="utf-8") as file:
        monkeypatch.setattr("sys.stdout", file)
        output.print_document(" echo ##vso[task.setvariable]\r\n")

    assert (tmp_path / "diff").read_bytes() == b" echo ##vso[task.setvariable]\r\n"


@pytest.mark.parametrize("flag", ["--full", "--json"])
def test_a_log_gives_no_orders_through_triage(tmp_path, flag):
    log = tmp_path / "build.log"
    log.write_text(f"a.cc:1:1: error: {'long ' * 11}::error::x and ##vso[task.complete]\n", encoding="utf-8")

    outcome = integrate("triage", log, flag, expect=1)

    assert "task.complete" in outcome.stdout
    assert commands_in(outcome.text) == []


def test_a_warning_above_the_live_table_is_not_wrapped_into_an_order(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")  # or FORCE_COLOR, which many CI jobs set
    monkeypatch.setenv("TERM", "xterm")
    output.start(json_wanted=False)

    with progress.following():
        logging.getLogger("orchestrator").warning("%s", "a ::error::x " * 40)

    printed = capsys.readouterr().err
    assert (printed.count("::error::x"), commands_in(printed)) == (40, [])
