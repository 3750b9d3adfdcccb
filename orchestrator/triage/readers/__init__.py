"""The readers of each log format. `junit` and `conformance` read whole files instead of lines."""

from orchestrator.triage.readers import (
    cmake,
    compilers,
    downloads,
    java,
    native_tests,
    onnx,
    other_tests,
    packages,
    process,
    pytest,
    python,
    service,
)

READERS = (
    *(native_tests.GTEST, native_tests.CTEST, onnx.TEST_RUNNER, pytest.READER, python.UNITTEST),
    *(*other_tests.READERS, java.GRADLE, java.MAVEN, onnx.ERRORS, onnx.GENERATED_DOCS, cmake.READER),
    *(
        *packages.READERS,
        downloads.READER,
        compilers.READER,
        python.TRACEBACKS,
        process.READER,
        service.READER,
    ),
)
"""The first that yields anything for a line has read it, so the general ones come last."""
