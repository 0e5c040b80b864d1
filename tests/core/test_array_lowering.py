"""Compiled indexing and slicing equal the same function run by NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regretless.jit import call

bounds = st.integers(-9, 9)


def modify_slices(x, start, stop):
    x[start:stop][:] += 1
    x[start:][:2][:] *= 2
    x[:stop][-1:][:] -= 3
    return len(x[start:stop]), x[start:].size, len(x[:stop])


@given(st.integers(0, 6), bounds, bounds)
def test_slices(length, start, stop):
    actual, expected = np.arange(length), np.arange(length)
    assert call(modify_slices, actual, start, stop) == modify_slices(expected, start, stop)
    assert actual.tolist() == expected.tolist()


def modify_entries(array_3d, i, j, k):
    array_3d[i, j, k] = 0
    array_3d[-1, 0, -2] = array_3d[i][j][np.uint64(1)]
    array_3d[0][j, k] = array_3d[i, -1][0]
    array_3d[1, j] = array_3d[i, j, k]
    return array_3d[i].size, len(array_3d[i]), array_3d[i].strides[0], array_3d[i, j].sum()


@pytest.mark.parametrize("dtype", [np.float32, np.bool_])
@given(st.integers(-2, 1), st.integers(-3, 2), st.integers(-4, 3))
def test_entries_and_rows(dtype, i, j, k):
    actual, expected = (np.arange(24).reshape(2, 3, 4).astype(dtype) for _ in range(2))
    assert call(modify_entries, actual, i, j, k) == modify_entries(expected, i, j, k)
    assert actual.tolist() == expected.tolist()


def create_row(value):
    return np.full((3, 50), value)[1][10:]


def sum_rows_of_released_arrays(count):
    first, total = create_row(1.0), 0.0
    for _ in range(count):
        total += create_row(2.0)[-1]  # This would reuse the memory of `first` if that were freed.
    return total + first.sum()


def test_a_view_keeps_its_array_alive():
    assert call(sum_rows_of_released_arrays, 100) == 240
