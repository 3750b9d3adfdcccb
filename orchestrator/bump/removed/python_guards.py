"""Which Python code is protected against a name that onnx may lack."""

import ast
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from orchestrator.bump.removed.python_api import dotted

IMPORT_ERRORS = frozenset({"ImportError", "ModuleNotFoundError"})
ATTRIBUTE_ERRORS = frozenset({"AttributeError"})

_ANY_ERROR = {"Exception", "BaseException"}
_LONGEST_PROBE = 3
"""In statements. An `except Exception` around a longer block only reports failures, and is no fallback."""
_ONNX_VERSION = re.compile(
    r"onnx(?!_?(?:runtime|mlir|script))[\w.]*version|version[\w.]*(?:\(['\"]|_)onnx(?![a-z])|\bIR_VERSION",
    re.IGNORECASE,
)


class Skipped(NamedTuple):
    """The branches of a condition that do not run with the new onnx."""

    if_true: bool = False
    if_false: bool = False

    def negated(self) -> "Skipped":
        return Skipped(self.if_false, self.if_true)


EITHER = Skipped(True, True)
"""The condition asks about onnx, and its answer is not known. Both branches then count as guarded."""


def skipped_by(test: ast.expr, probe: Callable[[ast.expr], Skipped | None]) -> Skipped:
    """`probe` knows the expressions that ask whether onnx has a name."""
    if known := probe(test):
        return known
    match test:
        case ast.UnaryOp(op=ast.Not()):
            return skipped_by(test.operand, probe).negated()
        case ast.BoolOp():
            if_true, if_false = zip(*(skipped_by(value, probe) for value in test.values), strict=True)
            if isinstance(test.op, ast.And):
                return Skipped(any(if_true), all(if_false))
            return Skipped(all(if_true), any(if_false))
        case ast.Compare(ops=[ast.Is() | ast.IsNot() as op], comparators=[ast.Constant(value=None)]):
            skipped = skipped_by(test.left, probe)
            return skipped.negated() if isinstance(op, ast.Is) else skipped
        case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() as op], comparators=[right]):
            on_the_left, on_the_right = (_is_onnx_version(side, probe) for side in (test.left, right))
            if on_the_left != on_the_right:
                # A name that is gone stays gone, so only the branch for older versions is safe.
                is_true_if_older = on_the_left == isinstance(op, ast.Lt | ast.LtE)
                return Skipped(is_true_if_older, not is_true_if_older)
    if dotted(test)[-1:] == ("TYPE_CHECKING",):
        return Skipped(if_true=True)
    return EITHER if _is_onnx_version(test, probe) else Skipped()


def _is_onnx_version(node: ast.expr, probe: Callable[[ast.expr], Skipped | None]) -> bool:
    mentions_a_version = False
    for child in ast.walk(node):
        if isinstance(child, ast.Name) and probe(child) == EITHER:
            return True
        word = getattr(child, "id", "") or getattr(child, "attr", "")
        mentions_a_version |= "version" in word.lower()
    return mentions_a_version and _ONNX_VERSION.search(ast.unparse(node)) is not None


def errors_in(types: Sequence[ast.expr | None], body: Sequence[ast.stmt]) -> frozenset[str]:
    """Of the errors that a missing name raises in `body`, those that these exception types catch."""
    names = {"Exception"} if None in types else set()
    for node in filter(None, types):
        names |= {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}
    caught: frozenset[str] = frozenset()
    if names & (IMPORT_ERRORS | _ANY_ERROR):
        caught |= IMPORT_ERRORS
    size = sum(isinstance(node, ast.stmt) for statement in body for node in ast.walk(statement))
    if names & ATTRIBUTE_ERRORS or (names & _ANY_ERROR and size <= _LONGEST_PROBE):
        caught |= ATTRIBUTE_ERRORS
    return caught


def gives_up(body: Sequence[ast.stmt]) -> bool:
    """It ends with an error, so it is no fallback."""
    match body[-1]:
        case ast.Raise():
            return "Skip" not in ast.unparse(body[-1])
        case ast.Expr(value=ast.Call(func=function)):
            return dotted(function)[-1:] == ("exit",)
    return False


def leaves(body: Sequence[ast.stmt]) -> bool:
    """The statements after it do not run."""
    match body[-1:]:
        case [ast.Return() | ast.Continue() | ast.Break()]:
            return True
        case [ast.Raise()]:
            return not gives_up(body)
        case [ast.Expr(value=ast.Call(func=function))]:
            return dotted(function)[-1:] in (("skip",), ("skipTest",))
    return False
