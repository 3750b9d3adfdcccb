"""One commit of onnx, with the files that its build generates."""

from functools import cached_property

from orchestrator.bump.removed.protos import protos_for
from orchestrator.bump.source_file import decoded
from orchestrator.git import Snapshot


class OnnxTree:
    def __init__(self, files: Snapshot) -> None:
        self.files = files
        self.commit = files.commit

    @cached_property
    def paths(self) -> frozenset[str]:
        """Files and folders."""
        paths = set(self.files.entries)
        for path in self.files.entries:
            while (path := path.rpartition("/")[0]) and path not in paths:
                paths.add(path)
        return frozenset(paths)

    def source_of(self, path: str) -> str | None:
        """The path itself if it is in git, else the file that the build makes it from."""
        return next(
            (source for source in (path, f"{path}.in", *protos_for(path)) if source in self.paths), None
        )

    def text(self, path: str) -> str:
        return decoded(self.files.read(path) or b"")
