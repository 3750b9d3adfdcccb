"""Whether a kernel's type constraints fit a schema, by ONNX Runtime's rule.

A constraint is bound by its name alone. So when a new version gives `T2` to another input, a kernel that
was copied to it still compiles and registers, and never matches a node.
"""

from collections.abc import Iterable

from orchestrator.cpp.constraints import Constraints
from orchestrator.upstream.changelog import Parameter
from orchestrator.upstream.schemas import Schema
from orchestrator.upstream.type_names import type_names
from orchestrator.words import listing


def merged(kernels: Iterable[Constraints]) -> Constraints:
    """What the typed variants of one registration take between them."""
    together: dict[str, frozenset[str] | None] = {}
    for constraints in kernels:
        for name, types in constraints.items():
            so_far = together.get(name, frozenset())
            together[name] = None if types is None or so_far is None else so_far | types
    return together


def bound_by(schema: Schema) -> dict[str, list[Parameter]]:
    """What each name that a constraint may have stands for. A parameter of a fixed type lends its own."""
    names: dict[str, list[Parameter]] = {}
    for parameter in (*schema.inputs, *schema.outputs):
        names.setdefault(_constraint_name(schema, parameter), []).append(parameter)
    return names


def renamed(previous: Schema, schema: Schema) -> dict[str, str]:
    """The old and new name of each constraint that no longer binds any of the parameters that it did."""
    now = {each.name: _constraint_name(schema, each) for each in (*schema.inputs, *schema.outputs)}
    successors = {
        name: [now[each.name] for each in parameters if each.name in now]
        for name, parameters in bound_by(previous).items()
    }
    return {name: names[0] for name, names in successors.items() if names and name not in names}


def mismatch(constraints: Constraints, schema: Schema, *earlier: Schema) -> str | None:
    """Why no node of `schema` can match a kernel with these constraints, or `None` if one can.

    `earlier` are the versions that it may have been written for, oldest first, which tell what to rename.
    """
    if schema.deprecated:  # the docs give it no parameters
        return None
    names = bound_by(schema)
    for name, types in constraints.items():
        new_names = (renamed(each, schema).get(name) for each in reversed(earlier))
        new_name = next(filter(None, new_names), None)
        if name not in names:
            fix = f"rename it to {new_name}" if new_name else f"use {listing([*names], 4)}"
            return f"{schema.label} has no type variable {name}: {fix}"
        allowed = schema.types.get(name, {names[name][0].type})
        if types and types.isdisjoint(allowed) and any(each.option != "optional" for each in names[name]):
            fix = f"rename it to {new_name}" if new_name else f"allow {type_names(allowed)}"
            typed = f"{listing([each.name for each in names[name]], 3)} in {schema.label}"
            return f"{name} is the type of {typed}, and the kernel has none of its types: {fix}"
    return None


def lost_types(
    was: Constraints, previous: Schema, now: Constraints, schema: Schema
) -> dict[str, frozenset[str]]:
    """By the new variable: what a parameter could be before, may still be, and the kernel no longer takes."""
    before = {each.name: was.get(name) for name, bound in bound_by(previous).items() for each in bound}
    could_be = {each.name: previous.types.get(each.type) for each in (*previous.inputs, *previous.outputs)}
    lost = {}
    for name, bound in bound_by(schema).items():
        taken, first = now.get(name), bound[0].name
        if taken is not None and (had := before.get(first)) and (allowed := could_be[first]):
            lost[name] = (had & allowed & schema.types.get(name, frozenset())) - taken
    return {name: types for name, types in lost.items() if types}


def _constraint_name(schema: Schema, parameter: Parameter) -> str:
    return parameter.type if parameter.type in schema.types else parameter.name
