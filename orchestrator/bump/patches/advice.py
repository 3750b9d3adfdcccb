"""What to do about a patch conflict, with the folders of this machine."""

from collections.abc import Iterator

from orchestrator.blocks.model import Block, Bullets, Excerpt
from orchestrator.bump.patches.planning import Conflict
from orchestrator.bump.patches.work_trees import DROP_SETTING, Unfinished


def conflict_advice(conflict: Conflict) -> Iterator[Block]:
    if conflict.waits_for:
        yield f"It builds on {conflict.waits_for}, and is rebased once that is resolved."
    elif conflict.folder is None:
        yield f"It {conflict.flaw}. Fix that file and commit it."
    else:
        yield "The new onnx, with the patch merged in, is in this work tree:"
        yield Excerpt(str(conflict.folder))
        yield from _what_is_left(conflict.unfinished)
        if conflict.caused_by:
            yield "Read these with `git show COMMIT` there. The right edit may lie outside the markers."
            yield Bullets([commit.text for commit in conflict.caused_by])
        if conflict.paths[1:]:
            yield from ("These copies will follow:", Excerpt("\n".join(conflict.paths[1:])))


def _what_is_left(left: Unfinished) -> Iterator[Block]:
    if left.left_commit:
        yield (
            f"It was made at {left.left_commit[:10]}, and another commit is checked out there. "
            "Go back to that one, or to your own commits on it, which `git reflog` lists."
        )
    elif left.is_empty:
        yield "Nothing of the patch is left there. If it is stashed, or in `git reflog`, bring it back."
    for advice, paths in (
        ("Edit these as the patched onnx should read, leaving no conflict markers:", left.marked),
        (
            "The patch changed these, and they now read as onnx has them. Put its changes back, "
            f"or give them up by running `git config --add {DROP_SETTING} FILE` there for each:",
            () if left.is_empty else left.undone,
        ),
        ("These are missing. Put each back, or `git rm` it if the patch is to delete it:", left.missing),
        ("Say whether these new files are part of it. `git add` or delete each:", left.untracked),
    ):
        if paths:
            yield from (advice, Excerpt("\n".join(paths)))
    if left.left_commit or left.is_empty or left.undone:
        yield (
            "To start over, delete that folder. "
            "To drop the whole patch, empty or remove it on the branch, with its copies, and commit that."
        )
