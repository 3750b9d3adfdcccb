"""The installed onnx's schemas, written as the pages that an onnx repository documents them in."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence

from onnx import defs, helper
from onnx.defs import OpSchema

ML_DOMAIN = "ai.onnx.ml"


def schemas_up_to(opsets: Mapping[str, int]) -> list[OpSchema]:
    schemas = (s for s in defs.get_all_schemas_with_history() if s.since_version <= opsets.get(s.domain, 0))
    return sorted(schemas, key=lambda schema: (schema.domain, schema.since_version, schema.name))


def pages(schemas: Sequence[OpSchema]) -> dict[str, str]:
    written = {}
    for suffix, domain in (("", ""), ("-ml", ML_DOMAIN)):
        own = [schema for schema in schemas if schema.domain == domain]
        written[f"docs/Changelog{suffix}.md"] = "## Operator Changelog\n\n" + "".join(map(_entry, own))
        written[f"docs/Operators{suffix}.md"] = _index(own, domain, f"Changelog{suffix}.md")
    return written


def _full_name(schema: OpSchema) -> str:
    return f"{schema.domain}.{schema.name}" if schema.domain else schema.name


def _member_name(member: object) -> str:
    return str(member).rpartition(".")[2].lower()


def _entry(schema: OpSchema) -> str:
    label = f"{_full_name(schema)}-{schema.since_version}"
    opset = f"'{schema.domain}'" if schema.domain else "default ONNX"
    suffix, status = (" (deprecated)", "deprecated") if schema.deprecated else ("", "available")
    text = (
        f'### <a name="{label}"></a>**{label}**{suffix}</a>\n\n'
        f"{textwrap.indent((schema.doc or '').strip(), '  ')}\n\n#### Version\n\n"
        f"This version of the operator has been {status} since version {schema.since_version} "
        f"of the {opset} operator set.\n\n"
    )
    if schema.deprecated:
        return text
    constraints = (
        f"<tt>{c.type_param_str}</tt> : {', '.join(c.allowed_type_strs)}" for c in schema.type_constraints
    )
    return (
        text
        + _section(
            "Attributes", (_attribute(attribute) for _, attribute in sorted(schema.attributes.items()))
        )
        + _section("Inputs", map(_parameter, schema.inputs))
        + _section("Outputs", map(_parameter, schema.outputs))
        + _section("Type Constraints", constraints)
    )


def _section(title: str, terms: Iterable[str]) -> str:
    items = "".join(f"<dt>{term}</dt>\n<dd></dd>\n" for term in terms)
    return f"#### {title}\n\n" + (f"<dl>\n{items}</dl>\n\n" if items else "")


def _attribute(attribute: OpSchema.Attribute) -> str:
    kind = _member_name(attribute.type)
    text = f"<tt>{attribute.name}</tt> : {f'list of {kind}' if kind.endswith('s') else kind}"
    if attribute.required:
        return f"{text} (required)"
    if not attribute.default_value.name:
        return text
    default = helper.get_attribute_value(attribute.default_value)
    shown = default.decode() if isinstance(default, bytes) else " ".join(str(default).split())
    return f"{text} (default is {shown})"


def _parameter(parameter: OpSchema.FormalParameter) -> str:
    option = _member_name(parameter.option)
    return f"<tt>{parameter.name}</tt>{'' if option == 'single' else f' ({option})'} : {parameter.type_str}"


def _index(schemas: Sequence[OpSchema], domain: str, changelog: str) -> str:
    newest = {schema.name: schema for schema in schemas}
    rows: dict[bool, list[str]] = {False: [], True: []}
    for _, schema in sorted(newest.items()):
        name, version = _full_name(schema), schema.since_version
        # onnx's type stubs lack these two.
        is_function = any(
            getattr(schema, flag) for flag in ("has_function", "has_context_dependent_function")
        )
        link = f'<a href="{changelog}#{name}-{version}">{version}</a>'
        rows[is_function].append(f'|<a href="#{name}">{name}</a>|{link}|\n')
    return (
        f"## Operator Schemas\n\n### {domain or 'ai.onnx (default)'}\n"
        "|**Operator**|**Since version**|\n|-|-|\n"
        f"{''.join(rows[False])}|**Function**|**Since version**|\n{''.join(rows[True])}\n"
    )
