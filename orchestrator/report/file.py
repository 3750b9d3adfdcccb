"""The full report as a Markdown file, in which people can tick boxes and write, as in the issue."""

from collections.abc import Callable
from pathlib import Path

from orchestrator.files import MEGABYTE, Document, FileAccessError, read_document, write_atomically
from orchestrator.report.body import Body
from orchestrator.report.closing import FOLLOW_UP_FILE, Closing, closed_out, is_closed_out
from orchestrator.report.follow_up import FollowUp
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


def hand_on(follow_up: FollowUp, report_file: Path) -> Path | None:
    """The file with the work that outlives the merge. It is only ever added to. None if nothing is left."""
    path, release = report_file.with_name(FOLLOW_UP_FILE), follow_up.closing.release
    document = _read(path)
    if follow_up.is_in(document.text):
        return path
    last_report = Body.parse(_read(report_file).text, release)
    if is_closed_out(last_report.block, release):
        return path if document.text else None
    if not (text := follow_up.text(last_report)):
        return None
    gap = "\n" if document.text else ""
    added = f"{gap}# {follow_up.title}\n\n{text}\n".replace("\n", document.newline)
    _write(path, document.encode(document.text + added))
    return path


def _write(path: Path, content: bytes) -> None:
    try:
        write_atomically(path, content)
    except OSError as error:
        raise FileAccessError("write", path, error) from error


def _rewrite(path: Path, release: str, change: Callable[[Body], Body]) -> None:
    document = _read(path)
    body = Body.parse(document.text, release)
    filled = change(body)
    if not filled.says_the_same_as(body):
        text = filled.text if filled.after else filled.text + filled.newline
        _write(path, document.encode(text))


def read_ticks(release: str, path: Path) -> frozenset[str]:
    return Body.parse(_read(path).text, release).ticks


def _read(path: Path) -> Document:
    return read_document(path, LARGEST_FILE) if path.exists() else Document("")
