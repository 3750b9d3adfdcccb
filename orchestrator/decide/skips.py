"""Plans the commits that skip tests, and that take a skip out."""

from collections.abc import Mapping, Sequence

from orchestrator.conformance.cpp_skips import CppSkips
from orchestrator.conformance.filter_edits import as_comment, with_exact_skips
from orchestrator.conformance.projectfiles import read_committed
from orchestrator.decide.answers import Answer
from orchestrator.decide.history import message_of
from orchestrator.decide.left_over import skip_comment
from orchestrator.decide.model import ExpectedFailure, SkipDecision, UnskipDecision
from orchestrator.files import UTF_8
from orchestrator.git.changeset import Changeset
from orchestrator.predict.node_tests import NodeTests
from orchestrator.words import counted, series


def plan_skips(tests: NodeTests, release: str, answers: Sequence[Answer]) -> Changeset:
    chosen = [
        (answer.decision, answer.why) for answer in answers if isinstance(answer.decision, SkipDecision)
    ]
    assert tests.filters  # or no test would be expected to fail
    assert tests.filter_file
    comments = {
        failure.test: as_comment(skip_comment(release, decision.label, _reason(failure, why)))
        for decision, why in chosen
        for failure in decision.tests
    }
    failures = [failure for decision, _ in chosen for failure in decision.tests]
    saved = tests.filter_file
    filters = with_exact_skips(tests.filters, tests.playbook.conformance, comments, saved.newline)
    files = {filters.path: saved.encode(filters.text)}
    files |= _cpp_files(
        tests, {failure.test: comments[failure.test] for failure in failures if failure.loads}
    )
    labels = series([decision.label for decision, _ in chosen], 3)
    body = "They are expected to fail. Each skip says why."
    if wrong := [failure.test for failure in failures if failure.is_wrong_value]:
        body += f" The kernel gives WRONG VALUES in {series(wrong)}."
    subject = f"Skip {counted(len(failures), 'node test')} of {labels}"
    return Changeset(tests.tree, message_of(subject, body, release, tests.onnx.commit), files)


def _reason(failure: ExpectedFailure, why: str) -> str:
    """A comment is cut at its end, so wrong values are named first."""
    parts = ["WRONG VALUES" if failure.is_wrong_value else "", why, failure.reason]
    return "; ".join(filter(None, parts))


def _cpp_files(tests: NodeTests, reasons: Mapping[str, str]) -> dict[str, bytes]:
    """The C++ runner does not read the filter file."""
    paths = tests.playbook.conformance.cpp_skips if reasons else ()
    saved = {path: file for path in paths if (file := read_committed(tests.tree, path, UTF_8))}
    sources = {path: CppSkips(path, file.text) for path, file in saved.items()}
    listed = {test for source in sources.values() for test in source.listed("cpu")}
    new = {test: reason for test, reason in reasons.items() if test not in listed}
    for path, source in sources.items():
        if new and source.has_list and (insertion := source.insertion(new, None)):
            file = saved[path]
            return {path: file.encode(insertion.into(file.text, file.newline))}
    return {}


def plan_unskips(tests: NodeTests, release: str, answers: Sequence[Answer]) -> Changeset:
    decisions = [answer.decision for answer in answers if isinstance(answer.decision, UnskipDecision)]
    patterns = {decision.pattern for decision in decisions}
    filters = tests.filters
    assert filters  # or no skip would have waited
    assert tests.filter_file
    going = []
    for name in tests.playbook.conformance.skip_lists:
        if container := filters.root.member(name):
            for entry, node in zip(filters.value[name], container.children, strict=True):
                pattern = entry if isinstance(entry, str) else entry[-1]
                if pattern in patterns:
                    going.append(node)
    text = filters.without(going).text
    for decision in decisions:
        if text.count(decision.heading) == 1 and patterns.issuperset(decision.under_heading):
            text = text.replace(decision.heading, "")
    subject = f"Remove {counted(len(going), 'skip')} that waited for ONNX {release}"
    message = message_of(subject, "Their tests run again.", release, tests.onnx.commit)
    return Changeset(tests.tree, message, {filters.path: tests.filter_file.encode(text)})
