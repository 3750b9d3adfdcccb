import os
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator import __version__
from tests.support.cli import integrate

HEAVY = {"onnx", "onnxruntime", "numpy", "git", "github", "azure", "pydantic", "requests", "tenacity", "rich"}


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8", check=False)


def test_version():
    assert integrate("--version", expect=0).stdout == f"integrate {__version__}\n"


def test_help_loads_no_heavy_library():
    loaded = python(
        "import sys, atexit; from orchestrator.cli.app import main; sys.argv[1:] = ['--help']\n"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main()"
    )

    assert "testdata" in loaded.stdout
    assert not HEAVY & set(loaded.stderr.split())


def test_commands_are_completed(monkeypatch):
    for name, value in {
        "_INTEGRATE_COMPLETE": "complete_bash",
        "COMP_WORDS": "integrate re",
        "COMP_CWORD": "1",
    }.items():
        monkeypatch.setenv(name, value)

    assert python("from orchestrator.cli.app import main; main()").stdout.split() == [
        "refresh",
        "requeue",
        "report",
    ]


def test_an_option_before_the_command_is_explained():
    assert "Options go after the command" in integrate("--json", "status", expect=2).stderr


def test_without_onnxruntime_the_demo_names_the_extra():
    done = python(
        "import sys; sys.modules['onnxruntime'] = None; sys.argv[1:] = ['demo']\n"
        "from orchestrator.cli.app import main; main()"
    )

    assert done.returncode == 2
    assert "[onnxruntime]" in done.stderr


def test_a_locale_that_cannot_spell_a_path_is_named():
    done = python(
        "import sys, orchestrator.project as project; sys.argv[1:] = ['check']\n"
        "sys.getfilesystemencoding = lambda: 'ascii'\n"
        "project.Repository.containing = lambda _: 'caf\\xe9'.encode('ascii')\n"
        "from orchestrator.cli.app import main; main()"
    )

    assert done.returncode == 2
    assert done.stderr.splitlines()[0] == r"error: This locale's encoding, ascii, cannot spell '\xe9'."


def test_a_bug_is_one_redacted_message_and_not_the_exit_code_of_a_failed_pipeline(monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "opensesame")

    done = python(
        "import sys, orchestrator.project as project; sys.argv[1:] = ['check']\n"
        "project.Repository.containing = lambda _: {}['opensesame']\n"
        "from orchestrator.cli.app import main; main()"
    )

    assert done.returncode == 3
    assert done.stderr.splitlines()[0] == "error: integrate has a bug (KeyError: '***')."


def crash(error="KeyError('opensesame')"):
    return python(
        "import sys, orchestrator.project as project\n"
        "sys.argv[1:] = ['check', '--upstream', 'https://me:hunter22@127.0.0.1/onnx']\n"
        f"def faulty(_): raise {error}\n"
        "project.Repository.containing = faulty\n"
        "from orchestrator.cli.app import main; main()"
    )


@pytest.mark.parametrize("error", ["KeyError", "EOFError"])
def test_a_bug_names_a_crash_log_without_secrets(monkeypatch, error):
    monkeypatch.setenv("GH_TOKEN", "opensesame")

    done = crash(f"{error}('opensesame')")

    assert done.returncode == 3
    log = Path(done.stderr.splitlines()[-1].partition("file: ")[2]).read_text(encoding="utf-8")
    for fact in (f"integrate {__version__}", "Python 3.", "git version", "typer ", "in faulty", "--upstream"):
        assert fact in log
    assert "opensesame" not in log
    assert "hunter22" not in log


def test_a_crash_log_that_cannot_be_written_is_printed(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("INTEGRATE_CACHE_DIR", str(tmp_path / "file"))
    monkeypatch.setenv("GH_TOKEN", "opensesame")

    done = crash()

    assert done.returncode == 3
    assert "in faulty" in done.stderr
    assert "opensesame" not in done.stderr


def spawn(*arguments, **streams):
    return subprocess.run([sys.executable, "-m", "orchestrator", *arguments], check=False, **streams)


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "good.log").write_text("all is well\n", encoding="utf-8")
    (tmp_path / "构建.log").write_text("a.cc:1:5: error: 'x' was not declared\n", encoding="utf-8")


@pytest.mark.usefixtures("logs")
@pytest.mark.parametrize(
    ("arguments", "code"),
    [(["--help"], 0), (["triage", "good.log"], 0), (["triage", "构建.log"], 1)],
)
def test_a_closed_pipe_is_silent_and_keeps_the_exit_code(closed_pipe, arguments, code):
    done = spawn(*arguments, stdout=closed_pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (code, b"")


def test_an_error_keeps_its_exit_code_with_both_streams_closed(closed_pipe):
    assert spawn("triage", "no.log", "--json", stdout=closed_pipe, stderr=closed_pipe).returncode == 2


@pytest.mark.usefixtures("logs")
@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_output_that_does_not_fit_on_the_disk_is_an_error():
    with Path("/dev/full").open("wb") as full:
        assert spawn("triage", "good.log", "--json", stdout=full, stderr=subprocess.PIPE).returncode == 2


def test_piped_output_is_utf_8_whatever_the_code_page(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "构建.log" in spawn("triage", "构建.log", capture_output=True).stderr.decode()


def test_what_was_printed_before_the_command_comes_first():
    done = python(
        "import sys; sys.argv[1:] = ['--version']; print('first')\n"
        "from orchestrator.cli.app import main; main()"
    )
    assert done.stdout.split()[:2] == ["first", "integrate"]


def test_the_null_device_is_no_terminal():
    code = "from orchestrator.terminal import has_terminal; print(has_terminal())"
    assert subprocess.check_output([sys.executable, "-c", code], stdin=subprocess.DEVNULL).strip() == b"False"


@pytest.mark.usefixtures("logs")
def test_text_reaches_the_command_as_typed():
    words = ["*.log", "~2 weeks", "%PATH%", "$PATH", "~"]
    code = (
        "import orchestrator.cli.app as cli\n"
        "def echo(session, words: list[str]): print(*words, sep='\\n'); return cli.run.Result()\n"
        "cli.add_command(cli.app, echo); cli.main()"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, "echo", *words], encoding="utf-8")
    assert printed.splitlines() == words
