"""What git alone says of one commit of the integration. Any clone finds the same."""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from orchestrator import __version__
from orchestrator.branch import IntegrationBranch
from orchestrator.cache import Cache
from orchestrator.errors import UsageError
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
    saved_facts = Cache("facts", folder)
    settings = (project.config.model_dump_json(), project.playbook.model_dump_json())
    inputs = (__version__, commit, settings, remembered_runs())
    if saved := saved_facts.get(inputs):
        with suppress(ValueError, KeyError):  # a development version may have had other fields
            return _from_json(commit, saved)
    facts = _read(project, branch, commit)
    if not facts.unreadable:
        saved_facts.put(inputs, _to_json(facts))
    return facts


def _to_json(facts: Facts) -> bytes:
    summaries = {
        name: summary and summary.model_dump(mode="json") for name, summary in facts.summaries.items()
    }
    return json.dumps({"ref": facts.ref, "op_names": facts.op_names, **summaries}).encode()


def _from_json(commit: str, data: bytes) -> Facts:
    saved = json.loads(data)
    summaries = {
        name: saved[name] and step.summary_type.model_validate(saved[name])
        for name, step in all_steps().items()
    }
    return Facts(commit, saved["ref"], saved["op_names"], summaries)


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
