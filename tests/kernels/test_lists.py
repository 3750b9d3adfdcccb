"""An optimizer's list gains a version only if the code behind it treats that version like the last."""

import pytest

from tests.kernels.runtime import OPTIMIZER, cpu_kernels

FUSION, OTHER = f"{OPTIMIZER}/fusion.cc", f"{OPTIMIZER}/other.cc"
GATE = 'bool fits = Is(node, "Pad", {2, 11, 13, 18, 19});\n'
EXTENDED = GATE.replace("19}", "19, 21}")


@pytest.mark.parametrize(
    ("test", "said"),
    [
        ("node.SinceVersion() == 19", "tests `SinceVersion() == 19`"),
        ("node.SinceVersion() <= 19", "tests `SinceVersion() <= 19`"),
        ("MatchesOpSinceVersion(any, {18, 19})", "tests `MatchesOpSinceVersion(any, {18, 19})`"),
        ("MatchesOpSinceVersion(pad, {18})", "stops at version 18"),
    ],
)
def test_a_file_that_would_take_the_wrong_branch_keeps_its_lists(plan, test, said):
    result, edited = plan({**cpu_kernels(Pad=19), FUSION: f"{GATE}bool has_axes = {test};\n", OTHER: GATE})

    assert (FUSION in edited, edited[OTHER]) == (False, EXTENDED)
    [op] = result["registered"]
    [note] = op["notes"]
    assert f"{FUSION}:2 {said}" in note
    assert FUSION not in op["files"]


@pytest.mark.parametrize(
    ("test", "afterwards"),
    [
        ("node.SinceVersion() >= 18", "node.SinceVersion() >= 18"),
        ("dq_node.SinceVersion() <= 19", "dq_node.SinceVersion() <= 19"),
        ("!MatchesOpSinceVersion(pad, {2, 11, 13})", "!MatchesOpSinceVersion(pad, {2, 11, 13})"),
        ("MatchesOpSinceVersion(pad, {18, 19})", "MatchesOpSinceVersion(pad, {18, 19, 21})"),
    ],
)
def test_branches_that_go_the_same_way_do_not_hold_a_list_back(plan, test, afterwards):
    result, edited = plan({**cpu_kernels(Pad=19), FUSION: f"{GATE}bool has_axes = {test};\n"})

    [op] = result["registered"]
    assert (edited[FUSION], op["notes"]) == (f"{EXTENDED}bool has_axes = {afterwards};\n", [])


def test_a_named_list_that_other_ops_share_is_left_with_a_note(plan):
    fusion = 'const std::vector<OperatorSetVersion> newest = {19};\nbool a = Is(node, "Pad", newest);\n'

    result, edited = plan({**cpu_kernels(Pad=19), FUSION: fusion})

    [op] = result["registered"]
    [note] = op["notes"]
    assert FUSION not in edited
    assert f"{FUSION}:2 serves other ops" in note and "lacks 21" in note


def test_rows_that_share_a_line_stay_on_it(plan):
    rows = 'auto ops = {{kOnnxDomain, "Pad", 19}, {kOnnxDomain, "Elu", 6}};\n'

    _, edited = plan({**cpu_kernels(Pad=19), FUSION: rows})

    assert edited[FUSION] == rows.replace("19},", '19}, {kOnnxDomain, "Pad", 21},')
