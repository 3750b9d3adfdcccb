import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.upstream.cases.compare import Tolerance, compare

USUAL = Tolerance(1e-3, 1e-5)
f32, f16 = np.float32, np.float16


@pytest.mark.parametrize(
    ("actual", "expected", "kind"),
    [
        (np.array(1.0), np.array([[1.0]]), "shape"),
        (f32([1]), np.float64([1]), "type"),
        ([f32([1])], [f32([1])] * 2, "shape"),
        ([f32([1])], f32([1]), "type"),
        (None, f32([1]), "type"),
        ({1: 1.0}, {2: np.array(1.0)}, "shape"),
        (np.int64([10**6]), np.int64([10**6 + 1]), "values"),
        (np.array(["a"], object), np.array(["b"], object), "values"),
        (f32([np.nan, 1e4]), f32([0, 1e4]), "values"),
        (f32([-np.inf]), f32([np.inf]), "values"),
        (f32([1e-4]), f32([0]), "values"),
        (f32([1e9, 500]), f32([1e9, 1]), "values"),
        (f32([-3e38, 0.55]), f32([-3e38, 0.5]), "values"),
        (f16([-65504, 0.55]), f16([-65504, 0.5]), "values"),
    ],
)
def test_real_differences_are_not_noise(actual, expected, kind):
    [difference] = compare(actual, expected, USUAL, "y")
    assert (difference.kind, difference.is_noise) == (kind, False)


def test_noise_is_measured_against_the_largest_value_and_the_type():
    assert compare(f32([500, 1e-4]), f32([500, 0]), USUAL, "y")[0].is_noise
    assert compare(f16([1, 2e-3]), f16([1, 0]), USUAL, "y")[0].is_noise
    assert not compare(f32([1, 2e-3]), f32([1, 0]), USUAL, "y")[0].is_noise


@given(st.lists(st.tuples(st.floats(width=32), st.floats(-1e-2, 1e-2)), max_size=5))
def test_passing_means_what_it_means_to_the_projects_runner(pairs):
    expected = np.array([value for value, _ in pairs])
    actual = expected + np.array([error for _, error in pairs])
    passes = np.allclose(actual, expected, USUAL.rtol, USUAL.atol, equal_nan=True)
    assert passes == (not compare(actual, expected, USUAL, "y"))
