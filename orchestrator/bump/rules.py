"""The `[bump]` table. Its rules have names, so that a playbook which extends another can amend one."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from orchestrator.errors import did_you_mean
from orchestrator.patterns import named_groups
from orchestrator.repo_paths import RepoPath
from orchestrator.settings import Section

VALUE_GROUPS = ("version", "release", "commit", "ref")
HASH_GROUPS = tuple(f"{form}_{name}" for form in ("zip", "tar") for name in ("sha1", "sha256", "sha512"))
PLACEHOLDER = re.compile(r"(?<!\$)\{([a-z][a-z0-9_]*)\}")
PLACEHOLDERS = ("version", "commit", "ref", "opset", "ops", "files", "tar_url", "tar_sha512")

Untagged = Literal["published", "keep", "rc", "git"]
Event = Literal[
    "new-opset",
    "unreleased-opset",
    "proto-changed",
    "test-data-changed",
    "node-tests-removed",
    "untagged",
    "new-requirements",
]


def _known_placeholders(text: str) -> str:
    for name in PLACEHOLDER.findall(text):
        if name not in PLACEHOLDERS:
            hint = did_you_mean(name, PLACEHOLDERS, 1) or f"Known: {', '.join(PLACEHOLDERS)}"
            raise ValueError(f"there is no placeholder {{{name}}}. {hint}")
    return text


Template = Annotated[str, AfterValidator(_known_placeholders)]


class FileRule(Section):
    files: tuple[RepoPath, ...]
    exclude: tuple[RepoPath, ...] = ()


class PinRule(FileRule):
    kind: Literal["requirement", "archive", "cgmanifest", "vcpkg", "pattern"]
    pattern: str | None = None
    only_if_current: bool = False
    """Moves a pin only if it names the onnx that is being left. One that lags is frozen on purpose."""

    @model_validator(mode="after")
    def _pattern_fits_kind(self) -> Self:
        if (self.kind == "pattern") != (self.pattern is not None):
            raise ValueError("'pattern' and kind = \"pattern\" go together")
        groups = VALUE_GROUPS + HASH_GROUPS
        if self.pattern is not None and named_groups(self.pattern, groups).isdisjoint(VALUE_GROUPS):
            raise ValueError(f"the pattern needs a group named one of {', '.join(VALUE_GROUPS)}")
        return self


class CapRule(FileRule):
    pattern: str

    @model_validator(mode="after")
    def _has_its_group(self) -> Self:
        if not named_groups(self.pattern, ["opset"]):
            raise ValueError("the pattern needs one named group, (?P<opset>...)")
        return self


class RequirementRule(FileRule):
    """Where the project names a version of something that onnx needs too."""

    name: str | None = None
    pattern: str

    @model_validator(mode="after")
    def _has_its_groups(self) -> Self:
        groups = named_groups(self.pattern, ["name", "version"])
        if "version" not in groups:
            raise ValueError("the pattern needs the group (?P<version>...)")
        if ("name" in groups) == bool(self.name):
            raise ValueError("give either 'name' or the pattern's group (?P<name>...)")
        return self


class PatchRule(FileRule):
    """Patches that a build applies to onnx one after the other."""

    applied_with: Literal["patch", "git"] = "patch"
    listed_in: RepoPath | None = None
    """A file that names the patches in their order. One that it does not name is not in use."""


class TodoRule(Section):
    """A manual step. It is listed if all of the conditions that it gives hold."""

    title: Template
    detail: Template | None = None
    command: Template | None = None
    when: tuple[Event, ...] = ()
    if_exists: tuple[RepoPath, ...] = ()
    if_changed: tuple[RepoPath, ...] = ()
    if_onnx_changed: tuple[RepoPath, ...] = ()
    if_ops_updated_in: tuple[RepoPath, ...] = ()
    each_commit: bool = False
    """Must be done again whenever the pinned commit moves."""
    done_if_changed: tuple[RepoPath, ...] = ()
    """Globs. It is ticked once the branch has changed every file that they match."""


class RemovedRule(Section):
    exclude: tuple[RepoPath, ...] = ()
    """Files that do not use the pinned onnx, such as examples with an onnx of their own."""


class BumpRules(Section):
    untagged: Untagged = "published"
    """What becomes of `onnx==` for a commit with no release tag."""
    exclude: tuple[RepoPath, ...] = ()
    watch: tuple[RepoPath, ...] = ()
    """Further files in which to look for near misses."""
    pins: dict[str, PinRule] = Field(default_factory=dict)
    caps: dict[str, CapRule] = Field(default_factory=dict)
    patches: dict[str, PatchRule] = Field(default_factory=dict)
    reminders: FileRule | None = None
    """Where to look for comments and skips that wait for an onnx version."""
    removed: RemovedRule = Field(default_factory=RemovedRule)
    requirements: dict[str, RequirementRule] = Field(default_factory=dict)
    todo: dict[str, TodoRule] = Field(default_factory=dict)


TABLE = BumpRules
