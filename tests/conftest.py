import os

import pytest
from hypothesis import HealthCheck, settings

from orchestrator.redaction import TOKEN_VARIABLES

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _own_environment(tmp_path_factory):
    """No test sees the user's tokens, logins, git settings or caches."""
    home = tmp_path_factory.mktemp("home")
    git_config = home / "gitconfig"
    git_config.write_text(
        "[user]\nname = Release Manager\nemail = release@example.com\n[gc]\nauto = 0\n[core]\nfsync = none\n",
        encoding="utf-8",
    )
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if (
                name in TOKEN_VARIABLES
                or name.startswith(("GIT_", "GITHUB_", "INTEGRATE_"))
                or name == "FORCE_COLOR"
            ):
                patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", str(git_config))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("GIT_ALLOW_PROTOCOL", "file")
        patch.setenv("AZURE_CONFIG_DIR", str(home / "azure"))
        patch.setenv("AZURE_DEVOPS_CACHE_DIR", str(home / "azure-devops"))
        patch.setenv("GH_CONFIG_DIR", str(home / "gh"))
        patch.setenv("INTEGRATE_CACHE_DIR", str(home / "cache"))
        patch.setenv("INTEGRATE_RETRY_SECONDS", "0.001")
        patch.setenv("NO_PROXY", "127.0.0.1,localhost")
        patch.setenv("COLUMNS", "80")
        # With its output piped on Windows, rich takes a column off the width.
        patch.setattr("rich.console.detect_legacy_windows", lambda: False)
        yield


@pytest.fixture(autouse=True)
def _own_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
