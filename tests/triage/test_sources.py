import gzip
import io
import lzma
import os
import random
import tarfile
import zipfile

import pytest
from typer.testing import CliRunner

from orchestrator.cli.app import app
from orchestrator.triage import unpacking
from orchestrator.triage.sources import read_sources
from tests.support.cli import integrate
from tests.triage.samples import FAILED_TOOLS, NO_KERNEL, gtest

FAILING = gtest("GeluTest.Tanh", NO_KERNEL).encode()
PASSING = b"[100%] Built target onnx\n"


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def encrypted():
    packed = bytearray(zipped({"a.log": FAILING}))
    packed[packed.index(b"PK\x01\x02") + 8] |= 1
    return bytes(packed)


def tarred():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.log"))
    return packed.getvalue()


def read(folder, content):
    (folder / "download").write_bytes(content)
    return read_sources([str(folder / "download")])


def failed_tests(reading):
    return [failure.test for failures in reading.by_log.values() for failure in failures]


PACKED = {
    "gzip": gzip.compress(FAILING),
    "gzip in two parts": gzip.compress(PASSING) + gzip.compress(FAILING),
    "gzip of UTF-16": gzip.compress(FAILING.decode().encode("utf-16")),
    "zip": zipped({"logs/": "", "logs/a.log": FAILING, "b.log": PASSING}),
    "gzip in a zip in a zip": zipped({"a.zip": zipped({"a.log.gz": gzip.compress(FAILING)})}),
}


@pytest.mark.parametrize("kind", PACKED)
def test_an_archive_is_read_by_name_in_a_folder_and_from_standard_input(tmp_path, kind):
    for reading in (read(tmp_path, PACKED[kind]), read_sources([str(tmp_path)])):
        assert (failed_tests(reading), reading.not_read) == (["GeluTest.Tanh"], [])
    assert "GeluTest.Tanh" in CliRunner().invoke(app, ["triage", "-"], input=PACKED[kind]).stdout


@pytest.mark.parametrize("whole", ["0_Linux (x64).txt", "Linux (x64)/1_Linux (x64).txt"])
def test_a_failure_in_a_jobs_log_and_in_its_steps_log_counts_once(tmp_path, whole):
    members = {
        whole: PASSING + FAILING,
        "Linux (x64)/2_Build.txt": PASSING,
        "Linux (x64)/3_Test.txt": FAILING,
        "Linux (x64)/4_Lost from the whole.txt": gtest("Other.Test"),
        "Windows/3_Test.txt": FAILING,
    }
    by_log = read(tmp_path, zipped(members)).by_log
    failing = {name.partition("download/")[2] for name, failures in by_log.items() if failures}
    assert failing == {whole, "Linux (x64)/4_Lost from the whole.txt", "Windows/3_Test.txt"}


NO_LOGS = {
    "empty": b"\xef\xbb\xbf\r\n",
    "binary": random.Random(1).randbytes(20_000),
    "a web page": b"<!DOCTYPE html><title>Sign in</title>",
    "this is xz": lzma.compress(FAILING),
    "this is tar": tarred(),
    "encrypted": encrypted(),
    "another method than deflate": zipped({"a.log": FAILING}, zipfile.ZIP_BZIP2),
    "incomplete zip": zipped({"a.log": FAILING})[:-30],
    "damaged or incomplete, after 0 bytes": b"\x1f\x8b" + PASSING,
    "500 times its size": gzip.compress(b"\n" * 17_000_000),
    "unpacks to more than the limit": zipped({"a.log": b"\n" * 17_000_000}),
    "nested deeper": gzip.compress(gzip.compress(gzip.compress(gzip.compress(FAILING)))),
    "XML entities": b'<!DOCTYPE testsuite [<!ENTITY a "b">]><testsuite/>',
}


@pytest.mark.parametrize("reason", NO_LOGS)
def test_what_is_not_read_is_named_with_the_reason(tmp_path, reason):
    reading = read(tmp_path, NO_LOGS[reason])
    (unread,) = reading.not_read
    assert "download" in unread.log
    assert reason in unread.reason
    assert not reading.by_log


def test_a_zip_with_too_many_members_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_FILES", 2)
    (unread,) = read(tmp_path, zipped(dict.fromkeys("abc", FAILING))).not_read
    assert "limit of 2 files" in unread.reason


def test_of_a_download_that_broke_off_the_start_is_read(tmp_path):
    reading = read(tmp_path, gzip.compress(FAILING + random.Random(1).randbytes(9000).hex().encode())[:-2000])
    assert failed_tests(reading) == ["GeluTest.Tanh"]
    assert "incomplete" in reading.not_read[0].reason


def test_a_damaged_archive_is_never_taken_for_a_pass(tmp_path):
    chance = random.Random(2)
    for _ in range(150):
        packed = bytearray(chance.choice([gzip.compress(FAILING, mtime=0), zipped({"a.log": FAILING})]))
        packed[chance.randrange(4, len(packed))] = chance.randrange(256)
        reading = read(tmp_path, packed)
        assert reading.not_read or failed_tests(reading) == ["GeluTest.Tanh"]


def test_every_file_of_a_folder_is_read_or_named(tmp_path):
    for name in (".hidden/.a.log", "build.log.1", "console", ".git/HEAD"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(FAILING)
    unread = [".git"]
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe")
        (tmp_path / "loop").symlink_to(tmp_path)
        (tmp_path / "dangling").symlink_to("nowhere")
        unread += ["dangling", "loop", "pipe"]
    reading = read_sources([str(tmp_path)])
    assert len(failed_tests(reading)) == 3
    assert [each.log for each in reading.not_read] == [str(tmp_path / name) for name in unread]


def test_no_failures_is_not_said_beside_a_file_that_was_not_read(tmp_path):
    (tmp_path / "a.log").write_bytes(PASSING)
    (tmp_path / "b.log").write_bytes(b"")
    text = integrate("triage", "a.log", "b.log", expect=2).text
    assert "b.log was not read" in text and "empty" in text
    assert "No failures" not in text
    result = integrate("triage", "a.log", "b.log", "--json", expect=2).json
    assert result["not_read"] == [{"log": "b.log", "reason": "it is empty"}]
    assert result["error"]["exit_code"] == 2

    (tmp_path / "a.log").write_text(FAILED_TOOLS["git"][0], encoding="utf-8")
    text = integrate("triage", "a.log", "b.log", expect=1).text
    assert "Not read: b.log" in text and "empty" in text
    assert "Every failure is transient" not in text
