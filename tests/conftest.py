import gc
import os
import signal
import site
import sys
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.processes import end_processes_in

# What it takes to start Python and git. Any other variable of the caller could change a test's result.
_KEPT_VARIABLES = {
    *("PATH", "TMPDIR", "TEMP", "TMP"),
    *("PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"),
    *("COMSPEC", "OS", "PATHEXT", "PROCESSOR_ARCHITECTURE", "SYSTEMDRIVE", "SYSTEMROOT", "WINDIR"),
    *("PROGRAMDATA", "PROGRAMFILES", "USERNAME"),
    # And a compiler.
    *("CXX", "INCLUDE", "LIB", "LIBPATH", "PROGRAMFILES(X86)", "SDKROOT"),
}
_TEST_TOOL_PREFIXES = ("PYTEST_", "COVERAGE_", "WINE")
_QUICK_PIP = [sys.executable, "-P", str(Path(__file__).parent / "support" / "quick_pip.py")]

# Packages from `pip install --user` must still be found once the home folder is another.
os.environ["PYTHONUSERBASE"] = site.getuserbase()
# This cannot wait for a fixture: libraries such as typer read variables when a test module imports them.
for _name in list(os.environ):
    if _name not in _KEPT_VARIABLES and not _name.startswith(_TEST_TOOL_PREFIXES):
        del os.environ[_name]
# numpy's pool of threads costs more to start than it saves on samples this small.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

# A shell starts a background job with Ctrl-C ignored, and a test that presses it would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)

# As in the command's `main`: searching the imported modules for garbage is slow, and finds none.
gc.set_threshold(200_000, 50, 100)

# Upkeep after each commit, fetch and push is one more process, and of no use to a short-lived repository.
_GIT_CONFIG = """\
[user]
name = Release Manager
email = release@example.com
[core]
fsync = none
[gc]
auto = 0
[maintenance]
auto = false
[receive]
autogc = false
[pack]
threads = 1
"""

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that asks for no folder, itself or through a fixture, has no repository and is quick.

    The fixtures below serve every test, so they ask for their folders only when they run.
    """
    for item in items:
        if "tmp_path_factory" not in item.fixturenames:
            item.add_marker("quick")


@pytest.fixture(autouse=True, scope="session")
def _own_environment(request):
    """No test sees the user's tokens, logins, git settings or caches."""
    # Only now that the variables are gone.
    from msrest.universal_http.requests import ClientRetryPolicy
    from typer.main import get_command

    home = request.getfixturevalue("tmp_path_factory").mktemp("home")
    git_config = home / "gitconfig"
    git_config.write_text(_GIT_CONFIG, encoding="utf-8")
    # git's own template would put a dozen sample hooks into each new repository.
    git_template = home / "git-template"
    for folder in ("hooks", "info"):
        (git_template / folder).mkdir(parents=True)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
            patch.setenv(name, str(home))
        patch.setenv("GIT_CONFIG_GLOBAL", str(git_config))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("GIT_TEMPLATE_DIR", str(git_template))
        patch.setenv("GIT_ALLOW_PROTOCOL", "file")
        patch.setenv("AZURE_CONFIG_DIR", str(home / "azure"))
        patch.setenv("AZURE_DEVOPS_CACHE_DIR", str(home / "azure-devops"))
        patch.setenv("GH_CONFIG_DIR", str(home / "gh"))
        patch.setenv("INTEGRATE_CACHE_DIR", str(home / "cache"))
        patch.setenv("INTEGRATE_RETRY_SECONDS", "0.001")
        patch.setenv("NO_PROXY", "127.0.0.1,localhost")
        patch.setenv("PIP_NO_INDEX", "1")
        patch.setenv("UV_OFFLINE", "1")
        patch.setattr("orchestrator.upstream.cases.installing._installer", lambda _: _QUICK_PIP)
        patch.setenv("COLUMNS", "80")
        # With its output piped on Windows, rich takes a column off the width.
        patch.setattr("rich.console.detect_legacy_windows", lambda: False)
        # typer's runner would build the parser of every command anew for each call.
        patch.setattr("typer.testing._get_command", cache(get_command))
        # Each new Azure client looks up a thousand numbers in this list. A set gives the same answers.
        patch.setattr(ClientRetryPolicy, "safe_codes", frozenset(ClientRetryPolicy.safe_codes))
        yield


@pytest.fixture(autouse=True, scope="session")
def _no_process_left_behind(request, _own_environment):
    """Looking after each test would be slow. A command line names the folder of its test."""
    folder = request.getfixturevalue("tmp_path_factory").getbasetemp()
    yield
    left = end_processes_in(folder, patience_seconds=5)
    assert not left, f"tests left these processes running: {left}"


@pytest.fixture(autouse=True, scope="session")
def _without_preflight():
    """The samples of onnx cannot be built, and finding that out is slow. tests/preflight turns it on."""
    from orchestrator.config import Config

    Config.model_fields["preflight"].default = False
    Config.model_rebuild(force=True)


@pytest.fixture(autouse=True)
def _own_working_folder(request, monkeypatch):
    monkeypatch.chdir(request.getfixturevalue("tmp_path"))


@pytest.fixture(autouse=True)
def _own_secrets(monkeypatch):
    """A token that one test used must not be masked in the text of another."""
    monkeypatch.setattr("orchestrator.redaction._registered", set())
