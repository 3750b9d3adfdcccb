import re

import pytest

from orchestrator.bump.model import PatchOutcome
from orchestrator.kernels.model import KernelsSummary, Manual, Registered
from orchestrator.ops.model import Action, Coverage
from orchestrator.pipelines.notes import NoteKind, noted
from orchestrator.report.body import Body
from orchestrator.report.boxes import requeue_id, ticked_rows, todo_id
from orchestrator.report.checks import Check, PullChecks
from orchestrator.report.model import Assignment, EarlierAttempt
from orchestrator.report.render import fit, render
from orchestrator.services.github.issues import BODY_LIMIT
from orchestrator.steps.summary import reconciled
from orchestrator.steps.work import Todo
from orchestrator.testdata.model import DataSummary
from orchestrator.triage.model import Changes
from orchestrator.upstream.cases.changes import CaseChange
from tests.report.rendered import Rendered
from tests.report.samples import RELEASE, bump, group, op, ops, report, row

DONE = bump(todo=())
REGRESSION = ops(op("Cast", action=Action.REGRESSION, version=21, change="updated"))
MANUAL = Manual(
    name="If", version=21, domain="ai.onnx", provider="cpu", reason="A macro.", file="if.cc", line=7
)


def first_screen(facts):
    return render(facts).split("\n## ")[0]


@pytest.mark.parametrize(
    ("facts", "headline"),
    [
        (report("green", bump=DONE), "✅ Ready to merge: all 2"),
        (report("green", ops=REGRESSION), "⚠️ Green.*1 op regression.*1 open checklist"),
        (report("green", bump=DONE, kernels=KernelsSummary(manual=(MANUAL,))), "⚠️ Green.*1 manual"),
        (
            report(
                "green",
                bump=DONE,
                pipelines=(row("A", "passed"), row("B", "cancelled", notes=noted(NoteKind.SKIPPED))),
            ),
            "⚠️ Green.*1 of 2.*ran",
        ),
        (report(), "❌ Not ready.*1 of 2.*failed"),
        (report(pipelines=(row("A", "cancelled"),)), "❌ Not ready.*1 of 1.*did not pass"),
        (report("running", pipelines=(row("A"), row("B", "queued"))), "⏳ Not ready.*under way.*1 failed"),
        (report("blocked", pipelines=()), "⛔ Not ready.*blocked"),
    ],
)
def test_the_first_line_says_whether_we_can_merge(facts, headline):
    assert re.match(f"## {headline}", render(facts))


def test_the_first_screen_says_who_does_what():
    causes = (
        group("An agent was lost", owner="infrastructure", verdict="infrastructure", next_step="Re-queue."),
        group("Bad test data", owner="onnx", next_step="Tell ONNX."),
        group("Got past it", still_failing=False),
    )
    pipelines = (
        row("Linux"),
        row("iOS"),
        row("Web", "cancelled"),
        row("Docs", "queued", notes=noted(NoteKind.AWAITING_APPROVAL)),
    )
    lines = first_screen(report(groups=causes, pipelines=pipelines, ops=REGRESSION)).split("\n")
    cells = [line.split(" | ") for line in lines if line.startswith("| ")][2:]
    assert [(who[2:], problem.split("**")[1]) for who, problem, _ in cells] == [
        ("ONNX", "Bad test data"),
        ("Infrastructure", "An agent was lost"),
        ("Release manager", "Failed, with no cause read:"),
        ("Release manager", "Ended without a result:"),
        ("A maintainer", "Awaiting approval:"),
        ("ONNX Runtime", "1 op regression:"),
        ("Release manager", "1 open checklist item"),
    ]


def test_causes_that_ask_the_same_of_one_owner_share_a_row_and_the_rest_are_counted():
    alike = [group(f"Op{n} has no kernel", tests=(f"test_{n}",), pipelines=("A", "B")) for n in range(5)]
    others = [group(f"Odd {n}", next_step=f"Step {n}.", owner="both") for n in range(9)]
    screen = first_screen(report(groups=(*others, *alike), pipelines=(row("Linux"),)))
    assert re.search("Op2.*2 more<br>5 tests.*2 pipelines.*new.*Write", screen)
    assert "| Both projects | **6 more causes**" in screen
    assert "1 open checklist item" in screen


