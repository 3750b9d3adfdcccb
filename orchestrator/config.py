"""`pipelines.toml`: which pipelines to run, and where the report goes."""

import ipaddress
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import unquote, urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from orchestrator.errors import UsageError, did_you_mean
from orchestrator.repo_paths import RepoPath
from orchestrator.settings import Section, read_toml, validate

CONFIG_NAME = "pipelines.toml"


def name_key(name: str) -> str:
    """Pipeline names are compared without regard to letter case and spacing."""
    return " ".join(name.split()).casefold()


def name_matches(pattern: str, name: str) -> bool:
    """For a key of `[owners]`, in which `*` is any text."""
    return fnmatchcase(name_key(name), name_key(pattern).replace("[", "[[]"))


def producers_first(producers: Mapping[str, str | None]) -> list[str]:
    """Orders the keys of a map from each pipeline to its producer. Raises `CycleError`."""
    graph = {key: [producer] if producer else [] for key, producer in producers.items()}
    return list(TopologicalSorter(graph).static_order())


def is_safe_for_tokens(url: str) -> bool:
    """True for https, and for http on loopback."""
    parts = urlsplit(url)
    if not parts.hostname or "\\" in parts.netloc or parts.scheme not in ("https", "http"):
        return False
    if parts.scheme == "https" or parts.hostname == "localhost":
        return True
    try:
        return ipaddress.ip_address(parts.hostname).is_loopback
    except ValueError:
        return False


def _service_url(url: str) -> str:
    if "@" in urlsplit(url).netloc:
        raise ValueError("the address must not hold a user name or token")
    if not is_safe_for_tokens(url):
        raise ValueError(
            "tokens go only to https or loopback addresses, so the address must start with https://"
        )
    return url.rstrip("/")


def _organization_url(value: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]*", value):
        return f"https://dev.azure.com/{value}"
    if hosted := re.fullmatch(
        r"(?:https://)?(?:(?:[\w-]+@)?dev\.azure\.com/([\w-]+)|([\w-]+)\.visualstudio\.com)(?:/.*)?",
        value,
        re.I,
    ):
        return f"https://dev.azure.com/{hosted[1] or hosted[2]}"
    if "/" not in value:
        raise ValueError("give its address, or its name in ASCII letters, digits and hyphens")
    return _service_url(value)


def _repository_name(value: str) -> str:
    name = re.sub(r"^(?:https://[^/]+/|git@[^:]+:|github\.com/)|(?:\.git)?/*$", "", value)
    if not re.fullmatch(r"[\w-]+/[\w.-]+", name) or name.endswith(("/.", "/..")):
        raise ValueError("write it as owner/name, such as microsoft/onnxruntime")
    return name


def _no_option(value: str) -> str:
    if value.startswith("-"):
        raise ValueError("a name must not start with a dash")
    return value


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


def _one_or_many(value: object) -> object:
    return [value] if isinstance(value, str) else value


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_one_or_many)]
Name = Annotated[Text, StringConstraints(max_length=260), AfterValidator(lambda name: " ".join(name.split()))]
GitName = Annotated[Text, AfterValidator(_no_option)]
Number = Annotated[int, BeforeValidator(_no_boolean), Field(gt=0)]
RepositoryName = Annotated[Text, AfterValidator(_repository_name)]


class AzureConfig(Section):
    organization: Annotated[Text, AfterValidator(_organization_url)]
    project: Annotated[Text, AfterValidator(unquote)]
    discover: Texts = ()
    repository: Text | None = None
    """The repository whose pipelines count, as Azure DevOps names it. Default: that of `[github]`."""


class GitHubConfig(Section):
    repository: RepositoryName
    api_url: Annotated[Text, AfterValidator(_service_url)] = "https://api.github.com"
    actions: bool = False
    may_skip: Annotated[tuple[Name, ...], BeforeValidator(_one_or_many)] = ()
    """The workflows that are no obstacle when they skip themselves."""
    issue: Number | None = None


def _github_name(name: str) -> str:
    if not re.fullmatch(r"@?[A-Za-z0-9][\w-]*(/[\w.-]+)?", name, re.ASCII):
        raise ValueError(f"'{name}' is no GitHub user or team. Write @user or @organisation/team")
    return "@" + name.removeprefix("@")


Owners = dict[
    Text, Annotated[tuple[Annotated[Text, AfterValidator(_github_name)], ...], BeforeValidator(_one_or_many)]
]


class OwnersConfig(Section):
    """By name, in any letter case, with `*` for any text."""

    ops: Owners = Field(default_factory=dict)
    providers: Owners = Field(default_factory=dict)
    pipelines: Owners = Field(default_factory=dict)


_KEYS_OF_EVERY_KIND = {"name", "after", "gate", "node_tests", "conformance"}


