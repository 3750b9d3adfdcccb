"""Which nodes of a model the checkout cannot run, and why."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

import onnx

from orchestrator.cpp.source import read_sources
from orchestrator.errors import UsageError
from orchestrator.ops.analysis import Survey
from orchestrator.ops.folding import non_scalar_ranges
from orchestrator.ops.installed import TypeNames, function_flags, type_names_with
from orchestrator.ops.model_report import ModelReport, NodeFinding
from orchestrator.ops.model_walk import Visit, Walk, opsets_of
from orchestrator.ops.registry import Registry
from orchestrator.ops.validity import InferenceError, inferred_shapes, is_past, misfit
from orchestrator.ops.wording import not_scanned
from orchestrator.playbook.ops import Limit
from orchestrator.upstream.ir import read_irs
from orchestrator.upstream.op_names import names_op
from orchestrator.upstream.schemas import Schema, Schemas
from orchestrator.words import listing


class _Verdict(NamedTuple):
    support: Literal["missing", "function"]
    reason: str
    needs: tuple[str, ...] = ()
    uncertain: bool = False
    lacking_variable: str | None = None
    """The type variable, if there is a kernel that lacks the node's type for it."""


def check_model(survey: Survey, model: onnx.ModelProto, path: Path) -> ModelReport:
    return ModelChecker(survey).check(model, path)


class ModelChecker:
    """Keeps what it learns of each kind of node, for the next model."""

    def __init__(self, survey: Survey) -> None:
        providers = survey.providers
        if not providers.primary:
            reasons = "; ".join(not_scanned(providers.not_scanned)) or "the playbook names none"
            raise UsageError(
                f"No provider could be scanned to check the model against ({reasons}).",
                "Name one that this checkout has with --provider.",
            )
        self._primary = providers.primary
        self._stale_docs = survey.stale_docs
        self._onnx_label = f"onnx {survey.new.label}"
        [ir] = read_irs(survey.upstream, survey.new.commit)
        self._ir_version, self._type_names = ir.version, type_names_with(ir)
        self._schemas = survey.schemas_in_full.knowing_functions(function_flags(survey.schemas_in_full))
        self._checkers = {
            name: _Checker(self._schemas, self._type_names, registry, survey.new.label, _limits(survey, name))
            for name, registry in providers.registries.items()
        }

    def check(self, model: onnx.ModelProto, path: Path) -> ModelReport:
        visits = list(Walk(self._schemas, self._type_names, model.functions).model(model))
        places: dict[NodeFinding, dict[str, None]] = {}
        doubts = self._undocumented(visits)
        for name in self._primary:
            for visit in visits:
                doubts += self._checkers[name].doubts(visit)
                if verdict := self._checkers[name].verdict(visit):
                    places.setdefault(_finding(name, visit, verdict, self._checkers), {})[visit.place] = None
        findings = [finding.model_copy(update={"nodes": tuple(nodes)}) for finding, nodes in places.items()]
        problems = list(self._problems(model))
        faults: list[str] = []
        if not problems and not any(finding.support == "missing" for finding in findings):
            faults, shape_doubts = _check_shapes(model)
            problems = [f"The model is not valid. {fault}" for fault in faults]
            doubts += shape_doubts
        doubts = [*dict.fromkeys(doubts)]
        return ModelReport(
            file=path.name,
            ir_version=model.ir_version,
            opsets=opsets_of(model.opset_import),
            providers=self._primary,
            node_count=len({visit.place for visit in visits}),
            problems=(*dict.fromkeys(problems), *(f"It may not load. {doubt}" for doubt in doubts)),
            doubts=tuple(doubts),
            is_invalid=bool(faults),
            findings=tuple(sorted(findings, key=lambda finding: finding.support != "missing")),
        )

    def _undocumented(self, visits: list[Visit]) -> list[str]:
        """These nodes may have been checked against the wrong version of their op."""
        if self._stale_docs is None:
            return []
        names = {visit.name for visit in visits}
        labels = [label for label in self._stale_docs.labels if any(names_op(name, label) for name in names)]
        return [f"The docs and the code of {self._onnx_label} disagree about {label}." for label in labels]

    def _problems(self, model: onnx.ModelProto) -> Iterator[str]:
        label, readable, tops = self._onnx_label, self._ir_version, self._schemas.opsets
        if readable and model.ir_version > readable:
            yield f"The model has IR version {model.ir_version}, and {label} reads up to {readable}."
        for imports in (model.opset_import, *(function.opset_import for function in model.functions)):
            for domain, opset in opsets_of(imports).items():
                if opset > tops.get(domain, opset):
                    yield f"The model imports {domain} opset {opset}, and {label} ends at {tops[domain]}."


