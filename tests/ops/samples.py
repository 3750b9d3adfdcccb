"""A small onnx and small checkouts, written in the forms of the real ones."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from tests.support.cli import integrate
from tests.support.repos import checkout, init, onnx_release

CPU = "onnxruntime/core/providers/cpu/cpu_execution_provider.cc"
CUDA = "onnxruntime/core/providers/cuda/cuda_execution_provider.cc"
CONTRIB = "onnxruntime/contrib_ops/cpu/cpu_contrib_kernels.cc"
KERNEL_DOC = "docs/OperatorKernels.md"
FLOATS = "tensor(float), tensor(double), tensor(float16)"
WIDER = f"{FLOATS}, tensor(bfloat16)"


@dataclass(frozen=True)
class Op:
    name: str
    version: int
    types: dict = field(default_factory=lambda: {"T": FLOATS})
    attributes: tuple = ()
    """Such as `("axis", "int (default is 0)")`."""
    inputs: tuple = (("X", " : T"),)
    outputs: tuple = (("Y", " : T"),)
    doc: str = "Computes something."
    function: bool = False
    deprecated: bool = False

    def at(self, version, **changes):
        return replace(self, version=version, **changes)

    def widened(self, version, **changes):
        return self.at(version, types={"T": WIDER}, **changes)


def _terms(title, terms):
    items = "".join(f"<dt><tt>{name}</tt>{rest}</dt>\n<dd>About {name}.</dd>\n" for name, rest in terms)
    return f"\n#### {title}\n\n" + (f"<dl>\n{items}</dl>\n" if items else "")


def changelog(ops):
    text = "## Operator Changelog\n\n# ai.onnx (default)\n"
    for op in ops:
        label, note = f"{op.name}-{op.version}", " (deprecated)" * op.deprecated
        text += f'### <a name="{label}"></a>**{label}**{note}</a>\n\n'
        text += "".join(f"  {line}\n" for line in op.doc.splitlines())
        text += f"\n#### Version\n\nAvailable since version {op.version}.\n"
        if not op.deprecated:
            if op.attributes:
                text += _terms("Attributes", ((name, f" : {rest}") for name, rest in op.attributes))
            text += _terms("Inputs", op.inputs) + _terms("Outputs", op.outputs)
            text += _terms("Type Constraints", ((name, f" : {types}") for name, types in op.types.items()))
        text += "\n"
    return text


def index(ops):
    newest = {op.name: op for op in sorted(ops, key=lambda op: op.version)}
    text = "## Operator Schemas\n\n### ai.onnx (default)\n"
    for function, header in (
        (False, "|**Operator**|**Since version**|\n|-|-|\n"),
        (True, "|**Function**||\n"),
    ):
        text += header + "".join(
            f'|<a href="#{name}">{name}</a>|<a href="Changelog.md#{name}-{op.version}">{op.version}</a>|\n'
            for name, op in newest.items()
            if op.function == function
        )
    return text


def docs(ops):
    ml = [op for op in ops if op.name.startswith("ai.onnx.ml.")]
    main = [op for op in ops if op not in ml]
    files = {"docs/Changelog.md": changelog(main), "docs/Operators.md": index(main)}
    return files | ({"docs/Changelog-ml.md": changelog(ml), "docs/Operators-ml.md": index(ml)} if ml else {})


def proto(ir_version, *data_types):
    values = "".join(f"    {name} = {n};  // a = b\n" for n, name in enumerate(("UNDEFINED", *data_types)))
    versions = f"enum Version {{\n  IR_VERSION_2017_10_10 = 0x01;\n  IR_VERSION = {ir_version:#018x};\n}}\n"
    return {"onnx/onnx.proto": f"{versions}message TensorProto {{\n  enum DataType {{\n{values}  }}\n}}\n"}


def entry(name, start, end=None, type_=None, domain="kOnnxDomain"):
    macro = f"ONNX_OPERATOR_{'VERSIONED_' * bool(end)}{'TYPED_' * bool(type_)}KERNEL_CLASS_NAME"
    arguments = ", ".join(str(part) for part in ("kProvider", domain, start, end, type_, name) if part)
    return f"BuildKernelCreateInfo<{macro}({arguments})>,"


def table(*entries):
    """The first entry is on line 3."""
    rows = "".join(f"    {row}\n" for row in ("BuildKernelCreateInfo<void>,", *entries))
    return f"static const BuildKernelCreateInfoFn function_table[] = {{\n{rows}}};\n"


def kernel_doc(**sections):
    """Rows are `(name, versions, types)`."""
    text = "## Supported Operators and Data Types\n"
    for provider, rows in sections.items():
        text += f"\n## Operators implemented by {provider}ExecutionProvider\n\n"
        text += "| Op Name | Parameters | OpSet Version | Types Supported |\n|---|---|---|---|\n"
        text += "|**Operator Domain:** *ai.onnx*||||\n"
        text += "".join(f"|{name}||{versions}|**T** = {types}|\n" for name, versions, types in rows) + "| |\n"
    return text


@dataclass
class World:
    """onnx with the releases 1.1.0 and 1.2.0, and a checkout that pins the first."""

    onnx: Path
    repo: Path
    old: str
    new: str

    def run(self, *arguments, expect=0):
        return integrate("ops", *arguments, "--repo", self.repo, "--upstream", self.onnx, expect=expect)

    def report(self, *arguments):
        return self.run("1.2.0", "--json", *arguments).json


def world(folder, old_ops, new_ops, files, *, old_files=None, new_files=None, **options):
    onnx = init(folder / "onnx")
    old = onnx_release(onnx, "1.1.0", docs(old_ops) | (old_files or {}))
    new = onnx_release(onnx, "1.2.0", docs(new_ops) | (new_files or {}))
    return World(onnx, checkout(folder / "project", old, files, **options), old, new)


def by_label(entries):
    return {f"{op['name']}-{op['version']}": op for op in entries}
