"""What the Azure DevOps fake holds: definitions, builds, and what each attempt does."""

import uuid
from dataclasses import dataclass, field

from tests.fakes.azure_outcomes import Outcome, is_cancelled, passes

QUEUE, STOP, CONFIGURE = 128, 512, 65536
STAGE_SECONDS = 600


@dataclass(eq=False)
class Definition:
    id: int
    name: str
    yaml: str | None
    """None for a classic pipeline, which has no stages."""
    repository: str
    folder: str = "\\"
    queue_status: str = "enabled"
    draft: bool = False
    consumes: "Definition | None" = None
    alias: str = "build"
    trigger: bool = True
    parameters: tuple | None = None
    """The declared template parameters. None accepts any."""
    stages: tuple = ("Build",)
    needs: dict = field(default_factory=dict)
    """For a stage, the stage that must pass first."""
    skips: tuple = ()
    """The stages whose own condition is false, such as one that only publishes from main."""
    script: list = field(default_factory=list)
    denied: tuple = ()
    """The permissions that the token's owner lacks on this pipeline."""
    triggers: tuple = ()
    """As the service lists them."""


@dataclass
class JobTry:
    name: str
    number: int
    outcome: Outcome
    log_id: int


@dataclass
class StageAttempt:
    stage: str
    number: int
    started: int | None = None
    finished: int | None = None
    outcome: Outcome | None = None
    skipped: bool = False
    log_id: int = 0

    @property
    def tries(self):
        """Each job's name, attempt, outcome and log id. The service's own retry of a job comes last."""
        found = []
        for index, job in enumerate(self.outcome.jobs if self.outcome else ()):
            for retries, outcome in enumerate(filter(None, (job.first_try, job))):
                name = f"Job{index + 1}" if index else "Linux"
                found.append(JobTry(name, self.number + retries, outcome, self.log_id + 100_000 * len(found)))
        return found

    @property
    def result(self):
        if self.skipped:
            return "skipped"
        result = self.outcome.overall if self.outcome else None
        return "succeededWithIssues" if result == "partiallySucceeded" else result


@dataclass(eq=False)
class Build:
    id: int
    definition: Definition
    branch: str
    """Without `refs/heads/`."""
    commit: str
    number: str
    queued: int
    reason: str = "manual"
    parameters: dict = field(default_factory=dict)
    consumed: "Build | None" = None
    deselected: tuple = ()
    """The stages that a person left out. As on the service, only the timeline shows them, as skipped."""
    status: str = "notStarted"
    result: str | None = None
    started: int | None = None
    finished: int | None = None
    deleted: bool = False
    tags: list = field(default_factory=list)
    outcome: Outcome | None = None
    attempts: int = 1
    stages: dict = field(default_factory=dict)
    """Each stage's attempts, oldest first."""
    polls_seen: int = 0
    hidden_for: int = 0
    stale_for: int = 0
    stale_result: str | None = None

    @property
    def name(self):
        return self.definition.name

    @property
    def stage_attempts(self):
        return [attempt for attempts in self.stages.values() for attempt in attempts]


def guid(*parts):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)))


