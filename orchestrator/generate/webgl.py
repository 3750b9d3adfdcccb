"""The table of the ONNX op versions that ONNX Runtime Web's WebGL backend resolves."""

import re
from collections.abc import Iterator, Mapping, Sequence

from orchestrator.generate.model import CannotGenerate, Draft
from orchestrator.generate.revisions import History, Revision, first_difference
from orchestrator.generate.rules import FileRule
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schemas
from orchestrator.words import counted

Rules = Mapping[str, Sequence[range]]
"""The opsets that each op resolves at."""

_ROWS = re.compile(r"^\| \[\w+\]\((\S+)/Operators\.md#.*\n?(?:\| \[.*\n?)*+", re.MULTILINE)
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
_RULE_START = re.compile(r"""\[\s*['"`]""")
_RULE = re.compile(
    r"""\[\s*['"](\w+)['"]\s*,\s*['"]([\w.]*)['"]\s*,\s*['"](\d{1,9})(?:(\+)|-(\d{1,9}))?['"]"""
)
_NO_END = 2**31


def draft(history: History, path: str, rule: FileRule) -> Draft:
    saved = history.tip.text(path)
    rows = _ROWS.search(saved)
    if rows is None:
        raise CannotGenerate("it has no row that links to onnx's Operators.md")

    def make(revision: Revision) -> str:
        rules = read_rules("\n".join(file.text for file in revision.matching(rule.inputs)))
        # The project's generator reads the submodule, whatever the build downloads.
        return saved[: rows.start()] + "".join(table(revision.schemas, rules, rows[1])) + saved[rows.end() :]

    wanted = make(history.tip)
    if wanted.rstrip("\n") == saved.rstrip("\n"):
        return Draft(saved)
    history.require_reproduced(path, saved.rstrip("\n"), lambda old: make(old).rstrip("\n"), first_difference)
    changed = {row.partition("]")[0] for row in set(wanted.split("\n")) ^ set(saved.split("\n")) if row}
    return Draft(wanted, f"{counted(len(changed), 'row')} changed")


def read_rules(typescript: str) -> Rules:
    code = _COMMENT.sub("", typescript)
    found = _RULE.findall(code)
    if not found or len(found) != len(_RULE_START.findall(code)):
        raise CannotGenerate("not every resolve rule has the form ['Op', 'domain', 'versions', ...]")
    rules: dict[str, list[range]] = {}
    for op, domain, first, is_open, last in found:
        if not domain:
            rules.setdefault(op, []).append(range(int(first), _NO_END if is_open else int(last or first) + 1))
    return rules


def table(schemas: Schemas, rules: Rules, docs_url: str) -> Iterator[str]:
    top = schemas.opsets[DEFAULT_DOMAIN]
    for op in sorted(name for domain, name in schemas.ops if domain == DEFAULT_DOMAIN):
        versions = [schema.version for schema in schemas.history(DEFAULT_DOMAIN, op)]
        cells = []
        for first, following in zip(versions, [*versions[1:], top + 1], strict=True):
            resolved = rules.get(op, ())
            if all(any(opset in span for span in resolved) for opset in range(first, following)):
                label = f"{first}+" if first == versions[-1] else _closed_range(first, following - 1)
                cells.append(f"[{label}]({docs_url}/Changelog.md#{op}-{first})")
        yield f"| [{op}]({docs_url}/Operators.md#{op}) | {', '.join(cells)} |\n"


def _closed_range(first: int, last: int) -> str:
    return f"{first}-{last}" if last > first else str(first)