def test_a_blocked_bump_says_why_and_how_to_go_on():
    conflict = PatchOutcome(path="onnx.patch", status="conflict", carry_on="integrate bump --resolve")
    screen = first_screen(
        report("blocked", reason="`integrate queue` overrides.", bump=bump(patches=(conflict,)))
    )
    assert "`integrate queue` overrides." in screen
    assert re.search("conflict.*`onnx.patch`.*`integrate bump --resolve`", screen)


def test_ops_without_a_kernel_are_named_with_those_that_have_a_function_body():
    text = render(report(ops=ops(op(), op("HannWindow", "function", function=True), op("Abs", "kernel"))))
    assert re.search(r"No CPU kernel \(2\).*`DFT`.*`HannWindow`", text)
    assert "with a function body (1):** `HannWindow`." in text


def test_a_limitation_names_its_target():
    coverage = {
        "cpu": Coverage(support="kernel"),
        "nnpa": Coverage(support="kernel", limitations=("Rank 4 only.",)),
    }
    entry = op("Conv").model_copy(
        update={"support": {"cpu": "kernel", "nnpa": "kernel"}, "coverage": coverage}
    )
    assert re.search(r"kernel \| nnpa \| nnpa: Rank.*<!-- op:", render(report(ops=ops(entry))))


def test_a_cause_links_to_its_ops_row_and_folds_its_log():
    page = Rendered(render(report()))
    assert [link for link in page.links if link.startswith("#")] == [f"#{name}" for name in page.names] != []
    assert "test_dft" in page.unfolded
    assert "Could not find an implementation" not in page.unfolded


def test_only_onnxs_failures_are_in_the_message_for_its_release_manager():
    assert "ready to copy" not in render(report())
    theirs = group("Wrong expected output", owner="onnx", tests=("test_stft",), numbers={"max_abs_diff": 0.5})
    message = render(report(groups=(group(), theirs))).split("````markdown\n")[1].split("\n````\n")[0]
    assert all(fact in message for fact in ("test_stft", "b" * 40, "max_abs_diff = 0.5"))
    assert "test_dft" not in message


def test_the_report_shows_the_history_and_the_other_steps():
    registered = Registered(
        name="Cast",
        version=21,
        domain="ai.onnx",
        provider="cpu",
        previous_version=19,
        review=True,
        description_change="+ It saturates.",
    )
    earlier = (EarlierAttempt(state="failed", url="https://ci.example/first"),)
    text = render(
        report(
            pipelines=(row("Linux", attempts=2, earlier=earlier),),
            changes=Changes(fixed=(group("A hash was stale"),), still_failing=(group(),)),
            kernels=KernelsSummary(registered=(registered,), manual=(MANUAL,)),
            testdata=DataSummary.of(
                [CaseChange(name="node/test_abs", changes=("tensors",), matters=True)], 900
            ),
        )
    )
    for fact in (
        "2 (before: [failed](https://ci.example/first)) | DFT has no kernel |",
        "1 fixed, 1 still failing",
        "**Fixed:** A hash was stale",
        "A macro. | `if.cc:7`",
        "1 of them to review",
        "```diff\n+ It saturates.\n```",
        "900 cases, 1 changed (1 tensors)",
        "`node/test_abs`",
    ):
        assert fact in text


def test_the_first_table_repeats_an_op_only_in_a_row_that_would_name_none():
    entries = (op("If", action=Action.REGRESSION, version=21), op("DFT", in_released_opset=True), op("STFT"))
    screen = first_screen(report(ops=ops(*entries), kernels=KernelsSummary(manual=(MANUAL,))))
    assert [screen.count(label) for label in ("`DFT-17`", "`STFT-17`")] == [1, 1]
    assert "`STFT-17` and 1 more" in screen
    assert screen.count("`If-21`") == 2  # its second row has no other op to name


