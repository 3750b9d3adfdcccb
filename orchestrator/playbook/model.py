from typing import TYPE_CHECKING, TypeVar

from pydantic import Field, create_model

from orchestrator import registry
from orchestrator.playbook.conformance import ConformanceRules
from orchestrator.playbook.failures import KnownFailure
from orchestrator.playbook.kernels import KernelRules
from orchestrator.playbook.ops import OpsRules
from orchestrator.playbook.packaging import PackagingRules
from orchestrator.repo_paths import RepoPath
from orchestrator.settings import Section

Rules = TypeVar("Rules", bound=Section)

if TYPE_CHECKING:
    _StepTables = Section
else:
    _tables = {name: module.TABLE for name, module in registry.modules("rules").items()}
    _fields = {name: (table, Field(default_factory=table)) for name, table in _tables.items()}
    _StepTables = create_model("StepTables", __base__=Section, **_fields)


class Playbook(_StepTables):
    """Tables that several steps read are fields here. A step's own table comes from its `rules.py`."""

    name: str
    title: str = ""
    repository: str = ""
    """`owner/name` on GitHub, which `init` writes when the remotes do not tell."""
    submodule: RepoPath
    recognise: tuple[RepoPath, ...] = ()
    """Files or globs that must all be there, beside the submodule, for a checkout to be this project."""
    sign_off: bool = False
    """Every commit of the tool gets its author's `Signed-off-by`, for a project with a DCO check."""
    azure_warning: str = ""
    """What the project's Azure pipelines do besides testing. It is shown before they are queued."""

    ops: OpsRules = Field(default_factory=OpsRules)
    kernels: KernelRules = Field(default_factory=KernelRules)
    conformance: ConformanceRules = Field(default_factory=ConformanceRules)
    packaging: PackagingRules = Field(default_factory=PackagingRules)
    known_failures: tuple[KnownFailure, ...] = Field(default=(), alias="known_failure")

    @property
    def display_name(self) -> str:
        return self.title or self.name

    def table(self, rules: type[Rules]) -> Rules:
        return next(value for _, value in self if isinstance(value, rules))
