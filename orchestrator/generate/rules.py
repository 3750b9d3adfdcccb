"""The `[generate]` table: which files a project generates, and from what."""

from typing import Literal, Self

from pydantic import Field, model_validator

from orchestrator.repo_paths import RepoPath
from orchestrator.settings import Section

Kind = Literal["op-list", "resolver-array", "kernel-doc", "webgl-table", "script", "test-names"]
"""In the order in which they are written: the array is made from the op list."""

_NEED_INPUTS = ("resolver-array", "webgl-table", "script")
_ONLY_FOR = {"arguments": "script", "own_prefix": "test-names", "enabled_in": "test-names"}


class FileRule(Section):
    kind: Kind
    files: tuple[RepoPath, ...]
    """Globs. A file that the checkout lacks is never created."""
    inputs: tuple[RepoPath, ...] = ()
    """Globs of what it is made from: the op list, the resolve rules, the script (first) and its modules,
    the definitions of the project's own tests, or the kernel tables that cannot be read."""
    arguments: tuple[str, ...] = ()
    """Those that make the script print the file."""
    own_prefix: str | None = Field(default=None, pattern=r"^\w+$")
    """What the names of the project's own tests begin with."""
    enabled_in: tuple[RepoPath, ...] = ()
    """Python files that enable tests by name, as the keys of a dict."""
    todo: str | None = None
    """The id of the to-do that this step takes off the checklist."""
    by_hand: str | None = None
    command: str | None = None
    """How a person writes the file, when this step cannot."""

    @model_validator(mode="after")
    def _keys_fit_kind(self) -> Self:
        if self.kind in _NEED_INPUTS and not self.inputs:
            raise ValueError(f"kind = \"{self.kind}\" needs 'inputs'")
        for key, kind in _ONLY_FOR.items():
            if getattr(self, key) and self.kind != kind:
                raise ValueError(f"'{key}' goes only with kind = \"{kind}\"")
        return self


class GenerateRules(Section):
    files: dict[str, FileRule] = Field(default_factory=dict, alias="file")


TABLE = GenerateRules
