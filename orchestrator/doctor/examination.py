"""Checks all that `integrate REF` will need, and changes nothing."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec

from orchestrator.branch import PREFIX, require_clean
from orchestrator.conformance.projectfiles import read_project_file
from orchestrator.doctor import references
from orchestrator.doctor.packaging import packaging_pipelines
from orchestrator.errors import IntegrateError, UsageError
from orchestrator.integration import rights
from orchestrator.integration.checks import Check, failed, ok, warning
from orchestrator.integration.connections import Connections
from orchestrator.pipelines.azure.definitions import Definitions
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
    yield ok("Project", f"{project.playbook.display_name} in {project.repository.path}")
    yield _caution("Work tree", lambda: _work_tree(project))
    yield from _playbook(project)
    if project.upstream_location:
        yield _check("Upstream", lambda: project.upstream.location)
    if project.config_path is None:
        message = "There is no pipelines.toml, so nothing will be pushed or tested."
        yield warning("Config", message, "`integrate init` writes one.")
        return
    yield _check("Config", lambda: _config(project))
    if project.config.pushes:
        yield _check("Push access", lambda: _push_access(project, connections))
    if fork_warning := connections.fork_warning():
        yield warning("Remote", fork_warning)
    if github := connections.github:
        login = _check("GitHub", lambda: f"token from {github.check_access()}")
        yield login
        if login.status == "ok":
            yield from rights.on_github(github, connections.remote.hosted_name)
    if project.config.azure:
        login = _check("Azure DevOps", lambda: _azure_access(connections))
        yield login
        if login.status == "failed":
            names = [pipeline.name for pipeline in project.config.pipelines]
            yield from references.check_config(project, names)
            return
    yield from _pipelines(project, connections)


def _check(name: str, probe: Callable[[], str]) -> Check:
    try:
        return ok(name, probe())
    except IntegrateError as error:
        return failed(name, error)


def _caution(name: str, probe: Callable[[], str]) -> Check:
    """Like `_check`, but an error is only a warning."""
    check = _check(name, probe)
    return warning(name, check.message, check.next_step) if check.status == "failed" else check


def _azure_access(connections: Connections) -> str:
    assert connections.azure
    return f"token from {connections.azure.definitions.check_access()}"


def _playbook(project: Project) -> Iterator[Check]:
    lists: list[str] = []

    def read_filters() -> str:
        file = read_project_file(project.repository, project.playbook.conformance.filters)
        lists.extend(file.content.value if file else ())
        return file.path if file else "this checkout has none"

    if project.playbook.conformance.filters:
        yield _caution("Test filters", read_filters)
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
        if project.config.follows_workflows:
            return f"{len(pipelines)} found, and the workflows that a push starts"
        return f"{len(pipelines)} found"

    yield _check("Pipelines", find)
    yield from references.check_config(project, [pipeline.name for pipeline in pipelines])
    base = project.base_branch or "main"
    azure = connections.azure.definitions if connections.azure else None
    if pipelines and azure:
        yield from rights.on_azure(azure)
        yield from _packaging(project, azure)
        yield from _triggers(azure, base if project.config.github else None)
        if project.playbook.azure_warning:
            yield warning("Before you queue", project.playbook.azure_warning)
    checks: dict[str, Check] = {}

    def check(pipeline: Pipeline) -> None:
        checks[pipeline.key] = _check(pipeline.name, lambda: _pipeline(pipeline, azure, base))

    for_each(check, pipelines)
    yield from (checks[pipeline.key] for pipeline in pipelines)


def _packaging(project: Project, azure: Definitions) -> Iterator[Check]:
    """Compares the config with what `init` would write today."""
    try:
        found, configured = packaging_pipelines(project), azure.yaml_files()
    except IntegrateError as error:
        yield warning("Packaging pipelines", error.cause, error.next_step)
        return
    wanted = [pipeline for pipeline in found if not pipeline.left_out]
    if lacking := [pipeline.file for pipeline in wanted if pipeline.path not in configured]:
        yield warning(
            "Packaging pipelines",
            f"The config lacks {len(lacking)} of this checkout's: {series(lacking, _MOST_NAMES)}.",
            "`integrate init --dry-run` prints their entries.",
        )
    for pipeline in found:
        if pipeline.publishes and pipeline.path in configured:
            message = f"{pipeline.file} would be queued, and {pipeline.left_out}."
            yield warning("Publishing", message, "Remove it from the config, or narrow `discover`.")


def _triggers(azure: Definitions, pull_request_base: str | None) -> Iterator[Check]:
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


def _pipeline(pipeline: Pipeline, azure: Definitions | None, base: str) -> str:
    if azure is None or pipeline.is_local:
        config = pipeline.config
        if config and config.conformance and not config.python and not find_spec("onnxruntime"):
            raise UsageError(
                "onnxruntime is not installed.",
                "Install this tool with its `onnxruntime` extra, or set `python`.",
            )
        facts = ["runs on this machine"]
    else:
        try:
            is_previewed = azure.check_pipeline(pipeline, base)
        except RefusedError as error:
            raise UsageError(error.cause, error.next_step) from error
        facts = [pipeline.key, f"its YAML expands on {base}" if is_previewed else "not previewed"]
    if pipeline.after:
        facts.append(f"after {pipeline.after}")
    if pipeline.is_gate:
        facts.append("a gate")
    return ", ".join(facts)
