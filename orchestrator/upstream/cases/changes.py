"""The ways in which a test case can change. Unlike `diff`, this does not import onnx."""

from typing import Literal, get_args

from orchestrator.blocks.text import Text
from orchestrator.upstream.commits import TracedCommit
from orchestrator.values import Value

Change = Literal["added", "removed", "files-deleted", "graph", "tensors", "restamped", "bytes-only"]
CHANGES: tuple[Change, ...] = get_args(Change)


class CaseChange(Value):
    name: str
    """Such as `node/test_abs`."""
    changes: tuple[Change, ...]
    matters: bool = False
    """The case can now fail where it passed, or leaves stale files in a copy that is written over."""
    why: str = ""
    """What changed, in a phrase or two. Names from the models appear in it, so it is foreign text."""
    noise: bool = False
    """Its tensors changed, but by rounding alone."""
    new_opset: str = ""
    """Such as `opset 21 to 23`, whatever else changed."""
    commits: tuple[TracedCommit, ...] = ()
    """Those of onnx that changed its meaning, oldest first."""

    @property
    def made_by(self) -> list[Text]:
        """The newest few that were seen to change it. The JSON also has those that only may have."""
        return [commit.text for commit in self.commits if commit.confirmed][-3:]

    @property
    def alters_meaning(self) -> bool:
        rounding: set[Change] = {"tensors"} if self.noise else set()
        return bool({*self.changes} - {"restamped", "bytes-only"} - rounding)
