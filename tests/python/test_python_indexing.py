"""Random keys of integers, slices, arrays and masks read and write what they do in NumPy."""

import os

import numpy as np
import pytest


def random_part(rng, lengths):
    """A part of a key for these axes, and how many of them it takes."""
    kind, length = rng.integers(9), lengths[0]
    if kind == 0:
        return None if rng.integers(3) else bool(rng.integers(4)), 0
    if kind == 1:
        return int(rng.integers(-length, length)), 1
    if kind <= 3:
        return slice(*rng.choice([None, None, 1, -1], 2), rng.choice([None, 2, -1])), 1
    if kind == 4:
        count = min(len(lengths), rng.integers(1, 3))
        return rng.random(lengths[:count]) < 0.5, count
    return rng.integers(-length, length, [(), (1,), (3,), (3,), (2, 1), (2, 3)][rng.integers(6)]), 1


def random_key(rng, shape):
    parts, axis, has_ellipsis = [], 0, False
    while axis < len(shape) and (not parts or has_ellipsis or rng.integers(5)):
        if not rng.integers(8) and not has_ellipsis:
            part, taken, has_ellipsis = ..., rng.integers(len(shape) - axis), True
        else:
            part, taken = random_part(rng, shape[axis:])
        parts.append(part)
        axis += taken
    return tuple(parts)


def check_key(gpu, rng):
    whole = np.arange(360.0).reshape(4, 5, 6, 3)
    order = rng.permutation(4).tolist()
    cut = tuple(
        [slice(None), slice(None, None, -1), slice(1, None, 2), 0][i]
        for i in rng.integers(4, size=3)
    )
    device_whole = gpu.asarray(whole)
    host, device = whole.transpose(order)[cut], device_whole.transpose(order)[cut]
    key = random_key(rng, host.shape)
    device_key = tuple(
        gpu.asarray(part) if isinstance(part, np.ndarray) and rng.integers(2) else part
        for part in key
    )
    try:
        expected = host[key]
    except IndexError:
        with pytest.raises(IndexError):
            device[device_key].get()
        return
    actual = device[device_key].get()
    assert actual.shape == expected.shape and np.array_equal(actual, expected), key
    lengths = [1 if rng.integers(4) == 0 else length for length in expected.shape]
    values = rng.random(lengths[rng.integers(len(lengths) + 1) :])
    # NumPy's own order of writing is row-major only for a flat index.
    places = np.arange(whole.size).reshape(whole.shape).transpose(order)[cut][key]
    whole.reshape(-1)[np.ravel(places)] = np.broadcast_to(values, expected.shape).ravel()
    device[device_key] = gpu.asarray(values) if rng.integers(2) else values
    assert np.array_equal(device_whole.get(), whole), key


@pytest.mark.parametrize("count", [6, pytest.param(150, marks=pytest.mark.slow)])
def test_random_keys(gpu, count):
    for seed in range(int(os.environ.get("INDEXING_ROUNDS", count))):
        check_key(gpu, np.random.default_rng([count, seed]))


def test_the_last_of_many_repeated_indices_wins(gpu):
    index = np.random.default_rng(0).integers(-7, 7, 100_000)
    expected, values = np.zeros(7), np.arange(100_000.0)
    expected[index] = values
    a = gpu.zeros(7)
    a[gpu.asarray(index)] = gpu.asarray(values)
    assert np.array_equal(a.get(), expected)


@pytest.mark.parametrize("dtype", ["M8[s]", [("x", "f4"), ("y", "i2")]], ids=["dates", "records"])
def test_elements_that_are_no_numbers(gpu, dtype):
    host = np.arange(5).astype(dtype)
    a, mask = gpu.asarray(host), np.arange(5) > 2
    a[mask], host[mask] = a[1], host[1]
    assert np.array_equal(a[[4, 0, 2]].get(), host[[4, 0, 2]])


def test_a_mask_writes_a_scalar_as_the_standard_asks(gpu):
    a = gpu.asarray([1.0, 2.0])
    element = a[1]
    element[element > 5] = 7
    assert element.item() == 2
    element[element > 1] = 7
    assert (element.item(), a.tolist()) == (7, [1, 2])


def test_a_device_index_out_of_range_fails_when_the_result_is_read(gpu):
    a, inside, outside = gpu.zeros((4, 5)), gpu.asarray([0, 1]), gpu.asarray([0, 5])
    # The second would land on another row, if only the place in memory were checked.
    for key in (outside, (inside, outside), (inside, -outside - 1)):
        with pytest.raises(IndexError):
            a[key].get()
    with pytest.raises(IndexError):
        gpu.finish()
