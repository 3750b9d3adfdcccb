"""The node tests that the plan expects to fail."""

import pytest

from orchestrator.files import MEGABYTE
from orchestrator.generate.summary import GeneratedFile, GenerateSummary
from orchestrator.git import Repository, Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.kernels.model import KernelsSummary, Manual
from orchestrator.playbook import load_playbook
from orchestrator.predict.node_tests import NodeTests
from orchestrator.predict.step import predict
from orchestrator.project import open_checkout
from orchestrator.steps.protocol import Context
from orchestrator.steps.work import Urgency, Work
from orchestrator.upstream.refs import resolve
from orchestrator.upstream.source import Upstream
from tests.defer.sample import BRANCH, FILTERS, UNIFORM_TESTS
from tests.ops.samples import CPU
from tests.support.repos import commit, git


def predicted(sample, ref="1.2.0", changes=None):
    upstream, tree = Upstream(str(sample.onnx)), Snapshot(Repository(sample.repo), "HEAD")
    tree = tree.with_changes(changes or {})
    return predict(NodeTests(load_playbook("onnxruntime"), tree, upstream, resolve(upstream, ref)))


@pytest.fixture(scope="module")
def prediction(untouched):
    return predicted(untouched)


def test_tests_are_grouped_by_the_missing_kernel_largest_first(prediction):
    assert [(it.label, list(it.tests), it.through, it.command) for it in prediction.kernels] == [
        (
            "RandomUniformLike-22",
            UNIFORM_TESTS,
            ("Bernoulli-22",),
            "integrate kernels --op RandomUniformLike",
        ),
        ("Det-22", ["test_det", "test_det_of_uniform"], (), None),
        ("Abs-13", ["test_abs_double"], (), None),
    ]
    assert "tensor(double)" in prediction.kernels[2].reason
    assert (prediction.checked, len(prediction.tests)) == (8, 5)


def test_changed_ops_are_named_if_the_filters_let_none_of_their_tests_run(sample):
    assert sample.summary("predict")["uncovered"] == ["Sin-22", "Tan-22"]
    commit(sample.repo, {FILTERS: '{"current_failing_tests": ["^test_det"]}'})
    assert "Det-22" not in sample.summary("predict")["uncovered"]  # test_cos_skipped uses it
    commit(sample.repo, {FILTERS: '{"current_failing_tests": ["^test_det", "^test_cos"]}'})
    assert sample.summary("predict")["uncovered"] == ["Det-22", "Sin-22", "Tan-22"]


def test_a_prediction_blocks_nothing(prediction):
    assert [task.urgency for task in Work.of([prediction.work()]).tasks] == [Urgency.CAN_FOLLOW]


def test_an_op_that_the_kernels_step_refused_is_not_sent_back_to_it(prediction):
    op = {"name": "RandomUniformLike", "version": 22, "domain": "ai.onnx", "provider": "cpu"}
    edits = KernelsSummary(manual=[Manual(**op, reason="a template", file="random.cc", line=7)])

    first = prediction.with_other_steps({"kernels": edits}).kernels[0]

    assert first.command is None
    assert "random.cc:7" in first.advice


def test_only_files_known_to_be_stale_are_listed(prediction):
    files = [
        GeneratedFile(path="by-hand.md", status="manual", reason="a row is missing", left=["a row"]),
        GeneratedFile(path="stale.md", status="manual", reason="out of date", stale=True),
        GeneratedFile(path="unknown.inc", status="manual", reason="its script has not run"),
        GeneratedFile(path="written.md", status="written", reason="new rows"),
    ]

    listed = prediction.with_other_steps({"generate": GenerateSummary(files=files)}).files

    assert [(it.path, it.command) for it in listed] == [
        ("by-hand.md", None),
        ("stale.md", "integrate generate"),
    ]


@pytest.mark.parametrize(
    ("ref", "changes", "reason"),
    [
        ("1.1.0", {}, "has no node tests"),
        ("1.2.0", {FILTERS: None}, "no file of test filters"),
        ("1.2.0", {CPU: None}, "no provider was scanned"),
    ],
)
def test_it_says_when_it_cannot_predict(untouched, ref, changes, reason):
    assert reason in predicted(untouched, ref, changes).not_predicted


def test_the_first_plan_lists_them_and_says_how_to_get_a_branch(sample):
    git(sample.repo, "switch", "-q", "main")
    git(sample.repo, "branch", "-q", "-D", BRANCH)
    commit(sample.repo, {"pipelines.toml": '[[pipeline]]\nname = "Build"\ncommand = "git --version"\n'})

    said = " ".join(sample.run("1.2.0", "--dry-run", "--all").text.split())

    assert said.index("RandomUniformLike-22, 3 tests") < said.index("Det-22, 2 tests") < said.index("Plan:")
    assert "first run `integrate bump 1.2.0`" in said


def test_a_broken_filter_file_does_not_stop_the_job(sample):
    commit(sample.repo, {FILTERS: '{"current_failing_tests": ["a",]}'})

    outcome = sample.run("1.2.0", "--json")

    assert "cannot be read" in outcome.json["predict"]["not_predicted"]
    assert "a comma after the last item" in " ".join(outcome.stderr.split())


def test_a_filter_file_past_the_limit_is_refused(sample):
    commit(sample.repo, {FILTERS: '{"current_failing_tests": []}' + " " * MEGABYTE})

    outcome = sample.run("1.2.0", "--json")
    refusal = sample.run("defer", "Det", "--why", "later", expect=2)

    assert "cannot be read" in outcome.json["predict"]["not_predicted"]
    assert all("limit of 1 MB" in " ".join(said.stderr.split()) for said in (outcome, refusal))


def test_a_planned_tree_and_its_commit_are_read_once(sample):
    project = open_checkout(sample.repo, upstream=str(sample.onnx))
    onnx, read_at = resolve(project.upstream, "1.2.0"), []

    def read(_, tree):
        read_at.append(tree)

    head = Snapshot(project.repository, project.repository.head())
    planned = Changeset(head, "Work", {"new.cc": b"a\r\n", FILTERS: None}, {"other": onnx.commit})
    result, committed = planned.result, Snapshot(project.repository, planned.write())
    for tree in (head, result, committed):
        Context(project, project.branch("1.2.0"), onnx, onnx).once(read, tree)

    assert read_at == [head, result]
