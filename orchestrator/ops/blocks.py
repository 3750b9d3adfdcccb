"""The op report as blocks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from orchestrator.blocks.model import Block, Bullets, Column, Section, Table
from orchestrator.blocks.text import Text, anchored, code, lines, link, link_to_anchor, names, phrase, prose
from orchestrator.blocks.view import Priority, View
from orchestrator.ops import wording
from orchestrator.ops.enabled_blocks import enabled_test_blocks
from orchestrator.ops.model import Action, Coverage, OpEntry, OpsReport, StaleList
from orchestrator.upstream.type_names import types_by_variable

_LONGEST_OPEN_TABLE = 12
_NAMED = 20


def report_blocks(report: OpsReport, view: View) -> Iterator[Block]:
    yield " ".join(wording.release_facts(report))
    if report.project_kind != "compiler" and view.limits.get(Priority.WORK) != 0:
        yield Bullets([*_gaps(report)])
    late = [op for op in report.ops if op.in_released_opset]
    yield Section(
        "Added to an opset that is already released, which changes existing models",
        [_op_table(report, view.take(late, Priority.WORK, "op"), view)],
        len(late),
    )
    if report.enabled_tests:
        yield from enabled_test_blocks(report, report.enabled_tests, view)
    for action in Action:
        ops = [op for op in report.needing(action) if not op.in_released_opset]
        shown = view.take(ops, _priority(action), "op")
        title = wording.heading(action, report.project_kind) if report.providers else "What changed"
        folded = not view.every_detail and (action is Action.NONE or len(ops) > _LONGEST_OPEN_TABLE)
        again = [op for op in ops if action is Action.NONE and op.label in report.reregistered]
        others = [op for op in ops if op not in again]
        for heading, part in (("Registered again, as told under Kernels", again), (title, others)):
            table = _op_table(report, [op for op in shown if op in part], view)
            yield Section(heading, [table], len(part), folded=folded)
    if not view.every_detail:  # which has them in the tables
        yield from _registrations(report, view)
    yield _stale_lists("Optimizer lists that stop matching, silently", report.optimizers, view)
    yield _backlog(report, view)
    if view.every_detail:
        yield _stale_lists("Optimizer lists that lagged before", report.optimizer_backlog, view)
    if report.reworded_unchecked:
        why = (
            "onnx's test outputs could not be compared, so a new meaning would not show. Read the changes to"
        )
        listed = names(report.reworded, None if view.every_detail else _NAMED)
        yield Section("Reworded", [phrase("{} {}.", why, listed)], folded=not view.every_detail)
    elif view.every_detail:
        yield Section("Only reworded", [", ".join(report.reworded)])
    yield from scan_notes(report, view)


def link_to_row(report: OpsReport, view: View, name: str) -> Text:
    """An op's name, as a link to its row if that is shown."""
    for action in Action:
        for op in report.needing(action)[: view.limits.get(_priority(action))]:
            if op.name == name:
                return phrase("{} ({})", link_to_anchor(code(op.label), f"op-{op.label}"), op.change)
    if any(op.name == name for op in report.backlog):
        return phrase("{} (an older gap)", code(name))
    return code(name)


def scan_notes(report: OpsReport, view: View) -> Iterator[Block]:
    unknown = view.take(report.unknown_ops, Priority.WORK, "warning")
    typos = [f"{typo.location}: {wording.unknown_op(typo)}" for typo in unknown]
    yield Section("Misspelt op names", [Bullets(typos)])
    reasons = view.take(wording.not_scanned(report.not_scanned), Priority.BACKGROUND, "note")
    yield Section("Providers not scanned", [Bullets(reasons)], len(report.not_scanned), folded=True)


def remarks(coverage: Coverage, view: View) -> list[str]:
    notes = []
    if view.every_detail and coverage.lacking_types:
        notes.append(f"lacks {types_by_variable(coverage.lacking_types)}")
    if view.every_detail and coverage.levels:
        notes.append(f"on {', '.join(coverage.levels)}")
    if coverage.since_served:
        notes.append(coverage.since_served)
    notes += wording.about_body(coverage)
    notes += coverage.limitations
    notes += [f"to do: {todo}" for todo in coverage.todo]
    return notes


