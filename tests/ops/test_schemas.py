"""Reading onnx's generated docs."""

import pytest

from orchestrator.errors import UsageError
from orchestrator.upstream.changelog import Attribute, Page, Parameter
from orchestrator.upstream.schemas import parse_changelog, read_schemas
from orchestrator.upstream.source import Upstream
from tests.ops.samples import Op, changelog, docs
from tests.support.repos import init, onnx_release

ABS = Op("Abs", 1)
TEXT = changelog([ABS, Op("Cos", 7, attributes=[("axis", "int")])])


def parsed(*ops):
    return parse_changelog(Page("Changelog.md", changelog(ops)))


def read(tmp_path, files):
    onnx = init(tmp_path / "onnx")
    return read_schemas(Upstream(str(onnx)), onnx_release(onnx, "1.1.0", files))


def test_attributes_keep_their_type_and_the_text_of_their_default():
    attributes = [
        ("axes", "list of ints (default is ['0', '2'])"),
        ("max", "float (default is (3.402823e+38))"),
        ("to", "int (required)"),
        ("sparse", "sparse_tensor"),
        ("pad", "string (default is )"),
    ]
    [schema] = parsed(Op("Clip", 6, attributes=attributes))
    assert schema.attributes == {
        "axes": Attribute("ints", default="['0', '2']"),
        "max": Attribute("float", default="(3.402823e+38)"),
        "to": Attribute("int", required=True),
        "sparse": Attribute("sparse_tensor"),
        "pad": Attribute("string", default=""),
    }


def test_tags_give_the_option_and_differentiability_is_ignored():
    inputs = [
        ("a", " (differentiable) : T"),
        ("b", " (optional, non-differentiable) : tensor(int64)"),
        ("c", " (variadic, heterogeneous) : T"),
    ]
    [schema] = parsed(Op("Loop", 1, inputs=inputs))
    assert schema.inputs == (
        Parameter("a", "T"),
        Parameter("b", "tensor(int64)", "optional"),
        Parameter("c", "T", "variadic", heterogeneous=True),
    )


def test_a_map_type_holds_a_comma_and_a_repeated_type_counts_once():
    types = {"T": "map(int64, float), seq(map(string, float)), tensor(float), tensor(float)"}
    [schema] = parsed(Op("ai.onnx.ml.ZipMap", 1, types=types))
    assert schema.key == ("ai.onnx.ml", "ZipMap", 1)
    assert schema.types == {"T": {"map(int64, float)", "seq(map(string, float))", "tensor(float)"}}


def test_headings_within_descriptions_are_prose():
    doc = "Größe.\n#### Inputs\n### Example\n<dl>"
    text = changelog([Op("Pad", 2, doc=doc)]).replace("About X.", "Either\n### this\n#### or that")
    [schema] = parse_changelog(Page("Changelog.md", text))
    assert schema.description == doc
    assert "X: Either\n### this\n#### or that" in schema.prose


def test_ops_without_constraints_or_sections_are_read():
    plain, deprecated = parsed(Op("NonMaxSuppression", 10, types={}), Op("Scatter", 11, deprecated=True))
    assert (plain.types, plain.deprecated, deprecated.deprecated) == ({}, False, True)


def test_only_the_newest_version_is_known_to_be_a_function(tmp_path):
    schemas = read(tmp_path, docs([ABS, Op("Elu", 1), Op("Elu", 6, function=True)]))
    assert {s.label: s.function for s in schemas} == {"Abs-1": False, "Elu-1": None, "Elu-6": True}
    assert schemas.newest("ai.onnx", "Elu", opset=5).version == 1


def test_docs_that_were_generated_on_windows_read_the_same(tmp_path):
    files = docs([ABS, Op("Elu", 6, function=True, doc="Two\nlines")])
    saved = {path: text.replace("\n", "\r\n").encode("utf-8-sig") for path, text in files.items()}
    assert list(read(tmp_path / "windows", saved)) == list(read(tmp_path, files))


@pytest.mark.parametrize(
    ("known", "unknown"),
    [
        ('### <a name="Cos-7"></a>**Cos-7**</a>', "### Cos, version 7"),
        ('### <a name="Cos-7"></a>**Cos-7**</a>', '### <a name="Cos"></a>**Cos**</a>'),
        ('### <a name="Cos-7"></a>**Cos-7**</a>', '### <a name="Abs-1"></a>**Abs-1** again'),
        ("#### Attributes", "#### Properties"),
        ("#### Attributes", "#### Attributes\n- axis: int"),
        ("#### Attributes", "<<<<<<< HEAD"),
        ("<dt><tt>axis</tt> : int</dt>", "<dt><code>axis</code>: int</dt>"),
        ("<dt><tt>X</tt> : T</dt>", "<dt><tt>X</tt> (repeated) : T</dt>"),
    ],
)
def test_an_unknown_form_names_its_line(known, unknown):
    line = TEXT[: TEXT.index(known)].count("\n") + 1
    with pytest.raises(UsageError, match=f"Changelog.md, line {line}:"):
        parse_changelog(Page("Changelog.md", TEXT.replace(known, unknown, 1)))


@pytest.mark.parametrize(
    ("path", "content", "complaint"),
    [
        ("docs/Changelog.md", None, "no docs/Changelog.md"),
        ("docs/Operators.md", None, "no docs/Operators.md"),
        ("docs/Changelog-ml.md", None, "no docs/Changelog-ml.md"),
        ("docs/Changelog.md", "", r"Changelog.md of onnx \w+, line 1: no operator"),
        ("docs/Changelog.md", "See the website.", r"Changelog.md of onnx \w+, line 1: no operator"),
        ("docs/Changelog.md", TEXT[: TEXT.rindex("</dl>")], r"line \d+: this list is never closed"),
        ("docs/Changelog.md", TEXT[: TEXT.rindex("#### Outputs")], "Cos-7 has no section 'Outputs'"),
        ("docs/Changelog.md", changelog([ABS]), r"line 7: Cos-7 is not in docs/Changelog.md"),
        ("docs/Operators.md", "* Abs\n* Cos\n", r"Operators.md of onnx \w+, line 1: there is no table"),
    ],
    ids=range(9),
)
def test_docs_that_are_missing_or_cut_short_are_an_error(tmp_path, path, content, complaint):
    files = docs([ABS, Op("Cos", 7), Op("ai.onnx.ml.Scaler", 1)]) | {path: content}
    with pytest.raises(UsageError, match=complaint):
        read(tmp_path, {name: text for name, text in files.items() if text is not None})
