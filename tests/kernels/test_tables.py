"""Where the new declarations and entries go."""

import re

from hypothesis import given
from hypothesis import strategies as st

from orchestrator.cpp.registrations import KernelFile
from orchestrator.kernels.tables import relist
from tests.kernels.runtime import class_name, table

FLOAT, HALF = class_name("Elu", 6, type_="float"), class_name("Elu", 6, type_="half")


def relisted(text):
    file = KernelFile("table.cc", text)
    return relist(file, [each for each in file.listings if each.symbol.is_open_at(6)], 22, 120)


def outline(*rows):
    """The declarations in short, once it is clear that the entries read the same."""
    file = relisted(table(*rows))
    text = file.text
    for listing in reversed(file.listings):
        text = f"{text[: listing.start]}{listing.symbol}{text[listing.end :]}"
    declarations, entries = re.search(r"(?s)\{\n(.*)\nStatus.*<void>,\n(.*)  \};", text).groups()
    assert declarations.splitlines() == [line.strip(" ,") for line in entries.splitlines()]
    return declarations.splitlines()


def test_a_new_section_follows_the_last_one_in_the_same_style():
    rows = FLOAT, "#ifdef HALF", HALF, "#endif", "// opset 21.", "#if X", class_name("Pad", 21), "#endif"
    assert outline(*rows) == [
        *("Elu 6-21 (float)", "#ifdef HALF", "Elu 6-21 (half)", "#endif"),
        *("// opset 21.", "#if X", "Pad 21+", "#endif", ""),
        *("// opset 22.", "Elu 22+ (float)", "#ifdef HALF", "Elu 22+ (half)", "#endif"),
    ]


def test_an_existing_section_is_used_also_if_it_is_empty_or_not_the_last():
    assert outline(FLOAT, "// Opset 22", "// Opset 23", class_name("Pad", 23)) == [
        *("Elu 6-21 (float)", "// Opset 22", "Elu 22+ (float)", "// Opset 23", "Pad 23+"),
    ]


def test_an_entry_stays_inside_or_outside_a_condition_that_spans_the_sections():
    assert outline(FLOAT, "#ifndef MINIMAL", HALF, "// Opset 21", class_name("Pad", 21), "#endif")[-5:] == [
        *("// Opset 22", "Elu 22+ (float)", "#ifndef MINIMAL", "Elu 22+ (half)", "#endif"),
    ]
    assert outline("#ifndef MINIMAL", HALF, "// Opset 21", class_name("Pad", 21), "#endif")[-4:] == [
        *("", "// Opset 22", "Elu 22+ (half)", "#endif"),
    ]


def test_without_sections_or_under_an_else_the_copies_follow_their_originals():
    assert outline(FLOAT, HALF, class_name("Pad", 21)) == [
        *("Elu 6-21 (float)", "Elu 6-21 (half)", "Elu 22+ (float)", "Elu 22+ (half)", "Pad 21+"),
    ]
    assert outline("#if A", "#else", HALF, "#endif", "// Opset 21", class_name("Pad", 21))[1:5] == [
        *("#else", "Elu 6-21 (half)", "Elu 22+ (half)", "#endif"),
    ]


def test_the_last_entry_may_lack_its_comma():
    text = relisted(table("// Opset 6", FLOAT).replace(">,\n  };", ">};")).text

    assert re.search(r"Elu\)>,\n +BuildKernelCreateInfo<[^;]*22, float, Elu\)>};", text)


ROWS = st.recursive(
    st.sampled_from(
        [[FLOAT], [HALF], [class_name("Pad", 21)], ["// Opset 21"], ["// Opset 22"], ["// Other"]]
    ),
    lambda inner: st.one_of(
        st.tuples(inner, inner).map(lambda pair: pair[0] + pair[1]),
        st.tuples(st.sampled_from("AB"), inner).map(lambda pair: [f"#if {pair[0]}", *pair[1], "#endif"]),
        st.tuples(inner, inner).map(lambda pair: ["#ifdef C", *pair[0], "#else", *pair[1], "#endif"]),
    ),
    max_leaves=10,
)


@given(st.lists(ROWS, min_size=2, max_size=4))
def test_in_any_table_each_copy_has_the_conditions_of_its_original(groups):
    before = KernelFile("table.cc", table(*(row for group in groups for row in group)))

    after = relisted(before.text)

    def places(file, start, end):
        found = (each for each in file.listings if (each.symbol.start, each.symbol.end) == (start, end))
        return sorted((each.kind, each.symbol.types, [g.directives for g in each.guards]) for each in found)

    assert places(before, 6, None) == places(after, 6, 21) == places(after, 22, None)
    assert places(before, 21, None) == places(after, 21, None)
    assert after.guards_at(len(after.text)) == ()
    assert max(map(len, after.text.splitlines())) <= 120
