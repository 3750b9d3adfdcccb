"""The names of onnx's Python package, read without running it. Only modules that are asked for are parsed."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from orchestrator.bump.removed.model import Kind, Lost
from orchestrator.bump.removed.tree import OnnxTree, proto_names

Dotted = tuple[str, ...]

_MAX_IMPORT_DEPTH = 12


@dataclass
class Scope:
    """A module, a class, or a value whose attributes cannot be seen."""

    file: str = ""
    names: dict[str, "Scope | Dotted"] = field(default_factory=dict)
    """A dotted name is an import."""
    inherits: list[Dotted] = field(default_factory=list)
    """Star imports, or base classes."""
    exported: set[str] | None = None
    """`__all__`."""
    module: Dotted = ()
    is_open: bool = False
    """It may have more names than those that are known."""

    def exports(self, name: str) -> bool:
        return not name.startswith("_") if self.exported is None else name in self.exported


_VALUE = Scope(is_open=True)
_UNKNOWN = Scope(is_open=True)
"""What may exist or not. It is never reported."""


def parse(text: str) -> ast.Module | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the escapes in someone else's strings
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def dotted(node: ast.AST) -> Dotted:
    """`a.b.c` as its parts. Empty for any other expression."""
    parts: list[str] = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return (node.id, *reversed(parts)) if isinstance(node, ast.Name) else ()


def imports_of(
    node: ast.Import | ast.ImportFrom, package: Dotted = ()
) -> Iterator[tuple[str, Dotted, Dotted]]:
    """For each name: what it is called from here on, what that stands for, and what has to exist."""
    for alias in node.names:
        target = tuple(alias.name.split("."))
        if isinstance(node, ast.Import):
            yield alias.asname or target[0], target if alias.asname else target[:1], target
            continue
        start = (package[: len(package) + 1 - node.level] or (".",)) if node.level else ()
        module = (*start, *(node.module.split(".") if node.module else ()))
        target = module if alias.name == "*" else (*module, alias.name)
        yield alias.asname or alias.name, target, target


class PythonApi:
    def __init__(self, tree: OnnxTree) -> None:
        self.tree = tree
        self._modules: dict[Dotted, Scope | None] = {}

    def walk(self, name: Dotted, depth: int = 0) -> list[Scope]:
        """What each part of the name is, up to the first that is missing."""
        scopes: list[Scope] = []
        for part in name:
            scope = self._member(scopes[-1], part, depth) if scopes else self._module((part,))
            if scope is None:
                break
            scopes.append(scope)
        return scopes

    def _resolve(self, name: Dotted, depth: int) -> Scope:
        scopes = self.walk(name, depth + 1) if name[0] == "onnx" and depth < _MAX_IMPORT_DEPTH else []
        return scopes[-1] if len(scopes) == len(name) and scopes[-1] is not _UNKNOWN else _VALUE

    def _member(self, scope: Scope, name: str, depth: int) -> Scope | None:
        submodule = (*scope.module, name)
        bound = scope.names.get(name)
        if isinstance(bound, Scope):
            return bound
        if bound and bound != submodule:
            return self._resolve(bound, depth)
        if scope.module and (module := self._module(submodule)):
            return module
        if bound:
            return _VALUE  # a module that the build generates
        is_open = scope.is_open or (scope.file.endswith(".pyi") and name in self._bound_in_cpp)
        for parent in scope.inherits:
            inherited = self._resolve(parent, depth)
            if scope.module and not inherited.exports(name):
                continue
            member = self._member(inherited, name, depth + 1)
            if member is not None and member is not _UNKNOWN:
                return member
            is_open |= member is _UNKNOWN
        return _UNKNOWN if is_open else None

    def _module(self, name: Dotted) -> Scope | None:
        if name not in self._modules:
            self._modules[name] = self._load(name)
        return self._modules[name]

    def _load(self, name: Dotted) -> Scope | None:
        stem = "/".join(name)
        for file in (f"{stem}/__init__.py", f"{stem}.py", f"{stem}/__init__.pyi", f"{stem}.pyi"):
            if file in self.tree.paths:
                return read_module(file, self.tree.text(file))
        if stem in self.tree.paths:
            return Scope(stem, module=name)
        if proto := self.tree.source_of(stem):
            return _proto_module(proto, self.tree.text(proto))
        if (
            f"{stem}.py.in" in self.tree.paths
            or f"{stem}.py" in self._ignored
            or name[-1] in self._extensions
        ):
            return _UNKNOWN
        return None

    @cached_property
    def _ignored(self) -> set[str]:
        """Paths in .gitignore, which the build writes."""
        return {line.strip().lstrip("/") for line in self.tree.text(".gitignore").splitlines()}

    @cached_property
    def _bindings(self) -> str:
        """The C++ of the extension module. Its stubs may lag behind it."""
        return "\n".join(map(self.tree.text, self.tree.files.glob("onnx/*py*.cc")))

    @cached_property
    def _extensions(self) -> set[str]:
        return set(re.findall(r"_MODULE\(\s*(\w+)", self._bindings))

    @cached_property
    def _bound_in_cpp(self) -> set[str]:
        return set(re.findall(r'"(\w+)"', self._bindings))


class LostPython:
    def __init__(self, olds: Sequence[OnnxTree], new: OnnxTree) -> None:
        self._olds = [PythonApi(old) for old in olds]
        self.new = PythonApi(new)
        self._answers: dict[Dotted, Lost | None] = {}

    def lost_part_of(self, name: Dotted) -> Lost | None:
        """The name up to its first part that is missing, if an old onnx had that."""
        if name not in self._answers:
            present = len(self.new.walk(name)) if name[0] == "onnx" else len(name)
            self._answers[name] = self._lost(name[: present + 1]) if 0 < present < len(name) else None
        return self._answers[name]

    def _lost(self, name: Dotted) -> Lost | None:
        for old in self._olds:
            scopes = old.walk(name)
            if len(scopes) == len(name) and scopes[-1] is not _UNKNOWN:
                is_module = scopes[-1].module == name
                file = scopes[-1].file if is_module else scopes[-2].file
                return Lost(Kind.PYTHON, ".".join(name), old.tree.commit, file, is_module)
        return None


def module_name(file: str) -> Dotted:
    return tuple(re.sub(r"(/__init__)?\.pyi?$", "", file).split("/"))


@lru_cache(maxsize=512)
def read_module(file: str, text: str) -> Scope:
    scope = Scope(file, module=module_name(file))
    tree = parse(text)
    if tree is None:
        scope.is_open = True
        return scope
    _bind(scope, tree.body, scope.module)
    if "__getattr__" in scope.names:
        # That is how a module keeps a deprecated name, which it must then spell out.
        scope.names = dict.fromkeys(_strings(tree), _VALUE) | scope.names
    scope.is_open = "globals()" in text
    return scope


def _strings(node: ast.AST) -> Iterator[str]:
    for child in ast.walk(node):
        if isinstance(child, ast.Constant) and isinstance(child.value, str):
            yield child.value


def _bind(scope: Scope, statements: Iterable[ast.AST], module: Dotted) -> None:
    """Enters the names that these statements bind, in any branch that runs."""
    for node in statements:
        match node:
            case ast.Import() | ast.ImportFrom():
                for name, target, _ in imports_of(node, tuple(scope.file.split("/")[:-1])):
                    if name == "*":
                        scope.inherits.append(target)
                    else:
                        scope.names[name] = target
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                scope.names[node.name] = _VALUE
            case ast.ClassDef():
                bases = [
                    (*module, *name) for name in map(dotted, node.bases) if name and name[0] in scope.names
                ]
                scope.names[node.name] = inner = Scope(scope.file)
                inner.inherits = [base for base in bases if _is_from_onnx(scope.names[base[len(module)]])]
                _bind(inner, node.body, module)
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign():
                _bind_assignment(scope, node)
            case ast.Delete():
                for deleted in node.targets:
                    scope.names.pop(".".join(dotted(deleted)), None)
            case ast.If() if dotted(node.test)[-1:] == ("TYPE_CHECKING",):
                _bind(scope, node.orelse, module)
            case ast.stmt() | ast.ExceptHandler() | ast.match_case():
                _bind(scope, ast.iter_child_nodes(node), module)


def _is_from_onnx(bound: Scope | Dotted) -> bool:
    return isinstance(bound, Scope) or bound[0] == "onnx"


def _bind_assignment(scope: Scope, node: ast.Assign | ast.AnnAssign | ast.AugAssign) -> None:
    for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
        for name in ast.walk(target):
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                scope.names[name.id] = _VALUE
                if name.id == "__all__":
                    scope.exported = {*(scope.exported or ()), *_strings(node)}


@lru_cache(maxsize=64)
def _proto_module(file: str, text: str) -> Scope:
    scopes: dict[Dotted, Scope] = {(): Scope(file)}
    for name in proto_names(text):
        scopes[name[:-1]].names[name[-1]] = scopes[name] = Scope(file)
    return scopes[()]
