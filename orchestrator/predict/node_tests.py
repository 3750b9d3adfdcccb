"""onnx's node tests against the project's filters, and against the kernels that decide whether they load."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from orchestrator.conformance.filters import skipped_tests
from orchestrator.conformance.jsonc import Jsonc
from orchestrator.conformance.projectfiles import read_committed
from orchestrator.files import Document
from orchestrator.git import Snapshot
from orchestrator.ops.analysis import Survey, take_survey
from orchestrator.playbook import Playbook
from orchestrator.playbook.ops import OpsRules
from orchestrator.predict.rules import PredictRules
from orchestrator.runtime.excerpt import from_commit
from orchestrator.upstream.cases.loading import find_tests
from orchestrator.upstream.cases.tree import MODEL, NODE, DataTree, MissingTests
from orchestrator.upstream.op_names import names_op
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schema, op_label, read_schemas
from orchestrator.upstream.source import Upstream

if TYPE_CHECKING:
    from orchestrator.ops.model_check import ModelChecker


class Gap(NamedTuple):
    """A kernel that a test needs, and that is missing or does not match."""

    op: Schema
    reason: str
    """Why the test's own op cannot run."""
    through: str | None = None
    """The label of the test's own op, if it is that op's function body which needs the kernel."""

    @property
    def labels(self) -> set[str]:
        """The ops that cannot run without this kernel."""
        return {self.op.label, self.through or self.op.label}


@dataclass(frozen=True)
class NodeTests:
    playbook: Playbook
    tree: Snapshot
    upstream: Upstream
    onnx: OnnxCommit
    python: str | None = None
    """The interpreter whose onnxruntime tries the new and changed tests. Default: the tool's own."""

    @cached_property
    def filter_file(self) -> Document | None:
        rules = self.playbook.conformance
        return read_committed(self.tree, rules.filters) if rules.skip_lists else None

    @cached_property
    def filters(self) -> Jsonc | None:
        path = self.playbook.conformance.filters
        return Jsonc(path, self.filter_file.text) if path and self.filter_file else None

    @cached_property
    def data(self) -> DataTree:
        """Only if `why_unknown` gives no reason."""
        assert isinstance(self._found, DataTree)
        return self._found

    @cached_property
    def _found(self) -> DataTree | MissingTests:
        return find_tests(self.upstream, self.onnx)

    @cached_property
    def names(self) -> list[str]:
        paths = (path for path in self.data.files if path.startswith(NODE) and path.endswith(f"/{MODEL}"))
        return sorted(path.split("/")[1] for path in paths if path.count("/") == 2)

    @cached_property
    def survey(self) -> Survey:
        rules = self.playbook.table(OpsRules)
        providers = [rules.fallback_provider] if rules.fallback_provider else []
        checkout = from_commit(self.tree, rules.globs)
        return take_survey(self.playbook, checkout, self.upstream, self.onnx, self.onnx, providers)

    def why_unknown(self) -> str | None:
        """Why it cannot be told which tests fail, as a clause."""
        if not self.playbook.conformance.filters:
            return "the playbook names no file of test filters"
        if self.filter_file is None:
            return "the project has no file of test filters that says which of them it runs"
        if isinstance(self._found, MissingTests):
            return f"the node tests of onnx {self.onnx.label} could not be built"
        if not self.names:
            return f"onnx {self.onnx.label} has no node tests"
        if self.survey.stale_docs:
            return self.survey.stale_docs.describe(most=4)
        if self.survey.providers.fallback is None:
            return "no provider was scanned that decides whether a model loads"
        return None

    def run_under(self, filters: Jsonc | None) -> list[str]:
        """Those that a 64-bit build runs on the CPU."""
        opset = self.survey.new_schemas.opsets[DEFAULT_DOMAIN]
        skipped = skipped_tests(self.playbook.conformance, filters, self.names, 64, lambda: opset)
        return [name for name in self.names if name not in skipped]

    def uncovered(self, run: Iterable[str], before: OnnxCommit) -> list[str]:
        """Labels of the ops that changed since `before`, and that none of these tests is about."""
        from orchestrator.conformance.coverage import changed_ops, ops_under_test  # it imports onnx

        schemas = self.survey.new_schemas
        changed = changed_ops(read_schemas(self.upstream, before.commit), schemas)
        covered = set().union(*ops_under_test(self.data, run, schemas, set(changed)).values())
        return [op_label(*key) for key in changed if key not in covered]

    def gaps(self, names: Iterable[str]) -> dict[str, list[Gap]]:
        """By test, for those that cannot load. A model or an op that cannot be read predicts nothing."""
        from orchestrator.conformance.suite import plain_form  # it imports onnx

        found = self._gaps_in_models(names)
        plain_forms = {test: plain_form(test) for test in found if plain_form(test) != test}
        of_plain_forms = self._gaps_in_models({*plain_forms.values()} & {*self.names})
        # An `_expanded` test has no node of its op. If that op cannot run either, the test goes with it.
        for test, plain in plain_forms.items():
            owners = sorted({gap.through or gap.op.label for gap in of_plain_forms.get(plain, ())})
            found[test] += [
                gap._replace(through=owner)
                for gap in found[test]
                for owner in owners
                if owner not in gap.labels
            ]
        return found

    @cached_property
    def _checker(self) -> "ModelChecker":
        from orchestrator.ops.model_check import ModelChecker  # it imports onnx

        return ModelChecker(self.survey)

    def _gaps_in_models(self, names: Iterable[str]) -> dict[str, list[Gap]]:
        from orchestrator.upstream.cases.content import UnreadableError, parse_model  # it imports onnx

        folded = self.playbook.table(PredictRules).folded
        schemas = {schema.label: schema for schema in self.survey.new_schemas}
        paths = {f"{NODE}{name}/{MODEL}": name for name in names}
        found: dict[str, list[Gap]] = {}
        for path, content in self.data.read(paths).items():
            try:
                report = self._checker.check(parse_model(content), Path(path))
            except UnreadableError:
                continue
            for finding in report.blocked:
                own = op_label(finding.domain, finding.name, finding.version or 0)
                through = own if finding.needs else None
                for op in map(schemas.get, finding.needs or [own]):
                    if op and not any(names_op(typed, op.label) for typed in folded):
                        found.setdefault(paths[path], []).append(Gap(op, finding.reason, through))
            for finding in report.findings:
                if finding.is_body_unchecked:
                    own = op_label(finding.domain, finding.name, finding.version or 0)
                    for gap in self._gaps_in_expanded_form(paths[path]):
                        found.setdefault(paths[path], []).append(gap._replace(through=own))
        return found

    def _gaps_in_expanded_form(self, test: str) -> list[Gap]:
        """That test holds the op's function body, also one that is newer than the installed onnx."""
        expanded = f"{test}_expanded"
        return self._gaps_in_models({expanded} & {*self.names}).get(expanded, [])
