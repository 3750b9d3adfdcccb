"""One integration with the parts that outlive a poll, and how a later command finds it again."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property

from orchestrator.branch import release_of
from orchestrator.branch.merged import MergeState, PullRequest, Stage, merge_state, merge_state_without_branch
from orchestrator.branch.tips import known_releases
from orchestrator.errors import ServiceError, UsageError
from orchestrator.integration.connections import Connections
from orchestrator.integration.facts import Facts, facts_of
from orchestrator.integration.failures import Failures
from orchestrator.integration.preflight import Preflight
from orchestrator.integration.publisher import Publisher, as_pull_request
from orchestrator.integration.state import State, Store
from orchestrator.integration.sync import BranchSync
from orchestrator.pipelines.failure_reader import FailureReader
from orchestrator.pipelines.model import Revision
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.pipelines.poller import Poller
from orchestrator.pipelines.scheduler import Refusals
from orchestrator.project import Project
from orchestrator.services.github.model import Pull
from orchestrator.upstream.refs import is_hash, release_named, resolve


class Integration:
    def __init__(self, project: Project, release: str, issue: int | None = None) -> None:
        if issue and not project.config.github:
            raise UsageError(
                "--issue needs a [github] table in the config.", "Add one, or leave --issue out."
            )
        self.project = project
        self.branch = project.branch(release)
        self.store = Store(project.state_folder, release)
        self.connections = Connections(project, self.store.folder / "runs")
        self.sync = BranchSync(self.branch, self.connections.remote, project.config, self._find_pull)
        self.failures = Failures(
            self.store, project.playbook, lambda: self._facts.op_names if self._facts else ()
        )
        self.poller = Poller(project.repository.is_ancestor)
        self.refused = Refusals()
        self._issue = issue
        self._facts: Facts | None = None
        self._merge_fetched: int | None = None

    @cached_property
    def failure_reader(self) -> FailureReader:
        pushes, remote = self.project.config.pushes, self.connections.remote
        return FailureReader(
            self.failures.read, self.branch.base or (remote.default_branch() if pushes else None)
        )

    @cached_property
    def publisher(self) -> Publisher:
        config = self.project.config
        pushed_to = self.connections.remote.hosted_name or (config.github.repository if config.github else "")
        head = f"{pushed_to.partition('/')[0]}:{self.branch.name}"
        adopt = self._issue or (config.github.issue if config.github else None)
        return Publisher(
            self.store.report_file, self.connections.github, head, config.base, adopt, self._begun_at
        )

    @cached_property
    def preflight(self) -> Preflight:
        return Preflight(self.project, self.branch, self.store, lambda: self.publisher)

    def _begun_at(self) -> datetime | None:
        tip = self.branch.pushed_tip()
        commits = self.branch.commits(tip) if tip else []
        if not commits:
            return None
        return commits[0].written_at

    def _find_pull(self) -> Pull | None:
        return self.publisher.find_pull()

    def facts(self, commit: str) -> Facts:
        if self._facts is None or self._facts.commit != commit:
            self._facts = facts_of(self.project, self.branch, commit, self.store.folder)
        return self._facts

    def merge_state(
        self, tip: str | None, pull: PullRequest | None, *, was_started: bool = False
    ) -> MergeState:
        if pull and pull.state == "merged" and pull.number != self._merge_fetched:
            self.sync.fetch()  # it may have been merged since the last fetch
            self._merge_fetched = pull.number
        base = self.branch.base_tip(is_shared=self.project.config.pushes)
        if tip:
            return merge_state(self.project.state_of(self.branch, tip), base, pull)
        state = self.project.state_of(self.branch, base or self.project.repository.head())
        return merge_state_without_branch(state, pull, was_started=was_started)

    def merge_state_here(self) -> MergeState:
        """With this clone's unpushed commits. GitHub is asked only if the trees show a merge."""
        tip = self.branch.start().commit
        state = self.merge_state(tip, None)
        if state.stage is Stage.OPEN or (pull := self._find_pull()) is None:
            return state
        return self.merge_state(tip, as_pull_request(pull))

    def check(self) -> PipelineSet:
        """Finds a missing token, pipeline or issue before anything is changed."""
        pipelines = self.connections.check()
        self.publisher.check_adopted(self.branch.release)
        return pipelines

    def has_queued_on_azure(self) -> bool:
        """If so, somebody has seen the playbook's warning. A clone that knows no run asks the service."""
        if self.store.load().ledger.has_run_on_azure:
            return True
        azure, pushed = self.connections.azure, self.branch.pushed_tip()
        if not (azure and pushed and (pipelines := azure.pipelines(None))):
            return False
        try:
            runs = azure.list_runs(pipelines, Revision(self.branch.name, pushed))
        except ServiceError:
            return False  # the first poll will say what is wrong
        return any(not run.triggered for run in runs)

    @contextmanager
    def state(self) -> Iterator[State]:
        """Under the clone's lock, and saved whatever happens."""
        with self.project.locked():
            state = self.store.load()
            state.bind_to(self.project.config)
            try:
                yield state
            finally:
                self.store.save(state)


def resume(project: Project, ref: str | None, issue: int | None = None) -> Integration:
    """For a command that needs the services."""
    integration = find_integration(project, ref, issue)
    integration.check()
    return integration


def find_integration(project: Project, ref: str | None, issue: int | None = None) -> Integration:
    """The one that `--release` names, or that of the current branch."""
    integration = Integration(project, _release(project, ref), issue)
    with project.locked():
        integration.store.load()  # state from a later release is refused before anything changes
    return integration


def _release(project: Project, ref: str | None) -> str:
    if ref is not None:
        return release_of(ref) or (
            resolve(project.upstream, ref).release if is_hash(ref) else release_named(ref)
        )
    if branch := project.current_integration():
        return branch.release
    releases = ", ".join(known_releases(project.repository))
    raise UsageError(
        "The checkout is not on an integration branch.",
        f"Pass --release with one of: {releases}."
        if releases
        else "Start one with `integrate REF`, or pass --release REF.",
    )
