"""The shape of a JSON value: read from a model, written for the manual, and compared with real output."""

import textwrap
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter

_WIDTH = 110


@dataclass(frozen=True)
class Shape:
    marks: str = ""
    """From the outside in: `?` may be null, `[]` is a list, and `{}` is a map."""
    keys: dict = field(default_factory=dict)
    values: tuple = ()


def shape_of(annotation):
    if isinstance(annotation, Shape):
        return annotation
    schema = TypeAdapter(annotation).json_schema(mode="serialization")
    return _from_schema(schema, schema.get("$defs", {}))


def _from_schema(schema, definitions):
    [schema] = schema.get("allOf", [schema])  # as older pydantic wraps a field that has a default
    if reference := schema.get("$ref"):
        return _from_schema(definitions[reference.rpartition("/")[2]], definitions)
    if choices := schema.get("anyOf"):
        others = [choice for choice in choices if choice.get("type") != "null"]
        shape = _from_schema(others[0], definitions) if len(others) == 1 else Shape()
        return shape if others == choices else or_null(shape)
    if schema.get("type") == "array":
        return list_of(_from_schema(schema.get("items", {}), definitions))
    if properties := schema.get("properties"):
        return Shape(keys={key: _from_schema(inner, definitions) for key, inner in properties.items()})
    if isinstance(inner := schema.get("additionalProperties"), dict):
        return _marked("{}", _from_schema(inner, definitions))
    return Shape(values=tuple(schema.get("enum", ())))


def _marked(mark, annotation):
    shape = shape_of(annotation)
    return replace(shape, marks=mark + shape.marks)


def list_of(annotation):
    return _marked("[]", annotation)


def or_null(annotation):
    return _marked("?", annotation)


def keys(*models, without=(), only=None, **more):
    """An object with the keys of these models, as a command changes them before it prints."""
    found = {key: shape for model in models for key, shape in shape_of(model).keys.items()}
    assert {*without, *(only or ())} <= found.keys()
    kept = {key: shape for key, shape in found.items() if key not in without and key in (only or found)}
    return Shape(keys=kept | {key: shape_of(annotation) for key, annotation in more.items()})


def merged(shape, addition):
    found = dict(shape.keys)
    for key, inner in addition.keys.items():
        found[key] = merged(found[key], inner) if key in found else inner
    return replace(shape, keys=found)


def written(shape, named, indent=""):
    """The lines for the manual. A shape in `named` is shown by its name."""
    if shape.values:
        return _wrapped(" | ".join(map(str, shape.values)), indent)
    plain = [key + inner.marks for key, inner in shape.keys.items() if not inner.keys and not inner.values]
    lines = _wrapped(" ".join(plain), indent)
    for key, inner in shape.keys.items():
        if not inner.keys and not inner.values:
            continue
        head = f"{indent}{key}{inner.marks}:"
        name = next((name for name, other in named.items() if other == replace(inner, marks="")), None)
        body = [name] if name else written(inner, named, indent + "  ")
        one_line = f"{head} {body[0].strip()}"
        lines += [one_line] if len(body) == 1 and len(one_line) <= _WIDTH else [head, *body]
    return lines


def _wrapped(text, indent):
    return textwrap.wrap(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def differences(value, shape, path=""):
    """Where a real value does not have this shape."""
    marks = shape.marks
    if marks.startswith("?"):
        if value is not None:
            yield from differences(value, replace(shape, marks=marks[1:]), path)
    elif marks:
        if not isinstance(value, list if marks.startswith("[]") else dict):
            yield f"{path} is no {marks}"
            return
        for item in value if isinstance(value, list) else value.values():
            yield from differences(item, replace(shape, marks=marks[2:]), path + marks[:2])
    elif shape.keys and isinstance(value, dict):
        yield from (f"{path}.{key} is not documented" for key in value.keys() - shape.keys.keys())
        yield from (f"{path}.{key} is not printed" for key in shape.keys.keys() - value.keys())
        for key in value.keys() & shape.keys.keys():
            yield from differences(value[key], shape.keys[key], f"{path}.{key}")
    elif (
        shape.keys or value is None or isinstance(value, dict) or (shape.values and value not in shape.values)
    ):
        yield f"{path} is {value!r}"
