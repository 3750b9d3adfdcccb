"""One issue, whoever runs the tool and whatever they remember."""

import contextlib
import random
from datetime import UTC, datetime, timedelta

import pytest

from orchestrator.errors import OutageError, UsageError
from orchestrator.report.issue import Location, TrackingIssue
from tests.fakes.github_shapes import ACTIONS_BOT, error
from tests.fakes.server import Fault, Reply
from tests.report.samples import BRANCH, HEAD, report

LOST_REPLIES = [Fault(after_effect=True), Fault(Reply(status=502), after_effect=True), Fault(cut=True)]


def open_issues(github):
    return [issue for issue in github.issues if issue.state == "open"]


@pytest.mark.parametrize("author", ["maria", "priya", ACTIONS_BOT])
@pytest.mark.parametrize("colleague", ["tom", ACTIONS_BOT])
@pytest.mark.parametrize("with_pull", [True, False])
def test_a_colleague_finds_the_issue_and_writes_nothing(github, team, author, colleague, with_pull):
    def run(login):
        return team.run(login=login) if with_pull else team.tracker(login).publish(report())

    made = run(author)
    writes = len(github.writes)
    assert team.tracker(colleague).find() == run(colleague) == made
    assert len(github.writes) == writes


def test_finding_only_reads(github, team):
    assert team.tracker().find() is None
    assert github.writes == []


@pytest.mark.parametrize("release", ["1.12.01", "1.12", "pull-3855", "a--b/c d"])
def test_each_release_has_its_own_issue(github, team, release):
    team.run()
    tracker = TrackingIssue(team.client(), release)
    assert tracker.find() is None
    assert tracker.publish(report(release=release)) == TrackingIssue(team.client(), release).find()


def test_an_outsiders_marker_is_ignored(github, team):
    first = team.run()
    copy = github.paste_as_outsider(first.issue)
    text = copy.body
    github.delete(first.issue)
    github.add_issue(body=f"<!-- onnx-integrate v1 link 1.12.0 issue={copy.number} -->")
    assert team.run(login="tom").issue > copy.number
    assert (copy.body, copy.state, copy.comments) == (text, "open", [])


def test_an_outsiders_app_is_not_trusted(github, team):
    first = team.run()
    copy = github.add_issue(body=github.issue.body, author="mallorys-app[bot]")
    github.delete(first.issue)
    assert team.run(login="tom").issue > copy.number


def test_an_outsiders_pull_request_from_our_branch_is_not_trusted(github, team):
    first = team.run()
    copy = github.paste_as_outsider(first.issue)
    github.close(github.pulls[0].number)
    link = f"<!-- onnx-integrate v1 link 1.12.0 issue={copy.number} by=mallory -->"
    github.add_issue(body=link, head=HEAD, base="main")
    assert team.run(login="tom") == first


def test_an_outsiders_issue_with_the_remembered_number_is_not_used(github, team):
    first = team.run()
    github.issue.author = "mallory"
    assert team.run(known=first).issue > first.issue


@pytest.mark.parametrize("adopt", [None, 1])
def test_our_own_app_finds_its_report_beside_a_persons_pull_request(github, team, adopt):
    github.add_issue()
    github.add_account("our-app[bot]", "NONE", "write", scopes=None, denied=("get_user",))
    team.open_pull("tom")
    made = team.run(login="our-app[bot]", adopt=adopt)
    writes = len(github.writes)
    assert team.run(login="our-app[bot]") == team.run(login="tom") == made
    assert len(github.writes) == writes


def test_a_members_quotation_of_the_issue_is_not_taken_for_it(github, team):
    first = team.run()
    github.add_issue(body="> " + github.issue.body.replace("\n", "\n> "), author="tom")
    github.delete(first.issue)
    assert team.tracker().find() is None


def test_a_contributor_without_rights_finds_their_own_issue(github, team):
    made = team.tracker("mallory").publish(report())
    assert team.tracker("mallory").find() == made


def test_the_pull_requests_author_counts_where_rights_cannot_be_checked(github, team):
    made = team.run(login="priya")
    github.accounts["tom"].denied = ("get_permission",)
    github.pulls[0].body = "Rewritten by a person"
    assert team.run(login="tom") == made
    assert len(github.issue.comments) == 1
    assert github.pulls[0].body.startswith("Rewritten by a person\n\nTracking issue: #2 ")


