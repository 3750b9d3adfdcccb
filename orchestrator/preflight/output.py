"""Reads what CMake, a compiler and a linker printed."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from orchestrator.redaction import printable
from orchestrator.words import clip

_MOST_LINES = 6
_LONGEST_LINE = 240

_UNDEFINED = re.compile(
    r"undefined reference to '(?P<gnu>[^']+)"
    r"|undefined (?:hidden )?symbol: (?P<lld>.+)"
    r'|^\s*"(?P<apple>.+)", referenced from'
    r'|unresolved external symbol (?:"(?P<msvc>[^"]+)"|(?P<plain>\w+))'
)
_DUPLICATE = re.compile(r"multiple definition of|duplicate symbol|LNK2005")
_ERROR = re.compile(r"\berror(?: [A-Z]+\d+)? ?:|\w+Error:|^\S+\.proto:\d+:\d+:")
_FOLLOWS_FROM_ANOTHER = re.compile(r"ld returned|linker command failed|LNK1120|MSB\d{4}|more undefined ref")
_CMAKE_ERROR = re.compile(r"^CMake Error.*(?:\n(?: .*)?$)*", re.MULTILINE)
_PLACE = re.compile(r"(?P<path>[\w./+-]+\.\w+)[:(](?P<line>\d+)")
_PROGRESS = re.compile(r"^\[ *(\d+/\d+|\d+%)\]", re.MULTILINE)
_FOLDERS = re.compile(
    r"""(?:(?<![\w:/])/(?=/\w)|\b[A-Za-z]:|(?<=[-/][IL])[A-Za-z]:)/(?:[^/:*?"<>|\n]+/)*"""  # share or drive
    r"""|(?:(?<![\w.)>*/-])|(?<=-[ILB])|(?<=file://))(?:\.\.)?/(?:[^\s/:'"`]+/)+"""
)

_MISSING_TOOL = re.compile(
    r"CMake \S+ or higher is required|CMAKE_\w+_COMPILER|CMAKE_MAKE_PROGRAM|compile a simple test program"
    r"|compiler set in environment|Could (?:NOT|not) find|requires the language dialect|Generator "
)
_NAMES_A_DEPENDENCY = re.compile(r"(?i)protobuf|protoc\b|FetchContent|download")
# A standard header has no dot in its name.
_TOO_OLD = re.compile(
    r"unrecognized command.line option|error: unknown argument|invalid value '[^']+' in '-std"
    r"|(?:error: |include file: )'?(?:[a-z_]+|(?:absl|google)/\S+?)(?:'?: No such file|' file not found)"
)
_MACHINE_FAILED = re.compile(
    r"Killed signal|terminated with signal|unable to execute command|internal compiler error"
    r"|interrupted by user|No space left|[Oo]ut of memory|memory exhausted|annot allocate memory"
    r"|quota exceeded|not enough space|temporarily unavailable|Too many open files|Killed: 9"
    r"|: Permission denied|used by another process|LNK1104: .*\.(?:exe|obj)'|LNK1168"
    r"|error C10(?:01|02|60|76)|version of protoc|Protobuf C\+\+ gencode|error while loading shared libraries"
    r"|google/protobuf/\S+ (?:No such file|file not found)|Unsupported proxy"
)


def error_lines(output: str, folder: Path) -> tuple[str, ...]:
    """The lines that say what went wrong, without any path of this machine."""
    output = printable(output.replace("\r\n", "\n").replace("`", "'"))  # a lone backtick upsets Markdown
    if block := _CMAKE_ERROR.search(output):
        found = [block[0]]
    else:
        lines = [line for line in output.splitlines() if line.strip()]
        found = _link_errors(lines) or [line for line in lines if _is_an_error(line)] or lines[-_MOST_LINES:]
    # CMake wraps its lines, also at a space in a path.
    cleaned = (_without_paths(" ".join(line.split()), folder) for line in found)
    return tuple(
        clip(line, 2 * _LONGEST_LINE if block else _LONGEST_LINE) for line in dict.fromkeys(cleaned)
    )[:_MOST_LINES]


def _link_errors(lines: Sequence[str]) -> list[str]:
    """From the linker's words on, since the name of a merged object file tells nobody anything."""
    matches = (_UNDEFINED.search(line) or _DUPLICATE.search(line) for line in lines)
    return sorted(
        {
            f"undefined symbol: {match['apple']}"
            if match.lastgroup == "apple"
            else match.string[match.start() :]
            for match in matches
            if match and not _FOLLOWS_FROM_ANOTHER.search(match.string)
        }
    )


def _is_an_error(line: str) -> bool:
    return bool(_ERROR.search(line)) and not _FOLLOWS_FROM_ANOTHER.search(line)


def _without_paths(text: str, folder: Path) -> str:
    """onnx's files keep their path within onnx, and any other file only its name."""
    text = text.replace("\\", "/")
    for prefix in (folder / "onnx", folder):
        text = re.sub(re.escape(f"{prefix.as_posix()}/"), "", text, flags=re.IGNORECASE)
    # These may hold a space, at which the pattern for any path stops.
    for known in (folder, Path(sys.prefix), Path.home()):
        if known.name:
            text = text.replace(known.as_posix(), "/folder")
    return _FOLDERS.sub("", text)


def is_link_error(errors: Sequence[str]) -> bool:
    return any(_UNDEFINED.search(line) or _DUPLICATE.search(line) for line in errors)


def lacks_a_tool(configure_errors: Sequence[str]) -> bool:
    """A new onnx may ask for more than the old one, and that is no bug."""
    return surely_lacks_a_tool(configure_errors) or any(map(_NAMES_A_DEPENDENCY.search, configure_errors))


def surely_lacks_a_tool(configure_errors: Sequence[str]) -> bool:
    return any(_MISSING_TOOL.search(line) for line in configure_errors)


def is_too_old(build_errors: Sequence[str]) -> bool:
    """The compiler lacks an option or a header that does not come from onnx."""
    return any(_TOO_OLD.search(line) for line in build_errors)


def machine_failed(output: str) -> bool:
    return _MACHINE_FAILED.search(output) is not None


def undefined_names(errors: Sequence[str]) -> list[str]:
    """Without their namespace, type and parameters."""
    names = []
    for match in filter(None, map(_UNDEFINED.search, errors)):
        symbol = re.split(r"[(\[]", match[match.lastgroup or 0])[0]
        names += re.findall(r"\w+", symbol)[-1:]
    return list(dict.fromkeys(names))


def places(errors: Sequence[str]) -> list[tuple[str, int]]:
    return [(match["path"], int(match["line"])) for match in filter(None, map(_PLACE.search, errors))]


def progress(output: str) -> str:
    """Such as `7/19` or `40%`. MSBuild tells none."""
    return "".join(_PROGRESS.findall(output)[-1:])


def compiler(output: str) -> str:
    found = re.search(r"The CXX compiler identification is ([\w. ]+)", output)
    return found[1] if found else "an unknown compiler"
