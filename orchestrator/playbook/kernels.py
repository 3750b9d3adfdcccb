"""Where a runtime defines and lists its kernels, so that they can be registered again."""

from pydantic import Field

from orchestrator.playbook.former_ids import ID_BY_TITLE
from orchestrator.playbook.ops import ProviderName
from orchestrator.repo_paths import RepoPath
from orchestrator.settings import Section


class ProviderCode(Section):
    constant: str
    """The provider's name in the registration macros, such as `kCpuExecutionProvider`."""
    sources: tuple[RepoPath, ...]
    """Globs of the files that define, declare or list its kernels."""
    exclude: tuple[RepoPath, ...] = ()
    """Globs of those among them that go into another binary."""


class KernelProvider(ProviderCode):
    layout_tables: tuple[RepoPath, ...] = ()
    """Tables of the same ops in another layout. An op that is open there too is left to a person."""
    version_doc: RepoPath | None = None
    """A generated table of its ranges, with rows such as `| Abs | ai.onnx(6-12,13+) |`."""
    borrowers: tuple[ProviderCode, ...] = Field(default=(), alias="borrower")
    """Providers that compile this one's definitions, but list them in tables of their own."""


class FollowUp(Section):
    """What a person must do once one of the files in `after` was edited."""

    title: str
    given_id: str | None = Field(default=None, alias="id", min_length=1)
    after: tuple[RepoPath, ...]
    if_exists: tuple[RepoPath, ...] = ()
    """Globs. If there are any, it applies only to a checkout that has such a file."""

    @property
    def id(self) -> str:
        return self.given_id or ID_BY_TITLE.get(self.title, self.title)


class KernelRules(Section):
    providers: dict[ProviderName, KernelProvider] = Field(default_factory=dict, alias="provider")
    line_width: int = Field(default=120, ge=60)
    macro_header: RepoPath | None = None
    """Defines the registration macros. One that it lacks is never written."""
    type_lists: tuple[RepoPath, ...] = ()
    """The files that define the lists of "all types" which kernels share."""
    follow_ups: tuple[FollowUp, ...] = Field(default=(), alias="follow_up")
