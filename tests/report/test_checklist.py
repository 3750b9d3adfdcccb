"""A to-do leaves the checklist by its id, whatever its words."""

import pytest

from orchestrator.generate.summary import GeneratedFile, GenerateSummary
from orchestrator.kernels.model import KernelsSummary
from orchestrator.playbook import load_playbook
from orchestrator.playbook.kernels import FollowUp, KernelRules
from orchestrator.report.readiness import open_items
from orchestrator.steps.work import Todo
from tests.formats.test_released_formats import V1
from tests.report.samples import bump, report

GENERATED = GenerateSummary(
    files=[GeneratedFile(path="docs/Kernels.md", status="written", reason="new rows")],
    replaced=["kernel-doc"],
    done=["kernel-doc"],
)


def ids(**summaries):
    return [todo.id for todo in report("green", **summaries).work.checklist]


@pytest.mark.parametrize(
    "title",
    [
        "Review what `integrate generate` wrote",
        "Regenerate docs/Kernels.md on the wiki too",
        "Tell the teams, e.g. mobile",
    ],
)
def test_words_take_no_todo_off_the_list(title):
    mine = Todo(id="mine", title=title)
    other = Todo(id="other", title="Check docs/Kernels.md, e.g. its links")
    summaries = {"bump": bump(todo=[other]), "kernels": KernelsSummary(todo=[mine]), "generate": GENERATED}

    assert ids(**summaries) == ["other", "mine"]
    assert [item.kind for item in open_items(report("green", **summaries), set())] == ["checklist"] * 2


def test_a_step_replaces_the_earlier_steps_todos_that_it_names():
    theirs = Todo(id="kernel-doc", title="Write the rows")
    own = Todo(id="kernel-doc", title="Write one row by hand")
    earlier = {"bump": bump(todo=[theirs]), "kernels": KernelsSummary(todo=[theirs])}
    unfinished = GENERATED.model_copy(update={"todo": (own,), "done": ()})

    assert ids(**earlier) == ["kernel-doc"]
    assert ids(**earlier, generate=GENERATED) == []
    assert report(**earlier, generate=unfinished).work.checklist == [own]


def test_the_follow_ups_of_a_stored_playbook_get_todays_ids():
    stored, current = (
        [follow_up.id for follow_up in load_playbook(name).table(KernelRules).follow_ups]
        for name in (str(V1 / "onnxruntime.toml"), "onnxruntime")
    )
    untitled = FollowUp(
        title="The rows in docs/OperatorKernels.md are written by `integrate generate`.", after=[]
    )

    assert stored == current
    assert untitled.id == "operator-kernels-doc"
    assert FollowUp(title="Tell the mobile team.", after=[]).id == "Tell the mobile team."
