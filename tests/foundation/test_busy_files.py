import errno
import threading
from pathlib import Path

import pytest

from orchestrator import files


def refuse(monkeypatch, method, times):
    """Makes a method of Path fail at first, as on Windows while another program holds the file."""
    real, refusals = getattr(Path, method), iter(range(times))

    def busy(*arguments, **options):
        if next(refusals, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied")
        return real(*arguments, **options)

    monkeypatch.setattr(Path, method, busy)


def test_writing_and_reading_outlast_another_program(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BUSY_SECONDS", 60)
    refuse(monkeypatch, "replace", 3)
    files.write_atomically(tmp_path / "state", b"new")
    refuse(monkeypatch, "open", 3)
    assert files.read_document(tmp_path / "state").text == "new"


def test_the_wait_ends_and_leaves_the_old_file_alone(tmp_path, monkeypatch):
    files.write_atomically(tmp_path / "state", b"old")
    monkeypatch.setattr(files, "BUSY_SECONDS", 0.01)
    refuse(monkeypatch, "replace", 10**9)
    with pytest.raises(PermissionError):
        files.write_atomically(tmp_path / "state", b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"state": b"old"}


def test_a_file_that_is_really_open_is_replaced(tmp_path):
    files.write_atomically(tmp_path / "state", b"old")
    with (tmp_path / "state").open("rb") as reader:
        threading.Timer(0.1, reader.close).start()
        files.write_atomically(tmp_path / "state", b"new")
    assert (tmp_path / "state").read_bytes() == b"new"


def test_a_read_only_folder_is_removed_and_may_be_gone_already(tmp_path):
    pack = tmp_path / "clone" / "objects" / "pack"
    files.write_atomically(pack, b"")
    pack.chmod(0o444)
    pack.parent.chmod(0o555)
    files.remove_folder(tmp_path / "clone")
    files.remove_folder(tmp_path / "clone")
    assert not any(tmp_path.iterdir())
