"""Bytes survive an edit, and secrets and control codes do not survive printing."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.files import ANSI, Document
from orchestrator.git import glob_matches
from orchestrator.redaction import printable, redact

STARTS = [b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"\xff\xfe\0\0", b"\0\0\xfe\xff", b"a\0b\0"]
UNICODE = ["utf_8", "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
SAVED_TEXT = st.builds(str.encode, st.text(), st.sampled_from(UNICODE))


@given(st.sampled_from(STARTS), st.binary() | SAVED_TEXT)
def test_any_bytes_are_written_back_as_they_were(start, rest):
    document = Document.decode(start + rest)

    assert document.encode(document.text) == start + rest


@given(st.sampled_from(STARTS), st.binary() | SAVED_TEXT)
@settings(deadline=None)
def test_any_bytes_become_text_that_can_be_saved(start, rest):
    document = Document.detect(start + rest, ANSI)

    assert Document.decode(document.encode(document.text), document.encoding).text == document.text


@pytest.mark.parametrize("encoding", [*UNICODE, "utf_8_sig", "utf_16", "utf_32"])
@pytest.mark.parametrize("text", ["onnx==1.21.0\r\n", "# Größe, déjà vu\nonnx==1.21.0\n"])
def test_an_edit_keeps_the_encoding_and_the_mark(text, encoding):
    document = Document.detect(text.encode(encoding))

    assert document.text == text
    assert document.encode(f"{text}\u2713") == f"{text}\u2713".encode(encoding)


@pytest.mark.parametrize("encoding", UNICODE)
def test_an_edit_keeps_the_byte_order_of_a_file_with_a_mark(encoding):
    document = Document.detect("\ufeffonnx==1.21.0\n".encode(encoding))

    assert document.encode(document.text.replace("21", "22")) == "\ufeffonnx==1.22.0\n".encode(encoding)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "1.9.1\n",
        "1.19.0\r\n",
        "\x1b[31mKilled\x1b[0m\n",
        "# café\n",
        'a = "日本" # → ✅',
        "# coding: utf_16\n",
        "\x1b[0;32m[ OK ]\x1b[m# " + "-" * 32,
        "a\0b c d\0\n\n",
    ],
)
def test_utf8_is_not_taken_for_another_encoding(text):
    assert Document.detect(text.encode(), ANSI) == Document(text)


@given(st.binary().map(lambda data: data.replace(b"\0", b"")))
@settings(deadline=None)
def test_broken_bytes_do_not_turn_a_file_into_utf_16(broken):
    assert Document.detect(b"x = 1 # " + broken).encoding == "utf-8"


def test_bytes_that_are_not_unicode_are_read_in_the_default_encoding():
    text = "# “déjà vu”\nonnx==1.21.0\n"
    assert Document.detect(text.encode("cp1252"), ANSI).text == text
    assert Document.detect("# Größe ".encode() + b"\xff\n").text == "# Größe \udcff\n"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("key ghp_" + "a" * 36, "key ***"),
        ("https://me:pa55word@example.com/x", "https://***@example.com/x"),
        ("Authorization: Basic dXNlcjpwYXNz", "Authorization: Basic ***"),
        ("BeArEr " + "a" * 20, "BeArEr ***"),
        ("https://blob.example/a?sv=1&sig=abc%2Bdef&se=2", "https://blob.example/a?sv=1&sig=***&se=2"),
        ("//registry.example/:_authToken=abcdef123", "//registry.example/:_authToken=***"),
        ("a2" * 26, "***"),
    ],
)
def test_secrets_are_masked_by_their_shape(text, shown):
    assert redact(text) == shown


@pytest.mark.parametrize(
    "text", ["f7ee1ac60d" * 4, "ab12" * 32, "onnx==1.12.0", "git@example.com:onnx/onnx.git"]
)
def test_hashes_and_pins_are_not(text):
    assert redact(text) == text


def test_a_token_from_the_environment_is_masked_even_when_colours_split_it(monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "opensesame")

    assert printable("\x1b]0;title\x07open\x1b[31msesame\r\x08\u202e!\n") == "***!\n"


@pytest.mark.parametrize(
    ("glob", "matches"),
    [("a/*.txt", False), ("a/**", True), ("**/c.txt", True), ("a/**/b/c.txt", True), ("c.txt", False)],
)
def test_a_star_stays_in_its_folder(glob, matches):
    assert glob_matches("a/b/c.txt", [glob]) is matches


def test_globs_that_share_a_folder_each_keep_their_meaning():
    globs = ["**/*.h", "**/x*", "**/b/*.cc", "a/*.py", "a/**.md"]
    matching = ["c.h", "a/b/c.h", "a/x1", "b/b/c.cc", "a/c.py", "a/b/c.md"]
    others = ["x1/c.txt", "b/d/c.cc", "a/b/c.py", "c.md"]

    assert [path for path in (*matching, *others) if glob_matches(path, globs)] == matching
