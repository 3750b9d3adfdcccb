"""What one provider serves, whichever way the project records it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from typing import ClassVar

from orchestrator.ops.kernel_doc import documented_types
from orchestrator.ops.model import Action, Coverage, Support
from orchestrator.ops.tables import Kernel
from orchestrator.upstream.operators import DEFAULT_DOMAIN, Schema

_ELEMENT_TYPES = {
    "MLFloat16": "float16",
    "BFloat16": "bfloat16",
    "Int4x2": "int4",
    "UInt4x2": "uint4",
    "Int2x4": "int2",
    "UInt2x4": "uint2",
    "Float4E2M1x2": "float4e2m1",
    **{name: name for name in ("float", "double", "bool", "string")},
    **{f"{sign}int{bits}_t": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{
        f"Float8{form}": f"float8{form.lower()}"
        for form in ("E4M3FN", "E4M3FNUZ", "E5M2", "E5M2FNUZ", "E8M0")
    },
}


class Registry(ABC):
    casts_float16 = False
    remedies: ClassVar[Mapping[Action, str]] = {
        Action.REREGISTER: "register the same kernel at the new version",
        Action.CHANGED_BEHAVIOUR: "bring the kernel in line with the spec",
        Action.NEW_KERNEL: "write a kernel",
    }
    """What each action means for this kind of provider."""

    def __init__(self, needs_no_kernel: Collection[str]) -> None:
        self._needs_no_kernel = needs_no_kernel

    @abstractmethod
    def serves(self, schema: Schema, opset: int | None = None) -> bool:
        """Whether it has a kernel for this version, in a model at `opset` if one is given."""

    @abstractmethod
    def cover(self, schema: Schema, opset: int | None = None) -> Coverage:
        """`support` with its evidence."""

    @abstractmethod
    def why_not(self, schema: Schema, opset: int) -> str:
        """The reason for which `serves` is false, as a phrase."""

    def serves_custom(self, domain: str, name: str, opset: int) -> bool:
        """Whether it has a kernel for an op that ONNX does not define."""
        return False

    def expands(self, schema: Schema) -> bool:
        """Whether it falls back on the op's function body."""
        return bool(schema.function)

    def support(self, schema: Schema, opset: int | None = None) -> Support:
        if self.serves(schema, opset):
            return "kernel"
        if schema.deprecated or (schema.domain == DEFAULT_DOMAIN and schema.name in self._needs_no_kernel):
            return "not-needed"
        return "function" if self.expands(schema) else "missing"


class KernelRegistry(Registry):
    def __init__(
        self,
        kernels: Iterable[Kernel],
        documented: Iterable[Kernel],
        needs_no_kernel: Collection[str],
        *,
        casts_float16: bool = False,
    ) -> None:
        super().__init__(needs_no_kernel)
        self.casts_float16 = casts_float16
        self._kernels = _by_op(kernels)
        self._documented = _by_op(documented)

    def serves(self, schema: Schema, opset: int | None = None) -> bool:
        return any(kernel.serves(schema.version) for kernel in self._of(schema))

    def serves_custom(self, domain: str, name: str, opset: int) -> bool:
        kernels = self._kernels.get((domain, name), ())
        return any(kernel.start <= opset <= (kernel.end or opset) for kernel in kernels)

    def cover(self, schema: Schema, opset: int | None = None) -> Coverage:
        kernels = self._of(schema)
        newest = max(kernels, key=lambda kernel: kernel.start, default=None)
        if newest is None:
            return Coverage(support=self.support(schema))
        return Coverage(
            support=self.support(schema),
            registered=newest.versions,
            location=newest.location,
            lacking_types=self._lacking_types(schema),
        )

    def why_not(self, schema: Schema, opset: int) -> str:
        ranges = dict.fromkeys(kernel.versions for kernel in sorted(self._of(schema), key=lambda k: k.start))
        if not ranges:
            return "no kernel is registered"
        return f"no kernel matches version {schema.version} (registered: {', '.join(ranges)})"

    def _of(self, schema: Schema) -> list[Kernel]:
        return self._kernels.get((schema.domain, schema.name), [])

    def _lacking_types(self, schema: Schema) -> dict[str, tuple[str, ...]] | None:
        """Of the kernels that serve the schema or, failing those, of the ones to be registered again."""
        earlier = [kernel for kernel in self._of(schema) if kernel.start <= schema.version]
        last_start = max((kernel.start for kernel in earlier), default=None)
        kernels = [k for k in earlier if k.serves(schema.version)] or [
            k for k in earlier if k.start == last_start
        ]
        starts = {kernel.start for kernel in kernels}
        # The doc needs a build, so it can lag: only its rows for these very registrations count.
        documented = self._documented.get((schema.domain, schema.name), ())
        sources = [documented_types(row) for row in documented if row.start in starts]
        sources.append(_types_in_class_names(kernels, schema))
        lacking = {
            variable: allowed.difference(*(types[variable] for types in sources if variable in types))
            for variable, allowed in schema.types.items()
            if any(variable in types for types in sources)
        }
        return {name: tuple(sorted(types)) for name, types in lacking.items() if types} if lacking else None


def _by_op(kernels: Iterable[Kernel]) -> dict[tuple[str, str], list[Kernel]]:
    by_op: dict[tuple[str, str], list[Kernel]] = {}
    for kernel in kernels:
        by_op.setdefault((kernel.domain, kernel.name), []).append(kernel)
    return by_op


def _types_in_class_names(kernels: list[Kernel], schema: Schema) -> dict[str, frozenset[str]]:
    """Known only where every entry names one type, and only one variable leaves a choice."""
    variables = [variable for variable, allowed in schema.types.items() if len(allowed) > 1]
    elements = [_ELEMENT_TYPES.get("_".join(kernel.type_arguments)) for kernel in kernels]
    if len(variables) != 1 or not elements or None in elements:
        return {}
    return {variables[0]: frozenset(f"tensor({element})" for element in elements)}
