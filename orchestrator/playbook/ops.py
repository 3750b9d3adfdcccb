"""Where a project says which ops it serves."""

from collections.abc import Collection, Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from orchestrator.errors import UsageError, did_you_mean
from orchestrator.patterns import named_groups
from orchestrator.repo_paths import RepoPath
from orchestrator.settings import Section

ProviderName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9_-]+$")]


class Limit(Section):
    """Values of an attribute that a kernel refuses when the model is loaded."""

    op: str
    attribute: str
    values: tuple[int | str, ...] = ()
    """Default: any but 0."""
    unless: str | None = None
    """Another attribute. If a node has it, the kernel accepts the node."""
    reason: str
    file: RepoPath
    text: str
    """The limit holds while the code in `file` has this."""
    depends_on_machine: bool = False


class Provider(Section):
    """An execution provider of a runtime, or a target of a compiler."""

    tables: tuple[RepoPath, ...] = ()
    """C++ kernel tables. Without the first the provider is not scanned, and the others may be absent."""
    builders: tuple[RepoPath, ...] = ()
    """Globs of the files that register kernels outside a table, with `SetName` and `SinceVersion`."""
    layout_domain: str | None = None
    """A domain constant whose kernels serve the ONNX ops of the same name, after a change of layout."""
    doc_section: str | None = None
    """Its name in `kernel_doc`, which gives its types and, if it has no `tables`, its versions."""
    casts_float16: bool = False
    """It runs a float16 node on a float kernel, between casts."""
    limits: tuple[Limit, ...] = Field(default=(), alias="limit")
    directives: RepoPath | None = None
    """For a compiler: the file with the `==OP==` comments, under an `==ARCH==` of the provider's name."""
    files: tuple[RepoPath, ...] = ()
    """For any other project: globs of the files in which `pattern` finds one supported op with each match."""
    pattern: str | None = None
    expands_functions: bool = False
    """With `pattern`: it runs an op that it lacks by the op's function body."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        sources = [
            source for source in (self.tables or self.doc_section, self.directives, self.pattern) if source
        ]
        if len(sources) != 1:
            raise ValueError(
                "give 'tables' or 'doc_section' for a runtime, or 'directives' for a compiler, "
                "or 'files' and 'pattern' for any other project"
            )
        if bool(self.files) != bool(self.pattern):
            raise ValueError("'files' and 'pattern' go together")
        if self.pattern and "op" not in named_groups(self.pattern, ("op", "first", "last", "domain")):
            raise ValueError("the pattern needs a group for the op's name, (?P<op>...)")
        return self


class Discovery(Section):
    """Finds the providers that the playbook does not name."""

    tables: tuple[RepoPath, ...] = ()
    """Globs in which a folder called `{name}` stands for the provider. The first must match."""
    skip: tuple[ProviderName, ...] = ()
    """Providers whose table holds only some of their kernels."""

    @model_validator(mode="after")
    def _names_a_folder(self) -> Self:
        if self.tables and "{name}" not in self.tables[0].partition("*")[0].split("/"):
            raise ValueError("the first of 'tables' needs a folder called {name}, before any wildcard")
        return self


class OpsRules(Section):
    providers: dict[ProviderName, Provider] = Field(default_factory=dict, alias="provider")
    discover: Discovery = Field(default_factory=Discovery)
    fallback: ProviderName | None = None
    """The provider that runs what the others cannot. Default: the first."""
    domains: dict[str, str] = Field(default_factory=dict)
    """The domain that each C++ constant stands for."""
    needs_no_kernel: tuple[str, ...] = ()
    kernel_doc: RepoPath | None = None
    schema_file: RepoPath | None = None
    """The C++ file that registers ONNX's schemas with the runtime."""
    schema_calls: dict[str, str] = Field(default_factory=dict)
    """By domain, the function that `schema_file` must call for the runtime to know that domain's ops."""
    optimizers: tuple[RepoPath, ...] = ()
    """Globs of the C++ files whose version lists decide whether a fusion or layout change applies."""
    version_dict: RepoPath | None = None
    """For a compiler: the Python file whose `version_dict` lists the versions that it imports."""
    deps_file: RepoPath | None = None
    """A file whose `onnx;URL` line pins onnx a second time."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.fallback and self.fallback not in self.providers:
            hint = did_you_mean(self.fallback, self.providers, 1)
            raise ValueError(f"'fallback' names '{self.fallback}', which is no provider. {hint}".strip())
        for name, provider in self.providers.items():
            if provider.directives and not self.version_dict:
                raise ValueError(f"the provider '{name}' has 'directives', so 'version_dict' is needed")
            if provider.doc_section and not self.kernel_doc:
                raise ValueError(f"the provider '{name}' has 'doc_section', so 'kernel_doc' is needed")
        return self

    @property
    def fallback_provider(self) -> str | None:
        return self.fallback or next(iter(self.providers), None)

    @property
    def globs(self) -> list[str]:
        """Every file that these rules name."""
        globs = [self.kernel_doc, self.schema_file, self.version_dict, self.deps_file, *self.optimizers]
        globs += (table.replace("{name}", "*") for table in self.discover.tables)
        for provider in self.providers.values():
            globs += (*provider.tables, *provider.builders, *provider.files, provider.directives)
            globs += (limit.file for limit in provider.limits)
        return [glob for glob in globs if glob]

    @property
    def project_kind(self) -> Literal["runtime", "compiler", "other"]:
        main = self.providers.get(self.fallback_provider or "")
        if main and main.directives:
            return "compiler"
        if main and main.pattern:
            return "other"
        return "runtime"

    @property
    def has_kernel_tables(self) -> bool:
        return any(provider.tables for provider in self.providers.values())


def choose_providers(typed: Iterable[str], known: Collection[str], lacking: str) -> tuple[str, ...]:
    """Accepts any letter case, and commas between names. `lacking` begins the error for an unknown name."""
    chosen = []
    for word in " ".join(typed).replace(",", " ").split():
        name = word.casefold().removesuffix("executionprovider")
        if name not in known:
            choices = f"It has: {', '.join(known)}." if known else "Its playbook has no [ops.provider] table."
            raise UsageError(f"{lacking} '{word}'.", f"{did_you_mean(name, known, 1)} {choices}".strip())
        if name not in chosen:
            chosen.append(name)
    return tuple(chosen)
