"""A proxy or a GitHub-like server may lack the optional calls and fields. The outcome is the same."""

import pytest

from tests.fakes.github import FakeGitHub
from tests.fakes.github_shapes import error
from tests.fakes.server import Reply
from tests.report.samples import report
from tests.report.team import Team

OPTIONAL_CALLS = ("get_user", "get_permission", "search_issues", "get_comment", "get_pull", "update_pull")


class LesserGitHub(FakeGitHub):
    """Lists oldest first whatever is asked, ignores filters, and sends no `Link` and no addresses."""

    status = 404
    lacks = ("html_url", "author_association")

    def refusal(self, request):
        return error(self.status, "No") if request.kind in OPTIONAL_CALLS else super().refusal(request)

    def page(self, request, items, show, key=None):
        return Reply(super().page(request, items, show, key).body)

    def _select(self, request, items):
        return self.pulls if request.kind == "list_pulls" else list(self.items.values())

    def _show_post(self, post, url):
        return {key: None if key in self.lacks else it for key, it in super()._show_post(post, url).items()}


@pytest.fixture(params=[404, 501])
def github(request):
    with LesserGitHub() as fake:
        fake.status = request.param
        yield fake


@pytest.fixture
def body(monkeypatch):
    """Of a tracking issue, from elsewhere."""
    with FakeGitHub() as elsewhere:
        Team(elsewhere, monkeypatch).run()
        return elsewhere.issue.body


def test_colleagues_share_one_issue_between_an_outsiders_copies(github, team, body):
    before = github.add_issue(body=body)
    github.add_noise(150)
    made = team.run()
    after = github.add_issue(body=body)
    assert team.run(login="tom") == team.run(known=made) == made
    assert made.url == f"{github.url}/microsoft/onnxruntime/issues/{made.issue}"
    assert [request.kind for request in github.writes].count("create_issue") == 1
    assert len(github.items[made.issue].comments) == 1
    assert [(it.body, it.state, it.comments) for it in (before, after)] == [(body, "open", [])] * 2


def test_a_teammates_issue_from_long_before_the_pull_request_is_used(github, team, body):
    github.lacks = ()
    github.add_noise(150)
    theirs = github.add_issue(body=body, author="tom")
    github.add_noise(600)
    assert team.run().issue == theirs.number


def test_the_comment_in_an_adopted_issue_is_kept_up_to_date(github, team):
    theirs = github.add_issue()
    team.run(report("running"), adopt=1)
    team.run(report("green"), adopt=1, login="tom")
    assert ["2 pipelines passed" in comment.body for comment in theirs.comments] == [True, False]
