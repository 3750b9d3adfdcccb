"""Compilers of C++, C#, Java, TypeScript and Rust; the linkers; and ninja, make and MSBuild."""

import re
from collections.abc import Iterator
from itertools import chain, islice, takewhile

from orchestrator.triage import symptoms
from orchestrator.triage.context import until
from orchestrator.triage.hit import Hit, Reader, Weight, at
from orchestrator.triage.log import Line
from orchestrator.triage.symptoms import Symptom, first_match

_LINKER = (
    r"undefined reference to|multiple definition of|Undefined symbols for arch|duplicate symbols? (?:for|')"
    r"|ld(?:\.\w+)?(?:\.exe)?: (?:cannot find|library .*not found|final link failed)"
)
_DRIVER = r"ninja: build stopped|make(?:\[\d+\])?: \*\*\*|Build FAILED|\*\* BUILD FAILED|FAILED: "
_GAP = r"(?:\x1b\[[\d;]*[mK]| )"
_TRIGGER = (
    rf":{_GAP}+(?:fatal +|internal compiler |catastrophic )?error{_GAP}*[:#]|[Ee]rror{_GAP}+[A-Z]+\d{{3}}"
    rf"|error\[E\d{{4}}\]|nvcc fatal|{_LINKER}|{_DRIVER}"
)

_SOURCE = r"c|cc|cpp|cxx|h|hh|hpp|hxx|inc|inl|ipp|tcc|def|cu|cuh|m|mm|[sS]|asm|java|td|proto|cs|ts|swift"
_DIAGNOSTIC = re.compile(
    rf"(?P<file>[\w+.-]{{1,200}}\.(?:{_SOURCE})"
    rf"|(?<=include/)[\w+/.-]{{1,200}})(?:(?::\d+){{1,2}}|\([\d,]+\)) ?(?::| -) +"
    r"(?:[Ff]atal |internal compiler |catastrophic )?[Ee]rror ?(?:[A-Z]+\d+|#[\w-]+)? ?: *(?P<what>.*)"
)
_LINKING = re.compile(
    rf"(?:[Ee]rror LNK\d+ ?: |\b(?:ld|ld\.\w+|ld64\.lld|lld-link"
    rf"|wasm-ld|mold): error: |(?={_LINKER}))(?P<what>.*)"
)
_TOOL = re.compile(
    r"(?:\b(?:cc1(?:plus)?|c\+\+|cc|g\+\+|gcc|clang(?:\+\+)?(?:-\w+)?|em\+\+|emcc|ninja)(?:\.exe)?: (?:fatal "
    r"|internal compiler )?error: |\berror (?:C|D|CS|RC|NETSDK|TS|NU)\d{4,5} ?: "
    r"|^\s*error\[E\d+\]: |nvcc fatal +: )(?P<what>.*)"
)
_STOPPED = re.compile(
    r"^\s*(?:ninja: build stopped|g?make(?:\[\d+\])?: \*\*\* (?!Waiting"
    r"|.*\(ignored\))|Build FAILED|\*\* BUILD F"
    r"|FAILED: (?:\[code=\d+\] )?\S*[/.]\S)|[Ee]rror MSB\d+|(?:linker command failed|ld returned \d+ exit)"
)
# make also runs tests and checks. Only a target that is an object or a library tells of a build.
_RUNS_ANYTHING = re.compile(r"make(?:\[\d+\])?: \*\*\* \[(?!.*\.(?:o|obj|lo|a|so|dylib|inc)[\].])")
_PROBE = re.compile(r"\bconftest\.[co]|meson-private|CMakeTmp|CMakeScratch|\bcmTC_\w+")
_NAMED = re.compile(
    r"(?:member|type|template) named [\u2018'](\w+)"
    r"|[\u2018'`\"]([^\u2019'\"]+)[\u2019'\"]|symbol:? (?![\"'])(\S+)"
)
_ONNX_OBJECT = re.compile(
    r"(?<![\w.-])(?:lib)?onnx(?:_proto)?\.(?:a|lib)[(\[]|\bin archive (?:\S*/)?libonnx(?:_proto)?\.a\b"
    r"|CMakeFiles[/\\]onnx(?:_proto|_object)?\.dir[/\\]|(?<![\w.-])libonnx(?:_proto)?\.so[.\d]*:"
)
_UNDEFINED_OF_ONNX = re.compile(
    r"""(?:undefined reference to [`']|undefined (?:hidden )?symbol: |unresolved external symbol "|^\s*")"""
    r"""[^(<'"]*\bonnx::"""
)
_OBJECT_FILE = re.compile(r"\.(?:o|obj|so[.\d]*)\)?:")
_OF_GNU_LD = re.compile(r"undefined references? to|: [Ii]n function")
_NEXT_SYMBOL = re.compile(r'^\s*"|^ld: |error: ')
_NEXT_COMPILATION = re.compile(r"^\[ *\d+[/%]|^g?make|^FAILED|errors? (?:generated|detected)|^##\[")
_NEXT_DIAGNOSTIC = re.compile(r"^\[ *\d+[/%]|^ninja: |^g?make|^FAILED|^##\[|: warning|^$")


