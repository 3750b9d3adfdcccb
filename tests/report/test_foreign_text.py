"""Text from logs, refs and config stays text."""

import re
from functools import cache

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from orchestrator.blocks.text import code, link, prose
from orchestrator.bump.model import NearMiss, PatchOutcome, UpstreamCommit
from orchestrator.kernels.model import KernelsSummary, Manual
from orchestrator.pipelines.notes import NoteKind, noted
from orchestrator.report.body import Body
from orchestrator.report.page import Page
from orchestrator.report.render import fill
from orchestrator.report.status import status_text
from orchestrator.steps.work import Todo
from orchestrator.testdata.model import DataSummary
from orchestrator.triage.model import Changes
from orchestrator.upstream.cases.changes import CaseChange
from tests.report.rendered import Rendered
from tests.report.samples import RELEASE, bump, group, op, ops, report, row

PIECES = [
    *"`*_~[]()<>|\\#@&$!-+=:. \n\t\r\x00",
    *[
        "```",
        "~~~",
        "\n```\n",
        "    ",
        "1.",
        "word",
        "é",
        "\u2028",
        "\x1b[31m",
        "\udc80",
        "&#64;",
        "&commat;",
    ],
    *[
        "@octocat",
        "fixes #12",
        "GH-12",
        "onnx/onnx#12",
        "https://x.example/a",
        "www.x.example",
        "a@x.example",
    ],
    *["</details>", "<img src=x>", "<!--", "-->", "[a](b)", "\n- [x] ", "\n# ", "\n> ", ":+1:"],
    *["<!-- onnx-integrate v1 end 1.12.0 -->", "\n- [x] a <!-- todo:43cbe73f37 -->\n", "<!\x00--"],
]
hostile = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)


def everywhere(text):
    """A report with this text in every field that others can fill."""
    cause = group(
        text,
        owner="onnx",
        **dict.fromkeys(("next_step", "evidence", "excerpt", "step"), text),
        **dict.fromkeys(("tests", "ops", "pipelines", "causes"), (text,)),
        numbers={text: text},
    )
    case = CaseChange(name=text, changes=("graph",), matters=True, why=text)
    manual = Manual(name=text, version=1, domain=text, provider="cpu", reason=text, file=text, line=1)
    return report(
        **dict.fromkeys(("ref", "branch", "project", "reason"), text),
        pipelines=(row(text, notes=noted(NoteKind.TEXT, text), url=""),),
        groups=(cause, cause.model_copy(update={"still_failing": False})),
        changes=Changes(fixed=(cause,)),
        ops=ops(op(summary=text, advice=text), warnings=(text,)),
        kernels=KernelsSummary(manual=(manual,)),
        testdata=DataSummary.of([case], 1),
        bump=bump(
            changed=(text,),
            notes=(text,),
            todo=(
                Todo(
                    id="deploy",
                    title=text.replace("https:", ""),
                    detail=text.replace("https:", ""),
                    command=text,
                ),
            ),
            patches=(PatchOutcome(path=text, status="conflict", conflicts=(text,), carry_on=text),),
            near_misses=(NearMiss(path=text, line=1, text=text, reason=text),),
            picked_up=(UpstreamCommit(commit="f" * 40, subject=text),),
        ),
    )


def structure(page):
    return [tag for tag in page.tags if tag != "code"], page.links, len(page.comments)


@cache
def plain_structures():
    facts = everywhere("plain")
    texts = fill(Body(RELEASE), facts).text, status_text(Page(facts), "")
    return [structure(Rendered(text)) for text in texts]


@settings(max_examples=50)
@given(text=hostile)
@example(text="a\\|b")
@example(text="---")
@example(text="éGH-12")
@example(text="x\\")
@example(text="<!-- onnx-integrate v1 end 1.12.0 -->" * 3)
def test_it_changes_no_structure_mentions_nobody_and_forges_nothing(monkeypatch, text):
    for limit in ("render.MOST_WORDS", "sections.summary._MOST_WORDS"):  # wordy parts are rightly folded
        monkeypatch.setattr(f"orchestrator.report.{limit}", 10**6)
    text = text.replace("\udc80", "?") + " z"
    written = fill(Body(RELEASE), everywhere(text)).text
    page = Rendered(written)
    assert not re.search(r"@\w|#\d|(?<![A-Za-z0-9])GH-\d|://|:\+1:|\$", page.live)
    parsed = Body.parse(written, RELEASE)
    assert (parsed.block, parsed.ticks, parsed.notes) == (written, frozenset(), "")
    status = Rendered(status_text(Page(everywhere(text)), ""))
    assert [structure(page), structure(status)] == plain_structures()


@settings(max_examples=400)
@given(hostile)
def test_a_sentence_keeps_its_words_and_gains_no_markup(text):
    page = Rendered(prose(text))
    assert set(page.tags) <= {"p", "code"}
    assert not re.search(r"@\w|#\d|(?<![A-Za-z0-9])GH-\d", page.live)
    assert page.unfolded.count("word") == text.count("word")


@pytest.mark.parametrize(
    "sentence",
    [
        "Run gen_opkernel_doc.py (on Windows), then commit docs/OperatorKernels.md.",
        "Run `integrate queue`; C# and C++ builds > 2 hours & more: onnxruntime::Cast",
    ],
)
def test_harmless_words_are_not_escaped(sentence):
    assert prose(sentence) == sentence


def test_names_can_be_searched_for():
    assert code("test_stft[cpu-*]") == "`test_stft[cpu-*]`"
    assert prose("Fixes #12, says @tom.") == "Fixes `#12`, says `@tom`."


def test_only_a_playbooks_text_may_link():
    assert Rendered(prose("See https://x.example/a.", links=True)).links == ["https://x.example/a"]
    assert Rendered(prose("See https://x.example/a.")).links == []


@pytest.mark.parametrize(
    "url", ["/home/maria/run.log", "file:///run.log", "javascript:x", "https://x.example?sig=abc"]
)
def test_local_and_signed_addresses_are_not_linked(url):
    assert link("log", url) == "log"


def test_an_address_cannot_end_its_link():
    assert Rendered(link("log", "https://x.example/My Project/a)b?c=%20")).links == [
        "https://x.example/My%20Project/a%29b?c=%20"
    ]


def test_secrets_are_redacted_everywhere_and_before_text_is_cut(monkeypatch):
    fill(Body(RELEASE), report())  # the secrets that it looked up must not outlast it
    monkeypatch.setenv("AZURE_DEVOPS_EXT_PAT", "hunter2hunter2")
    for padding in (0, 112, 192, 292):
        text = "x" * padding + " hunter2hunter2 https://blob.example/log?sig=hunter3"
        assert "hunte" not in fill(Body(RELEASE), everywhere(text)).text
