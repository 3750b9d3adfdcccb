"""Parses onnx's generated docs: the schemas in Changelog.md, and the index at the top of Operators.md."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple, TypeVar

from orchestrator.errors import UsageError

Term = TypeVar("Term")
Option = Literal["single", "optional", "variadic"]

END_OF_INDEX = "\n### <a name="
"""The ops' own pages follow, whose descriptions and examples hold tables too."""

_LABEL = r"(?:(\w++(?:\.\w++(?=\.))*+)\.)?(\w++)-(\d{1,9})"
# Descriptions are indented, so only the generator's own structure starts a line.
_STRUCTURE = re.compile(r"\n(#+ |<dl>|</dl>|<dt>|<{7} |>{7} )(.*)")
_ENTRY_START = re.compile(r"\n(?=### <a name=)")
_ANCHOR = re.compile(rf'<a name="{_LABEL}"></a>(.*)')
_SECTION = re.compile(r"(Version|Attributes|Inputs|Outputs|Type Constraints)(?: \(.*\))?")
_ATTRIBUTE = re.compile(r"<tt>([^<]+)</tt> : (list of )?(\w+)(?: \((?:(required)|default is (.*))\))?</dt>")
_PARAMETER = re.compile(r"<tt>([^<]+)</tt>(?: \(([\w, -]*)\))? : (.+)</dt>")
_CONSTRAINT = re.compile(r"<tt>([^<]+)</tt> : (.+)</dt>")
_TAGS = {"optional", "variadic", "heterogeneous", "differentiable", "non-differentiable"}
_INDEX_LINK = re.compile(rf'href="[^"#]*#{_LABEL}"')


@dataclass(frozen=True)
class Page:
    name: str
    """Names the file and its commit in messages."""
    text: str

    def error(self, offset: int, problem: str) -> UsageError:
        line = self.text.count("\n", 0, offset) + 1
        return UsageError(
            f"{self.name}, line {line}: {problem}.",
            "Choose a commit whose docs were regenerated. If onnx changed their form, upgrade integrate.",
        )


@dataclass(frozen=True)
class Attribute:
    type: str
    """Such as `int` or `ints`."""
    required: bool = False
    default: str | None = None
    """As the docs print it, which rounds floats."""
    description: str = field(default="", compare=False)


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    """A type variable, or a type such as `tensor(int64)`."""
    option: Option = "single"
    heterogeneous: bool = False
    description: str = field(default="", compare=False)


class Anchor(NamedTuple):
    """The name under which the docs list one version of an op."""

    domain: str
    """Empty for the default domain."""
    name: str
    version: int


@dataclass(frozen=True, eq=False)
class Entry:
    """What the Changelog says about one version of an op. The same text gives the same object."""

    anchor: Anchor
    deprecated: bool
    description: str
    attributes: Mapping[str, Attribute]
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    types: Mapping[str, frozenset[str]]


class _Mark(NamedTuple):
    kind: str
    rest: str
    offset: int
    following: str
    """The text up to the next mark."""


class IndexRow(NamedTuple):
    newest: Anchor
    function: bool
    offset: int


class _Unreadable(Exception):
    def __init__(self, offset: int, problem: str) -> None:
        """`offset` is within one entry."""
        super().__init__(offset, problem)
        self.offset = offset
        self.problem = problem


def changelog_entries(page: Page) -> Iterator[tuple[int, Entry]]:
    """Each entry, after its offset in the page."""
    start = 0
    for text in _ENTRY_START.split(page.text):
        try:
            entry = _entry(text)
        except _Unreadable as error:
            raise page.error(start + error.offset, error.problem) from None
        if entry:
            yield start, entry
        start += len(text) + 1


@lru_cache(maxsize=4096)  # two releases share nearly all of their entries
def _entry(text: str) -> Entry | None:
    """`None` for what stands above the first operator."""
    marks = _marks(text)
    for mark in marks:
        if mark.kind == "###" and not _ANCHOR.match(mark.rest):
            raise _Unreadable(mark.offset, "this heading has no anchor that names an operator and version")
    if not marks:
        return None
    heading = marks[0]
    anchor = _ANCHOR.match(heading.rest)
    if anchor is None:
        raise _Unreadable(heading.offset, "this belongs to no operator heading that the reader knows")
    sections = _sections(marks[1:])
    deprecated = "(deprecated)" in anchor[4]
    for needed in ("Inputs", "Outputs", "Type Constraints"):
        if needed not in sections and not deprecated:
            raise _Unreadable(heading.offset, f"{anchor[2]}-{anchor[3]} has no section '{needed}'")
    return Entry(
        anchor=Anchor(anchor[1] or "", anchor[2], int(anchor[3])),
        deprecated=deprecated,
        description=heading.following.replace("\n  ", "\n").strip(),
        attributes=dict(_terms(sections.get("Attributes", ()), _attribute, "attribute")),
        inputs=tuple(_terms(sections.get("Inputs", ()), _parameter, "input")),
        outputs=tuple(_terms(sections.get("Outputs", ()), _parameter, "output")),
        types=dict(_terms(sections.get("Type Constraints", ()), _constraint, "type constraint")),
    )


