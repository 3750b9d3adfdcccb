"""`[[known_failure]]`: a failure that the project has met before, and what to do about it."""

from typing import Annotated, Self

from pydantic import StringConstraints, model_validator

from orchestrator.failure_kinds import Owner
from orchestrator.patterns import occurs_in_log
from orchestrator.settings import Section

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]

# Every failed step prints one of these, so a pattern that matches one would excuse any failure.
_SAID_OF_ANY_FAILURE = (
    "Bash exited with code '1'.",
    "Cmd.exe exited with code '1'.",
    "PowerShell exited with code '1'.",
    "Process completed with exit code 1.",
    "returned non-zero exit status 1.",
    "ninja: build stopped: subcommand failed.",
)


class KnownFailure(Section):
    name: _Text
    """The title of its group."""
    pattern: _Text
    """Text to find in a failure's test name or lines, in any letter case."""
    regex: bool = False
    """The pattern is a regular expression."""
    sample: Annotated[str, StringConstraints(min_length=1)]
    """Lines of a real log, which the pattern must match."""
    advice: _Text
    requeue: bool | None = None
    """Whether it is transient. Left out, the built-in rules decide."""
    owner: Owner | None = None
    todo: _Text | None = None
    """The `bump.todo` entry that puts it right."""

    def matches(self, text: str) -> bool:
        if self.regex:
            return occurs_in_log(self.pattern, text)
        return self.pattern.casefold() in text.casefold()

    @model_validator(mode="after")
    def _matches_its_sample_and_not_everything(self) -> Self:
        if not self.matches(self.sample):
            hint = "" if self.regex else " (it is plain text unless regex = true)"
            raise ValueError(f"the pattern of '{self.name}' does not match its sample{hint}")
        if generic := next(filter(self.matches, _SAID_OF_ANY_FAILURE), None):
            raise ValueError(
                f"the pattern of '{self.name}' matches \"{generic}\", which any failure can print"
            )
        return self
