from typing import Annotated

from pydantic import Field

from orchestrator.repo_paths import RepoPath
from orchestrator.settings import Section

Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]+$")]


class ConformanceRules(Section):
    filters: RepoPath | None = None
    """The JSONC file with lists of patterns for tests to skip."""
    overrides: RepoPath | None = None
    """The JSONC file with default and per-test tolerances."""
    skip_lists: tuple[str, ...] = ()
    """The lists that apply on the CPU. New skips go into the first."""
    skip_lists_32_bit: tuple[str, ...] = ()
    always_skip: tuple[str, ...] = ()
    """Patterns that the project's runners hold in their own code."""
    devices: Annotated[tuple[Word, ...], Field(min_length=1)] = ("cpu",)
    """The suffixes that the runners give a test's name. The first is the CPU's."""
    version_file: RepoPath | None = None
    """Holds the runtime's version, and nothing else."""

    @property
    def written_files(self) -> list[str]:
        return [path for path in (self.filters, self.overrides) if path]
