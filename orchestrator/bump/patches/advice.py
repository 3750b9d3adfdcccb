"""What to do about a patch conflict, with the folders of this machine."""

from collections.abc import Iterator, Sequence

from orchestrator.blocks.model import Block, Bullets, Excerpt
from orchestrator.blocks.text import code, names, phrase
from orchestrator.bump.patches.model import OpenFile
from orchestrator.bump.patches.planning import Conflict
from orchestrator.bump.patches.work_trees import DROP_SETTING, Unfinished

_SHOWN_REGIONS = 5


def conflict_advice(conflict: Conflict) -> Iterator[Block]:
    if conflict.waits_for:
        yield f"It builds on {conflict.waits_for}, and is rebased once that is resolved."
    elif conflict.folder is None:
        yield f"It {conflict.flaw}. Fix that file and commit it."
    else:
        yield "The new onnx, with the patch merged in, is in this work tree:"
        yield Excerpt(str(conflict.folder))
        yield from _what_is_left(conflict.unfinished)
        yield from _evidence(conflict.undecided)
        if conflict.paths[1:]:
            yield from ("These copies will follow:", Excerpt("\n".join(conflict.paths[1:])))


def _evidence(files: Sequence[OpenFile]) -> Iterator[Block]:
    for file in files:
        for region in file.regions[:_SHOWN_REGIONS]:
            yield phrase("At {}:", code(f"{file.file}:{region.line}"))
            yield Excerpt("\n".join(["onnx:", *region.onnx_diff, "the patch:", *region.patch_diff]), "diff")
            if region.moved_to:
                places = names([*map(str, region.moved_to)])
                yield phrase(
                    "Those lines moved to {}, so the right edit may lie outside the markers.", places
                )
        yield Bullets([phrase("Caused by {}", commit.text) for commit in file.caused_by])
    if any(file.caused_by for file in files):
        yield "Read those commits with `git show COMMIT` in the work tree."
    if files:
        yield "To take onnx's side in a file, the patch's or both, with no editing, run `integrate decide`."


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
