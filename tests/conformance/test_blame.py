"""The verdict as a function of who gives what. Letters stand for outputs, and the stored one is S."""

from itertools import product
from operator import eq

import pytest

from orchestrator.conformance.blame import CrossCheck, blame
from orchestrator.upstream.cases.compare import Difference

WRONG = Difference("values", "output 'y'", "is wrong")


def verdict(**results):
    return blame(WRONG, CrossCheck(stored="S", runtime="R", **results), eq)


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        ({}, "undecided"),
        ({"reference_op": "X"}, "undecided"),
        ({"body": "R"}, "onnx-test-data"),
        ({"reference_op": "R", "body": "S"}, "onnx-test-data"),
        ({"reference_op": "S", "body": "S"}, "disagreement"),
        ({"reference_op": "S", "body": "R"}, "disagreement"),
        ({"reference_op": "R", "unoptimized": "S"}, "disagreement"),
        ({"ran_body": True, "kernel": "S", "reference_body": "R"}, "onnx-function-body"),
        ({"ran_body": True, "reference_op": "S", "reference_body": "R"}, "onnx-function-body"),
        ({"ran_body": True, "kernel": "S", "reference_body": "S"}, "disagreement"),
        ({"ran_body": True, "kernel": "S"}, "disagreement"),
        ({"ran_body": True, "kernel": "S", "reference_op": "R", "reference_body": "R"}, "disagreement"),
        ({"ran_body": True, "body": "R"}, "undecided"),
        ({"ran_body": True, "kernel": "R"}, "onnx-test-data"),
        ({"ran_body": True, "kernel": "R", "kernel_is_inlined": True}, "undecided"),
        (
            {
                "ran_body": True,
                "kernel": "X",
                "kernel_is_inlined": True,
                "reference_op": "X",
                "reference_body": "R",
            },
            "onnx-function-body",
        ),
    ],
)
def test_cross_check_results_give_the_cause(results, cause):
    assert verdict(**results).cause == cause


def test_onnx_owns_a_function_body_that_contradicts_the_test_data():
    found = verdict(ran_body=True, body="R", reference_body="R")
    assert (found.cause, found.owner) == ("undecided", "onnx")


def test_neither_the_kernel_nor_data_that_matches_the_reference_is_blamed():
    checks = ("kernel", "body", "reference_op", "reference_body")
    for ran_body, *given in product((False, True), *[(None, "S", "R", "X")] * len(checks)):
        results = dict(zip(checks, given, strict=True))
        found = verdict(ran_body=ran_body, **results)
        assert found.cause in ("onnx-test-data", "onnx-function-body", "disagreement", "undecided")
        if results["reference_op"] == "S":
            assert "onnx-test-data" not in (found.cause, found.also)
