"""onnx-mlir's support table: the versions that its dialect imports, and the ops that each target lowers."""

import ast
import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from orchestrator.errors import UsageError
from orchestrator.ops.model import Action, Coverage, ImportState
from orchestrator.ops.registry import Registry
from orchestrator.upstream.schemas import Schema
from orchestrator.values import Location

_DIRECTIVE = re.compile(r"==(ARCH|OP|MIN|UNSUPPORTED|LIM|TODO|LEVEL)==[ \t]*(.*)")
_FIRST_WORD = re.compile(r"\w+")
_FIRST_NUMBER = re.compile(r"\d{1,9}\b")


@dataclass(frozen=True)
class Imported:
    """An entry of `version_dict`, which names ops without their domain."""

    versions: tuple[int, ...]
    location: Location


@dataclass
class OpComment:
    """An `==OP==` comment, with those that follow it."""

    location: Location
    min_opset: int | None = None
    unsupported_from: int | None = None
    limitations: list[str] = field(default_factory=list)
    todo: list[str] = field(default_factory=list)
    levels: list[str] = field(default_factory=list)


def parse_version_dict(path: str, text: str) -> dict[str, Imported]:
    """The script is parsed and never run."""
    assigned = _last_assignment(path, text, "version_dict")
    if not isinstance(assigned, ast.Dict) or not assigned.keys:
        where = f"{path}:{assigned.lineno}" if assigned else path
        raise _unreadable(where, "there is no version_dict that lists ops as a plain literal")
    entries = {}
    for key, value in zip(assigned.keys, assigned.values, strict=True):
        location = Location(path=path, line=(key or value).lineno)
        name, versions = _name_in(key), _versions_in(value)
        if name is None or not versions:
            raise _unreadable(
                str(location), "this entry of version_dict is not a name with a list of numbers"
            )
        entries[name] = Imported(versions, location)
    return entries


def _name_in(key: ast.expr | None) -> str | None:
    return key.value if isinstance(key, ast.Constant) and isinstance(key.value, str) else None


def _versions_in(value: ast.expr) -> tuple[int, ...]:
    """Empty unless it is a plain list of numbers."""
    if not isinstance(value, ast.List | ast.Tuple):
        return ()
    versions = []
    for item in value.elts:
        if not isinstance(item, ast.Constant) or type(item.value) is not int:
            return ()
        versions.append(item.value)
    return tuple(versions)


def _last_assignment(path: str, text: str, name: str) -> ast.expr | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # of the script's own style, such as bad escapes
            module = ast.parse(text.encode("utf-8", "replace").decode())
    except SyntaxError as error:
        raise _unreadable(f"{path}:{error.lineno or 1}", f"this is not valid Python ({error.msg})") from error
    except (RecursionError, MemoryError, ValueError) as error:
        raise _unreadable(path, "this is nested too deeply, or is not Python") from error
    for statement in reversed(module.body):
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            if any(isinstance(target, ast.Name) and target.id == name for target in targets):
                return statement.value
    return None


def parse_directives(path: str, text: str, target: str) -> dict[str, OpComment] | None:
    """`None` if no `==ARCH==` names the target."""
    comments: dict[str, OpComment] = {}
    named = active = False
    comment = None
    for number, line in enumerate(text.split("\n"), 1):
        if directive := _DIRECTIVE.search(line):
            kind, argument = directive[1], directive[2].strip()
            location = Location(path=path, line=number)
            if kind == "ARCH":
                active = _argument(_FIRST_WORD, argument, location).casefold() == target
                comment = None
                named |= active
            elif active and kind == "OP":
                comment = comments.setdefault(_argument(_FIRST_WORD, argument, location), OpComment(location))
            elif comment:
                _attach(comment, kind, argument, location)
    if named and not comments:
        raise _unreadable(path, f"no ==OP== comment follows '==ARCH== {target}'")
    return comments or None


def _attach(comment: OpComment, kind: str, argument: str, location: Location) -> None:
    if kind == "MIN":
        comment.min_opset = int(_argument(_FIRST_NUMBER, argument, location))
    elif kind == "UNSUPPORTED":
        comment.unsupported_from = int(_argument(_FIRST_NUMBER, argument, location))
    elif kind == "LEVEL":
        comment.levels += _FIRST_WORD.findall(argument)
    else:
        # A limitation can be a list, written as one line of HTML and Markdown.
        items = (item.strip().removeprefix("- ") for item in re.split(r"<br ?/?>", argument))
        notes = comment.limitations if kind == "LIM" else comment.todo
        notes.extend(item for item in items if item)


def _argument(shape: re.Pattern[str], argument: str, location: Location) -> str:
    if match := shape.match(argument):
        return match[0]
    raise _unreadable(str(location), "this directive lacks its name or number")


def _unreadable(where: str, problem: str) -> UsageError:
    return UsageError(f"{where}: {problem}.", "Correct it, or the [ops] table of the playbook.")


class DialectRegistry(Registry):
    remedies: ClassVar[Mapping[Action, str]] = {
        Action.REREGISTER: "add the version to version_dict",
        Action.CHANGED_BEHAVIOUR: "bring the import and the lowering in line with the spec",
        Action.NEW_KERNEL: "import and lower it",
    }

    def __init__(
        self,
        imported: Mapping[str, Imported],
        comments: Mapping[str, OpComment],
        needs_no_kernel: Collection[str],
    ) -> None:
        super().__init__(needs_no_kernel)
        self._imported = imported
        # Since the project has had ==MIN==, an ==OP== without one only marks the place of an op's tests.
        needs_min = any(comment.min_opset is not None for comment in comments.values())
        self._comments = comments
        self._lowered = {
            name for name, comment in comments.items() if comment.min_opset is not None or not needs_min
        }

    def serves(self, schema: Schema, opset: int | None = None) -> bool:
        return self._state(schema, opset) == "supported"

    def expands(self, schema: Schema, opset: int | None = None) -> bool:
        """The importer takes a newer version for its newest entry, so it expands only ops that it lacks."""
        return super().expands(schema) and schema.name not in self._imported

    def cover(self, schema: Schema, opset: int | None = None) -> Coverage:
        evidence: dict[str, Any] = {}
        if entry := self._imported.get(schema.name):
            evidence |= {"registered": str(max(entry.versions)), "location": entry.location}
        if comment := self._comments.get(schema.name):
            evidence |= {"limitations": comment.limitations, "todo": comment.todo, "levels": comment.levels}
        return Coverage(support=self.support(schema, opset), state=self._state(schema, opset), **evidence)

    def why_not(self, schema: Schema, opset: int) -> str:
        state = self._state(schema, opset)
        if state == "absent":
            return "it is not in version_dict"
        if state == "behind":
            return f"it is imported as version {max(self._imported[schema.name].versions)}, without a warning"
        if schema.name not in self._lowered:
            return "it is imported, but no ==OP== comment says that it is supported"
        comment = self._comments[schema.name]
        if opset < (comment.min_opset or 0):
            return f"it is supported only from opset {comment.min_opset}"
        return f"it is unsupported from opset {comment.unsupported_from}"

    def _state(self, schema: Schema, opset: int | None) -> ImportState:
        entry = self._imported.get(schema.name)
        if entry is None:
            return "absent"
        if max(entry.versions) < schema.version:
            return "behind"
        if schema.name not in self._lowered:
            return "imported"
        comment = self._comments[schema.name]
        if opset is not None and opset < (comment.min_opset or 0):
            return "imported"
        if comment.unsupported_from is not None and comment.unsupported_from <= (opset or schema.version):
            return "imported"
        return "supported"
