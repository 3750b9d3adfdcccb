"""For each kind of cause: its title, who owns it, and what to do next."""

from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.conformance.gaps import by_kernel
from orchestrator.conformance.model import OWNERS, Cause
from orchestrator.failure_kinds import Category, Owner
from orchestrator.triage import symptoms
from orchestrator.triage.model import Failure
from orchestrator.triage.titles import title_for


class Advice(NamedTuple):
    title: str
    """In the tables below it is a label, which `title_for` completes."""
    owner: Owner
    next_step: str


_DIAGNOSE = (
    "Run `integrate conformance` to learn whether the test data, the function body or the kernel is wrong."
)
_REQUEUE = "Run `integrate requeue`. If it happens again, tell the owners of the build machines."
_READ = (
    "Read the excerpt and the step's log. Once the cause is known, add it to the playbook's known failures."
)

_BY_CATEGORY = {
    Category.MISSING_KERNEL: Advice(
        "No kernel[ for {}]",
        Owner.RUNTIME,
        "Write the kernel, or run `integrate decide`, which reuses an old one or defers the op.",
    ),
    Category.UNSUPPORTED_OPSET: Advice(
        "The runtime rejects[ {}]",
        Owner.RUNTIME,
        "Check that the build uses the new onnx (`integrate "
        "check`), and that its tests allow an unreleased opset.",
    ),
    Category.NUMERIC_MISMATCH: Advice("Wrong values[ from {}]", Owner.BOTH, _DIAGNOSE),
    Category.SHAPE_MISMATCH: Advice("Wrong output shape[ from {}]", Owner.BOTH, _DIAGNOSE),
    Category.TEST_DATA: Advice(
        "Test data does not fit its model[: {}]",
        Owner.BOTH,
        "Run `integrate testdata check DIR` on the copy that the tests read. "
        "Replace a stale copy with `integrate testdata sync`; if a fresh one fails too, report it to ONNX.",
    ),
    Category.BUILD_ERROR: Advice(
        "Build error",
        Owner.RUNTIME,
        "Fix the first error on the integration branch. The onnx API may have changed.",
    ),
    Category.DEPENDENCY: Advice(
        "Not available", Owner.RUNTIME, "Check that this version is published, or pin one that is."
    ),
    Category.STALE_DOCS: Advice(
        "Generated documents are out of date",
        Owner.RUNTIME,
        "Generate them again, or take them from the build's artifacts, and commit them.",
    ),
    Category.CRASH: Advice("Crash[ in {}]", Owner.RUNTIME, "Run it alone in a debug build, to get a stack."),
    Category.TIMEOUT: Advice(
        "Time-out[ in {}]",
        Owner.RUNTIME,
        "See whether it hangs or is only slow. Fix the hang, or raise the limit.",
    ),
    Category.INFRASTRUCTURE: Advice(
        "A build machine is missing or broken", Owner.INFRASTRUCTURE, "Tell the owners of the build machines."
    ),
    Category.UNKNOWN: Advice("", Owner.RUNTIME, _READ),
}
_BY_RULE = {
    symptoms.WRONG_TYPE.rule: Advice("Wrong output type[ from {}]", Owner.BOTH, _DIAGNOSE),
    symptoms.NOT_LOWERED.rule: Advice(
        "The compiler cannot lower[ {}]",
        Owner.RUNTIME,
        "Write or extend the op's lowering, or decompose it. Until then, leave out the models that use it.",
    ),
    symptoms.INVALID_MODEL.rule: Advice(
        "A model is refused",
        Owner.BOTH,
        "Run onnx.checker.check_model with full_check on it, under the old and the new onnx. "
        "If only the new one refuses it, correct the model or report it to ONNX.",
    ),
    symptoms.REGISTERED_TWICE.rule: Advice(
        "Registered twice",
        Owner.RUNTIME,
        "Two copies of onnx are in one process. Link it once, hide its symbols, or give one copy its own "
        "ONNX_NAMESPACE. For schemas, check that ONNX_DISABLE_STATIC_REGISTRATION still takes effect.",
    ),
    symptoms.ONNX_LINK_ERROR.rule: Advice(
        "onnx does not link[: {}]",
        Owner.ONNX,
        "onnx's own objects use a name that it does not define. `integrate preflight` rules out the "
        "project's patches, and gives the commands that reproduce it for ONNX.",
    ),
    symptoms.NOT_CACHED.rule: Advice(
        "A file[ of {}] is not in vcpkg's asset cache",
        Owner.RUNTIME,
        "Someone with access must upload the tarball to the asset cache. Then run `integrate requeue`.",
    ),
    symptoms.LOCKED.rule: Advice("Another process held the package manager", Owner.INFRASTRUCTURE, _REQUEUE),
    symptoms.HASH_MISMATCH.rule: Advice(
        "Wrong hash[ of {}]",
        Owner.RUNTIME,
        "Correct the pinned hash. For onnx, `integrate check` finds the pin and `integrate bump` moves it.",
    ),
    symptoms.PATCH_REJECTED.rule: Advice(
        "A patch does not apply[ to {}]", Owner.RUNTIME, "Rebase the patch on the new source, and commit it."
    ),
    symptoms.CONFLICT.rule: Advice(
        "Package versions conflict", Owner.RUNTIME, "Move the pins that conflict together."
    ),
    symptoms.NOT_INSTALLED.rule: Advice(
        "Cannot be found or loaded", Owner.RUNTIME, "Install it, or follow its new name."
    ),
    symptoms.LOST_AGENT.rule: Advice("An agent was lost", Owner.INFRASTRUCTURE, _REQUEUE),
    symptoms.NETWORK.rule: Advice("The network or a server failed", Owner.INFRASTRUCTURE, _REQUEUE),
    symptoms.RATE_LIMIT.rule: Advice("A registry's rate limit was reached", Owner.INFRASTRUCTURE, _REQUEUE),
    symptoms.DISK_FULL.rule: Advice("A disk was full", Owner.INFRASTRUCTURE, _REQUEUE),
    symptoms.NO_MEMORY.rule: Advice(
        "A process was killed or ran out of memory",
        Owner.INFRASTRUCTURE,
        "Run fewer jobs in parallel, or use a larger machine.",
    ),
    symptoms.DENIED.rule: Advice(
        "A credential or certificate was refused",
        Owner.INFRASTRUCTURE,
        "Ask the pipeline's owners to renew it or to grant access.",
    ),
}
_BY_CAUSE = {
    Cause.TEST_DATA: "Ask ONNX to correct the stored outputs.",
    Cause.FUNCTION_BODY: "Ask ONNX to correct the op's function body.",
    Cause.TOLERANCE: "Rounding only: set a tolerance with `integrate conformance --write`.",
    Cause.NONDETERMINISTIC: "Their output is random: filter the tests with `integrate conformance --write`.",
    Cause.ENVIRONMENT: "The binding or the machine cannot run these tests. That is no kernel work.",
    Cause.DISAGREEMENT: "The runtime and ONNX disagree: owners of both compare them with the spec.",
    Cause.UNDECIDED: "Conformance could not tell who is wrong: owners of both read the excerpt.",
}


