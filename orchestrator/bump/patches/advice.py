"""What to do about a patch conflict, with the folders of this machine."""

from collections.abc import Iterator

from orchestrator.blocks.model import Block, Excerpt
from orchestrator.bump.patches.planning import Conflict


def conflict_advice(conflict: Conflict) -> Iterator[Block]:
    if conflict.waits_for:
        yield f"It builds on {conflict.waits_for}, and is rebased once that is resolved."
    elif conflict.folder is None:
        yield f"It {conflict.flaw}. Fix that file and commit it."
    else:
        yield "The new onnx, with the patch merged in, is in this work tree:"
        yield Excerpt(str(conflict.folder))
        if conflict.was_reset:
            yield (
                "Nothing of the patch is left there. To start over, delete that folder. "
                "To drop the patch, empty or remove it on the branch."
            )
        for advice, paths in (
            ("Edit these as the patched onnx should read, leaving no conflict markers:", conflict.files),
            ("Say whether these new files are part of it. `git add` or delete each:", conflict.untracked),
            ("These copies will follow:", conflict.paths[1:]),
        ):
            if paths:
                yield from (advice, Excerpt("\n".join(paths)))
