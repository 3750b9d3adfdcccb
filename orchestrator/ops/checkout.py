"""The few files of a checkout that the op report needs, read at once.

The snapshots that come of it hold no other file, and need no git to list or read these.
"""

from collections.abc import Mapping, Sequence

from orchestrator.git import Repository, Snapshot

_REGULAR_FILE = "100"
_OUTSIDE_A_SPARSE_CHECKOUT = "S"


def from_commit(snapshot: Snapshot, globs: Sequence[str]) -> Snapshot:
    return _holding(snapshot, snapshot.read_many(snapshot.glob(*globs)))


def from_work_tree(repository: Repository, globs: Sequence[str]) -> Snapshot:
    """Tracked files as they are on disk. Asking git which of them were edited would take far longer."""
    pathspecs = [f":(top,glob){glob}" for glob in globs]
    listing = repository.run("ls-files", "-z", "-t", "--stage", "--", *pathspecs) if globs else ""
    contents, only_in_git = {}, {}
    for line in listing.split("\0")[:-1]:
        details, _, path = line.partition("\t")
        tag, mode, id_, _ = details.split(" ")
        file = repository.path / path
        if not mode.startswith(_REGULAR_FILE):
            continue
        if file.is_file():
            contents[path] = file.read_bytes()
        elif tag == _OUTSIDE_A_SPARSE_CHECKOUT:
            only_in_git[path] = id_
    objects = repository.read_objects(only_in_git.values())
    contents |= {path: objects[id_] for path, id_ in only_in_git.items() if id_ in objects}
    return _holding(Snapshot(repository, repository.head()), contents)


def _holding(snapshot: Snapshot, contents: Mapping[str, bytes]) -> Snapshot:
    excerpt = snapshot.with_changes(contents)
    excerpt.entries = {}
    return excerpt
