"""Commands for the user to run, which work as printed."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from orchestrator.redaction import redact


@dataclass(frozen=True)
class GivenOptions:
    """The options that the user gave, to be repeated in the commands that they are told to run."""

    checkout: Path
    repo: Path | None = None
    upstream: str | None = None
    playbook: str | None = None
    config: Path | None = None

    def command(self, *words: str, from_anywhere: bool = False) -> str:
        given = {
            "--repo": self.checkout if from_anywhere else self.repo,
            "--upstream": self.upstream,
            "--playbook": self.playbook,
            "--config": self.config,
        }
        parts = ["integrate", *words]
        for flag, value in given.items():
            if value is not None:
                names_a_file = from_anywhere and Path(value).exists()
                is_built_in = flag == "--playbook" and not Path(value).is_file()
                parts += [flag, str(Path(value).resolve() if names_a_file and not is_built_in else value)]
        return redact(subprocess.list2cmdline(parts) if os.name == "nt" else shlex.join(parts))
