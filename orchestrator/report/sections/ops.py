"""New and updated ops against the project's kernels."""

import re
from collections.abc import Iterator, Sequence

from orchestrator.ops import wording
from orchestrator.ops.model import Action, Coverage, OpEntry, StaleList
from orchestrator.report.markdown import bullets, code, folded, link, names, prose, table
from orchestrator.report.page import Page
from orchestrator.words import counted

_LONGEST_OPEN_TABLE = 12
_NAMED = 20


def render(page: Page) -> Iterator[str]:
    ops = page.report.ops
    yield "## Ops"
    yield prose(" ".join(wording.release_facts(ops)).replace("->", "→"))
    warnings = [*ops.warnings, *(f"{it.location}: {wording.unknown_op(it)}" for it in ops.unknown_ops)]
    yield bullets([*_gaps(page), *map(prose, page.work(warnings, "warning"))])
    for action in Action:
        rows = _table(page, page.take(ops.needing(action), _limit(page, action), "op"))
        total, heading = len(ops.needing(action)), action.heading if ops.providers else "What changed"
        if action is Action.NONE or total > _LONGEST_OPEN_TABLE:
            yield folded(f"<b>{heading}</b> ({total:,})", rows)
        elif rows:
            yield f"**{heading}** ({total:,})"
            yield rows
    yield from _background(page)


def link_to_row(page: Page, name: str) -> str:
    """An op's name, as a link to its row if the page has one."""
    ops = page.report.ops
    shown = (op for action in Action for op in ops.needing(action)[: _limit(page, action)])
    if op := next((op for op in shown if op.name == name), None):
        return f"[{code(op.label)}](#{_anchor(op)}) ({op.change})"
    return code(name) + (" (an older gap)" if any(op.name == name for op in ops.backlog) else "")


def _limit(page: Page, action: Action) -> int | None:
    return page.detail.settled if action is Action.NONE else page.detail.work


def _anchor(op: OpEntry) -> str:
    """GitHub puts this prefix before any name that lacks it, and does not mend the links."""
    return "user-content-op-" + re.sub(r"[^a-z0-9]+", "-", op.label.lower())[:80]


def _gaps(page: Page) -> Iterator[str]:
    ops = page.report.ops
    for provider in ops.primary if page.detail.work != 0 else ():
        lacking = [op for op in ops.ops if op.support.get(provider) in ("function", "missing")]
        if every := sorted({op.name for op in lacking}):
            yield f"**No {prose(provider.upper())} kernel ({len(every):,}):** {names(every, _NAMED)}."
        if functions := sorted({op.name for op in lacking if op.function}):
            yield f"**Of these, with a function body ({len(functions):,}):** {names(functions, _NAMED)}."


def _table(page: Page, entries: Sequence[OpEntry]) -> str:
    """A column for each of a dozen providers would say "missing" a hundred times."""
    ops = page.report.ops
    failing = {name for group in page.report.groups for name in group.ops}

    def row(op: OpEntry) -> list[str]:
        others = [name for name, how in op.support.items() if how == "kernel" and name not in ops.primary]
        limits = [f"{name}: {' '.join(it.limitations)}" for name, it in op.coverage.items() if it.limitations]
        anchor = f'<a name="{_anchor(op)}"></a>' if op.name in failing else ""
        return [
            anchor + link(code(op.label), op.spec_url if page.detail.extras != 0 else ""),
            prose(op.summary.replace("->", "→") or op.change, 200),
            *(_standing(op.coverage.get(provider)) for provider in ops.primary),
            prose(", ".join(others)),
            prose(op.advice, 200),
            "<br>".join(prose(limit, 300) for limit in limits),
        ]

    primary = [prose(provider.upper()) for provider in ops.primary]
    return table(("Op", "Change", *primary, "Also served by", "To do", "Limits"), map(row, entries))


def _standing(coverage: Coverage | None) -> str:
    if coverage is None:
        return ""
    words = wording.standing(coverage)
    return f"**{words}**" if coverage.support == "missing" else words


def _background(page: Page) -> Iterator[str]:
    ops = page.report.ops
    registrations = [
        (op, provider, coverage)
        for op in ops.ops
        for provider, coverage in op.coverage.items()
        if coverage.location and (provider in ops.primary or coverage.action is not Action.NONE)
    ]
    yield folded(
        "Where they are registered, and the types that the kernels lack",
        table(
            ("Op", "Provider", "Versions", "Where", "Lacks"),
            (_registration(*found) for found in page.extras(registrations, "registration")),
        ),
    )
    yield folded(
        f"{counted(len(ops.optimizers), 'optimizer rule')} that the new versions no longer match",
        table(("Op", "Lacks", "Where"), map(_stale_list, page.work(ops.optimizers, "optimizer rule"))),
    )
    gaps = page.extras(ops.backlog, "older gap")
    yield folded(
        f"{counted(len(ops.backlog), 'gap')} from before this bump",
        table(("Op", "To do"), ([code(op.label), prose(op.advice, 200)] for op in gaps)),
    )
    yield folded(
        f"{counted(len(ops.not_scanned), 'provider')} not scanned",
        bullets(map(prose, page.extras(wording.not_scanned(ops.not_scanned), "note"))),
    )


def _registration(op: OpEntry, provider: str, coverage: Coverage) -> list[str]:
    return [
        code(op.label),
        prose(provider),
        prose(coverage.registered or ""),
        code(str(coverage.location)),
        prose(wording.types_by_variable(coverage.lacking_types or {}), 300),
    ]


def _stale_list(stale: StaleList) -> list[str]:
    return [code(stale.name), ", ".join(map(str, stale.lacks)), code(str(stale.location))]
