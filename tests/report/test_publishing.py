"""What is written to the issue, and what is left alone."""

import re
from pathlib import Path

import pytest

from orchestrator.decide.history import Acceptance
from orchestrator.errors import CredentialError
from orchestrator.refresh.model import BaseStatus
from orchestrator.report.body import Body
from orchestrator.report.checks import Check, PullChecks
from orchestrator.steps.work import Todo
from tests.fakes.github_shapes import ACTIONS_BOT, error
from tests.fakes.server import Fault, Reply
from tests.report.samples import DEPLOY, RELEASE, bump, group, report, row


def statuses(github):
    return [comment.body.split("\n")[0] for comment in github.issue.comments]


def test_peoples_text_and_ticks_survive_byte_for_byte(github, team):
    team.run(report("running"))
    github.edit_in_browser(github.issue, lambda text: f"Above, é  \n\n{text}\n\n- [x] my own box\n")
    github.tick(github.issue, "Deploy")
    team.run()
    body = github.issue.body
    assert body.startswith("Above, é  \r\n\r\n<!--")
    assert body.endswith("-->\r\n\r\n- [x] my own box\r\n")
    assert "- [x] Deploy" in body
    assert "1 of 2 pipelines failed" in body


def test_carriage_returns_and_a_ticked_requeue_are_no_reason_to_write(github, team):
    team.run()
    github.tick(github.issue, "Linux")
    writes = len(github.writes)
    team.run()
    assert len(github.writes) == writes


def test_text_on_the_markers_own_lines_survives(github, team):
    team.run(report("running"))
    github.edit_in_browser(github.issue, lambda text: f"Before{text}After")
    team.run()
    assert github.issue.body.startswith("Before\r\n\r\n<!--")
    assert github.issue.body.endswith("-->\r\n\r\nAfter")
    assert github.issue.body.count("## Details") == 1


def test_a_note_inside_the_block_is_moved_below_it(github, team):
    team.run()
    note = "- [ ] 请 @tom 看一下"
    github.edit_in_browser(github.issue, lambda text: text.replace("## Checklist", f"## Checklist\n{note}"))
    team.run()
    team.run(report("green"))
    assert github.issue.body.endswith(f"-->\r\n\r\n{note}")
    assert github.issue.body.count(note) == 1


def test_an_edited_log_line_is_not_rendered_as_markdown_below_the_block(github, team):
    team.run(report(groups=(group(excerpt="cc @everyone"),)))
    github.edit_in_browser(github.issue, lambda text: text.replace("cc @everyone", "cc @everyone (odd)"))
    team.run()
    assert github.issue.body.endswith("-->\r\n\r\n```text\r\ncc @everyone (odd)\r\n```")


def test_a_moved_note_does_not_run_into_the_text_below(github, team):
    team.run()
    github.issue.body = github.issue.body.replace("## Details\n", "## Details\r\nInside\r\n") + "\r\nBelow"
    team.run()
    assert github.issue.body.endswith("-->\n\nInside\n\n\r\nBelow")


def test_paragraphs_and_a_fence_written_inside_the_block_keep_their_shape(github, team):
    team.run()
    note = "I see:\n```cpp\nint a;\n\n@a\n```\n\nSecond thought"
    github.edit_in_browser(github.issue, lambda text: text.replace("## Details\n", f"## Details\n{note}\n"))
    team.run(report("green"))
    assert github.issue.body.replace("\r\n", "\n").endswith(f"-->\n\n{note}")


@pytest.mark.parametrize("damage", ["", "lines=", "lines=f", "lines=\n", "lines=é = x ", "ticked=,, "])
def test_a_damaged_record_of_lines_loses_no_note_and_leaves_no_second_report(github, team, damage):
    team.run()
    github.tick(github.issue, "Linux")
    github.edit_in_browser(
        github.issue, lambda text: text.replace("lines=", damage).replace("## Details", "Mine\n## Details")
    )
    team.run()
    assert github.issue.body.endswith(" -->\r\n\r\nMine")
    assert [github.issue.body.count(text) for text in ("## Details", "- [ ] Deploy", "- [x] Linux")] == [
        1,
        1,
        1,
    ]


