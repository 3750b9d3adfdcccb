"""Errors of ONNX itself that end a program, in or outside a test runner."""

import re
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.triage.context import unfinished_test
from orchestrator.triage.hit import Hit, Weight, at
from orchestrator.triage.log import Line
from orchestrator.triage.symptoms import diagnose_test

TRIGGER = r"failed to legalize operation 'onnx\.|File already exists in database: "


def read(line: Line) -> Iterator[Hit]:
    # A test of the compiler quotes the error that it expects.
    if re.search(TRIGGER, line.text) and not re.search(r"expected-error|CHECK[\w-]*:", line.text):
        symptom = diagnose_test(line.text)
        found = at(line, Weight.CAUSE, symptom, [line, *line.after(1)])
        unfinished = unfinished_test(line.before()) if "database" in line.text else None
        yield replace(found, test=unfinished[0]) if unfinished else found
