"""The parts of GitHub's replies that the tool reads. Fields have GitHub's names, and most may be absent."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import AliasChoices, AwareDatetime, Field, field_validator, model_validator

from orchestrator.values import Value


class Payload(Value):
    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None}


class User(Payload):
    login: str = ""

    @property
    def is_app(self) -> bool:
        return self.login.endswith("[bot]")


class Repository(Payload):
    full_name: str = ""
    default_branch: str = "main"
    private: bool = False
    archived: bool = False
    has_issues: bool = True
    permissions: dict[str, bool] | None = None
    """The role of the token's owner. It says nothing of an app, or of what a fine-grained token may do."""


class Permission(Payload):
    permission: str = "none"
    role_name: str = ""


class Post(Payload):
    """Text with an author."""

    body: str = ""
    html_url: str = ""
    user: User = User()
    author_association: str = ""

    def at(self, url: str) -> Self:
        """With this address, if the server gave none."""
        return self if self.html_url else self.model_copy(update={"html_url": url})


class Comment(Post):
    id: int
    issue_url: str = ""

    @property
    def issue_number(self) -> int | None:
        number = self.issue_url.rpartition("/")[2]
        return int(number) if number.isdecimal() else None


class Issue(Post):
    """GitHub lists pull requests as issues too."""

    number: int
    state: str = "open"
    created_at: AwareDatetime | None = None
    pull_request: dict[str, Any] | None = None

    @property
    def is_pull(self) -> bool:
        return self.pull_request is not None

    @property
    def is_closed(self) -> bool:
        return self.state == "closed"


class Head(Payload):
    ref: str = ""
    sha: str = ""
    label: str = ""
    """`owner:branch`."""


class Pull(Post):
    number: int
    state: str = "open"
    created_at: str = ""
    merged_at: str = ""
    updated_at: AwareDatetime | None = None
    head: Head = Head()
    base: Head = Head()
    merge_commit_sha: str = ""
    mergeable_state: str = ""
    """Not in a list of pull requests."""

    @property
    def outcome(self) -> Literal["open", "closed", "merged"]:
        if self.merged_at:
            return "merged"
        return "open" if self.state == "open" else "closed"


class WorkflowFile(Payload):
    path: str = ""
    state: str = ""


class WorkflowRun(Payload):
    id: int
    workflow_id: int = 0
    name: str = ""
    path: str = ""
    event: str = ""
    head_sha: str = ""
    head_branch: str = ""
    head_repository: Repository = Repository()
    status: str = "queued"
    conclusion: str = ""
    run_number: int = 0
    run_attempt: int = 1
    html_url: str = ""
    created_at: AwareDatetime | None = None
    updated_at: datetime | None = None


class Step(Payload):
    name: str = ""
    conclusion: str = ""
    started_at: datetime | None = None
    completed_at: datetime | None = None


class Job(Payload):
    id: int
    name: str = ""
    conclusion: str = ""
    html_url: str = ""
    check_run_url: str = ""
    steps: tuple[Step, ...] = ()


class Annotation(Payload):
    annotation_level: str = ""
    message: str = ""


class CommitStatus(Payload):
    context: str
    state: str
    target_url: str = ""


class Reference(Payload):
    id: int | None = None
    slug: str = ""


class CheckRun(Payload):
    id: int = 0
    name: str
    status: str = "queued"
    conclusion: str = ""
    html_url: str = ""
    app: Reference = Reference()
    check_suite: Reference = Reference()

    @property
    def is_a_workflow_job(self) -> bool:
        return self.app.slug == "github-actions"

    @property
    def workflow_run_id(self) -> str:
        """Empty for a check that is no job of a workflow."""
        return self.html_url.partition("/actions/runs/")[2].partition("/")[0]


class Requirement(Payload):
    """A required check, of branch protection or of a ruleset."""

    context: str
    app: int | None = Field(default=None, validation_alias=AliasChoices("app_id", "integration_id"))
    """The app that must report it. None is any."""

    @field_validator("app")
    @classmethod
    def _minus_one_is_any(cls, app: int | None) -> int | None:
        return None if app == -1 else app


class RequiredChecks(Payload):
    enforcement_level: str = ""
    checks: tuple[Requirement, ...] = ()
    contexts: tuple[str, ...] = ()
    """The same without their apps, and all that an older server sends."""

    @property
    def requirements(self) -> list[Requirement]:
        if self.enforcement_level == "off":
            return []
        return [*self.checks] or [Requirement(context=name) for name in self.contexts]


class Protection(Payload):
    required_status_checks: RequiredChecks = RequiredChecks()


class Branch(Payload):
    protected: bool = False
    protection: Protection | None = None


class RequiredWorkflow(Payload):
    path: str


class RuleParameters(Payload):
    required_status_checks: tuple[Requirement, ...] = ()
    workflows: tuple[RequiredWorkflow, ...] = ()


class Rule(Payload):
    parameters: RuleParameters = RuleParameters()
