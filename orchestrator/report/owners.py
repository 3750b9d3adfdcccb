"""Whose work is what, by the config. Nothing else can make the tool mention anybody."""

from collections.abc import Iterable, Iterator, Sequence

from orchestrator.blocks.markdown import bullets, join
from orchestrator.blocks.text import link, names
from orchestrator.config import Owners, OwnersConfig, name_matches
from orchestrator.errors import did_you_mean
from orchestrator.pipelines.model import TO_BE_REQUEUED, RunState
from orchestrator.report.markers import digest, marker
from orchestrator.report.model import Assignment, Report
from orchestrator.upstream.op_names import names_op, parse_op_name
from orchestrator.words import series

_NAMED = 12


def assign(rules: OwnersConfig, report: Report) -> tuple[Assignment, ...]:
    """An op that needs work or whose tests fail, and a pipeline that has failed for good."""
    found: list[Assignment] = []
    ops = report.work.ops
    for op in ops:
        if op.providers:
            owners = [*_op_owners(rules.ops, op.label), *_owners(rules.providers, op.providers)]
            found += (Assignment(owner=owner, kind="op", name=op.label) for owner in owners)
    labels = {op.name: op.label for op in ops}
    for name in (name for group in report.failing_groups if not group.transient for name in group.ops):
        label = labels.get(name, name)
        found += (Assignment(owner=it, kind="op", name=label) for it in _op_owners(rules.ops, label))
    for row in report.pipelines_in(RunState.FAILED):
        owners = [] if row.note == TO_BE_REQUEUED else _owners(rules.pipelines, [row.name])
        found += (Assignment(owner=owner, kind="pipeline", name=row.name) for owner in owners)
    return tuple(dict.fromkeys(found))


def unknown_names(
    rules: OwnersConfig, report: Report, op_names: Sequence[str], providers: Sequence[str]
) -> Iterator[str]:
    """A misspelt name would leave its owner untold."""
    pipelines = [row.name for row in report.pipelines]
    for table, known in (("ops", op_names), ("providers", providers), ("pipelines", pipelines)):
        for pattern in getattr(rules, table) if known else ():
            bare = parse_op_name(pattern, known).name if table == "ops" else pattern
            if not any(name_matches(bare, name) for name in known):
                hint = did_you_mean(bare, known, 1)
                yield f"'{pattern}' in [owners.{table}] matches nothing. {hint}".strip()


def by_owner(assignments: Iterable[Assignment]) -> dict[str, str]:
    """Each owner's things, in Markdown."""
    things: dict[str, dict[str, list[str]]] = {}
    for it in assignments:
        things.setdefault(it.owner, {}).setdefault(it.kind, []).append(it.name)
    return {
        owner: series(
            [f"the {kind}{'s' if its[1:] else ''} {names(its, _NAMED)}" for kind, its in kinds.items()]
        )
        for owner, kinds in things.items()
    }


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
        owners for pattern, owners in rules.items() if any(name_matches(pattern, it) for it in candidates)
    )
    return [owner for owners in matching for owner in owners]
