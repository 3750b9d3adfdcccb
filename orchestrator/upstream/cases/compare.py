"""Compares two values strictly in shape and type, and tells rounding noise from a real difference."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from orchestrator.upstream.cases.content import Datum

# The largest error that is rounding, as a share of the largest expected value. An element's own relative
# error says nothing: rounding makes it huge wherever the exact result is zero.
_NOISE = {"float16": 4e-3, "bfloat16": 3.2e-2, "float32": 1e-5, "float64": 1e-5}
_NOISE |= {"complex64": _NOISE["float32"], "complex128": _NOISE["float64"]}
# Beside one huge value any error would look small, so noise also has an absolute limit.
LARGEST_NOISE = 0.1
_SLIGHT = 10


@dataclass(frozen=True)
class Tolerance:
    rtol: float = 0.0
    atol: float = 0.0


@dataclass(frozen=True)
class Difference:
    kind: Literal["shape", "type", "values"]
    where: str
    detail: str
    """Completes a sentence that starts with `where`."""
    size: float = math.inf
    """The largest error, in multiples of the largest that is noise."""
    needed_atol: float = math.inf

    @property
    def is_noise(self) -> bool:
        return self.size <= 1

    @property
    def is_slight(self) -> bool:
        """Perhaps more than rounding, but too little to show that anyone computes the wrong thing."""
        return self.size <= _SLIGHT

    def __str__(self) -> str:
        return f"{self.where} {self.detail}"


def compare(actual: Datum, expected: Datum, tolerance: Tolerance, where: str) -> list[Difference]:
    return list(_differences(actual, expected, tolerance, where))


def worst(differences: Sequence[Difference]) -> Difference | None:
    return max(differences, key=lambda found: (found.kind != "values", found.size), default=None)


def _differences(actual: Datum, expected: Datum, tolerance: Tolerance, where: str) -> Iterator[Difference]:
    if isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray):
        if difference := _tensor_difference(actual, expected, tolerance, where):
            yield difference
    elif isinstance(actual, list) and isinstance(expected, list):
        if len(actual) != len(expected):
            yield Difference("shape", where, f"has {len(actual)} elements instead of {len(expected)}")
            return
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            yield from _differences(pair[0], pair[1], tolerance, f"{where}[{index}]")
    elif isinstance(actual, dict) and isinstance(expected, dict):
        if actual.keys() != expected.keys():
            yield Difference("shape", where, "has other keys")
            return
        for key, value in expected.items():
            yield from _differences(_typed_like(actual[key], value), value, tolerance, f"{where}[{key!r}]")
    elif actual is not None or expected is not None:
        yield Difference("type", where, f"is {_kind(actual)} instead of {_kind(expected)}")


def _typed_like(value: Any, expected: Datum) -> Any:
    """The Python binding returns a map's values as plain numbers, which have no width."""
    if isinstance(value, int | float | str) and isinstance(expected, np.ndarray):
        same_kind = isinstance(value, str) == (expected.dtype == object)
        return np.asarray(value, dtype=expected.dtype if same_kind else None)
    return value


def _kind(value: Datum) -> str:
    names = {list: "a sequence", dict: "a map", type(None): "empty"}
    return names.get(type(value), "a tensor")


def _tensor_difference(
    actual: NDArray[Any], expected: NDArray[Any], tolerance: Tolerance, where: str
) -> Difference | None:
    if actual.shape != expected.shape:
        return Difference("shape", where, f"has shape {list(actual.shape)} instead of {list(expected.shape)}")
    if actual.dtype != expected.dtype:
        return Difference("type", where, f"has type {_type(actual)} instead of {_type(expected)}")
    if expected.dtype != object and actual.tobytes() == expected.tobytes():
        return None
    if expected.dtype.kind in "fc" or "float" in expected.dtype.name:
        with np.errstate(all="ignore"):
            return _numeric_difference(actual, expected, tolerance, where)
    if wrong := np.count_nonzero(actual != expected):
        return Difference("values", where, f"differs in {wrong} of {expected.size} values")
    return None


def _type(tensor: NDArray[Any]) -> str:
    return "string" if tensor.dtype == object else tensor.dtype.name


def _numeric_difference(
    actual: NDArray[Any], expected: NDArray[Any], tolerance: Tolerance, where: str
) -> Difference | None:
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    got, wanted = actual.astype(wide).ravel(), expected.astype(wide).ravel()
    finite = np.isfinite(got) & np.isfinite(wanted)
    if wrong := np.count_nonzero(~(finite | (got == wanted) | (np.isnan(got) & np.isnan(wanted)))):
        return Difference(
            "values", where, f"differs in {wrong} of {expected.size} values, by NaN or infinity"
        )
    error, magnitude = np.abs(got[finite] - wanted[finite]), np.abs(wanted[finite])
    excess = error - tolerance.rtol * magnitude
    failing = excess > tolerance.atol
    if not failing.any():
        return None
    largest = float(error[failing].max())
    # A mask's stand-in for infinity is no measure of what the op computes with.
    ordinary = magnitude < (6e4 if expected.dtype == np.float16 else 1e30)
    scale = float(magnitude[ordinary | (error > 0)].max(initial=0))
    noise = min(_NOISE.get(expected.dtype.name, 0) * scale, LARGEST_NOISE)
    return Difference(
        "values", where, f"is off by up to {largest:.2g} in values up to {scale:.3g}",
        size=largest / noise if noise else math.inf, needed_atol=float(excess.max()),
    )  # fmt: skip
