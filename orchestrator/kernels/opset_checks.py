"""Code that looks at a node's opset, and would take another branch at the new one."""

import operator
import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from orchestrator.cpp.source import CppFile
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.values import Location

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


class OpsetCheck(NamedTuple):
    """A comparison that gives a different result at an update's new version."""

    written: str
    number: int
    location: Location
    node: str = ""
    """The variable whose version is tested, if that is plain to see."""


def review_kernel(update: OpUpdate, files: Iterable[CppFile]) -> Iterator[str]:
    """Refuses a kernel that would take another branch at the new version.

    Ops share files. So a comparison with a number far from both versions only gets a note.
    """
    nearby = {update.previous, update.previous + 1, update.version - 1, update.version}
    for file in files:
        for check in _differing_checks(file, update):
            fault = f"tests `{check.written}`, which gives a different result at {update.version}"
            if check.number in nearby:
                raise UnsafeEdit(f"the implementation {fault}", check.location)
            yield f"{check.location} {fault}. Check that this is meant for another op."


def optimizer_check(update: OpUpdate, file: CppFile, known_lists: Collection[int]) -> OpsetCheck | None:
    """A test that singles out the previous version. `known_lists` are where lists with a known op start."""
    for test in _MATCHES.finditer(file.statements):
        versions = set(map(int, re.findall(r"\d+", test[1])))
        stops_before = update.previous in versions and update.version not in versions
        if stops_before and test.start(1) not in known_lists:
            return OpsetCheck(" ".join(test[0].split()), update.previous, file.location(test.start()))
    for check in _differing_checks(file, update):
        if check.number == update.previous and not _bounds_another_node(check, update, file):
            return check
    return None


def _bounds_another_node(check: OpsetCheck, update: OpUpdate, file: CppFile) -> bool:
    """Such as `dq_node.SinceVersion() <= 21` in a file that checks `node` for Reshape."""
    if not check.node or not re.search("[<>]", check.written):
        return False
    is_checked = re.search(rf'\b{check.node}\s*,\s*"{re.escape(update.name)}"', file.statements)
    return not is_checked and update.name.casefold() not in check.node.replace("_", "").casefold()


def _differing_checks(file: CppFile, update: OpUpdate) -> Iterator[OpsetCheck]:
    comparisons, switch = _checks_in(file.statements)
    for test in comparisons:
        number = int(test["number"] or test["left"])
        if _holds(test, update.previous) != _holds(test, update.version):
            node = _RECEIVER.search(file.statements, file.line_start(test.start()), test.start())
            written = " ".join(test[0].split())
            yield OpsetCheck(written, number, file.location(test.start()), node[1] if node else "")
    if switch and re.search(rf"\bcase\s+{update.previous}\s*:", file.statements[switch.end() :]):
        yield OpsetCheck(f"case {update.previous}", update.previous, file.location(switch.start()))


def _holds(comparison: re.Match[str], opset: int) -> bool:
    if comparison["sign"]:
        return bool(_COMPARE[comparison["sign"]](opset, int(comparison["number"])))
    return bool(_COMPARE[comparison["left_sign"]](int(comparison["left"]), opset))


@lru_cache(maxsize=256)  # most ops include the same headers
def _checks_in(code: str) -> tuple[list[re.Match[str]], re.Match[str] | None]:
    return list(_COMPARISON.finditer(code)), _SWITCH.search(code)
