"""A function body that changes without a new version, which the docs do not show."""

from orchestrator.upstream.functions import body_nodes
from tests.ops.samples import CPU, Op, by_label, entry, table, world

DEFS = """\
static const char* doc = R"DOC(
y = Example (x)
)DOC";

static bool Build(FunctionProto& proto) {
  // Y = Comment (X)
  builder.Add("Scaled = Mul (X, Scale)");
  return AddMask(builder);
}

ONNX_OPERATOR_SET_SCHEMA(Built, 1, OpSchema().SetDoc(doc).SetContextDependentFunctionBodyBuilder(Build));

ONNX_OPERATOR_SET_SCHEMA(
    Fixed,
    1,
    OpSchema().FunctionBody(R"ONNX(
      {
        Y = Add (X, One)
      }
    )ONNX"));

ONNX_OPERATOR_SET_SCHEMA(Moved, 1, OpSchema().FunctionBody(R"ONNX({ Y = Abs (X) })ONNX"));
"""
UTILS = 'bool AddMask(Builder& builder) {\n  builder.Add("Y = Add (Scaled, Mask)");\n}\n'
OLD = {"onnx/defs/nn/defs.cc": DEFS, "onnx/defs/nn/utils.cc": UTILS}
NEW = {
    "onnx/defs/nn/defs.cc": DEFS.partition("ONNX_OPERATOR_SET_SCHEMA(Moved")[0].replace("One)", "Two)"),
    "onnx/defs/nn/utils.cc": UTILS.replace("Add (", "Sub ("),
    "onnx/defs/nn/utils.h": 'static const char* body = R"ONNX({\n  Y = Abs(X)\n})ONNX";\n',
    "onnx/defs/nn/old.cc": (
        'ONNX_OPERATOR_SET_SCHEMA(Moved, 1, OpSchema().FunctionBody(body).FunctionBody("Y = Neg(X)", 18));'
    ),
}


def test_nodes_are_followed_through_helpers_and_not_taken_from_prose():
    assert body_nodes(OLD)["Built", 1] == {"=Mul(X,Scale)", "=Add(Scaled,Mask)"}


def test_a_changed_body_is_an_edit_and_a_moved_or_further_one_is_not(tmp_path):
    ops = [Op(name, 1, function=True) for name in ("Built", "Fixed", "Moved")]
    files = {CPU: table(*(entry(op.name, 1) for op in ops))}
    bump = world(tmp_path, ops, ops, files, old_files=OLD, new_files=NEW)
    edited = by_label(bump.report()["ops"])
    assert {label: (op["change"], op["body_changed"], op["action"]) for label, op in edited.items()} == {
        "Built-1": ("edited", True, "changed-behaviour"),
        "Fixed-1": ("edited", True, "changed-behaviour"),
    }
    assert by_label(bump.report()["ops"]) == edited  # now from the cache