@pytest.mark.parametrize("lost", [" report ", " end "])
def test_nothing_is_lost_with_a_marker(github, team, lost):
    team.run(report("running"))

    def damage(text):
        lines = [line for line in text.split("\n") if f"v1{lost}" not in line]
        return "\n".join([*lines, "My notes"])

    github.edit_in_browser(github.issue, damage)
    team.run()
    writes = len(github.writes)
    team.run()
    assert "My notes" in github.issue.body
    assert "1 of 2 pipelines failed" in github.issue.body
    assert len(github.writes) == writes


@pytest.mark.parametrize("lost", ["end", "report", "report|lines", "lines|end"])
def test_an_old_verdict_does_not_outlive_a_deleted_marker(github, team, lost):
    team.run(report("green", bump=bump(todo=())))
    mine = "My notes\n\n<details><summary>Log</summary>\n\n```\nmine\n```\n\n</details>" * (
        lost != "lines|end"
    )

    def damage(text):
        text = re.sub(rf"<!-- onnx-integrate v1 ({lost}) [^>]*-->", "", text)
        return f"Above\n\n{text.replace('## Details', 'Inside' + chr(10) + '## Details')}\n\n{mine}\n\nBelow"

    github.edit_in_browser(github.issue, damage)
    team.run()

    body = github.issue.body.replace("\r\n", "\n")
    assert "Ready to merge" not in body
    assert [body.count(text) for text in ("Not ready to merge", "## Details", "## Pipelines", "Inside")] == [
        1
    ] * 4
    assert body.startswith("Above\n") and body.endswith(f"{mine}\n\nBelow")
    assert ("2 pipelines passed" in body) == (
        lost == "lines|end"
    )  # with no record left, it is only set aside


def test_a_tick_survives_new_wording_a_new_commit_and_being_off_the_list(github, team):
    team.run()
    github.tick(github.issue, "Deploy")
    team.run(report(bump=bump(todo=())))
    team.run(report(commit="e" * 40, bump=bump(todo=(Todo(id=DEPLOY.id, title="Copy the data"),))))
    assert "- [x] Copy the data" in github.issue.body
    github.tick(github.issue, "Copy the data", ticked=False)
    team.run()
    assert "- [ ] Deploy" in github.issue.body


def test_ticking_the_last_item_makes_a_green_round_ready(github, team):
    team.run(report("green"))
    assert re.search("## ⚠️ Green.*1 open checklist", github.issue.body)
    github.tick(github.issue, "Deploy")
    team.run(report("green"))
    assert re.search("## ✅ Ready.*2 pipelines", github.issue.body)
    team.run(report("green", commit="e" * 40))
    assert [status.split()[0] for status in statuses(github)] == ["**⚠️", "**✅"]


def test_one_tick_requeues_once_whichever_clone_sees_it(github, team):
    team.run()
    assert team.tracker().requested_requeues(report()) == []
    github.tick(github.issue, "Linux")
    assert team.tracker("tom").requested_requeues(report()) == ["Linux"]
    failed_again = report(pipelines=(row("Linux", attempts=2),))
    for later in (report("running"), failed_again, report(commit="e" * 40)):
        assert team.tracker().requested_requeues(later) == []
    team.run(failed_again)
    assert "- [ ] Linux " in github.issue.body


def test_a_poll_for_ticks_is_one_read_and_none_while_nothing_has_failed(github, team):
    tracker = team.tracker()
    tracker.publish(report())
    github.requests.clear()
    tracker.requested_requeues(report("running"))
    tracker.requested_requeues(report())
    assert [request.kind for request in github.requests] == ["get_issue"]


