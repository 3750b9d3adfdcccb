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
def test_a_file_that_would_take_the_wrong_branch_keeps_its_lists(runtime, test, said):
    fusion = f"{GATE}bool has_axes = {test};\n"
    checkout = runtime({**cpu_kernels(Pad=19), FUSION: fusion, OTHER: GATE})

    [op] = checkout.kernels("1.16.0")["registered"]

    assert (checkout.read(FUSION), checkout.read(OTHER)) == (fusion, EXTENDED)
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
def test_branches_that_go_the_same_way_do_not_hold_a_list_back(runtime, test, afterwards):
    checkout = runtime({**cpu_kernels(Pad=19), FUSION: f"{GATE}bool has_axes = {test};\n"})

    [op] = checkout.kernels("1.16.0")["registered"]

    assert (checkout.read(FUSION), op["notes"]) == (f"{EXTENDED}bool has_axes = {afterwards};\n", [])


def test_a_named_list_that_other_ops_share_is_left_with_a_note(runtime):
    fusion = 'const std::vector<OperatorSetVersion> newest = {19};\nbool a = Is(node, "Pad", newest);\n'
    checkout = runtime({**cpu_kernels(Pad=19), FUSION: fusion})

    [op] = checkout.kernels("1.16.0")["registered"]

    assert checkout.read(FUSION) == fusion
    assert op["notes"] == [f"The version list at {FUSION}:2 serves other ops too, so it still lacks 21."]


def test_rows_that_share_a_line_stay_on_it(runtime):
    rows = 'auto ops = {{kOnnxDomain, "Pad", 19}, {kOnnxDomain, "Elu", 6}};\n'
    checkout = runtime({**cpu_kernels(Pad=19), FUSION: rows})

    checkout.kernels("1.16.0")

    assert checkout.read(FUSION) == rows.replace("19},", '19}, {kOnnxDomain, "Pad", 21},')
