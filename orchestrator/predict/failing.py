"""The node tests that have their kernels and still fail, found by running them on a released onnxruntime.

That is not the checkout's build. So a failure counts only if nothing shows that the two differ in its op.
"""

from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass
from functools import cached_property

from orchestrator.conformance.coverage import ops_under_test
from orchestrator.conformance.released import NoRuntimeError, Outcome, ReleasedRuntime, Trial
from orchestrator.conformance.restamping import Restamped, restamp
from orchestrator.conformance.suite import NodeTest, Suite
from orchestrator.git import Snapshot
from orchestrator.predict.kernel_code import with_edited_kernels
from orchestrator.predict.model import FailingTest
from orchestrator.predict.node_tests import NodeTests
from orchestrator.upstream.cases.diff import change_of
from orchestrator.upstream.cases.loading import find_tests
from orchestrator.upstream.cases.tree import DataTree
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.schema_diff import compare, means_the_same
from orchestrator.upstream.schemas import Schema, SchemaKey, Schemas, op_label, read_schemas
from orchestrator.upstream.trust import may_run
from orchestrator.words import clip

# The checkout's version is that of the next release, so the one before it is the nearest that exists.
_MOST_RELEASES_BEHIND = 1


def find_failing(
    tests: NodeTests, names: Collection[str], before: OnnxCommit, fork: Snapshot
) -> tuple[str | None, list[FailingTest]]:
    """The version of the runtime that was evidence, and the failures among `names`, which all load."""
    runtime = ReleasedRuntime.for_checkout(tests.tree, tests.playbook.conformance, tests.python)
    if not runtime.checkout_version or not may_run(tests.upstream, tests.onnx.commit, asked=False):
        return None, []
    old_data = find_tests(tests.upstream, before)
    if not isinstance(old_data, DataTree):
        return None, []
    old_schemas = read_schemas(tests.upstream, before.commit)
    try:
        return _Search(tests, runtime, Suite(old_data), old_schemas, fork).run(names)
    except NoRuntimeError:
        return None, []


@dataclass(frozen=True)
class _Search:
    tests: NodeTests
    runtime: ReleasedRuntime
    old_suite: Suite
    old_schemas: Schemas
    fork: Snapshot

    def run(self, names: Collection[str]) -> tuple[str | None, list[FailingTest]]:
        forms = {
            test.name: form for test in self._changed(names) if (form := self._as_the_checkout_runs(test))
        }
        trials = dict(zip(forms, self.runtime.try_all([*forms.values()]), strict=True))
        ahead = self.runtime.releases_ahead
        if ahead is None or ahead < -_MOST_RELEASES_BEHIND:
            return None, []
        failed = {name: forms[name] for name, trial in trials.items() if trial.is_certain}
        about = ops_under_test(self.tests.data, failed, self._schemas, ())
        subjects = {name: min(ops) for name, ops in about.items() if ops}
        if not subjects:
            return self.runtime.version, []
        release = self._tree_of_the_release() if ahead < 0 else self.fork
        doubted = self._failing_what_the_checkout_passes({key.name for key in subjects.values()}, names)
        keys = {key for form in failed.values() for key in form.ops}
        used = [schema for schema in self.old_schemas if schema.key in keys]
        doubted |= with_edited_kernels(self.tests.playbook, release or self.fork, self.tests.tree, used)
        if release is None:
            doubted |= {key.name for key in subjects.values() if self._only_adds_types(key)}
        failing = [
            self._failing(name, subject, trials[name])
            for name, subject in subjects.items()
            if doubted.isdisjoint(key.name for key in (subject, *failed[name].ops))
        ]
        return self.runtime.version, failing

    @cached_property
    def _suite(self) -> Suite:
        return Suite(self.tests.data)

    @property
    def _schemas(self) -> Schemas:
        return self.tests.survey.new_schemas

    def _changed(self, names: Collection[str]) -> Iterable[NodeTest]:
        """The new and changed tests. The project's pipelines have already run the others."""
        known = {*self.old_suite.names}.intersection(names)
        before = {test.name: test.files for test in self.old_suite.tests(known)}
        for test in self._suite.tests(names):
            change = change_of(test.name, before.get(test.name, {}), test.files)
            if change and change.changes != ("bytes-only",):
                yield test

    def _as_the_checkout_runs(self, test: NodeTest) -> Restamped | None:
        """The test itself if its op has a kernel. If not, the `_expanded` test with its function body."""
        forms = [test] if test.is_expanded else [test, *self._suite.counterparts_of(test)[:1]]
        return next(filter(None, (restamp(form, self._schemas, self._stand_in) for form in forms)), None)

    def _stand_in(self, schema: Schema) -> Schema | None:
        """The version that the checkout's kernel for this one was written for."""
        providers = self.tests.survey.providers
        if not providers.registries[providers.primary[0]].is_settled(schema):
            return None
        older = self.old_schemas.newest(*schema.key)
        # In a build, the kernel is handed the new version's defaults.
        if older is None or (older is not schema and compare(older, schema).attributes.changed):
            return None
        return older

    def _failing_what_the_checkout_passes(self, ops: Set[str], names: Collection[str]) -> set[str]:
        """The ops of which the runtime fails one of the old onnx's tests that the project runs."""
        run = [name for name in self.old_suite.names if name in names]
        about = ops_under_test(self.old_suite.tree, run, self.old_schemas, ())
        subjects = {name: key.name for name, keys in about.items() for key in keys if key.name in ops}
        forms = (restamp(test, self.old_schemas, lambda own: own) for test in self.old_suite.tests(subjects))
        controls = [form for form in forms if form]
        trials = zip(controls, self.runtime.try_all(controls), strict=True)
        return {subjects[form.test.name] for form, trial in trials if trial.is_certain}

    def _tree_of_the_release(self) -> Snapshot | None:
        """The checkout when the runtime's release branched off, which is when its version last moved on."""
        repository, path = self.fork.repository, self.tests.playbook.conformance.version_file
        moved = repository.list_commits("-1", self.fork.commit, paths=[path]) if path else []
        parent = repository.commit_of(f"{moved[0]}^") if moved else None
        return Snapshot(repository, parent) if parent else None

    def _only_adds_types(self, key: SchemaKey) -> bool:
        """A failure of such an op is an old fault, which the checkout may have fixed since the release."""
        older, schema = self.old_schemas.newest(*key), self._schemas.get(*key)
        return bool(older and schema and means_the_same(older, schema))

    def _failing(self, name: str, subject: SchemaKey, trial: Trial) -> FailingTest:
        return FailingTest(
            test=name,
            label=op_label(*subject),
            reason=f"on onnxruntime {self.runtime.version} it {clip(trial.reason, 160)}",
            is_wrong_value=trial.outcome is Outcome.WRONG_VALUES,
        )
