"""Checks all that `integrate REF` will need, and changes nothing."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec

from orchestrator.branch import PREFIX, require_clean
from orchestrator.conformance.projectfiles import read_project_file
from orchestrator.doctor import references
from orchestrator.doctor.packaging import packaging_pipelines
from orchestrator.errors import ExitCode, IntegrateError, UsageError
from orchestrator.integration import rights
from orchestrator.integration.checks import Check, warning
from orchestrator.integration.connections import Connections
from orchestrator.pipelines.azure.runner import AzureRunner
from orchestrator.pipelines.azure.triggers import Event
from orchestrator.pipelines.model import Pipeline
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.pipelines.runner import for_each
from orchestrator.project import Project
from orchestrator.services.retry import RefusedError
from orchestrator.steps.protocol import all_steps
from orchestrator.words import counted, series

_MOST_NAMES = 25


def examine(project: Project) -> Iterator[Check]:
    connections = Connections(project, project.state_folder)
    yield Check(
        name="Project", status="ok", message=f"{project.playbook.display_name} in {project.repository.path}"
    )
    yield _as_warning(_check("Work tree", lambda: _work_tree(project)))
    yield from _playbook(project)
    if project.upstream_location:
        yield _check("Upstream", lambda: project.upstream.location)
    if project.config_path is None:
        yield Check(
            name="Config",
            status="warning",
            message="There is no pipelines.toml, so nothing will be pushed or tested.",
            next_step="`integrate init` writes one.",
        )
        return
    yield _check("Config", lambda: _config(project))
    if project.config.pushes:
        yield _check("Push access", lambda: _push_access(project, connections))
    if message := connections.fork_warning():
        yield warning("Remote", message)
    if github := connections.github:
        yield (login := _check("GitHub", lambda: f"token from {github.check_access()}"))
        if login.status == "ok":
            yield from rights.on_github(github, connections.remote.hosted_name)
    if project.config.azure:
        yield (
            login := _check(
                "Azure DevOps", lambda: f"token from {connections.azure and connections.azure.check_access()}"
            )
        )
        if login.status == "failed":
            yield from references.check_config(
                project, [pipeline.name for pipeline in project.config.pipelines]
            )
            return
    yield from _pipelines(project, connections)


def _check(name: str, probe: Callable[[], str]) -> Check:
    try:
        return Check(name=name, status="ok", message=probe())
    except IntegrateError as error:
        return Check(
            name=name,
            status="failed",
            message=error.cause,
            next_step=error.next_step,
            exit_code=error.exit_code,
        )


def _as_warning(check: Check) -> Check:
    failed = check.status == "failed"
    return check.model_copy(update={"status": "warning", "exit_code": ExitCode.DONE}) if failed else check


def _playbook(project: Project) -> Iterator[Check]:
    lists: list[str] = []

    def read_filters() -> str:
        file = read_project_file(project.repository, project.playbook.conformance.filters)
        lists.extend(file.content.value if file else ())
        return file.path if file else "this checkout has none"

    if project.playbook.conformance.filters:
        yield _as_warning(_check("Test filters", read_filters))
    yield from references.check_playbook(project, lists)


def _config(project: Project) -> str:
    for step in all_steps().values():
        step.check_config(project)
    return str(project.config_path)


def _work_tree(project: Project) -> str:
    require_clean(project.repository)
    return f"clean, with onnx pinned at {project.pinned_commit()[:10]}"


def _push_access(project: Project, connections: Connections) -> str:
    connections.remote.check_push(project.repository.head(), f"{PREFIX}doctor", with_hook=True)
    return f"{connections.remote.name} is {connections.remote.url}"


def _pipelines(project: Project, connections: Connections) -> Iterator[Check]:
    pipelines: list[Pipeline] = []

    def find() -> str:
        pipelines.extend(PipelineSet(connections.configured_runners, None))
        return f"{len(pipelines)} found" + (
            ", and the workflows that a push starts" if project.config.follows_workflows else ""
        )

    yield _check("Pipelines", find)
    yield from references.check_config(project, [pipeline.name for pipeline in pipelines])
    base = project.base_branch or "main"
    if pipelines and connections.azure:
        yield from rights.on_azure(connections.azure)
        yield from _packaging(project, connections.azure)
        yield from _triggers(connections.azure, base if project.config.github else None)
        if project.playbook.azure_warning:
            yield warning("Before you queue", project.playbook.azure_warning)
    checks: dict[str, Check] = {}

    def check(pipeline: Pipeline) -> None:
        checks[pipeline.key] = _check(pipeline.name, lambda: _pipeline(pipeline, connections.azure, base))

    for_each(check, pipelines)
    yield from (checks[pipeline.key] for pipeline in pipelines)


def _packaging(project: Project, azure: AzureRunner) -> Iterator[Check]:
    """Compares the config with what `init` would write today."""
    try:
        found, configured = packaging_pipelines(project), azure.yaml_files()
    except IntegrateError as error:
        yield warning("Packaging pipelines", error.cause, error.next_step)
        return
    if lacking := [each.file for each in found if not each.left_out and each.path not in configured]:
        yield warning(
            "Packaging pipelines",
            f"The config lacks {len(lacking)} of this checkout's: {series(lacking, _MOST_NAMES)}.",
            "`integrate init --dry-run` prints their entries.",
        )
    for pipeline in found:
        if pipeline.publishes and pipeline.path in configured:
            message = f"{pipeline.file} would be queued, and {pipeline.left_out}."
            yield warning("Publishing", message, "Remove it from the config, or narrow `discover`.")


def _triggers(azure: AzureRunner, pull_request_base: str | None) -> Iterator[Check]:
    advice = "Path filters and the organization's settings were not checked."
    if names := azure.started_by(Event.PUSH, f"{PREFIX}1.0.0"):
        yield warning(
            "Push triggers",
            f"Each push may start {counted(len(names), 'pipeline')}, which no gate holds: "
            f"{series(names, _MOST_NAMES)}.",
            f"{advice} To stop it, exclude {PREFIX}* under `trigger:`.",
        )
    if pull_request_base and (names := azure.started_by(Event.PULL_REQUEST, pull_request_base)):
        yield warning(
            "Pull request triggers",
            f"The draft pull request may start {counted(len(names), 'pipeline')}, in runs that are not "
            f"followed: {series(names, _MOST_NAMES)}.",
            f"{advice} To stop it, set `drafts: false` under `pr:`.",
        )


def _pipeline(pipeline: Pipeline, azure: AzureRunner | None, base: str) -> str:
    order = (f", after {pipeline.after}" if pipeline.after else "") + (", a gate" if pipeline.is_gate else "")
    if azure is None or pipeline.is_local:
        if (
            pipeline.config
            and pipeline.config.conformance
            and not pipeline.config.python
            and not find_spec("onnxruntime")
        ):
            raise UsageError(
                "onnxruntime is not installed.",
                "Install this tool with its `onnxruntime` extra, or set `python`.",
            )
        return f"runs on this machine{order}"
    try:
        previewed = azure.check_pipeline(pipeline, base)
    except RefusedError as error:
        raise UsageError(error.cause, error.next_step) from error
    return f"{pipeline.key}, {f'its YAML expands on {base}' if previewed else 'not previewed'}{order}"
