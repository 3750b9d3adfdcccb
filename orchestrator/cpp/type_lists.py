"""Named lists of types. Only a compiler can evaluate one, so this collects the words that it leads to."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.cpp.constraints import ELEMENT_TYPES
from orchestrator.cpp.kernel_macros import Kernel
from orchestrator.cpp.source import CppFile
from orchestrator.upstream.type_names import element_of

# An alias, a variable outside any function, and a function up to its closing brace.
_NAMED_LISTS = (
    re.compile(r"\busing\s+(\w+)\s*=([^;]*);"),
    re.compile(r"\n\w[\w: ]*+<MLDataType>\s*&?\s*(\w+)\s*([={][^;]*);"),
    re.compile(r"MLDataType>\s*&?\s*(?:\w+::)*(\w+)\(\)\s*\{((?:[^\n]*+\n(?!\}))*+[^\n]*)"),
)
_DEFAULT_TYPES = re.compile(r"ORT_SPECIFY_OP_KERNEL_ARG_DEFAULT_TYPE\w*\(([^()]*)\)")
_ENABLED_TYPES = re.compile(r"ORT_OP_KERNEL_ARG_ENABLED_TYPE_LIST\w*\(([^()]*)\)")


@dataclass(frozen=True)
class TypeLists:
    """The named lists of types in some files."""

    files: Sequence[CppFile]

    @classmethod
    def local_to(cls, sources: Sequence[CppFile]) -> "TypeLists":
        """Those in the first file's folder. In another folder, the same name is likely another list."""
        folder = posixpath.dirname(sources[0].path)
        return cls([file for file in sources if posixpath.dirname(file.path) == folder])

    def words_reached_from(self, code: str) -> set[str]:
        """The words of `code`, and of every list that it leads to."""
        words: set[str] = set()
        pending = [code]
        while pending:
            text = pending.pop()
            for arguments in _ENABLED_TYPES.findall(text):
                text += f" {self._default_types(arguments)}"
            new_words = set(re.findall(r"\w+", text)) - words
            words |= new_words
            pending += [self._named[word] for word in new_words if word in self._named]
        return words

    def _default_types(self, arguments: str) -> str:
        """The types that are declared for the op, opset and parameter which `arguments` name."""
        prefix = "".join(arguments.split()) + ","
        return " ".join(call.removeprefix(prefix) for call in self._defaults if call.startswith(prefix))

    @cached_property
    def _named(self) -> Mapping[str, str]:
        named: dict[str, str] = {}
        for file in self.files:
            for pattern in _NAMED_LISTS:
                for name, body in pattern.findall(file.statements):
                    named[name] = f"{named.get(name, '')} {body}"
        return named

    @cached_property
    def _defaults(self) -> list[str]:
        """The arguments, without spaces, of each call that declares default types."""
        calls = []
        for file in self.files:
            for arguments in _DEFAULT_TYPES.findall(file.statements):
                calls.append("".join(arguments.split()))
        return calls


def types_named(types: Iterable[str], words: Iterable[str]) -> set[str]:
    """Those of onnx's `types` that these C++ words stand for."""
    # The runtime writes `int8`, `int4` and `float16` as `int8_t`, `Int4x2` and `MLFloat16`.
    elements = {re.sub(r"^ml|_t$|x\d$", "", word.lower()) for word in words}
    containers = {"tensor"}
    for container in ("seq", "optional"):
        if any(container in word for word in elements):
            containers.add(container)
    named = set()
    for type_ in types:
        if element_of(type_) in elements and containers.issuperset(re.findall(r"(\w+)\(", type_)):
            named.add(type_)
    return named


def takes_type(
    kernel: Kernel, variable: str, type_: str, lists: Sequence[TypeLists], further: TypeLists
) -> bool | None:
    """Whether a kernel takes the type for this variable. `None` if the lists do not tell.

    `further` lists come from files that may use a name for something else, so they are the last resort.
    """
    constraints = kernel.constraints
    if variable not in constraints.expressions:
        return True if constraints.is_complete else None
    if (listed := constraints.types[variable]) is not None:
        return type_ in listed
    words = set(re.findall(r"\w+", constraints.expressions[variable]))
    for type_lists in lists:
        words = type_lists.words_reached_from(" ".join(words))
    if words.isdisjoint(ELEMENT_TYPES):
        words = further.words_reached_from(" ".join(words))
    if words.isdisjoint(ELEMENT_TYPES):
        return None
    return bool(types_named([type_], words))
