"""Code that looks at a node's opset, and would go another way at the new one."""

import operator
import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from orchestrator.kernels.preprocessor import CppFile
from orchestrator.kernels.steps import Step
from orchestrator.kernels.unsafe import UnsafeEdit
from orchestrator.ops.model import Location

_COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_OPSET = r"(?:\w*opset|\w*(?:since|start)_?version|version)\w*+(?:\(\))?"
_COMPARISON = re.compile(
    rf"\b{_OPSET}\s*(?P<sign>[=!<>]=|[<>])\s*(?P<number>\d{{1,9}})\b"
    # Without the blank, `Kernel<11> opset` would be a comparison.
    rf"|\b(?P<left>\d{{1,9}})(?:\s*(?=[=!])|\s+)(?P<left_sign>[=!<>]=|[<>])\s*(?:\w+(?:\(\))?(?:\.|->))*{_OPSET}",
    re.IGNORECASE,
)
_SWITCH = re.compile(rf"\bswitch\s*\([^;{{]*?{_OPSET}\s*\)", re.IGNORECASE)
_RECEIVER = re.compile(r"\b(\w+)(?:\.|->)\Z")
_MATCHES = re.compile(r"\bMatchesOpSinceVersion\([^;{}]*(\{[\d,\s]+\})\s*\)")


class Fork(NamedTuple):
    """A test that turns out otherwise at a step's new version."""

    written: str
    number: int
    location: Location
    node: str = ""
    """The variable whose version is tested, if that is plain to see."""


def review_kernel(step: Step, files: Iterable[CppFile]) -> Iterator[str]:
    """Refuses a kernel that forks. Ops share files, so a threshold far from both versions is only noted."""
    meant = {step.previous, step.previous + 1, step.version - 1, step.version}
    for fork in (fork for file in files for fork in _forks(file, step)):
        fault = f"tests `{fork.written}`, which turns out otherwise at {step.version}"
        if fork.number in meant:
            raise UnsafeEdit(f"the implementation {fault}", fork.location)
        yield f"{fork.location} {fault}. Check that this is meant for another op."


def optimizer_fork(step: Step, file: CppFile, known_lists: Collection[int]) -> Fork | None:
    """A test that singles out the previous version. `known_lists` are where lists with a known op start."""
    for test in _MATCHES.finditer(file.statements):
        versions = set(map(int, re.findall(r"\d+", test[1])))
        if test.start(1) not in known_lists and step.previous in versions and step.version not in versions:
            return Fork(" ".join(test[0].split()), step.previous, file.location(test.start()))
    forks = (fork for fork in _forks(file, step) if fork.number == step.previous)
    return next((fork for fork in forks if not _bounds_another_node(fork, step, file)), None)


def _bounds_another_node(fork: Fork, step: Step, file: CppFile) -> bool:
    """Such as `dq_node.SinceVersion() <= 21` in a file that checks `node` for Reshape."""
    if not fork.node or not re.search("[<>]", fork.written):
        return False
    is_checked = re.search(rf'\b{fork.node}\s*,\s*"{re.escape(step.name)}"', file.statements)
    return not is_checked and step.name.casefold() not in fork.node.replace("_", "").casefold()


def _forks(file: CppFile, step: Step) -> Iterator[Fork]:
    comparisons, switch = _tests_in(file.statements)
    for test in comparisons:
        number = int(test["number"] or test["left"])
        before, after = (
            _COMPARE[test["sign"]](version, number)
            if test["sign"]
            else _COMPARE[test["left_sign"]](number, version)
            for version in (step.previous, step.version)
        )
        if before != after:
            node = _RECEIVER.search(file.statements, test.start() - file.column(test.start()), test.start())
            yield Fork(
                " ".join(test[0].split()), number, file.location(test.start()), node[1] if node else ""
            )
    if switch and re.search(rf"\bcase\s+{step.previous}\s*:", file.statements[switch.end() :]):
        yield Fork(f"case {step.previous}", step.previous, file.location(switch.start()))


@lru_cache(maxsize=256)  # most ops include the same headers
def _tests_in(code: str) -> tuple[list[re.Match[str]], re.Match[str] | None]:
    return list(_COMPARISON.finditer(code)), _SWITCH.search(code)
