"""The result of one check, which of two for the same inputs counts, and how a report stores them."""

import base64
import logging
from collections.abc import Iterable, Sequence
from enum import StrEnum

from pydantic import Field, TypeAdapter

from orchestrator.failure_kinds import Owner
from orchestrator.upstream.commits import TracedCommit
from orchestrator.values import Value

log = logging.getLogger(__name__)

_LONGEST_RECORD = 12_000
"""In bytes of JSON. It takes its room from the report."""


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Check(Value):
    """It goes into a shared issue, so it holds no path of one machine."""

    name: str
    status: Status
    owner: Owner | None = None
    message: str
    details: tuple[str, ...] = ()
    """The lines of the error."""
    brought_by: TracedCommit | None = None
    onnx_commit: str = ""
    inputs: str = ""
    """For a build: a digest of the onnx commit, the patches and the options. Every clone finds the same."""
    revision: int = Field(default=0, ge=0)
    """Rises when a result replaces a failure. So a pass never hides a failure that it did not know of."""
    serial: int = Field(default=0, ge=0)
    """Rises with any replacement. It only says which of two results with one status is shown."""

    @property
    def is_final(self) -> bool:
        return self.status is not Status.SKIPPED

    @property
    def is_onnx_bug(self) -> bool:
        return self.status is Status.FAILED and self.owner is Owner.ONNX

    def replacing(self, earlier: "Check | None") -> "Check":
        if earlier is None or (earlier.is_final and not self.is_final):
            return self
        if self.model_copy(update={"revision": earlier.revision, "serial": earlier.serial}) == earlier:
            return earlier
        revision = earlier.revision + 1 if earlier.status is Status.FAILED else earlier.revision
        return self.model_copy(update={"revision": revision, "serial": earlier.serial + 1})

    def withdrawn(self) -> "Check":
        """No pass, since nothing was built with its patches."""
        return Check(
            name=self.name,
            status=Status.SKIPPED,
            message="An earlier failure was withdrawn. `integrate preflight` builds it again.",
            onnx_commit=self.onnx_commit,
            inputs=self.inputs,
            revision=self.revision + 1,
        )


_CHECKS = TypeAdapter(list[Check])


def merged(*sources: Iterable[Check]) -> list[Check]:
    """One for each inputs, in the order of their first mention. Which one does not depend on that order."""
    by_inputs: dict[str, list[Check]] = {}
    for source in sources:
        for check in source:
            by_inputs.setdefault(check.inputs, []).append(check)
    return [max(checks, key=_weight) for checks in by_inputs.values()]


def _weight(check: Check) -> tuple[int, bool, bool, int, str]:
    """Within a revision a failure outweighs a pass, which may be another compiler's, and a pass a skip."""
    is_failed = check.status is Status.FAILED
    return check.revision, check.is_final, is_failed, check.serial, check.model_dump_json()


def to_record(checks: Sequence[Check]) -> str:
    """One word for a marker, with as many of the first checks as fit."""
    for count in range(len(checks), 0, -1):
        content = _CHECKS.dump_json(list(checks[:count]), exclude_defaults=True)
        if len(content) <= _LONGEST_RECORD:
            return base64.b64encode(content).decode()
    return ""


def from_record(record: str) -> list[Check]:
    """A damaged record counts as none: its builds are then run again."""
    try:
        return _CHECKS.validate_json(base64.b64decode(record)) if record else []
    except ValueError as error:
        log.debug("The report's record of preflight is damaged: %s", error)
        return []
