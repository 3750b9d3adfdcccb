"""Lists the git commands that ran, also those that git started by itself."""

import os
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch


@contextmanager
def git_commands():
    """The list is filled when the block ends."""
    commands = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # a reader may still have it open
        trace = Path(folder, "trace")
        trace.touch()
        with patch.dict(os.environ, GIT_TRACE=str(trace)):
            yield commands
        commands += re.findall(r"trace: built-in: git (.*)", trace.read_text("utf-8", "replace"))


def fetches(commands):
    return [command for command in commands if command.startswith("fetch ")]
