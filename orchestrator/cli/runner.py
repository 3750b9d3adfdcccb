"""Runs every command: adds the shared options, gives it a `Session`, and prints the `Result`."""

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.blocks.model import GAP, Block
from orchestrator.cli import output
from orchestrator.cli.session import Session, SharedOptions
from orchestrator.errors import ExitCode, IntegrateError
from orchestrator.shell import expand_path

if TYPE_CHECKING:
    from orchestrator.branch import IntegrationBranch
    from orchestrator.git.changeset import Changeset

_OPTIONS: dict[str, tuple[tuple[str, ...], str | None, str]] = {
    "repo": (("--repo",), "DIR", "The checkout. Default: the one that you are in."),
    "upstream": (
        ("--upstream",),
        "URL_OR_PATH",
        "Where to read onnx. Default: as before, or the submodule's URL.",
    ),
    "playbook": (
        ("--playbook",),
        "NAME_OR_FILE",
        "The project's playbook. Default: as before, or recognised.",
    ),
    "config": (("--config",), "FILE", "Default: as before, or pipelines.toml in the checkout's root."),
    "as_json": (("--json",), None, "Print one JSON object. Progress goes to standard error."),
    "verbose": (("--verbose", "-v"), None, "Log every git command and request."),
}

_MAY_BE_PATHS = ("upstream", "playbook", "python", "onnx_python", "old", "new")
"""Parameters that take a path but are no `Path`, because they also take a name, a ref or a URL."""

SIGN_OFF = "each commit in your name (Signed-off-by), as the playbook asks for the project's DCO."


@dataclass(frozen=True)
class Change:
    """The commit that a command has made, or in a dry run would make."""

    branch: "IntegrationBranch"
    changeset: "Changeset"
    commit: str | None


@dataclass(frozen=True, kw_only=True)
class Result:
    json: Callable[[], Mapping[str, Any]] = dict
    """Only called with --json."""
    blocks: Iterable[Block] = ()
    document: str = ""
    """In place of blocks: text that users redirect into a file."""
    change: Change | None = None
    """It adds its keys to the JSON, and a dry run prints its diff."""
    would_change: bool = False
    """If so, a dry run ends with the command that goes ahead, and not with `next_step`."""
    would_commit_on: "IntegrationBranch | None" = None
    """The same for a commit, where a dry run also says whether it would be signed off."""
    next_step: str = ""
    needs_a_person: bool = False
    errors: Sequence[IntegrateError] = ()
    """What failed without spoiling the rest of the result."""
    exit_code: ExitCode | None = None
    """Only if it does not follow from the two fields above."""


def add_command(app: typer.Typer, function: Callable[..., Result], *, without: Collection[str] = ()) -> None:
    """`function` takes a `Session` first. Its `dry_run` and `everything` parameters reach the session too."""
    shared = [
        field for field in inspect.signature(SharedOptions).parameters.values() if field.name not in without
    ]
    accepted = [field.name for field in shared]
    parameters = [
        inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=typer.Context),
        *list(inspect.signature(function).parameters.values())[1:],
    ]
    for field in shared:
        flags, metavar, help_ = _OPTIONS[field.name]
        option = typer.Option(*flags, metavar=metavar, help=help_)
        parameters.append(field.replace(annotation=Annotated[field.annotation, option]))

    @wraps(function)
    def command(context: typer.Context, **values: Any) -> None:
        values = {name: _expanded(name, value) for name, value in values.items()}
        given = SharedOptions(**{name: values.pop(name) for name in accepted})
        output.set_verbose(given.verbose)
        session = Session(
            given,
            accepted,
            [*_names(context), *_arguments(context, values)],
            dry_run=values.get("dry_run", False),
            everything=values.get("everything", False),
        )
        result = function(session, **values)
        print_result(result, session, _flag_for_everything(context))
        raise typer.Exit(_exit_code(result))

    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command()(command)


def _expanded(name: str, value: object) -> object:
    if isinstance(value, list):
        return [_expanded(name, item) for item in value]
    if isinstance(value, Path):
        return Path(expand_path(str(value)))
    if isinstance(value, str) and name in _MAY_BE_PATHS:
        return expand_path(value)
    return value


def _names(context: Any) -> list[str]:
    """Such as `testdata sync`. `integrate REF` is short for `run`, so that has none."""
    if context.parent is None or context.info_name == "run":
        return []
    return [*_names(context.parent), context.info_name]


def _arguments(context: typer.Context, values: Mapping[str, Any]) -> Iterator[str]:
    for parameter in context.command.params:
        value = values.get(parameter.name or "")
        if parameter.name in ("dry_run", "yes") or value is None or value == parameter.default:
            continue
        for item in value if isinstance(value, list) else [value]:
            if parameter.param_type_name == "option":
                yield parameter.opts[0]
            if item is not True:
                yield str(item)


def _flag_for_everything(context: typer.Context) -> str:
    flags = (parameter.opts[0] for parameter in context.command.params if parameter.name == "everything")
    return next(flags, "--json")


def print_result(result: Result, session: Session, flag_for_everything: str) -> None:
    blocks = list(result.blocks)  # first, so that an error in making them is the only JSON object
    if session.given.as_json:
        output.print_json(_json(result, dry_run=session.dry_run))
    elif result.change and session.dry_run:
        output.print_document(result.change.changeset.diff())
    if result.document:
        output.print_document(result.document)
    output.show(blocks)
    output.show(_closing_notes(result, session, flag_for_everything))
    next_step = result.next_step
    if session.dry_run and (result.would_change or result.would_commit_on):
        next_step = f"nothing was changed. To go ahead: {session.command(*session.words)}"
    if next_step:
        # The next step does not belong in a document's file.
        output.say(f"\nNext: {next_step}", "strong", stderr=bool(result.document))
    for error in result.errors:
        output.say_error(error.cause, error.next_step, error.exit_code)


def _json(result: Result, *, dry_run: bool) -> dict[str, Any]:
    fields = dict(result.json())
    if change := result.change:
        fields["branch"] = change.branch.name
        fields["commit"] = change.commit
        fields["changed"] = change.changeset.paths
        fields["diff"] = change.changeset.diff() if dry_run else None
    if result.errors:
        first = result.errors[0]
        fields |= output.error_json(first.cause, first.next_step, first.exit_code)
    return fields


def _closing_notes(result: Result, session: Session, flag_for_everything: str) -> Iterator[Block]:
    for view in session.views:
        if view.left_out:
            yield from (GAP, f"Not shown: {view.omissions}, which {flag_for_everything} lists.")
    if session.dry_run and result.would_commit_on and result.would_commit_on.signs_off:
        yield from (GAP, f"Would sign off {SIGN_OFF}")


def _exit_code(result: Result) -> ExitCode:
    if result.exit_code is not None:
        return result.exit_code
    if result.errors:
        return result.errors[0].exit_code
    return ExitCode.NEEDS_A_PERSON if result.needs_a_person else ExitCode.DONE
