import codecs

import pytest

from orchestrator.errors import UsageError
from orchestrator.report.boxes import ticked_rows
from orchestrator.report.file import read_ticks, write_report
from tests.report.samples import group, report, row


@pytest.fixture
def path(tmp_path):
    return tmp_path / "déjà vu" / "report.md"


def requested_requeues(report, path):
    return [row.name for row in ticked_rows(report, read_ticks(report.release, path))]


def test_the_file_holds_everything(path):
    write_report(report(groups=tuple(group(f"Cause {n}", tests=(f"test_{n}",)) for n in range(400))), path)
    text = path.read_text(encoding="utf-8")
    assert all(f"`test_{n}`" in text for n in range(400))
    assert "Left out" not in text


@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [(b"", "utf-8", "\n"), (codecs.BOM_UTF8, "utf-8", "\r\n"), (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n")],
)
def test_ticks_and_text_survive_however_the_file_was_saved(path, mark, encoding, newline):
    assert requested_requeues(report(), path) == []
    write_report(report(), path)
    edited = "Mes idées\n\n" + path.read_text(encoding="utf-8").replace("- [ ]", "- [X]")
    path.write_bytes(mark + edited.replace("\n", newline).encode(encoding))
    assert requested_requeues(report(), path) == ["Linux"]

    failed_again = report(pipelines=(row("Linux", attempts=2),))
    write_report(failed_again, path)
    assert path.read_bytes().startswith(mark + f"Mes idées{newline}".encode(encoding))
    text = path.read_bytes().decode(encoding)
    assert "- [x] Deploy" in text
    assert text.count("\n") == text.count(newline)
    assert requested_requeues(failed_again, path) == []


def test_reformatted_tables_and_bullets_are_not_kept_as_notes(path):
    write_report(report(), path)
    fresh = path.read_text(encoding="utf-8")
    tidied = fresh.replace("| --- |", "| :------ |").replace(" | ", "   | ").replace("\n- ", "\n* ")
    path.write_text(tidied, encoding="utf-8")
    write_report(report(), path)
    assert path.read_text(encoding="utf-8") == fresh


def test_an_unchanged_report_leaves_the_file_alone(path):
    write_report(report(), path)
    before = path.stat()
    write_report(report(), path)
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(UsageError, match="Check the path"):
        write_report(report(), tmp_path)