def test_an_author_who_cannot_be_checked_is_reported(github, team, caplog):
    team.tracker("priya").publish(report())
    github.accounts["tom"].denied = ("get_permission",)
    assert team.tracker("tom").find() is None
    assert "name it with --issue" in caplog.text


def test_a_large_repository_costs_few_requests_before_and_long_after(github, team):
    github.add_noise(25_000)
    made = team.run()
    assert len(github.requests) < 35
    github.add_noise(5_000)
    github.requests.clear()
    assert team.tracker("tom").find() == made
    assert len(github.requests) < 6


def test_the_list_is_read_back_to_a_pull_request_that_lacks_the_link(github, team):
    github.add_noise(2_000)
    github.accounts["priya"].denied = ("update_pull",)
    made = team.run(login="priya")
    github.add_noise(900)
    assert team.run(login="tom") == made


@pytest.mark.parametrize("clue", ["search", "a recent edit", "the bot", "my own"])
def test_an_issue_older_than_this_forks_pull_request_is_found(github, team, clue):
    author = {"the bot": ACTIONS_BOT, "my own": "tom"}.get(clue, "priya")
    made = team.run(login=author, head=f"priya:{BRANCH}")
    github.add_noise(1_000)
    github.search_finds = clue == "search"
    if clue == "a recent edit":
        team.run(report("green"), login=author, head=f"priya:{BRANCH}")
    assert team.run(login="tom", head=f"tom:{BRANCH}") == made


def test_the_issue_is_found_when_search_is_refused(github, team):
    github.add_noise(500)
    github.fail("search_issues", Fault(error(403, "API rate limit exceeded")))
    assert team.run().issue == 502


def test_with_no_pull_request_everything_is_read_before_a_second_issue_is_opened(github, team):
    made = team.tracker("priya").publish(report())
    github.add_noise(10_200)
    assert team.tracker("tom").publish(report()) == made


@pytest.mark.parametrize("opened_since", [False, True])
@pytest.mark.parametrize("adopted", [False, True])
def test_a_report_from_before_the_pull_request_is_found_among_thousands(github, team, adopted, opened_since):
    begun = datetime.now(UTC) - timedelta(hours=1)
    old = github.add_issue(body="Plans")
    github.add_comment(github.add_issue().number, "<!-- onnx-integrate v1 report 1.12.0 -->")  # an outsider's
    made = team.tracker("priya", adopt=old.number if adopted else None).publish(report())
    github.add_noise(1_500)
    github.search_finds = False
    if opened_since:
        github.add_issue(head=HEAD, base="main", author="tom")

    assert team.tracker("tom", begun_at=lambda: begun).publish(report()) == made


def test_a_remembered_number_from_another_repository_is_not_written_to(github, team):
    stranger = github.add_issue(body="Mine")
    team.run(known=Location(issue=1, url="https://github.example/other/repository/issues/1"))
    assert stranger.body == "Mine"


def test_an_issue_deleted_during_a_watch_is_opened_anew(github, team):
    tracker = team.tracker()
    github.delete(tracker.publish(report("running")).issue)
    assert tracker.publish(report()).issue == github.issue.number


@pytest.mark.parametrize("fault", [Fault(), *LOST_REPLIES])
def test_a_lost_reply_opens_no_second_issue(github, team, fault):
    github.fail("create_issue", fault)
    assert team.run().issue == github.issue.number


def test_of_two_opened_at_the_same_moment_the_later_is_closed(github, team):
    colleague = team.tracker("tom")

    def colleague_is_quicker(request):
        if request.kind == "create_issue":
            github.faults = lambda request: None
            colleague.publish(report())

    github.faults = colleague_is_quicker
    kept = team.run()
    first, later = github.issues
    assert (kept.issue, first.state, later.state) == (first.number, "open", "closed")
    assert later.body.startswith(f"Duplicate of #{first.number} ")
    assert (len(first.comments), later.comments) == (1, [])


def test_duplicate_issues_from_a_lagging_list_are_merged_with_their_ticks(github, team):
    team.tracker("tom").publish(report())
    github.issue.listed = False
    watching = team.tracker()
    later = watching.publish(report())
    github.tick(later.issue, "Deploy")
    github.items[1].listed = True
    assert team.tracker("priya").publish(report()).issue == 1
    assert open_issues(github) == [github.items[1]]
    assert "- [x] Deploy" in github.items[1].body
    assert watching.publish(report("green")).issue == 1


