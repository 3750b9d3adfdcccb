"""What re-registration did, and what it left to a person."""

from orchestrator.values import Value


class Registered(Value):
    """An op whose kernels now also serve `version`, with the types that they had."""

    name: str
    version: int
    domain: str
    provider: str
    previous_version: int
    types_to_add: tuple[str, ...] = ()
    """What the new version allows and the previous one did not, such as `float8e8m0`."""
    review: bool = False
    """The description changed as well, so the behaviour may have."""
    description_change: str = ""
    """The changed lines of the description, each after `- ` or `+ `."""
    notes: tuple[str, ...] = ()
    """Anything else that a reviewer should look at."""
    files: tuple[str, ...] = ()


class Manual(Value):
    """An op that could not be edited safely, and was not edited at all."""

    name: str
    version: int
    domain: str
    provider: str
    reason: str
    file: str
    line: int

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}"


class KernelsSummary(Value):
    registered: tuple[Registered, ...] = ()
    manual: tuple[Manual, ...] = ()
