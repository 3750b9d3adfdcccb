"""A planned commit: shown as a diff, or written without touching the index or the work tree."""

import difflib
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.files import Document
from orchestrator.git.snapshot import Snapshot
from orchestrator.git.trees import FILE_MODE, GITLINK_MODE


@dataclass(frozen=True)
class Changeset:
    parent: Snapshot
    message: str = ""
    files: Mapping[str, bytes | None] = field(default_factory=dict)
    """The new content of each file that changes. `None` deletes it."""
    gitlinks: Mapping[str, str] = field(default_factory=dict)
    merges: tuple[str, str] | None = None
    """The two parents of a merge. `parent` then only supplies the files."""

    @property
    def parents(self) -> tuple[str, ...]:
        return self.merges or (self.parent.commit,)

    @property
    def paths(self) -> list[str]:
        return sorted({*self.files, *self.gitlinks})

    @property
    def result(self) -> Snapshot:
        return self.parent.with_changes(self.files, self.gitlinks)

    def diff(self) -> str:
        before = self.parent.read_many(self.files)
        sides: dict[str, tuple[bytes | None, bytes | None]] = {
            path: (before.get(path), content) for path, content in self.files.items()
        }
        for path, commit in self.gitlinks.items():
            old, new = (f"Subproject commit {id_}\n".encode() for id_ in (self.parent.gitlink(path), commit))
            sides[path] = (old, new)
        return "".join(_file_diff(path, *sides[path]) for path in self.paths)

    def write_tree(self) -> str:
        repository = self.parent.repository
        lines = [f"{GITLINK_MODE} {commit}\t{path}" for path, commit in self.gitlinks.items()]
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            blobs = self._store_files(Path(folder))
            for path in self.files:
                if path in blobs:
                    entry = self.parent.entries.get(path)
                    lines.append(f"{entry.mode if entry else FILE_MODE} {blobs[path]}\t{path}")
                else:
                    lines.append(f"0 {'0' * len(self.parent.commit)}\t{path}")  # mode 0 deletes it
            env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
            repository.run("read-tree", self.parent.commit, env=env)
            repository.update_index(lines, env)
            return repository.run("write-tree", "--missing-ok", env=env)

    def _store_files(self, scratch: Path) -> dict[str, str]:
        """Writes the new contents into the repository with one process, and returns their ids by path."""
        copies = {}
        for number, (path, content) in enumerate(self.files.items()):
            if content is not None:
                copies[path] = scratch / str(number)
                copies[path].write_bytes(content)
        if not copies:
            return {}
        names = b"".join(os.fsencode(copy.as_posix()) + b"\n" for copy in copies.values())
        ids = self.parent.repository.run("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names)
        return dict(zip(copies, ids.split(), strict=True))

    def write(self, *, sign_off: bool = False) -> str:
        """Stores the commit and returns its id. No ref points at it yet."""
        repository = self.parent.repository
        if repository.attempt("var", "GIT_COMMITTER_IDENT").status:
            raise UsageError(
                "git does not know who you are, so it cannot commit.",
                "Set `git config user.name` and `git config user.email`.",
            )
        options = [word for parent in self.parents for word in ("-p", parent)]
        if repository.attempt("config", "--type=bool", "commit.gpgSign").text == "true":
            options.append("-S")
        message = self.message.encode("utf-8", "replace")
        if sign_off:
            # A DCO check compares it with the author, whereas `git commit -s` names the committer.
            author = repository.run("var", "GIT_AUTHOR_IDENT").rsplit(" ", 2)[0]
            placing = ("--no-divider", "--where=end", "--if-exists=addIfDifferent", "--if-missing=add")
            trailer = f"--trailer=Signed-off-by: {author}"
            message = repository.run_bytes(
                "interpret-trailers", *placing, trailer, stdin=message.rstrip() + b"\n"
            )
        return repository.run("commit-tree", *options, self.write_tree(), stdin=message)


def _file_diff(path: str, old: bytes | None, new: bytes | None) -> str:
    old_name = "/dev/null" if old is None else f"a/{path}"
    new_name = "/dev/null" if new is None else f"b/{path}"
    hunks = difflib.unified_diff(_diff_lines(old), _diff_lines(new), old_name, new_name)
    return f"diff --git a/{path} b/{path}\n" + "".join(hunks)


def _diff_lines(content: bytes | None) -> list[str]:
    *complete, rest = Document.detect(content or b"").text.split("\n")
    lines = [f"{line}\n" for line in complete]
    if rest:
        lines.append(f"{rest}\n\\ No newline at end of file\n")
    return lines
