import subprocess
import sys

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