class AzureState:
    """What tests set up and inspect. Wherever a definition is asked for, its name will do."""

    repository = "microsoft/onnxruntime"
    default_outcome = passes()
    """For an attempt that has no script."""
    polls_to_finish = 1
    """In how many lists of its branch an attempt reads as running."""

    # Behaviour that only a live service can confirm. Set one on the instance to get the other answer.
    list_lag = 0
    """How many lists miss a new build."""
    retry_lag = 0
    """In how many lists a retried build still reads as completed."""
    retry_counts_for_skipped_stages = True
    paused_starts = False
    shown_parameters = staticmethod(lambda given: given)
    """What a build's reply makes of the parameters that it was queued with."""

    def __init__(self):
        super().__init__()
        self.definitions = []
        self.builds = []
        """Every build in the order of queueing, deleted ones too."""
        self._clock = 0

    def add(self, name, yaml="", *, id=None, consumes=None, repository=None, **details):
        """Adds a definition. `details` are fields of `Definition`."""
        if yaml == "":
            yaml = f"ci/{name.lower().replace(' ', '-')}.yml"
        id = id or max((definition.id for definition in self.definitions), default=100) + 1
        producer = consumes and self.definition(consumes)
        definition = Definition(id, name, yaml, repository or self.repository, consumes=producer, **details)
        self.definitions.append(definition)
        return definition

    def definition(self, name):
        if isinstance(name, Definition):
            return name
        (found,) = (definition for definition in self.definitions if definition.name == name)
        return found

    def script(self, name, *outcomes):
        """What the definition's next attempts do, be they new builds or retries in place."""
        self.definition(name).script = list(outcomes)

    def builds_of(self, name):
        return [build for build in self.builds if build.definition is self.definition(name)]

    def queue(self, name, branch, commit, *, outcome=None, consumed=None, **details):
        """Queues as a person would. Without `consumed`, a consumer takes main's packages."""
        with self.lock:
            definition, id = self.definition(name), 5001 + len(self.builds)
            if definition.consumes and not consumed:
                consumed = self._build_on_main(definition.consumes)
            details.setdefault("number", f"20260611.{id - 5000}")
            build = Build(id, definition, branch, commit, queued=self._now(), consumed=consumed, **details)
            build.outcome, build.hidden_for = outcome or self._next_outcome(definition), self.list_lag
            build.stages = {stage: [StageAttempt(stage, 1)] for stage in definition.stages}
            self.builds.append(build)
            return build

    def ran(self, name, branch, commit, outcome=None, **details):
        """A build that has already finished, such as one on the base branch. It triggers nothing."""
        with self.lock:
            build = self.queue(name, branch, commit, outcome=outcome or passes(), **details)
            build.hidden_for = 0
            self._complete(build, build.outcome)
            return build

    def finish(self, build, outcome=None):
        """Ends a build, or a definition's newest one. It passes unless told otherwise."""
        with self.lock:
            build = build if isinstance(build, Build) else self.builds_of(build)[-1]
            self._complete(build, outcome or passes())
            for consumer in self.definitions if build.result == "succeeded" else ():
                if consumer.consumes is build.definition and consumer.trigger:
                    self.queue(consumer, build.branch, build.commit, consumed=build, reason="resourceTrigger")

    def approve(self, name):
        self.builds_of(name)[-1].outcome = self._next_outcome(self.definition(name))

    def notice_push(self, branch, commit):
        """Starts the pipelines that have a push trigger, whatever its filters."""
        for definition in self.definitions:
            if any(trigger["triggerType"] == "continuousIntegration" for trigger in definition.triggers):
                self.queue(definition, branch, commit, reason="individualCI")

    def delete(self, build):
        (build if isinstance(build, Build) else self.builds_of(build)[-1]).deleted = True

    def retry(self, build, stage):
        """Retries one stage, as the button does."""
        with self.lock:
            if build.status == "completed":
                build.stale_for, build.stale_result = self.retry_lag, build.result
                build.status, build.result, build.polls_seen = "inProgress", None, 0
                build.outcome = self._next_outcome(build.definition)
                build.attempts += 1
            attempts = build.stages[stage]
            attempts.append(StageAttempt(stage, len(attempts) + 1, self._now()))
            self._reopen_dependents(build, stage)

    def _reopen_dependents(self, build, stage):
        for dependent in (name for name, needed in build.definition.needs.items() if needed == stage):
            attempts = build.stages[dependent]
            if not self.retry_counts_for_skipped_stages:
                attempts.pop()
            attempts.append(StageAttempt(dependent, len(attempts) + 1))
            self._reopen_dependents(build, dependent)

    def _build_on_main(self, definition):
        on_main = [build for build in self.builds_of(definition) if build.branch == "main"]
        return on_main[-1] if on_main else Build(4000, definition, "main", "0" * 40, "20260601.1", 0)

    def _next_outcome(self, definition):
        return definition.script.pop(0) if definition.script else self.default_outcome

    def _now(self):
        self._clock += 1
        return self._clock

    def _advance(self, build):
        """Time passes for a build when its branch is listed."""
        if build.status == "cancelling":
            self._complete(build, is_cancelled())
        elif build.status != "completed" and (
            build.definition.queue_status != "paused" or self.paused_starts
        ):
            build.status, build.started = "inProgress", build.started or self._now()
            build.polls_seen += 1
            if build.outcome.result and build.polls_seen > self.polls_to_finish:
                self.finish(build, build.outcome)

    def _complete(self, build, outcome):
        if not outcome.invalid and (build.started or outcome.result != "canceled"):
            build.started = build.started or self._now()
            self._run_stages(build, outcome)
        results = {attempts[-1].result for attempts in build.stages.values()}
        build.result = "failed" if outcome.overall == "succeeded" and "failed" in results else outcome.overall
        build.status, build.outcome, build.finished = "completed", outcome, self._now()

    def _run_stages(self, build, outcome):
        open_attempts = [attempts[-1] for attempts in build.stages.values() if not attempts[-1].finished]
        left_out = (*build.definition.skips, *build.deselected)
        affected = outcome.stages or [it.stage for it in open_attempts if it.stage not in left_out][:1]
        for attempt in open_attempts:
            needed = build.definition.needs.get(attempt.stage)
            attempt.skipped = bool(needed) and build.stages[needed][-1].result != "succeeded"
            attempt.skipped |= attempt.stage in left_out
            if not attempt.skipped:
                attempt.started = attempt.started or self._now()
                self._clock += STAGE_SECONDS
                attempt.outcome = outcome if attempt.stage in affected else passes()
            attempt.finished = attempt.log_id = self._now()
