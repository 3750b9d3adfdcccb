"""The two streams. Results go to standard output, and progress, which is logging, to standard error."""

import json
import logging
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn, TextIO

import typer

from orchestrator.blocks import terminal
from orchestrator.blocks.model import Block, Line, Tone
from orchestrator.errors import ExitCode
from orchestrator.redaction import known_secrets, printable, redact

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_json_wanted = False

_COLOURS: dict[Tone, str] = {
    "good": "green", "added": "green", "bad": "red", "error": "red", "caution": "yellow", "command": "cyan",
}  # fmt: skip
_BOLD: tuple[Tone, ...] = ("strong", "good", "bad")

# Azure Pipelines and GitHub Actions obey the first two anywhere in a line, and the third at its start.
_CI_COMMAND = re.compile(r"##(?=(?:vso)?\[)|(?:^|(?<=\r))[^\S\r\n]*:(?=:)", re.IGNORECASE | re.MULTILINE)
_CI_COMMAND_IN_JSON = re.compile(r"##(?=(?:vso)?\[)", re.IGNORECASE)


def defused(text: str) -> str:
    """Puts a space into anything that a CI job would take for a command. Call it last, on whole lines."""
    return _CI_COMMAND.sub(r"\g<0> ", text)


class _ProgressHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = {logging.DEBUG: "debug: ", logging.WARNING: "warning: "}.get(record.levelno, "")
        # Looked up each time, because a live table swaps the stream.
        print(prefix + defused(printable(self.format(record))), file=sys.stderr, flush=True)


def start(*, json_wanted: bool) -> None:
    global _json_wanted  # noqa: PLW0603
    _json_wanted = json_wanted
    logger = logging.getLogger("orchestrator")
    logger.handlers = [_ProgressHandler()]
    logger.setLevel(logging.INFO)
    # Keeps the SDKs' own log lines, which are not redacted, off the terminal.
    logging.getLogger().addHandler(logging.NullHandler())


def set_verbose(wanted: bool) -> None:
    if wanted:
        logging.getLogger("orchestrator").setLevel(logging.DEBUG)


def _styled(text: str, tone: Tone) -> str:
    return typer.style(
        defused(printable(text).expandtabs()),
        fg=None if os.environ.get("NO_COLOR") else _COLOURS.get(tone),
        bold=tone in _BOLD or None,
        dim=tone == "aside" or None,
    )


def say(text: str = "", tone: Tone = "plain", *, stderr: bool = False) -> None:
    """A line for people, never wrapped, so that paths and commands can be copied."""
    typer.echo(_styled(text, tone), err=stderr or _json_wanted)


def show(blocks: Iterable[Block]) -> None:
    for line in terminal.render(blocks):
        if line.link and (console := _console(stderr=_json_wanted)):
            console.print(_with_link(line))
        else:
            say(line.text, line.tone)


def _console(*, stderr: bool) -> "Console | None":
    """None for a pipe, and for a terminal that can only print lines."""
    from rich.console import Console

    # Warnings go through it too, and a wrapped one could start with a CI command.
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    return console if console.is_terminal and not console.is_dumb_terminal else None


def _with_link(line: Line) -> "Text":
    from rich.style import Style
    from rich.text import Text

    text = Text.from_ansi(_styled(line.text, line.tone))
    if line.link:
        words, url = line.link
        if (start := text.plain.find(words)) >= 0:
            text.stylize(Style(link=defused(url)), start, start + len(words))
    return text


@contextmanager
def live() -> Iterator[Callable[[Iterable[Block]], None] | None]:
    """Gives a function that draws blocks in place of the last ones. None if that takes a better terminal."""
    from rich.live import Live
    from rich.text import Text

    if (console := _console(stderr=True)) is None:
        yield None
        return
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as area:

        def redraw(blocks: Iterable[Block]) -> None:
            newline = Text("\n", no_wrap=True, overflow="ellipsis")
            area.update(newline.join(map(_with_link, terminal.render(blocks))), refresh=True)

        yield redraw


def print_document(text: str) -> None:
    """A diff or Markdown that users redirect into a file: UTF-8, with tabs and line ends as they are."""
    stream = sys.stderr if _json_wanted else sys.stdout
    if not _is_file(stream) and (safe := defused(text)) != text:
        text = safe
        logging.getLogger(__name__).warning(
            "A CI command in this text is defused. Write to a file for the exact text."
        )
    if stream.isatty():
        stream.write(defused(printable(text)))
    else:
        stream.flush()
        stream.buffer.write(text.encode("utf-8", "surrogateescape"))
    stream.flush()


def _is_file(stream: TextIO) -> bool:
    with suppress(OSError):
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    return False


def print_json(payload: Mapping[str, Any]) -> None:
    clean = lru_cache(4096)(partial(redact, secrets=known_secrets()))

    def redacted(value: Any) -> Any:
        if isinstance(value, str):
            return clean(value)
        if isinstance(value, dict):
            return {key: redacted(item) for key, item in value.items()}
        return [redacted(item) for item in value] if isinstance(value, list | tuple) else value

    # In batches: the whole text can be a gigabyte, and a write per token is slow.
    # A model in the payload is dumped only when its turn comes.
    encoder = json.JSONEncoder(
        indent=2, allow_nan=False, default=lambda model: redacted(model.model_dump(mode="json"))
    )
    tokens = encoder.iterencode(redacted(dict(payload)))
    while batch := "".join(islice(tokens, 10_000)):
        sys.stdout.write(_CI_COMMAND_IN_JSON.sub(r"#\\u0023", batch))
    print(flush=True)


def fail(cause: str, next_step: str, code: ExitCode) -> NoReturn:
    complain(cause, next_step, code)
    raise typer.Exit(code)


def complain(cause: str, next_step: str, code: ExitCode) -> None:
    say_error(cause, next_step, code)
    if _json_wanted:
        print_json(error_json(cause, next_step, code))


def say_error(cause: str, next_step: str, code: ExitCode) -> None:
    say(cause if code == ExitCode.INTERRUPTED else f"error: {cause}", "error", stderr=True)
    if next_step:
        say(next_step, stderr=True)


def error_json(cause: str, next_step: str, code: ExitCode) -> dict[str, Any]:
    return {"error": {"cause": printable(cause), "next_step": printable(next_step), "exit_code": int(code)}}
