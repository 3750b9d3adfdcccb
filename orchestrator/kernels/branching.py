"""Implementations that look at the node's opset, and would behave differently at the new one."""

import operator
import re
from collections.abc import Iterable

from orchestrator.kernels.preprocessor import CppFile
from orchestrator.kernels.steps import Step
from orchestrator.kernels.unsafe import UnsafeEdit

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
    rf"|\b(?P<left>\d{{1,9}})\s*(?P<equality>[=!]=)\s*(?:\w+(?:\(\))?(?:\.|->))*{_OPSET}",
    re.IGNORECASE,
)
_SWITCH = re.compile(rf"\bswitch\s*\([^;{{]*?{_OPSET}\s*\)", re.IGNORECASE)


def require_same_behaviour(step: Step, files: Iterable[CppFile]) -> None:
    """Ops share files, and a threshold that is not next to either version was written for another op."""
    meant = {step.previous, step.previous + 1, step.version - 1, step.version}
    for file in files:
        for test in _COMPARISON.finditer(file.statements):
            compare, number = _COMPARE[test["sign"] or test["equality"]], int(test["number"] or test["left"])
            if number in meant and compare(step.previous, number) != compare(step.version, number):
                written = " ".join(test[0].split())
                reason = f"the implementation tests `{written}`, which turns out otherwise at {step.version}"
                raise UnsafeEdit(reason, file.location(test.start()))
        switch = _SWITCH.search(file.statements)
        if switch and re.search(rf"\bcase\s+{step.previous}\s*:", file.statements[switch.end() :]):
            reason = f"the implementation has a case for opset {step.previous}"
            raise UnsafeEdit(reason, file.location(switch.start()))
