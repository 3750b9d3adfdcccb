"""Refuses a bump that would go backwards, or undo a person's choice of commit."""

from packaging.version import Version

from orchestrator.bump.history import History
from orchestrator.errors import UsageError
from orchestrator.git import Repository
from orchestrator.upstream.refs import OnnxCommit, Target


def require_forward(history: History, target: Target) -> None:
    pinned, onnx = history.pinned, history.project.upstream.repository
    if pinned.commit == target.commit:
        if history.last_tag and not target.tag and not moved_by_hand(history):
            raise UsageError(
                f"{history.branch.name} pins the release {history.last_tag}, but that tag is not on "
                f"{target.commit[:10]} in {history.project.upstream.location}.",
                "Fetch the tags there. If onnx withdrew the tag, pass --allow-downgrade.",
            )
        return
    if moved_by_hand(history):
        is_unchanged = target.commit == history.bumps[-1].onnx_commit
        if is_unchanged or not onnx.is_ancestor(pinned.commit, target.commit):
            raise UsageError(
                f"Someone set the submodule on {history.branch.name} to {pinned.label} by hand, "
                f"and a bump to {target.label} would undo that.",
                f"Give {pinned.commit[:10]} as REF to keep it, or pass --allow-downgrade to overrule it.",
            )
    if is_downgrade(onnx, pinned, target):
        where = history.branch.name if history.bumps else "this checkout"
        raise UsageError(
            f"'{target.ref}' is onnx {target.label}, older than the {pinned.label} that {where} pins.",
            "Check the ref, and fetch a local --upstream. If you mean to go back, pass --allow-downgrade.",
        )


def moved_by_hand(history: History) -> bool:
    return bool(history.bumps) and history.bumps[-1].onnx_commit != history.pinned.commit


def is_downgrade(onnx: Repository, old: OnnxCommit, new: OnnxCommit) -> bool:
    if onnx.is_ancestor(old.commit, new.commit):
        return False
    if onnx.is_ancestor(new.commit, old.commit):
        return True
    before, after = Version(old.version), Version(new.version)
    if old.tag or before.is_prerelease:
        return after < before
    # onnx's main carries a release's number long before that release's candidates do.
    return Version(new.final_version) < before
