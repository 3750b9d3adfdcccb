"""The disk cache: a value or a folder, found by the hash of the inputs that it was made from.

A damaged or half-deleted entry counts as absent. An entry that is not used for 30 days is deleted.
"""

import fnmatch
import hashlib
import json
import logging
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from orchestrator.files import cache_folder, remove_folder, replace_path, write_atomically
from orchestrator.locks import holding

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_DAY = 24 * 60 * 60
KEPT_SECONDS = 30 * _DAY

# A user may name a cache folder that holds other things too, so only these paths are ever deleted.
_ENTRIES = "by-inputs"
_LARGE_ENTRIES_OF_OLD_RELEASES = ("onnx/[0-9]*-cpython-*", "cases/*-????????????????*.pickle")

_CONTENTS = "integrate-contents.json"


def digest_of(inputs: object) -> str:
    """`inputs` must have the same `repr` in every process: so no sets, and no plain objects."""
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()[:32]


def digest_of_content(content: bytes | str) -> str:
    """Stands for a large file among the inputs, whose `repr` would be slow to make."""
    data = content.encode("utf-8", "surrogateescape") if isinstance(content, str) else content
    return hashlib.sha1(data).hexdigest()


@cache
def digest_of_the_tool(package: Path = Path(__file__).parent) -> str:
    """An input of what the tool's own code works out. Its version would not do, as releases share one."""
    digest = hashlib.sha1()
    for folder, subfolders, names in os.walk(package):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for name in sorted(fnmatch.filter(names, "[!.]*.py")):
            digest.update(Path(folder, name).read_bytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Cache:
    kind: str
    """What its entries are, as the name of a folder."""
    root: Path | None = None
    """By default the user's cache folder."""

    def get(self, inputs: object) -> bytes | None:
        entry = self._entry(inputs)
        try:
            saved = entry.read_bytes()
        except OSError:
            return None
        checksum, _, value = saved.partition(b"\n")
        if checksum != _checksum(value):
            return None
        _mark_as_used(entry)
        return value

    def put(self, inputs: object, value: bytes) -> None:
        """A full or read-only disk is no error: the value is then made again next time."""
        try:
            write_atomically(self._entry(inputs), iter([_checksum(value), b"\n", value]), flush=False)
        except OSError as error:
            log.debug("Could not write to the cache: %s", error)
        self._delete_unused()

    def value(self, inputs: object, make: Callable[[], bytes]) -> bytes:
        """The saved value, or else what `make` returns."""
        value = self.get(inputs)
        if value is None:
            value = make()
            self.put(inputs, value)
        return value

    def folder(self, inputs: object, fill: Callable[[Path], object]) -> Path:
        """The saved folder. If there is none, one process calls `fill` with an empty one, and others wait."""
        entry = self._entry(inputs)
        with holding(_lock_of(entry)):
            if not _is_whole(entry):
                with tempfile.TemporaryDirectory(
                    dir=entry.parent, prefix=".filling-", ignore_cleanup_errors=True
                ) as scratch:
                    draft = Path(scratch, "draft")
                    draft.mkdir()
                    fill(draft)
                    _list_contents(draft)
                    remove_folder(entry)
                    replace_path(draft, entry)
            _mark_as_used(entry)
        self._delete_unused()
        return entry

    def digests(self) -> list[str]:
        """Of the inputs of all entries."""
        return sorted(entry.name for entry in self._folder.glob("*") if "." not in entry.name)

    @property
    def _root(self) -> Path:
        return self.root or cache_folder()

    @property
    def _folder(self) -> Path:
        return self._root / _ENTRIES / self.kind

    def _entry(self, inputs: object) -> Path:
        return self._folder / digest_of(inputs)

    def _delete_unused(self) -> None:
        """Looks at the entries of all kinds, at most once a day."""
        stamp = self._root / _ENTRIES / "last-cleaned"
        with suppress(OSError):
            if stamp.exists() and _age(stamp) < _DAY:
                return
            stamp.touch()
            for pattern in (f"{_ENTRIES}/*/*", *_LARGE_ENTRIES_OF_OLD_RELEASES):
                for entry in list(self._root.glob(pattern)):
                    with suppress(OSError):  # another program may hold it
                        _delete_if_unused(entry)


class Results(Generic[Result]):
    """A `Cache` of typed values, kept as JSON. An upgrade of the tool starts it afresh."""

    def __init__(self, kind: str, result_type: type[Result], root: Path | None = None) -> None:
        self._cache = Cache(kind, root)
        self._result_type = result_type

    @cached_property
    def _json(self) -> TypeAdapter[Result]:
        return TypeAdapter(self._result_type)

    def get(self, inputs: object) -> Result | None:
        saved = self._cache.get((digest_of_the_tool(), inputs))
        with suppress(ValueError):  # an entry that does not load counts as absent
            return self._json.validate_json(saved) if saved else None
        return None

    def put(self, inputs: object, result: Result) -> None:
        with suppress(ValueError):  # JSON cannot hold the bytes of a file that are not valid UTF-8
            self._cache.put((digest_of_the_tool(), inputs), self._json.dump_json(result))

    def value(self, inputs: object, make: Callable[[], Result]) -> Result:
        result = self.get(inputs)
        if result is None:
            result = make()
            self.put(inputs, result)
        return result


def _checksum(value: bytes) -> bytes:
    return hashlib.sha256(value).hexdigest().encode()


def _delete_if_unused(entry: Path) -> None:
    # A lock file stays, or two processes could each lock a file of that name.
    if entry.suffix == ".lock" or _age(entry) < KEPT_SECONDS:
        return
    if not entry.is_dir():
        entry.unlink()
        return
    with holding(_lock_of(entry)):
        if _age(entry) >= KEPT_SECONDS:
            remove_folder(entry)


def _lock_of(entry: Path) -> Path:
    return entry.with_name(f"{entry.name}.lock")


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def _mark_as_used(entry: Path) -> None:
    with suppress(OSError):
        os.utime(entry)


def _list_contents(folder: Path) -> None:
    """Compiled Python files are left out, since Python writes them again."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    sizes = {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}
    (folder / _CONTENTS).write_text(json.dumps(sizes), encoding="utf-8")


def _is_whole(folder: Path) -> bool:
    """A cleaner of old files deletes some of them, and leaves the folders."""
    try:
        sizes = json.loads((folder / _CONTENTS).read_bytes())
        return all((folder / path).stat().st_size == size for path, size in sizes.items())
    except (OSError, ValueError):
        return False
