"""Failures, their groups, and what changed between two commits. All text in them is redacted."""

import json
import sys
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Any

from pydantic import Field, TypeAdapter

from orchestrator.conformance.gaps import KernelGap
from orchestrator.failure_kinds import Category, Owner
from orchestrator.pipelines.model import RunState
from orchestrator.values import Value

_NO_FIELDS: set[str] = set()


class Verdict(StrEnum):
    NEW = "new"
    ALSO_ON_BASE = "also-on-base"
    FLAKY = "flaky"
    INFRASTRUCTURE = "infrastructure"
    UNKNOWN = "unknown"


class Failure(Value):
    log: str = ""
    """The file's name for `integrate triage`, and the step's for a pipeline."""
    test: str | None = None
    op: str | None = None
    category: Category = Category.UNKNOWN
    transient: bool = False
    message: str = ""
    """One line."""
    numbers: dict[str, float | str] = Field(default_factory=dict)
    """What the log printed, such as `max_abs_diff`. Shapes, `inf` and `nan` are text."""
    excerpt: str = ""
    """A few lines, kept because builds get deleted."""
    line: int | None = None
    step: str = ""
    url: str = ""
    reader: str = ""
    """The format that it was read from, such as `gtest`."""
    suite: str = ""
    """The class of a unittest test. Its failure says nothing of whether other classes ran."""
    stopped_the_rest: bool = False
    """Its runner was told to stop at a failure, as by `pytest -x`."""
    rule: str = ""
    """The name of the rule that gave the category, such as `hash-mismatch`."""
    signature: str = ""
    """What tells this cause from others of its category, without paths, times and addresses."""
    known: str = ""
    """The name of the playbook's known failure that matched."""
    advice: str = ""
    """That known failure's advice."""
    owner: Owner | None = None
    """The owner that the known failure names."""
    todo: str | None = None
    """The `bump.todo` entry that the known failure names."""
    cause: str | None = None
    """The diagnosis of `integrate conformance`, such as `onnx-test-data`."""
    kernel: KernelGap | None = None

    def compact(self) -> "Failure":
        """A run can have 50,000. Nothing asks which fields were given, and that set is the largest part."""
        object.__setattr__(self, "__pydantic_fields_set__", _NO_FIELDS)
        return self


_FAILURES = TypeAdapter(tuple[Failure, ...])


def dump_failures(failures: Sequence[Failure]) -> Iterator[bytes]:
    """A JSON array, in pieces."""
    yield b"["
    for index, failure in enumerate(failures):
        yield (b"," if index else b"") + failure.model_dump_json().encode()
    yield b"]"


def load_failures(text: str) -> tuple[Failure, ...]:
    """One at a time, and with each text held once, however many failures and attempts repeat it."""

    def convert(fields: dict[str, Any]) -> Any:
        fields = {key: sys.intern(text) if isinstance(text, str) else text for key, text in fields.items()}
        return Failure.model_validate(fields).compact() if "category" in fields else fields

    return _FAILURES.validate_python(json.loads(text, object_hook=convert))


class Group(Value):
    id: str
    """The same for the same cause, on every run and machine."""
    title: str
    category: Category
    owner: Owner
    tests: tuple[str, ...] = ()
    ops: tuple[str, ...] = ()
    """Schema names without a domain, as the op diff spells them."""
    pipelines: tuple[str, ...] = ()
    """Where it still fails. Once it fails nowhere, where it did."""
    next_step: str = ""
    todo: str | None = None
    """The `bump.todo` entry that puts it right."""
    verdict: Verdict = Verdict.UNKNOWN
    evidence: str = ""
    """Why the verdict holds, as one sentence."""
    evidence_url: str = ""
    message: str = ""
    excerpt: str = ""
    numbers: dict[str, float | str] = Field(default_factory=dict)
    """Those of the failure that the excerpt shows."""
    step: str = ""
    url: str = ""
    """The step or run that the excerpt is from."""
    causes: tuple[str, ...] = ()
    """The diagnoses of `integrate conformance` for its tests."""
    transient: bool = False
    still_failing: bool = True
    """False when it failed only in an earlier attempt, and a later one got past it."""
    position: tuple[int, int] = Field((0, 0), exclude=True)
    """The attempt in which it first failed in the first of its pipelines, and its place in that attempt."""


class AttemptFindings(Value):
    state: RunState
    url: str = ""
    failures: tuple[Failure, ...] = ()


class PipelineFindings(Value):
    name: str
    attempts: tuple[AttemptFindings, ...] = ()
    """On one commit, oldest first. The last may be unfinished."""
    base: AttemptFindings | None = None
    """The base branch's newest run."""


class Changes(Value):
    """Since the previous commit, whose groups `fixed` and `not_known_yet` hold. None is transient."""

    fixed: tuple[Group, ...] = ()
    new: tuple[Group, ...] = ()
    still_failing: tuple[Group, ...] = ()
    not_known_yet: tuple[Group, ...] = ()
