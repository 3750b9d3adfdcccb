"""How the types of an op's kernels compare with those that a new version adds or removes."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from orchestrator.cpp.kernel_macros import Symbol
from orchestrator.cpp.registrations import Definition
from orchestrator.cpp.type_lists import TypeLists, takes_type, types_named
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.upstream.type_names import element_of, type_names

_MOST_NAMED = 4


class NewTypes(NamedTuple):
    to_add: tuple[str, ...]
    """Those that the kernels lack."""
    claimed: tuple[str, ...]
    """Those that a copy gains through a shared list, although nobody chose them for this kernel."""


def new_types(update: OpUpdate, opened: Mapping[Definition, TypeLists], shared: TypeLists) -> NewTypes:
    claimed: set[tuple[str, str]] = set()
    supported: set[tuple[str, str]] = set()
    for definition, local in opened.items():
        inherited = []
        tensors_excluded: set[str] = set()
        for variable, added in update.types_added.items():
            expression = definition.kernel.constraints.expressions.get(variable)
            if expression is None:
                continue
            words = local.words_reached_from(expression)
            own = types_named(added, words)
            with_shared = types_named(added, shared.words_reached_from(" ".join(words)))
            supported |= {(variable, type_) for type_ in own}
            inherited += [(variable, type_) for type_ in with_shared - own]
            tensors_excluded |= set(added) - with_shared
        # No sequence of a type can exist while the kernel's tensors exclude that type.
        claimed |= {pair for pair in inherited if not _contains_any(pair[1], tensors_excluded)}
    to_add = set()
    for variable, added in update.types_added.items():
        to_add |= {type_ for type_ in added if (variable, type_) not in supported | claimed}
    return NewTypes(_short_names(to_add), _short_names({type_ for _, type_ in claimed}))


def variants_to_drop(
    update: OpUpdate, opened: Mapping[Definition, TypeLists], shared: TypeLists, further: TypeLists
) -> dict[Symbol, frozenset[str]]:
    """The typed variants that get no copy, each with its types that the new version no longer allows.

    Refuses a kernel that has such a type among others, since its list would have to be rewritten.
    """
    dropped = {}
    for definition, local in opened.items():
        constraints = definition.kernel.constraints
        for variable, removed in update.types_removed.items():
            listed = constraints.types.get(variable)
            if listed and listed <= removed:
                dropped[definition.symbol] = listed
        if definition.symbol not in dropped:
            _refuse_removed_types(update, definition, [local, shared], further)
    if dropped and all(definition.symbol in dropped for definition in opened):
        reason = f"{update.label} allows none of the kernel's types"
        raise UnsafeEdit(reason, next(iter(opened)).location)
    return dropped


def _refuse_removed_types(
    update: OpUpdate, definition: Definition, lists: Sequence[TypeLists], further: TypeLists
) -> None:
    kernel = definition.kernel
    for variable, removed in update.types_removed.items():
        if kernel.constraints.is_complete and variable not in kernel.constraints.expressions:
            continue  # it names no type, and the schema alone decides
        answers = {type_: takes_type(kernel, variable, type_, lists, further) for type_ in removed}
        if claimed := [type_ for type_, is_taken in answers.items() if is_taken]:
            raise UnsafeEdit(
                f"the constraint {variable} holds {type_names(claimed)}, which {update.label} no longer "
                "allows: give the new version a list of its own",
                definition.location,
            )
        just_removed = removed & update.before.types.get(variable, frozenset())
        if any(answers[type_] is None for type_ in just_removed):
            raise UnsafeEdit(
                f"{update.label} no longer allows {type_names(just_removed)}, and the tool cannot read "
                f"which types the constraint {variable} holds",
                definition.location,
            )


def unconstrained(update: OpUpdate, opened: Iterable[Definition]) -> list[str]:
    """The widened and the new type variables that a kernel puts no limit on."""
    definitions = list(opened)
    new = (name for name in update.after.types if name not in update.before.types)
    return [
        name
        for name in (*update.types_added, *new)
        if not all(name in definition.kernel.constraints.expressions for definition in definitions)
    ]


def _contains_any(type_: str, tensors: Container[str]) -> bool:
    """Whether it is a sequence or an optional of one of these tensors."""
    return not type_.startswith("tensor(") and f"tensor({element_of(type_)})" in tensors


def _short_names(types: set[str]) -> tuple[str, ...]:
    """A new element type stands for its sequences and optionals too, and `seq(...)` for many sequences."""
    kept = [type_ for type_ in types if not _contains_any(type_, types)]
    counts = Counter(map(_wrapper, kept))
    names = set()
    for type_ in kept:
        wrapper = _wrapper(type_)
        if wrapper and counts[wrapper] > _MOST_NAMED:
            names.add(f"{wrapper}...{')' * wrapper.count('(')}")
        else:
            names.add(type_names([type_]))
    return tuple(sorted(names, key=lambda name: ("(" in name, name)))


def _wrapper(type_: str) -> str:
    """`optional(seq(` of `optional(seq(tensor(bool)))`."""
    return type_.rpartition("tensor(")[0]
