"""Views share storage as NumPy's do, in operations, transfers, kernels, named sessions and jobs."""

import clserve
import numpy as np
import pytest
from clserve import _primitives
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from python_support import ITEM, assert_same

X = np.arange(1, 13, dtype="f4").reshape(3, 4)
PACKED = np.dtype([("tag", "u1"), ("at", "f8", 2), ("inner", [("n", "i2")])])


def host_scale(a, k):
    a *= k


@pytest.mark.parametrize(
    "line",
    [
        "a[1][2] = 99",
        "a[1].fill(0)",
        "b = a[2]; b += 1",
        "for row in a: row *= 2",
        "np.multiply(a[0], 2, out=a[1])",
        "a.reshape(-1)[0] = 7",
        "a.T[0] = 0",
        "b = a[1:]; b.shape = -1; b[5] = 0",
        "b = a[0]; a.shape = (2, 6); a[0, 1] = 0; b *= 2",
        "a[::-1, ::2] = [[1, 2]]",
        "a[1:] = a[:-1]",
        "a[:, :3] += a[:, :3].T",
        "a[::-1] = a",
        "row = a[a[:, 0].argmax()]; row += 1",
        "a.T.reshape(-1)[0] = 7",
        "b = a[0, 0]; b += 1",
        "b = a[0, 0, ...]; b += 1",
        "scale(a[1], 5)",
        "scale(a[:, 1], 5)",
        "scale(a.reshape(-1), a[0, 1])",
        "a *= 1 / np.sqrt(4)",
        "a += np.ones(4)",
    ],
)
def test_a_write_reaches_what_it_does_in_numpy(gpu, program, line):
    x, a = X.copy(), gpu.asarray(X)
    exec(line, {"np": np, "a": x, "scale": host_scale})
    exec(line, {"np": np, "a": a, "scale": program.scale})
    assert_same(a.get(), x)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.data(), npst.array_shapes(max_dims=4, max_side=4))
def test_a_reshape_is_a_view_just_where_numpys_is(gpu, data, shape):
    key = data.draw(npst.basic_indices(shape, allow_newaxis=True).filter(lambda key: key != ()))
    x, a = np.zeros(shape)[key], gpu.zeros(shape)[key]
    if not x.size or not x.ndim:
        return
    axes = tuple(data.draw(st.permutations(range(x.ndim))))
    x, a = x.transpose(axes), a.transpose(axes)
    first = data.draw(st.sampled_from([n for n in range(1, x.size + 1) if x.size % n == 0]))
    expected = x.reshape(first, 1, -1)
    view = _primitives.reshape(a, expected.shape)
    assert (view is not None) == np.shares_memory(x, expected)
    if view is not None:
        steps = zip(expected.shape, view.strides, expected.strides, strict=True)
        assert all(ours == theirs for length, ours, theirs in steps if length > 1)


def test_a_shape_that_needs_a_copy_cannot_be_set(gpu):
    turned = gpu.asarray(X).T
    with pytest.raises(AttributeError):
        turned.shape = 12
    assert_same(turned.get(), X.T)


def test_the_class_makes_an_array_as_numpys_does(daemon):
    with clserve.connect(daemon.url) as gpu:
        a = clserve.Array((2, 3), dtype="i2")
        assert (a.session, a.get().shape, a.dtype) == (gpu, (2, 3), "i2")


def test_scalars_never_change(gpu):
    v = gpu.asarray([1.0, 2, 3])
    total = first = v[0]
    total += v[1]
    v[0] = 9
    first[None][0] = 5
    assert (float(first), float(total)) == (1, 3)
    assert {first: "one"}[1.0] == "one"
    with pytest.raises(TypeError):
        first[...] = 2


def test_real_and_imaginary_parts_are_views(gpu):
    z = np.array([1 + 2j, 3 + 4j], "c8")
    a = gpu.asarray(z)
    assert_same(((a * 2).real + (a * 2).imag).get(), np.array([6, 14], "f4"))
    a.real, a.imag = a.imag, 0
    assert a.tolist() == [2, 4]


