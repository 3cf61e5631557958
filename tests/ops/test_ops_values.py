"""Compares every operation with NumPy or SciPy."""

import numpy as np
import pytest
from ops_cases import FAMILIES, check_family, fourier_case, product_case

# Each dtype costs builds of its own, so the whole table is left to the slow sweep.
SAMPLE = {
    "fused": ["bool", "uint64", "float32", "complex64"],
    "philox": ["uint64"],
    "broadcast": ["float32"],
    "casts": ["float64"],
    "totals": ["float32", "int16"],
    "extremes": ["float32", "float16"],
    "cumsum": ["float32", "uint8"],
    "scans": ["float32"],
    "search": ["float32"],
    "sort": ["float32", "int64"],
    "histogram": ["float32", "int32"],
    "transpose": ["float32"],
    "matmul": ["float32", "float16", "int32"],
    "batches": ["int32"],
    "factors": ["float32"],
    "cdist": ["float64"],
    "convolution": ["float32", "complex128", "int16"],
    "images": ["float32", "uint8"],
}


@pytest.mark.parametrize(("family", "dtype"), [(f, d) for f in SAMPLE for d in SAMPLE[f]])
def test_matches_numpy(session, family, dtype):
    check_family(session, family, dtype, 20000)


@pytest.mark.parametrize("dtype", ["complex64", pytest.param("complex128", marks=pytest.mark.slow)])
def test_complex_functions_at_zeros_infinities_and_branch_cuts(session, dtype):
    names = [
        "sqrt",
        "exp",
        "log",
        "sinh",
        "cosh",
        "tanh",
        "arcsin",
        "arccos",
        "arctan",
        "arcsinh",
        "arccosh",
        "arctanh",
    ]
    parts = np.array([0, 1e-20, 0.5, 1, 2, 30, 1e20, np.inf, np.nan])
    z = np.empty((18, 18), dtype)
    z.real, z.imag = np.meshgrid(np.r_[parts, -parts], np.r_[parts, -parts])
    expr = "".join(f"where(row == {i}, {name}(z), " for i, name in enumerate(names))
    rows = np.arange(len(names))[:, None]
    results = session.op("evaluate", rows, z.ravel(), expr=expr + "z" + ")" * len(names)).get()
    for name, actual in zip(names, results, strict=True):
        with np.errstate(all="ignore"):
            expected = getattr(np, name)(z.ravel().astype("complex128")).astype(dtype)
        for part in (np.real, np.imag):
            # Where the other part is NaN, the sign of an infinity is left open.
            got, want = (np.where(np.isnan(x), abs(part(x)), part(x)) for x in (actual, expected))
            eps = np.finfo(dtype).eps
            np.testing.assert_allclose(got, want, rtol=16 * eps, atol=eps, err_msg=name)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_fourier_transforms_match_scipy(session, dtype):
    check_family(session, "fourier", dtype, 60)


@pytest.mark.parametrize(
    ("name", "dtype", "shape", "settings"),
    [
        ("rfft", "float32", (3, 10), {}),
        ("rfft", "float64", (9, 2), {"n": 22, "axis": 0, "norm": "ortho"}),
        ("irfft", "complex64", (3, 6), {}),
        ("irfft", "complex128", (2, 34), {"n": 4, "norm": "forward"}),
        ("fft", "float32", (2, 60, 17), {"axis": 1, "norm": "ortho"}),
        ("ifft", "complex128", (13, 5, 7), {"axis": 0}),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("rfft", "float32", (200000,), {}),
                ("irfft", "complex128", (5, 1010), {}),
                ("fft", "complex64", (3, 4096, 17), {"axis": 1}),
                ("ifft", "complex64", (70000, 4, 16), {"axis": 1}),
                ("fft", "complex128", (8, 70001), {"axis": 0}),
            ]
        ),
    ],
)
def test_real_rows_of_even_length_and_many_columns(session, name, dtype, shape, settings):
    fourier_case(np.random.default_rng(shape), name, dtype, shape, **settings).check(session)


@pytest.mark.slow
@pytest.mark.parametrize(("family", "dtype"), [(f, d) for f in FAMILIES for d in FAMILIES[f][1]])
def test_sweep(session, family, dtype):
    sizes = {"functions": [1000], "fused": [1000], "casts": [5000], "fourier": [3000]}
    for seed, size in enumerate(sizes.get(family, [2500, 150000]), 1):
        check_family(session, family, dtype, size, seed)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize(
    "n", [2, 17, 1009, 4096, 6000, 8191, 65536, 100003, 3**12, 2**22, 2**21 + 1]
)
def test_transforms_of_any_length(session, dtype, n):
    rng = np.random.default_rng(n)
    for name in ("fft", "ifft"):
        fourier_case(rng, name, dtype, (2, n)).check(session)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [2**power for power in range(3, 14)])
def test_real_transforms_of_powers_of_two(session, dtype, n):
    rng = np.random.default_rng(n)
    for rows in (1, 301):
        fourier_case(rng, "rfft", dtype, (rows, n)).check(session)


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape", [(70001, 16), (1009, 17), (20000, 6), (3, 8191, 2), (64, 64, 64), (3, 4, 5, 6, 7)]
)
def test_transforms_over_several_axes(session, shape):
    rng = np.random.default_rng(shape)
    for name, settings in [("fftn", {}), ("ifftn", {}), ("fft", {})]:
        fourier_case(rng, name, "complex64", shape, **settings).check(session)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_large_products(session, dtype):
    rng = np.random.default_rng(0)
    for left, right in [
        ((1500, 1301), (1301, 1403)),
        ((2, 1280, 1024), (2, 1024, 1536)),
        ((70000, 2, 3), (70000, 3, 2)),
    ]:
        product_case(rng, "matmul", dtype, left, right).check(session)
