"""Runs `integrate` in this process."""

import json
import os
import shlex
from dataclasses import dataclass

from typer.testing import CliRunner

from orchestrator.cli.app import app


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def text(self):
        return self.stdout + self.stderr


def words_of(command):
    """The arguments of a command that the tool printed, as this system's shell splits them."""
    if os.name == "nt":
        command = command.replace("\\", "/").replace("''", "'\"'\"'")  # PowerShell doubles a quote
    return shlex.split(command)[1:]


def integrate(*arguments, expect=None):
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
    outcome = Outcome(result.exit_code, result.stdout, result.stderr)
    assert expect is None or outcome.code == expect, (
        f"exit code {outcome.code}\n{outcome.stderr[-3000:]}{outcome.stdout[:1500]}"
    )
    return outcome