def _marks(entry: str) -> list[_Mark]:
    """Without the headings of the page and of its domains."""
    above, *pieces = _STRUCTURE.split(f"\n{entry}")
    marks: list[_Mark] = []
    open_list = None
    end = len(above)
    for kind, rest, following in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        start, end = end, end + 1 + len(kind) + len(rest) + len(following)
        if kind == "<dl>":
            if open_list is not None:
                break
            open_list = start
        elif kind == "</dl>":
            open_list = None
        elif kind in ("<<<<<<< ", ">>>>>>> "):
            raise _Unreadable(start, "this is a merge conflict marker")
        elif open_list is not None and kind[0] == "#":
            # An attribute's description is not indented, and may hold a heading.
            marks[-1] = marks[-1]._replace(following=f"{marks[-1].following}\n{kind}{rest}{following}")
            continue
        elif kind in ("# ", "## "):
            continue
        marks.append(_Mark(kind.rstrip(), rest.strip(), start, following))
    if open_list is not None:
        raise _Unreadable(open_list, "this list is never closed")
    return marks


def _sections(marks: list[_Mark]) -> dict[str, list[_Mark]]:
    """The terms below each heading of one entry."""
    sections: dict[str, list[_Mark]] = {}
    terms = None
    for mark in marks:
        if mark.kind.startswith("#"):
            title = _SECTION.fullmatch(mark.rest)
            if title is None or title[1] in sections:
                raise _Unreadable(mark.offset, f"the reader expects no section '{mark.rest[:60]}' here")
            terms = sections[title[1]] = []
            if title[1] != "Version" and mark.following.strip():
                raise _Unreadable(mark.offset, f"the section '{title[1]}' is not a <dl> list")
        elif terms is None or (mark.kind == "<dl>" and (mark.rest or mark.following.strip())):
            raise _Unreadable(mark.offset, "this list is in a form that the reader does not know")
        elif mark.kind == "<dt>":
            terms.append(mark)
    return sections


def _terms(marks: Iterable[_Mark], read: Callable[[str, str], Term | None], what: str) -> Iterator[Term]:
    for mark in marks:
        term = read(mark.rest, mark.following)
        if term is None:
            raise _Unreadable(mark.offset, f"this {what} is in a form that the reader does not know")
        yield term


def _description(text: str) -> str:
    return text.strip().removeprefix("<dd>").removesuffix("</dd>").strip()


@lru_cache(maxsize=4096)  # an op's versions share most of their terms
def _attribute(term: str, following: str) -> tuple[str, Attribute] | None:
    match = _ATTRIBUTE.fullmatch(term)
    if match is None:
        return None
    name, _, type_, required, default = match.groups()
    return name, Attribute(type_, bool(required), default, _description(following))


@lru_cache(maxsize=4096)
def _parameter(term: str, following: str) -> Parameter | None:
    match = _PARAMETER.fullmatch(term)
    tags = set(match[2].split(", ")) if match and match[2] else set()
    if match is None or not tags <= _TAGS:
        return None
    option: Option = "single"
    if "optional" in tags:
        option = "optional"
    elif "variadic" in tags:
        option = "variadic"
    return Parameter(match[1], match[3], option, "heterogeneous" in tags, _description(following))


def _constraint(term: str, _following: str) -> tuple[str, frozenset[str]] | None:
    match = _CONSTRAINT.fullmatch(term)
    return (match[1], split_types(match[2])) if match else None


@lru_cache(maxsize=1024)
def split_types(listing: str) -> frozenset[str]:
    """Splits only after a bracket, because `map(int64, float)` holds a comma."""
    return frozenset(re.split(r"(?<=\)), *|, *(?=\w+(?:,|$))", listing.strip()))


def parse_index(page: Page) -> list[IndexRow]:
    """Each op's newest version, and whether it stands below a `Function` header row."""
    rows = []
    function = None
    index = page.text.partition(END_OF_INDEX)[0]
    for row in re.finditer(r"^\|.*", index, re.MULTILINE):
        if row[0].startswith(("|**Operator**", "|**Function**")):
            function = row[0].startswith("|**Function**")
        elif row[0].strip("|-: "):
            newest = _newest_linked(row[0])
            if function is None or newest is None:
                raise page.error(row.start(), "this row is in a form that the reader does not know")
            rows.append(IndexRow(newest, function, row.start()))
    return rows


@lru_cache(maxsize=1024)
def _newest_linked(row: str) -> Anchor | None:
    links = _INDEX_LINK.findall(row)
    return max((Anchor(domain, name, int(version)) for domain, name, version in links), default=None)
