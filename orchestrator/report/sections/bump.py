"""What was bumped: the commits, files and patches, and what changed in onnx's test data."""

from collections.abc import Iterator

from orchestrator.bump.model import PatchOutcome
from orchestrator.report.markdown import bullets, code, folded, names, prose, series, table
from orchestrator.report.page import Page
from orchestrator.testdata.model import CHANGES
from orchestrator.words import counted


def render(page: Page) -> Iterator[str]:
    bump = page.report.bump
    yield "## What was bumped"
    yield (
        f"onnx moves from {prose(bump.old.version)} ({code(bump.old.commit[:10])}) to "
        f"{prose(bump.new.version)} ({code(bump.new.commit[:10])}), from {code(page.report.ref)}."
    )
    conflicts = page.work([it for it in bump.patches if it.status == "conflict"], "patch conflict")
    others = page.settled([it for it in bump.patches if it.status != "conflict"], "patch file")
    yield bullets([*map(_patch, [*conflicts, *others]), *map(prose, page.work(bump.notes, "note"))])
    changed = page.extras(bump.changed, "changed file")
    yield folded(counted(len(bump.changed), "changed file"), bullets(map(code, changed)))
    commits = page.extras(bump.picked_up, "onnx commit")
    yield folded(
        f"{counted(len(bump.picked_up), 'onnx commit')} picked up since the first bump",
        bullets(f"{code(it.commit[:10])} {prose(it.subject, 200)}" for it in commits),
    )
    misses = page.extras(bump.near_misses, "unchanged pin")
    yield folded(
        f"{counted(len(bump.near_misses), 'line')} resembling a pin, left alone",
        table(
            ("Where", "Line", "Why"),
            ([code(f"{it.path}:{it.line}"), code(it.text, 120), prose(it.reason, 200)] for it in misses),
        ),
    )
    yield from _test_data(page)


def _patch(patch: PatchOutcome) -> str:
    outcome = {"applies": "still applies", "rebased": "was rebased", "conflict": "**is in conflict**"}
    where = f" with {names(patch.conflicts, 8)}" if patch.conflicts else ""
    dropped = f" It no longer changes {names(patch.dropped, 8)}." if patch.dropped else ""
    return f"{code(patch.path)} {outcome[patch.status]}{where}.{dropped}"


def _test_data(page: Page) -> Iterator[str]:
    if (data := page.report.testdata) is None:
        return
    kinds = series([f"{data.counts[change]:,} {change}" for change in CHANGES if data.counts.get(change)])
    noise = f" In {counted(data.noise, 'case')} the tensors differ by rounding alone." if data.noise else ""
    changed = f"{data.changed:,} changed ({kinds})" if data.changed else "none changed"
    yield f"**Test data:** {counted(data.total, 'case')}, {changed}.{noise}"
    cases = page.extras(data.notable, "test case")
    yield folded(
        f"{counted(len(data.notable) + data.more_notable, 'test case')} whose change matters",
        table(
            ("Case", "Change", "What"),
            ([code(it.name), ", ".join(it.changes), prose(it.why, 200)] for it in cases),
        ),
        f"`integrate testdata diff` lists {data.more_notable:,} more." if cases and data.more_notable else "",
    )
