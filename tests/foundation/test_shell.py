import shlex
from pathlib import Path

import pytest

from orchestrator import shell
from orchestrator.files import write_atomically
from tests.support.cli import integrate

ERROR = b"a.cc:1:5: error: 'x' was not declared\n"
POWERSHELL = {
    r"C:\src\构建": r"C:\src\构建",
    r"C:\O'Brien": '"C:\\O\'Brien"',
    r"C:\R&D": r'"C:\R&D"',
    r"C:\ort(2)": r'"C:\ort(2)"',
    "a b;c,d": '"a b;c,d"',
    "@home": '"@home"',
    r"\\host\c$\O'Brien": r"'\\host\c$\O''Brien'",
    "`O\u2019Brien": "'`O\u2019\u2019Brien'",
    "\u201cort\u201d": "'\u201cort\u201d'",
}


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(shell, "IS_WINDOWS", True)


@pytest.mark.usefixtures("windows")
def test_words_are_quoted_for_powershell():
    assert {word: shell.command_line(word) for word in POWERSHELL} == POWERSHELL


@pytest.mark.usefixtures("windows")
def test_powershell_does_not_take_a_folder_for_a_pattern():
    assert shell.change_folder(r"C:\ort[2]") == r'cd -LiteralPath "C:\ort[2]"'
    assert shell.change_folder(r"C:\ort") == r"cd C:\ort"


def test_words_are_quoted_for_sh(monkeypatch):
    monkeypatch.setattr(shell, "IS_WINDOWS", False)
    assert shlex.split(shell.command_line(*POWERSHELL, "")) == [*POWERSHELL, ""]
    assert shell.command_line("$HOME", "a!b", "~", "*") == """'$HOME' 'a!b' "~" "*\""""


def test_quoting_does_not_hide_a_secret_from_the_mask(monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "open'$esame")
    assert "esame" not in shell.command_line("integrate", "open'$esame")


@pytest.mark.usefixtures("windows")
def test_triage_expands_wildcards_where_the_shell_does_not(tmp_path):
    for name in ("a.log", "b.log", "c.txt"):
        write_atomically(tmp_path / "run [1]" / name, ERROR)

    failures = integrate("triage", "run [1]/*.log", "--json", expect=1).json["failures"]

    assert [Path(failure["log"]).name for failure in failures] == ["a.log", "b.log"]
    assert "no file" in integrate("triage", "*.xml", expect=2).stderr
    assert "matches" in integrate("testdata", "check", "run*/?.log", expect=2).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ("triage", "~/missing"),
        ("triage", "a.log", "--playbook", "~/missing.toml"),
        ("check", "--repo=~/missing"),
        ("testdata", "check", "~/missing"),
    ],
)
def test_a_path_may_start_at_home(arguments):
    said = integrate(*arguments, expect=2).stderr
    assert str(Path.home() / "missing") in said.replace("/", str(Path("/")))


def test_a_name_that_starts_with_a_tilde_is_no_home_folder():
    assert shell.expand_paths("~root") == ["~root"]
