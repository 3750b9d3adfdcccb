"""`go test`, `cargo test`, nextest, and rustc."""

import re
from collections.abc import Iterator
from itertools import dropwhile

from orchestrator.triage.context import texts, until
from orchestrator.triage.hit import Hit, Weight, at, failed_test
from orchestrator.triage.log import Line
from orchestrator.triage.symptoms import COMPILE_ERROR

TRIGGER = r"--- FAIL: |---- \S+ stdout ----|FAIL(?:\x1b\[\d*m)? \[ *[\d.]+s\]|error\[E\d{4}\]"

_GO = re.compile(r"\s*--- FAIL: (\S+) \(")
_GO_MARK = re.compile(r"^\s*(?:--- |=== |FAIL|ok |PASS|##\[)")
_CARGO = re.compile(r"---- (\S+) stdout ----|\s+FAIL \[ *[\d.]+s\] (?:\(.*\) )?\S+ (\S+)$")
_RUST_ERROR = re.compile(r"panicked at|^\s*Error: ")
_BACKTRACE = re.compile(r"^\s*(?:stack backtrace:|note: run with|failures:$)")


def read(line: Line) -> Iterator[Hit]:
    if test := _GO.match(line.text):
        # With -v, what a test printed comes before its result.
        body = until(line.after(200), _GO_MARK) or until(line.before(12), _GO_MARK)[::-1]
        yield failed_test(test[1], texts(body), (line.start, max(each.end for each in (line, *body))))
    elif test := _CARGO.match(line.text):
        output = until(line.after(400), re.compile(r"^---- \S+ stdout|^\s+(?:PASS|FAIL|Summary) \[|^##\["))
        error = list(dropwhile(lambda each: not _RUST_ERROR.search(each.text), output))
        passed = next((each.text for each in output if each.text.startswith("test result: ")), "")
        if test[2] or (error and "result: ok" not in passed):
            message = until(error[:20], _BACKTRACE)
            yield failed_test(test[1] or test[2], texts(message), (line.start, (message or [line])[-1].end))
    elif error_code := re.match(r"\s*error\[E\d+\]: (.*)", line.text):
        shown = [line, *until(line.after(8), re.compile("^$"))]
        file = re.search(r"--> .*?([\w-]+\.rs)", "\n".join(texts(shown)))
        name = file[1] if file else "rustc"
        yield at(line, Weight.CAUSE, COMPILE_ERROR.saying(f"{name}: {error_code[1]}", name), shown)
