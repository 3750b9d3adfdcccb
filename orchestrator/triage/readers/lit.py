"""LLVM's lit, which runs onnx-mlir's compiler tests."""

import re
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.triage.context import texts, until
from orchestrator.triage.hit import Hit, failed_test
from orchestrator.triage.log import Line
from orchestrator.triage.symptoms import TIMEOUT

TRIGGER = r"(?:FAIL|TIMEOUT|UNRESOLVED): [^\n:]+ :: "

_RESULT = re.compile(r"(FAIL|TIMEOUT|UNRESOLVED): [^:]+ :: (\S.*) \(\d+ of \d+\)")
_OUTPUT_END = re.compile(r"^\*{20}$|^[A-Z]+: .* \(\d+ of \d+\)|^Testing Time")


def read(line: Line) -> Iterator[Hit]:
    if result := _RESULT.match(line.text):
        body = until(line.after(), _OUTPUT_END)
        errors = [text for text in texts(body) if re.search(r"error: |Stack dump:|Assertion ", text)]
        found = failed_test(result[2], errors or texts(body), (line.start, (body or [line])[-1].end))
        yield replace(found, symptom=TIMEOUT.saying(line.text)) if result[1] == "TIMEOUT" else found
