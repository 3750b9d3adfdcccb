"""What changed between two releases."""

import pytest

from orchestrator.upstream.changelog import Page, Parameter, parse_index
from orchestrator.upstream.schema_diff import compare, diff_schemas, reworded
from orchestrator.upstream.schemas import Schema, Schemas, function_flags_in, parse_changelog
from tests.ops.samples import FLOATS, WIDER, Op, changelog, index

PAD = Op(
    "Pad", 13, attributes=[("mode", "string (default is constant)")], inputs=[("X", " : T"), ("pads", " : T")]
)


def schemas(*ops):
    flags = function_flags_in(parse_index(Page("index", index(ops))))
    return Schemas(parse_changelog(Page("changelog", changelog(ops)))).knowing_functions(flags)


def change_to(new):
    [change] = diff_schemas(schemas(PAD), schemas(*([PAD] if new.version != PAD.version else []), new))
    return change


def test_widening_alone_is_types_only():
    change = change_to(PAD.widened(18))
    assert (change.change, change.previous_version, change.types_only) == ("updated", 13, True)
    assert change.types_added == {"T": ("tensor(bfloat16)",)}
    assert (change.summary, change.description_changed) == ("+types bfloat16", False)


@pytest.mark.parametrize(
    ("changes", "summary"),
    [
        ({"attributes": []}, "-attribute mode"),
        ({"attributes": [*PAD.attributes, ("axis", "int")]}, "+attribute axis"),
        ({"attributes": [("mode", "string (default is edge)")]}, "mode: default constant -> default edge"),
        ({"attributes": [("mode", "string (required)")]}, "mode: default constant -> required"),
        ({"inputs": [*PAD.inputs, ("axes", " (optional) : T")]}, "+input axes"),
        ({"inputs": [("X", " : T"), ("pads", " (optional) : T")]}, "input pads: single -> optional"),
        ({"inputs": PAD.inputs[::-1]}, "input pads: position 2 -> 1"),
        ({"outputs": [("Z", " : T")]}, "+output Z; -output Y"),
        ({"types": {"T": WIDER, "U": FLOATS}}, "+type variable U"),
        ({"types": {"T": "tensor(float), tensor(bfloat16)"}}, "-types double, float16"),
    ],
)
def test_widening_with_any_other_change_is_not_types_only(changes, summary):
    change = change_to(PAD.widened(18).at(18, **changes))
    assert not change.types_only
    assert summary in change.summary


def test_a_version_that_differs_only_in_prose_is_flagged_and_not_types_only():
    change = change_to(PAD.at(19, doc="Can also wrap."))
    assert (change.types_only, change.description_changed) == (False, True)


def test_wrapping_the_description_again_is_no_change():
    assert not change_to(PAD.widened(18, doc="Computes\n   something.")).description_changed


def test_a_deprecated_version_has_not_lost_its_inputs():
    change = change_to(PAD.at(18, deprecated=True))
    assert (change.change, change.inputs.removed, change.types_removed) == ("deprecated", (), {})


@pytest.mark.parametrize(
    ("changes", "summary"),
    [
        ({"types": {"T": "tensor(float), tensor(double)"}}, "-types float16"),
        ({"function": True}, "gains a function body"),
        ({"deprecated": True}, "deprecated"),
    ],
)
def test_a_change_without_a_new_version_is_an_edit(changes, summary):
    change = change_to(PAD.at(13, **changes))
    assert (change.change, change.summary) == ("edited", summary)


def test_a_corrected_typo_is_listed_apart():
    old, new = schemas(PAD), schemas(PAD.at(13, doc="Computes nothing."))
    assert diff_schemas(old, new) == []
    assert [schema.label for schema in reworded(old, new)] == ["Pad-13"]


def test_a_function_that_is_superseded_was_not_edited():
    elu = Op("Elu", 6, function=True)
    assert [c.label for c in diff_schemas(schemas(elu), schemas(elu, elu.widened(22)))] == ["Elu-22"]


def test_a_version_added_to_a_released_opset_is_found():
    old = [PAD, Op("Cast", 25)]
    changes = diff_schemas(schemas(*old), schemas(*old, PAD.widened(24), Op("ai.onnx.preview.Flex", 1)))
    assert [(c.label, c.change) for c in changes] == [
        ("Pad-24", "updated"),
        ("ai.onnx.preview.Flex-1", "new"),
    ]


def test_each_of_several_new_versions_is_compared_with_the_old_pin():
    changes = diff_schemas(
        schemas(PAD), schemas(PAD, PAD.at(18, attributes=[]), PAD.widened(19, attributes=[]))
    )
    assert [(c.previous_version, c.types_only) for c in changes] == [(13, False), (13, False)]


def test_a_renamed_type_variable_is_not_said_to_lose_its_types():
    floats, ints = frozenset({"tensor(float)"}), frozenset({"tensor(int8)"})
    x = (Parameter("x", "T1"),)
    old = Schema(
        "ai.onnx",
        "Q",
        21,
        inputs=(*x, Parameter("scale", "T1")),
        outputs=(Parameter("y", "T2"),),
        types={"T1": floats, "T2": ints},
    )
    new = Schema(
        "ai.onnx",
        "Q",
        23,
        inputs=(*x, Parameter("scale", "T2")),
        outputs=(Parameter("y", "T3"),),
        types={"T1": floats, "T2": floats, "T3": ints | {"tensor(int4)"}},
    )
    assert compare(old, new).summary.endswith("; +type variable T3; +types int4")


@pytest.mark.parametrize(
    ("was", "now", "is_edited"),
    [
        ("float (default is 1e-05)", "float (default is (1.000000e-05))", False),
        ("float (default is 0.0001)", "float (default is 9.999999747378752e-05)", False),
        ("float (default is 1.67326)", "float (default is 1.6732631921768188)", False),
        ("float (default is 0.0)", "float (default is 1e-06)", False),
        (
            "list of floats (default is ['1.0', '2.0'])",
            "list of floats (default is [np.float32(1), 2])",
            False,
        ),
        ("float (default is 1e-06)", "float (default is 1e-07)", True),
        ("float (default is 1.6732)", "float (default is 1.67326)", True),
        ("float (default is 0.5)", "float (default is -0.5)", True),
        ("float (default is 0.5)", "float", True),
        ("string (default is 1.0)", "string (default is 1.00)", True),
    ],
)
def test_a_default_counts_by_its_value_and_not_by_how_it_is_printed(was, now, is_edited):
    old, new = (Op("Elu", 6, attributes=[("alpha", default)]) for default in (was, now))
    assert bool(diff_schemas(schemas(old), schemas(new))) == is_edited
    [widened] = diff_schemas(schemas(old), schemas(old, new.widened(22)))
    assert widened.types_only != is_edited
