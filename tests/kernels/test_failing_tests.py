"""The tests that the prediction runs, since they have a kernel."""

import pytest

from orchestrator.git import Snapshot
from orchestrator.predict.node_tests import NodeTests
from orchestrator.predict.step import predict
from orchestrator.project import open_project
from orchestrator.steps.work import Doubt, Work
from tests.defer.sample import FILTERS
from tests.kernels.runtime import CPU, cpu_kernels, kernel
from tests.kernels.tried import NEW, OLD, version_file
from tests.support import repos

SERVED = {**cpu_kernels(Abs=13, DepthToSpace=13, Floor=13, Mod=13, Neg=13), FILTERS: "{}"}
# The runtime fails Floor's test of the old onnx too, which the checkout passes. So it says nothing of Floor.
ALL = ["test_abs_odd", "test_depth_crd", "test_mod_float", "test_neg_odd"]
MENDED = {f"{CPU}/shared.cc": "Status Neg::Compute() {\n  return Mended();\n}\n"}


def predicted(checkout, changes=None):
    project = open_project(checkout.path, None, str(checkout.onnx))
    fork = Snapshot(project.repository, project.repository.head())
    tree = fork.with_changes({path: text.encode() for path, text in (changes or {}).items()})
    tests = NodeTests(project.playbook, tree, project.upstream, project.onnx_at(NEW))
    return predict(tests, project.onnx_at(OLD), fork)


def failing(prediction):
    return [it.test for it in prediction.failing]


def test_failures_are_named_with_their_op_until_the_branch_edits_its_kernel_or_skips_them(tried_runtime):
    checkout = tried_runtime({**SERVED, **version_file(0)})
    registered_again = {f"{CPU}/neg.cc": "// TODO\n" + kernel("Neg", 6) + kernel("Neg", 13)}

    prediction = predicted(checkout, registered_again)
    later = predicted(checkout, {**MENDED, FILTERS: '{"current_failing_tests": ["^test_mod"]}'})

    assert [(it.test, it.label, it.is_wrong_value) for it in prediction.failing] == [
        ("test_abs_odd", "Abs-13", True),
        ("test_depth_crd", "DepthToSpace-13", True),
        ("test_mod_float", "Mod-13", False),
        ("test_neg_odd", "Neg-13", True),
    ]
    assert "fmod" in prediction.failing[2].reason
    assert set(ALL) <= set(prediction.tests)
    assert failing(later) == ["test_abs_odd", "test_depth_crd"]


def test_a_failure_on_a_release_casts_no_doubt_on_a_pipeline_that_passes(tried_runtime):
    skipped = {FILTERS: '{"current_failing_tests": ["bfloat16"]}'}
    work = Work.of([predicted(tried_runtime({**SERVED, **skipped, **version_file(0)})).work()])

    assert (work.has("expected-failure"), work.every(Doubt)) == (True, [])


@pytest.mark.parametrize("version", [version_file(-2), {}])
def test_a_runtime_that_is_far_behind_or_cannot_be_placed_claims_nothing(tried_runtime, version):
    prediction = predicted(tried_runtime({**SERVED, **version}))

    assert (prediction.failing, prediction.tried_on) == ((), None)


def test_the_last_release_says_nothing_of_a_kernel_that_was_edited_since(tried_runtime):
    checkout = tried_runtime({**SERVED, **version_file(0)})
    repos.commit(checkout.path, version_file(-1))
    repos.commit(checkout.path, MENDED)

    assert failing(predicted(checkout)) == ALL[:-1]


def test_without_that_history_an_old_fault_may_have_been_mended(tried_runtime):
    found = failing(predicted(tried_runtime({**SERVED, **version_file(-1)})))

    assert ("test_abs_odd" in found, "test_depth_crd" in found) == (False, True)
