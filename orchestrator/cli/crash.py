"""What a bug in the tool leaves behind, so that nobody has to repeat a long run to report it."""

import platform
import subprocess
import sys
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from os import getpid

from orchestrator import __version__
from orchestrator.cli import output
from orchestrator.errors import ExitCode
from orchestrator.files import cache_folder, write_atomically
from orchestrator.redaction import printable
from orchestrator.shell import command_line


def report_bug(error: Exception) -> None:
    text = printable(_crash_log(error))
    try:
        path = cache_folder() / "crashes" / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{getpid()}.log"
        write_atomically(path, text.encode())
        where = f"this file: {path}"
    except (OSError, UnicodeError):
        output.say(text, stderr=True)
        where = "the text above."
    output.complain(
        f"integrate has a bug ({type(error).__name__}: {error}).",
        f"Running again is safe. Report the bug with {where}",
        ExitCode.SERVICE_FAILED,
    )


def _crash_log(error: Exception) -> str:
    """Without variables, local or of the environment: they can hold tokens."""
    packages = {f"{package.name} {package.version}" for package in metadata.distributions()}
    lines = [
        f"Command: {command_line('integrate', *sys.argv[1:])}",
        f"integrate {__version__}",
        f"Python {platform.python_version()} on {platform.platform()}",
        _git_version(),
        "",
        "".join(traceback.format_exception(error)),
        "Installed packages:",
        *sorted(packages, key=str.casefold),
    ]
    return "\n".join(lines) + "\n"


def _git_version() -> str:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(["git", "--version"], encoding="utf-8", timeout=10).strip()
    return "git does not start"
