"""Runs models for the tool in a process of its own, on onnxruntime or on onnx's reference evaluator.

The interpreter may be Python 3.7 with nothing but numpy and onnxruntime. So nothing of the tool is
imported here, and messages hold only built-in values: pickled arrays do not cross numpy versions.
"""

from __future__ import annotations

import importlib
import json
import os
import pickle
import re
import struct
import sys
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np

GREETING = b"integrate worker ready\n"
_CPU = "CPUExecutionProvider"
_LENGTH = struct.Struct("<Q")


def send(stream: IO[bytes], message: object) -> None:
    data = pickle.dumps(message, protocol=4)
    stream.write(_LENGTH.pack(len(data)) + data)
    stream.flush()


def receive(stream: IO[bytes]) -> bytes | None:
    """A pickled message, or None once the other side has gone."""
    head = stream.read(_LENGTH.size)
    if len(head) < _LENGTH.size:
        return None
    size = _LENGTH.unpack(head)[0]
    data = stream.read(size)
    return data if len(data) == size else None


def pack(value: Any) -> Any:
    """A tensor becomes a tuple of type, shape and content."""
    if isinstance(value, (list, tuple)):
        return [pack(item) for item in value]
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if value is None:
        return None
    tensor = np.asarray(value)
    if tensor.dtype.kind in "OUS":
        texts = [
            item.decode("utf-8", "replace") if isinstance(item, bytes) else str(item) for item in tensor.flat
        ]
        return "object", tensor.shape, texts
    return _type_name(tensor.dtype), tensor.shape, tensor.tobytes()


@lru_cache(maxsize=100)
def _type_name(dtype: np.dtype[Any]) -> str:
    return dtype.name  # numpy works it out anew each time, slowly


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, (np.ndarray, np.generic)) else value


def unpack(packed: Any) -> Any:
    if isinstance(packed, list):
        return [unpack(item) for item in packed]
    if not isinstance(packed, tuple):
        return packed
    name, shape, content = packed
    if name == "object":
        return np.array(content, dtype=object).reshape(shape)
    # numpy knows the narrow types only if the engine has imported ml_dtypes, and so can take them.
    return np.frombuffer(content, dtype=name).reshape(shape).copy()


class _Runtime:
    def __init__(self, provider: str) -> None:
        # A build refuses the opset of an unreleased onnx. The project's CI lifts that too.
        os.environ.setdefault("ALLOW_RELEASED_ONNX_OPSET_ONLY", "0")
        self.module = importlib.import_module("onnxruntime")
        self.session = self.module.InferenceSession
        self.providers = getattr(self.module, "get_available_providers", lambda: [_CPU])()
        spellings = (provider.lower(), f"{provider.lower()}executionprovider")
        self.provider = next((name for name in self.providers if name.lower() in spellings), "")

    def about(self) -> dict[str, Any]:
        commit = re.search(r"git-commit-id=([0-9a-f]{7,40})", getattr(self.module, "get_build_info", str)())
        return {"commit": commit and commit[1], "provider": self.provider, "providers": self.providers}

    def kernels(self) -> list[tuple[Any, ...]]:
        """Each registration's op, first and last version, and element types."""
        return [
            (
                kernel.op_name,
                *kernel.version_range,
                re.findall(r"tensor\((\w+)", str(kernel.type_constraints)),
            )
            for kernel in importlib.import_module("onnxruntime.capi._pybind_state").get_all_opkernel_def()
            if kernel.provider in (_CPU, self.provider)
        ]

    def load(self, model: bytes, as_written: bool) -> tuple[Any, Any]:
        options = self.module.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        saved = Path(f"loaded-{os.getpid()}.onnx")
        if as_written:
            options.graph_optimization_level = self.module.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.optimized_model_filepath = str(saved)
        if self.provider == _CPU:
            session = self.session(model, options, providers=[_CPU])
        else:
            options.enable_profiling, options.profile_file_prefix = True, f"profile-{os.getpid()}"
            # Left to itself, the binding answers a provider's error by starting over on the CPU.
            session = self.session(model, options, providers=[self.provider], enable_fallback=0)
            session.disable_fallback()
            if self.provider not in session.get_providers():
                raise RuntimeError("the session was made without it")
        return session, saved.read_bytes() if as_written and saved.exists() else None

    def left_to_cpu(self, session: Any) -> list[str] | None:
        """The ops that ran on the CPU instead. Empty if no node ran, None if all ran on the provider."""
        if self.provider == _CPU:
            return None
        profile = Path(session.end_profiling())
        events = [event.get("args", {}) for event in json.loads(profile.read_bytes(), strict=False)]
        profile.unlink()
        nodes = [event for event in events if event.get("provider") and "Memcpy" not in event["op_name"]]
        on_cpu = [node["op_name"] for node in nodes if node["provider"] == _CPU]
        return list(dict.fromkeys(on_cpu)) if on_cpu or not nodes else None


class _Reference:
    def __init__(self) -> None:
        self.module = importlib.import_module("onnx")
        self.evaluator = importlib.import_module("onnx.reference").ReferenceEvaluator
        importlib.import_module("onnx.reference.ops")  # slow, so not left for the first test's time limit
        self.function = importlib.import_module("onnx.reference.op_run").OpFunction

    def load(self, model: bytes, as_written: bool) -> tuple[Any, Any]:
        evaluator = self.evaluator(self.module.load_model_from_string(model))
        return evaluator, any(isinstance(node, self.function) for node in evaluator.rt_nodes_)


def _answer(engine: _Runtime | _Reference, request: dict[str, Any]) -> dict[str, Any]:
    stage = "load"
    try:
        if isinstance(engine, _Runtime) and request["lists_kernels"]:
            return {"kernels": engine.kernels()}
        session, loaded = engine.load(request["model"], request["as_written"])
        stage = "run"
        outputs = []
        for feeds in request["feeds"]:
            outputs.extend(session.run(None, {name: unpack(value) for name, value in feeds.items()}))
        left = engine.left_to_cpu(session) if isinstance(engine, _Runtime) else None
        return {"outputs": pack(outputs), "loaded": loaded, "left_to_cpu": left}
    except Exception as error:
        return {"stage": stage, "error": str(error) or type(error).__name__}


def _serve(role: str, provider: str) -> None:
    # Whatever the runtime prints, from Python or from C++, must not land among the messages.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    engine = _Runtime(provider) if role == "runtime" else _Reference()
    answers.write(b"\n" + GREETING)
    location = str(Path(engine.module.__file__ or "").parent)
    version = str(getattr(engine.module, "__version__", "unknown"))
    about = engine.about() if isinstance(engine, _Runtime) else {}
    send(answers, {"version": version, "location": location, "bits": struct.calcsize("P") * 8, **about})
    for batch in iter(lambda: receive(sys.stdin.buffer), None):
        for request in pickle.loads(batch):
            send(answers, _answer(engine, request))


if __name__ == "__main__":
    _serve(*sys.argv[1:])
