"""What a CI service must offer to the scheduler, and how many calls to it are made at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from orchestrator.errors import CredentialError, IntegrateError
from orchestrator.pipelines.evidence import Evidence
from orchestrator.pipelines.model import Jobs, Pipeline, Progress, Revision, Run

Item = TypeVar("Item")

WORKERS = 32


class Runner(ABC):
    """Safe to call from several threads. Failures are `ServiceError`s, after the retry policy gave up.

    The defaults are for a service that lacks the feature.
    """

    @abstractmethod
    def pipelines(self, revision: Revision | None) -> list[Pipeline]:
        """This runner's pipelines. Raises one `UsageError` for all that cannot be found or run.

        Called at every poll, so what does not change is read once. `revision` is None before the push.
        """

    def follows(self, key: str) -> bool:
        """Whether this runner follows a workflow that was seen earlier, although it no longer lists it."""
        return False

    @abstractmethod
    def list_runs(self, pipelines: Sequence[Pipeline], revision: Revision) -> list[Run]:
        """The runs of these pipelines on the branch, at any commit and whoever started them, oldest first.

        This is the poll: one request, however many pipelines there are.
        """

    @abstractmethod
    def find_run(self, run: Run) -> Run | None:
        """A known run that the list lacks. None means that it was deleted."""

    @abstractmethod
    def start(
        self, pipeline: Pipeline, revision: Revision, known: Collection[str], producer: Run | None
    ) -> Run:
        """Queues exactly one run, even if the reply is lost. It is pinned to `producer`, if that is given.

        `known` holds the ids of its earlier runs, so that a look-up does not mistake one for the new run.
        """

    def difference(self, pipeline: Pipeline, run: Run) -> str:
        """How the run's settings differ from the config's, in words. Empty if they do not. No request."""
        return ""

    def stages_left_out(self, run: Run) -> list[str]:
        """The skipped stages of a passed run, if a person queued it and so may have deselected them."""
        return []

    def jobs(self, run: Run) -> Jobs:
        """Of a finished run's latest attempt."""
        return {}

    def consumes(self, pipeline: Pipeline, run: Run, producer: Run) -> bool | None:
        """Whether the service says that `run` takes its input from `producer`. None if it does not say."""
        return None

    def retry(self, run: Run) -> int | None:
        """Retries a finished run's failed parts in place, exactly once, and returns the new attempt's number.

        None means that it cannot, and that nothing was started. Like `start` and `cancel`, it raises
        `DeniedError` if the token may not.
        """
        return None

    def progress(self, run: Run) -> Progress:
        """Asked when the service still lists a run as finished after a retry."""
        return Progress(1, run.state.is_finished)

    def awaits_approval(self, run: Run) -> bool:
        """Whether an active run waits for a person although its note does not say so. May send a request."""
        return False

    @abstractmethod
    def cancel(self, run: Run) -> None:
        """Does nothing to a run that has finished or gone."""

    @abstractmethod
    def evidence(self, run: Run, folder: Path) -> Evidence:
        """Of a failed or cancelled run's latest attempt. Logs go in `folder`, which the caller removes."""

    def base_runs(self, pipelines: Sequence[Pipeline], branch: str) -> list[Run]:
        """Each pipeline's newest passed or failed run on that branch, if it has one."""
        return []


def for_each(work: Callable[[Item], None], items: Sequence[Item]) -> None:
    """Does all the work, then raises one error. A credential error comes first, and stops further work."""
    errors: list[IntegrateError] = []

    def guarded(item: Item) -> None:
        if not any(isinstance(error, CredentialError) for error in errors):
            try:
                work(item)
            except IntegrateError as error:
                errors.append(error)

    pool = ThreadPoolExecutor(WORKERS)
    try:
        list(pool.map(guarded, items))
    finally:
        pool.shutdown(cancel_futures=True)
    if errors:
        raise min(errors, key=lambda error: not isinstance(error, CredentialError))
