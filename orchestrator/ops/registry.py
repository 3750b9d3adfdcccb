"""What one provider serves, whichever way the project records it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from typing import ClassVar

from orchestrator.cpp.constraints import ELEMENT_TYPES, Constraints
from orchestrator.ops.inlining import Inliner
from orchestrator.ops.model import Action, Coverage, Support
from orchestrator.runtime.kernel_types import TypeReader
from orchestrator.runtime.matching import lost_types, merged
from orchestrator.runtime.tables import Kernel, by_op
from orchestrator.upstream.op_names import names_op
from orchestrator.upstream.schemas import Schema


class Registry(ABC):
    casts_float16 = False
    inliner: Inliner | None = None
    """Without one, every function body is taken."""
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

    def mismatch(self, schema: Schema) -> str | None:
        """Why the kernel that is registered for this version can match no node."""
        return None

    def lost_types(self, previous: Schema, schema: Schema) -> dict[str, tuple[str, ...]]:
        return {}

    def takes(self, schema: Schema, variable: str, type_: str) -> bool | None:
        """Whether this version's kernel takes the type for the variable. `None` if that is not known."""
        return None

    def expands(self, schema: Schema, opset: int | None = None) -> bool:
        """Whether it falls back on the op's function body."""
        return bool(schema.function) and not self.not_inlined(schema, opset)

    def not_inlined(self, schema: Schema, opset: int | None = None) -> str | None:
        """Why it would not take the body of a function op."""
        return self.inliner.refusal(schema, opset) if self.inliner and schema.function else None

    def body_needs(self, schema: Schema, opset: int, *, build: bool) -> list[Schema] | None:
        """What is missing once the op is expanded. `None` if nothing is known to be, and some body is not."""
        if self.inliner is None:
            return []
        missing: list[Schema] = []
        seen, waiting, is_complete = {schema.key}, [schema], True
        while waiting:
            body = self.inliner.ops_in(waiting.pop(), opset, build=build)
            is_complete &= body is not None
            for inner in (each for each in body or () if each.key not in seen):
                seen.add(inner.key)
                if not self.is_settled(inner):
                    at = opset if inner.domain == schema.domain else None
                    (waiting if self.expands(self.inliner.knowing_function(inner), at) else missing).append(
                        inner
                    )
        return sorted(missing, key=lambda each: each.key) if missing or is_complete else None

    def is_settled(self, schema: Schema) -> bool:
        """It has a kernel or needs none, which is quicker to tell than `support`."""
        return self.serves(schema) or self._is_exempt(schema)

    def support(self, schema: Schema, opset: int | None = None) -> Support:
        if self.serves(schema, opset):
            return "kernel"
        if self._is_exempt(schema):
            return "not-needed"
        return "function" if self.expands(schema, opset) else "missing"

    def _is_exempt(self, schema: Schema) -> bool:
        return schema.deprecated or any(names_op(typed, schema.label) for typed in self._needs_no_kernel)


class KernelRegistry(Registry):
    def __init__(
        self,
        kernels: Iterable[Kernel],
        types: TypeReader,
        needs_no_kernel: Collection[str],
        *,
        casts_float16: bool = False,
        inliner: Inliner | None = None,
    ) -> None:
        super().__init__(needs_no_kernel)
        self.casts_float16 = casts_float16
        self.inliner = inliner
        self._kernels = by_op(kernels)
        self._types = types

    def serves(self, schema: Schema, opset: int | None = None) -> bool:
        is_registered = any(kernel.serves(schema.version) for kernel in self._of(schema))
        return is_registered and not self.mismatch(schema)

    def mismatch(self, schema: Schema) -> str | None:
        return self._types.of(schema).mismatch

    def lost_types(self, previous: Schema, schema: Schema) -> dict[str, tuple[str, ...]]:
        if not (self.serves(previous) and self.serves(schema)):
            return {}
        now = self._constraints(schema)
        lost = lost_types(self._constraints(previous), previous, now, schema)
        for name in lost if self.casts_float16 else ():
            lost[name] -= {"tensor(float16)"} if "tensor(float)" in (now[name] or ()) else set()
        return {name: tuple(sorted(types)) for name, types in lost.items() if types}

    def takes(self, schema: Schema, variable: str, type_: str) -> bool | None:
        if (
            type_ == "tensor(float16)"
            and self.casts_float16
            and self.takes(schema, variable, "tensor(float)")
        ):
            return True
        if known := self._constraints(schema).get(variable):
            return type_ in known
        return self._types.takes(schema, variable, type_)

    def serves_custom(self, domain: str, name: str, opset: int) -> bool:
        kernels = self._kernels.get((domain, name), ())
        return any(kernel.start <= opset <= (kernel.end or opset) for kernel in kernels)

    def cover(self, schema: Schema, opset: int | None = None) -> Coverage:
        kernels = self._of(schema)
        newest = max(kernels, key=lambda kernel: kernel.start, default=None)
        support = self.support(schema, opset)
        not_inlined = self.not_inlined(schema, opset) if support == "missing" else None
        if newest is None:
            return Coverage(support=support, not_inlined=not_inlined)
        types = self._types.of(schema)
        return Coverage(
            support=support,
            not_inlined=not_inlined,
            registered=newest.versions,
            location=(types.mismatch and types.location) or newest.location,
            lacking_types=None if types.mismatch else self._lacking_types(schema),
            mismatch=types.mismatch,
        )

    def why_not(self, schema: Schema, opset: int) -> str:
        if reason := self.mismatch(schema):
            return f"the kernel can never match, because {reason}"
        ranges = dict.fromkeys(kernel.versions for kernel in sorted(self._of(schema), key=lambda k: k.start))
        if not ranges:
            return "no kernel is registered"
        return f"no kernel matches version {schema.version} (registered: {', '.join(ranges)})"

    def _of(self, schema: Schema) -> list[Kernel]:
        return self._kernels.get((schema.domain, schema.name), [])

    def _constraints(self, schema: Schema) -> Constraints:
        """Of the kernels that serve the schema or, failing those, of the ones to be registered again."""
        earlier = [kernel for kernel in self._of(schema) if kernel.start <= schema.version]
        last_start = max((kernel.start for kernel in earlier), default=None)
        kernels = [k for k in earlier if k.serves(schema.version)] or [
            k for k in earlier if k.start == last_start
        ]
        read = self._types.of(schema).constraints or self._types.documented(schema, last_start)
        known = {name: types for name, types in read.items() if types}
        return merged([known, _types_in_class_names(kernels, schema)])

    def _lacking_types(self, schema: Schema) -> dict[str, tuple[str, ...]] | None:
        taken = self._constraints(schema)
        lacking = {
            name: allowed - types for name, allowed in schema.types.items() if (types := taken.get(name))
        }
        return {name: tuple(sorted(types)) for name, types in lacking.items() if types} if lacking else None


def _types_in_class_names(kernels: list[Kernel], schema: Schema) -> dict[str, frozenset[str]]:
    """Known only where every entry names one type, and only one variable leaves a choice."""
    variables = [variable for variable, allowed in schema.types.items() if len(allowed) > 1]
    elements = [ELEMENT_TYPES.get("_".join(kernel.type_arguments)) for kernel in kernels]
    if len(variables) != 1 or not elements or None in elements:
        return {}
    return {variables[0]: frozenset(f"tensor({element})" for element in elements)}
