"""The work that outlives the merge goes into one issue, or a file."""

import re

import pytest

from orchestrator.config import OwnersConfig
from orchestrator.decide.history import Acceptance
from orchestrator.decide.left_over import LeftOver, OpenOp, SkippedOp
from orchestrator.defer.earlier import MergedDeferral
from orchestrator.defer.model import Deferred, DeferSummary
from orchestrator.report import file
from orchestrator.report.body import Body
from orchestrator.report.closing import Closing, bullets_under
from orchestrator.report.follow_up import FollowUp
from orchestrator.report.render import fill
from orchestrator.services.github.issues import BODY_LIMIT
from tests.fakes.server import Fault
from tests.integration.world import on_request
from tests.report.samples import RELEASE, bump, report

CLOSING = Closing(release=RELEASE, project="ONNX Runtime", days=1)
OWNERS = OwnersConfig(ops={"Mod": "ann"}, providers={"cuda": "gpu"}, pipelines={"npm": "web"})
NPM = Acceptance(
    id="failure-1", pipeline="npm", key="k", title="Lint", failures=(), by="Maria", why="Old", at="1"
)
NOTHING = FollowUp(CLOSING, LeftOver(onnx_commit="b" * 40), OWNERS)


def deferred(label, **fields):
    return OpenOp(
        label=label, deferral=MergedDeferral(label=label, release=RELEASE, why="Ask @all"), **fields
    )


def follow_up(onnx_commit="b" * 40, **fields):
    return FollowUp(CLOSING, LeftOver(onnx_commit=onnx_commit, **fields), OWNERS)


SOME = follow_up(ops=[deferred("DFT-17")])


def owners(text):
    return re.findall(r"^- \[ \] `?([\w-]+).*Owner:\*\* (.*)", text, re.MULTILINE)


def follow_ups(github):
    return [issue for issue in github.issues if issue.title == SOME.title]


def test_regressions_come_first_and_each_item_has_its_owner():
    ops = [
        OpenOp(label="Abs-17", providers=["cuda"]),
        deferred("DFT-17"),
        deferred("Mod-17", is_regression=True),
    ]
    left = follow_up(ops=ops, skipped=[SkippedOp(label="Cast-17", reasons=["no type"])], accepted=[NPM])

    text = left.text(fill(Body(RELEASE), report()))

    assert owners(text) == [
        ("Mod-17", "@ann"), ("DFT-17", "ONNX Runtime"), ("Abs-17", "@gpu"), ("Cast-17", "ONNX Runtime"),
        ("Lint", "@web"),
    ]  # fmt: skip
    assert "`@all`" in text


def test_the_last_report_gives_the_unticked_items_and_what_a_squash_has_dropped():
    last = Body.parse(fill(Body(RELEASE), report(accepted=[NPM])).text, RELEASE)

    assert owners(NOTHING.text(last)) == [("Lint", "@web"), ("Deploy", "Release manager")]
    assert "Deploy" not in NOTHING.text(
        Body.parse(last.text.replace("- [ ] Deploy", "- [x] Deploy"), RELEASE)
    )


def test_a_deferral_that_a_squash_has_dropped_is_listed_once_with_its_reason_and_owner():
    last = Body(RELEASE, block="## Deferred\n\n- `DFT-17` on cpu: Later\n- `Mod-17` on cpu: No time\n")
    kept = deferred("DFT-17")
    left = LeftOver(onnx_commit="b" * 40, ops=[kept, OpenOp(label="Mod-17", is_regression=True)])

    text = FollowUp(CLOSING.model_copy(update={"deferred": (kept.deferral,)}), left, OWNERS).text(last)

    assert owners(text) == [("Mod-17", "@ann"), ("DFT-17", "ONNX Runtime")]
    assert "No time" in text


def test_it_fits_an_issue_and_keeps_the_regressions():
    ops = [OpenOp(label=f"Op{number}-17", advice="x" * 200) for number in range(400)]

    text = follow_up(ops=[*ops, deferred("Mod-17", is_regression=True)]).text(Body(RELEASE))

    assert len(text.encode()) <= BODY_LIMIT and "Mod-17" in text and "Left out" in text


def test_with_nothing_left_none_is_opened(github, team):
    team.run(report("green", bump=bump(todo=())))

    assert team.tracker().hand_on(NOTHING) is None
    assert len(github.issues) == 1


@pytest.mark.parametrize("fault", [None, Fault(after_effect=True), Fault()], ids=["none", "reply", "request"])
def test_one_is_opened_whatever_is_lost_and_whoever_runs_it_again(github, team, fault):
    team.run()
    github.add_issue("Mine", SOME.text(Body(RELEASE)))  # an outsider's copy
    if fault:
        github.fail("create_issue", fault)

    first = team.tracker().hand_on(SOME)
    for _ in range(120):
        github.add_issue()

    assert team.tracker().hand_on(SOME).number == first.number
    assert [issue.number for issue in follow_ups(github)] == [first.number]


def test_of_two_that_are_opened_at_once_the_later_is_closed(github, team):
    team.run()

    def colleague():
        github.add_issue(SOME.title, SOME.text(Body(RELEASE)), author="maria")

    on_request(github, "create_issue", colleague)

    kept = team.tracker().hand_on(SOME)

    assert [(it.number == kept.number, it.state) for it in follow_ups(github)] == [
        (True, "open"),
        (False, "closed"),
    ]


def test_the_closed_report_remembers_it_after_people_have_rewritten_it(github, team):
    team.run()
    issue = team.tracker().hand_on(SOME)
    team.tracker().close_out(
        CLOSING.model_copy(update={"follow_up": issue.html_url, "follow_up_number": issue.number})
    )
    follow_ups(github)[0].body = "Our own list"

    assert team.tracker().hand_on(SOME).number == issue.number
    assert len(follow_ups(github)) == 1 and issue.html_url in github.issues[0].body


def test_the_file_is_written_once_and_a_later_merge_adds_to_it(tmp_path):
    report_file = tmp_path / "report.md"
    assert file.hand_on(NOTHING, report_file) is None
    path = file.hand_on(SOME, report_file)
    ticked = path.read_bytes().replace(b"[ ]", b"[x]")
    path.write_bytes(ticked)

    assert file.hand_on(SOME, report_file) == path and path.read_bytes() == ticked
    file.hand_on(follow_up("c" * 40, ops=[deferred("Mod-17")]), report_file)
    assert path.read_bytes().startswith(ticked) and b"Mod-17" in path.read_bytes()


@pytest.mark.parametrize("count", [1, 80])
def test_deferrals_are_read_back_from_a_report_that_has_folded_them_or_not(count):
    ops = [Deferred(name=f"Op{n}", version=17, domain="ai.onnx", why="word " * 9) for n in range(count)]
    body = fill(Body(RELEASE), report(defer=DeferSummary(deferred=ops)))

    assert ("## Deferred\n\n<details>" in body.block) is (count == 80)
    assert len(bullets_under("Deferred", body)) == count
