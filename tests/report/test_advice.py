"""A conformance run on another runtime is no evidence about the branch."""

import re

from orchestrator.report.pull import described
from orchestrator.report.readiness import open_items
from orchestrator.report.render import render
from tests.report.samples import bump, report, row

WHEEL = row("Wheel", "passed", is_advice=True)


def green(*rows):
    return report("green", pipelines=rows, bump=bump(todo=()))


def test_advice_alone_does_not_make_a_branch_ready():
    alone = green(WHEEL)
    assert [item.kind for item in open_items(alone, set())] == ["advice-only"]
    assert re.match("## ⚠️ Green.*no pipeline has tested", render(alone))
    assert "1 passed as advice only" in described("", alone).text


def test_advice_is_counted_apart_from_the_pipelines_that_built_the_branch():
    both = green(row("Linux", "passed"), WHEEL)
    assert re.match("## ✅ Ready.*1 pipeline passed.*1 more.*advice", render(both))
    for text in (render(both), described("", both).text):
        assert "2 passed (1 as advice only)" in text
        assert "passed (advice only)" in text
