"""Version lists in fusions and layout code. One that lacks an op's version fails silently, as a slowdown."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from orchestrator.cache import Results, digest_of_content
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


_CANDIDATES = Results("version-lists", list[VersionList])


def find_version_lists(snapshot: Snapshot, rules: OpsRules, schemas: Schemas) -> list[VersionList]:
    """The lists that name a version of an ONNX op, by path and line."""
    if not rules.optimizers:
        return []
    contents = snapshot.read_many(snapshot.glob(*rules.optimizers))
    op_names = {name for _, name in schemas.ops}
    digests = {path: digest_of_content(content) for path, content in contents.items()}
    candidates = _CANDIDATES.value(
        (digests, rules.domains, sorted(op_names)),
        lambda: _candidates(read_sources(snapshot, contents), rules.domains, op_names),
    )
    lists = []
    for found in candidates:
        if any(schemas.get(found.domain, found.name, version) for version in found.versions):
            lists.append(found)
    return sorted(lists, key=lambda found: (found.location.path, found.spans))


def _candidates(
    sources: Sequence[CppFile], domains: Mapping[str, str], op_names: set[str]
) -> list[VersionList]:
    constants = _op_name_constants(sources, op_names)
    with_lists = [source for source in sources if _LIST.search(source.text)]
    candidates: list[VersionList] = []
    for source in with_lists:
        candidates += _lists(source, domains, constants, op_names)
    for source in sources:
        if _ROW.search(source.text):
            candidates += _rows(source, domains)
    candidates += _uses_of_shared_lists(sources, _shared_lists(with_lists), domains)
    return candidates


def _op_name_constants(sources: Iterable[CppFile], op_names: set[str]) -> dict[str, str]:
    """The op that each constant such as `QOpName = "QuantizeLinear"` stands for."""
    constants = {}
    for source in sources:
        for value in _STRING_ASSIGNED.finditer(source.text):
            if value[1] not in op_names:
                continue
            if constant := _CONSTANT_BEFORE.search(_code_before(source.text, value.start())):
                constants[constant[1]] = value[1]
    return constants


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
    window = code[max(0, offset - 8 * _LOOK_BEHIND) : offset]
    return " ".join(window.split())[-_LOOK_BEHIND:]


def _versions(numbers: re.Match[str]) -> tuple[int, ...]:
    return tuple(int(number) for number in numbers[1].split(","))


def _domain_after(code: str, offset: int, domains: Mapping[str, str]) -> str:
    given = _DOMAIN_AFTER.match(code, offset)
    if given is None:
        return DEFAULT_DOMAIN
    constant, literal = given.groups("")
    if constant:
        return domains.get(constant, constant)
    return literal or DEFAULT_DOMAIN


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


def _shared_lists(sources: Iterable[CppFile]) -> dict[str, tuple[int, ...]]:
    """The versions in each list that is a named constant."""
    shared = {}
    for source in sources:
        if "OperatorSetVersion>" not in source.text and "VERSION_LIST" not in source.text:
            continue
        for numbers in _LIST.finditer(source.code):
            if constant := _LIST_CONSTANT_BEFORE.search(_code_before(source.code, numbers.start())):
                shared[constant[1]] = _versions(numbers)
    return shared


def _uses_of_shared_lists(
    sources: Iterable[CppFile], shared: Mapping[str, tuple[int, ...]], domains: Mapping[str, str]
) -> Iterator[VersionList]:
    uses = re.compile(rf"(?:{'|'.join(shared)})\b(?=\s*[,)}}])")
    for source in sources:
        if not any(name in source.text for name in shared):
            continue
        code = source.code
        for use in uses.finditer(code):
            op = _LAST_OP_NAMED.search(code, max(0, use.start() - 4 * _LOOK_BEHIND), use.start())
            if op is None:
                continue
            # The domain follows either the op's name or the list.
            after_op = op.end(1) + 1
            domain_at = after_op if _DOMAIN_AFTER.match(code, after_op) else use.end()
            domain = _domain_after(code, domain_at, domains)
            location = source.location(use.start())
            yield VersionList(domain, op[1], shared[use[0]], location, (use.span(),), "shared")
