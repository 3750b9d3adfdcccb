"""The few files of a checkout that the op report needs, read at once.

An excerpt is a snapshot that holds only these files, and needs no git to list or read them. Only
`files_naming` looks at the rest of the checkout.
"""

from collections.abc import Collection, Mapping, Sequence

from orchestrator.git import Repository, Snapshot

_REGULAR_FILE = "100"
_OUTSIDE_A_SPARSE_CHECKOUT = "S"


class _Excerpt(Snapshot):
    def __init__(
        self, repository: Repository, commit: str, contents: Mapping[str, bytes], whole: Snapshot | None
    ) -> None:
        super().__init__(repository, commit)
        self.changes, self.entries = contents, {}
        self.whole = whole
        """The snapshot that it was taken from, or `None` for the work tree."""

    def gitlink(self, path: str) -> str | None:
        return self.whole.gitlink(path) if self.whole else super().gitlink(path)


def from_commit(snapshot: Snapshot, globs: Sequence[str]) -> Snapshot:
    contents = snapshot.read_many(snapshot.glob(*globs))
    return _Excerpt(snapshot.repository, snapshot.commit, contents, snapshot)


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
    objects = repository.objects.read(only_in_git.values())
    contents |= {path: objects[id_] for path, id_ in only_in_git.items() if id_ in objects}
    return _Excerpt(repository, repository.head(), contents, None)


def files_naming(snapshot: Snapshot, words: Collection[str], globs: Sequence[str]) -> dict[str, bytes]:
    """The files among `globs` that hold one of the words, also those that an excerpt leaves out."""
    whole = snapshot.whole if isinstance(snapshot, _Excerpt) else snapshot
    if whole:
        return whole.read_many(whole.containing(words, *globs))
    found = snapshot.repository.attempt(
        "grep", "-z", "-l", "-w", "-F", "--full-name", "--no-color", "--no-recurse-submodules", "-f", "-",
        "--", *(f":(top,glob){glob}" for glob in globs), stdin="\n".join(words).encode(),
    )  # fmt: skip
    files = {path: snapshot.repository.path / path for path in found.text.split("\0")[:-1]}
    return {path: file.read_bytes() for path, file in files.items() if file.is_file()}
