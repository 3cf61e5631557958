"""Builds, and the binding and checking of a kernel's arguments."""

import pickle
from pathlib import Path

import clserve
import numpy as np
import pytest
from python_support import ITEM, KERNELS, assert_same


def test_arguments_by_position_and_by_name(gpu, program):
    a = gpu.asarray([[1, 2], [3, 4]], "f4")
    program.scale(a, 2)
    program.scale(k=np.float64(0.5), a=a)
    program["scale"](a, k=np.float32(3))
    assert a.tolist() == [[3, 6], [9, 12]]
    assert program.scale.parameters[0] == clserve.Parameter("a", "real*", "global", "f4", 1, False)


def test_every_kind_of_value(gpu, program):
    out, one = gpu.zeros(5, "i8"), np.array((6, 7), ITEM)
    program.values(out, True, 2**64 - 2, (1, 2, 3, 4), 3 + 5j, one, global_size=1)
    assert out.tolist() == [1, -2, 10, 15, 42]
    v, z = np.arange(4, dtype="i4"), np.complex64(2 + 2j)
    program.values(out, np.int64(255), 3.0, v, z, one[()], global_size=1)
    assert out.tolist() == [255, 3, 6, 4, 42]


def test_records_and_vectors(gpu, program):
    items = gpu.asarray([(2, 1.5), (3, 2)], ITEM)
    program.weigh(items)
    assert items.tolist() == [(2, 3), (3, 6)]
    pairs, numbers = gpu.asarray([[1, 2], [3, 4]], "f4"), gpu.asarray([1 + 2j, 3j], "c8")
    program.swap(pairs)
    program.swap(numbers)
    assert (pairs.tolist(), numbers.tolist()) == ([[2, 1], [4, 3]], [2 + 1j, 3])
    with pytest.raises(TypeError, match=r"8 bytes on the device.* 12"):
        program.weigh(gpu.zeros(2, "i4,f8"))


def test_sizes_offsets_and_local_memory(gpu, program):
    out = gpu.zeros((2, 4), "i4")
    program.coordinates(out, after=100, global_size=(3, 2), global_offset=[1, 0])
    assert out.tolist() == [[0, 101, 102, 103], [0, 111, 112, 113]]
    a = gpu.asarray(np.arange(8, dtype="i4"))
    program.mirror(a, clserve.Local(4), local_size=4)
    assert a.tolist() == [3, 2, 1, 0, 7, 6, 5, 4]


def test_numpy_arguments_are_written_back_unless_const(program):
    x = np.arange(12, dtype="i4").reshape(3, 4)
    program.add(x[:, 0], [10, 20, 30], x[:, 1])
    assert x[:, :2].tolist() == [[0, 10], [4, 24], [8, 38]]
    y = np.arange(3, dtype="i4")
    program.add.submit(y, y, y).result()
    assert y.tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p, a: p.scale(np.zeros(3), 2), r'argument 1 "a": expects float32.*got float64'),
        (lambda p, a: p.scale(a), r"takes 2 arguments, got 1: scale\(real\* a, real k\)"),
        (lambda p, a: p.scale(a, 1, 2), "takes 2 arguments, got 3"),
        (lambda p, a: p.scale(a, 2, k=2), 'got "k" twice'),
        (lambda p, a: p.scale(a, kk=2), 'no parameter "kk"'),
        (lambda p, a: p.scale(a, "2"), 'argument 2 "k": expects real, got a str'),
        (lambda p, a: p.scale(2, a), "expects an array"),
        (lambda p, a: p.scale([1.0], 2), "cannot take the result"),
        (lambda p, a: p.scale(None, 2), "needs global_size"),
        (lambda p, a: p.greet(1), "no array to take its size from"),
        (lambda p, a: p.greet(1.5, global_size=1), '"n".*1.5'),
        (lambda p, a: p.greet(2**31, global_size=1), '"n".*2147483648'),
        (lambda p, a: p.greet(2**70, global_size=1), "more than 64 bits"),
        (lambda p, a: p.coordinates(np.zeros(8, "i4"), 0), "uses a second dimension"),
        (lambda p, a: p.scale(a, 2, local_size=2), "3.*2|2.*3"),
        (lambda p, a: p.scale(a, 2, local_size=(1, 1)), "local_size has 2 dimensions"),
        (lambda p, a: p.scale(a, 2, global_size=-1), "cannot be -1"),
        (lambda p, a: p.scale(a, 2, global_size=(1, 1, 1, 1)), "the limit is 3"),
        (lambda p, a: p.scale(a, 2, after=[1]), "takes clserve futures"),
        (lambda p, a: p["missing"], "missing"),
    ],
)
def test_a_wrong_call_is_refused_and_changes_nothing(gpu, program, call, message):
    a = gpu.asarray([1, 2, 3], "f4")
    with pytest.raises(clserve.Error, match=message):
        call(program, a)
    assert a.tolist() == [1, 2, 3]


