"""Short names for onnx's types, for messages."""

import re
from collections.abc import Iterable, Mapping


def type_names(types: Iterable[str]) -> str:
    """Such as `int4, uint4, seq(int4, uint4)`: tensors are named by their element type."""
    groups: dict[str, list[str]] = {}
    for type_ in sorted(set(types)):
        tensor = re.fullmatch(r"((?:seq\(|optional\()*)tensor\((\w+)\)+", type_)
        wrapper, name = tensor.groups() if tensor else ("", type_)
        groups.setdefault(wrapper, []).append(name)
    return ", ".join(
        wrapper + ", ".join(names) + ")" * wrapper.count("(") for wrapper, names in sorted(groups.items())
    )


def types_by_variable(types: Mapping[str, Iterable[str]]) -> str:
    """Such as `T1, T2: int4; T3: bool`."""
    variables: dict[str, list[str]] = {}
    for variable, names in types.items():
        variables.setdefault(type_names(names), []).append(variable)
    return "; ".join(f"{', '.join(sharing)}: {names}" for names, sharing in variables.items())
