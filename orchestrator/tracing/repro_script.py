"""Runs the ONNX node test in this folder. Exits with 1 while it fails, and with 0 once it passes.

It needs only: pip install onnx onnxruntime numpy
"""

from __future__ import annotations

import faulthandler
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

# `noise` is the error that is allowed as rounding, as a share of the largest expected value.
SETTINGS: dict[str, Any] = {}


def read(path: Path, declared: onnx.ValueInfoProto) -> Any:
    if declared.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if declared.type.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    if declared.type.HasField("map_type"):
        return numpy_helper.to_dict(onnx.MapProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(str(path)))


def compare(actual: Any, expected: Any) -> None:
    if isinstance(expected, list):
        np.testing.assert_equal(len(actual), len(expected), "The sequences differ in length.")
        for pair in zip(actual, expected):  # noqa: B905 (Python 3.9)
            compare(*pair)
    elif not isinstance(expected, np.ndarray):
        np.testing.assert_equal(actual, expected)
    elif (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        raise ValueError(f"Got {actual.dtype} {actual.shape}, expected {expected.dtype} {expected.shape}.")
    elif expected.dtype.kind in "fc":
        sizes = np.abs(expected).astype(float)
        atol = max(SETTINGS["atol"], min(SETTINGS["noise"] * sizes[sizes < 6e4].max(initial=0), 0.1))
        np.testing.assert_allclose(actual, expected, SETTINGS["rtol"], atol)
    else:
        np.testing.assert_array_equal(actual, expected)


def run(folder: Path) -> None:
    os.environ.setdefault("ALLOW_RELEASED_ONNX_OPSET_ONLY", "0")
    model = (folder / "model.onnx").read_bytes()
    options, provider = onnxruntime.SessionOptions(), SETTINGS["provider"]
    if SETTINGS["no_node_on_cpu"]:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    # Left to itself, onnxruntime answers a missing or failing provider by running on the CPU.
    session = onnxruntime.InferenceSession(model, options, providers=[provider], enable_fallback=0)
    session.disable_fallback()
    if provider not in session.get_providers():
        raise RuntimeError(f"This onnxruntime cannot use {provider}.")
    graph = onnx.load_model_from_string(model).graph
    inputs = [
        value for value in graph.input if value.name not in {tensor.name for tensor in graph.initializer}
    ]
    for data in sorted(folder.glob("test_data_set_*")) or [folder / "test_data_set_0"]:
        stored = {path.name for path in data.glob("*put_*.pb")}
        np.testing.assert_equal(len(stored), len(inputs) + len(graph.output), f"Files: {sorted(stored)}")
        feeds = {value.name: read(data / f"input_{n}.pb", value) for n, value in enumerate(inputs)}
        for number, actual in enumerate(session.run(None, feeds)):
            print(f"Comparing {data.name}/output_{number}.pb")
            compare(actual, read(data / f"output_{number}.pb", graph.output[number]))


if __name__ == "__main__":
    print(f"{SETTINGS['test']!a} of onnx {SETTINGS['onnx']}, which failed on {SETTINGS['runtime']}")
    versions = (f"{module.__name__} {module.__version__}" for module in (onnx, onnxruntime, np))
    print(f"Now on {', '.join(versions)}", flush=True)
    faulthandler.dump_traceback_later(SETTINGS["seconds"], exit=True)
    try:
        run(Path(__file__).parent)
    except Exception as error:
        print("FAILED:", str(error).encode("ascii", "backslashreplace").decode())
        sys.exit(1)
    print("Passed.")
