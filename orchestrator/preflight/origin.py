"""The commit of onnx that brought a build error, as far as git can tell without building."""

from collections.abc import Sequence

from orchestrator.git import Snapshot
from orchestrator.preflight import output
from orchestrator.upstream.commits import Edit, TracedCommit, edits

_CPP = ("**/*.cc", "**/*.cpp", "**/*.h")
_BUILT_FROM = ("CMakeLists.txt", "cmake", "onnx")


def brought_by(old: Snapshot, new: Snapshot, errors: Sequence[str]) -> TracedCommit | None:
    """The last one that added or removed the undefined name or the faulty line, or else the only one."""
    between = [f"{old.commit}..{new.commit}"]
    texts = output.undefined_names(errors) or _faulty_lines(new, errors)
    paths = {path for side in (old, new) for path in side.containing(texts, *_CPP)}
    for edit in edits(new.repository, between, paths):
        if not edit.is_cut_off and _adds_or_removes(edit, texts, new):
            return edit.commit.traced(confirmed=False)
    every = edits(new.repository, between, _BUILT_FROM)
    return every[0].commit.traced(confirmed=False) if len(every) == 1 and not every[0].is_cut_off else None


def _faulty_lines(source: Snapshot, errors: Sequence[str]) -> list[str]:
    for path, number in output.places(errors):
        lines = (source.text(path) or "").splitlines()
        if 0 < number <= len(lines) and lines[number - 1].strip():
            return [lines[number - 1].strip()]
    return []


def _adds_or_removes(edit: Edit, texts: Sequence[str], source: Snapshot) -> bool:
    blobs = source.repository.objects.read(id_ for change in edit.changes.values() for id_ in change if id_)

    def count(id_: str | None, text: str) -> int:
        return (blobs.get(id_ or "") or b"").count(text.encode())

    return any(
        count(change.before, text) != count(change.after, text)
        for change in edit.changes.values()
        for text in texts
    )
