from typing import Annotated

from pydantic import Field

from orchestrator.repo_paths import RepoPath
from orchestrator.settings import Section

Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]+$")]


class ProviderRules(Section):
    skip_lists: tuple[str, ...] = ()
    """The lists that apply beside the CPU's. New skips go into the first."""
    device: Word | None = None
    """The suffix of its tests' names, if not the CPU's."""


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

    cpp_skips: tuple[RepoPath, ...] = ()
    """The C++ runner's sources. New skips go into the first that holds the list of broken tests."""
    provider: dict[Annotated[str, Field(pattern=r"^[a-z0-9_]+$")], ProviderRules] = Field(
        default_factory=dict
    )
    """By the provider's name in lower case, without `ExecutionProvider`."""

    @property
    def written_files(self) -> list[str]:
        return [path for path in (self.filters, self.overrides, *self.cpp_skips) if path]

    def on_provider(self, name: str) -> "ConformanceRules":
        """With that provider's lists too, and its device first."""
        own = self.provider.get(name, ProviderRules())
        devices = tuple(dict.fromkeys((own.device or self.devices[0], *self.devices)))
        return self.model_copy(update={"skip_lists": (*own.skip_lists, *self.skip_lists), "devices": devices})