@pytest.mark.parametrize("moment", ["before the write", "while rendering", "while the write is refused"])
def test_a_tick_made_during_a_write_is_not_lost(github, team, moment):
    tracker = team.tracker()
    tracker.publish(report())
    github.requests.clear()

    def person(request):
        if moment == "while rendering" and request.kind == "get_issue" and len(github.requests) == 2:
            github.tick(github.issue, "Linux")
        if (
            moment == "while the write is refused"
            and request.kind == "update_issue"
            and len(github.writes) == 1
        ):
            github.tick(github.issue, "Linux")
            return Fault(error(403, "secondary rate limit", **{"Retry-After": 0}))
        return None

    github.faults = person
    if moment == "before the write":
        github.tick(github.issue, "Linux")
    changed = report(pipelines=(row("Linux"), row("Windows")))
    tracker.publish(changed)
    assert "2 of 2 pipelines failed" in github.issue.body
    assert tracker.requested_requeues(changed) == ["Linux"]


def test_an_edit_whose_reply_was_lost_is_not_sent_again(github, team):
    team.run(report("running"))
    github.fail("update_issue", Fault(after_effect=True))
    team.run()
    assert len(github.calls("update_issue")) == 1


def test_a_status_comment_comes_only_when_a_round_ends_with_a_changed_result(github, team):
    tracker = team.tracker()
    same_again = report(commit="e" * 40, pipelines=(row("Linux", attempts=3), row("Windows", "passed")))
    another_cause = report(groups=(group("STFT has no kernel"),))
    still_under_way = report(pipelines=(row("Linux"), row("Windows", "running")))
    story = [
        (report("running"), 0),
        (still_under_way, 0),
        (report(), 1),
        (report("running"), 1),
        (same_again, 1),
        (another_cause, 2),
        (report("green"), 3),
        (report(), 4),
    ]
    for facts, comments in story:
        tracker.publish(facts)
        team.tracker(ACTIONS_BOT).publish(facts)
        assert len(github.issue.comments) == comments
    assert re.search("Green.*1 open checklist.*`c{10}`", statuses(github)[2])
    assert max(len(comment.body) for comment in github.issue.comments) < 500


def test_a_block_is_announced_once_while_workflows_come_and_go(github, team):
    for state in ("running", "failed"):
        team.run(report("blocked", reason="A patch does not apply.", pipelines=(row("CI", state),)))
    [status] = statuses(github)
    assert re.search("⛔.*`c{10}`.*A patch", status)


@pytest.mark.parametrize(
    "fault", [Fault(), Fault(after_effect=True), Fault(Reply(status=502), after_effect=True)]
)
def test_a_lost_reply_posts_no_second_status(github, team, fault):
    github.fail("create_comment", fault)
    team.run()
    assert len(github.issue.comments) == 1
    assert github.calls("delete_comment") == []


def test_of_two_status_comments_at_the_same_moment_one_stays(github, team):
    def colleague_is_quicker(request):
        if request.kind == "create_comment":
            github.add_comment(github.issue.number, request.json["body"], author="tom")

    github.faults = colleague_is_quicker
    team.run()
    assert [comment.author for comment in github.issue.comments] == ["tom"]


def test_an_outsider_cannot_silence_the_status_and_it_is_found_on_any_page(github, team):
    github.page_limit = 2
    team.run()
    text = github.issue.comments.pop().body
    for _ in range(3):
        github.add_comment(github.issue.number, text)
    team.run()
    team.run(login="tom")
    assert [comment.author for comment in github.issue.comments] == ["mallory"] * 3 + ["maria"]


def test_a_closed_issue_stays_closed_and_quiet(github, team):
    made = team.run()
    github.close(made.issue)
    assert team.run(report("green"), login="tom") == made
    assert (github.issue.state, len(github.issue.comments)) == ("closed", 1)


def test_a_locked_issue_still_gets_its_report(github, team, caplog):
    team.run(report("running"))
    github.issue.locked = True
    team.run(login=ACTIONS_BOT)
    assert "1 of 2 pipelines failed" in github.issue.body
    assert "issue is locked" in caplog.text


def test_a_token_that_may_not_write_is_told_the_permission(github, team):
    github.accounts["maria"].denied = ("create_issue",)
    with pytest.raises(CredentialError, match="issues: write"):
        team.run()


