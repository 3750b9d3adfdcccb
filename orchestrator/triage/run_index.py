"""What one run proves about a failure that was seen in another."""

from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from itertools import islice

from orchestrator.failure_kinds import Category
from orchestrator.pipelines.model import RunState
from orchestrator.triage import symptoms
from orchestrator.triage.failures import generalised
from orchestrator.triage.model import AttemptFindings, Failure

# A job fetches, builds, and then tests. Reaching one stage proves the ones before it.
_STAGES = {Category.DEPENDENCY: 0, Category.BUILD_ERROR: 1}
_TEST_STAGE = 2
_STOPS_THE_RUNNER = (Category.CRASH, Category.TIMEOUT, Category.INFRASTRUCTURE)
_SAYS_NO_CAUSE = (symptoms.EXIT_CODE.rule, symptoms.CANCELLED.rule, symptoms.BUILD_STOPPED.rule)


class Outcome(Enum):
    SAME_FAILURE = auto()
    GOT_PAST = auto()
    UNKNOWN = auto()


class RunIndex:
    """A run, indexed so that thousands of failures can be looked up in it."""

    def __init__(self, run: AttemptFindings) -> None:
        self.run = run
        self._of_test: dict[str | None, list[Failure]] = defaultdict(list)
        self._stages: dict[str, set[int]] = defaultdict(set)
        self._finished_runners: set[tuple[str, str, str]] = set()
        self._stopped_steps: set[str] = set()
        for failure in run.failures:
            self._of_test[failure.test].append(failure)
            if (stage := _stage(failure)) is not None:
                self._stages[_job(failure)].add(stage)
            if failure.test is None or failure.category in _STOPS_THE_RUNNER or failure.stopped_the_rest:
                self._stopped_steps.add(failure.step)
            else:
                self._finished_runners.add(_runner(failure))

    def outcome_of(self, failure: Failure) -> Outcome:
        if self.run.state is RunState.PASSED:
            return Outcome.GOT_PAST
        others = self._of_test.get(failure.test, [])
        if any(_is_the_same(failure, other) for other in others):
            return Outcome.SAME_FAILURE
        if self.run.state is RunState.FAILED and self._got_past(failure, others):
            return Outcome.GOT_PAST
        return Outcome.UNKNOWN

    def _got_past(self, failure: Failure, others: list[Failure]) -> bool:
        if failure.category is Category.INFRASTRUCTURE:
            return not any(other.rule == failure.rule for other in others)
        if failure.test is None:
            stage, reached = _stage(failure), self._stages.get(_job(failure))
            return stage is not None and reached is not None and min(reached) > stage
        if others:  # a test that now gets further than it did
            return all(_progress(other) > _progress(failure) >= 0 for other in others)
        # Its runner ran to the end in the same step, and named other tests but not this one.
        # A test result without a step may be from any of the steps that stopped.
        stopped = failure.step in self._stopped_steps if failure.step else bool(self._stopped_steps)
        return _runner(failure) in self._finished_runners and not stopped


class AttemptsIndex:
    """A pipeline's attempts on one commit. A failure that recurs in each is looked up in them once."""

    def __init__(self, attempts: Sequence[AttemptFindings]) -> None:
        self.runs = tuple(map(RunIndex, attempts))
        self._passes: dict[tuple[object, ...], list[int]] = {}

    def is_past(self, failure: Failure, seen_in: int) -> bool:
        """Whether the newest later attempt that shows anything got past it."""
        later = range(len(self.runs) - 1, seen_in, -1) if self.passed_in(failure, seen_in) else ()
        shown = (self.runs[index].outcome_of(failure) for index in later)
        newest = next((outcome for outcome in shown if outcome is not Outcome.UNKNOWN), None)
        return newest is Outcome.GOT_PAST

    def passed_in(self, failure: Failure, seen_in: int) -> RunIndex | None:
        if len(self.runs) == 1:
            return None
        key = _compared(failure)
        if key not in self._passes:
            passes = (i for i, run in enumerate(self.runs) if run.outcome_of(failure) is Outcome.GOT_PAST)
            self._passes[key] = list(islice(passes, 2))  # one of two is another attempt than any given
        return next((self.runs[index] for index in self._passes[key] if index != seen_in), None)


def _compared(failure: Failure) -> tuple[object, ...]:
    """All that `outcome_of` reads of a failure."""
    wording = () if failure.test else (failure.signature, generalised(failure.message))
    return failure.test, failure.category, failure.rule, *_runner(failure), *wording


def says_no_cause(failure: Failure) -> bool:
    """Two such failures that read alike need not have one cause."""
    return failure.rule in _SAYS_NO_CAUSE and not failure.known


def _is_the_same(failure: Failure, other: Failure) -> bool:
    if failure.category is not other.category:
        return False
    if failure.test:
        return True
    if failure.category is Category.BUILD_ERROR and generalised(failure.message) != generalised(
        other.message
    ):
        return False
    return (failure.rule, failure.signature) == (other.rule, other.signature)


def _runner(failure: Failure) -> tuple[str, str, str]:
    return failure.step, failure.reader, failure.suite


def _job(failure: Failure) -> str:
    return failure.step.rpartition(" / ")[0]


def _stage(failure: Failure) -> int | None:
    if failure.test or failure.category is Category.STALE_DOCS:
        return _TEST_STAGE
    if failure.rule == symptoms.NOT_INSTALLED.rule:
        return None  # an import can fail at any stage
    return _STAGES.get(failure.category)


def _progress(failure: Failure) -> int:
    """How far a model got: loaded, given kernels, run, of the right shape. Negative if that is not known."""
    order = (
        Category.UNSUPPORTED_OPSET,
        Category.MISSING_KERNEL,
        Category.SHAPE_MISMATCH,
        Category.NUMERIC_MISMATCH,
    )
    return order.index(failure.category) if failure.category in order else -1
