import pytest
from typer.testing import CliRunner

from orchestrator.cli.app import app
from orchestrator.playbook import load_playbook
from tests.support.cli import integrate
from tests.triage.samples import FAILED_TOOLS, NO_KERNEL, PASSING, azure_step, gtest, pytest_section, read

KNOWN = """
extends = "onnxruntime"
[[known_failure]]
name = "The emulator did not start"
advice = "Ask the mobile team."
"""


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def test_a_folder_of_logs_is_grouped_by_cause(tmp_path):
    save(tmp_path / "my logs/caf\u00e9/linux.log", gtest("GeluTest.Tanh", NO_KERNEL))
    save(tmp_path / "my logs/python.TXT", pytest_section("test_gelu_cpu", NO_KERNEL))

    text = integrate("triage", "my logs", expect=1).stdout

    assert text.startswith("2 failures in 2 logs, with 1 cause.\n\n1. No kernel for Gelu\n")
    assert "GeluTest.Tanh" in text and "test_gelu" in text
    assert text.splitlines()[-1].startswith("Next: ")
    assert max(map(len, text.splitlines())) <= 80


def test_json_has_the_keys_that_scripts_rely_on(tmp_path):
    save(tmp_path / "a.log", "\n" + gtest("GeluTest.Tanh", NO_KERNEL))
    result = integrate("triage", "a.log", "a.log", "--json", expect=1).json
    (failure,), (group,) = result["failures"], result["groups"]
    expected = {
        "log": "a.log",
        "test": "GeluTest.Tanh",
        "op": "Gelu",
        "transient": False,
        "message": NO_KERNEL,
    }
    assert failure.items() >= {**expected, "category": "missing-kernel", "line": 3}.items()
    assert (
        group.items()
        >= {"title": "No kernel for Gelu", "owner": "runtime", "tests": ["GeluTest.Tanh"]}.items()
    )


def test_a_passing_log_exits_with_0(tmp_path):
    log = save(tmp_path / "a.log", PASSING["a build with warnings"])
    assert integrate("triage", log, "--json", expect=0).json == {"failures": [], "groups": [], "not_read": []}


def test_a_log_is_read_from_standard_input():
    result = CliRunner().invoke(app, ["triage", "-"], input=FAILED_TOOLS["git"][0].encode("utf-16"))
    assert result.exit_code == 1
    assert "Every failure is transient" in result.stdout


def test_input_that_cannot_be_read_is_not_a_pass(tmp_path):
    save(tmp_path / "build.log", "")
    (tmp_path / "empty").mkdir()
    assert "Did you mean 'build.log'?" in integrate("triage", "biuld.log", expect=2).text
    assert "holds no" in integrate("triage", "empty", expect=2).text


def test_a_known_failure_explains_its_own_failure_and_no_other(tmp_path):
    entry = (
        'pattern = "emulator (pid"\nsample = "Emulator (pid 3) quit"\n'
        'requeue = true\nowner = "infrastructure"'
    )
    playbook = save(tmp_path / "ours.toml", KNOWN + entry)
    log = save(tmp_path / "a.log", azure_step("EMULATOR (pid 77) quit") + azure_step(gtest("A.B", NO_KERNEL)))

    result = integrate("triage", log, "--playbook", playbook, "--json", expect=1).json

    assert [failure["transient"] for failure in result["failures"]] == [True, False]
    known = result["groups"][-1]
    assert (known["title"], known["next_step"]) == ("The emulator did not start", "Ask the mobile team.")
    assert known["owner"] == "infrastructure"


def test_a_known_failure_can_stop_a_requeue(tmp_path):
    entry = 'pattern = "git.example"\nsample = "git.example"\nrequeue = false'
    known = load_playbook(str(save(tmp_path / "ours.toml", KNOWN + entry))).known_failures
    assert [failure.transient for failure in read(FAILED_TOOLS["git"][0], known=known)] == [False]


def test_a_pattern_that_would_backtrack_for_ever_just_does_not_match(tmp_path):
    entry = 'pattern = "(a+)+b$"\nregex = true\nsample = "aab"'
    known = load_playbook(str(save(tmp_path / "ours.toml", KNOWN + entry))).known_failures
    assert [failure.known for failure in read(gtest("A.C", "a" * 3000), known=known)] == [""]


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ('pattern = "pid \\\\d+"\nsample = "pid 3"', "does not match its sample (it is plain text"),
        ('pattern = "(?=a"\nregex = true\nsample = "a"', "not a regular expression"),
        ('pattern = "exit code 1"\nsample = "exit code 1"', "which any failure can print"),
        ('pattern = "a|"\nregex = true\nsample = "a"', "which any failure can print"),
        ('pattern = "emulator"', "sample' is missing"),
    ],
)
def test_a_known_failure_that_would_mislead_is_refused(tmp_path, entry, problem):
    playbook = save(tmp_path / "ours.toml", KNOWN + entry)
    assert problem in integrate("triage", save(tmp_path / "a.log", ""), "--playbook", playbook, expect=2).text


@pytest.mark.parametrize("playbook", ["onnxruntime", "onnx-mlir"])
def test_the_built_in_known_failures_catch_their_samples(playbook):
    known = load_playbook(playbook).known_failures
    assert known
    for entry in known:
        assert [failure.known for failure in read(azure_step(entry.sample), known=known)] == [entry.name]