def test_the_report_makes_room_for_peoples_text_and_keeps_hidden_ticks(github, team):
    team.run()
    github.tick(github.issue, "Deploy")
    github.tick(github.issue, "Linux")
    essay = "é" * 31_000
    github.edit_in_browser(github.issue, lambda text: f"{essay}\n{text}")
    team.run()
    assert github.issue.body.startswith(essay)
    assert "Left out" in github.issue.body
    assert team.tracker().requested_requeues(report()) == ["Linux"]
    github.edit_in_browser(github.issue, lambda text: text.replace(essay, ""))
    team.run()
    assert "- [x] Deploy" in github.issue.body


def test_with_no_room_at_all_nothing_is_overwritten(github, team, caplog):
    team.run()
    github.issue.body = essay = "x" * 65_500
    team.run()
    assert github.issue.body == essay
    assert "no room" in caplog.text


def under_way(*states, **fields):
    return report("running", pipelines=[row(f"P{n}", state) for n, state in enumerate(states)], **fields)


def checks(*states):
    listed = [Check(name=f"C{n}", state=state) for n, state in enumerate(states)]
    return {"pull_state": "open", "pull_checks": PullChecks(checks=listed, unknown=None)}


def test_only_news_is_worth_an_edit_whichever_clone_looks(github, team):
    team.run(under_way("queued", "queued", "waiting"))
    one_more_box = bump(todo=(DEPLOY, Todo(id="new", title="Upload")))
    story = [
        (under_way("running", "queued", "waiting"), 0),
        (under_way("passed", "running", "queued", base=BaseStatus(branch="main", behind=40)), 0),
        (under_way("passed", "failed", "queued"), 1),
        (under_way("passed", "failed", "running"), 0),
        (under_way("passed", "failed", "running", bump=one_more_box), 1),
        (under_way("queued", "queued", commit="e" * 40, **checks("queued")), 1),
        (under_way("passed", "running", commit="e" * 40, **checks("passed", "running")), 0),
        (under_way("queued", "queued", **checks("passed", "running")), 1),
        (under_way("queued", "queued", **checks("passed", "failed")), 1),
        (report("green", **checks("queued", "running")), 1),
        (report("green", **checks("passed", "running")), 0),
        (report("green", **checks("passed", "passed")), 1),
    ]
    edits = []
    for number, (facts, _) in enumerate(story):
        before = len(github.calls("update_issue"))
        team.run(facts, login=("maria", "tom")[number % 2])
        edits.append(len(github.calls("update_issue")) - before)
    assert edits == [wanted for _, wanted in story]


def test_a_check_that_starts_takes_back_ready_while_an_accepted_workflow_runs_a_job(github, team):
    acceptance = Acceptance(
        id="failure-1", pipeline="Linux", key="k", title="Lint", failures=(), by="Maria", why="Old", at="1"
    )

    def beside_a_running_job(*others):
        accepted = row("Linux", is_accepted=True)
        job = Check(name="Job", state="running", url=f"{accepted.url}/job/1")
        return report(
            pipelines=(accepted, row("Windows", "passed")),
            accepted=(acceptance,),
            bump=bump(todo=()),
            pull_state="open",
            pull_checks=PullChecks(checks=(job, *others), unknown=None),
        )

    team.run(beside_a_running_job())
    assert "✅ Ready to merge" in github.issue.body
    team.run(beside_a_running_job(Check(name="Lint", state="queued")))
    assert "✅ Ready to merge" not in github.issue.body


def test_a_stored_gist_opens_and_gives_way_to_news(github, team):
    stored = (Path(__file__).parents[1] / "formats/v2/issue-with-gist.txt").read_text(encoding="utf-8")
    body = Body.parse(stored, RELEASE)
    assert (body.gist, body.is_intact, body.notes) == ("00c200e7e2", True, "")
    issue = github.add_issue("Integrate ONNX 1.12.0", stored, author="tom")

    team.run(report("failed"))

    assert "1 of 2 pipelines failed" in issue.body and "- [x] Deploy" in issue.body
    assert "gist=" not in issue.body


def test_a_deleted_box_comes_back_while_the_round_runs(github, team):
    team.run(under_way("queued"))
    github.edit_in_browser(github.issue, lambda text: re.sub(r"- \[ \] Deploy.*\n", "", text))
    team.run(under_way("running"))
    assert "- [ ] Deploy" in github.issue.body
