"""Finds, or writes, the macro that registers the same kernels as another one but with an end."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from orchestrator.cpp.kernel_macros import expand, is_defining_macro, versioned
from orchestrator.cpp.macros import Call, Macros, Token, Tokens, spelling
from orchestrator.cpp.registrations import KernelFile
from orchestrator.cpp.source import Edit
from orchestrator.kernels.layout import FormattedCall, filled, with_continuations
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit

BODY_INDENT = 2
BACKSLASH_WIDTH = len(" \\")


class VersionedMacro(NamedTuple):
    name: str
    position: int
    """Where the end version goes. If the open macro has the start in its body, the start goes there too."""


def find_versioned_macro(
    call: Call, version_at: int | None, macros: Macros, update: OpUpdate
) -> VersionedMacro | None:
    """A versioned macro is recognised by what it expands to, whatever its name says."""
    if is_defining_macro(call.name) and version_at is not None:
        return VersionedMacro(versioned(call.name), version_at + 1)
    start, end = (Token(str(update.previous)),), (Token(str(update.version - 1)),)
    arguments: list[Tokens] = list(call.arguments)
    if version_at is None:
        extra = [start, end]
    else:
        arguments[version_at] = start
        extra = [end]
    wanted = [kernel.closed_before(update.version) for kernel in expand(call.name, arguments, macros).kernels]
    for name in macros:
        for position in reversed(range(len(arguments) + 1)):
            closed = expand(name, [*arguments[:position], *extra, *arguments[position:]], macros)
            # Other code, such as a specialisation, stays with the open macro and must not come twice.
            if wanted and not closed.other_code and Counter(closed.kernels) == Counter(wanted):
                return VersionedMacro(name, position)
    return None


def write_versioned_macro(
    file: KernelFile, call: Call, version_at: int, macros: Macros, update: OpUpdate, width: int
) -> Edit:
    """Defines the versioned form of the called macro, or first that of a macro which it calls in turn."""
    define = macros[call.name]
    parameter = define.parameters[min(version_at, len(define.parameters) - 1)]
    end = _end_parameter(parameter)
    body = []
    for inner in file.calls_in(define):
        at = next((at for at, tokens in enumerate(inner.arguments) if spelling(tokens) == parameter), None)
        if at is None or end in define.parameters:
            raise _no_versioned_macro(file, call)
        closed_macro = find_versioned_macro(inner, at, macros, update)
        if closed_macro is None:
            others = {name: macro for name, macro in macros.items() if name != call.name}
            if inner.name not in others:
                raise _no_versioned_macro(file, call)
            return write_versioned_macro(file, inner, at, others, update, width)
        closed = FormattedCall.of(file, inner).calling(*closed_macro, [end]).as_copy()
        body.append(" " * BODY_INDENT + closed.render(width - BACKSLASH_WIDTH, BODY_INDENT))
    name = next((name for name in _versioned_names(define.name) if name not in file.text), None)
    if name is None:
        raise _no_versioned_macro(file, call)
    parameters = (*define.parameters[: version_at + 1], end, *define.parameters[version_at + 1 :])
    head = filled(f"#define {name}(", parameters, ")", width - BACKSLASH_WIDTH)
    return Edit(define.end, define.end, "\n\n" + with_continuations("\n".join([head, *body])))


def _no_versioned_macro(file: KernelFile, call: Call) -> UnsafeEdit:
    reason = f"{call.name} has no versioned form, and none can be derived from it"
    return UnsafeEdit(reason, file.location(call.start))


def _end_parameter(start: str) -> str:
    if start.isupper():
        return "END_VERSION"
    return "end_version" if start.islower() else "endVersion"


def _versioned_names(name: str) -> Iterator[str]:
    for word in ("_TYPED", "_KERNEL"):
        if word in name:
            yield name.replace(word, f"_VERSIONED{word}", 1)
    yield f"{name}_VERSIONED"
