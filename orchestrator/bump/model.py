"""What a bump did and what it leaves to people. Nothing here names a path of one machine."""

from typing import Any, Literal

from orchestrator.upstream.refs import OnnxCommit
from orchestrator.values import Value

PatchStatus = Literal["applies", "rebased", "conflict"]


class PatchOutcome(Value):
    path: str
    status: PatchStatus
    conflicts: tuple[str, ...] = ()
    """The files of onnx that the patch does not fit."""
    dropped: tuple[str, ...] = ()
    """The files of onnx that the patch used to change, and no longer does."""
    carry_on: str | None = None
    """For a conflict: the command that opens a work tree for it, and that carries on once it is resolved."""


class Todo(Value):
    id: str
    """The same in every run, so that a ticked box stays ticked."""
    title: str
    detail: str | None = None
    command: str | None = None


class NearMiss(Value):
    """A line that looks like an onnx pin, and stays."""

    path: str
    line: int
    text: str
    """The part of the line that looks like one."""
    reason: str


class UpstreamCommit(Value):
    commit: str
    subject: str


class BumpSummary(Value):
    old: OnnxCommit
    new: OnnxCommit
    branch: str
    changed: tuple[str, ...] = ()
    patches: tuple[PatchOutcome, ...] = ()
    todo: tuple[Todo, ...] = ()
    near_misses: tuple[NearMiss, ...] = ()
    notes: tuple[str, ...] = ()
    picked_up: tuple[UpstreamCommit, ...] = ()
    """What the release branch gained after the integration's first bump, oldest first."""

    @property
    def blocked_reason(self) -> str | None:
        """Why the branch cannot build as it stands."""
        paths = [patch.path for patch in self.patches if patch.status == "conflict"]
        if not paths:
            return None
        verb = "does" if len(paths) == 1 else "do"
        return f"{' and '.join(paths)} {verb} not apply to onnx {self.new.version}."

    def as_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        fields = self.model_dump(mode="json")
        return {"from": fields.pop("old"), "to": fields.pop("new"), **fields}
