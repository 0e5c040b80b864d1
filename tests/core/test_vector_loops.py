"""Generated SIMD loops agree with NumPy and with exact sums, at every length and alignment."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import regretless as rg
from regretless import vectors
from regretless.jit import call, elementwise, inline
from regretless.vectors import add, clip_entries, copy, dot, fill, interpolate_entries, scale

lengths, offsets, seeds = st.integers(0, 70), st.integers(0, 3), st.integers(0, 1000)


def generate_vectors(count, length, offset, seed):
    """Return views of `length` entries, and the array that holds them between guard entries."""
    storage = np.random.default_rng(seed).normal(size=(count, length + offset + 4))
    return [row[offset : offset + length] for row in storage], storage


def compute_sums(a, b):
    product, square = vectors.dot_and_square(a, b)
    return product, square, vectors.sum_entries(a), vectors.squared_distance(a, b)


@given(lengths, offsets, seeds)
def test_sums_match_exact_sums_and_do_not_depend_on_alignment(length, offset, seed):
    (a, b), _ = generate_vectors(2, length, offset, seed)
    expected = [math.fsum(terms) for terms in (a * b, b * b, a, (a - b) ** 2)]
    sums = call(compute_sums, a, b)
    assert sums == pytest.approx(expected, abs=1e-12)
    assert sums == call(compute_sums, a.copy(), b.copy())


def find_extremes(a):
    return vectors.find_min(a), vectors.find_max(a), vectors.count_below(a, 0.5)


@given(lengths, seeds)
def test_extremes_and_counts_ignore_nan(length, seed):
    (a,), _ = generate_vectors(1, length, 0, seed)
    a[seed % 7 :: 7] = np.nan
    expected = np.nanmin(a, initial=np.inf), np.nanmax(a, initial=-np.inf), np.sum(a < 0.5)
    assert call(find_extremes, a) == expected


@elementwise
def update_vectors(a, b, c, lower, upper, factor):
    add(a, 0.5, b)
    interpolate_entries(b, 0.25, a)
    scale(a, factor)
    clip_entries(c, lower, upper)
    fill(lower, 1.0)
    copy(a, upper)


def call_update_vectors(a, b, c, lower, upper):
    update_vectors(a, b, c, lower, upper, 3)


@given(lengths, offsets, seeds)
def test_stores_equal_numpy_and_stay_within_the_arrays(length, offset, seed):
    arrays, storage = generate_vectors(5, length, offset, seed)
    arrays[2][::5] = np.nan
    arrays[4][:] = arrays[3] + 1
    expected = storage.copy()
    a, b, c, lower, upper = expected[:, offset : offset + length]
    a += 0.5 * b
    b[:] = 0.75 * b + 0.25 * a
    a *= 3
    c[:] = np.clip(c, lower, upper)
    lower[:], upper[:] = 1.0, a
    call(call_update_vectors, *arrays)
    np.testing.assert_array_equal(storage, expected)


@inline
def get_positive_part(value):
    return value if value > 0.0 else 0.0


@elementwise
def write_roots(x, out):
    for i in range(len(x)):
        out[i] = math.sqrt(get_positive_part(-x[i]))


@elementwise
def write_roots_and_multiply(x, out):
    write_roots(x, out)
    return dot(x, out)


def compare_fused_with_separate(x, fused_out, separate_out):
    write_roots(x, separate_out)
    return write_roots_and_multiply(x, fused_out), dot(x, separate_out)


@given(lengths, seeds)
def test_fusing_loops_changes_no_bit(length, seed):
    (x, fused_out, separate_out), _ = generate_vectors(3, length, 0, seed)
    fused_sum, separate_sum = call(compare_fused_with_separate, x, fused_out, separate_out)
    assert fused_sum == separate_sum
    np.testing.assert_array_equal([fused_out, separate_out], [np.sqrt(np.maximum(-x, 0))] * 2)


@elementwise
def copy_and_multiply(source, out):
    copy(source, out)
    return dot(source, out)


def call_copy_and_multiply(source, out):
    return copy_and_multiply(source, out)


@pytest.mark.parametrize(
    "source", [np.arange(74.0)[::2], np.arange(37), np.arange(37, dtype=np.float32)]
)
def test_strided_integer_and_single_precision_arrays_are_supported(source):
    out = np.zeros(len(source), source.dtype)
    assert call(call_copy_and_multiply, source, out) == source @ source
    np.testing.assert_array_equal(out, source)


def test_mixed_precision_is_computed_in_double_precision():
    source, out = np.arange(37) + 0.1, np.zeros(37, np.float32)
    product = call(call_copy_and_multiply, source, out)
    np.testing.assert_array_equal(out, source.astype(np.float32))
    assert product == pytest.approx(math.fsum(source * out), rel=1e-14)


def accumulate_entries(a):
    vectors.add(a[1:], factor=1.0, direction=a[:-1])
    return dot(b=a, a=a)


def test_user_code_may_pass_overlapping_arrays_and_keyword_arguments():
    a, expected = np.arange(20.0), np.arange(20.0).cumsum()
    assert call(accumulate_entries, a) == expected @ expected
    assert a.tolist() == expected.tolist()


CONSTANT_POINT = np.full(3, 2.0)


def project_constant(domain):
    domain.project_into(CONSTANT_POINT)


def test_a_write_to_a_read_only_array_is_refused():
    with pytest.raises(rg.InputError, match="could not be compiled"):
        call(project_constant, rg.Box([0, 0, 0], 1))


class HalfBall(rg.Ball):
    def project_into(self, x):
        x[0] = max(x[0], 0.0)
        x /= max(np.linalg.norm(x), 1.0)


class ShiftedLinear(rg.losses.Linear):
    def evaluate(self, t, x, gradient):
        gradient[:] = self.slopes[t]
        return 5.0 + dot(x, gradient)


@pytest.mark.usefixtures("interpreted")
class TestOverriddenMethodsAreNotBypassed:
    def test_projection(self):
        learner = rg.OGD(HalfBall(2), 0.5)
        learner.update([1.0, 1.0])
        assert learner.predict().tolist() == [0.0, -0.5]

    def test_projection_assigned_after_the_class_is_created(self):
        domain_class = type("LateHalfBall", (rg.Ball,), {})
        domain_class.project_into = HalfBall.project_into
        learner = rg.OGD(domain_class(2), 0.5)
        learner.update([1.0, 1.0])
        assert learner.predict().tolist() == [0.0, -0.5]

    def test_loss(self):
        assert rg.run(rg.OGD(rg.Ball(1), 0.5), ShiftedLinear([[1], [1]])).losses.tolist() == [
            5,
            4.5,
        ]
