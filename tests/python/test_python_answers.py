"""A call gives the value that the program's text implies, or an error that names the cause."""

import clserve
import numpy as np
import pytest

SOURCE = """
typedef struct { int id; float2 xy; struct { short a, b; } in; } S;
kernel void first_x(global float *o, global const S *s) { *o = s->xy.x + s->in.b; }
kernel void by_value(global float *o, S s) { *o = s.xy.x + s.in.b; }
kernel void line(constant float *w, global const float *x, global float *y) {
    int i = get_global_id(0); y[i] = w[0] * x[i] + w[1]; }
kernel void both(global float *a, global float *b) {
    a[get_global_id(0)] += 1; b[get_global_id(0)] *= 2; }
kernel void add(global float *to, global const float *from) {
    to[get_global_id(0)] += from[get_global_id(0)]; }
kernel void slow(global float *a, long n) {
    volatile float x = 0; for (long i = 0; i < n; i++) x += 1; a[0] += x > 0; }
"""


@pytest.fixture(scope="module")
def kernels(gpu):
    return gpu.build(SOURCE)


def test_a_kernel_gives_the_dtype_of_its_struct(kernels):
    dtype = kernels.first_x.struct_dtype("s")
    assert [dtype.fields[name][1] for name in dtype.names] == [0, 8, 16]
    record, out = np.zeros(1, dtype), np.zeros(1, "f4")
    record["xy"], record["in"]["b"] = (2.5, 9), 4
    kernels.first_x(out, record)
    assert out[0] == 6.5
    kernels.by_value(out := np.zeros(1, "f4"), record[0])
    assert out[0] == 6.5


INNER = [("a", "i2"), ("b", "i2")]


@pytest.mark.parametrize(
    "fields",
    [
        [("id", "i4"), ("xy", "f4", 2), ("in", INNER), ("pad", "i8")],
        [("id", "f4"), ("pad", "i4"), ("xy", "f4", 2), ("in", INNER), ("pad2", "i4")],
        [("id", "i4"), ("pad", "i4"), ("xy", "f4", 2), ("in", INNER[::-1]), ("pad2", "i4")],
        [("id", "i4"), ("pad", "i4"), ("yx", "f4", 2), ("in", INNER), ("pad2", "i4")],
    ],
    ids=["offset", "type", "order", "name"],
)
def test_records_of_the_right_size_are_checked_by_field(gpu, kernels, fields):
    record, out = np.zeros(1, fields), np.zeros(1, "f4")
    for kernel, given in [
        (kernels.first_x, record),
        (kernels.first_x, gpu.asarray(record)),
        (kernels.by_value, record[0]),
    ]:
        with pytest.raises(clserve.ArgumentError, match=r"(?s)on the device:.*on the host:"):
            kernel(out, given)


def test_only_padding_may_be_left_out(gpu):
    source = "typedef struct {{ float x, {}; }} S; kernel void k(global S *s) {{ s->x = 1; }}"
    record = np.zeros(1, {"names": ["x"], "formats": ["f4"], "itemsize": 8})
    gpu.build(source.format("_pad0")).k(record)
    assert record["x"][0] == 1
    with pytest.raises(clserve.ArgumentError, match="paddle"):
        gpu.build(source.format("paddle")).k(record)


def test_a_short_first_array_does_not_cut_the_launch(kernels):
    w, x, y = np.float32([2, 1]), np.arange(6, dtype="f4"), np.zeros(6, "f4")
    with pytest.raises(clserve.Error, match="global_size"):
        kernels.line(w, x, y)
    kernels.line(w, x, y, global_size=6)
    assert list(y) == [1, 3, 5, 7, 9, 11]


SIZES = """
size_t id(int dimension) { return get_global_id(dimension); }
size_t row(void) { return id(1); }
kernel void planar(global int *o, global const int *x) { o[row()] = 1; }
kernel void copy(global int *o, global const int *x) { int i = (int)get_global_id(0); o[i] = x[i]; }
kernel void table(global int *o, global const int *x) { o[get_global_id(0)] = x[0]; }
kernel void count(global int *o, global const int *x) { atomic_inc(o + x[get_global_id(0)]); }
"""


@pytest.mark.parametrize(
    ("name", "inputs", "wanted"),
    [("planar", 3, None), ("copy", 2, None), ("copy", 4, 3), ("table", 1, 3), ("count", 9, None)],
)
def test_the_default_size_is_used_only_where_it_fits(gpu, name, inputs, wanted):
    kernel, out = getattr(gpu.build(SIZES), name), np.zeros(3, "i4")
    if wanted is None:
        with pytest.raises(clserve.ArgumentError, match="global_size"):
            kernel(out, np.ones(inputs, "i4"))
    else:
        kernel(out, np.ones(inputs, "i4"))
        assert out.sum() == wanted


def test_host_arrays_that_share_memory_act_as_one_or_are_refused(kernels):
    a = np.ones(4, "f4")
    kernels.both(a, a[:])
    assert list(a) == [4] * 4
    with pytest.raises(clserve.Error, match=r"share|overlap"):
        kernels.both(a[:3], a[1:])


@pytest.mark.parametrize("size", [4, 1 << 23])
def test_submit_takes_a_host_array_before_it_returns(gpu, kernels, size):
    total, step = gpu.zeros(size, "f4"), np.ones(size, "f4")
    kernels.slow.submit(gpu.zeros(1, "f4"), 50_000_000)
    future = kernels.add.submit(total, step)
    step[:] = 100
    future.result()
    assert (total.get() == 1).all()


def test_work_on_one_array_keeps_its_order_across_queues(gpu, kernels):
    a, other = gpu.zeros(1, "f4"), gpu.queue()
    with other:
        kernels.slow.submit(a, 50_000_000)
    kernels.both.submit(a, a)
    assert a.get()[0] == 4


def test_an_image_must_hold_what_the_kernel_reads(gpu):
    source = """
    uint4 peek(read_only image2d_t image) { return read_imageui(image, (int2)0); }
    kernel void k(global uint *o, read_only image2d_t a) { *o = peek(a).x; }"""
    kernel, out = gpu.build(source).k, np.zeros(1, "u4")
    kernel(out, gpu.image(np.full((1, 1, 4), 7, "u4")))
    assert out[0] == 7
    with pytest.raises(clserve.ArgumentError, match="read_image"):
        kernel(out, gpu.image(np.ones((1, 1, 4), "f4")))