def _check_shapes(model: onnx.ModelProto) -> tuple[list[str], list[str]]:
    """The problems and the doubts that shape inference finds."""
    try:
        shapes = inferred_shapes(model)
    except InferenceError as error:
        return [f"Shape inference in onnx {onnx.__version__} says: {error}"], []
    problems, doubts = [], []
    for name, is_sure in non_scalar_ranges(model.graph, shapes):
        fault = f"Range takes {name}, which is no scalar. The runtime refuses that"
        if is_sure:
            problems.append(f"{fault} as it folds constants, which it does by default.")
        else:
            doubts.append(f"{fault} if it can fold the node's inputs into constants.")
    return problems, doubts


def _limits(survey: Survey, provider: str) -> list[Limit]:
    """The playbook's limits on attributes whose code is still in this checkout."""
    rules = survey.playbook.ops.providers.get(provider)
    if rules is None:
        return []
    limits = []
    for limit in rules.limits:
        if any(limit.text in source.code for source in read_sources(survey.snapshot, [limit.file])):
            limits.append(limit)
    return limits


def _finding(
    provider: str, visit: Visit, verdict: _Verdict, checkers: Mapping[str, "_Checker"]
) -> NodeFinding:
    return NodeFinding(
        provider=provider,
        domain=visit.domain,
        name=visit.name,
        opset=visit.opset,
        version=visit.schema.version if visit.schema else None,
        support=verdict.support,
        reason=verdict.reason,
        nodes=(),
        needs=verdict.needs,
        is_body_unchecked=verdict.uncertain,
        runs_on=tuple(name for name, checker in checkers.items() if checker.can_stand_in(visit, verdict)),
    )