def test_an_op_with_types_to_add_is_not_under_nothing_to_register():
    cast = Registered(
        name="Cast", version=17, domain="ai.onnx", provider="cpu", previous_version=13, types_to_add=("int4",)
    )
    served = ops(*(op(name, "kernel", Action.NONE) for name in ("Cast", "Abs")))
    summaries = reconciled({"kernels": KernelsSummary(registered=(cast,)), "ops": served})
    text = render(report("green", **summaries))

    def fold(title):
        return text.split(title)[1].split("</details>")[0]

    assert "Abs-17" in fold("Nothing to register") and "Cast-17" not in fold("Nothing to register")
    assert "Cast-17" in fold("Registered again, as")


def test_equal_facts_give_equal_text_in_any_order_and_from_any_clone():
    def from_clone(folder, order):
        rows = (row("Linux", url=f"{folder}/linux.log"), row("Windows", url=f"{folder}/windows.log"))
        causes = (group(url=folder), group("Another"))
        return render(report(pipelines=rows[::order], groups=causes[::order]))

    assert from_clone("/home/maria", 1) == from_clone("C:\\Users\\tom", -1)


def many(count, make):
    return tuple(map(make, range(count)))


LONG = "ü" * 500
HUGE = {
    "causes": lambda: report(groups=many(5000, lambda n: group(f"Cause {n}", excerpt="line\n" * 40))),
    "tests": lambda: report(groups=(group(tests=many(5000, "test_number_{}".format)),)),
    "pipelines": lambda: report(pipelines=many(1000, lambda n: row(f"Python packaging pipeline {n}"))),
    "everything": lambda: report(
        reason=LONG * 9,
        groups=many(
            40, lambda n: group(f"{n}{LONG}", owner="both", tests=(LONG,) * 9, excerpt=f"{LONG}\n" * 9)
        ),
        pipelines=many(250, lambda n: row(f"{n}{LONG}", notes=noted(NoteKind.TEXT, LONG))),
        ops=ops(*many(150, lambda n: op(f"Op{n}", summary=LONG))),
        bump=bump(todo=many(50, lambda n: Todo(id=str(n), title=LONG, detail=LONG))),
    ),
}


@pytest.mark.parametrize("kind", HUGE)
def test_a_huge_report_fits_whole_and_says_what_it_left_out(kind):
    facts = HUGE[kind]()
    last = max((it for it in facts.pipelines if it.can_be_requeued), key=lambda it: it.name)
    text = fit(Body(RELEASE, ticks=frozenset({requeue_id(facts, last)})), facts, BODY_LIMIT).text
    assert len(text.replace("\n", "\r\n").encode()) < BODY_LIMIT - 2000
    page = Rendered(text)
    assert page.unfolded.lstrip().startswith("❌ Not ready to merge")
    assert "Left out" in page.unfolded
    assert {link[1:] for link in page.links if link.startswith("#")} <= set(page.names)
    assert "input" in page.tags
    assert ticked_rows(facts, Body.parse(text, RELEASE).ticks) == [last]


@pytest.mark.parametrize("causes", [20, 50, 80])
def test_background_is_cut_before_anything_that_a_person_must_act_on(causes):
    spec = f"https://github.example/onnx/onnx/blob/{'b' * 40}/docs/Changelog.md"
    work = many(50, lambda n: op(f"Op{n}", summary="more types " * 8, advice="Write it.", spec_url=spec))
    facts = report(
        groups=many(
            causes,
            lambda n: group(
                f"Cause {n}.",
                owner="onnx" if n % 2 else "runtime",
                ops=(f"Op{n % 50}",),
                tests=many(12, f"test_{n}_{{}}".format),
                excerpt="a line of a log, of the usual length\n" * 30,
            ),
        ),
        pipelines=many(40, lambda n: row(f"Pipeline {n}", "failed" if n % 2 else "passed")),
        ops=ops(*work, backlog=many(300, lambda n: op(f"Old{n}")), warnings=("Two pins disagree.",)),
        kernels=KernelsSummary(manual=(MANUAL,)),
        bump=bump(
            changed=many(300, "some/folder/file_{}.txt".format),
            patches=(PatchOutcome(path="onnx.patch", status="conflict", conflicts=("a.cc",)),),
        ),
    )
    text = fit(Body(RELEASE), facts, BODY_LIMIT).text
    message = text.split("````markdown\n")[1].split("\n````\n")[0]
    wanted = [
        *(f"`{name}`" for cause in facts.groups for name in cause.tests),
        *(f"[`{cause.ops[0]}-17`](#" for cause in facts.groups),
        *(f"`{it.label}`" for it in work),
        *(f"({it.url})" for it in facts.pipelines if it.can_be_requeued),
        *("Two pins disagree.", "`if.cc:7`", "in conflict** with `a.cc`", "- [ ] Deploy", "Left out"),
    ]
    assert [fact for fact in wanted if fact not in text] == []
    assert all(cause.title in message for cause in facts.groups if cause.owner == "onnx")


