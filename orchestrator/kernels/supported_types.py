"""Which of an op's new types its kernels hold already, on purpose or through a list of "all types"."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from orchestrator.cpp.registrations import Definition
from orchestrator.cpp.type_lists import TypeLists
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.upstream.type_names import type_names

_MOST_NAMED = 4


def types_to_add(
    update: OpUpdate, opened: Mapping[Definition, TypeLists], shared: TypeLists
) -> tuple[str, ...]:
    """Refuses a kernel that would take on a new type by no decision of its author."""
    supported: set[tuple[str, str]] = set()
    for definition, local in opened.items():
        own, through_shared, excluded = set(), set(), set()
        for variable, added in update.types_added.items():
            if constraint := definition.kernel.constraints.expressions.get(variable):
                words = local.words_reached_from(constraint)
                reached = _matching_types(added, shared.words_reached_from(" ".join(words)))
                own |= {(variable, type_) for type_ in _matching_types(added, words)}
                through_shared |= {(variable, type_) for type_ in reached}
                excluded |= set(added) - reached
        # A sequence of a type cannot come about while the kernel's tensors exclude that type.
        inherited = {
            (variable, type_)
            for variable, type_ in through_shared - own
            if type_.startswith("tensor(") or f"tensor({_element(type_)})" not in excluded
        }
        if inherited:
            variables, types = zip(*sorted(inherited), strict=True)
            reason = (
                f"the constraint {variables[0]} uses a shared list of types, "
                f"so a new registration would also claim {type_names(types)}"
            )
            raise UnsafeEdit(reason, definition.location)
        supported |= own
    pairs = ((variable, type_) for variable, added in update.types_added.items() for type_ in added)
    return _names({type_ for variable, type_ in pairs if (variable, type_) not in supported})


def unconstrained(update: OpUpdate, opened: Iterable[Definition]) -> list[str]:
    """The widened and the new type variables that a kernel puts no limit on."""
    definitions = list(opened)
    new = (name for name in update.after.types if name not in update.before.types)
    return [
        name
        for name in (*update.types_added, *new)
        if not all(name in definition.kernel.constraints.expressions for definition in definitions)
    ]


def _matching_types(types: Iterable[str], words: Iterable[str]) -> set[str]:
    """The runtime calls `int8`, `int4` and `float16` `int8_t`, `Int4x2` and `MLFloat16`."""
    elements = {re.sub(r"^ml|_t$|x\d$", "", word.lower()) for word in words}
    in_containers = {kind for kind in ("seq", "optional") if any(kind in word for word in elements)}
    return {
        type_
        for type_ in types
        if _element(type_) in elements and set(re.findall(r"(\w+)\(", type_)) <= {"tensor", *in_containers}
    }


def _element(type_: str) -> str:
    return type_.rpartition("(")[2].rstrip(")")


def _names(types: set[str]) -> tuple[str, ...]:
    """A new element type stands for its sequences and optionals too, and `seq(...)` for many sequences."""
    kept = {each for each in types if each.startswith("tensor(") or f"tensor({_element(each)})" not in types}
    wrappers = Counter(map(_wrapper, kept))
    names = {
        f"{wrapper}...{')' * wrapper.count('(')}"
        if (wrapper := _wrapper(each)) and wrappers[wrapper] > _MOST_NAMED
        else type_names([each])
        for each in kept
    }
    return tuple(sorted(names, key=lambda name: ("(" in name, name)))


def _wrapper(type_: str) -> str:
    """`optional(seq(` of `optional(seq(tensor(bool)))`."""
    return type_.rpartition("tensor(")[0]
