"""Whose bug a wrong output is, from what the other ways to compute it give.

No branch finds the runtime's kernel wrong. A release's reference evaluator, function bodies and stored
outputs share their mistakes, so all three agreeing against the kernel counts as one result, not three.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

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


class _Source(Enum):
    """Another way to compute the outputs. Each value is its name, with a gap for that of the reference."""

    KERNEL = "the runtime's kernel"
    BODY = "the op's function body"
    REFERENCE = "{}"
    REFERENCE_ON_BODY = "{} on the same body"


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


def _of_kernel(seen: CrossCheck, agree: Agree) -> _Verdict:
    body = seen.body if seen.body is not None else seen.reference_body
    others = {_Source.REFERENCE: seen.reference_op, _Source.BODY: body}
    with_runtime = _agreeing_with(seen.runtime, others, agree)
    with_stored = _agreeing_with(seen.stored, others, agree)
    if with_runtime and _Source.REFERENCE not in with_stored:
        return _Verdict(Cause.TEST_DATA, f"{_side(seen, with_runtime, 'the runtime')}, not the stored output")
    return _open_question(seen, with_runtime, with_stored, others)


def _of_body(seen: CrossCheck, agree: Agree) -> _Verdict:
    kernel = seen.kernel
    # The runtime's built-in body may be the very one under test, unless it gives something else.
    if seen.kernel_is_inlined and kernel is not None and agree(kernel, seen.runtime):
        kernel = None
    # Only these two compute the op without its body.
    others = {_Source.KERNEL: kernel, _Source.REFERENCE: seen.reference_op}
    with_body = _agreeing_with(seen.runtime, others, agree)
    with_stored = _agreeing_with(seen.stored, others, agree)
    if with_body and not with_stored:
        why = f"{_side(seen, with_body, 'the function body')}, not the stored output"
        return _Verdict(Cause.TEST_DATA, why)
    # Unless a second engine gets the same from the body, the fault may lie in an op that the body uses.
    if seen.reference_body is None or not agree(seen.reference_body, seen.runtime):
        on_body = {_Source.REFERENCE_ON_BODY: seen.reference_body}
        with_stored = with_stored or _agreeing_with(seen.stored, on_body, agree)
        return _open_question(seen, with_body, with_stored, others | on_body)
    if with_body:
        return _open_question(seen, with_body, with_stored, others)
    confirmed = f"{seen.reference_name} gets the same from the function body"
    if with_stored:
        who = _names(with_stored, "its own code for the op")
        return _Verdict(Cause.FUNCTION_BODY, f"{confirmed}, while the stored output comes from {who}")
    if kernel is not None and seen.reference_op is not None and agree(kernel, seen.reference_op):
        why = f"{confirmed}, while its own code for the op and the runtime's kernel agree on a third result"
        return _Verdict(Cause.FUNCTION_BODY, why, also=Cause.TEST_DATA)
    why = f"{confirmed}, and nothing shows whether the body or the stored output is wrong"
    return _Verdict(Cause.UNDECIDED, why, owner=Owner.ONNX)


def _open_question(
    seen: CrossCheck,
    with_runtime: Sequence[_Source],
    with_stored: Sequence[_Source],
    asked: Mapping[_Source, Values | None],
) -> _Verdict:
    if with_stored:
        split = f", and {_side(seen, with_runtime, 'the runtime')}" if with_runtime else ""
        return _Verdict(Cause.DISAGREEMENT, _side(seen, with_stored, "the stored output") + split)
    if answered := [source for source, given in asked.items() if given is not None]:
        return _Verdict(Cause.UNDECIDED, _side(seen, answered, "neither"))
    return _Verdict(Cause.UNDECIDED, "no related test and no reference could cross-check it")


def _agreeing_with(values: Values, others: Mapping[_Source, Values | None], agree: Agree) -> list[_Source]:
    return [source for source, given in others.items() if given is not None and agree(given, values)]


def _side(seen: CrossCheck, sources: Sequence[_Source], whom: str) -> str:
    verb = "sides" if len(sources) == 1 else "side"
    return f"{_names(sources, seen.reference_name)} {verb} with {whom}"


def _names(sources: Sequence[_Source], reference_name: str) -> str:
    return " and ".join(source.value.format(reference_name) for source in sources)
