"""What re-registration did, and what it left to a person."""

from orchestrator.upstream.operators import op_label
from orchestrator.values import Value


class ProviderOp(Value):
    name: str
    version: int
    domain: str
    provider: str

    @property
    def label(self) -> str:
        return op_label(self.domain, self.name, self.version)


class Registered(ProviderOp):
    """An op whose kernels now also serve `version`, with the types that they had."""

    previous_version: int
    types_to_add: tuple[str, ...] = ()
    """What the new version allows and the previous one did not, such as `float8e8m0`."""
    review: bool = False
    """The description changed as well, so the behaviour may have."""
    description_change: str = ""
    """The changed sentences of the description, each on a line that starts with `- ` or `+ `."""
    notes: tuple[str, ...] = ()
    """Anything else that a reviewer should look at."""
    files: tuple[str, ...] = ()


class Manual(ProviderOp):
    """An op that could not be edited safely, and was not edited at all."""

    reason: str
    file: str
    line: int

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}"


class KernelsSummary(Value):
    registered: tuple[Registered, ...] = ()
    manual: tuple[Manual, ...] = ()
    follow_ups: tuple[str, ...] = ()
    """What these edits oblige a person to do, such as regenerating a file from a build."""
