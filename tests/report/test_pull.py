import pytest

from orchestrator.errors import CredentialError
from orchestrator.services.retry import RefusedError
from tests.fakes.github_shapes import error, invalid
from tests.fakes.server import Fault, Reply
from tests.report.samples import BRANCH, HEAD


def test_one_draft_is_opened_against_the_default_branch(github, team):
    github.settings["default_branch"] = "master"
    first = team.open_pull()
    assert team.open_pull("tom").number == team.open_pull(known=first.number).number == first.number
    (pull,) = github.pulls
    assert (pull.title, pull.head, pull.base, pull.draft) == ("Integrate ONNX 1.12.0", HEAD, "master", True)
    assert len(github.writes) == 1


@pytest.mark.parametrize(
    "fault", [Fault(), Fault(after_effect=True), Fault(Reply(status=502), after_effect=True), Fault(cut=True)]
)
def test_a_lost_reply_opens_no_second_pull_request(github, team, fault):
    github.fail("create_pull", fault)
    assert team.open_pull().number == 1
    assert len(github.pulls) == 1


def test_a_pull_request_that_a_colleague_opened_first_is_used(github, team):
    def colleague(request):
        if request.kind == "create_pull":
            github.add_issue(author="tom", head=HEAD, base="main")

    github.faults = colleague
    assert team.open_pull().number == 1
    assert len(github.pulls) == 1


@pytest.mark.parametrize("state", ["closed", "merged"])
def test_a_closed_or_merged_pull_request_is_not_opened_again(github, team, state):
    github.close(team.open_pull().number, merged=state == "merged")
    assert team.open_pull("tom").outcome == team.open_pull(known=1).outcome == state
    assert len(github.writes) == 1


def test_a_pull_request_that_a_person_opened_in_its_place_is_used(github, team):
    github.close(team.open_pull().number)
    replacement = github.add_issue(author="tom", head=HEAD, base="next")
    assert team.open_pull(known=1).number == replacement.number


def test_other_heads_are_not_taken_for_ours_even_if_the_filter_is_ignored(github, team):
    stranger = github.add_issue(head=f"mallory:{BRANCH}", base="main")
    listed = [{"number": 1, "head": {"label": stranger.head, "ref": BRANCH}}]
    github.fail("list_pulls", Fault(Reply(listed)))
    assert team.open_pull(head=f"maria:{BRANCH}", known=stranger.number).number == 2
    assert github.pulls[1].head == f"maria:{BRANCH}"


def test_without_drafts_the_title_says_it(github, team):
    github.allows_drafts = False
    team.open_pull()
    assert [pull.title for pull in github.pulls] == ["[Draft] Integrate ONNX 1.12.0"]


@pytest.mark.parametrize(
    ("refusal", "kind", "words"),
    [
        (invalid(message="No commits between main and it"), RefusedError, "No commits between"),
        (error(403, "Resource not accessible by integration"), CredentialError, "pull-requests: write"),
        (error(403, "GitHub Actions is not permitted to create pull requests."), CredentialError, "settings"),
    ],
)
def test_a_refusal_says_why(github, team, refusal, kind, words):
    github.fail("create_pull", Fault(refusal))
    with pytest.raises(kind, match=words):
        team.open_pull()


@pytest.mark.parametrize(("forks", "maintainers_may_edit"), [(("team",), True), ((), False)])
@pytest.mark.parametrize("has_drafts", [True, False])
def test_from_a_fork_maintainers_may_edit_if_the_token_can_grant_that(
    github, team, forks, maintainers_may_edit, has_drafts
):
    github.accounts["maria"].forks, github.allows_drafts = forks, has_drafts

    team.open_pull(head=f"team:{BRANCH}")

    assert [(it.maintainer_can_modify, it.draft) for it in github.pulls] == [
        (maintainers_may_edit, has_drafts)
    ]
