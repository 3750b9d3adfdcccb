"""A compiler's enabled tests as blocks: the first things that a bump can turn red."""

from collections.abc import Iterator, Sequence

from orchestrator.blocks.model import Block, Bullets, Column, Section, Table
from orchestrator.blocks.text import code, names, phrase, prose
from orchestrator.blocks.view import Priority, View
from orchestrator.ops.model import EnabledTest, EnabledTests, OpsReport

_NAMED = 8


def enabled_test_blocks(report: OpsReport, tests: EnabledTests, view: View) -> Iterator[Block]:
    if not tests.compared:
        old, new = report.old.commit[:10], report.new.commit[:10]
        command = code(f"integrate testdata diff {old} {new} --onnx-python PATH")
        yield phrase(
            "The enabled tests were not compared, because onnx's tests could not be built. "
            "{} builds them with an onnx of yours.",
            command,
        )
        return
    if not tests.is_exact:
        yield "A change to an enabled test may not show: onnx's exact tests are not available."
    elif not tests.changed:
        yield f"None of the {tests.total:,} enabled tests changed."
    for change, title in (("removed", "that onnx removed"), ("changed", "that changed")):
        found = [test for test in tests.changed if test.change == change]
        rows = [
            (code(test.name), _places(test), prose(test.detail, 200))
            for test in view.take(found, Priority.WORK, "enabled test")
        ]
        table = Table(("Test", "Enabled at line", Column("What changed", "grouped")), rows)
        files = dict.fromkeys(at.path for test in found for at in test.enabled_at.values())
        where = [phrase("The lines are in {}.", names([*files]))] if rows else []
        yield Section(f"Enabled tests {title}", [*where, table], len(found))
    moved = [test for test in tests.changed if test.change == "new-opset"]
    yield Section("Enabled tests that moved to a new opset", [Bullets([*_by_opset(moved, view)])], len(moved))


def _places(test: EnabledTest) -> str:
    return ", ".join(f"{provider} {location.line}" for provider, location in test.enabled_at.items())


def _by_opset(tests: Sequence[EnabledTest], view: View) -> Iterator[str]:
    groups: dict[str, list[str]] = {}
    for test in tests:
        groups.setdefault(test.detail, []).append(test.name)
    for step, group in view.take(sorted(groups.items()), Priority.WORK, "test group"):
        yield phrase(
            "{} ({}): {}", step, str(len(group)), names(group, None if view.every_detail else _NAMED)
        )
