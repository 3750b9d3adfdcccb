"""Version lists in fusions and layout code. One that lacks an op's version fails silently, as a slowdown."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from orchestrator.cpp.source import CppFile, read_sources
from orchestrator.git import Snapshot
from orchestrator.playbook.ops import OpsRules
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schemas
from orchestrator.values import Location

# No version is 0, which tells these lists from lists of input positions.
_NUMBERS = r"\{\s*+([1-9]\d{0,8}(?:\s*+,\s*+[1-9]\d{0,8})*+)[\s,]*+\}"
_LIST = re.compile(_NUMBERS)
_DOMAIN_AFTER = re.compile(r'\s*,\s*(?:(?:\w+::)*(\w*Domain\w*)|"([\w.]*)")')
_OP_BEFORE = re.compile(r'(?:"(\w+)"|\b(\w+))\s*,\s*\{?\s*\Z')
_CHECKED_NODE = re.compile(r'IsSupportedOptypeVersionAndDomain\(\s*\*?(\w+),\s*"(\w+)"')
_BRANCH_BEFORE = re.compile(r"MatchesOpSinceVersion\(\s*\*?(\w+),\s*\Z")
_ROW = re.compile(r'\{\s*+(\w*Domain\w*+)\s*,\s*"(\w+)"\s*,\s*(\d{1,9})\s*\}')
_STRING_ASSIGNED = re.compile(r'=\s*"(\w+)"\s*;')
_CONSTANT_BEFORE = re.compile(r"\bconst(?:expr)?\b[^;=(){}]*\b(\w+)(?:\[\])?\Z")
_LIST_CONSTANT_BEFORE = re.compile(r"(?:OperatorSetVersion>|VERSION_LIST)\s+(\w+)\s*=?\s*\Z")
_LAST_OP_NAMED = re.compile(r'"(\w+)"[^";]*\Z')
_LOOK_BEHIND = 120


@dataclass(frozen=True)
class VersionList:
    domain: str
    name: str
    versions: tuple[int, ...]
    location: Location
    spans: tuple[tuple[int, int], ...]
    """The offsets in `CppFile.text` of the braces: one pair, or for `rows` one for each version."""
    form: Literal["list", "branch", "rows", "shared"] = "list"
    """
    - `list`: `"Add", {7, 13}`, which decides whether the code applies.
    - `branch`: `MatchesOpSinceVersion(node, {1, 11})`, which chooses between old and new behaviour.
    - `rows`: `{kOnnxDomain, "Squeeze", 13}`, once for each version.
    - `shared`: a named list that other ops may use too. Its span is the name, where it is used.
    """


def find_version_lists(snapshot: Snapshot, rules: OpsRules, schemas: Schemas) -> list[VersionList]:
    """The lists that name a version of an ONNX op, by path and line."""
    sources = read_sources(snapshot, snapshot.glob(*rules.optimizers) if rules.optimizers else ())
    op_names = {name for _, name in schemas.ops}
    constants = {
        constant[1]: value[1]
        for source in sources
        for value in _STRING_ASSIGNED.finditer(source.text)
        if value[1] in op_names
        and (constant := _CONSTANT_BEFORE.search(_code_before(source.text, value.start())))
    }
    listing = [source for source in sources if _LIST.search(source.text)]
    found = [
        *(each for source in listing for each in _lists(source, rules.domains, constants, op_names)),
        *(each for source in sources if _ROW.search(source.text) for each in _rows(source, rules.domains)),
        *_shared_lists(sources, listing, rules.domains),
    ]
    known = (each for each in found if any(schemas.get(each.domain, each.name, v) for v in each.versions))
    return sorted(known, key=lambda each: (each.location.path, each.spans))


def _lists(
    source: CppFile, domains: Mapping[str, str], constants: Mapping[str, str], op_names: set[str]
) -> Iterator[VersionList]:
    code = source.code
    for numbers in _LIST.finditer(code):
        before = _code_before(code, numbers.start())
        if branch := _BRANCH_BEFORE.search(before):
            name = _op_of_variable(branch[1], code, op_names)
        elif named := _OP_BEFORE.search(before):
            name = named[1] or constants.get(named[2])
        else:
            continue
        if name:
            yield VersionList(
                _domain_after(code, numbers.end(), domains),
                name,
                _versions(numbers),
                source.location(numbers.start()),
                (numbers.span(),),
                "branch" if branch else "list",
            )


def _code_before(code: str, offset: int) -> str:
    """With runs of blanks shortened, since a call can be wrapped at any indentation."""
    return " ".join(code[max(0, offset - 8 * _LOOK_BEHIND) : offset].split())[-_LOOK_BEHIND:]


def _versions(numbers: re.Match[str]) -> tuple[int, ...]:
    return tuple(int(number) for number in numbers[1].split(","))


def _domain_after(code: str, offset: int, domains: Mapping[str, str]) -> str:
    given = _DOMAIN_AFTER.match(code, offset)
    if given and given[1]:
        return domains.get(given[1], given[1])
    return given[2] if given and given[2] else DEFAULT_DOMAIN


def _op_of_variable(variable: str, code: str, op_names: set[str]) -> str | None:
    """The one op that the file checks this node against, or else the op that the variable is named after."""
    checked: set[str] = {name for node, name in _CHECKED_NODE.findall(code) if node == variable}
    if len(checked) == 1:
        return checked.pop()
    spelt = variable.removesuffix("node").replace("_", "").casefold()
    return next((name for name in op_names if name.casefold() == spelt), None)


def _rows(source: CppFile, domains: Mapping[str, str]) -> Iterable[VersionList]:
    by_op: dict[tuple[str, str], list[re.Match[str]]] = {}
    for row in _ROW.finditer(source.code):
        by_op.setdefault((domains.get(row[1], row[1]), row[2]), []).append(row)
    for op, rows in by_op.items():
        versions, spans = tuple(int(row[3]) for row in rows), tuple(row.span() for row in rows)
        yield VersionList(*op, versions, source.location(rows[-1].start()), spans, "rows")


def _shared_lists(
    sources: list[CppFile], listing: list[CppFile], domains: Mapping[str, str]
) -> Iterator[VersionList]:
    shared = {
        constant[1]: _versions(numbers)
        for source in listing
        for numbers in _LIST.finditer(source.code)
        if (constant := _LIST_CONSTANT_BEFORE.search(_code_before(source.code, numbers.start())))
    }
    uses = re.compile(rf"(?:{'|'.join(shared)})\b(?=\s*[,)}}])")
    for source in (source for source in sources if shared and uses.search(source.text)):
        code = source.code
        for use in uses.finditer(code):
            if op := _LAST_OP_NAMED.search(code, max(0, use.start() - 4 * _LOOK_BEHIND), use.start()):
                places = op.end(1) + 1, use.end()
                given = next((place for place in places if _DOMAIN_AFTER.match(code, place)), use.end())
                yield VersionList(
                    _domain_after(code, given, domains),
                    op[1],
                    shared[use[0]],
                    source.location(use.start()),
                    (use.span(),),
                    "shared",
                )
