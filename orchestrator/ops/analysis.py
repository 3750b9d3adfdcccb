"""Puts the op report together from onnx at two commits and one state of the checkout."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from packaging.version import Version

from orchestrator.git import Snapshot
from orchestrator.ops.bodies import BodyCheck
from orchestrator.ops.changed_tests import ChangedTests
from orchestrator.ops.enabled_tests import enabled_tests
from orchestrator.ops.inlining import Inliner, registered_domains
from orchestrator.ops.model import OpEntry, OpsReport, VersionStep
from orchestrator.ops.outputs import changed_outputs
from orchestrator.ops.providers import Providers, scan_providers
from orchestrator.ops.worklist import Worklist, most_urgent_first, old_gaps, stale_lists
from orchestrator.playbook import Playbook
from orchestrator.playbook.ops import OpsRules
from orchestrator.runtime.excerpt import from_commit
from orchestrator.runtime.second_pin import pin_disagreement
from orchestrator.runtime.version_lists import find_version_lists
from orchestrator.upstream.definitions import (
    REGENERATE_DOCS,
    Registered,
    StaleDocs,
    compare_docs,
    read_registered,
)
from orchestrator.upstream.functions import changed_bodies, read_bodies
from orchestrator.upstream.ir import read_irs
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.schema_diff import HiddenEdits, compare, diff_schemas, reworded
from orchestrator.upstream.schemas import (
    ML_CHANGELOG,
    ML_DOMAIN,
    SchemaKey,
    Schemas,
    missing_page,
    read_schemas,
    spec_url,
    with_older_functions,
)
from orchestrator.upstream.source import Upstream
from orchestrator.words import listing

Entries = tuple[OpEntry, ...]


@dataclass(frozen=True)
class Survey:
    """What was read, from which the op report, the whole table and a model's check are all made."""

    playbook: Playbook
    snapshot: Snapshot
    upstream: Upstream
    old: OnnxCommit
    new: OnnxCommit
    old_schemas: Schemas
    new_schemas: Schemas
    providers: Providers

    @cached_property
    def registered(self) -> set[Registered]:
        """The schemas that the new onnx's code registers."""
        return read_registered(self.upstream, self.new.commit)

    @cached_property
    def stale_docs(self) -> StaleDocs | None:
        """If there is one, `new_schemas` are not those of the new onnx."""
        return compare_docs(self.registered, self.new_schemas) if self.registered else None

    @cached_property
    def schemas_in_full(self) -> Schemas:
        """Slower than `new_schemas`, since it reads the docs of every earlier release."""
        return self.schemas_knowing(schema.key for schema in self.new_schemas)

    def schemas_knowing(self, wanted: Iterable[SchemaKey]) -> Schemas:
        """The new schemas, in which the wanted versions know whether they are functions."""
        known = {schema.key: schema.function for schema in self.old_schemas if schema.function is not None}
        return with_older_functions(
            self.upstream, self.new, self.new_schemas.knowing_functions(known), wanted
        )


def analyse_ops(
    playbook: Playbook,
    snapshot: Snapshot,
    upstream: Upstream,
    old: OnnxCommit,
    new: OnnxCommit,
    providers: Iterable[str] = (),
) -> OpsReport:
    """`providers` are the names to scan. With none, all are scanned."""
    checkout = from_commit(snapshot, playbook.table(OpsRules).globs)
    return report_on(take_survey(playbook, checkout, upstream, old, new, providers))


def take_survey(
    playbook: Playbook,
    snapshot: Snapshot,
    upstream: Upstream,
    old: OnnxCommit,
    new: OnnxCommit,
    providers: Iterable[str] = (),
) -> Survey:
    new_schemas = read_schemas(upstream, new.commit)
    old_schemas = new_schemas if old.commit == new.commit else read_schemas(upstream, old.commit)
    if ML_DOMAIN in old_schemas.opsets and ML_DOMAIN not in new_schemas.opsets:
        raise missing_page(ML_CHANGELOG, new.commit)
    rules = playbook.table(OpsRules)
    bodies = partial(read_bodies, upstream, new.commit)
    inliner = Inliner(new_schemas, bodies, registered_domains(snapshot, rules))
    scanned = scan_providers(snapshot, rules, old_schemas, new_schemas, providers, inliner)
    return Survey(playbook, snapshot, upstream, old, new, old_schemas, new_schemas, scanned)


