"""`[[known_failure]]`: a failure that the project has met before, and what to do about it."""

from functools import cache
from typing import Annotated, Any, Self

from pydantic import StringConstraints, model_validator

from orchestrator.failure_kinds import Owner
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
    """The pattern is a regular expression, in RE2's syntax, which runs in linear time."""
    sample: Annotated[str, StringConstraints(min_length=1)]
    """Lines of a real log, which the pattern must match."""
    advice: _Text
    requeue: bool | None = None
    """Whether it is transient. Left out, the built-in rules decide."""
    owner: Owner | None = None

    def matches(self, text: str) -> bool:
        if self.regex:
            return bool(_compiled(self.pattern).search(text))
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


@cache
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.case_sensitive = False
    options.log_errors = False
    try:
        return re2.compile(f"(?m){pattern}", options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise ValueError(
            f"'{pattern}' is no RE2 pattern ({reason}); RE2 has no look-around and no back-references"
        ) from None
