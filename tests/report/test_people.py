"""What people write on a line stays there, owners are told once, and the pull request is described."""

import re

import pytest

from orchestrator.config import OwnersConfig
from orchestrator.errors import UsageError
from orchestrator.kernels.model import KernelsSummary
from orchestrator.ops.model import Action, StaleList
from orchestrator.playbook import load_playbook
from orchestrator.playbook.kernels import KernelRules
from orchestrator.report.body import Body
from orchestrator.report.closing import Closing, closed_out
from orchestrator.report.model import BranchCommit
from orchestrator.report.owners import assign, unknown_names
from orchestrator.report.render import fill, render
from orchestrator.settings import validate
from orchestrator.steps.work import Todo
from orchestrator.values import Location
from tests.fakes.server import Fault, Reply
from tests.formats.test_released_formats import V1
from tests.report.rendered import Rendered
from tests.report.samples import DEPLOY, RELEASE, bump, group, op, ops, report, row

NOTE = "@alice, see https://x.example/pull/7"


def rewritten(text, facts):
    return fill(Body.parse(text, RELEASE), facts).text


def line_of(text, start):
    [line] = [line for line in text.split("\n") if line.startswith(start)]
    return line


@pytest.mark.parametrize(
    ("start", "edit"),
    [
        ("- [ ] Deploy", lambda line: f"{line} {NOTE}"),
        ("- [ ] Deploy", lambda line: line.replace(" <!--", f" {NOTE} <!--")),
        ("- [ ] Deploy", lambda line: line.replace("] Deploy", f"] {NOTE} Deploy")),
        ("- [ ] Deploy", lambda line: f"{line}\n  - {NOTE}"),
        ("| <a name", lambda line: f"{line} {NOTE}"),
        ("| <a name", lambda line: f"{line} {NOTE} |"),
        ("| <a name", lambda line: line.replace("| new |", f"| new {NOTE} |")),
    ],
)
def test_a_note_stays_on_its_line_while_the_line_changes(start, edit):
    text = rewritten("", report())
    text = text.replace(line_of(text, start), edit(line_of(text, start)))
    later = report(
        commit="e" * 40,
        ops=ops(op(advice="Write it.")),
        bump=bump(todo=(Todo(id=DEPLOY.id, title="Deploy the newer data"),)),
    )

    text = rewritten(text, later)

    assert NOTE in line_of(text, start)
    assert text.count(NOTE) == 1 and text.endswith("-->")
    assert "@alice" in Rendered(text).live
    assert rewritten(text, later) == text


def test_a_note_with_pipes_stays_on_a_ticked_line_of_a_text_saved_by_a_browser():
    text = rewritten("", report())
    for start in ("- [ ] Deploy", "| <a name"):
        text = text.replace(line_of(text, start), f"{line_of(text, start)} a | b")
    text = text.replace("- [ ] Deploy", "- [x] Deploy").replace("\n", "\r\n")

    text = rewritten(text, report(commit="e" * 40))

    assert line_of(text, "- [x] Deploy").endswith("--> a | b\r")
    assert line_of(text, "| <a name").endswith("--> a \\| b |\r")
    assert rewritten(text, report(commit="e" * 40)) == text


def test_a_block_of_code_under_an_item_stays_whole():
    text, block = rewritten("", report()), "  ```\n  @echo off\n  deploy.bat\n  ```"
    text = text.replace(line_of(text, "- [ ] Deploy"), f"{line_of(text, '- [ ] Deploy')}\n{block}")

    assert rewritten(text, report(commit="e" * 40)).endswith(block)


def test_an_optimizer_list_keeps_its_note_when_it_moves_in_its_file():
    def listed(line):
        where = Location(path="fusion.cc", line=line)
        stale = StaleList(domain="ai.onnx", name="Pad", versions=(13,), lacks=(17,), location=where)
        return report(ops=ops(optimizers=(stale,)))

    text = rewritten("", listed(7))
    text = text.replace(line_of(text, "| `fusion.cc:7`"), f"{line_of(text, '| `fusion.cc:7`')} {NOTE}")

    assert NOTE in line_of(rewritten(text, listed(9)), "| `fusion.cc:9`")


def test_the_closing_report_has_each_note_once():
    text = rewritten("", report()).replace("] Deploy", f"] {NOTE} Deploy")

    closed = closed_out(Body.parse(text, RELEASE), Closing(release=RELEASE, project="P", days=1)).text

    assert closed.count(NOTE) == 1 and NOTE in line_of(closed, "- [ ] Deploy")


def test_a_note_outlives_its_line():
    text = rewritten("", report())
    text = text.replace(line_of(text, "| <a name"), f"{line_of(text, '| <a name')} {NOTE}")
    served = report("green", ops=ops(op(support="kernel", action=Action.NONE)))

    text = rewritten(rewritten(text, served), served)

    assert text.endswith(f"-->\n\n- `DFT-17`: {NOTE}")


def test_an_item_that_the_branch_shows_done_is_ticked_only_while_it_does():
    done = report("green", bump=bump(todo=(DEPLOY.model_copy(update={"done": True}),)))

    text = rewritten("", done)

    assert "- [x] Deploy" in text and "Ready to merge" in text
    assert "- [ ] Deploy" in rewritten(text, report("green"))


