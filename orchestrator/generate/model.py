"""What a generator makes of one file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Draft:
    text: str
    """The whole file, with line feeds alone."""
    note: str = ""
    """What is new in it, or how far it was checked."""
    left: tuple[str, ...] = ()
    """The parts that only a person can write, each with the reason."""
    elsewhere: tuple[tuple[str, str], ...] = ()
    """Faults that the new text shows up in other files: each a path, and what that file does wrong."""
    to_run: str | None = None
    """What has yet to run before `text` is certain."""
    is_known: bool = True
    """False if nothing says that `text` is right until that has run."""
    receipt: str | None = None
    """For the commit's trailers: shows any clone that a run made `text` from these inputs."""


class CannotGenerate(Exception):
    """The file stays as it is. The message is a clause that says why."""
