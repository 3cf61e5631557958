"""Arrays come back bit for bit, whatever their dtype, shape and strides."""

import copy
import gc
import pickle

import clserve
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from python_support import ITEM, assert_same

NUMBERS = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
OTHERS = ["M8[ns]", "m8[s]", "S5", "U3", "V7", ITEM, [("tag", "u1"), ("at", "f8", 3)]]
DTYPES = st.sampled_from([np.dtype(name) for name in [*NUMBERS, *OTHERS, ">i4", ">f8", ">c8"]])
SHAPES = npst.array_shapes(min_dims=0, max_dims=8, min_side=0, max_side=3) | npst.array_shapes(
    max_dims=3, max_side=48
)
EXAMPLES = settings(
    max_examples=150,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


def noise(shape, dtype, seed=0):
    """Random bits, so NaN payloads and extremes are among them."""
    size = int(np.prod(shape)) * dtype.itemsize
    top = 2 if dtype.kind == "b" else 256
    return np.ndarray(shape, dtype, np.random.default_rng(seed).integers(0, top, size, "u1"))


@st.composite
def views(draw, shape, dtype):
    """A stepped, reversed and transposed view of noise."""
    steps = [draw(st.sampled_from([1, 1, -1, 2, -2])) for _ in shape]
    axes = draw(st.permutations(range(len(shape))))
    base = noise([shape[i] * abs(steps[i]) for i in axes], dtype, draw(st.integers(0, 99)))
    return base.transpose(np.argsort(axes).tolist())[(*(slice(None, None, s) for s in steps), ...)]


def test_round_trips(connect):
    with connect() as gpu:

        @EXAMPLES
        @given(st.data(), SHAPES, DTYPES)
        def check(data, shape, dtype):
            x = data.draw(views(shape, dtype))
            expected = x.astype(dtype.newbyteorder("="))
            a = gpu.asarray(x)
            assert (a.shape, a.dtype, a.nbytes) == (x.shape, expected.dtype, x.nbytes)
            assert_same(a.get(), expected)
            out = data.draw(views(shape, a.dtype))
            assert a.get(out) is out
            assert_same(out, expected)

        check()


def test_large_strided_arrays(connect):
    x = noise((1500, 2100), np.dtype("u4"))
    with connect() as gpu:
        for view in (x, x.T, x[::-1, 5::3], np.broadcast_to(x[0], x.shape)):
            assert_same(gpu.asarray(view).get(), view)
        out = np.zeros((1500, 4200), "u4")
        gpu.asarray(x).get(out[:, ::2])
    assert_same(out[:, ::2], x)
    assert not out[:, 1::2].any()


@EXAMPLES
@given(st.data(), npst.array_shapes(max_dims=3, max_side=4))
def test_an_index_gives_what_numpy_does(gpu, data, shape):
    key = data.draw(npst.basic_indices(shape, allow_newaxis=True))
    x = np.arange(np.prod(shape)).reshape(shape)
    a = gpu.asarray(x)
    assert isinstance(a[key], clserve.Scalar) == np.isscalar(x[key])
    assert_same(a[key].get(), x[key])
    a[key] = x[key] = -1
    assert_same(a.get(), x)


def test_lists_and_scalars(gpu):
    assert_same(gpu.asarray([[1, 2], [3, 4]]).get(), [[1, 2], [3, 4]])
    assert gpu.asarray([1, 2**64 - 1], "u8").tolist() == [1, 2**64 - 1]
    assert gpu.asarray([(1, 0.5)], ITEM).tolist() == [(1, 0.5)]
    assert float(gpu.asarray(2.5)) == 2.5
    assert gpu.asarray([]).get().shape == (0,)
    assert gpu.zeros(2, ("f4", 3)).shape == (2, 3)
    assert_same(gpu.full((2, 3), 7, "i2").get(), np.full((2, 3), 7, "i2"))


@pytest.mark.parametrize(
    ("values", "dtype", "message"),
    [
        ([300], "u1", "300 would change"),
        ([1.5], "i4", "1.5 would change"),
        ([-1], "u8", "-1 would change"),
        ([1e300], "f4", "do not fit float32"),
        ([1j], "f8", "do not fit float64"),
        ([object()], None, "Python objects"),
        (np.ma.array([1, 2], mask=[0, 1]), None, "no mask"),
        (np.zeros((1,) * 9), None, "the limit is 8"),
    ],
)
def test_values_that_would_change_are_refused(gpu, values, dtype, message):
    with pytest.raises(clserve.Error, match=message):
        gpu.asarray(values, dtype)


def test_a_refused_transfer_loses_nothing(gpu):
    a = gpu.asarray([1, 2, 3], "f4")
    for wrong in (np.zeros(3), np.zeros(4, "f4")):
        with pytest.raises(clserve.ArgumentError):
            a.set(wrong)
        with pytest.raises(clserve.ArgumentError):
            a.get(wrong)
    with pytest.raises(clserve.ArgumentError, match="writable"):
        a.get(np.broadcast_to(np.float32(0), 3))
    assert a.tolist() == [1, 2, 3]


def test_copies_are_independent(gpu):
    a = gpu.asarray(np.arange(6))
    copies = [a.copy(), copy.deepcopy(a), a.reshape(-1, 2).copy(), a.astype(a.dtype)]
    a.fill(9)
    assert [b.shape for b in copies] == [(6,), (6,), (3, 2), (6,)]
    assert all(b.ravel().tolist() == [0, 1, 2, 3, 4, 5] for b in copies)
    copies[0].set(a)
    assert copies[0].tolist() == [9] * 6
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(a)


def test_ragged_rows(gpu, program):
    rows = [list(range(i)) for i in range(50)]
    ragged = gpu.ragged(rows)
    assert (ragged.values.size, ragged.offsets.size, ragged.values.dtype) == (1225, 51, "i8")
    assert [row.tolist() for row in ragged.get()] == rows
    sums = gpu.zeros(len(ragged), "i8")
    program.row_sums(sums, ragged.values, ragged.offsets)
    assert sums.tolist() == [sum(row) for row in rows]
    assert gpu.ragged([], "f4").get() == []


def shared_mappings():
    with open("/proc/self/maps") as maps:
        return maps.read().count("clserve-shared")


def test_shared_arrays_are_numpy_arrays_that_outlive_the_session(connect, transport):
    before = shared_mappings()
    with connect() as gpu:
        x = gpu.shared((512, 1024), "f4")
        assert type(x) is np.ndarray
        assert not x.any()
        assert shared_mappings() - before == (transport == "ring")
        x[:256] = np.arange(1024)
        gpu.asarray(x[:256]).get(x[256:])
    half = x[256:]
    del gpu, x
    assert_same(half, np.broadcast_to(np.arange(1024, dtype="f4"), (256, 1024)))
    del half
    assert shared_mappings() == before


def test_device_memory_is_freed_with_its_object(start_daemon):
    gc.disable()
    try:
        with clserve.connect(start_daemon("device_memory_per_user=96M", "spares=0").url) as gpu:
            first = gpu.zeros(64 << 20, "u1")
            with pytest.raises(MemoryError, match="available"):
                gpu.zeros(64 << 20, "u1")
            del first
            for _ in range(4):
                assert gpu.zeros(64 << 20, "u1")[-1].item() == 0
    finally:
        gc.enable()
