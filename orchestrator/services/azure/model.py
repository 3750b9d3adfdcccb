"""The parts of the service's replies that are used. Any field but an id may be absent."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, AliasPath, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

Moment = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]
Commit = Annotated[str, AfterValidator(str.lower)]


def _at(*path: str, default: Any) -> Any:
    return Field(default, validation_alias=AliasPath(*path))


class Reply(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, fields: object) -> object:
        return _without_nulls(fields)


def _without_nulls(fields: object) -> object:
    if not isinstance(fields, dict):
        return fields
    return {name: _without_nulls(value) for name, value in fields.items() if value is not None}


class Process(Reply):
    yaml_filename: str = ""


class Trigger(Reply):
    trigger_type: str = ""
    settings_source_type: int = 1
    """2 leaves it to the YAML file."""
    branch_filters: tuple[str, ...] = ()


class Definition(Reply):
    id: int
    name: str = ""
    path: str = "\\"
    queue_status: str = "enabled"
    quality: str = "definition"
    process: Process | None = None
    """None where the list leaves it out."""
    triggers: tuple[Trigger, ...] | None = None
    project_id: str = _at("project", "id", default="")
    repository_id: str = _at("repository", "id", default="")
    repository_name: str = _at("repository", "name", default="")

    @property
    def yaml(self) -> str:
        """From the repository's root. Empty for a classic pipeline."""
        return repository_path(self.process.yaml_filename) if self.process else ""

    @property
    def full_name(self) -> str:
        return f"{self.path}\\{self.name}".replace("\\\\", "\\").lstrip("\\")


def repository_path(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./").lstrip("/")


class Validation(Reply):
    result: str = "error"
    message: str = ""


class Build(Reply):
    id: int
    definition_id: int = _at("definition", "id", default=0)
    queue_status: str = _at("definition", "queueStatus", default="enabled")
    build_number: str = ""
    status: str = "none"
    result: str = "none"
    reason: str = ""
    source_branch: str = ""
    source_version: Commit = ""
    queue_time: Moment | None = None
    start_time: Moment | None = None
    finish_time: Moment | None = None
    deleted: bool = False
    uri: str = ""
    tags: tuple[str, ...] = ()
    web_url: str = _at("_links", "web", "href", default="")
    trigger_info: dict[str, str] = Field(default_factory=dict)
    template_parameters: dict[str, Any] = Field(default_factory=dict)
    parameters: str = ""
    """The variables that were set in queueing it, as JSON."""
    triggered_by: int | None = _at("triggeredByBuild", "id", default=None)
    validation_results: tuple[Validation, ...] = ()

    @property
    def validation_errors(self) -> tuple[str, ...]:
        return tuple(found.message for found in self.validation_results if found.result == "error")


class PipelineResource(Reply):
    version: str = ""
    id: int | None = _at("pipeline", "id", default=None)
    """Specified as the pipeline's id, and reported to be the run's."""


class PipelineRun(Reply):
    """A build, as the Pipelines API tells it."""

    id: int
    name: str = ""
    commit: Commit = _at("resources", "repositories", "self", "version", default="")
    consumed: dict[str, PipelineResource] = _at("resources", "pipelines", default={})


class Issue(Reply):
    type: str = ""
    message: str = ""


class EarlierAttempt(Reply):
    attempt: int = 1
    timeline_id: str = ""
    record_id: str = ""


class Record(Reply):
    id: str
    parent_id: str = ""
    type: str = ""
    name: str = ""
    identifier: str = ""
    order: int = 0
    attempt: Annotated[int, AfterValidator(lambda number: max(number, 1))] = 1
    state: str = "completed"
    result: str = ""
    start_time: Moment | None = None
    issues: tuple[Issue, ...] = ()
    log_id: int | None = _at("log", "id", default=None)
    task: str = _at("task", "name", default="")
    previous_attempts: tuple[EarlierAttempt, ...] = ()

    @property
    def errors(self) -> tuple[str, ...]:
        return tuple(issue.message for issue in self.issues if issue.type == "error" and issue.message)

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(issue.message for issue in self.issues if issue.type == "warning")


class Records(Reply):
    records: tuple[Record, ...] = ()


class PublishedRun(Reply):
    """One upload of test results."""

    id: int
    total_tests: int | None = None
    passed_tests: int | None = None
    completed_date: Moment | None = None
    stage: str = _at("pipelineReference", "stageReference", "stageName", default="")
    phase: str = _at("pipelineReference", "phaseReference", "phaseName", default="")
    job: str = _at("pipelineReference", "jobReference", "jobName", default="")
    stage_attempt: int = _at("pipelineReference", "stageReference", "attempt", default=0)
    job_attempt: int = _at("pipelineReference", "jobReference", "attempt", default=0)


class PublishedResult(Reply):
    id: int | None = None
    automated_test_name: str = ""
    test_case_title: str = ""
    outcome: str = ""
    error_message: str = ""
    stack_trace: str = ""
