"""The first `pipelines.toml` of a checkout."""

import json
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

from orchestrator.config import CONFIG_NAME
from orchestrator.doctor.packaging import FoundPipeline, packaging_pipelines
from orchestrator.errors import UsageError
from orchestrator.files import shipped_file
from orchestrator.git import Snapshot
from orchestrator.git.remote import Remote
from orchestrator.pipelines.azure.selection import DEFAULT_ALIAS
from orchestrator.project import Project
from orchestrator.redaction import printable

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
    """The checkout's packaging pipelines, or examples to fill in."""
    snapshot = Snapshot(project.repository, project.repository.head())
    pipelines = sorted(packaging_pipelines(project), key=lambda pipeline: bool(pipeline.left_out))
    files = [pipeline.file for pipeline in pipelines]
    entries = "".join(f"\n{_entry(pipeline, files)}" for pipeline in pipelines)
    remotes = (Remote(project.repository, name).hosted_name for name in ("upstream", project.config.remote))
    repository = next(filter(None, remotes), project.playbook.repository)
    shipped = shipped_file(CONFIG_NAME).read_text(encoding="utf-8")
    if tomllib.loads(shipped)["github"]["repository"] == project.playbook.repository:
        settings = shipped.partition("\n[[pipeline]]")[0]
        return _REPOSITORY.sub(lambda _: f'repository = "{repository}"', settings, count=1) + entries
    github = f'[github]\nrepository = "{repository or "OWNER/NAME"}"\n'
    if snapshot.glob(".github/workflows/*"):
        github += "actions = true  # the pull request's workflow runs are followed like pipelines\n"
    return _PLAIN.format(github=(github if repository else _commented(github)).rstrip()) + _commented(entries)


def write_config(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise UsageError(
            f"{path} exists already.",
            "Check it with `integrate doctor`, or pass --config to write another file.",
        ) from None


def _entry(pipeline: FoundPipeline, files: Sequence[str]) -> str:
    if pipeline.left_out:
        return _comment(f"{pipeline.file} is left out: {pipeline.left_out}.")
    file = pipeline.file if files.count(pipeline.file) == 1 else pipeline.path
    text = f"[[pipeline]]\nname = {_quoted(pipeline.name)}\nyaml = {_quoted(file)}\n"
    if pipeline.producer:
        text += f"after = {_quoted(pipeline.producer.name)}\n"
        if (alias := pipeline.resources[0].alias) != DEFAULT_ALIAS:
            text += f"resource = {_quoted(alias)}\n"
    elif pipeline.is_consumer:
        text += _comment(f"It waits for '{pipeline.resources[0].source}', which must be in this file too.")
    if jobs := pipeline.node_test_jobs:
        text += "node_tests = true\n"
        if not all("test" in job.lower() for job in jobs):  # the default finds those
            text += f"node_test_jobs = [{', '.join(map(_quoted, jobs))}]\n"
    if pipeline.gate:
        text += "gate = true\n"
    return text


def _quoted(text: str) -> str:
    return json.dumps(printable(text), ensure_ascii=False)  # JSON's strings are TOML's too


def _comment(text: str) -> str:
    return f"# {' '.join(printable(text).split())}\n"


def _commented(text: str) -> str:
    return "".join(f"# {line}".rstrip() + "\n" for line in text.splitlines())