def test_objects_of_another_session_are_refused(daemon, gpu, program):
    with clserve.connect(daemon.url) as other:
        foreign = other.zeros(3, "f4")
    for call in (lambda: program.scale(foreign, 2), lambda: gpu.zeros(3, "f4").set(foreign)):
        with pytest.raises(ValueError, match="of another session"):
            call()


def test_a_build_error_carries_the_log(gpu, tmp_path):
    path = tmp_path / "broken é.cl"
    path.write_text("\n" * 6 + "kernel void f() { nonsense; }\n")
    with pytest.raises(clserve.BuildError) as caught:
        gpu.build(path)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.code, error.opencl_code) == ("build", -11)
        assert "broken é.cl:7" in error.log
        assert "nonsense" in error.log
    with pytest.raises(clserve.NotFoundError):
        gpu.build(Path("absent.cl"))
    with pytest.raises(TypeError, match="pass Path"):
        gpu.build("absent.cl")


def test_includes_and_defines(gpu, tmp_path):
    (tmp_path / "place.h").write_text("#define ROW get_global_id(1)\n")
    source = '#include "place.h"\nkernel void f(global int *a) { a[ROW] = VALUE; }'
    program = gpu.build(source, include_dirs=[tmp_path], defines={"VALUE": "(3 + 4)"})
    a = gpu.zeros(2, "i4")
    with pytest.raises(TypeError, match="second dimension"):
        program.f(a)
    program.f(a, global_size=(1, 2))
    assert a.tolist() == [7, 7]
    with pytest.raises(AttributeError, match="only: f"):
        _ = program.g


def test_printf_reaches_the_caller(daemon, program, capsys):
    program.greet(1, global_size=1)
    assert capsys.readouterr().out == "hello 1\n"
    heard = []
    with clserve.connect(daemon.url, on_print=heard.append) as other:
        other.build(KERNELS).greet(2, global_size=1)
    assert "".join(heard) == "hello 2\n"


def test_images_and_samplers(gpu):
    source = """kernel void look(global float *out, read_only image2d_t table, sampler_t how) {
        out[get_global_id(0)] = read_imagef(table, how, (float2)(get_global_id(0) + 1, 0.5f)).x;
    }"""
    pixels = np.array([[0, 2, 6], [9, 9, 9]], "f4")[..., None].repeat(4, 2)
    image, out = gpu.image(pixels), gpu.zeros(2, "f4")
    gpu.build(source).look(out, image, gpu.sampler(linear=True))
    assert out.tolist() == [1, 4]
    assert_same(image.get(), pixels)


def test_a_kernel_shows_the_limits_that_its_launches_meet(gpu):
    program = gpu.build("""
        kernel void open(global int *a, local char *room) { a[0] = 1; }
        __attribute__((reqd_work_group_size(2, 4, 1))) kernel void fixed(global int *a) {
            local int own[100];
            own[get_local_id(0) + a[1]] = 1;
            barrier(CLK_LOCAL_MEM_FENCE);
            a[0] = own[a[1]];
        }""")
    limits, a = program.open.limits, gpu.zeros(2, "i4")
    assert (limits.required_local_size, program.fixed.limits.required_local_size) == (
        None,
        (2, 4, 1),
    )
    # From version 4 on, PoCL does not count a kernel's own local arrays.
    is_uncounted = gpu.device.name.startswith("cpu-")
    assert is_uncounted or program.fixed.limits.local_memory_used >= 400
    for size, room in [(2 * limits.max_group_size, 1), (1, limits.local_memory_free + 1)]:
        with pytest.raises(clserve.Error, match=r"limit|at most|allows"):
            program.open(a, clserve.Local(room), global_size=size, local_size=size)
    program.open(a, clserve.Local(limits.local_memory_free - 64), global_size=1, local_size=1)
    assert a.tolist() == [1, 0]
