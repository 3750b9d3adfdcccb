"""The entries of a kernel table, the class names in them, and the factory calls that stand in for them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from orchestrator.cpp.macros import MAX_MACRO_DEPTH, Macros, Token, spelling, tokenise
from orchestrator.cpp.source import CppFile

BUILD = "BuildKernelCreateInfo"
CLASS_NAME = re.compile(r"(ONNX_OPERATOR_(VERSIONED_)?(?:[A-Z_]*TYPED_)?KERNEL_CLASS_NAME)\s*+\(([^()]*+)\)")
VERSION = re.compile(r"[0-9]{1,9}")

# A match with a body after it would be the template's definition, and no entry.
_ENTRY = rf"(?P<before>{BUILD}\s*+<\s*+(?:class\s++)?)(?P<named>[^<>;]*+)>(?!\s*+\(\s*+\)\s*+\{{)"
_CALL = re.compile(r"(?:\w*+::)*+((\w++)\s*+\(([^()]*+)\))\s*+")

# A kernel that a function template builds outside the table, as in `CreateCastKernelInfo<19, 20>(...)`.
FACTORY_CALL = re.compile(
    r"(?P<function>Create(?!Info<)(?P<op>\w+?)(?:Versioned)?KernelInfo)"
    r"<\s*(?P<start>\d{1,9})(?:\s*,\s*(?P<end>\d{1,9}))?\s*>"
)
_BUILDER = re.compile(r"KernelDefBuilder\b[^;]*?\.Build\(\)")


class ClassName(NamedTuple):
    """A call of `ONNX_OPERATOR_*KERNEL_CLASS_NAME`."""

    macro: str
    arguments: tuple[str, ...]
    provider: str
    domain: str
    start: int
    end: int | None
    types: tuple[str, ...]
    op: str


class Entry(NamedTuple):
    span: tuple[int, int]
    """Without its comma."""
    before: str
    """`BuildKernelCreateInfo<`, perhaps with `class`. Empty if a macro writes that too."""
    macro: str
    """As it is written, which may be an alias."""
    class_name: ClassName | None
    """`None` if it is in a form that the reader does not know."""


class EntryAlias(NamedTuple):
    """A macro whose body is one whole entry, such as `KERNEL_CREATE_INFO(Start, Op)`."""

    parameters: tuple[str, ...]
    before: str
    macro: str
    arguments: tuple[str, ...]
    """Those of `macro`: constants, and the alias's own parameters."""

    def arguments_for(self, before: str, macro: str, arguments: Sequence[str]) -> list[str] | None:
        """What to call the alias with to get this entry. `None` if it cannot write that."""
        if (self.before, self.macro, len(self.arguments)) != (before, macro, len(arguments)):
            return None
        values: dict[str, str] = {}
        for own, wanted in zip(self.arguments, arguments, strict=True):
            written = values.setdefault(own, wanted) if own in self.parameters else own
            if written != wanted:
                return None
        if len(values) < len(self.parameters):
            return None
        return [values[parameter] for parameter in self.parameters]


def entry_aliases(file: CppFile) -> dict[str, EntryAlias]:
    """An alias that the file defines more than once is left out."""
    aliases, names = {}, [define.name for define in file.defines]
    for define in file.defines:
        entry = re.fullmatch(_ENTRY, spelling(define.body))
        if entry and (name := CLASS_NAME.fullmatch(entry["named"])) and names.count(define.name) == 1:
            arguments = tuple(map(str.strip, name[3].split(",")))
            aliases[define.name] = EntryAlias(define.parameters, opening(entry["before"]), name[1], arguments)
    return aliases


def opening(before: str) -> str:
    """What stands before an entry's class name, on one line."""
    return "".join(before.split()).replace("class", "class ")


def read_class_name(call: re.Match[str]) -> ClassName | None:
    """`call` is a match of `CLASS_NAME`."""
    macro, is_versioned, listed = call.groups()
    arguments = tuple(map(str.strip, listed.replace("\\", "").split(",")))
    types_at = 4 if is_versioned else 3
    versions = arguments[2:types_at]
    if len(arguments) <= types_at or not all(map(VERSION.fullmatch, versions)):
        return None
    provider, domain = arguments[:2]
    end = int(versions[1]) if is_versioned else None
    return ClassName(
        macro, arguments, provider, domain, int(versions[0]), end, arguments[types_at:-1], arguments[-1]
    )


def table_entries(file: CppFile) -> Iterator[Entry]:
    """The live entries, also those that the file's own macros write. Forward declarations are not entries."""
    macros = {define.name: define for define in file.defines}
    aliases = [name for name, define in macros.items() if any(token.text == BUILD for token in define.body)]
    # A leading \b would keep the engine from skipping to the first letters of these names.
    calls = (rf"{name}(?<!\w{name})\s*\([^()]*\)" for name in aliases)
    for entry in re.finditer("|".join([_ENTRY, *calls]), file.statements):
        before, named = entry["before"] or "", entry["named"] or entry[0]
        if name := CLASS_NAME.fullmatch(named):
            yield Entry(entry.span(), before, name[1], read_class_name(name))
        elif named.strip() != "void":
            call = _CALL.fullmatch(named)
            yield Entry(entry.span(), before, call[2] if call else "", _resolve(call, macros))


def _resolve(call: re.Match[str] | None, macros: Macros) -> ClassName | None:
    """Expands the file's own macros until a class name appears."""
    for _ in range(MAX_MACRO_DEPTH):
        if call and (name := CLASS_NAME.fullmatch(call[1])):
            return read_class_name(name)
        if call is None or call[2] not in macros:
            break
        body = macros[call[2]].substitute([(Token(argument.strip()),) for argument in call[3].split(",")])
        expansion = spelling(body or ())
        entry = re.fullmatch(rf"{_ENTRY},?", expansion)
        call = _CALL.fullmatch(entry["named"] if entry else expansion)
    return None


def builders_of(file: CppFile, function: str) -> Iterator[str]:
    """The builders in a template's body, which ends at the first brace that starts a line."""
    body = re.search(rf"\b{function}\s*\([^()]*\)\s*\{{(?s:.*?)\n\}}", file.statements)
    if body is None:
        return
    for builder in _BUILDER.finditer(file.statements, *body.span()):
        yield spelling(tuple(tokenise(file.statements, *builder.span())))