class _Checker:
    def __init__(
        self,
        schemas: Schemas,
        type_names: TypeNames,
        registry: Registry,
        onnx_label: str,
        limits: list[Limit],
    ) -> None:
        self._type_names = type_names
        self._limits = limits
        self._schemas = schemas
        self._registry = registry
        self._onnx_label = onnx_label
        self._verdicts: dict[tuple[object, ...], _Verdict | None] = {}

    def verdict(self, visit: Visit) -> _Verdict | None:
        """`None` for a node that has a kernel or needs none."""
        if refused := [limit for limit in self._limits_on(visit) if not limit.depends_on_machine]:
            return _Verdict("missing", f"{refused[0].reason} (attribute {refused[0].attribute})")
        # Nodes that agree in all of this get the same verdict.
        alike: tuple[object, ...] = (
            visit.domain,
            visit.name,
            visit.opset,
            visit.input_types,
            tuple(map(bool, visit.node.input)),
            *visit.bindings.items(),
            tuple(attribute.name for attribute in visit.node.attribute),
        )
        if visit.schema and visit.schema.function:  # a body can depend on their values, and on the outputs
            values = (attribute.SerializeToString() for attribute in visit.node.attribute)
            alike += (*values, *map(bool, visit.node.output))
        if alike not in self._verdicts:
            self._verdicts[alike] = self._decide(visit)
        return self._verdicts[alike]

    def can_stand_in(self, visit: Visit, other: _Verdict) -> bool:
        """Whether this provider has a kernel for a node on which another one gave that verdict."""
        if self.verdict(visit) is not None:
            return False
        if visit.schema is None:
            return True
        for variable, type_ in visit.bindings.items():
            if variable in visit.schema.types:
                takes = self._registry.takes(visit.schema, variable, type_)
                # The type that the other provider lacks is often lacking here too, so it needs evidence.
                if takes is False or (takes is None and variable == other.lacking_variable):
                    return False
        return True

    def doubts(self, visit: Visit) -> list[str]:
        verdict = self.verdict(visit)
        if verdict and verdict.uncertain:
            why = f"onnx {onnx.__version__}, which is installed, cannot expand this node"
            return [f"{visit.name} has only its function body, which was not checked: {why}."]
        if verdict:
            return []
        return [f"{visit.name}: {limit.reason}." for limit in self._limits_on(visit)]

    def _limits_on(self, visit: Visit) -> list[Limit]:
        if visit.schema is None:
            return []
        label = visit.schema.label
        return [limit for limit in self._limits if names_op(limit.op, label) and is_past(visit.node, limit)]

    def _decide(self, visit: Visit) -> _Verdict | None:
        schema, opset, registry = visit.schema, visit.opset, self._registry
        if opset is None:
            return _Verdict("missing", f"the model does not import the domain {visit.domain}")
        if schema is None:
            is_served = registry.serves_custom(visit.domain, visit.name, opset)
            return None if is_served else _Verdict("missing", self._why_unknown(visit))
        support = registry.support(schema, opset)
        if support == "not-needed" and schema.deprecated:
            return _Verdict("missing", f"it is deprecated from opset {schema.version}")
        if support == "not-needed":
            return None
        if reason := misfit(visit, schema, self._schemas):
            return _Verdict("missing", reason)
        variable = None
        if support == "kernel":
            variable = self._lacking_variable(visit, schema)
            if variable is None:
                return None
            reason = f"the kernel lacks {visit.bindings[variable]} for {variable}"
        else:
            reason = registry.why_not(schema, opset)
        if registry.expands(schema, opset):
            return self._by_function(visit, schema, opset, reason)._replace(lacking_variable=variable)
        if refusal := registry.not_inlined(schema, opset):
            reason += f", and {refusal}"
        return _Verdict("missing", reason, lacking_variable=variable)

    def _why_unknown(self, visit: Visit) -> str:
        if history := self._schemas.history(visit.domain, visit.name):
            return f"the op exists only from opset {history[0].version}"
        if visit.domain in self._schemas.opsets:
            return f"onnx {self._onnx_label} has no such op"
        return "no kernel is registered, so it needs a library of custom ops"

    def _lacking_variable(self, visit: Visit, schema: Schema) -> str | None:
        """The first type variable for which the kernel is known to lack the node's type."""
        lacking = self._registry.cover(schema).lacking_types or {}
        for variable, type_ in visit.bindings.items():
            usable = {type_}
            if type_ == "tensor(float16)" and self._registry.casts_float16:
                usable.add("tensor(float)")
            if usable.issubset(lacking.get(variable, ())):
                return variable
        return None

    def _by_function(self, visit: Visit, schema: Schema, opset: int, reason: str) -> _Verdict:
        """The runtime inlines the body, whose nodes must then find kernels at the model's opset."""
        body = [*Walk(self._schemas, self._type_names).function_body(visit, {visit.domain: opset})]
        needs: list[str] = []
        first_gap = ""
        is_uncertain = not body
        for inner in body:
            if inner.schema is None or inner.schema is schema or not (verdict := self.verdict(inner)):
                continue
            is_uncertain |= verdict.uncertain
            if verdict.support == "missing":
                needs += verdict.needs or [inner.schema.label]
                first_gap = first_gap or f"{inner.schema.label}, where {verdict.reason}"
        # Without a body the installed onnx lacks this version, so go by the op names in onnx's sources.
        if not body and (named := self._registry.body_needs(schema, opset, build=False)):
            needs = [needed.label for needed in named]
            first_gap = listing(needs)
        if needs:
            reason += f", and its function body needs {first_gap}"
            return _Verdict("missing", reason, tuple(dict.fromkeys(needs)))
        return _Verdict("function", reason, uncertain=is_uncertain)
