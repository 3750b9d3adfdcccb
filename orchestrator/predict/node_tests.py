"""onnx's node tests against the project's filters, and against the kernels that decide whether they load."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from orchestrator.conformance.filters import skipped_tests
from orchestrator.conformance.jsonc import Jsonc
from orchestrator.conformance.projectfiles import read_committed
from orchestrator.files import Document
from orchestrator.git import Snapshot
from orchestrator.ops.analysis import Survey, take_survey
from orchestrator.playbook import Playbook
from orchestrator.playbook.ops import OpsRules
from orchestrator.predict.model import NO_FILTERS
from orchestrator.predict.rules import PredictRules
from orchestrator.runtime.excerpt import from_commit
from orchestrator.upstream.cases.tree import MODEL, NODE, DataTree
from orchestrator.upstream.op_names import names_op
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schema, op_label, read_schemas
from orchestrator.upstream.source import Upstream


class Gap(NamedTuple):
    """A kernel that a test needs, and that is missing or does not match."""

    op: Schema
    reason: str
    """Why the test's own op cannot run."""
    through: str | None = None
    """The label of the test's own op, if it is that op's function body which needs the kernel."""

    @property
    def labels(self) -> set[str]:
        """Of the ops that cannot run for it."""
        return {self.op.label, self.through or self.op.label}


@dataclass(frozen=True)
class NodeTests:
    playbook: Playbook
    tree: Snapshot
    upstream: Upstream
    onnx: OnnxCommit
    load: Callable[[], DataTree] | None = None
    """The default is the test data in onnx's git."""

    def at(self, tree: Snapshot) -> "NodeTests":
        return replace(self, tree=tree, load=lambda: self.data)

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
        return self.load() if self.load else DataTree.in_git(self.upstream.snapshot(self.onnx.commit), "")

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
            return NO_FILTERS
        if self.filter_file is None:
            return "the project has no file of test filters that says which of them it runs"
        if not self.names:
            return f"onnx {self.onnx.label} has no node tests in git"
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
        # These import onnx, which is slow.
        from orchestrator.ops.model_check import ModelChecker
        from orchestrator.upstream.cases.content import UnreadableError, parse_model

        checker, folded = ModelChecker(self.survey), self.playbook.table(PredictRules).folded
        schemas = {schema.label: schema for schema in self.survey.new_schemas}
        paths = {f"{NODE}{name}/{MODEL}": name for name in names}
        found: dict[str, list[Gap]] = {}
        for path, content in self.data.read(paths).items():
            try:
                report = checker.check(parse_model(content), Path(path))
            except UnreadableError:
                continue
            for finding in report.blocked:
                own = op_label(finding.domain, finding.name, finding.version or 0)
                for op in map(schemas.get, finding.needs or [own]):
                    if op and not any(names_op(typed, op.label) for typed in folded):
                        gap = Gap(op, finding.reason, own if finding.needs else None)
                        found.setdefault(paths[path], []).append(gap)
        return found
