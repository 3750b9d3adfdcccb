"""Bytes survive an edit, and secrets and control codes do not survive printing."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.files import Document
from orchestrator.git import glob_matches
from orchestrator.redaction import printable, redact


@given(st.sampled_from([b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"a\0b\0"]), st.binary())
def test_any_bytes_are_written_back_as_they_were(start, rest):
    document = Document.decode(start + rest)

    assert document.encode(document.text) == start + rest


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