@pytest.mark.parametrize(
    ("name", "label"),
    [("QNN_Nuget - Windows (x64)", "QNN_Nuget - Windows (x64)"), ("Web [@next] #2", "`Web [@next] #2`")],
)
def test_a_box_holds_its_pipelines_name_as_it_is(name, label):
    assert f"\n- [ ] {label} <!--" in render(report(pipelines=(row(name),)))


def test_every_box_stays_while_the_pipeline_table_is_shortened():
    facts = report(pipelines=many(600, lambda n: row(f"Packaging pipeline {n}")))
    assert fit(Body(RELEASE), facts, BODY_LIMIT).text.count("<!-- requeue:") == 600


def test_a_cause_names_the_checklist_item_that_puts_it_right():
    upload = Todo(id="vcpkg-asset-v1.12.0", title="Upload the tarball")
    tied = report(groups=(group(todo="vcpkg-asset"),), bump=bump(todo=(upload,)))
    assert "**Checklist item:** Upload the tarball\n" in render(tied)
    assert "Upload the tarball (ticked)" in render(tied, {todo_id(upload)})
    assert "Checklist item" not in render(report(bump=bump(todo=(upload,))))


def test_a_function_body_that_lacks_a_kernel_is_not_offered_as_a_fallback():
    gated = op("Gate", "function")
    coverage = {"cpu": gated.coverage["cpu"].model_copy(update={"body_needs": ("Swish-24",)})}
    text = render(report(ops=ops(op("Mish", "function"), gated.model_copy(update={"coverage": coverage}))))
    assert "with a function body (1):** `Mish`" in text
    assert "lacks a kernel (1):** `Gate`" in text


@pytest.mark.parametrize("size", [1, 6, 40])
def test_at_most_700_words_stand_outside_the_folds_and_no_box_is_lost(size):
    words = "some more words " * 6
    facts = report(
        reason=words,
        groups=many(size, lambda n: group(f"{n} {words}", owner="onnx", next_step=f"{n} {words}")),
        pipelines=many(size, lambda n: row(f"Python packaging pipeline {n}")),
        pull_state="open",
        pull_checks=PullChecks(checks=many(size, lambda n: Check(name=f"Lint job {n}", state="failed"))),
        owners=many(size, lambda n: Assignment(owner=f"@owner{n}", kind="op", name=f"Op{n}-17")),
        ops=ops(*many(size, lambda n: op(f"Op{n}", action=Action.REGRESSION, summary=words))),
        bump=bump(todo=many(size, lambda n: Todo(id=str(n), title=f"Do {words}", detail=words))),
    )
    text = render(facts)
    page = Rendered(
        text.replace("<br>", " ").replace("<details><summary>", "").replace("</summary>", "<details>")
    )
    assert len(page.unfolded.split()) <= 700
    assert page.tags.count("input") == 2 * size
    assert ("Do some more" in page.unfolded.partition("Checklist")[2]) is (size < 40)


def test_the_column_of_owners_is_there_only_if_it_names_one():
    owned = report(owners=(Assignment(owner="@ann", kind="op", name="DFT-17"),))
    assert ["| Who |\n" in render(facts) for facts in (report(), owned)] == [False, True]
    assert "<!-- op:" in render(report())
