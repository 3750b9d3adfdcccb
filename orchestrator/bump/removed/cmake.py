"""The CMake targets, options and variables that onnx has lost, and where a project uses them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from orchestrator.bump.removed.model import Kind, Lost, Use
from orchestrator.bump.removed.tree import OnnxTree
from orchestrator.bump.source_file import Language, SourceFile, as_words, line_at

_TOKEN = re.compile(r'(\w+)[ \t]*\(|"(?:[^"\\]|\\.)*"|[()]', re.DOTALL)
_VARIABLE = re.compile(r"(?<![\w@])(?:[A-Z0-9_]*_)?ONNX(?:_\w+|IFI\w*)?\b(?!::)")
_MAKES_A_TARGET = ("add_library", "add_executable", "add_custom_target")
_MAKES_AN_OPTION = ("option", "cmake_dependent_option")
_EXPORTED_AS = "ONNX::"


class Command(NamedTuple):
    name: str
    arguments: str
    offset: int
    """Of the arguments."""

    @property
    def subject(self) -> str:
        return next(iter(self.arguments.split()), "").strip('"')


def commands_of(code: str) -> Iterator[Command]:
    depth, name, start = 0, "", 0
    for token in _TOKEN.finditer(code):
        if token[0] == ")" and depth:
            depth -= 1
            if depth == 0:
                yield Command(name, code[start : token.start()], start)
        elif token[0].endswith("("):
            if depth == 0:
                name, start = (token[1] or "").lower(), token.end()
            depth += 1


@dataclass
class CMakeApi:
    """By name, the file that defines or reads it."""

    targets: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    own_variables: set[str] = field(default_factory=set)
    """onnx sets them whatever the project did."""

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> "CMakeApi":
        api, options = cls(), set()
        for file, content in files.items():
            for command in commands_of(SourceFile(Language.CMAKE, content).code):
                subject = command.subject
                if command.name in _MAKES_A_TARGET and re.fullmatch(r"(?i)[\w:]*onnx[\w:]*", subject):
                    api.targets[subject] = file
                elif command.name in _MAKES_AN_OPTION or "CACHE" in command.arguments.split():
                    options.add(subject)
                    api.variables[subject] = file
                elif command.name == "set" and subject not in api.variables:
                    api.own_variables.add(subject)
                if command.name != "message":  # a summary may still print an option that does nothing
                    api.variables = dict.fromkeys(_VARIABLE.findall(command.arguments), file) | api.variables
        api.variables = {name: file for name, file in api.variables.items() if "ONNX" in name}
        api.own_variables -= options
        return api


def api_of(tree: OnnxTree) -> CMakeApi:
    globs = ("CMakeLists.txt", "cmake/**/*.cmake", "cmake/**/*.cmake.in", "onnx/**/CMakeLists.txt")
    files = [file for file in tree.files.glob(*globs) if "/test/" not in file]
    return CMakeApi.of(tree.files.read_many(files))


class LostCMake:
    def __init__(self, olds: Sequence[OnnxTree], new: OnnxTree, switches: Mapping[str, Lost]) -> None:
        """`switches` are the macros that onnx's C++ no longer tests. Builds define them."""
        self._targets: dict[str, Lost] = {}
        self._options: dict[str, Lost] = {}
        self._results: dict[str, Lost] = {}
        self._switches = switches
        now = api_of(new)
        for old in reversed(olds):
            before = api_of(old)
            for name in before.targets.keys() - now.targets.keys():
                self._targets[name] = Lost(Kind.CMAKE, name, old.commit, before.targets[name])
            for name in before.variables.keys() - now.variables.keys():
                table = self._results if name in before.own_variables else self._options
                table[name] = Lost(Kind.CMAKE, name, old.commit, before.variables[name])
        names = (*self._targets, *self._options, *self._results, *switches)
        self._words = as_words(prefix + name.rpartition(":")[2] for name in names for prefix in ("", "D"))

    def uses(self, file: SourceFile) -> Iterator[Use]:
        if not file.words_among(self._words):
            return
        code = file.code
        for found in re.finditer(r"[-/]D ?(\w+)|--target[ =]+(\w+)", code):
            lost = self._options.get(found[1]) or self._switches.get(found[1]) or self._targets.get(found[2])
            if lost:
                yield Use(lost, line_at(code, found.start()), (lost.name,))
        if file.language is Language.CMAKE:
            for lost, offset in self._uses_in_commands(code):
                own_name = f"${lost.name}" if lost.name in self._results else lost.name
                yield Use(lost, line_at(code, offset), (own_name,))

    def _uses_in_commands(self, code: str) -> Iterator[tuple[Lost, int]]:
        conditions: list[str] = []
        for command in commands_of(code):
            if command.name == "if":
                conditions.append(command.arguments)
            elif command.name == "elseif" and conditions:
                conditions[-1] += f" {command.arguments}"
            elif command.name == "endif":
                del conditions[-1:]
            elif command.name != "message":
                for lost, offset in self._named_by(command):
                    if not _is_guarded(lost.name, " ".join([*conditions, command.arguments]), conditions):
                        yield lost, command.offset + offset

    def _named_by(self, command: Command) -> Iterator[tuple[Lost, int]]:
        if command.name in ("set", *_MAKES_AN_OPTION) and command.subject in self._options:
            yield self._options[command.subject], 0
        for found in re.finditer(r"(?<![\w./-])(\$\{)?((?:\w+::)?\w+)(?![\w./-])", command.arguments):
            name = found[2]
            if found[1]:
                lost = self._results.get(name)
            elif "definitions" in command.name:
                lost = self._switches.get(name) or self._targets.get(name)
            else:
                lost = self._targets.get(name) or self._targets.get(name.removeprefix(_EXPORTED_AS))
            if lost and not (command.name in _MAKES_A_TARGET and name == command.subject):
                yield lost, found.start()


def _is_guarded(name: str, code: str, conditions: Sequence[str]) -> bool:
    asks = rf"(?:TARGET |DEFINED |TARGET_EXISTS:|TARGET_NAME_IF_EXISTS:)\s*\"?(?:{_EXPORTED_AS})?{name}\b"
    return bool(re.search(asks, code)) or any(re.search(r"(?i)\bonnx_VERSION", test) for test in conditions)


def cmake_definitions(file: SourceFile) -> Iterator[str]:
    """The names that are the project's own, as `Use.unless_defined` spells them."""
    commands = list(commands_of(file.code))
    for command in commands:
        words = command.arguments.split()
        if command.name in _MAKES_A_TARGET and words[-1:] != [_EXPORTED_AS + command.subject]:
            yield command.subject
        elif command.name == "set":
            yield f"${command.subject}"
        elif command.name in _MAKES_AN_OPTION:
            # An option that the project never reads only sets onnx's default.
            readers = (other for other in commands if other is not command)
            if any(re.search(rf"\b{re.escape(command.subject)}\b", other.arguments) for other in readers):
                yield command.subject