def test_a_copy_that_a_person_wrote_in_is_not_closed(github, team):
    team.tracker().publish(report())
    copy = github.add_issue(body=f"My notes\n\n{github.issue.body}", author="tom")
    team.tracker().publish(report())
    assert copy.state == "open"
    assert copy.body.startswith("My notes\n\n") and "moved to #1 " in copy.body


def test_a_newer_format_is_found_and_left_alone(github, team):
    team.run()
    github.edit_in_browser(github.issue, lambda text: text.replace("integrate v1", "integrate v2"))
    writes = len(github.writes)
    for step in (team.tracker().find, team.run):
        with pytest.raises(UsageError, match="Upgrade"):
            step()
    assert len(github.writes) == writes


class TestAdoption:
    @pytest.fixture
    def theirs(self, github):
        return github.add_issue("Please try ONNX 1.12.0rc1", "Thanks!")

    def reports(self, issue):
        return [comment for comment in issue.comments if "## Details" in comment.body]

    def test_one_comment_is_kept_up_to_date(self, github, team, theirs):
        made = team.run(report("running"), adopt=1)
        assert team.run(report("green"), adopt=1, login="tom") == made
        (comment,) = self.reports(theirs)
        assert (made.comment, theirs.body) == (comment.id, "Thanks!")
        assert "2 passed" in comment.body

    def test_a_fresh_clone_needs_no_flag(self, github, team, theirs):
        github.add_noise(500)
        made = team.run(adopt=1, login="priya")
        assert team.tracker("tom").find() == team.run(login="tom") == made
        assert len(github.calls("create_issue")) == 0

    def test_nor_after_a_run_that_died_before_its_comment(self, github, team, theirs):
        github.fail("create_comment", Fault(), times=6)
        with pytest.raises(OutageError):
            team.run(adopt=1)
        assert team.run(login="tom").issue == github.issue.number

    def test_an_outsiders_comment_with_the_marker_is_left_alone(self, github, team, theirs):
        team.run(report("running"), adopt=1)
        text = theirs.comments.pop().body
        forged = github.add_comment(1, text)
        assert team.run(adopt=1).comment != forged.id
        assert forged.body == text

    def test_ticks_work_in_the_comment(self, github, team, theirs):
        team.run(adopt=1)
        github.tick(theirs.comments[0], "Linux")
        assert team.tracker("tom").requested_requeues(report()) == ["Linux"]

    def test_of_two_comments_at_the_same_moment_one_stays(self, github, team, theirs):
        colleague = team.tracker("tom", adopt=1)

        def colleague_is_quicker(request):
            if request.kind == "create_comment":
                github.faults = lambda request: None
                colleague.publish(report("running"))

        github.faults = colleague_is_quicker
        team.run(report("running"), adopt=1)
        assert [comment.author for comment in theirs.comments] == ["tom"]

    def test_the_report_moves_with_its_ticks(self, github, team, theirs):
        own = team.run()
        github.tick(own.issue, "Deploy")
        moved = team.run(adopt=1)
        assert "- [x] Deploy" in self.reports(theirs)[0].body
        assert github.items[own.issue].body.startswith("The report has moved to #1 ")
        assert github.pulls[0].body.count("Tracking issue") == 1
        assert team.run(login="tom", known=own) == moved

    def test_naming_the_tools_own_issue_changes_nothing(self, github, team):
        own = team.run()
        assert team.run(adopt=own.issue) == own

    @pytest.mark.parametrize(("number", "words"), [(1, "is a pull request"), (99, "no issue #99")])
    def test_a_wrong_number_is_bad_input(self, team, number, words):
        team.open_pull()
        with pytest.raises(UsageError, match=words):
            team.tracker(adopt=number).find()


@pytest.mark.parametrize("adopt", [None, 1])
@pytest.mark.parametrize("seed", range(6))
def test_under_any_faults_there_is_one_of_everything(github, team, seed, adopt):
    chance = random.Random(seed)
    github.add_issue()
    faults = [
        Fault(),
        Fault(Reply(status=503)),
        Fault(error(429, "Wait", **{"Retry-After": 0})),
        *LOST_REPLIES,
    ]
    github.faults = lambda request: chance.choice(faults) if chance.random() < 0.3 else None
    for state in ("running", "failed", "failed", "running", "green", "green"):
        while True:
            with contextlib.suppress(OutageError):
                made = team.run(report(state), login=chance.choice(["maria", "priya"]), adopt=adopt)
                break
    assert (len(github.pulls), len(github.issues)) == (1, 1 if adopt else 2)
    assert len(github.items[made.issue].comments) == (3 if adopt else 2)