def report_on(survey: Survey, before: Snapshot | None = None) -> OpsReport:
    """`before` is the checkout at which the old onnx was pinned, whose pins may disagree too."""
    old, new, providers = survey.old_schemas, survey.new_schemas, survey.providers
    rules = survey.playbook.table(OpsRules)
    tests = ChangedTests(survey.upstream, survey.old, survey.new)
    outputs = changed_outputs(tests, old, new)
    hidden = HiddenEdits(outputs.by_schema, changed_bodies(survey.upstream, *tests.commits))
    ops, broken_functions, backlog = _entries(survey, hidden)
    only_reworded = tuple(schema.label for schema in reworded(old, new, hidden))
    is_bump = survey.old.commit != survey.new.commit
    broken, lagging = stale_lists(find_version_lists(survey.snapshot, rules, new), old, new)
    old_ir, new_ir = read_irs(survey.upstream, survey.old.commit, survey.new.commit)
    return OpsReport(
        old=survey.old.bare,
        new=survey.new.bare,
        project_kind=rules.project_kind,
        enabled_tests=enabled_tests(survey.snapshot, rules, (*providers.registries,), tests)
        if is_bump
        else None,
        providers=tuple(providers.registries),
        primary=providers.primary,
        not_scanned=tuple(providers.not_scanned),
        stale_docs=survey.stale_docs,
        ops=ops,
        broken_functions=broken_functions,
        backlog=backlog,
        optimizers=tuple(broken),
        optimizer_backlog=tuple(lagging),
        opsets={
            domain: VersionStep(old=old.opsets.get(domain), new=top) for domain, top in new.opsets.items()
        },
        ir_version=VersionStep(old=old_ir.version, new=new_ir.version) if new_ir.version else None,
        new_data_types=tuple(
            name for name in new_ir.data_types if old_ir.data_types and name not in old_ir.data_types
        ),
        reworded=only_reworded,
        reworded_unchecked=bool(only_reworded) and not outputs.is_exact,
        unknown_ops=tuple(providers.unknown_ops),
        warnings=(*_warnings(survey, before), *providers.warnings),
    )


def _entries(survey: Survey, hidden: HiddenEdits) -> tuple[Entries, Entries, Entries]:
    """What the bump changes, the unchanged functions that it breaks, and the older gaps."""
    old = survey.old_schemas
    gaps = {schema.key for schema in old_gaps(old, survey.providers)}
    added = {schema.key for schema in survey.new_schemas.added_since(old)}
    new = _inheriting_functions(survey.schemas_knowing(gaps | added), added)
    changes = {change.key: change for change in diff_schemas(old, new, hidden)}
    in_released_opsets = _in_released_opsets(survey, added)
    worklist = Worklist(new, survey.providers, partial(spec_url, survey.upstream, survey.new.commit))
    ops, backlog = [], []
    for schema in new:
        if change := changes.get(schema.key):
            op = worklist.entry(schema, change, old.newest(*schema.key), is_old=False)
            ops.append(op.model_copy(update={"in_released_opset": schema.key in in_released_opsets}))
        elif schema.key in gaps:
            previous = new.newest(schema.domain, schema.name, schema.version - 1)
            backlog.append(worklist.entry(schema, compare(previous, schema), previous, is_old=True))
    bodies = BodyCheck(old, new, survey.providers, ops)
    ops = [bodies.of_change(op) for op in ops]
    backlog = [bodies.of_gap(gap) for gap in backlog]
    broken = [regression for gap in backlog if (regression := bodies.broken(gap))]
    return _by_urgency(ops), _by_urgency(broken), _by_urgency(backlog)


def _by_urgency(entries: Iterable[OpEntry]) -> Entries:
    return tuple(sorted(entries, key=most_urgent_first))


def _in_released_opsets(survey: Survey, added: set[SchemaKey]) -> set[SchemaKey]:
    """The new versions of old ops that change what a model at a released opset means."""
    old, pin = survey.old_schemas, survey.old
    late = {key for key in added if key.version <= old.opsets.get(key.domain, 0) and old.newest(*key)}
    # Until its release, a commit's newest opset is still being filled.
    unsure = {key for key in late if key.version == old.opsets[key.domain]}
    if not unsure or pin.tag == f"v{pin.final_version}":
        return late
    release = survey.upstream.repository.commit_of(f"refs/tags/v{pin.final_version}")
    if release is None or pin.final_version == survey.new.final_version:
        return late - unsure
    released = read_schemas(survey.upstream, release)
    return {key for key in late if released.get(*key) is None}


def _inheriting_functions(schemas: Schemas, added: set[SchemaKey]) -> Schemas:
    """A version that no release had as its newest is a function if those on both sides of it are."""
    flags = {}
    for key in added:
        known = [schema for schema in schemas.history(key.domain, key.name) if schema.function is not None]
        below = [schema.function for schema in known if schema.version < key.version]
        above = [schema.function for schema in known if schema.version > key.version]
        if below and above and below[-1] and above[0]:
            flags[key] = True
    return schemas.knowing_functions(flags)


def _warnings(survey: Survey, before: Snapshot | None) -> Iterator[str]:
    if survey.stale_docs:
        yield f"This report is incomplete, because {survey.stale_docs.describe()}. {REGENERATE_DOCS}"
    elif not survey.registered and read_registered(survey.upstream, survey.old.commit):
        yield (
            f"Could not check whether the docs of onnx {survey.new.label} list every op, because its "
            "operator_sets*.h is gone or in a new form. Upgrade integrate."
        )
    if disagreement := pin_disagreement(survey.playbook, survey.snapshot, survey.upstream):
        yield f"The pins disagree: {disagreement}. The build downloads the latter."
    if before and before.commit != survey.snapshot.commit:
        earlier = pin_disagreement(survey.playbook, before, survey.upstream)
        if earlier and earlier != disagreement:
            yield f"The pins disagreed before this bump: {earlier}. Try the latter as --from."
    if gone := [schema.label for schema in survey.old_schemas.added_since(survey.new_schemas)]:
        new = f"onnx {survey.new.label}"
        if Version(survey.new.version) < Version(survey.old.version):
            new += ", which is the older one,"
        yield f"{new} lacks {listing(gone, 5)}, which {survey.old.label} has."
