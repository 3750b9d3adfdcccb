"""Whether a kernel's type constraints fit a schema, by ONNX Runtime's rule.

A constraint is bound by its name alone. So when a new version gives `T2` to another input, a kernel that
was copied to it still compiles and registers, and never matches a node.
"""

from collections.abc import Iterable, Sequence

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
    """The parameters that each name of a constraint would bind."""
    names: dict[str, list[Parameter]] = {}
    for parameter in schema.parameters:
        names.setdefault(constraint_name(schema, parameter), []).append(parameter)
    return names


def renamed(previous: Schema, schema: Schema) -> dict[str, str]:
    """The old and new name of each constraint that no longer binds any of the parameters that it did."""
    names_now = {parameter.name: constraint_name(schema, parameter) for parameter in schema.parameters}
    renames = {}
    for name, parameters in bound_by(previous).items():
        successors = [names_now[parameter.name] for parameter in parameters if parameter.name in names_now]
        if successors and name not in successors:
            renames[name] = successors[0]
    return renames


def mismatch(constraints: Constraints, schema: Schema, *earlier: Schema) -> str | None:
    """Why no node of `schema` can match a kernel with these constraints, or `None` if one can.

    `earlier` are the versions that it may have been written for, oldest first, which tell what to rename.
    """
    if schema.deprecated:  # the docs give it no parameters
        return None
    bound = bound_by(schema)
    for name, types in constraints.items():
        if name not in bound:
            fix = _advise_renaming(name, schema, earlier) or f"use {listing(list(bound), 4)}"
            return f"{schema.label} has no type variable {name}: {fix}"
        parameters = bound[name]
        allowed = schema.types.get(name, {parameters[0].type})
        is_required = any(parameter.option != "optional" for parameter in parameters)
        if types and types.isdisjoint(allowed) and is_required:
            fix = _advise_renaming(name, schema, earlier) or f"allow {type_names(allowed)}"
            typed = f"{listing([parameter.name for parameter in parameters], 3)} in {schema.label}"
            return f"{name} is the type of {typed}, and the kernel has none of its types: {fix}"
    return None


def _advise_renaming(name: str, schema: Schema, earlier: Sequence[Schema]) -> str | None:
    for previous in reversed(earlier):
        if new_name := renamed(previous, schema).get(name):
            return f"rename it to {new_name}"
    return None


def lost_types(
    was: Constraints, previous: Schema, now: Constraints, schema: Schema
) -> dict[str, frozenset[str]]:
    """By the new variable: the types that a parameter had, may still have, and the kernel no longer takes."""
    had = {}
    for parameter in previous.parameters:
        taken = was.get(constraint_name(previous, parameter)) or frozenset()
        had[parameter.name] = taken & previous.types.get(parameter.type, frozenset())
    lost = {}
    for name, parameters in bound_by(schema).items():
        still_allowed = had.get(parameters[0].name, frozenset()) & schema.types.get(name, frozenset())
        taken_now = now.get(name)
        if taken_now is not None and (missing := still_allowed - taken_now):
            lost[name] = missing
    return lost


def constraint_name(schema: Schema, parameter: Parameter) -> str:
    """Its type variable. A parameter of a fixed type is constrained under its own name."""
    return parameter.type if parameter.type in schema.types else parameter.name
