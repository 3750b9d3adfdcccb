"""Finds skips that may have outlived their reason. Removing one is for a person: other devices share them."""

from collections.abc import Iterator, Mapping

from orchestrator.conformance.filters import Skip, read_skips
from orchestrator.conformance.jsonc import Jsonc
from orchestrator.conformance.model import AuditFinding, Result
from orchestrator.conformance.suite import Suite
from orchestrator.playbook.conformance import ConformanceRules


def audit_skips(
    rules: ConformanceRules, filters: Jsonc, suite: Suite, results: Mapping[str, Result]
) -> Iterator[AuditFinding]:
    """`results` are those of really running the skipped tests. An entry is judged only if all of its ran."""
    runs = {
        f"{name}_{device}": (name, device) for name in suite.names_of_all_kinds for device in rules.devices
    }
    lists = [name for name, entries in filters.value.items() if isinstance(entries, list)]
    for skip in read_skips(filters, lists):
        # Node matches an opset against a folder of older data, of which this onnx says nothing.
        if not skip.holds_at(lambda: suite.newest_opset):
            continue
        matched = [runs[name] for name in skip.pattern.among(runs)]
        on_cpu = [name for name, device in matched if device == rules.devices[0]]
        if not matched:
            yield AuditFinding(
                list=skip.list, line=skip.line, pattern=skip.pattern.text, finding="matches-nothing"
            )
        elif skip.list in rules.skip_lists and on_cpu and all(name in results for name in on_cpu):
            yield from _judged(skip, [results[name] for name in on_cpu])


def _judged(skip: Skip, results: list[Result]) -> Iterator[AuditFinding]:
    tolerances = {result.test: result.suggested_atol for result in results if result.suggested_atol}
    if all(result.outcome == "pass" or result.test in tolerances for result in results):
        yield AuditFinding(
            list=skip.list,
            line=skip.line,
            pattern=skip.pattern.text,
            finding="passes-with-tolerance" if tolerances else "passes",
            tests=tuple(result.test for result in results),
            suggested_atol=tolerances,
        )
