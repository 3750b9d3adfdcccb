"""Which tests the project skips and how close the others must be, as its Python runner reads that."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import regex

from orchestrator.conformance.jsonc import Jsonc
from orchestrator.errors import UsageError
from orchestrator.playbook.conformance import ConformanceRules
from orchestrator.upstream.cases.compare import Tolerance

# ONNX Runtime's defaults. onnx's own atol of 1e-7 is tighter than float32 kernels can keep.
DEFAULT_TOLERANCE = Tolerance(rtol=1e-3, atol=1e-5)
MAX_PATTERN_LENGTH = 2000
_MATCH_SECONDS = 2
_LITERAL_START = regex.compile(r"\^([\w-]+)(?![*?{])", regex.ASCII)
_HUGE_REPEAT = regex.compile(r"\{\d*,?\d{4,}|\}\)*\{")
_ADVICE = "Correct it, or pass --no-filters."


class Pattern:
    """A regular expression that a user wrote."""

    def __init__(self, text: str, source: str) -> None:
        self.text, self.source = text, source
        if len(text) > MAX_PATTERN_LENGTH or _HUGE_REPEAT.search(text):
            raise UsageError(f"{source}: the pattern is too long, or repeats too often.", "Simplify it.")
        try:
            self._compiled = regex.compile(text)
        except (regex.error, RecursionError) as error:
            raise UsageError(
                f"{source}: '{text}' is no regular expression: {error}.", "Correct it."
            ) from None
        # Hundreds of patterns meet thousands of names, and nearly all start with a literal name.
        start = None if "|" in text else _LITERAL_START.match(text)
        self._prefix = start[1] if start else ""

    def among(self, names: Iterable[str]) -> list[str]:
        try:
            return [
                name
                for name in names
                if name.startswith(self._prefix) and self._compiled.search(name, timeout=_MATCH_SECONDS)
            ]
        except TimeoutError:
            raise UsageError(
                f"{self.source}: '{self.text}' takes too long to match.", "Simplify it."
            ) from None


@dataclass(frozen=True)
class Skip:
    list: str
    line: int
    pattern: Pattern
    opset: Pattern | None = None

    def holds_at(self, newest_opset: Callable[[], int]) -> bool:
        """An entry's opset is matched against that of the onnx release, not that of a test."""
        return self.opset is None or bool(self.opset.among([f"opset{newest_opset()}"]))


def read_skips(filters: Jsonc, lists: Iterable[str]) -> Iterator[Skip]:
    """A list that the file lacks is empty: the playbook serves every period of the project."""
    for name in lists:
        node = filters.root.member(name)
        if node is None:
            continue
        if not isinstance(filters.value[name], list):
            raise UsageError(f"{filters.path}: '{name}' must be a list.", _ADVICE)
        for entry, child in zip(filters.value[name], node.children, strict=True):
            line = filters.line_of(child.start)
            source = f"{filters.path}, line {line}"
            match entry:
                case str():
                    yield Skip(name, line, Pattern(entry, source))
                case [str(opset), str(pattern)]:
                    yield Skip(name, line, Pattern(pattern, source), Pattern(f"^(?:{opset})", source))
                case _:
                    raise UsageError(
                        f"{source}: an entry is a pattern, or [opset pattern, pattern].", _ADVICE
                    )


def skipped_tests(
    rules: ConformanceRules,
    filters: Jsonc | None,
    names: Iterable[str],
    bits: int,
    newest_opset: Callable[[], int],
) -> dict[str, str]:
    """The tests that the project does not run on the CPU, each with the reason."""
    on_cpu = {f"{name}_{rules.devices[0]}": name for name in names}
    lists = (*rules.skip_lists, *(rules.skip_lists_32_bit if bits == 32 else ()))
    reasons = [
        (Pattern(text, "always_skip in the playbook"), f"The project's runners always skip '{text}'.")
        for text in rules.always_skip
    ] + [
        (skip.pattern, f"Skipped by '{skip.pattern.text}' in {skip.list}, line {skip.line}.")
        for skip in (read_skips(filters, lists) if filters else ())
        if skip.holds_at(newest_opset)
    ]
    return {on_cpu[name]: reason for pattern, reason in reversed(reasons) for name in pattern.among(on_cpu)}


@dataclass(frozen=True)
class Tolerances:
    default: Tolerance = DEFAULT_TOLERANCE
    rtol: Mapping[str, float] = field(default_factory=dict)
    atol: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def read(cls, overrides: Jsonc) -> "Tolerances":
        def number(name: str, value: Any) -> float:
            if type(value) not in (int, float) or not 0 <= value < 1e300:
                raise UsageError(f"{overrides.path}: '{name}' must be a number, zero or more.", _ADVICE)
            return float(value)

        def default(key: str, otherwise: float) -> float:
            return number(key, overrides.value.get(key, otherwise))

        def table(key: str) -> dict[str, float]:
            entries = overrides.value.get(key, {})
            if not isinstance(entries, dict):
                raise UsageError(f"{overrides.path}: '{key}' must be an object in braces.", _ADVICE)
            return {test: number(test, value) for test, value in entries.items()}

        rtol, atol = (
            default("rtol_default", DEFAULT_TOLERANCE.rtol),
            default("atol_default", DEFAULT_TOLERANCE.atol),
        )
        return cls(Tolerance(rtol, atol), table("rtol_overrides"), table("atol_overrides"))

    def of(self, test: str) -> Tolerance:
        """By exact name: an override does not cover a test's `_expanded` forms."""
        return Tolerance(self.rtol.get(test, self.default.rtol), self.atol.get(test, self.default.atol))
