"""The options that all commands share, declared once, and the commands to print with them."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.cli import output
from orchestrator.shell import command_line, expand_path

if TYPE_CHECKING:
    from orchestrator.project import Project

_OPTIONS: dict[str, tuple[tuple[str, ...], str | None, str]] = {
    "repo": (("--repo",), "DIR", "The checkout. Default: the one that you are in."),
    "upstream": (("--upstream",), "URL_OR_PATH", "Where to read onnx. Default: the submodule's URL."),
    "playbook": (("--playbook",), "NAME_OR_FILE", "The project's playbook. Default: recognised."),
    "config": (("--config",), "FILE", "Default: pipelines.toml in the checkout's root."),
    "as_json": (("--json",), None, "Print one JSON object. Progress goes to standard error."),
    "verbose": (("--verbose", "-v"), None, "Log every git command and request."),
    "yes": (("--yes", "-y"), None, "Do not ask before the first remote write."),
}

_MAY_BE_PATHS = ("upstream", "playbook", "python", "onnx_python", "old", "new")
"""Parameters that also take a name, a ref or a URL, so that their type does not tell."""

Command = Callable[..., None]


@dataclass(frozen=True)
class Shared:
    repo: Path | None = None
    upstream: str | None = None
    playbook: str | None = None
    config: Path | None = None
    as_json: bool = False
    verbose: bool = False
    yes: bool = False

    def project(self) -> "Project":
        from orchestrator.project import open_project

        return open_project(self.repo, self.playbook, self.upstream, self.config)

    def command(self, *words: str, checkout: Path | None = None) -> str:
        """One that works as printed, since it repeats these options. With `checkout`, from any folder."""
        given = {
            "--repo": checkout or self.repo,
            "--upstream": self.upstream,
            "--playbook": self.playbook,
            "--config": self.config,
        }
        parts = ["integrate", *words]
        for flag, value in given.items():
            if value is not None:
                is_there = Path(value).is_file() if flag == "--playbook" else Path(value).exists()
                parts += [flag, str(Path(value).resolve() if checkout and is_there else value)]
        return command_line(*parts)


def add_command(
    app: typer.Typer, function: Command, *, hidden: Collection[str] = ("yes",), without: Collection[str] = ()
) -> None:
    """`function` takes a `Shared` first. Scripts pass the `hidden` options also where they mean nothing."""
    fields = [it for it in inspect.signature(Shared).parameters.values() if it.name not in without]
    parameters = list(inspect.signature(function).parameters.values())[1:]
    for field in fields:
        flags, metavar, help_ = _OPTIONS[field.name]
        option = typer.Option(*flags, metavar=metavar, help=help_, hidden=field.name in hidden)
        parameters.append(field.replace(annotation=Annotated[field.annotation, option]))

    @wraps(function)
    def command(**values: Any) -> None:
        values = {name: _expanded(name, value) for name, value in values.items()}
        shared = Shared(**{field.name: values.pop(field.name) for field in fields})
        output.set_verbose(shared.verbose)
        function(shared, **values)

    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {it.name: it.annotation for it in parameters}
    app.command()(command)


def _expanded(name: str, value: object) -> object:
    if isinstance(value, list):
        return [_expanded(name, item) for item in value]
    if isinstance(value, Path):
        return Path(expand_path(str(value)))
    return expand_path(value) if isinstance(value, str) and name in _MAY_BE_PATHS else value
