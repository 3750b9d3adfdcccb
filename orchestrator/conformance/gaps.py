"""A kernel that the runtime lacks, and what to do about it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from orchestrator.values import Value
from orchestrator.words import series

Lack = Literal["schema", "op", "version", "types", "match", "unknown", "provider"]
_WORDS: dict[Lack, tuple[str, str]] = {
    "schema": (
        "The runtime does not know {kernel}",
        "Register its domain and schema, or skip its tests.",
    ),
    "op": (
        "No kernel for {kernel}",
        "No version of {op} has one: write it, or put that off with `integrate defer {op}`.",
    ),
    "version": (
        "No kernel for {kernel}",
        "Another version has one: extend it with `integrate kernels --op {op}`, "
        "or put that off with `integrate defer {op}`.",
    ),
    "types": (
        "{kernel} has no kernel for {types}",
        "Other types have one: implement {types} and add that to its type constraints, or skip these tests.",
    ),
    "match": (
        "The kernel for {kernel} does not match its nodes",
        "It is registered for these types: compare its type constraints with the schema's (`integrate ops`).",
    ),
    "unknown": (
        "No kernel for {kernel} on {types}",
        "This runtime does not list its kernels: `integrate ops` tells if the version or a type is missing.",
    ),
    "provider": (
        "{provider} leaves {kernel} to the CPU",
        "The model still runs, so it needs no skip. To run it on {provider}, add or extend the kernel there.",
    ),
}


class KernelGap(Value):
    op: str
    """The kernel's op. The test's own op may be another, whose function body uses this one."""
    version: int | None = None
    lack: Lack
    types: tuple[str, ...] = ()
    provider: str = "CPU"

    @property
    def title(self) -> str:
        return self._filled(_WORDS[self.lack][0])

    @property
    def advice(self) -> str:
        return self._filled(_WORDS[self.lack][1])

    @property
    def for_any_type(self) -> "KernelGap":
        return self.model_copy(update={"types": ()})

    def _filled(self, text: str) -> str:
        kernel = f"{self.op}-{self.version}" if self.version else self.op
        types = series(self.types) or "these types"
        return text.format(op=self.op, kernel=kernel, types=types, provider=self.provider)


def by_kernel(gaps: Iterable[KernelGap]) -> list[KernelGap]:
    """One for each kernel, with all the types that it lacks."""
    types: dict[KernelGap, set[str]] = defaultdict(set)
    for gap in gaps:
        types[gap.for_any_type].update(gap.types)
    return [gap.model_copy(update={"types": tuple(sorted(names))}) for gap, names in types.items()]
