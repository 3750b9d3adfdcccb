"""Parses onnx's generated docs: the schemas in Changelog.md, and the index at the top of Operators.md."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from orchestrator.errors import UsageError
from orchestrator.upstream.operators import DEFAULT_DOMAIN, Attribute, Parameter, Schema, SchemaKey

_LABEL = r"(?:([\w.]+)\.)?(\w+)-(\d{1,9})"
# Descriptions are indented, so only the generator's own structure starts a line.
_STRUCTURE = re.compile(r"\n(#+ |<dl>|</dl>|<dt>|<{7} |>{7} )([^\n]*)")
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


class _Mark(NamedTuple):
    kind: str
    rest: str
    offset: int
    following: str
    """The text up to the next mark."""


class IndexRow(NamedTuple):
    newest: SchemaKey
    function: bool
    offset: int


class _Unreadable(Exception):
    def __init__(self, offset: int, problem: str) -> None:
        """`offset` is within one entry."""
        super().__init__(offset, problem)
        self.offset = offset
        self.problem = problem


def parse_changelog(page: Page) -> list[Schema]:
    schemas: dict[SchemaKey, Schema] = {}
    start = 0
    for entry in _ENTRY_START.split(page.text):
        try:
            schema = _entry(entry)
        except _Unreadable as error:
            raise page.error(start + error.offset, error.problem) from None
        if schema and schema.key in schemas:
            raise page.error(start, f"{schema.label} is listed twice")
        if schema:
            schemas[schema.key] = schema
        start += len(entry) + 1
    return list(schemas.values())


@lru_cache(maxsize=4096)  # two releases share nearly all of their entries
def _entry(text: str) -> Schema | None:
    """`None` for what stands above the first operator."""
    marks = [mark for mark in _marks(text) if mark.kind not in ("#", "##")]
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
    for needed in () if deprecated else ("Inputs", "Outputs", "Type Constraints"):
        if needed not in sections:
            raise _Unreadable(heading.offset, f"{anchor[2]}-{anchor[3]} has no section '{needed}'")
    return Schema(
        domain=anchor[1] or DEFAULT_DOMAIN,
        name=anchor[2],
        version=int(anchor[3]),
        deprecated=deprecated,
        description=heading.following.replace("\n  ", "\n").strip(),
        attributes=dict(map(_attribute, sections.get("Attributes", ()))),
        inputs=tuple(map(_parameter, sections.get("Inputs", ()))),
        outputs=tuple(map(_parameter, sections.get("Outputs", ()))),
        types=dict(map(_constraint, sections.get("Type Constraints", ()))),
    )


def _marks(entry: str) -> Iterator[_Mark]:
    text = f"\n{entry}"
    matches = []
    open_list = None
    for match in _STRUCTURE.finditer(text):
        kind = match[1]
        if kind.startswith(("<<", ">>")):
            raise _Unreadable(match.start(), "this is a merge conflict marker")
        if open_list and kind.startswith("#"):
            continue  # an attribute's description is not indented, and may hold a heading
        if open_list and kind == "<dl>":
            break
        if kind in ("<dl>", "</dl>"):
            open_list = match if kind == "<dl>" else None
        matches.append(match)
    if open_list:
        raise _Unreadable(open_list.start(), "this list is never closed")
    ends = [match.start() for match in matches[1:]] + [len(text)]
    for match, end in zip(matches, ends, strict=False):
        yield _Mark(match[1].strip(), match[2].strip(), match.start(), text[match.end() : end])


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


def _term(term: _Mark, shape: re.Pattern[str], what: str) -> re.Match[str]:
    if match := shape.fullmatch(term.rest):
        return match
    raise _Unreadable(term.offset, f"this {what} is in a form that the reader does not know")


def _description(term: _Mark) -> str:
    return term.following.strip().removeprefix("<dd>").removesuffix("</dd>").strip()


def _attribute(term: _Mark) -> tuple[str, Attribute]:
    name, _, type_, required, default = _term(term, _ATTRIBUTE, "attribute").groups()
    return name, Attribute(type_, bool(required), default, _description(term))


def _parameter(term: _Mark) -> Parameter:
    name, tag_list, type_ = _term(term, _PARAMETER, "input or output").groups()
    tags = set(tag_list.split(", ")) if tag_list else set()
    if unknown := tags - _TAGS:
        raise _Unreadable(term.offset, f"the reader does not know the tag '{min(unknown)}'")
    return Parameter(
        name,
        type_,
        "optional" if "optional" in tags else "variadic" if "variadic" in tags else "single",
        "heterogeneous" in tags,
        _description(term),
    )


def _constraint(term: _Mark) -> tuple[str, frozenset[str]]:
    variable, types = _term(term, _CONSTRAINT, "type constraint").groups()
    return variable, split_types(types)


@lru_cache(maxsize=1024)
def split_types(listing: str) -> frozenset[str]:
    """Splits only after a bracket, because `map(int64, float)` holds a comma."""
    return frozenset(re.split(r"(?<=\)), *|, *(?=\w+(?:,|$))", listing.strip()))


def parse_index(page: Page) -> list[IndexRow]:
    """Each op's newest version, and whether it stands below a `Function` header row."""
    rows = []
    function = None
    # The ops' own pages follow, whose descriptions and examples hold tables too.
    index = page.text.partition("\n### <a name=")[0]
    for row in re.finditer(r"^\|.*", index, re.MULTILINE):
        if row[0].startswith(("|**Operator**", "|**Function**")):
            function = row[0].startswith("|**Function**")
        elif row[0].strip("|-: "):
            keys = [SchemaKey(d or DEFAULT_DOMAIN, n, int(v)) for d, n, v in _INDEX_LINK.findall(row[0])]
            if function is None or not keys:
                raise page.error(row.start(), "this row is in a form that the reader does not know")
            rows.append(IndexRow(max(keys), function, row.start()))
    return rows
