"""Chooses the tests of each experiment, restamps them for the checkout's kernel, and sorts the outcomes."""

from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from orchestrator.conformance.coverage import ops_under_test
from orchestrator.conformance.released import Outcome, ReleasedRuntime, Trial
from orchestrator.conformance.restamping import Restamped, restamp
from orchestrator.conformance.suite import Suite, plain_form
from orchestrator.git import Snapshot
from orchestrator.kernels.evidence import Experiment
from orchestrator.playbook.ops import OpsRules
from orchestrator.project import Project
from orchestrator.runtime.tables import Kernel, read_tables
from orchestrator.upstream.cases.loading import find_tests
from orchestrator.upstream.cases.tree import DataTree
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.schema_diff import means_the_same
from orchestrator.upstream.schemas import Schema, SchemaKey, Schemas, read_schemas
from orchestrator.words import clip


@dataclass(frozen=True)
class _Setup:
    label: str
    tests: Sequence[Restamped]
    means_the_same: bool
    """The new version only adds types, so each test that the old kernel takes is one of the old version."""


@dataclass(frozen=True)
class OldKernels:
    project: Project
    tree: Snapshot
    old: OnnxCommit
    new: OnnxCommit
    runtime: ReleasedRuntime

    def try_on(self, data: DataTree, labels: Collection[str]) -> dict[str, Experiment]:
        """A label is left out if it has no test to try. All others share one worker."""
        suite = Suite(data)
        plain = [name for name in suite.names if plain_form(name) == name]
        about = ops_under_test(data, plain, self._new_schemas, ())
        wanted = (schema for schema in self._new_schemas if schema.label in labels)
        setups = [setup for schema in wanted if (setup := self._set_up(schema, suite, about)) and setup.tests]
        results = iter(self.runtime.try_all([test for setup in setups for test in setup.tests]))
        trials: dict[str, dict[str, Trial]] = {}
        failed: dict[str, set[str]] = {}
        for setup in setups:
            trials[setup.label] = {form.test.name: next(results) for form in setup.tests}
            failed[setup.label] = {name for name, trial in trials[setup.label].items() if trial.has_failed}
        in_doubt = set().union(*(failed[setup.label] for setup in setups if not setup.means_the_same))
        failed_before = self._failing_in_the_old_onnx(in_doubt)
        experiments = {}
        for setup in setups:
            old_faults = failed[setup.label] if setup.means_the_same else failed[setup.label] & failed_before
            experiment = self._experiment(setup.label, trials[setup.label], old_faults)
            experiments[setup.label] = experiment.model_copy(update={"is_substitute": data.is_substitute})
        return experiments

    @cached_property
    def _old_schemas(self) -> Schemas:
        return read_schemas(self.project.upstream, self.old.commit)

    @cached_property
    def _new_schemas(self) -> Schemas:
        return read_schemas(self.project.upstream, self.new.commit)

    @cached_property
    def _kernels(self) -> Sequence[Kernel]:
        rules = self.project.playbook.table(OpsRules)
        provider = rules.providers.get(rules.fallback_provider or "")
        table = read_tables(self.tree, provider, rules.domains) if provider else None
        return table.kernels if table else ()

    def _set_up(self, subject: Schema, suite: Suite, about: Mapping[str, Set[SchemaKey]]) -> _Setup | None:
        written_for = self._written_for(subject)
        if written_for is None:
            return None
        last_opset = self._old_schemas.last_opset(written_for)

        def stand_in(schema: Schema) -> Schema | None:
            if (schema.domain, schema.name) == (subject.domain, subject.name):
                return written_for
            opset = min(schema.version, last_opset) if schema.domain == subject.domain else schema.version
            return self._old_schemas.newest(schema.domain, schema.name, opset)

        # onnx moves an op's tests on to its newest version, so a version that has none takes later ones.
        for tested in self._new_schemas.history(subject.domain, subject.name):
            names = [name for name, ops in about.items() if tested.key in ops]
            if names and tested.version >= subject.version:
                tests = (restamp(test, self._new_schemas, stand_in) for test in suite.tests(names))
                return _Setup(subject.label, [*filter(None, tests)], means_the_same(written_for, tested))
        return None

    def _written_for(self, schema: Schema) -> Schema | None:
        """The old onnx's last earlier version that the checkout has a kernel for, or else its last."""
        op = schema.domain, schema.name
        earlier = [old for old in self._old_schemas.history(*op) if old.version < schema.version]
        kernels = [kernel for kernel in self._kernels if (kernel.domain, kernel.name) == op]
        served = [old for old in earlier if any(kernel.serves(old.version) for kernel in kernels)]
        return (served or earlier)[-1] if earlier else None

    def _failing_in_the_old_onnx(self, names: Set[str]) -> set[str]:
        """Those that the old onnx has too, and that fail in that form as well."""
        # With one onnx on both sides, as for a backlog, the old form is the very test that failed.
        has_old_forms = names and self.old.commit != self.new.commit
        data = find_tests(self.project.upstream, self.old) if has_old_forms else None
        if not isinstance(data, DataTree):
            return set()
        suite = Suite(data)
        old_forms = suite.tests(sorted(names & {*suite.names}))
        tests = [form for test in old_forms if (form := restamp(test, self._old_schemas, lambda own: own))]
        trials = zip(tests, self.runtime.try_all(tests), strict=True)
        return {form.test.name for form, trial in trials if trial.has_failed}

    def _experiment(self, label: str, trials: Mapping[str, Trial], old_faults: Set[str]) -> Experiment:
        by_outcome: dict[Outcome, list[str]] = {outcome: [] for outcome in Outcome}
        for name, trial in trials.items():
            by_outcome[Outcome.NO_EVIDENCE if name in old_faults else trial.outcome].append(name)
        against = [*by_outcome[Outcome.WRONG_VALUES], *by_outcome[Outcome.REFUSED]]
        return Experiment(
            label=label,
            runtime_version=self.runtime.version,
            newer_than=self.runtime.checkout_version if (self.runtime.releases_ahead or 0) > 0 else None,
            same=tuple(by_outcome[Outcome.SAME]),
            wrong_values=tuple(by_outcome[Outcome.WRONG_VALUES]),
            refused=tuple(by_outcome[Outcome.REFUSED]),
            new_type=tuple(by_outcome[Outcome.NEW_TYPE]),
            no_evidence=tuple(by_outcome[Outcome.NO_EVIDENCE]),
            old_faults=tuple(sorted(old_faults)),
            first_failure=clip(trials[against[0]].reason, 160) if against else "",
        )