def _read(line: Line) -> Iterator[Hit]:
    text = re.sub(r" \[[^\[\]]*proj\]$", "", line.text)
    if re.search(r"(?i): (?:warning|note|remark|message)\b|^\s*\d+ \| |runtime error: |NU1\d{3}", text[:600]):
        return
    diagnostic = _DIAGNOSTIC.search(text)
    error = diagnostic or _LINKING.search(text) or _TOOL.search(text)
    stopped = _STOPPED.search(text)
    if (error or stopped) and (machine := first_match(text, symptoms.MACHINE)):
        yield at(line, Weight.CAUSE, machine)
    elif (error or stopped) and _is_a_probe(line, diagnostic is not None):
        yield at(line, Weight.NOISE)
    elif stopped:
        symptom = symptoms.EXIT_CODE if _RUNS_ANYTHING.search(text) else symptoms.BUILD_STOPPED
        yield at(line, Weight.KNOCK_ON, symptom.saying(text))
    elif diagnostic and _follows_from_another(line, diagnostic["file"]):
        yield at(line, Weight.NOISE)
    elif error:
        file = diagnostic["file"] if diagnostic else ""
        symptom = _link_error(line) if error.re is _LINKING else symptoms.COMPILE_ERROR
        message = f"{file}: {error['what']}" if file else error["what"]
        shown = [line, *until(line.after(6), _NEXT_DIAGNOSTIC)]
        yield at(line, Weight.CAUSE, symptom.saying(message, _symbol(error["what"]) or file), shown)


def _link_error(line: Line) -> Symptom:
    """ONNX's if one of its own objects uses one of its own names. A missing protobuf is the project's."""
    after = list(line.after(6))
    if "Undefined symbols for arch" in line.text and after:  # Apple's linker lists them below
        line, after = after[0], after[1:]
    if "undefined reference to" in line.text:
        # GNU ld names the object once, above all references of one function.
        in_a_row = takewhile(lambda above: _OF_GNU_LD.search(above.text), chain([line], line.before()))
        near = chain(in_a_row, line.before(12))  # a parallel build may print in between
        users = list(islice((above for above in near if _OBJECT_FILE.search(above.text)), 1))
    elif "LNK" in line.text:
        users = [line]
    else:
        users = until(after, _NEXT_SYMBOL)
    is_own = _UNDEFINED_OF_ONNX.search(line.text) and any(_ONNX_OBJECT.search(user.text) for user in users)
    return symptoms.ONNX_LINK_ERROR if is_own else symptoms.LINK_ERROR


def _is_a_probe(line: Line, names_its_file: bool) -> bool:
    """Configuring compiles small programs to see which of them fail."""
    around = () if names_its_file else until(line.before(4), _NEXT_COMPILATION)
    return any(_PROBE.search(other.text) for other in (line, *around))


def _follows_from_another(line: Line, file: str) -> bool:
    """One mistake in a template shows in every header that it passes through."""
    if file.endswith((".c", ".cc", ".cpp", ".cxx", ".cu", ".m", ".mm", ".java", ".cs", ".ts")):
        return False
    return any(_DIAGNOSTIC.search(above.text) for above in until(line.before(60), _NEXT_COMPILATION))


def _symbol(what: str) -> str:
    """The name that an error is about, which is the same whichever compiler words it."""
    if header := re.search(r"([\w.+-]+\.\w+)['\"]?:? (?:No such file|file not found)", what):
        return header[1]
    if named := min(_NAMED.finditer(what), key=lambda found: found[1] is None, default=None):
        qualified = next(filter(None, named.groups())).partition("(")[0].partition("<")[0].partition("@")[0]
        if last := re.search(r"[A-Za-z_][\w.]{2,}$", qualified.strip()):
            return last[0]
    return ""


READER = Reader("compilers", _TRIGGER, _read)
