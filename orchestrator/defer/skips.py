"""A deferral's entries in the filter file. Each one's comment names its ops, so it outlives the commit."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from orchestrator.branch.deferrals import Deferral
from orchestrator.conformance.filter_edits import as_comment, exactly_skipped
from orchestrator.conformance.jsonc import Jsonc, Node
from orchestrator.playbook.conformance import ConformanceRules

COMMENT = re.compile(r"onnx (?P<release>\S+), deferred (?P<labels>[\w.-]+(?:, [\w.-]+)*):(?P<why>.*)")


class DeferredSkip(NamedTuple):
    test: str
    release: str
    labels: frozenset[str]
    entry: Node


def comment_for(deferrals: Sequence[Deferral], release: str) -> str:
    labels = ", ".join(op.label for op in deferrals)
    return as_comment(f"onnx {release}, deferred {labels}: {deferrals[0].why}")


def deferred_skips(filters: Jsonc | None, rules: ConformanceRules) -> Iterator[DeferredSkip]:
    for name in rules.skip_lists:
        if filters and (container := filters.root.member(name)) and isinstance(filters.value[name], list):
            for pattern, entry in zip(filters.value[name], container.children, strict=True):
                named = COMMENT.match(filters.comment_after(entry))
                if named and isinstance(pattern, str) and (test := exactly_skipped(pattern, rules.devices)):
                    yield DeferredSkip(test, named["release"], frozenset(named["labels"].split(", ")), entry)
