"""What a bump does to the node tests that a compiler has enabled."""

import re
from collections.abc import Iterator

from orchestrator.cpp.source import CppFile, read_sources
from orchestrator.git import Snapshot
from orchestrator.ops.changed_tests import ChangedTests
from orchestrator.ops.model import EnabledTest, EnabledTests, TestChange
from orchestrator.playbook.ops import OpsRules
from orchestrator.upstream.cases.tree import MODEL
from orchestrator.values import Location

# A key of a Python dict, or an item of a CMake list. Neither matches behind a `#`.
_ENTRY = re.compile(
    r"""^[ \t]*["']?(test_\w+)_cpu\b(?:["']\s*:\s*(?P<empty>\{(?:\s|#.*\n)*+\})?|(?![^,\s)]))""", re.MULTILINE
)


def parse_enabled(source: CppFile) -> dict[str, Location]:
    """An entry whose value is `{}` runs in no mode. Of two entries for one test, the later holds."""
    entries = {entry[1]: entry for entry in _ENTRY.finditer(source.text)}
    return {name: source.location(entry.start()) for name, entry in entries.items() if not entry["empty"]}


def enabled_tests(
    snapshot: Snapshot, rules: OpsRules, providers: tuple[str, ...], tests: ChangedTests
) -> EnabledTests | None:
    """`None` for a project that lists no tests."""
    places: dict[str, dict[str, Location]] = {}
    for name in providers:
        path = rules.providers[name].directives if name in rules.providers else None
        for source in read_sources(snapshot, [path] if path else []):
            for test, location in parse_enabled(source).items():
                places.setdefault(test, {})[name] = location
    if not places:
        return None
    changed = [
        EnabledTest(name=name, change=change, detail=detail, enabled_at=places[name])
        for name, change, detail in _changes(tests, places.keys() & tests.changed.keys())
    ]
    changed.sort(key=lambda test: test.name)
    return EnabledTests(
        total=len(places), compared=tests.are_compared, is_exact=tests.are_exact, changed=tuple(changed)
    )


def _changes(tests: ChangedTests, names: set[str]) -> Iterator[tuple[str, TestChange, str]]:
    """Without rounding noise, and without a new IR version alone."""
    removed = {name for name in names if tests.changed[name].get(MODEL) == "deleted"}
    yield from ((name, "removed", "") for name in removed)
    if kept := {name for name in names - removed if tests.changed[name].get(MODEL) != "added"}:
        from orchestrator.upstream.cases.diff import diff_trees  # it imports onnx

        for case in diff_trees(*tests.trees(kept)).cases:
            if case.matters or "graph" in case.changes:
                yield case.name, "changed", "; ".join(filter(None, (case.why, case.new_opset)))
            elif case.new_opset:
                yield case.name, "new-opset", case.new_opset
