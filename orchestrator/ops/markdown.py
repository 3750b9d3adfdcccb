"""The op report, the whole table and a model's check as Markdown, for a wiki page or a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from orchestrator.ops import wording
from orchestrator.ops.catalogue import Catalogue, CatalogueRow, describe_row
from orchestrator.ops.model import Action, Coverage, OpEntry, OpsReport, StaleList
from orchestrator.ops.model_report import ModelReport
from orchestrator.redaction import printable


def report_markdown(report: OpsReport) -> str:
    return _document(_report(report))


def catalogue_markdown(report: OpsReport, catalogue: Catalogue) -> str:
    return _document(_catalogue(report, catalogue))


def model_markdown(report: OpsReport, model: ModelReport) -> str:
    return _document(_model(report, model))


def _document(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def _report(report: OpsReport) -> Iterator[str]:
    yield f"# Ops from onnx {_text(report.old.label)} to {_text(report.new.label)}"
    yield _text(" ".join(wording.release_facts(report)))
    yield from _warnings(report)
    for action in Action:
        if ops := report.needing(action):
            yield f"## {action.heading if report.providers else 'What changed'} ({len(ops)})"
            yield _op_table(report, ops)
    yield from _stale_lists("Optimizer lists that stop matching", report.optimizers)
    if report.backlog:
        yield f"## Backlog: gaps older than this bump ({len(report.backlog)})"
        yield _op_table(report, report.backlog)
    yield from _stale_lists("Optimizer lists that lagged before", report.optimizer_backlog)
    if report.reworded:
        yield "## Only reworded"
        yield _text(", ".join(report.reworded))
    yield from _closing(report)


def _warnings(report: OpsReport) -> Iterator[str]:
    return (f"> **Warning:** {_text(warning)}" for warning in report.warnings)


def _closing(report: OpsReport) -> Iterator[str]:
    if report.unknown_ops:
        yield "## Misspelt op names"
        yield _bullets(f"{unknown.location}: {wording.unknown_op(unknown)}" for unknown in report.unknown_ops)
    if report.not_scanned:
        yield "## Not scanned"
        yield _bullets(wording.not_scanned(report.not_scanned))


def _op_table(report: OpsReport, ops: Sequence[OpEntry]) -> str:
    def row(op: OpEntry) -> list[str]:
        kind = op.change + (", types only" if op.types_only else "") + (", function" if op.function else "")
        cells = [f"[{_text(op.label)}]({op.spec_url})", kind, _text(op.summary)]
        return [*cells, *map(_standing, op.coverage.values()), _details(op)] if report.providers else cells

    header = ["Op", "Change", "What changed", *([*report.providers, "To do"] if report.providers else [])]
    return _table(header, map(row, ops))


def _standing(coverage: Coverage) -> str:
    words = wording.standing(coverage)
    return words if coverage.action is Action.NONE else f"**{words}**"


def _details(op: OpEntry) -> str:
    lines = [_text(op.advice)] if op.advice else []
    for provider, coverage in op.coverage.items():
        if notes := [*_registration(coverage), *_notes(coverage)]:
            lines.append(f"{_text(provider)}: {'; '.join(notes)}")
    return "<br>".join(lines)


def _registration(coverage: Coverage) -> list[str]:
    if coverage.location is None:
        return []
    return [f"{_text(coverage.registered or '')} at {_code(str(coverage.location))}"]


def _notes(coverage: Coverage) -> list[str]:
    lacking = coverage.lacking_types
    return [
        *([_text(f"lacks {wording.types_by_variable(lacking)}")] if lacking else []),
        *([_text(f"on {', '.join(coverage.levels)}")] if coverage.levels else []),
        *map(_prose, coverage.limitations),
        *(f"to do: {_prose(todo)}" for todo in coverage.todo),
    ]


def _stale_lists(heading: str, lists: Sequence[StaleList]) -> Iterator[str]:
    if lists:
        yield f"## {heading} ({len(lists)})"
        rows = (
            [_code(str(stale.location)), _text(stale.name), _numbers(stale.versions), _numbers(stale.lacks)]
            for stale in lists
        )
        yield _table(["Where", "Op", "Lists", "Lacks"], rows)


def _numbers(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, numbers))


def _catalogue(report: OpsReport, catalogue: Catalogue) -> Iterator[str]:
    yield f"# Supported ops with onnx {_text(report.new.label)}"
    yield from _warnings(report)
    for provider, rows in catalogue.items():
        yield f"## {_text(provider)}"
        for domain, in_domain in groupby(rows, key=lambda row: row.domain):
            yield f"### {_text(domain)}, up to opset {report.opsets[domain].new}"
            yield _table(["Op", "Supported at model opsets", "Limitations"], map(_catalogue_row, in_domain))
    yield from _closing(report)


def _catalogue_row(row: CatalogueRow) -> list[str]:
    return [f"[{_text(row.name)}]({row.spec_url})", describe_row(row), "<br>".join(_notes(row.coverage))]


def _model(report: OpsReport, model: ModelReport) -> Iterator[str]:
    yield f"# {_text(model.file)} with onnx {_text(report.new.label)}"
    yield _text(model.verdict)
    yield _bullets(model.problems)
    yield from _warnings(report)
    if model.findings:
        rows = (
            [
                *map(_text, (finding.title, finding.provider, finding.explanation)),
                "<br>".join(map(_code, finding.nodes)),
            ]
            for finding in model.findings
        )
        yield _table(["Op", "Provider", "Why", "Nodes"], rows)
    yield from _closing(report)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[_text(title) for title in header], ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {_text(item)}" for item in items)


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _text(text: str) -> str:
    """Stays text. An underscore within a word is not markup, and a word joiner defuses a mention."""
    escaped = re.sub(r"[\\`*\[\]<|&~$#]|(?<![^\W_])_|_(?![^\W_])|^>", r"\\\g<0>", _one_line(text))
    return escaped.replace("@", "@&#8288;")


def _code(text: str) -> str:
    """For a table's cell."""
    return "`" + _one_line(text).replace("`", "'").replace("|", "\\|") + "`"


def _prose(text: str) -> str:
    """A comment from the project, in which only code spans keep their meaning."""
    pieces = re.split(r"`([^`]+)`", text)
    return "".join(
        _code(piece) if index % 2 else re.sub(r"\S+", lambda word: _text(word[0]), re.sub(r"\s+", " ", piece))
        for index, piece in enumerate(pieces)
    )
