"""Whose bug a wrong output is, from what the other ways to compute it give.

No branch finds the runtime's kernel wrong. A release's reference evaluator, function bodies and stored
outputs share their mistakes, so all three agreeing against the kernel counts as one result, not three.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from orchestrator.conformance.model import Cause
from orchestrator.conformance.symptoms import Diagnosis, category_of
from orchestrator.failure_kinds import Owner
from orchestrator.upstream.cases.compare import Difference
from orchestrator.upstream.cases.content import Datum

Values = list[Datum]
Agree = Callable[[Values, Values], bool]


@dataclass(frozen=True)
class CrossCheck:
    """Outputs for the same inputs. None where that way to compute them is missing or failed."""

    stored: Values
    runtime: Values
    ran_body: bool = False
    """The runtime ran a function body: the test is `_expanded`, or the op has no kernel."""
    unoptimized: Values | None = None
    kernel: Values | None = None
    """The runtime's own kernel, for a test that ran the body."""
    kernel_is_inlined: bool = False
    """`kernel` comes from the function body that is built into the runtime."""
    body: Values | None = None
    """The runtime on the `_expanded` test, for a test that ran the kernel."""
    reference_op: Values | None = None
    """The reference's own code for the op, never its function body."""
    reference_body: Values | None = None
    reference_name: str = "onnx's reference"


@dataclass(frozen=True)
class _Verdict:
    cause: Cause
    why: str
    also: Cause | None = None
    owner: Owner | None = None


def blame(difference: Difference, checks: CrossCheck, agree: Agree) -> Diagnosis:
    if checks.unoptimized is not None and agree(checks.unoptimized, checks.stored):
        verdict = _Verdict(Cause.DISAGREEMENT, "with its graph optimizations off it gives the stored output")
    elif difference.is_slight:
        verdict = _Verdict(Cause.DISAGREEMENT, "that is more than rounding, and too little to blame anyone")
    else:
        verdict = (_of_body if checks.ran_body else _of_kernel)(checks, agree)
    evidence = f"The runtime's {difference}; {verdict.why}."
    return Diagnosis(verdict.cause, category_of(difference), evidence, verdict.also, verdict.owner)


def _agreeing_with(values: Values, candidates: dict[str, Values | None], agree: Agree) -> list[str]:
    return [name for name, given in candidates.items() if given is not None and agree(given, values)]


def _side(names: list[str], whom: str) -> str:
    return f"{' and '.join(names)} side{'s' * (len(names) == 1)} with {whom}"


def _of_kernel(seen: CrossCheck, agree: Agree) -> _Verdict:
    body = seen.body if seen.body is not None else seen.reference_body
    others = {seen.reference_name: seen.reference_op, "the op's function body": body}
    with_runtime, with_stored = (_agreeing_with(side, others, agree) for side in (seen.runtime, seen.stored))
    if with_runtime and seen.reference_name not in with_stored:
        return _Verdict(Cause.TEST_DATA, f"{_side(with_runtime, 'the runtime')}, not the stored output")
    return _open_question(with_runtime, with_stored, others)


def _of_body(seen: CrossCheck, agree: Agree) -> _Verdict:
    # The runtime's built-in body may be the very one under test, unless it gives something else.
    if seen.kernel_is_inlined and seen.kernel is not None and agree(seen.kernel, seen.runtime):
        seen = replace(seen, kernel=None)
    # Only these two compute the op without its body.
    others = {"the runtime's kernel": seen.kernel, seen.reference_name: seen.reference_op}
    with_body, with_stored = (_agreeing_with(side, others, agree) for side in (seen.runtime, seen.stored))
    if with_body and not with_stored:
        return _Verdict(Cause.TEST_DATA, f"{_side(with_body, 'the function body')}, not the stored output")
    # Unless a second engine gets the same from the body, the fault may lie in an op that the body uses.
    if seen.reference_body is None or not agree(seen.reference_body, seen.runtime):
        on_body = {f"{seen.reference_name} on the same body": seen.reference_body}
        with_stored = with_stored or _agreeing_with(seen.stored, on_body, agree)
        return _open_question(with_body, with_stored, others | on_body)
    confirmed = f"{seen.reference_name} gets the same from the function body"
    if with_body:
        return _open_question(with_body, with_stored, others)
    if with_stored:
        who = " and ".join(
            name.replace(seen.reference_name, "its own code for the op") for name in with_stored
        )
        return _Verdict(Cause.FUNCTION_BODY, f"{confirmed}, while the stored output comes from {who}")
    if seen.kernel is not None and seen.reference_op is not None and agree(seen.kernel, seen.reference_op):
        why = f"{confirmed}, while its own code for the op and the runtime's kernel agree on a third result"
        return _Verdict(Cause.FUNCTION_BODY, why, also=Cause.TEST_DATA)
    why = f"{confirmed}, and nothing shows whether the body or the stored output is wrong"
    return _Verdict(Cause.UNDECIDED, why, owner=Owner.ONNX)


def _open_question(
    with_runtime: list[str], with_stored: list[str], asked: dict[str, Values | None]
) -> _Verdict:
    if with_stored:
        split = f", and {_side(with_runtime, 'the runtime')}" if with_runtime else ""
        return _Verdict(Cause.DISAGREEMENT, _side(with_stored, "the stored output") + split)
    if answered := [name for name, given in asked.items() if given is not None]:
        return _Verdict(Cause.UNDECIDED, _side(answered, "neither"))
    return _Verdict(Cause.UNDECIDED, "no related test and no reference could cross-check it")
