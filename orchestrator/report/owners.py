"""Whose work is what, by the config. Nothing else can make the tool mention anybody."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from orchestrator.blocks.markdown import bullets, join
from orchestrator.blocks.text import Text, link, names, phrase, series_of
from orchestrator.config import Owners, OwnersConfig, name_matches
from orchestrator.errors import did_you_mean
from orchestrator.report.markers import digest, marker
from orchestrator.report.model import Assignment, Report
from orchestrator.upstream.op_names import names_op, parse_op_name

_NAMED = 12


def assign(rules: OwnersConfig, report: Report) -> tuple[Assignment, ...]:
    """An op that needs work or whose tests fail, and a pipeline that has failed for good."""
    found: list[Assignment] = []

    def give(owners: Iterable[str], kind: Literal["op", "pipeline"], name: str) -> None:
        found.extend(Assignment(owner=owner, kind=kind, name=name) for owner in owners)

    ops = report.work.ops
    for op in ops:
        if op.providers:
            give(owners_of_op(rules, op.label, op.providers), "op", op.label)
    labels = {op.name: op.label for op in ops}
    for group in report.unaccepted_groups:
        if not group.transient:
            for name in group.ops:
                label = labels.get(name, name)
                give(_op_owners(rules.ops, label), "op", label)
    for row in report.pipelines:
        if row.has_failed_for_good:
            give(owners_of_pipeline(rules, row.name), "pipeline", row.name)
    return tuple(dict.fromkeys(found))


def owners_of_op(rules: OwnersConfig, label: str, providers: Sequence[str]) -> list[str]:
    return [*_op_owners(rules.ops, label), *_owners(rules.providers, providers)]


def owners_of_pipeline(rules: OwnersConfig, name: str) -> list[str]:
    return _owners(rules.pipelines, [name])


class UnknownName(NamedTuple):
    table: str
    pattern: str
    name: str
    """The pattern, without an op's version and domain."""
    known: Sequence[str]

    @property
    def warning(self) -> str:
        hint = did_you_mean(self.name, self.known, 1)
        return f"'{self.pattern}' in [owners.{self.table}] matches nothing. {hint}".strip()


def unknown_names(
    rules: OwnersConfig, pipelines: Sequence[str], op_names: Sequence[str], providers: Sequence[str]
) -> Iterator[UnknownName]:
    """A misspelt name would leave its owner untold."""
    for table, known in (("ops", op_names), ("providers", providers), ("pipelines", pipelines)):
        for pattern in getattr(rules, table) if known else ():
            bare = parse_op_name(pattern, known).name if table == "ops" else pattern
            if not any(name_matches(bare, name) for name in known):
                yield UnknownName(table, pattern, bare, known)


def by_owner(assignments: Iterable[Assignment]) -> dict[str, Text]:
    """What each owner has, in words."""
    things: dict[str, dict[str, list[str]]] = {}
    for assignment in assignments:
        things.setdefault(assignment.owner, {}).setdefault(assignment.kind, []).append(assignment.name)
    return {owner: _described(by_kind) for owner, by_kind in things.items()}


def _described(names_by_kind: dict[str, list[str]]) -> Text:
    parts = []
    for kind, labels in names_by_kind.items():
        noun = kind if len(labels) == 1 else f"{kind}s"
        parts.append(phrase("the {} {}", noun, names(labels, _NAMED)))
    return series_of(parts)


def key_of(assignment: Assignment) -> str:
    return digest(assignment.owner.casefold(), assignment.kind, assignment.name)


def notice(release: str, new: Sequence[Assignment], url: str) -> str:
    return join(
        [
            bullets(f"{owner}: {things}" for owner, things in by_owner(new).items()),
            f"By the config, these are yours. {link('The report', url)} says what each needs.",
            marker("owners", release, told=",".join(map(key_of, new))),
        ]
    )


def _op_owners(rules: Owners, label: str) -> list[str]:
    spellings = [pattern for pattern in rules if names_op(pattern, label)]
    return _owners(rules, [parse_op_name(label).name, label, *spellings])


def _owners(rules: Owners, candidates: Sequence[str]) -> list[str]:
    matching = (
        owners for pattern, owners in rules.items() if any(name_matches(pattern, name) for name in candidates)
    )
    return [owner for owners in matching for owner in owners]
