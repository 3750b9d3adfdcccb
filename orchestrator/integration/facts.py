"""What git alone says of one commit of the integration. Any clone finds the same."""

import hashlib
import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from orchestrator import __version__
from orchestrator.branch import IntegrationBranch
from orchestrator.errors import UsageError
from orchestrator.files import write_atomically
from orchestrator.generate.running import remembered_runs
from orchestrator.git import Snapshot
from orchestrator.project import Project
from orchestrator.steps.protocol import Context, all_steps
from orchestrator.steps.summary import Summary, reconciled
from orchestrator.upstream.schemas import read_schemas

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Facts:
    commit: str
    ref: str
    op_names: list[str]
    summaries: Mapping[str, Summary | None]
    """By step."""
    unreadable: str = ""

    @property
    def blocked_reason(self) -> str | None:
        return next(filter(None, (it.blocked_reason for it in self.summaries.values() if it)), None)


def facts_of(project: Project, branch: IntegrationBranch, commit: str, folder: Path) -> Facts:
    """Cached in `folder`, so that `status` is quick and needs no onnx."""
    settings = f"{project.config.model_dump_json()} {project.playbook.model_dump_json()}"
    inputs = f"{__version__} {commit} {settings} {remembered_runs()}"
    cached = folder / "facts" / f"{hashlib.sha256(inputs.encode()).hexdigest()[:16]}.json"
    with suppress(OSError, ValueError, KeyError):
        saved = json.loads(cached.read_bytes())
        summaries = {
            name: saved[name] and step.summary_type.model_validate(saved[name])
            for name, step in all_steps().items()
        }
        return Facts(commit, saved["ref"], saved["op_names"], summaries)
    facts = _read(project, branch, commit)
    if not facts.unreadable:
        for outdated in cached.parent.glob("*.json"):
            with suppress(OSError):  # another program may hold it
                outdated.unlink()
        dumps = {name: it and it.model_dump(mode="json") for name, it in facts.summaries.items()}
        write_atomically(cached, json.dumps({"ref": facts.ref, "op_names": facts.op_names, **dumps}).encode())
    return facts


def _read(project: Project, branch: IntegrationBranch, commit: str) -> Facts:
    """A person's commit is tested even if a step cannot read it. The tool's last commit then stands in."""

    @cache
    def at(id_: str) -> tuple[Context, Snapshot]:
        state = project.state_of(branch, id_)
        return Context.at(project, state), state.tip

    summaries: dict[str, Summary | None] = {}
    read_at: dict[str, str] = {}
    warning = ""
    for name, step in all_steps().items():
        try:
            summaries[name], read_at[name] = step.summarise(*at(commit)), commit
        except UsageError as error:
            last = next((it.id for it in reversed(branch.tool_commits(commit))), commit)
            if last == commit:
                raise
            summary, read_at[name] = step.summarise(*at(last)), last
            warning = f"{commit[:10]} cannot be read, so `{name}` is given as of {last[:10]}."
            log.warning("%s %s", warning, error.cause)
            warnings = (f"{warning} `integrate status` says why.", *(summary.warnings if summary else ()))
            summaries[name] = summary and summary.model_copy(update={"warnings": warnings})
    summaries |= reconciled({name: summary for name, summary in summaries.items() if summary})
    onnx = at(read_at["ops"])[0].new
    op_names = sorted({schema.name for schema in read_schemas(project.upstream, onnx.commit)})
    return Facts(commit, at(read_at["bump"])[0].new.ref, op_names, summaries, warning)
