"""Which of an op's new types its kernels hold already, on purpose or through a list of "all types"."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from orchestrator.cpp.registrations import Definition, Symbol
from orchestrator.cpp.type_lists import TypeLists, takes_type, types_named
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.upstream.type_names import element_of, type_names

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
                reached = types_named(added, shared.words_reached_from(" ".join(words)))
                own |= {(variable, type_) for type_ in types_named(added, words)}
                through_shared |= {(variable, type_) for type_ in reached}
                excluded |= set(added) - reached
        # A sequence of a type cannot come about while the kernel's tensors exclude that type.
        inherited = {
            (variable, type_)
            for variable, type_ in through_shared - own
            if type_.startswith("tensor(") or f"tensor({element_of(type_)})" not in excluded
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


def _names(types: set[str]) -> tuple[str, ...]:
    """A new element type stands for its sequences and optionals too, and `seq(...)` for many sequences."""
    kept = {
        each for each in types if each.startswith("tensor(") or f"tensor({element_of(each)})" not in types
    }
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
