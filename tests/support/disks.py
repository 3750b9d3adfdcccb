"""Copying a sample, and what other programs do to the tool's files."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from functools import partial
from io import FileIO

import pytest


@contextmanager
def irreplaceable(file):
    """Open in another program on Windows, and immutable on Linux."""
    if os.name == "nt":
        with file.open("rb"):
            yield
        return
    if (
        not shutil.which("chattr")
        or subprocess.run(["chattr", "+i", file], capture_output=True, check=False).returncode
    ):
        pytest.skip("files cannot be made immutable here")
    try:
        yield
    finally:
        subprocess.run(["chattr", "-i", file], check=True)


def delete_files(folder, pattern="*"):
    """As a cleaner of old files does: the folders stay."""
    for file in [path for path in folder.rglob(pattern) if path.is_file()]:
        file.chmod(0o600)
        file.unlink()


def copy_folder(source, target):
    """For folders without links. `shutil.copytree` asks the system twice as much about each file."""
    os.makedirs(target, exist_ok=True)  # noqa: PTH103
    for entry in list(os.scandir(source)):
        copy = f"{target}/{entry.name}"
        if entry.is_dir():
            copy_folder(entry.path, copy)
            continue
        status = entry.stat()
        with_same_mode = partial(os.open, mode=status.st_mode)
        with FileIO(entry.path) as old, FileIO(copy, "w", opener=with_same_mode) as new:
            new.write(old.readall())
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
