"""ONNX's operator schemas as values."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

DEFAULT_DOMAIN = "ai.onnx"
ML_DOMAIN = "ai.onnx.ml"


class SchemaKey(NamedTuple):
    domain: str
    name: str
    version: int


@dataclass(frozen=True)
class Attribute:
    type: str
    """Such as `int` or `ints`."""
    required: bool = False
    default: str | None = None
    """As the docs print it, which rounds floats."""
    description: str = field(default="", compare=False)


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    """A type variable, or a type such as `tensor(int64)`."""
    option: Literal["single", "optional", "variadic"] = "single"
    heterogeneous: bool = False
    description: str = field(default="", compare=False)


@dataclass(frozen=True)
class Schema:
    """One version of an op. The docs give a deprecated one no attributes, inputs, outputs or types."""

    domain: str
    name: str
    version: int
    deprecated: bool = False
    function: bool | None = None
    """`None` when it is not known: the docs tell only for an op's newest version."""
    description: str = ""
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    inputs: tuple[Parameter, ...] = ()
    outputs: tuple[Parameter, ...] = ()
    types: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """What each type variable allows."""

    @cached_property
    def key(self) -> SchemaKey:
        return SchemaKey(self.domain, self.name, self.version)

    @property
    def label(self) -> str:
        return op_label(*self.key)

    @property
    def prose(self) -> str:
        """The description, followed by those of the attributes, inputs and outputs."""
        attributes = (f"{name}: {attribute.description}" for name, attribute in self.attributes.items())
        parameters = (f"{each.name}: {each.description}" for each in (*self.inputs, *self.outputs))
        return "\n".join([self.description, *attributes, *parameters])


def op_label(domain: str, name: str, version: int) -> str:
    """The name that onnx's docs give a schema, which is also its anchor there."""
    return f"{name}-{version}" if domain == DEFAULT_DOMAIN else f"{domain}.{name}-{version}"


class Schemas:
    """Every version of every op. Iterates in the order of domain, name and version."""

    def __init__(self, schemas: Iterable[Schema]) -> None:
        self._by_key = dict(sorted({schema.key: schema for schema in schemas}.items()))
        self._by_op: dict[tuple[str, str], list[Schema]] = {}
        for schema in self:
            self._by_op.setdefault((schema.domain, schema.name), []).append(schema)

    def __iter__(self) -> Iterator[Schema]:
        return iter(self._by_key.values())

    def __len__(self) -> int:
        return len(self._by_key)

    def get(self, domain: str, name: str, version: int) -> Schema | None:
        return self._by_key.get(SchemaKey(domain, name, version))

    @property
    def ops(self) -> list[tuple[str, str]]:
        """The domain and name of each op."""
        return list(self._by_op)

    def history(self, domain: str, name: str) -> list[Schema]:
        """An op's versions, oldest first."""
        return self._by_op.get((domain, name), [])

    def newest(self, domain: str, name: str, opset: int | None = None) -> Schema | None:
        """An op's newest version, or the one that a model at `opset` uses."""
        versions = reversed(self.history(domain, name))
        return next((schema for schema in versions if opset is None or schema.version <= opset), None)

    def last_opset(self, schema: Schema) -> int:
        """The newest at which a model uses this version."""
        later = (each for each in self.history(schema.domain, schema.name) if each.version > schema.version)
        return next((each.version - 1 for each in later), self.opsets.get(schema.domain, schema.version))

    @cached_property
    def opsets(self) -> dict[str, int]:
        """The newest opset of each domain."""
        return dict(sorted({(key.domain, key.version) for key in self._by_key}))

    def knowing_functions(self, flags: Mapping[SchemaKey, bool]) -> "Schemas":
        """With `function` filled in where it was not known."""
        learnt = {
            key: replace(schema, function=flags[key])
            for key, schema in self._by_key.items()
            if schema.function is None and key in flags
        }
        return Schemas((self._by_key | learnt).values()) if learnt else self
