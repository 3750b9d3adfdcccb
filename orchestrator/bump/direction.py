"""Refuses a bump that would go backwards, or undo a person's choice of commit."""

from orchestrator.branch import BranchState
from orchestrator.branch.commits import TAG_TRAILER
from orchestrator.errors import UsageError
from orchestrator.upstream.refs import Target, is_downgrade


def require_forward(state: BranchState, target: Target) -> None:
    pinned, upstream, name = state.pinned, state.open_upstream(), state.branch.name
    if pinned.commit == target.commit:
        if (tag := state.recorded(TAG_TRAILER)) and not target.tag:
            raise UsageError(
                f"{name} pins the release {tag}, but that tag is not on "
                f"{target.commit[:10]} in {upstream.location}.",
                "Fetch the tags there. If onnx withdrew the tag, pass --allow-downgrade.",
            )
        return
    if state.overruled_pin:
        is_unchanged = target.commit == state.overruled_pin
        if is_unchanged or not upstream.repository.is_ancestor(pinned.commit, target.commit):
            raise UsageError(
                f"Someone set the submodule on {name} to {pinned.label} by hand, "
                f"and a bump to {target.label} would undo that.",
                f"Give {pinned.commit[:10]} as REF to keep it, or pass --allow-downgrade to overrule it.",
            )
    if is_downgrade(upstream.repository, pinned, target):
        where = name if state.branch.tip() else "this checkout"
        raise UsageError(
            f"'{target.ref}' is onnx {target.label}, older than the {pinned.label} that {where} pins.",
            "Check the ref, and fetch a local --upstream. If you mean to go back, pass --allow-downgrade.",
        )
