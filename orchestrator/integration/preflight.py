"""Preflight within an integration: the results that any clone has found, and building what none has."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from orchestrator.branch import IntegrationBranch
from orchestrator.errors import OutageError, UsageError
from orchestrator.integration.facts import Facts
from orchestrator.integration.publisher import Publisher
from orchestrator.integration.state import State, Store
from orchestrator.preflight.checking import cached, run_builds
from orchestrator.preflight.results import Check, merged
from orchestrator.preflight.step import subject_of
from orchestrator.preflight.subject import Subject
from orchestrator.preflight.summary import STEP, Build, PreflightSummary, preflight_in
from orchestrator.project import Project
from orchestrator.steps.protocol import Context

log = logging.getLogger(__name__)

_MOST_KEPT = 60


@dataclass
class Preflight:
    project: Project
    branch: IntegrationBranch
    store: Store
    publisher: Callable[[], Publisher]
    agreed_to: str | None = None
    """The onnx commit whose code the user has agreed to run."""
    _looked_up: set[Build] = field(default_factory=set)
    _tried: set[str] = field(default_factory=set)

    def known_here(self, summary: PreflightSummary, state: State) -> PreflightSummary:
        """With the results that this clone has. It asks no service."""
        return summary.knowing([*state.preflight, *cached(summary)])

    def known_anywhere(self, summary: PreflightSummary, state: State) -> PreflightSummary:
        """Another clone may publish a failure at any time. Without a result here, an outage stops it."""
        summary = self.known_here(summary, state)
        afresh = not self._looked_up.issuperset(summary.builds)
        try:
            published = self.publisher().read_preflight(state, self.branch.release, afresh=afresh)
        except OutageError as error:
            if summary.unseen:
                raise
            log.debug("Other clones' results of preflight are not known. %s", error.cause)
        else:
            self._looked_up.update(summary.builds)
            summary = summary.knowing(published)
        _keep(state, summary.results)
        return summary

    def with_results(self, facts: Facts, state: State) -> Facts:
        summary = preflight_in(facts.summaries)
        if summary is None:
            return facts
        summaries = {**facts.summaries, STEP: self.known_anywhere(summary, state)}
        return facts.model_copy(update={"summaries": summaries})

    def is_due(self, facts: Facts) -> bool:
        """Whether the commit has a build that no clone has tried. `facts` are from `with_results`."""
        summary = preflight_in(facts.summaries)
        return bool(summary and summary.unseen) and facts.commit not in self._tried

    def run_what_is_due(self, facts: Facts) -> None:
        self._tried.add(facts.commit)
        try:
            subject = self.subject_at(facts.commit)
        except UsageError as error:  # a person's commit is tested even if a step cannot read it
            log.warning("Preflight is left out. %s", error.cause)
            return
        known = preflight_in(facts.summaries)
        summary = subject.summary().knowing(known.results if known else ())
        self.run(subject, summary, summary.unseen)

    def subject_at(self, commit: str) -> Subject:
        state = self.project.state_of(self.branch, commit)
        return subject_of(Context.at(self.project, state), state.tip)

    def run(
        self, subject: Subject, summary: PreflightSummary, builds: Sequence[Build], *, afresh: bool = False
    ) -> PreflightSummary:
        """Call it without the clone's lock, so that other commands work while it builds."""
        asked = self.agreed_to == summary.onnx_commit
        for check in run_builds(subject, summary, builds, asked=asked, afresh=afresh):
            log.info("Preflight: %s %s", check.name, check.status)
            summary = summary.knowing([check])
            with self.project.locked():
                state = self.store.load()
                _keep(state, [check])
                self.store.save(state)
        return summary


def _keep(state: State, results: Iterable[Check]) -> None:
    state.preflight = tuple(merged(results, state.preflight)[:_MOST_KEPT])