def advise(lead: Failure, failures: Sequence[Failure]) -> Advice:
    """For a group of failures, of which `lead` is the one that is shown."""
    advice = _BY_RULE.get(lead.rule) or _BY_CATEGORY[lead.category]
    if lead.known:
        return Advice(lead.known, lead.owner or advice.owner, lead.advice)
    advice = advice._replace(title=title_for(advice.title, lead, failures))
    if gaps := by_kernel(failure.kernel for failure in failures if failure.kernel):
        titles, steps = dict.fromkeys(gap.title for gap in gaps), list(dict.fromkeys(g.advice for g in gaps))
        advice = Advice("; ".join(titles), advice.owner, " ".join(steps))
    diagnosed = [cause for cause in _BY_CAUSE if any(failure.cause == cause for failure in failures)]
    if not diagnosed:
        return advice
    owners, steps = {OWNERS[cause] for cause in diagnosed}, [_BY_CAUSE[cause] for cause in diagnosed]
    # Evidence on one test says nothing of another, such as the runtime's own test of the same op.
    with_a_diagnosis = {failure.test for failure in failures if failure.cause}
    if rest := {failure.test for failure in failures} - with_a_diagnosis:
        owners.add(advice.owner)
        steps.append(f"{len(rest)} of these tests {'has' if len(rest) == 1 else 'have'} no diagnosis.")
    return Advice(advice.title, owners.pop() if len(owners) == 1 else Owner.BOTH, " ".join(steps))
