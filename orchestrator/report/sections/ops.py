"""New and updated ops against the project's kernels."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from orchestrator.ops.model import Action, OpEntry, OpsReport, StaleList, Support
from orchestrator.report.markdown import bullets, code, count, folded, link, names, prose, series, table
from orchestrator.report.page import Page

_SUPPORT: dict[Support, str] = {
    "kernel": "kernel",
    "function": "function body",
    "missing": "**missing**",
    "not-needed": "not needed",
}
_LONGEST_OPEN_TABLE = 12


def render(page: Page) -> Iterator[str]:
    ops = page.report.ops
    yield "## Ops"
    yield _overview(ops)
    if page.detail.ops != 0:
        yield bullets([*_gaps(page), *_cautions(page)])
    shown = page.take(ops.ops, page.detail.ops, "op")
    for action in Action:
        rows = _table(ops, [op for op in shown if op.action is action], anchored=True)
        total = len(ops.needing(action))
        if action is Action.NONE or total > _LONGEST_OPEN_TABLE:
            yield folded(f"<b>{action.heading}</b> ({total:,})", rows)
        elif rows:
            yield f"**{action.heading}** ({total:,})"
            yield rows
    yield folded(
        f"{count(len(ops.optimizers), 'optimizer rule')} that the new versions no longer match",
        _stale_lists(page.extras(ops.optimizers, "optimizer rule")),
    )
    yield folded(
        f"{count(len(ops.backlog), 'gap')} from before this bump",
        _table(ops, page.extras(ops.backlog, "older gap"), anchored=False),
    )


def link_to_row(page: Page, name: str) -> str:
    """An op's name, as a link to its row if the page has one."""
    ops = page.report.ops
    if op := next((op for op in ops.ops[: page.detail.ops] if op.name == name), None):
        return f"[{code(op.label)}](#{_anchor(op)}) ({op.change})"
    return code(name) + (" (an older gap)" if any(op.name == name for op in ops.backlog) else "")


def _anchor(op: OpEntry) -> str:
    """GitHub puts this prefix before any name that lacks it, and does not mend the links."""
    return "user-content-op-" + re.sub(r"[^a-z0-9]+", "-", op.label.lower())[:80]


def _overview(ops: OpsReport) -> str:
    changes = Counter(op.change for op in ops.ops)
    kinds = series([f"{number:,} {change}" for change, number in changes.most_common()])
    sentences = [f"{count(len(ops.ops), 'op change')}: {kinds}." if ops.ops else "No op is new or updated."]
    steps = {f"{code(domain)} opset": step for domain, step in sorted(ops.opsets.items())}
    for name, step in (*steps.items(), ("IR version", ops.ir_version)):
        if step and step.old != step.new:
            sentences.append(f"{name} {step.old or 'none'} → {step.new or 'none'}.")
    if ops.new_data_types:
        sentences.append(f"New data types: {names(ops.new_data_types, 12)}.")
    return " ".join(sentences)


def _gaps(page: Page) -> Iterator[str]:
    """For the first provider, which the others fall back on."""
    ops, limit = page.report.ops, page.detail.ops
    for provider in ops.providers[:1]:
        lacking = [op for op in ops.ops if op.support.get(provider) in ("function", "missing")]
        if lacking:
            every = sorted({op.name for op in lacking})
            yield f"**No {prose(provider.upper())} kernel ({len(every):,}):** {names(every, limit)}."
        if functions := sorted({op.name for op in lacking if op.function}):
            yield f"**Of these, with a function body ({len(functions):,}):** {names(functions, limit)}."


def _cautions(page: Page) -> Iterator[str]:
    ops = page.report.ops
    yield from map(prose, page.extras(ops.warnings, "warning"))
    for gap in page.extras(ops.not_scanned, "warning"):
        yield f"{prose(gap.provider.upper())} was not scanned: {prose(gap.reason)}"
    for unknown in page.extras(ops.unknown_ops, "warning"):
        hint = f" Did it mean {code(unknown.suggestion)}?" if unknown.suggestion else ""
        yield f"{code(unknown.name)} at {code(str(unknown.location))} is no ONNX op.{hint}"


def _table(ops: OpsReport, entries: Sequence[OpEntry], *, anchored: bool) -> str:
    def row(op: OpEntry) -> list[str]:
        anchor = f'<a name="{_anchor(op)}"></a>' if anchored else ""
        limits = [note for coverage in op.coverage.values() for note in coverage.limitations]
        return [
            anchor + link(code(op.label), op.spec_url),
            prose(op.summary or op.change, 200) if anchored else "",
            *(_support(op, provider) for provider in ops.providers),
            prose(op.advice, 200),
            prose(" ".join(dict.fromkeys(limits)), 300),
        ]

    providers = [prose(provider.upper()) for provider in ops.providers]
    return table(("Op", "Change", *providers, "To do", "Limits"), map(row, entries))


def _support(op: OpEntry, provider: str) -> str:
    support, coverage = op.support.get(provider), op.coverage.get(provider)
    if support is None:
        return ""
    if coverage and coverage.state in ("imported", "behind"):
        return f"{_SUPPORT[support]} ({coverage.state})"
    if support == "kernel" and coverage and coverage.lacking_types:
        return "kernel, some types"
    return _SUPPORT[support]


def _stale_lists(lists: Sequence[StaleList]) -> str:
    rows = ([code(it.name), ", ".join(map(str, it.lacks)), code(str(it.location))] for it in lists)
    return table(("Op", "Lacks versions", "Where"), rows)
