"""Plans the commit that defers ops, and the one that takes a deferral back."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from orchestrator.branch.deferrals import Deferral, deferrals_on, deferring_message, undoing_message
from orchestrator.conformance.filter_edits import with_exact_skips
from orchestrator.conformance.jsonc import Jsonc
from orchestrator.defer.model import DeferSummary
from orchestrator.defer.skips import comment_for, deferred_skips
from orchestrator.defer.step import summary_of, waiting_providers, with_dependants
from orchestrator.errors import UsageError
from orchestrator.git.changeset import Changeset
from orchestrator.ops.model import Action, OpsReport
from orchestrator.ops.step import STEP as OPS
from orchestrator.predict.node_tests import Gap, NodeTests
from orchestrator.steps.protocol import Context
from orchestrator.upstream.op_names import versions_named
from orchestrator.upstream.schemas import Schema, Schemas, read_schemas
from orchestrator.words import listing


@dataclass(frozen=True)
class DeferPlan:
    changeset: Changeset
    """Without a message, there is nothing to commit. With one, it is committed even if no file changes."""
    labels: Sequence[str]
    summary: DeferSummary
    """Of the named ops, as they will stand."""
    skipped: Sequence[str] = ()
    unskipped: Sequence[str] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Planner:
    context: Context
    tests: NodeTests

    def defer(self, reasons: Mapping[str, str]) -> DeferPlan:
        """`reasons` are by the op's name, as it was typed."""
        # A wrong name is reported before the slow search for gaps.
        named = [(versions_named(name, self._schemas), why) for name, why in reasons.items()]
        gaps = self._gaps(self.tests.filters)
        current = {op.label: op for op in self._current}
        chosen: dict[str, Deferral] = {}
        for versions, why in named:
            for schema in self._needing_work(versions, gaps):
                chosen[schema.label] = current.get(schema.label) or self._deferral(schema, why, gaps)
        deferred = {*current, *chosen}
        chosen = {label: with_dependants(op, deferred, self._ops) for label, op in chosen.items()}
        filters, skipped = self._with_skips(self.tests.filters, gaps, [*chosen.values()])
        # A deferral is recorded again only with new skips, or if it has become a regression.
        recorded = [
            op
            for label, op in chosen.items()
            if skipped or label not in current or op.regression != current[label].regression
        ]
        message = self._deferring_message(recorded, len(skipped)) if recorded else ""
        after = summary_of([*(current | chosen).values()], self._ops, self.tests, filters)
        notes = [
            f"{label} keeps the reason that it has. To change that, undo it first."
            for label, op in chosen.items()
            if op.why not in reasons.values()
        ]
        if self.tests.filter_file and (reason := self.tests.why_unknown()):
            notes.append(f"No skips could be written: {reason}.")
        elif self.tests.filter_file and self.tests.data.is_substitute:
            notes.append(
                "Skips may be missing, since the node tests are not exactly this commit's. "
                "Defer again once `integrate REF` has the exact ones."
            )
        summary = DeferSummary(deferred=tuple(op for op in after.deferred if op.label in chosen))
        return DeferPlan(self._changeset(message, filters), [*chosen], summary, skipped, notes=notes)

    def undo(self, names: Sequence[str]) -> DeferPlan:
        rules, filters = self.tests.playbook.conformance, self.tests.filters
        skips = list(deferred_skips(filters, rules))
        known = {op.label for op in self._recorded}.union(*(skip.labels for skip in skips))
        labels, notes = set(), []
        for versions in (versions_named(name, self._schemas) for name in names):
            if found := known & {schema.label for schema in versions}:
                labels |= found
            else:
                notes.append(f"{versions[-1].label} is not deferred.")
        going = [skip for skip in skips if skip.labels & labels]
        freed = {skip.test for skip in going}
        if filters and going:
            filters = filters.without([skip.entry for skip in going])
        # A test that also needs another deferred op stays skipped, in that op's name.
        others = [op for op in self._current if op.label not in labels]
        gaps = self._gaps(filters, freed) if freed and others else {}
        filters, kept = self._with_skips(filters, gaps, others)
        unskipped = sorted(freed.difference(kept))
        release, onnx = self.context.branch.release, self.context.new
        message = undoing_message(sorted(labels), len(unskipped), release, onnx) if labels else ""
        return DeferPlan(
            self._changeset(message, filters), sorted(labels), DeferSummary(), (), unskipped, notes
        )

    def _deferring_message(self, deferrals: Sequence[Deferral], skips: int) -> str:
        labels = {label for op in deferrals for label in (op.label, *op.also_stops)}
        regressions = [op.label for op in self._ops.needing(Action.REGRESSION) if op.label in labels]
        release, onnx = self.context.branch.release, self.context.new
        return deferring_message(deferrals, regressions, skips, release, onnx)

    @cached_property
    def _schemas(self) -> Schemas:
        return read_schemas(self.tests.upstream, self.context.new.commit)

    @cached_property
    def _ops(self) -> OpsReport:
        return OPS.summarise(self.context, self.tests.tree)

    @cached_property
    def _recorded(self) -> list[Deferral]:
        return deferrals_on(self.context.branch, self.tests.tree.commit)

    @cached_property
    def _current(self) -> list[Deferral]:
        labels = {op.label for op in summary_of(self._recorded, self._ops, self.tests).deferred}
        return [op for op in self._recorded if op.label in labels]

    def _gaps(self, filters: Jsonc | None, among: Set[str] | None = None) -> dict[str, list[Gap]]:
        if self.tests.why_unknown():
            return {}
        return self.tests.gaps(
            test for test in self.tests.run_under(filters) if among is None or test in among
        )

    def _needing_work(self, versions: Sequence[Schema], gaps: Mapping[str, Sequence[Gap]]) -> list[Schema]:
        """The versions that this bump leaves open. If there are none, the ones that were open before."""
        changed = (*self._ops.ops, *self._ops.broken_functions)
        pressing = {op.label for op in changed if op.action is not Action.NONE}
        pressing |= _labels_in(chain.from_iterable(gaps.values()))
        pressing |= {op.label for op in self._current} | {op.label for op in self._ops.optimizers}
        older = {op.label for op in self._ops.backlog if op.action is not Action.NONE}
        for labels in (pressing, older):
            if found := [schema for schema in versions if schema.label in labels]:
                return found
        every = self._schemas.history(versions[0].domain, versions[0].name)
        others = [schema.label for schema in every if schema.label in pressing | older]
        raise UsageError(
            f"{versions[-1].label} needs nothing, so there is nothing to defer.",
            f"Did you mean {listing(others)}?" if others else "`integrate ops` lists the ops that need work.",
        )

    def _deferral(self, schema: Schema, why: str, gaps: Mapping[str, Sequence[Gap]]) -> Deferral:
        entry = self._ops.by_label().get(schema.label)
        providers = waiting_providers(self._ops, entry)
        fails_tests = schema.label in _labels_in(chain.from_iterable(gaps.values()))
        if fails_tests and not {*providers} & {*self._ops.primary}:
            providers = ()  # it waits for the kernel that the tests need, not for another provider's
        return Deferral(
            **schema.key._asdict(),
            providers=providers,
            optimizers=not (providers or fails_tests),
            regression=bool(entry and entry.action is Action.REGRESSION),
            why=why,
        )

    def _with_skips(
        self, filters: Jsonc | None, gaps: Mapping[str, Sequence[Gap]], deferrals: Sequence[Deferral]
    ) -> tuple[Jsonc | None, list[str]]:
        comments = {}
        for test in sorted(gaps):
            lacking = _labels_in(gaps[test])
            if needed := [op for op in deferrals if op.label in lacking]:
                comments[test] = comment_for(needed, self.context.branch.release)
        if filters and self.tests.filter_file and comments:
            rules, newline = self.tests.playbook.conformance, self.tests.filter_file.newline
            filters = with_exact_skips(filters, rules, comments, newline)
        return filters, list(comments)

    def _changeset(self, message: str, filters: Jsonc | None) -> Changeset:
        saved = self.tests.filter_file
        files = {}
        if filters and saved and filters.text != saved.text:
            files[filters.path] = saved.encode(filters.text)
        return Changeset(self.tests.tree, message, files)


def _labels_in(gaps: Iterable[Gap]) -> set[str]:
    return {label for gap in gaps for label in gap.labels}