def _priority(action: Action) -> Priority:
    return Priority.DONE if action is Action.NONE else Priority.WORK


def _gaps(report: OpsReport) -> Iterator[str]:
    for provider in report.primary:
        lacking = [op for op in report.ops if op.support.get(provider) in ("function", "missing")]
        bodies = [op for op in lacking if op.support[provider] == "function"]
        no_kernel = (
            f"No {provider.upper()} kernel" if report.project_kind == "runtime" else f"Not in {provider}"
        )
        for title, ops in (
            (no_kernel, lacking),
            ("Of these, with a function body", [op for op in bodies if not op.coverage[provider].body_needs]),
            ("With a body that lacks a kernel", [op for op in bodies if op.coverage[provider].body_needs]),
        ):
            if every := sorted({op.name for op in ops}):
                yield phrase("**{} ({}):** {}.", title, f"{len(every):,}", names(every, _NAMED))


def _op_table(report: OpsReport, ops: Sequence[OpEntry], view: View) -> Table:
    """A provider has a column if it should serve every op, or has work among these."""
    shown = [
        name
        for name in report.providers
        if view.every_detail or name in report.primary or any(_has_work(op, name) for op in ops)
    ]
    noted: set[tuple[str, str]] = set()  # most notes are about the op, whatever its version
    rows = []
    for op in ops:
        notes = []
        for note in _notes(op, view):
            if view.every_detail or (op.name, note) not in noted:
                notes.append(note)
                noted.add((op.name, note))
        change = ("unchanged", "") if op in report.broken_functions else _change(op)
        support = [_support(op.coverage[name], name in report.primary) for name in shown]
        others = [name for name, how in op.support.items() if how == "kernel" and name not in shown]
        who = "" if op.action is Action.NONE else view.who(op.label)
        rows.append(
            [_label(op, view), *change, *support, ", ".join(others), prose(op.advice, 300), lines(notes), who]
        )
    first = ("Op", "Change", Column("What changed", "grouped"))
    last = ("Also served by", Column("To do", "grouped"), Column("Notes", "below"), "Who")
    return Table((*first, *shown, *last), rows)


def _label(op: OpEntry, view: View) -> str:
    name = op.label if view.every_detail else code(op.label)
    has_room_for_links = view.limits.get(Priority.BACKGROUND) != 0
    label = link(name, op.spec_url if has_room_for_links else "")
    return anchored(label, f"op-{op.label}") if op.name in view.linked else label


def _change(op: OpEntry) -> tuple[str, str]:
    """The kind of change, and its details."""
    if op.change == "new":
        return "new", ""
    if op.change == "updated" and op.types_only:
        return "types only", prose(op.summary, 300)
    return op.change, prose(op.summary, 300)


def _has_work(op: OpEntry, provider: str) -> bool:
    return op.coverage[provider].action is not Action.NONE


def _support(coverage: Coverage, is_primary: bool) -> str:
    label = wording.support_label(coverage)
    if coverage.support != "missing":
        return Text(label, label.removesuffix(" body only"))  # a terminal has little room
    if coverage.action is Action.NONE and not is_primary:
        return ""
    return phrase("**{}**", label if is_primary or coverage.state else "to do")


def _notes(op: OpEntry, view: View) -> Iterator[str]:
    said: set[str | None] = set()
    for provider, coverage in op.coverage.items():
        notes = remarks(coverage, view)
        is_in_the_advice = op.body_needs and coverage.body_needs == op.body_needs and not coverage.not_inlined
        is_said = coverage.not_inlined and coverage.not_inlined in said  # it is the same for every provider
        if is_in_the_advice or is_said:
            notes.remove(*wording.about_body(coverage))
        said.add(coverage.not_inlined)
        if coverage.mismatch and not view.every_detail:
            notes.append(phrase("the constraints are at {}", code(str(coverage.location))))
        if view.every_detail and coverage.location:
            where = phrase("{} at {}", coverage.registered or "", code(str(coverage.location)))
            notes = [phrase("; ".join(["{}"] * (len(notes) + 1)), where, *notes)]
        yield from (phrase("{}: {}", provider, prose(note, 300)) for note in notes)


