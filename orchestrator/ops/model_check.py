"""Which nodes of a model the checkout cannot run, and why."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

import onnx

from orchestrator.errors import UsageError
from orchestrator.ops.analysis import Survey
from orchestrator.ops.installed import function_flags
from orchestrator.ops.model_report import ModelReport, NodeFinding
from orchestrator.ops.model_walk import Visit, Walk, opsets_of
from orchestrator.ops.registry import Registry
from orchestrator.ops.wording import not_scanned
from orchestrator.upstream.ir import read_irs
from orchestrator.upstream.operators import Schema, Schemas


class _Verdict(NamedTuple):
    support: Literal["missing", "function"]
    reason: str


def check_model(survey: Survey, model: onnx.ModelProto, path: Path) -> ModelReport:
    providers = survey.providers
    if not providers.primary:
        reasons = "; ".join(not_scanned(providers.not_scanned)) or "the playbook names none"
        raise UsageError(
            f"No provider could be scanned to check the model against ({reasons}).",
            "Name one that this checkout has with --provider.",
        )
    schemas = survey.schemas_in_full.knowing_functions(function_flags(survey.schemas_in_full))
    visits = list(Walk(schemas, model.functions).model(model))
    checkers = {
        name: _Checker(schemas, registry, survey.new.label) for name, registry in providers.registries.items()
    }
    places: dict[NodeFinding, dict[str, None]] = {}
    for name in providers.primary:
        for visit in visits:
            if verdict := checkers[name].verdict(visit):
                places.setdefault(_finding(name, visit, verdict, checkers), {})[visit.place] = None
    findings = (finding.model_copy(update={"nodes": tuple(nodes)}) for finding, nodes in places.items())
    return ModelReport(
        file=path.name,
        ir_version=model.ir_version,
        opsets=opsets_of(model.opset_import),
        providers=providers.primary,
        node_count=len({visit.place for visit in visits}),
        problems=tuple(dict.fromkeys(_problems(survey, model))),
        findings=tuple(sorted(findings, key=lambda finding: finding.support != "missing")),
    )


def _problems(survey: Survey, model: onnx.ModelProto) -> Iterator[str]:
    onnx_label, tops = f"onnx {survey.new.label}", survey.new_schemas.opsets
    readable = read_irs(survey.upstream, survey.new.commit)[0].version
    if readable and model.ir_version > readable:
        yield f"The model has IR version {model.ir_version}, and {onnx_label} reads up to {readable}."
    for imports in (model.opset_import, *(function.opset_import for function in model.functions)):
        for domain, opset in opsets_of(imports).items():
            if opset > tops.get(domain, opset):
                yield f"The model imports {domain} opset {opset}, and {onnx_label} ends at {tops[domain]}."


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
        runs_on=tuple(name for name, checker in checkers.items() if checker.verdict(visit) is None),
    )


class _Checker:
    def __init__(self, schemas: Schemas, registry: Registry, onnx_label: str) -> None:
        self._schemas = schemas
        self._registry = registry
        self._onnx_label = onnx_label
        self._verdicts: dict[tuple[object, ...], _Verdict | None] = {}

    def verdict(self, visit: Visit) -> _Verdict | None:
        """`None` for a node that has a kernel or needs none."""
        # A function body can depend on the attributes.
        is_function = visit.schema is not None and visit.schema.function
        attributes = tuple(each.SerializeToString() for each in visit.node.attribute if is_function)
        alike = (
            visit.domain,
            visit.name,
            visit.opset,
            visit.input_types,
            *visit.bindings.items(),
            attributes,
        )
        if alike not in self._verdicts:
            self._verdicts[alike] = self._decide(visit)
        return self._verdicts[alike]

    def _decide(self, visit: Visit) -> _Verdict | None:
        schema, opset, registry = visit.schema, visit.opset, self._registry
        if opset is None:
            return _Verdict("missing", f"the model does not import the domain {visit.domain}")
        if schema is None:
            is_served = registry.serves_custom(visit.domain, visit.name, opset)
            return None if is_served else _Verdict("missing", self._why_unknown(visit))
        support = registry.support(schema, opset)
        if support == "not-needed":
            return (
                _Verdict("missing", f"it is deprecated from opset {schema.version}")
                if schema.deprecated
                else None
            )
        reason = self._lacking_type(visit, schema) if support == "kernel" else registry.why_not(schema, opset)
        if reason is None:
            return None
        return (
            self._by_function(visit, opset, reason)
            if registry.expands(schema)
            else _Verdict("missing", reason)
        )

    def _why_unknown(self, visit: Visit) -> str:
        if history := self._schemas.history(visit.domain, visit.name):
            return f"the op exists only from opset {history[0].version}"
        if visit.domain in self._schemas.opsets:
            return f"onnx {self._onnx_label} has no such op"
        return "no kernel is registered, so it needs a library of custom ops"

    def _lacking_type(self, visit: Visit, schema: Schema) -> str | None:
        lacking = self._registry.cover(schema).lacking_types or {}
        for variable, type_ in visit.bindings.items():
            if variable in schema.types and type_ not in schema.types[variable]:
                return f"version {schema.version} does not allow {type_} for {variable}"
            is_cast = type_ == "tensor(float16)" and self._registry.casts_float16
            if {type_, "tensor(float)" if is_cast else type_} <= set(lacking.get(variable, ())):
                return f"the kernel lacks {type_} for {variable}"
        return None

    def _by_function(self, visit: Visit, opset: int, reason: str) -> _Verdict:
        """The runtime inlines the body, whose nodes must then find kernels at the model's opset."""
        for inner in Walk(self._schemas).function_body(visit, {visit.domain: opset}):
            is_other = (inner.domain, inner.name) != (visit.domain, visit.name)
            verdict = self.verdict(inner) if is_other and inner.schema else None
            if verdict and inner.schema and verdict.support == "missing":
                needs = f"its function body needs {inner.schema.label}, where {verdict.reason}"
                return _Verdict("missing", f"{reason}, and {needs}")
        return _Verdict("function", reason)
