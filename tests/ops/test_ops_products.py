"""Matrix products of every kind of shape, on operands that are views."""

import clserve
import numpy as np
import pytest
from harness import BUILD
from ops_cases import product_case, sum_error, values, widen

# Each takes a matrix's place in a larger one, whose other elements must not count.
LAYOUTS = {
    "dense": lambda rows, columns: ((rows, columns), lambda a: a),
    "transposed": lambda rows, columns: ((columns, rows), lambda a: a.T),
    "inner": lambda rows, columns: ((rows + 9, columns + 16), lambda a: a[8:-1, 8:-8]),
    "unaligned": lambda rows, columns: ((columns + 2, rows + 3), lambda a: a[1:-1, 1:-2].T),
    "backwards": lambda rows, columns: ((2 * rows, 3 * columns), lambda a: a[::-2, ::-3]),
}
# [m, k, n] that reach each of a GPU's tiles, whole and ragged, with and without a split.
SHAPES = [
    (2048, 1024, 2048),
    (1500, 301, 1403),
    (4096, 200, 512),
    (1024, 512, 1000),
    (333, 1003, 201),
    (128, 128, 128),
    (100000, 32, 32),
    (32, 32, 100000),
    (100001, 63, 15),
    (15, 63, 100001),
    (32, 200000, 32),
    (7, 200001, 5),
    (64, 4096, 4096),
    (3000, 8, 3000),
]


def laid_out(session, a, layout):
    shape, view = LAYOUTS[layout](*a.shape)
    whole = np.full(shape, np.nan if a.dtype.kind in "fc" else 77).astype(a.dtype)
    view(whole)[...] = a
    return view(session.asarray(whole))


def check_product(session, dtype, shape, layouts):
    rng, (m, k, n) = np.random.default_rng(shape), shape
    a, b = values(rng, dtype, (m, k)), values(rng, dtype, (k, n))
    is_exact = a.dtype.kind not in "fc"
    expected = a @ b if is_exact else widen(a) @ widen(b)
    error = 0 if is_exact else sum_error(dtype, abs(widen(a)) @ abs(widen(b)))
    for left, right in layouts:
        actual = session.op("matmul", laid_out(session, a, left), laid_out(session, b, right)).get()
        good = actual == expected if is_exact else abs(actual - expected) <= error
        assert actual.dtype == dtype and good.all(), (shape, left, right, np.argwhere(~good)[:3])


@pytest.mark.parametrize("shape", [(70, 45, 131), (9, 3001, 14), (2, 5000, 2), (5, 3, 7)])
def test_operands_are_read_in_place(session, shape):
    layouts = [("inner", "backwards"), ("unaligned", "transposed"), ("transposed", "dense")]
    check_product(session, "float32", shape, layouts)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "complex128"])
def test_many_terms_are_split_in_any_dtype(session, dtype):
    check_product(session, dtype, (5, 4000, 6), [("transposed", "dense")])


def test_a_split_sum_gives_the_same_bits_each_time(session):
    a = session.asarray(values(np.random.default_rng(0), "float32", (20000, 12)))
    assert len({session.op("matmul", a.T, a).get().tobytes() for _ in range(5)}) == 1


def test_float32_keeps_all_its_bits(session):
    """TF32 and float16 would lose the last."""
    a = np.full((70, 70), 1 + 2.0**-23, "float32")
    product = session.op("matmul", session.asarray(a), session.asarray(np.eye(70, dtype="f4")))
    assert np.array_equal(product.get(), a)


def test_stacks_may_be_views(session):
    a = values(np.random.default_rng(0), "float32", (3, 20, 4, 18), small=True).round()
    on_device = session.asarray(a)
    for name, left, right in [
        ("matmul", lambda x: x.transpose(0, 2, 1, 3), lambda x: x.transpose(0, 2, 3, 1)),
        ("matmul", lambda x: x[::-1, :, 0], lambda x: x[1, :18, 2]),
        ("matmul", lambda x: x[:, None, :, 1], lambda x: x[:, :18, 2]),
        ("matmul", lambda x: x[:, :1, 1], lambda x: x[0, 2:, 2]),
        ("dot", lambda x: x[:, ::2], lambda x: x[1:, :18, 3, :5]),
        ("dot", lambda x: x[0, 0, 0, ::-1], lambda x: x[0, :, 1].T),
    ]:
        actual = session.op(name, left(on_device), right(on_device)).get()
        assert np.array_equal(actual, getattr(np, name)(left(a), right(a)))


def test_operands_of_two_dtypes(session):
    rng = np.random.default_rng(0)
    chosen, a = values(rng, "bool", (300, 10)), values(rng, "float32", (300, 20)).round()
    actual = session.op("matmul", session.asarray(chosen).T, session.asarray(a)).get()
    assert actual.dtype == "float32" and np.array_equal(actual, chosen.T @ a)


def test_clblast_takes_large_ones_transposed_or_copied(session):
    layouts = [("transposed", "unaligned"), ("dense", "transposed")]
    check_product(session, "float32", (260, 270, 250), layouts)


def test_a_driver_that_refuses_hoppers_instructions_gets_the_portable_kernel(start_daemon):
    library = BUILD / "bin/libposing-as-hopper.so"
    daemon = start_daemon(f"driver_env=LD_PRELOAD={library}", "sandbox=no")
    with clserve.connect(daemon.url) as session:
        assert "cl_nv_device_attribute_query" in session.device.extensions
        for _ in range(2):
            rng = np.random.default_rng(0)
            product_case(rng, "matmul", "float32", (40, 50), (50, 30)).check(session)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_tile(session, dtype, shape):
    layouts = [("dense", "inner"), ("transposed", "transposed"), ("unaligned", "backwards")]
    check_product(session, dtype, shape, layouts)