def _registrations(report: OpsReport, view: View) -> Iterator[Block]:
    lacking = []
    for name in report.primary:
        for op in report.ops:
            if types := op.coverage[name].lacking_types:
                lacking.append((code(op.label), prose(f"{name} lacks {types_by_variable(types)}", 300)))
    table = Table(("Op", Column("Types", "grouped")), view.take(lacking, Priority.BACKGROUND, "type list"))
    yield Section("Types that the kernels lack", [table], folded=True)
    by_file: dict[str, dict[str, None]] = {}
    for name in report.providers:
        for op in report.ops:
            if (place := op.coverage[name].location) and _has_work(op, name):
                by_file.setdefault(place.path, {})[f"{op.name}:{place.line}"] = None
    rows = [(code(path), " ".join(places)) for path, places in by_file.items()]
    table = Table(("File", Column("Lines", "below")), view.take(rows, Priority.BACKGROUND, "kernel table"))
    yield Section("The newest registrations, as op:line", [table], folded=True)


def _stale_lists(title: str, lists: Sequence[StaleList], view: View) -> Section:
    seen = Counter[str]()
    rows = []
    for stale in view.take(lists, Priority.WORK, "optimizer list"):
        name = f"{stale.name} in {stale.location.path}"  # its owner is not kept by its line, which moves
        seen[name] += 1
        what = f"{stale.name} lists {_numbers(stale.versions)}, and lacks {_numbers(stale.lacks)}"
        rows.append((code(str(stale.location)), what, view.who(f"{name} {seen[name]}")))
    table = Table(("Where", Column("What", "below"), "Who"), rows)
    return Section(title, [table], len(lists), folded=not view.every_detail)


def _numbers(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers))


def _backlog(report: OpsReport, view: View) -> Section:
    if report.project_kind == "compiler" and report.old != report.new and not view.every_detail:
        hint = ["`integrate ops --markdown` lists them."] if report.backlog else []
        return Section("Gaps older than this bump", hint, len(report.backlog), folded=True)
    ops = view.take(report.backlog, Priority.BACKGROUND, "older gap")
    title, count = "Gaps older than this bump", len(report.backlog)
    if view.every_detail:
        return Section(title, [_op_table(report, ops, view)], count)
    return Section(title, list(_backlog_in_short(report, ops, view)), count, folded=True)


def _backlog_in_short(report: OpsReport, ops: Sequence[OpEntry], view: View) -> Iterator[Block]:
    gaps = {name: [op for op in ops if _has_work(op, name)] for name in report.providers}
    changed = {op.name for op in (*report.ops, *report.broken_functions)}  # their notes are shown above
    items: list[str] = []
    for name in report.primary:
        labelled = sorted((wording.support_label(op.coverage[name]), op.label) for op in gaps[name])
        for support, pairs in groupby(labelled, key=lambda pair: pair[0]):
            items.append(phrase("{}, {}: {}", name, support, names([label for _, label in pairs])))
        noted: dict[str, list[str]] = {}
        for op in (op for op in gaps[name] if op.name not in changed):
            for note in remarks(op.coverage[name], view):
                noted.setdefault(note, []).append(op.label)
        items += [f"{', '.join(labels)}: {note}" for note, labels in noted.items()]
    others = [f"{name} {len(gaps[name])}" for name in gaps if gaps[name] and name not in report.primary]
    if others:
        items.append(f"Others: {', '.join(others)}. `integrate ops --provider NAME` lists them.")
    if report.optimizer_backlog and view.limits.get(Priority.BACKGROUND) != 0:
        number = len(report.optimizer_backlog)
        items.append(f"Optimizer lists that lagged before: {number}. `integrate ops --markdown` names each.")
    yield Bullets(items)
