"""The `[preflight]` table: the ways in which the project builds onnx."""

from typing import Annotated

from pydantic import Field, StringConstraints

from orchestrator.repo_paths import RepoPath
from orchestrator.settings import Section

_Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][\w-]*$", max_length=80)]
_Definition = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*(=[\w.+-]*)?$")]


class BuildRule(Section):
    patches: str | None = None
    """The name of an entry of `[bump.patches]`."""
    options: dict[_Name, bool | int | str] = Field(default_factory=dict)
    """CMake's variables."""
    definitions: tuple[_Definition, ...] = ()
    """Macros that the project defines for the target `onnx`."""
    if_exists: tuple[RepoPath, ...] = ()
    """Globs. If there are any, it applies only to a checkout that has such a file."""


class PreflightRules(Section):
    builds: dict[_Name, BuildRule] = Field(default_factory=dict, alias="build")


TABLE = PreflightRules
