"""Short names for onnx's types, for messages."""

import re
from collections.abc import Iterable, Mapping

_TENSOR = re.compile(r"((?:seq\(|optional\()*)tensor\((\w+)\)+")
_MOST_REPEATED = 3


def element_of(type_: str) -> str:
    """The `bool` of `optional(seq(tensor(bool)))`."""
    return type_.rpartition("(")[2].rstrip(")")


def type_names(types: Iterable[str]) -> str:
    """Such as `int4, uint4, seq(int4, uint4)`: tensors are named by their element type."""
    by_wrapper: dict[str, list[str]] = {}
    for type_ in sorted(set(types)):
        if tensor := _TENSOR.fullmatch(type_):
            by_wrapper.setdefault(tensor[1], []).append(tensor[2])
        else:
            by_wrapper.setdefault("", []).append(type_)
    groups = []
    previous = None
    for wrapper, names in sorted(by_wrapper.items()):
        is_repeated = names == previous and len(names) > _MOST_REPEATED
        inner = "the same types" if is_repeated else ", ".join(names)
        groups.append(wrapper + inner + ")" * wrapper.count("("))
        previous = names
    return ", ".join(groups)


def types_by_variable(types: Mapping[str, Iterable[str]]) -> str:
    """Such as `T1, T2: int4; T3: bool`."""
    variables: dict[str, list[str]] = {}
    for variable, names in types.items():
        variables.setdefault(type_names(names), []).append(variable)
    return "; ".join(f"{', '.join(sharing)}: {names}" for names, sharing in variables.items())
