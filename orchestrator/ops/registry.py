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
from orchestrator.upstream.schemas import Schema, SchemaKey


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
        """The kernels that are missing once the op is expanded, and the ops in its body in turn.

        `None` if none is known to be missing, but one of the bodies is not known.
        """
        if self.inliner is None:
            return []
        missing: list[Schema] = []
        seen = {schema.key}
        to_expand = [schema]
        is_complete = True
        while to_expand:
            body = self.inliner.ops_in(to_expand.pop(), opset, build=build)
            if body is None:
                is_complete = False
                continue
            for inner in body:
                if inner.key in seen or self.is_settled(inner):
                    continue
                seen.add(inner.key)
                inner_opset = opset if inner.domain == schema.domain else None
                if self.expands(self.inliner.knowing_function(inner), inner_opset):
                    to_expand.append(inner)
                else:
                    missing.append(inner)
        if not missing and not is_complete:
            return None
        return sorted(missing, key=lambda needed: needed.key)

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
        self._served: dict[SchemaKey, bool] = {}

    def serves(self, schema: Schema, opset: int | None = None) -> bool:
        if schema.key not in self._served:
            is_registered = any(kernel.serves(schema.version) for kernel in self._of(schema))
            self._served[schema.key] = is_registered and not self.mismatch(schema)
        return self._served[schema.key]

    def mismatch(self, schema: Schema) -> str | None:
        return self._types.of(schema).mismatch

    def lost_types(self, previous: Schema, schema: Schema) -> dict[str, tuple[str, ...]]:
        if not (self.serves(previous) and self.serves(schema)):
            return {}
        now = self._constraints(schema)
        lost = lost_types(self._constraints(previous), previous, now, schema)
        for name in lost:
            if self.casts_float16 and "tensor(float)" in (now[name] or ()):
                lost[name] -= {"tensor(float16)"}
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
        support = self.support(schema, opset)
        not_inlined = self.not_inlined(schema, opset) if support == "missing" else None
        newest = max(self._of(schema), key=lambda kernel: kernel.start, default=None)
        if newest is None:
            return Coverage(support=support, not_inlined=not_inlined)
        types = self._types.of(schema)
        if types.mismatch:
            location, lacking_types = types.location or newest.location, None
        else:
            location, lacking_types = newest.location, self._lacking_types(schema)
        return Coverage(
            support=support,
            not_inlined=not_inlined,
            registered=newest.versions,
            location=location,
            lacking_types=lacking_types,
            mismatch=types.mismatch,
        )

    def why_not(self, schema: Schema, opset: int) -> str:
        if reason := self.mismatch(schema):
            return f"the kernel can never match, because {reason}"
        ranges = dict.fromkeys(
            kernel.versions for kernel in sorted(self._of(schema), key=lambda kernel: kernel.start)
        )
        if not ranges:
            return "no kernel is registered"
        return f"no kernel matches version {schema.version} (registered: {', '.join(ranges)})"

    def _of(self, schema: Schema) -> list[Kernel]:
        return self._kernels.get((schema.domain, schema.name), [])

    def _constraints(self, schema: Schema) -> Constraints:
        """The types of the kernels that serve the schema or, if there are none, of the newest below it."""
        earlier = [kernel for kernel in self._of(schema) if kernel.start <= schema.version]
        last_start = max((kernel.start for kernel in earlier), default=None)
        kernels = [kernel for kernel in earlier if kernel.serves(schema.version)]
        if not kernels:
            kernels = [kernel for kernel in earlier if kernel.start == last_start]
        read = self._types.of(schema).constraints or self._types.documented(schema, last_start)
        known = {name: types for name, types in read.items() if types}
        return merged([known, _types_in_class_names(kernels, schema)])

    def _lacking_types(self, schema: Schema) -> dict[str, tuple[str, ...]] | None:
        """`None` if the kernel's types are known for no variable."""
        taken = self._constraints(schema)
        is_known = False
        lacking = {}
        for name, allowed in schema.types.items():
            if types := taken.get(name):
                is_known = True
                if allowed - types:
                    lacking[name] = tuple(sorted(allowed - types))
        return lacking if is_known else None


def _types_in_class_names(kernels: list[Kernel], schema: Schema) -> dict[str, frozenset[str]]:
    """Known only where every entry names one type, and only one variable leaves a choice."""
    variables = [variable for variable, allowed in schema.types.items() if len(allowed) > 1]
    elements = [ELEMENT_TYPES.get("_".join(kernel.type_arguments)) for kernel in kernels]
    if len(variables) != 1 or not elements or None in elements:
        return {}
    return {variables[0]: frozenset(f"tensor({element})" for element in elements)}
