import onnx.defs
import pytest

from orchestrator.triage.names import Names


@pytest.mark.parametrize(
    ("printed", "test", "op"),
    [
        ("test_dft_inverse_cpu", "test_dft_inverse", "DFT"),
        ("test_softmax_axis_-1_cuda", "test_softmax_axis_-1", "Softmax"),
        (
            "test_layer_normalization_2d_expanded_cpu",
            "test_layer_normalization_2d_expanded",
            "LayerNormalization",
        ),
        ("test_greater_equal_cpu", "test_greater_equal", "GreaterOrEqual"),
        ("test_sce_mean_cpu", "test_sce_mean", "SoftmaxCrossEntropyLoss"),
        ("test_edge_pad_cpu", "test_edge_pad", "Pad"),
        ("test_constant_pad_cpu", "test_constant_pad", "Pad"),
        ("test_col2im_5d_cpu", "test_col2im_5d", "Col2Im"),
        ("test_ai_onnx_ml_binarizer_cpu", "test_ai_onnx_ml_binarizer", "Binarizer"),
        ("test_node[test_loop11]", "test_loop11", "Loop"),
        ("SignalOpsTest.DFTFloat_naive", "SignalOpsTest.DFTFloat_naive", "DFT"),
        ("ResizeOpTest/0.Linear", "ResizeOpTest/0.Linear", "Resize"),
        ("SessionTests.AddInitializer", "SessionTests.AddInitializer", None),
        ("test_max_threads", "test_max_threads", None),
        ("test_runs_on_cpu", "test_runs_on_cpu", None),
    ],
)
def test_a_printed_name_gives_the_test_and_its_op(printed, test, op):
    assert Names().identify(printed) == (test, op)


def test_every_op_of_the_installed_onnx_is_known():
    ops = {schema.name for schema in onnx.defs.get_all_schemas()}
    assert {Names().identify(f"test_{op.lower()}_example", "onnx")[1] for op in ops} == ops


def test_the_ops_of_a_newer_release_can_be_given():
    assert Names(["Warp", "WarpDrive"]).identify("test_warp_drive_2d_cpu") == (
        "test_warp_drive_2d",
        "WarpDrive",
    )
