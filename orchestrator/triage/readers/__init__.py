"""One module for each log format.

A reader has `TRIGGER`, an RE2 pattern that finds the lines worth a look, and `read(line)`, which looks around
such a line and yields hits. A trigger sees raw bytes, so it must not span a place where colours change, and
it should be rare in passing logs, because all of the time goes into the lines that triggers find.

`junit` and `conformance` read whole files, and have no trigger.
"""

from collections.abc import Iterator
from typing import Protocol

from orchestrator.triage.hit import Hit
from orchestrator.triage.log import Line
from orchestrator.triage.readers import (
    cmake,
    compilers,
    ctest,
    docker,
    downloads,
    generated_docs,
    go_and_rust,
    gradle,
    gtest,
    jest,
    lit,
    maven,
    mocha,
    npm,
    nuget,
    onnx_errors,
    onnx_test_runner,
    pip,
    process,
    pytest,
    python,
    service,
    unittest,
    xunit,
)


class Reader(Protocol):
    __name__: str
    TRIGGER: str

    def read(self, line: Line) -> Iterator[Hit]: ...


READERS: tuple[Reader, ...] = (
    *(gtest, ctest, onnx_test_runner, pytest, unittest, mocha, xunit, gradle, maven, lit, jest, go_and_rust),
    *(onnx_errors, generated_docs, cmake, pip, npm, nuget, docker, downloads, compilers),
    *(python, process, service),
)
"""The first that yields anything for a line has read it, so the general ones come last."""
