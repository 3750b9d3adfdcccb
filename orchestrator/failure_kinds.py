"""What kind of failure it is and who has to fix it, for logs, node tests and playbooks alike."""

from enum import StrEnum


class Category(StrEnum):
    """The symptom, whatever its cause."""

    MISSING_KERNEL = "missing-kernel"
    UNSUPPORTED_OPSET = "unsupported-opset"
    NUMERIC_MISMATCH = "numeric-mismatch"
    SHAPE_MISMATCH = "shape-mismatch"
    TEST_DATA = "test-data"
    BUILD_ERROR = "build-error"
    DEPENDENCY = "dependency"
    STALE_DOCS = "stale-docs"
    CRASH = "crash"
    TIMEOUT = "timeout"
    INFRASTRUCTURE = "infrastructure"
    UNKNOWN = "unknown"


class Owner(StrEnum):
    ONNX = "onnx"
    RUNTIME = "runtime"
    INFRASTRUCTURE = "infrastructure"
    BOTH = "both"

    def title_for(self, project: str = "the runtime") -> str:
        titles = {Owner.ONNX: "ONNX", Owner.RUNTIME: project, Owner.BOTH: f"ONNX or {project}"}
        return titles.get(self, "infrastructure")
