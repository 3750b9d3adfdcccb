"""The `integrate` command and its one error handler."""

import atexit
import gc
import logging
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from orchestrator import __version__
from orchestrator.cli import output, streams
from orchestrator.cli.commands import (
    bump,
    check,
    configure,
    conformance,
    decide,
    defer,
    demo,
    finish,
    generate,
    kernels,
    ops,
    pipelines,
    preflight,
    refresh,
    run,
    testdata,
    triage,
)
from orchestrator.cli.runner import add_command
from orchestrator.errors import ExitCode, IntegrateError

log = logging.getLogger(__name__)

_OWN_OPTIONS = ("--help", "-h", "--version", "--install-completion", "--show-completion")


class _Integrate(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Makes `integrate REF` short for `integrate run REF`."""
        if args and args[0] not in self.commands and not args[0].startswith(_OWN_OPTIONS):
            named = next((word for word in args if word in self.commands), None)
            if named and args[0].startswith("-"):
                ctx.fail(f"Options go after the command: integrate {named} {args[0]} ...")
            args = ["run", *args]
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Wraps each summary, where the default would cut it."""
        summaries = {
            name: (command.help or "").partition("\n\n")[0] for name, command in self.commands.items()
        }
        with formatter.section("Commands"):
            formatter.write_dl([(name, " ".join(summary.split())) for name, summary in summaries.items()])

    def invoke(self, ctx: Any) -> Any:
        output.start(json_wanted="--json" in ctx.args)
        try:
            return super().invoke(ctx)
        except IntegrateError as error:
            log.debug("The error in detail", exc_info=True)
            output.fail(error.cause, error.next_step, error.exit_code)
        except KeyboardInterrupt:
            output.fail("Interrupted.", "Run the same command again to resume.", ExitCode.INTERRUPTED)
        except UnicodeEncodeError as error:
            if (encoding := sys.getfilesystemencoding()) == "utf-8":
                raise
            letters = error.object[error.start : error.end]
            output.fail(
                f"This locale's encoding, {encoding}, cannot spell {letters!a}.",
                "Use a UTF-8 locale, or set PYTHONUTF8=1.",
                ExitCode.BAD_INPUT,
            )
        except EOFError as error:  # typer would take it for an answer to a prompt, and exit 1
            raise RuntimeError(f"unexpected end of data: {error}") from error
        except OSError as error:
            log.debug("The error in detail", exc_info=True)
            advice = "Check the path, its permissions and the free space, and that no program has it open."
            output.fail(f"{error}.", advice, ExitCode.BAD_INPUT)


app = typer.Typer(
    cls=_Integrate,
    no_args_is_help=True,
    # A traceback's local variables can hold tokens.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    subcommand_metavar="REF | COMMAND [ARGS]...",
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"integrate {__version__}")
        raise typer.Exit


@app.callback()
def _integrate(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Bring a new ONNX release into ONNX Runtime or onnx-mlir.

    `integrate rel-1.22.0` does the whole job, and resumes when run again.
    `integrate demo` shows it on a sample.
    """


_ALL_PROJECT_OPTIONS = ("repo", "upstream", "playbook", "config")

# In the order of `--help`.
add_command(app, run.run)
add_command(app, decide.decide)
add_command(app, demo.demo, without=_ALL_PROJECT_OPTIONS)
add_command(app, configure.init, without=("upstream",))
add_command(app, configure.doctor)
for _step in (bump.bump, kernels.kernels, generate.generate, ops.ops, defer.defer, preflight.preflight):
    add_command(app, _step)
add_command(app, refresh.refresh)
add_command(app, check.check)
for _action in (pipelines.queue, pipelines.status, pipelines.requeue, pipelines.cancel, pipelines.report):
    add_command(app, _action)
add_command(app, finish.finish)
add_command(app, triage.triage, without=("upstream", "config"))
add_command(app, conformance.conformance)

_testdata = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
add_command(_testdata, testdata.diff, without=("config",))
add_command(_testdata, testdata.check, without=_ALL_PROJECT_OPTIONS)
add_command(_testdata, testdata.sync, without=("config",))
app.add_typer(_testdata, name="testdata", help="Compare, check and copy onnx's test data.")


def main() -> None:
    # Imports make many objects and no garbage. Collecting them, also at exit, is a tenth of a short command.
    gc.set_threshold(200_000, 50, 100)
    atexit.register(gc.freeze)
    streams.set_up()
    try:
        # On Windows typer would expand every argument, quoted or not. `shell.py` expands only paths.
        app(prog_name="integrate", windows_expand_args=False)
    except Exception as error:
        from orchestrator.cli.crash import report_bug

        # Python's own traceback is not redacted, and its exit code would read as a failed pipeline.
        log.debug("The error in detail", exc_info=True)
        report_bug(error)
        sys.exit(ExitCode.SERVICE_FAILED)