class PipelineConfig(Section):
    name: Name
    after: Name | None = None
    gate: bool = False
    node_tests: bool = False

    id: Number | None = None
    yaml: Text | None = None
    parameters: dict[str, bool | int | float | str] = Field(default_factory=dict)
    node_test_jobs: Annotated[tuple[Text, ...], BeforeValidator(_one_or_many)] = ("*test*",)
    """Patterns for the jobs that run the node tests. They matter only in a run that left some job out."""
    resource: Text = "build"
    """The alias under which the pipeline's YAML declares the producer that `after` names."""

    command: Text | None = None
    junit: Annotated[tuple[RepoPath, ...], BeforeValidator(_one_or_many)] = ()
    rewrites: Annotated[tuple[RepoPath, ...], BeforeValidator(_one_or_many)] = ()
    timeout_minutes: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None

    conformance: bool = False
    python: Text | None = None
    provider: Text | None = None
    onnx_python: Text | None = None
    match: Text | None = None
    changed: bool = False

    @property
    def is_local(self) -> bool:
        return self.command is not None or self.conformance

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        if self.conformance:
            kind = "a conformance pipeline"
            keys = {"python", "provider", "onnx_python", "match", "changed", "timeout_minutes"}
        elif self.command:
            kind, keys = "a pipeline with a command", {"command", "junit", "rewrites", "timeout_minutes"}
        else:
            kind, keys = "an Azure pipeline", {"id", "yaml", "parameters", "resource", "node_test_jobs"}
        if stray := sorted(self.model_fields_set - keys - _KEYS_OF_EVERY_KIND):
            raise ValueError(f"'{self.name}' is {kind}, so '{stray[0]}' does not apply to it")
        return self


def _switch_or_names(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError('write true, false or a list of providers, such as ["cpu", "webgpu"]') from None


class Config(Section):
    poll_seconds: Annotated[float, BeforeValidator(_no_boolean), Field(gt=0, le=86_400)] = 30
    max_requeues: Annotated[int, BeforeValidator(_no_boolean), Field(ge=0)] = 2
    trigger_wait_seconds: Annotated[float, Field(ge=0, le=86_400)] | None = None
    approval_check_seconds: Annotated[float, BeforeValidator(_no_boolean), Field(ge=0, le=86_400)] | None = (
        None
    )
    remote: GitName = "origin"
    base: GitName | None = None
    refresh_on_conflict: bool = False
    kernels: Annotated[bool | tuple[str, ...], WrapValidator(_switch_or_names)] = True
    preflight: bool = True
    preflight_timeout_minutes: Annotated[float, BeforeValidator(_no_boolean), Field(gt=0, le=1440)] = 20
    azure: AzureConfig | None = None
    github: GitHubConfig | None = None
    owners: OwnersConfig = Field(default_factory=OwnersConfig)
    pipelines: tuple[PipelineConfig, ...] = Field(default=(), alias="pipeline", max_length=1000)

    @property
    def trigger_wait(self) -> float:
        """How long a run that starts by itself gets to appear."""
        given = self.trigger_wait_seconds
        return max(10 * self.poll_seconds, 3) if given is None else given

    @property
    def approval_check(self) -> float:
        """How long a build runs before it is first asked whether it waits for an approval."""
        given = self.approval_check_seconds
        return max(30 * self.poll_seconds, 15) if given is None else given

    @property
    def runs_locally(self) -> bool:
        return any(pipeline.is_local for pipeline in self.pipelines)

    @property
    def follows_workflows(self) -> bool:
        return self.github is not None and self.github.actions

    @property
    def pushes(self) -> bool:
        """Only a service needs the branch on the remote."""
        return self.azure is not None or self.github is not None

    @model_validator(mode="after")
    def _pipelines_fit_together(self) -> Self:
        by_name: dict[str, PipelineConfig] = {}
        for pipeline in self.pipelines:
            if by_name.setdefault(name_key(pipeline.name), pipeline) is not pipeline:
                raise ValueError(f"two pipelines are named '{pipeline.name}'")
            if not pipeline.is_local and self.azure is None:
                raise ValueError(
                    f"'{pipeline.name}' has no command, and there is no [azure] table to find it in"
                )
        producers = {key: self._producer_key(pipeline, by_name) for key, pipeline in by_name.items()}
        try:
            producers_first(producers)
        except CycleError as cycle:
            name = by_name[cycle.args[1][0]].name
            raise ValueError(f"the 'after' keys form a cycle through '{name}'") from None
        return self

    def _producer_key(self, pipeline: PipelineConfig, by_name: dict[str, PipelineConfig]) -> str | None:
        if pipeline.after is None:
            return None
        may_be_discovered = self.azure and self.azure.discover
        if name_key(pipeline.after) not in by_name and not may_be_discovered:
            hint = did_you_mean(pipeline.after, (other.name for other in self.pipelines), 1)
            raise ValueError(
                f"'{pipeline.name}' comes after '{pipeline.after}', which is not here. {hint}".strip()
            )
        return name_key(pipeline.after)


def find_config(root: Path, given: Path | None) -> Path | None:
    if given is None:
        return root / CONFIG_NAME if (root / CONFIG_NAME).exists() else None
    if not given.exists():
        raise UsageError(
            f"There is no config file {given}.", "Check --config, or write one with `integrate init`."
        )
    return given


def load_config(path: Path | None) -> Config:
    return validate(Config, read_toml(path), path) if path else Config()
