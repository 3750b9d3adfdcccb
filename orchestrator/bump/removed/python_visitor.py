"""Walks parsed Python, and follows which names stand for onnx and which code is guarded."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from orchestrator.bump.removed.model import Use
from orchestrator.bump.removed.python_api import Dotted, LostPython, dotted, imports_of
from orchestrator.bump.removed.python_guards import (
    ATTRIBUTE_ERRORS,
    EITHER,
    IMPORT_ERRORS,
    Skipped,
    errors_in,
    gives_up,
    leaves,
    skipped_by,
)

_ALL_ERRORS = IMPORT_ERRORS | ATTRIBUTE_ERRORS
_IMPORTERS = ("import_module", "__import__")

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def uses_in(tree: ast.Module, lost: LostPython) -> list[Use]:
    return _Reader(lost).read(tree)


@dataclass
class _Scope:
    aliases: dict[str, Dotted] = field(default_factory=dict)
    """Local names for parts of onnx."""
    stars: list[Dotted] = field(default_factory=list)
    own: set[str] = field(default_factory=set)
    flags: dict[str, Skipped] = field(default_factory=dict)
    """Variables that hold what a guard found."""
    caught: frozenset[str] = frozenset()

    def inner(self) -> "_Scope":
        return _Scope(dict(self.aliases), list(self.stars), set(self.own), dict(self.flags))

    def rebind(self, name: str) -> None:
        self.aliases.pop(name, None)
        self.own.add(name)


class _Reader(ast.NodeVisitor):
    def __init__(self, lost: LostPython) -> None:
        self._lost = lost
        self._scope = _Scope()
        self._uses: list[Use] = []
        self._guarded = 0
        """How many uses were guarded so far."""
        self._functions: list[tuple[Function, _Scope, frozenset[str]]] = []

    def read(self, tree: ast.Module) -> list[Use]:
        self._block(tree.body)
        # A function runs later, and so sees all names of the scope around it.
        for function, outer, caught in self._functions:
            self._scope = replace(outer.inner(), caught=caught)
            for argument in ast.walk(function.args):
                if isinstance(argument, ast.arg):
                    self._scope.rebind(argument.arg)
            self._block(function.body if isinstance(function.body, list) else [function.body])
        return self._uses

    def _need(self, name: Dotted, node: ast.AST, errors: frozenset[str], known_parts: int = 0) -> None:
        """If the first `known_parts` are lost, the use is the import that named them."""
        lost = self._lost.lost_part_of(name) if name else None
        if lost is None or (parts := lost.name.count(".") + 1) <= known_parts:
            return
        if errors <= self._scope.caught:
            self._guarded += 1
        else:
            self._uses.append(Use(lost, getattr(node, "lineno", 1), member=next(iter(name[parts:]), None)))

    def _meaning(self, node: ast.AST) -> Dotted:
        """The expression as a dotted name from `onnx` on. Empty if it is none."""
        head, *rest = dotted(node) or ("",)
        return (*self._scope.aliases[head], *rest) if head in self._scope.aliases else ()

    @contextmanager
    def _catching(self, errors: frozenset[str]) -> Iterator[None]:
        before = self._scope.caught
        self._scope.caught |= errors
        yield
        self._scope.caught = before

    def _block(self, nodes: Iterable[ast.AST], *, is_skipped: bool = False) -> None:
        with self._catching(_ALL_ERRORS if is_skipped else frozenset()):
            for node in nodes:
                self.visit(node)

    def _skipped(self, test: ast.expr) -> Skipped:
        return skipped_by(test, self._probe)

    def _probe(self, node: ast.expr) -> Skipped | None:
        if isinstance(node, ast.Name):
            return self._scope.flags.get(node.id)
        name = self._named_by_string(node, "hasattr", "getattr", "find_spec")
        if not name:
            return None
        is_present = len(self._lost.new.walk(name)) == len(name)
        return Skipped(if_true=not is_present, if_false=is_present)

    def _named_by_string(self, node: ast.AST, *functions: str) -> Dotted:
        """What a call such as `hasattr(onnx, "mapping")` or `find_spec("onnx.mapping")` is about."""
        if not isinstance(node, ast.Call) or (dotted(node.func) or ("",))[-1] not in functions:
            return ()
        match node.args:
            case [ast.Constant(value=str(module)), *_] if module.split(".")[0] == "onnx":
                return tuple(module.split("."))
            case [holder, ast.Constant(value=str(attribute)), *_] if self._meaning(holder):
                return (*self._meaning(holder), attribute)
        return ()

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias, (name, target, needed) in zip(node.names, imports_of(node), strict=True):
            self._scope.rebind(name)
            if target[0] != "onnx":
                continue
            self._need(needed, alias, IMPORT_ERRORS)
            if name == "*":
                self._scope.stars.append(target)
            else:
                self._scope.aliases[name] = target

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        self.visit_Import(node)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        name = self._meaning(node)
        if not name:
            self.generic_visit(node)
            return
        if not isinstance(node.ctx, ast.Load):
            name = name[:-1]
        self._need(name, node, ATTRIBUTE_ERRORS, len(self._scope.aliases[dotted(node)[0]]))

    def visit_Name(self, node: ast.Name) -> None:
        if not isinstance(node.ctx, ast.Load):
            self._scope.rebind(node.id)
        elif node.id not in self._scope.own:
            names = [(*module, node.id) for module in self._scope.stars]
            if not any(len(self._lost.new.walk(name)) == len(name) for name in names):
                for name in names:
                    self._need(name, node, ATTRIBUTE_ERRORS, len(name) - 1)

    def visit_Call(self, node: ast.Call) -> None:
        self._need(self._named_by_string(node, *_IMPORTERS), node, IMPORT_ERRORS)
        if len(node.args) <= 2:  # a third is the default
            self._need(self._named_by_string(node, "getattr"), node, ATTRIBUTE_ERRORS)
        self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> None:
        meaning, skipped = self._meaning(node.value), self._skipped(node.value)
        self._block([node.value, *node.targets])
        for target in node.targets:
            if isinstance(target, ast.Name):
                if meaning:
                    self._scope.aliases[target.id] = meaning
                if any(skipped):
                    self._scope.flags[target.id] = skipped

    def visit_If(self, node: ast.If) -> None:
        self.visit(node.test)
        skipped = self._skipped(node.test)
        self._block(node.body, is_skipped=skipped.if_true)
        self._block(node.orelse, is_skipped=skipped.if_false)
        if (skipped.if_false and leaves(node.body)) or (skipped.if_true and leaves(node.orelse)):
            self._scope.caught = _ALL_ERRORS  # until the block around it ends

    def visit_IfExp(self, node: ast.IfExp) -> None:
        self.visit(node.test)
        skipped = self._skipped(node.test)
        self._block([node.body], is_skipped=skipped.if_true)
        self._block([node.orelse], is_skipped=skipped.if_false)

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        is_skipped = False
        for value in node.values:
            self._block([value], is_skipped=is_skipped)
            skipped = self._skipped(value)
            is_skipped |= skipped.if_true if isinstance(node.op, ast.And) else skipped.if_false

    def visit_Try(self, node: ast.Try) -> None:
        fallbacks = [handler for handler in node.handlers if not gives_up(handler.body)]
        errors, guarded_before = errors_in([handler.type for handler in fallbacks], node.body), self._guarded
        with self._catching(errors):
            self._block(node.body)
        fails = self._guarded > guarded_before
        aliases = dict(self._scope.aliases)
        self._block(node.orelse, is_skipped=fails)
        # If the first choice works, the handler is the fallback for an older onnx.
        tries_onnx = any(self._is_of_onnx(child) for statement in node.body for child in ast.walk(statement))
        for handler in node.handlers:
            is_for_missing_names = bool(errors_in([handler.type], node.body))
            self._block(handler.body, is_skipped=is_for_missing_names and tries_onnx and not fails)
        if fails:
            self._scope.flags |= dict.fromkeys(_assigned_in(node), EITHER)
        else:
            self._scope.aliases |= aliases  # `except ImportError: onnx = None`
        self._block(node.finalbody)

    def _is_of_onnx(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Import | ast.ImportFrom):
            return any(target[0] == "onnx" for _, target, _ in imports_of(node))
        return bool(self._meaning(node))

    def visit_With(self, node: ast.With) -> None:
        types: list[ast.expr] = []
        for item in node.items:
            self.visit(item)
            if isinstance(call := item.context_expr, ast.Call) and dotted(call.func)[-1:] == ("suppress",):
                types += call.args
        with self._catching(errors_in(types, node.body)):
            self._block(node.body)

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._block([*node.decorator_list, *node.bases, *node.keywords])
        self._scope.rebind(node.name)
        first_method, outer = len(self._functions), self._scope
        self._scope = replace(outer.inner(), caught=outer.caught)
        self._block(node.body, is_skipped=self._is_skipped_test(node.decorator_list))
        self._scope = outer
        # Methods do not see the names of their class.
        self._functions[first_method:] = [
            (method, outer, caught) for method, _, caught in self._functions[first_method:]
        ]

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self._block(node.decorator_list)
        self._scope.rebind(node.name)
        self._define(node, is_skipped=self._is_skipped_test(node.decorator_list))

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> None:
        self.visit_FunctionDef(node)

    def visit_Lambda(self, node: ast.Lambda) -> None:
        self._define(node, is_skipped=False)

    def _define(self, function: Function, *, is_skipped: bool) -> None:
        self.visit(function.args)
        self._block(filter(None, [getattr(function, "returns", None)]))
        self._functions.append((function, self._scope, _ALL_ERRORS if is_skipped else self._scope.caught))

    def _is_skipped_test(self, decorators: Sequence[ast.expr]) -> bool:
        for decorator in decorators:
            if isinstance(decorator, ast.Call) and decorator.args:
                name, skipped = dotted(decorator.func)[-1:], self._skipped(decorator.args[0])
                if (name in (("skipIf",), ("skipif",)) and skipped.if_false) or (
                    name == ("skipUnless",) and skipped.if_true
                ):
                    return True
        return False


def _assigned_in(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
