"""Whether a kernel's constraints, copied as they are, still mean the same at the new version."""

from collections.abc import Sequence

from orchestrator.cpp.registrations import Definition
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.runtime.matching import bound_by, lost_types, merged, mismatch, renamed
from orchestrator.upstream.type_names import types_by_variable


def review_fit(update: OpUpdate, opened: Sequence[Definition], defined: Sequence[Definition]) -> list[str]:
    """`opened` are the typed variants to copy, and `defined` the op's kernels at every version.

    A name that no version of the op had is only noted: the copy fits no worse than the original.
    """
    known: set[str] = set()
    for schema in (*update.earlier, update.before, update.after):
        known.update(bound_by(schema))
    variants = []
    unknown: set[str] = set()
    for definition in opened:
        constraints = definition.kernel.constraints.types
        variants.append({name: types for name, types in constraints.items() if name in known})
        unknown |= constraints.keys() - known
    reasons = [mismatch(variant, update.after, *update.earlier) for variant in variants]
    if reasons and all(reasons):
        raise UnsafeEdit(f"a copy would match no node, since {reasons[0]}", opened[0].location)
    for definition in opened:
        _refuse_stale_names(update, definition, defined)
    together = merged(variants)
    if lost := lost_types(together, update.before, together, update.after):
        reason = f"a copy would lose types that the op still allows: add them to {types_by_variable(lost)}"
        raise UnsafeEdit(reason, opened[0].location)
    return [
        f"Check the kernel's constraints. {mismatch({name: None}, update.after)}." for name in sorted(unknown)
    ]


def _refuse_stale_names(update: OpUpdate, opened: Definition, defined: Sequence[Definition]) -> None:
    """Refuses constraints that are still written as before a renaming, even if their types are not known."""
    written = opened.kernel.constraints.expressions
    same_variant = [other for other in defined if other.symbol.types == opened.symbol.types]
    for schema in (*update.earlier[:-1], update.before):
        then = [
            other.kernel.constraints.expressions
            for other in same_variant
            if other.symbol.start == schema.version
        ]
        if written not in then:
            continue
        for name, new_name in renamed(schema, update.after).items():
            if name in written and written.get(new_name) != written[name]:
                raise UnsafeEdit(
                    f"the constraint {name} was written for {schema.label}, and would limit other inputs "
                    f"or outputs in {update.label}: rename it to {new_name}",
                    opened.location,
                )