@pytest.mark.parametrize(
    "former",
    [
        "operator-kernels-doc",
        "Regenerate docs/OperatorKernels.md from a build, with tools/python/gen_opkernel_doc.py.",
    ],
)
def test_a_tick_of_the_first_release_is_carried_over_once(former):
    def listing(id_):
        return report("green", bump=bump(todo=(Todo(id=id_, title="Write the rows"),)))

    text = rewritten("", listing(former)).replace("- [ ] Write", "- [x] Write")

    text = rewritten(text, listing("operator-kernels-doc-0a1b"))
    assert "- [x] Write the rows" in rewritten(text, listing("operator-kernels-doc-0a1b"))
    assert "- [ ] Write the rows" in rewritten(text, listing("operator-kernels-doc-2c3d"))


@pytest.mark.parametrize("number", [2, 3])
def test_a_follow_up_that_was_ticked_under_its_title_stays_ticked_under_its_id(number):
    released = load_playbook(str(V1 / "onnxruntime.toml")).table(KernelRules).follow_ups[number]
    current = load_playbook("onnxruntime").table(KernelRules).follow_ups[number]

    def listing(id_):
        return report("green", kernels=KernelsSummary(todo=(Todo(id=id_, title="Add the hashes"),)))

    text = rewritten("", listing(released.title)).replace("- [ ] Add the", "- [x] Add the")

    assert released.id == current.id != released.title
    assert "- [x] Add the hashes" in rewritten(rewritten(text, listing(current.id)), listing(current.id))


def test_an_item_that_cannot_be_done_yet_does_not_lead():
    text = render(
        report("green", bump=bump(todo=(Todo(id="pins", title="Move the pins", waits=True), DEPLOY)))
    )

    assert "First: Deploy" in text
    assert text.index("- [ ] Deploy") < text.index("- [ ] Move the pins")


RULES = OwnersConfig(ops={"df*": "alice"}, providers={"CPU": ["@org/cpu"]}, pipelines={"Windows": "@tom"})


def owned(facts):
    return facts.model_copy(update={"owners": assign(RULES, facts)})


def test_owners_are_mentioned_once_when_something_becomes_theirs(github, team):
    def mentions():
        posts = [github.issue, *github.issue.comments, *github.pulls]
        return sorted(name for post in posts for name in re.findall(r"@[\w/]+", Rendered(post.body).live))

    team.run(owned(report("running")))
    assert mentions() == ["@alice", "@org/cpu"]
    assert "`DFT-17`" in line_of(github.issue.body, "| `@alice` |")

    hostile = (group("@mallory broke it", pipelines=("Windows",)),)
    failed = owned(report(commit="e" * 40, pipelines=(row("Windows"), row("@mallory")), groups=hostile))
    team.run(failed, "tom")
    team.run(failed)
    assert mentions() == ["@alice", "@org/cpu", "@tom"]


def test_a_pipeline_that_is_retried_by_itself_is_nobodys_yet():
    facts = report("running", pipelines=(row("Windows", may_recover=True),), ops=ops())

    assert assign(RULES, facts) == ()


def test_an_owners_op_may_have_any_spelling():
    rules = OwnersConfig(ops={"dft17": "a", "ai.onnx::DFT": "b", "DFT20": "c"})

    assert [found.owner for found in assign(rules, report("running"))] == ["@a", "@b"]


def test_an_owner_must_be_a_name_and_a_name_that_matches_nothing_is_pointed_out():
    with pytest.raises(UsageError, match="no GitHub user or team"):
        validate(OwnersConfig, {"ops": {"Cast": "@a and @everyone"}}, "pipelines.toml")
    [unknown] = unknown_names(OwnersConfig(ops={"Casst": "a", "DFT-17": "b"}), [], ["Cast", "DFT"], ["cpu"])
    assert (unknown.table, unknown.pattern) == ("ops", "Casst") and "'Cast'?" in unknown.warning


def test_the_description_stays_current_and_keeps_peoples_text(github, team):
    commits = (
        BranchCommit(id="1" * 40, subject="Update ONNX to 1.12.0", author="Maria", is_mechanical=True),
        BranchCommit(id="2" * 40, subject="Add DFT, fixes #12", author="@tom", is_mechanical=False),
    )
    team.run(report("running", commits=commits[:1]))
    [pull] = github.pulls
    assert "are under way" in pull.body
    github.edit_in_browser(pull, lambda text: f"Please look at the patch.\n\n{text}\n\nThanks!")

    team.run(report("green", commits=commits), "tom")
    writes = len(github.writes)
    team.run(report("green", commits=commits))

    text = Rendered(pull.body).unfolded
    assert pull.body.startswith("Please look at the patch.") and pull.body.endswith("Thanks!")
    assert re.search(
        r"by integrate\s+1{10} Update ONNX.*by people\s+2{10} Add DFT.*: 2 passed", text, re.DOTALL
    )
    assert "under way" not in text and "Tracking issue: #2" in text
    assert not re.search("#12|@tom", Rendered(pull.body).live)
    assert len(github.writes) == writes


def test_an_outage_of_the_description_is_a_warning_and_is_made_up_for(github, team, caplog):
    team.run(report("running"))
    github.faults = lambda request: Fault(Reply({}, 502)) if request.kind == "update_pull" else None

    team.run(report("green"))

    assert "Green" in github.issue.body and "Cannot update" in caplog.text
    github.faults = lambda request: None
    team.run(report("green"))
    assert "2 passed" in github.pulls[0].body
