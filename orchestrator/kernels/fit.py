"""Whether a kernel's constraints, copied as they are, still mean the same at the new version."""

from collections.abc import Iterator, Sequence

from orchestrator.cpp.registrations import Definition
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.runtime.matching import bound_by, lost_types, merged, mismatch, renamed
from orchestrator.upstream.type_names import types_by_variable


def review_fit(update: OpUpdate, opened: Sequence[Definition], defined: Sequence[Definition]) -> list[str]:
    """`opened` are the typed variants to copy, and `defined` the op's kernels at every version.

    A name that no version of the op had is only noted: the copy fits no worse than the original.
    """
    known = {name for schema in (*update.earlier, update.before, update.after) for name in bound_by(schema)}
    written = [each.kernel.constraints.types for each in opened]
    variants = [{name: types for name, types in each.items() if name in known} for each in written]
    reasons = [mismatch(each, update.after, *update.earlier) for each in variants]
    if reasons and all(reasons):
        raise UnsafeEdit(f"a copy would match no node, since {reasons[0]}", opened[0].location)
    for definition in opened:
        for reason in _stale_names(update, definition, defined):
            raise UnsafeEdit(reason, definition.location)
    if lost := lost_types(merged(variants), update.before, merged(variants), update.after):
        reason = f"a copy would lose types that the op still allows: add them to {types_by_variable(lost)}"
        raise UnsafeEdit(reason, opened[0].location)
    unknown = sorted(merged(written).keys() - known)
    return [f"Check the kernel's constraints. {mismatch({name: None}, update.after)}." for name in unknown]


def _stale_names(update: OpUpdate, opened: Definition, defined: Sequence[Definition]) -> Iterator[str]:
    """Constraints that are written as before a renaming. This also finds those whose types are not known."""
    written = opened.kernel.constraints.expressions
    for schema in (*update.earlier[:-1], update.before):
        then = [
            each.kernel.constraints.expressions
            for each in defined
            if (each.symbol.start, each.symbol.types) == (schema.version, opened.symbol.types)
        ]
        for name, new_name in renamed(schema, update.after).items():
            if name in written and written in then and written.get(new_name) != written[name]:
                yield (
                    f"the constraint {name} was written for {schema.label}, and would limit other inputs "
                    f"or outputs in {update.label}: rename it to {new_name}"
                )
