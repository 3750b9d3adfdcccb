from pydantic import Field

from orchestrator.playbook.bump import BumpRules
from orchestrator.playbook.conformance import ConformanceRules
from orchestrator.playbook.failures import KnownFailure
from orchestrator.playbook.kernels import KernelRules
from orchestrator.playbook.ops import OpsRules
from orchestrator.playbook.paths import RepoPath
from orchestrator.settings import Section


class Playbook(Section):
    name: str
    title: str = ""
    repository: str = ""
    """`owner/name` on GitHub, which `init` writes when the remotes do not tell."""
    submodule: RepoPath
    recognise: tuple[RepoPath, ...] = ()
    """Files or globs that must all be there, beside the submodule, for a checkout to be this project."""

    bump: BumpRules = Field(default_factory=BumpRules)
    ops: OpsRules = Field(default_factory=OpsRules)
    kernels: KernelRules = Field(default_factory=KernelRules)
    conformance: ConformanceRules = Field(default_factory=ConformanceRules)
    known_failures: tuple[KnownFailure, ...] = Field(default=(), alias="known_failure")

    @property
    def display_name(self) -> str:
        return self.title or self.name
