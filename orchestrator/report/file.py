"""The full report as a Markdown file, in which people can tick boxes and write, as in the issue."""

from collections.abc import Callable
from pathlib import Path

from orchestrator.files import MEGABYTE, Document, FileAccessError, read_document, write_atomically
from orchestrator.report.body import Body
from orchestrator.report.closing import Closing, closed_out, is_closed_out
from orchestrator.report.model import Report
from orchestrator.report.render import fill

LARGEST_FILE = 256 * MEGABYTE


def write_report(report: Report, path: Path) -> None:
    """A file that was closed out is taken up again only by a branch that is not merged."""
    is_merged = report.merge.is_done
    _rewrite(
        path,
        report.release,
        lambda body: body if is_merged and is_closed_out(body.block, report.release) else fill(body, report),
    )


def close_out(closing: Closing, path: Path) -> None:
    _rewrite(path, closing.release, lambda body: closed_out(body, closing))


def _rewrite(path: Path, release: str, change: Callable[[Body], Body]) -> None:
    document = _read(path)
    body = Body.parse(document.text, release)
    filled = change(body)
    if not filled.says_the_same_as(body):
        text = filled.text if filled.after else filled.text + filled.newline
        try:
            write_atomically(path, document.encode(text))
        except OSError as error:
            raise FileAccessError("write", path, error) from error


def read_ticks(release: str, path: Path) -> frozenset[str]:
    return Body.parse(_read(path).text, release).ticks


def _read(path: Path) -> Document:
    return read_document(path, LARGEST_FILE) if path.exists() else Document("")
