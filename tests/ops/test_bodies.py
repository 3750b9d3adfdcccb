"""An op without a kernel loads only while the ops of its function body do."""

import pytest

from tests.ops.samples import CPU, Op, by_label, entry, table, world

# The installed onnx expands Bernoulli to RandomUniformLike, Greater and Cast.
BERNOULLI, RANDOM = Op("Bernoulli", 15, function=True), Op("RandomUniformLike", 1)
OLD = [BERNOULLI, RANDOM, Op("Greater", 13), Op("Cast", 13)]
NEW = [*OLD, BERNOULLI.widened(22), RANDOM.widened(22)]
KERNELS = [entry("RandomUniformLike", 1), entry("Greater", 13), entry("Cast", 13)]


def test_a_body_that_needs_a_regression_is_one_and_follows_it(tmp_path):
    bump = world(tmp_path, OLD, NEW, {CPU: table(*KERNELS)})
    assert [(op["name"], op["action"], op["body_needs"]) for op in bump.report()["ops"]] == [
        ("RandomUniformLike", "regression", []),
        ("Bernoulli", "regression", ["RandomUniformLike-22"]),
    ]
    assert bump.run("1.2.0").stdout.count("body needs RandomUniformLike-22") == 1


@pytest.mark.parametrize(
    "kernels",
    [[*KERNELS, entry("RandomUniformLike", 22)], KERNELS[:2]],
    ids=["it still loads", "it never loaded"],
)
def test_a_body_is_no_regression_unless_the_bump_broke_it(tmp_path, kernels):
    ops = by_label(world(tmp_path, OLD, NEW, {CPU: table(*kernels)}).report()["ops"])
    assert ops["Bernoulli-22"]["action"] == "new-kernel"


def test_a_body_is_checked_at_the_opsets_that_use_its_version(tmp_path):
    new = [*NEW, BERNOULLI.widened(24), Op("Cast", 25)]
    ops = by_label(world(tmp_path, OLD, new, {CPU: table(*KERNELS)}).report()["ops"])
    assert ops["Bernoulli-22"]["body_needs"] == ["RandomUniformLike-22"]
