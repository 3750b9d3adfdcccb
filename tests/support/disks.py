"""What other programs do to the tool's files."""

import os
import shutil
import subprocess
from contextlib import contextmanager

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
