"""What git alone says of one commit of the integration. Any clone finds the same."""

import json
import logging
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import SerializeAsAny, field_validator

from orchestrator.branch import IntegrationBranch
from orchestrator.branch.commits import BUMP
from orchestrator.cache import Cache, digest_of_the_tool
from orchestrator.conformance.installed import runtime_files
from orchestrator.decide.history import Acceptance, acceptances_in
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.project import Project
from orchestrator.runtime.providers import provider_names
from orchestrator.steps.protocol import Context, all_steps
from orchestrator.steps.summary import Summary, reconciled, work_of
from orchestrator.steps.work import Kind
from orchestrator.upstream.cases.builds import builds_version, retry_period
from orchestrator.upstream.cases.interpreter import Interpreter
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.schemas import read_schemas
from orchestrator.values import Value

log = logging.getLogger(__name__)


class Facts(Value):
    commit: str
    ref: str
    old: OnnxCommit
    new: OnnxCommit
    op_names: list[str]
    providers: list[str]
    summaries: dict[str, SerializeAsAny[Summary]]
    """By step."""
    unreadable: str = ""
    accepted: tuple[Acceptance, ...]
    same_files: tuple[str, ...]
    """The earlier commits whose runs count for this one."""
    mechanical: tuple[str, ...]
    """The commits that hold only the tool's work."""

    @field_validator("summaries", mode="before")
    @classmethod
    def _as_each_steps_type(cls, saved: dict[str, Any]) -> dict[str, Summary]:
        return {name: all_steps()[name].summary_type.model_validate(fields) for name, fields in saved.items()}

    @property
    def blocked_reason(self) -> str | None:
        return work_of(self.summaries).blocked_reason


def facts_of(project: Project, branch: IntegrationBranch, commit: str, folder: Path) -> Facts:
    """Cached in `folder`, so that `status` is quick and needs no onnx."""
    saved_facts = Cache("facts", folder)
    settings = (project.config.model_dump_json(), project.playbook.model_dump_json())

    def inputs(*, lacks_tests: bool) -> object:
        """Facts that were read without onnx's node tests hold only until pip is worth another try."""
        retry = retry_period() if lacks_tests else None
        of_the_steps = [step.local_inputs() for step in all_steps().values()]
        on_this_machine = (of_the_steps, builds_version(), runtime_files(Interpreter()), retry)
        return digest_of_the_tool(), commit, settings, on_this_machine

    if saved := saved_facts.get(inputs(lacks_tests=False)) or saved_facts.get(inputs(lacks_tests=True)):
        with suppress(ValueError, KeyError):  # an entry that does not load counts as absent
            return Facts.model_validate(json.loads(saved))
    facts = _read(project, branch, commit)
    if not facts.unreadable:
        lacks_tests = work_of(facts.summaries).has(Kind.MISSING_NODE_TESTS)
        saved_facts.put(inputs(lacks_tests=lacks_tests), json.dumps(facts.model_dump(mode="json")).encode())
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
    own = branch.untouched_commits(commit)
    for name, step in all_steps().items():
        try:
            summaries[name], read_at[name] = step.summarise(*at(commit)), commit
        except UsageError as error:
            # An amended commit may be the only one, as after a rebase with conflicts.
            stand_ins = own or branch.tool_commits(commit)
            last = stand_ins[-1].id if stand_ins else commit
            if last == commit:
                raise
            summary, read_at[name] = step.summarise(*at(last)), last
            warning = f"{commit[:10]} cannot be read, so `{name}` is given as of {last[:10]}."
            log.warning("%s %s", warning, error.cause)
            warnings = (f"{warning} `integrate status` says why.", *(summary.warnings if summary else ()))
            summaries[name] = summary and summary.model_copy(update={"warnings": warnings})
    context, tree = at(read_at[BUMP])
    branch_state = project.state_of(branch, commit)
    return Facts(
        commit=commit,
        accepted=tuple(acceptances_in(branch_state.commits, branch.release)),
        same_files=tuple(branch_state.with_the_same_files()),
        mechanical=tuple(written.id for written in own if written.reads_as_mechanical),
        ref=context.new.ref,
        old=context.old,
        new=context.new.bare,
        op_names=_op_names(project, context.new),
        providers=provider_names(project.playbook, tree),
        summaries=reconciled({name: summary for name, summary in summaries.items() if summary}),
        unreadable=warning,
    )


def _op_names(project: Project, onnx: OnnxCommit) -> list[str]:
    with suppress(UsageError):  # which the ops step reports
        return sorted({schema.name for schema in read_schemas(project.upstream, onnx.commit)})
    return []
