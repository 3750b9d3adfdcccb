"""People who run the tool against the fake, each time from a fresh clone unless told what it remembers."""

from dataclasses import dataclass

import pytest

from orchestrator.report.issue import TrackingIssue
from orchestrator.report.pull import find_pull, open_pull
from orchestrator.services.github.client import GitHubClient
from tests.fakes.github import FakeGitHub
from tests.report.samples import HEAD, RELEASE, report


@dataclass
class Team:
    github: FakeGitHub
    monkeypatch: pytest.MonkeyPatch

    def client(self, login="maria"):
        self.monkeypatch.setenv("GITHUB_TOKEN", self.github.token(login))
        client = GitHubClient(self.github.config())
        assert client.default_branch  # reads the token while it is this person's
        return client

    def tracker(self, login="maria", **options):
        return TrackingIssue(self.client(login), RELEASE, **options)

    def open_pull(self, login="maria", head=HEAD, known=None):
        client = self.client(login)
        return find_pull(client, head, known) or open_pull(client, report(), head, client.default_branch)

    def run(self, facts=None, login="maria", head=HEAD, **options):
        """As the main job does: the pull request, then the issue."""
        facts = (facts or report()).model_copy(update={"pull_url": self.open_pull(login, head).html_url})
        return self.tracker(login, head=head, **options).publish(facts)
