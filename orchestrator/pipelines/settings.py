"""Compares what a run was given, such as its parameters or its command, with what the config asks."""

import hashlib
import json
from collections.abc import Mapping

from orchestrator.redaction import printable
from orchestrator.words import clip, listing

Settings = Mapping[str, str]


def digest(settings: Settings) -> str:
    return hashlib.sha256(json.dumps(dict(settings), sort_keys=True).encode()).hexdigest()[:12]


def difference(given: Settings, asked: Settings, kind: str) -> str:
    """`other parameters (gpu, jobs)`, or nothing. Values are left out, since the report may be public."""
    names = sorted(name for name in {*given, *asked} if given.get(name) != asked.get(name))
    if not names:
        return ""
    shown = listing([clip(printable(name), 60) for name in names], 3)
    return f"other {kind} ({shown})"
