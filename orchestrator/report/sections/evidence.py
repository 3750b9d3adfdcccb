"""What others report on the commit, and the evidence for each thing that the merge expects."""

from orchestrator.blocks.model import Section, Table
from orchestrator.blocks.text import code, link, phrase, prose
from orchestrator.blocks.view import Priority
from orchestrator.report.checks import Check
from orchestrator.report.page import Page
from orchestrator.report.readiness import Expectation, expectations, in_short
from orchestrator.words import counted


def checks(page: Page) -> Section:
    unpassed = [check for check in page.report.checks if check.is_open]
    others = [check for check in page.report.checks if not check.is_open]
    shown = _table(*page.view.take(others, Priority.DONE, "passed check"))
    return Section(
        "Checks",
        [
            _table(*page.view.take(unpassed, Priority.PIPELINES, "check")),
            Section(f"{counted(len(others), 'check')} passed or skipped", [shown], folded=True),
        ],
    )


def _table(*checks: Check) -> Table:
    rows = [
        (link(code(check.name), check.url or ""), check.outcome, "yes" if check.required else "")
        for check in checks
    ]
    return Table(("Check", "State", "Required"), rows)


def section(page: Page) -> Section:
    expected = page.view.take(expectations(page.report, page.ticks), Priority.PIPELINES, "line of evidence")
    table = Table(("Expected", "Evidence"), [(prose(row.expected), _evidence(row)) for row in expected])
    return Section("Evidence", [table], folded=True)


def _evidence(expectation: Expectation) -> str:
    if expectation.evidence:
        return prose(expectation.evidence, 400)
    return phrase("**Open:** {}.", prose(in_short(expectation.open), 400))
