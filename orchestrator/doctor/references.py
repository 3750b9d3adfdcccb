"""Names in a playbook or config that stand for something else. A mistyped one would silently do nothing.

Only `doctor` refuses them, so that a stored file still opens for every other command.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import regex

from orchestrator.errors import UsageError, did_you_mean
from orchestrator.generate.rules import GenerateRules
from orchestrator.git import Snapshot
from orchestrator.integration.checks import Check, failed, warning
from orchestrator.playbook import Playbook, built_in_playbooks, load_playbook
from orchestrator.playbook.kernels import KernelRules
from orchestrator.playbook.loading import defined_names
from orchestrator.playbook.ops import OpsRules
from orchestrator.predict.rules import PredictRules
from orchestrator.project import Project
from orchestrator.report.owners import unknown_names
from orchestrator.runtime.providers import provider_names
from orchestrator.upstream.op_names import parse_op_name
from orchestrator.words import series

_MOST_NAMES = 12
_BRANCH_REF = re.compile(r"refs/(?:heads|remotes/[^/]+)/(.+)")
# The items that the tool puts on the checklist by itself. The last five go on with a path or a name.
_OWN_TODOS = re.compile(
    r"pins-await-release|pins-set-by-hand|trial-commit"
    r"|(?:requirement|move-pin|remove|reminders|deferred-skips)(?:-.+)?"
)


@dataclass(frozen=True)
class Reference:
    key: str
    name: str
    noun: str
    known: Collection[str]
    is_closed: bool = False
    """`known` is all there can be. Otherwise another onnx, checkout or machine may have more."""


def check_playbook(project: Project, lists: Collection[str]) -> list[Check]:
    """`lists` are those of the filter file."""
    if project.playbook_location is None:
        return []
    providers = _providers(project)
    # The built-in playbooks also name things of older checkouts. A copy or an extension keeps those names.
    shipped = {
        (reference.key, reference.name)
        for name in built_in_playbooks()
        for reference in _in_playbook(name, providers, lists)
    }
    references = _in_playbook(project.playbook_location, providers, lists)
    return _checks("Playbook", (ref for ref in references if (ref.key, ref.name) not in shipped))


def check_config(project: Project, pipelines: Sequence[str]) -> list[Check]:
    return _checks("Config", _in_config(project, pipelines))


def _checks(title: str, references: Iterable[Reference]) -> list[Check]:
    checks = []
    for reference in references:
        name, known = reference.name, reference.known
        if name in known:
            continue
        slips = [other for other in known if _is_a_slip(name, other)]
        hint = did_you_mean(name, slips or known, 1)
        message = f"{reference.key}: '{name}' is no known {reference.noun}."
        if slips or reference.is_closed:
            choices = f"Known: {series(sorted(known), _MOST_NAMES)}." if known else "Remove it."
            checks.append(failed(title, UsageError(message, hint or choices)))
        elif hint:
            checks.append(warning(title, message, hint))
    return checks


def _is_a_slip(typed: str, known: str) -> bool:
    """One wrong, missing or extra letter, or letters out of order. Another number is another name."""
    typed, known = typed.casefold(), known.casefold()
    if re.findall(r"\d+", typed) != re.findall(r"\d+", known) or abs(len(typed) - len(known)) > 1:
        return False
    return sorted(typed) == sorted(known) or bool(
        regex.fullmatch(f"(?:{regex.escape(known)}){{e<=1}}", typed)
    )


def _in_playbook(location: str, providers: Collection[str], lists: Collection[str]) -> Iterator[Reference]:
    playbook = load_playbook(location)
    yield from _todos(playbook, defined_names(location, "bump.todo"))
    yield from _ops(playbook)
    scanned = defined_names(location, "ops.provider")
    for name in playbook.table(KernelRules).providers:
        yield Reference("kernels.provider", name, "entry of [ops.provider]", scanned, is_closed=True)
    for name in playbook.table(OpsRules).discover.skip:
        yield Reference("ops.discover.skip", name, "provider", providers)
    rules = playbook.conformance
    for name in rules.provider:
        yield Reference("conformance.provider", name, "provider", providers)
    skip_lists = {
        "conformance.skip_lists": rules.skip_lists,
        "conformance.skip_lists_32_bit": rules.skip_lists_32_bit,
        **{f"conformance.provider.{name}.skip_lists": own.skip_lists for name, own in rules.provider.items()},
    }
    for key, names in skip_lists.items():
        for name in names:
            yield Reference(key, name, "list of the filter file", lists)


def _todos(playbook: Playbook, entries: set[str]) -> Iterator[Reference]:
    files = playbook.table(GenerateRules).files
    entries = entries | {follow_up.id for follow_up in playbook.table(KernelRules).follow_ups}
    for name, rule in files.items():
        if rule.todo:
            yield Reference(
                f"generate.file.{name}.todo", rule.todo, "entry of [bump.todo]", entries, is_closed=True
            )
    items = entries | {f"generate-{name}" for name in files}
    for failure in playbook.known_failures:
        todo = failure.todo
        # The report also takes the first words of an item's id for it.
        if todo and not _OWN_TODOS.fullmatch(todo) and not any(id_.startswith(f"{todo}-") for id_ in items):
            yield Reference(
                f"known_failure '{failure.name}', todo", todo, "checklist item", items, is_closed=True
            )


def _ops(playbook: Playbook) -> Iterator[Reference]:
    rules, attributes = playbook.table(OpsRules), _attributes_by_op()
    for name in rules.needs_no_kernel:
        yield Reference("ops.needs_no_kernel", _op_name(name), "op", attributes)
    for name in playbook.table(PredictRules).folded:
        yield Reference("predict.folded", _op_name(name), "op", attributes)
    for name in rules.schema_calls:
        yield Reference("ops.schema_calls", name, "domain", _domains())
    for name, provider in rules.providers.items():
        key = f"ops.provider.{name}.limit"
        for limit in provider.limits:
            op = _op_name(limit.op)
            yield Reference(key, op, "op", attributes)
            for attribute in filter(None, (limit.attribute, limit.unless)):
                yield Reference(key, attribute, f"attribute of {op}", attributes.get(op, ()))


def _in_config(project: Project, pipelines: Sequence[str]) -> Iterator[Reference]:
    config, providers = project.config, {*_providers(project), *project.playbook.conformance.provider}
    for unknown in unknown_names(config.owners, pipelines, [*_attributes_by_op()], [*providers]):
        noun = unknown.table.removesuffix("s")
        yield Reference(f"owners.{unknown.table}", unknown.name, noun, unknown.known)
    for pipeline in config.pipelines:
        if pipeline.provider:
            name = pipeline.provider.casefold().removesuffix("executionprovider")
            yield Reference(f"pipeline '{pipeline.name}', provider", name, "provider", providers)
    if config.base:
        found = filter(None, map(_BRANCH_REF.fullmatch, project.repository.refs().commits))
        yield Reference("base", config.base, "branch", {ref[1] for ref in found})


def _providers(project: Project) -> set[str]:
    return set(provider_names(project.playbook, Snapshot(project.repository, project.repository.head())))


def _op_name(typed: str) -> str:
    return parse_op_name(typed, _attributes_by_op()).name


@cache
def _attributes_by_op() -> dict[str, set[str]]:
    """Of the installed onnx, in all versions."""
    from onnx.defs import get_all_schemas_with_history

    attributes: dict[str, set[str]] = {}
    for schema in get_all_schemas_with_history():
        attributes.setdefault(schema.name, set()).update(schema.attributes)
    return attributes


def _domains() -> set[str]:
    from onnx.defs import get_all_schemas

    return {schema.domain or "ai.onnx" for schema in get_all_schemas()}