def test_fields_are_views_even_of_packed_records(gpu):
    x = np.zeros(3, PACKED)
    a = gpu.asarray(x)
    for records in (x, a):
        records["at"][:, 1] = [1.5, 2.5, 3.5]
        records["at"] *= 2
        records["inner"]["n"] = records["at"][:, 1]
        records[0]["tag"] = 7
        records[1:] = records[:-1].copy()
    assert_same(a[::-1].get(), x[::-1])
    assert a[1]["at"].tolist() == [0, 3]


def test_strided_copies_keep_every_bit(gpu):
    x = np.array([0x7C01, 1, 0xFE55, 2], "u2").view("f2")
    assert_same(gpu.asarray(x)[::2].get(), x[::2])


def test_a_kernel_takes_views_of_records_and_at_any_offset(gpu, program):
    x = np.arange(4096, dtype="f4")
    a = gpu.asarray(x)
    for key in (slice(1024, 3000), slice(1, 7), slice(None, None, -3)):
        x[key] *= 2
        program.scale(a[key], 2)
    assert_same(a.get(), x)
    items = gpu.zeros(4, ITEM)
    program.scale(items["weight"][1:], 2)
    with pytest.raises(clserve.ArgumentError, match=r"expects float32 .*, got int32"):
        program.scale(items["id"], 2)


def test_a_kernel_loses_no_write_to_views_that_overlap(gpu):
    source = "kernel void ends(global int *a, global int *b) { a[1] = 7; b[1] = 8; }"
    ends, a = gpu.build(source).ends, gpu.zeros(5, "i4")
    ends(a[1:4], a[2:], global_size=1)
    assert a.tolist() == [0, 0, 7, 8, 0]


@pytest.mark.parametrize("start", [1, 1024])
def test_views_that_overlap_are_read_as_they_were_at_any_offset(gpu, start):
    loop = "for (int i = 0; i < 2048; i++) a[i] = b[i] + 1;"
    follow = gpu.build(f"kernel void k(global int *a, global const int *b) {{ {loop} }}").k
    a = gpu.zeros(2048 + start, "i4")
    follow(a[start:], a[:2048], global_size=1)
    assert a.tolist() == [0] * start + [1] * 2048


def test_a_broadcast_cannot_be_written_to(gpu, program):
    a = gpu.asarray(X)
    spread = _primitives.broadcast(a[0], (2, 4))
    for line in ("b[0] = 1", "b += 1", "b.fill(1)", "scale(b, 2)", "np.add(b, 1, out=b)"):
        with pytest.raises(clserve.Error, match="read-only"):
            exec(line, {"np": np, "b": spread, "scale": program.scale})
    assert_same(a.get(), X)


@pytest.mark.parametrize("key", [3, (0, 0, 0), (..., ...), (0, -5)])
def test_a_bad_index_is_an_index_error(gpu, key):
    with pytest.raises(IndexError):
        gpu.asarray(X)[key]


def test_a_view_outlasts_its_base_and_its_session(daemon):
    with clserve.connect(daemon.url) as gpu:
        column = (gpu.asarray(X) + 1)[:, 1]
        assert column.tolist() == [3, 7, 11]
        deferred = column * 2
    assert (deferred.shape, column.strides) == ((3,), (16,))
    with pytest.raises(clserve.CancelledError):
        deferred.get()


def test_kept_views_still_share_their_storage(daemon):
    with clserve.connect(daemon.url, name="views") as gpu:
        a = gpu.asarray(X) * 2
        gpu.keep("whole", a)
        gpu.keep("column", a[::-1, 1])
        before = a + 0
        a += a[0]
        assert_same(before.get(), X * 2)
    with clserve.connect(daemon.url, name="views") as gpu:
        before = gpu.recall("whole")[:, 1] + 0
        gpu.recall("column")[0] = -1
        assert before.tolist() == [8, 16, 24]
        assert gpu.recall("whole")[:, 1].tolist() == [8, 16, -1]
    clserve.end_session("views", daemon.url)


def test_a_job_holds_views_and_deferred_work(daemon):
    with clserve.record_job(daemon.url) as recording:
        a = recording.asarray(X)
        recording.keep("before", (a * 2).T)
        a[1] += a[0]
        recording.keep("row", a[1])
        job = recording.submit()
    outputs = job.result()
    assert_same(outputs["before"], X.T * 2)
    assert_same(outputs["row"], X[0] + X[1])
