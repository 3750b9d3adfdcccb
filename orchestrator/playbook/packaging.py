"""`[packaging]`: how `init` and `doctor` tell a checkout's packaging pipelines from its other ones."""

from typing import Annotated

from pydantic import AfterValidator, Field

from orchestrator.patterns import named_groups
from orchestrator.repo_paths import RepoPath
from orchestrator.settings import Section


def _valid(pattern: str) -> str:
    named_groups(pattern, ())
    return pattern


Pattern = Annotated[str, Field(min_length=1), AfterValidator(_valid)]


class NodeTestStep(Section):
    step: Pattern
    """It is found in the step's own values, each of which starts a line."""
    script: Pattern | None = None
    """If given, it must also be found in a script that the step calls."""


class PackagingRules(Section):
    files: tuple[RepoPath, ...] = ()
    """Every Azure pipeline's YAML file."""
    follow: tuple[RepoPath, ...] = ()
    """The templates and scripts that they may use."""
    take: tuple[Pattern, ...] = ()
    """A packaging pipeline has one of these in its file's name or text. Its consumers are taken with it."""
    publishes: tuple[Pattern, ...] = ()
    """A pipeline is left out if one of these is in its file's name, its templates or its scripts."""
    node_tests: tuple[NodeTestStep, ...] = ()
    gate: tuple[str, ...] = ()
    """Globs of file names. The gate is the first that runs node tests and takes no other's packages."""
    names: dict[str, str] = Field(default_factory=dict)
    """What the service calls the pipeline of a file, which is how a consumer names its producer."""
