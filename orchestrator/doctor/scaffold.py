"""The first `pipelines.toml` of a checkout."""

import re
import tomllib
from pathlib import Path

from orchestrator.config import CONFIG_NAME
from orchestrator.errors import UsageError
from orchestrator.files import shipped_file
from orchestrator.git import Snapshot
from orchestrator.git.remote import Remote
from orchestrator.project import Project

_ENTRY = re.compile(r"^\[\[pipeline\]\]\n(?:.+\n)+", re.MULTILINE)
_REPOSITORY = re.compile(r'^repository = ".*"', re.MULTILINE)

_PLAIN = """\
# Which pipelines test the integration, and where the report goes. `integrate doctor` checks this file.
#
# Tokens never go in this file.
#   GitHub:       GITHUB_TOKEN, then GH_TOKEN, then the `gh` login.
#   Azure DevOps: AZURE_DEVOPS_EXT_PAT, then SYSTEM_ACCESSTOKEN, then the `az` login.

poll_seconds = 30
max_requeues = 2  # automatic re-queues per pipeline and commit, for transient failures only

# Without this table, the report is a Markdown file.
{github}

# A pipeline on this machine.
# [[pipeline]]
# name = "Unit tests"
# command = "make test"

# Pipelines on Azure DevOps, found by `id`, else by `yaml`, else by `name`.
# [azure]
# organization = "https://dev.azure.com/ORGANIZATION"
# project = "PROJECT"
#
# [[pipeline]]
# name = "Packaging"
"""


def draft_config(project: Project) -> str:
    """The shipped pipelines where the checkout has their files, and otherwise examples to fill in."""
    snapshot = Snapshot(project.repository, project.repository.head())
    remotes = (Remote(project.repository, name).hosted_name for name in ("upstream", project.config.remote))
    repository = next(filter(None, remotes), project.playbook.repository)
    shipped = shipped_file(CONFIG_NAME).read_text(encoding="utf-8")
    if tomllib.loads(shipped)["github"]["repository"] == project.playbook.repository:
        return _REPOSITORY.sub(lambda _: f'repository = "{repository}"', _fitted(shipped, snapshot), count=1)
    github = f'[github]\nrepository = "{repository or "OWNER/NAME"}"\n'
    if snapshot.glob(".github/workflows/*"):
        github += "actions = true  # the pull request's workflow runs are followed like pipelines\n"
    return _PLAIN.format(github=(github if repository else _commented(github)).rstrip())


def write_config(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise UsageError(
            f"{path} exists already.",
            "Check it with `integrate doctor`, or pass --config to write another file.",
        ) from None


def _fitted(shipped: str, snapshot: Snapshot) -> str:
    """Pipeline files come and go, so a checkout of another time discovers its own."""
    lacking: set[str] = set()

    def fit(match: re.Match[str]) -> str:
        (entry,) = tomllib.loads(match[0])["pipeline"]
        if snapshot.glob(f"**/{entry['yaml']}") and entry.get("after") not in lacking:
            return match[0]
        lacking.add(entry["name"])
        return f"# Not in this checkout:\n{_commented(match[0])}"

    fitted = _ENTRY.sub(fit, shipped)
    return fitted.replace("\n# discover = ", "\ndiscover = ") if lacking else fitted


def _commented(text: str) -> str:
    return "".join(f"# {line}" for line in text.splitlines(keepends=True))
