"""The regular expressions of a playbook."""

import pytest

from orchestrator import patterns
from orchestrator.patterns import find_all, occurs_in_log


@pytest.mark.parametrize(
    "pattern", [r"^disk (?!almost)\w+$", r"(?<=disk )fu(l)\1", r"^disk (?P<state>full)$"]
)
def test_files_and_logs_take_the_same_syntax(pattern):
    text = "error\ndisk full\ndisk almost"
    assert [path for path, _ in find_all("rule", pattern, {"a": text, "b": "disk almost"})] == ["a"]
    assert occurs_in_log(pattern, text.upper()) and not occurs_in_log(pattern, "disk almost")


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [(r"\Qa.b\E", "a.b", "axb"), (r"^\w+$", "e", "é"), (r"x{,2}", "x{,2}", "xx"), (r"\x{41}\z", "a", "ab")],
)
def test_a_known_failure_written_for_re2_keeps_its_meaning(pattern, matching, other):
    assert occurs_in_log(pattern, matching) and not occurs_in_log(pattern, other)


def test_a_known_failure_that_runs_out_of_time_is_ignored_with_one_warning(monkeypatch, caplog):
    monkeypatch.setattr(patterns, "PATTERN_SECONDS", 0.05)
    monkeypatch.setattr(patterns, "_too_slow", set())
    monkeypatch.setattr(patterns.log, "handlers", [caplog.handler])
    monkeypatch.setattr(patterns.log, "propagate", False)
    assert not any(occurs_in_log("(?=a)(a|aa)+$", "a" * 5000 + "!") for _ in range(2))
    assert caplog.text.count("is now ignored") == 1
