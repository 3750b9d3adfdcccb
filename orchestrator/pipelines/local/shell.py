"""Makes a `command` of several lines fail at the first one that fails.

By default sh takes the exit code of the last line, and cmd runs only the first.
"""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

# `set -e` alone lets `a && b` pass when `a` fails. This keeps `$?`, and does nothing after `set +e`.
_SH_CHECK = "{ (exit $?); } 2>/dev/null"
_CMD_CHECK = "if %errorlevel% neq 0 exit %errorlevel%"
# In a block, %errorlevel% is filled in before anything runs. A crash gives a negative code.
_CMD_BLOCK_CHECK = ("if errorlevel 1 exit 1", "if not errorlevel 0 exit 1")
# cmd reads a batch file in the console's code page. Where there is no console, chcp leaves an error code.
_CMD_START = ("@echo off", "chcp 65001 >nul 2>nul", "cmd /d /c exit 0")
_OPENS_A_LIST = re.compile(r"\bin\s*\($", re.IGNORECASE)
_CMD_COMMENT = re.compile(r"@?rem\b|::", re.IGNORECASE)


def for_the_shell(command: str, folder: Path) -> str:
    """What to start with `shell=True`. It may need files in `folder` while it runs."""
    lines = re.split(r"\r?\n", command)
    if len(lines) == 1:
        return command
    return _for_cmd(lines, folder) if os.name == "nt" else _for_sh(lines)


def _for_sh(lines: Sequence[str]) -> str:
    script, statement = ["set -e"], list[str]()
    for line in lines:
        script.append(line)
        statement.append(line)
        if _is_whole_for_sh(statement):
            script.append(_SH_CHECK)
            statement = []
    return "\n".join(script)


def _is_whole_for_sh(lines: Sequence[str]) -> bool:
    """sh parses it and runs nothing. An open quote, block or here-document swallows the closing brace."""
    in_braces = "\n".join(["{ :", *lines, "}"])
    return (
        subprocess.run(["/bin/sh", "-n", "-c", in_braces], capture_output=True, check=False).returncode == 0
    )


def _for_cmd(lines: Sequence[str], folder: Path) -> str:
    """A batch file never returns from another, such as `build.bat`, so each statement gets one of its own."""
    main = [*_CMD_START]
    for number, statement in enumerate(_cmd_statements(lines)):
        _write_batch(folder / f"{number}.cmd", statement)
        main += [f'call "%~dp0{number}.cmd"', _CMD_CHECK]
    _write_batch(folder / "main.cmd", main)
    return f'"{folder / "main.cmd"}"'


def _cmd_statements(lines: Sequence[str]) -> Iterator[list[str]]:
    """Lines that `^` or parentheses join stay together, with a check after each command in a block."""
    statement: list[str] = []
    open_lines: list[str] = []
    for line in lines:
        words = line.strip()
        if not words or _CMD_COMMENT.match(words):
            continue
        statement.append(line)
        if words.startswith(")") and open_lines:
            open_lines.pop()
        if words.endswith("(") and not words.endswith(("^(", "echo(")):
            open_lines.append(words)
        elif line.endswith("^"):
            continue
        elif not open_lines:
            yield statement
            statement = []
        elif not _OPENS_A_LIST.search(open_lines[-1]):
            statement += _CMD_BLOCK_CHECK
    if statement:
        yield statement


def _write_batch(path: Path, lines: Sequence[str]) -> None:
    path.write_text("\n".join([*lines, ""]), encoding="utf-8", newline="\r\n")
