"""What an attempt of a build does on the Azure DevOps fake."""

from dataclasses import dataclass, field, replace

EXIT_CODE = "Bash exited with code '1'."
LOST_AGENT = (
    "We stopped hearing from agent pool-7. Verify the agent machine is running and has a healthy "
    "network connection."
)
DISCONNECTED = "Provisioning the machine failed (Error Type: Disconnect)."
DEPROVISIONED = "Received request to deprovision: the pool took pool-7 back."
TIMED_OUT = "The job running on agent pool-7 ran longer than the maximum time of 60 minutes."
INTERRUPTED = "The operation was canceled."


@dataclass(frozen=True)
class Outcome:
    """What one attempt does in its first job. Make one with the functions below."""

    result: str | None
    log: str | bytes | None = None
    step_result: str = "failed"
    step_errors: tuple = ()
    job_errors: tuple = ()
    job_warnings: tuple = ()
    later_steps: str = "skipped"
    """The result of the steps after the one that ends this way."""
    tests: dict = field(default_factory=dict)
    stages: tuple = ()
    """The stages that end this way. Default: the first that runs."""
    invalid: str = ""
    others: tuple = ()
    """What the stage's other jobs do."""
    first_try: "Outcome | None" = None
    """What the job did before the service retried it by itself."""
    checkpoint: str = ""
    """The type of the check that it waits for."""

    @property
    def jobs(self):
        """Every stage also has a job that passes."""
        return (self, *self.others, passes())

    @property
    def overall(self):
        """One cancelled job leaves the stage and the build cancelled, whatever else failed."""
        results = [job.result for job in self.jobs]
        return next((result for result in ("canceled", "failed") if result in results), self.result)

    def beside(self, *others):
        return replace(self, others=others)

    def after(self, first_try):
        return replace(self, first_try=first_try)


def passes():
    return Outcome("succeeded", step_result="succeeded", later_steps="succeeded")


def fails(log="", *, tests=None, stages=(), errors=(EXIT_CODE,)):
    """`tests` maps each published test's name to its message, or to (outcome, message)."""
    return Outcome("failed", log, step_errors=tuple(errors), tests=tests or {}, stages=tuple(stages))


def is_skipped():
    """For a job, by its own condition: `passes().beside(is_skipped())`."""
    return Outcome("skipped")


def partly_succeeds(log=""):
    return Outcome("partiallySucceeded", log, "succeededWithIssues", (EXIT_CODE,), later_steps="succeeded")


def loses_agent(*, stages=(), errors=(LOST_AGENT,), warnings=(), result="failed"):
    return Outcome(result, None, result, (), errors, warnings, "abandoned", stages=tuple(stages))


def disconnects():
    return loses_agent(errors=(DISCONNECTED,), warnings=(DEPROVISIONED,), result="canceled")


def times_out(log="", *, result="failed"):
    return Outcome(result, log, "canceled", (INTERRUPTED,), (TIMED_OUT,), (DEPROVISIONED,), "abandoned")


def is_cancelled():
    """By a person, or by the tool."""
    return Outcome("canceled", "", "canceled", (INTERRUPTED,))


def never_starts(reason="The pipeline is not valid. Could not find a pool with name onnxruntime-gpu."):
    return Outcome("failed", invalid=reason)


def keeps_running():
    """Until `finish` or a cancellation."""
    return Outcome(None)


def waits_at(checkpoint="Checkpoint.Approval"):
    """Until `approve`. The list of builds shows it as running."""
    return Outcome(None, checkpoint=checkpoint)
