"""Seeded cases for every built-in operation, with NumPy's or SciPy's answer to each.

A family takes a generator, a dtype and a `size`, which is about the largest count of elements. The
tolerances here are those that docs/reference/operations.md states.
"""

from dataclasses import dataclass, field

import numpy as np
import scipy.fft
from scipy import ndimage, signal
from scipy.spatial import distance

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
REALS = ["bool", *INTEGERS, *FLOATS]
DTYPES = REALS + COMPLEX
EDGES = ["reflect", "constant", "nearest", "mirror", "wrap"]
METRICS = ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine"]
FUNCTIONS = {
    1: "negative positive absolute sign square isnan isinf isfinite logical_not invert floor ceil "
    "trunc rint sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan "
    "sinh cosh tanh real imag conjugate reciprocal signbit arcsinh arccosh arctanh",
    2: "add subtract multiply divide floor_divide remainder power minimum maximum equal not_equal "
    "less less_equal greater greater_equal logical_and logical_or logical_xor bitwise_and "
    "bitwise_or bitwise_xor left_shift right_shift arctan2 hypot fmod fmin fmax gcd copysign "
    "nextafter logaddexp",
    3: "clip where",
}
ARITY = {name: arity for arity, names in FUNCTIONS.items() for name in names.split()}
# A counter, a key, and the first two words that philox4x32() of Random123 1.14 makes of them.
PHILOX = [
    (0x0, 0x0, 0xE169C58D6627E8D5),
    (0x1, 0x0, 0x5CB200DBF8E4CCA4),
    (0x0, 0x1, 0xE50A0EBCE3E80670),
    (0xFFFFFFFFFFFFFFFF, 0xFFFFFFFFFFFFFFFF, 0x430AC65A4D18D7D2),
    (0x85A308D3243F6A88, 0x299F31D0A4093822, 0xB5A3D762E69C9C31),
]


@dataclass
class Case:
    name: str
    inputs: list
    expected: np.ndarray
    settings: dict = field(default_factory=dict)
    error: object = 0  # the most that each element may be off
    dtype: object = None  # of the result, where `expected` is more precise

    def __str__(self):
        inputs = [f"{x.dtype}{list(x.shape)}" if hasattr(x, "shape") else x for x in self.inputs]
        return f"{self.name} {inputs} {self.settings}"

    def check(self, session):
        inputs = [session.asarray(x) if isinstance(x, np.ndarray) else x for x in self.inputs]
        expected = np.asarray(self.expected)
        actual = session.op(self.name, *inputs, **self.settings).get()
        dtype = np.dtype(self.dtype or expected.dtype)
        assert (actual.dtype, actual.shape) == (dtype, expected.shape), str(self)
        with np.errstate(all="ignore"):
            rounded = expected.astype(dtype)
            good = (actual == rounded) | ((actual != actual) & (expected != expected))
            if np.any(self.error):
                good |= np.isfinite(rounded) & (abs(widen(actual) - expected) <= self.error)
        wrong = np.argwhere(~np.atleast_1d(good))
        assert not len(wrong), (
            f"{self}: {len(wrong)} wrong, from {wrong[:3].tolist()}: "
            f"got {actual[~good][:3]}, expected {expected[~good][:3]}"
        )


def widen(a):
    return a.astype(np.result_type(a.dtype, np.float64))


def precise(a):
    """For sums, which NumPy takes in order along all but the last axis."""
    return a.astype(np.result_type(a.dtype, np.longdouble))


def epsilon(dtype):
    return float(np.finfo(dtype).eps) if np.dtype(dtype).kind in "fc" else 0


def sum_error(dtype, magnitude, factor=16):
    """float16 is summed in float32 and then rounded."""
    if np.dtype(dtype) == np.float16:
        return (epsilon(dtype) + factor * epsilon(np.float32)) * magnitude + 2.0**-24
    return factor * epsilon(dtype) * magnitude


def values(rng, dtype, shape, small=False):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        bounds = (max(low, -20), 20) if small else (low, high)
        return np.asarray(rng.integers(*bounds, shape, dtype, endpoint=True))
    numbers = rng.standard_normal(shape)
    if dtype.kind == "c":
        numbers = numbers + 1j * rng.standard_normal(shape)
    return np.asarray(numbers, dtype)


def with_nans(rng, a, specials=(np.nan,)):
    a = a.copy()
    if a.dtype.kind in "fc" and a.size:
        a.flat[rng.integers(0, a.size, len(specials))] = specials
    return a


def random_shape(rng, ndim, size):
    shares = rng.dirichlet(np.ones(ndim)) if ndim else []
    return tuple(max(1, round(size**share * rng.uniform(0.7, 1))) for share in shares)


def numpy_function(name, *inputs):
    """NumPy 2's answer, or None where there is to be none."""
    kinds = {x.dtype.kind for x in inputs}
    if name == "sign" and "c" in kinds:
        return inputs[0] / np.where(inputs[0] == 0, 1, abs(inputs[0]))
    if name == "reciprocal" and kinds <= set("biu"):  # NumPy's is unspecified at 0
        return np.reciprocal(inputs[0] | (inputs[0] == 0)) * (inputs[0] != 0)
    if name in ("floor", "ceil", "trunc") and kinds <= set("biu"):
        return inputs[0]
    try:
        with np.errstate(all="ignore"):
            return getattr(np, name)(*inputs)
    except TypeError:
        return None


def operands(rng, dtype, size):
    """Three arrays that start with every pair of the values at which functions go wrong."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        edges = [0, 1, 2, 3, 7, info.bits - 1, info.bits, info.max, info.min]
        edges += [-1, -2, -7] if dtype.kind == "i" else []
    elif dtype.kind == "f":
        edges = [0.0, -0.0, 1, -1, 0.5, 2, 2.5, -2.5, 3.5, 7, np.inf, -np.inf, np.nan]
    else:
        edges = [1, -1, 2, 1j, -1j, 3 - 4j] if dtype.kind == "c" else [0, 1]
    pairs = np.meshgrid(np.array(edges, dtype), np.array(edges, dtype))
    starts = [pairs[0].ravel(), pairs[1].ravel(), pairs[0].ravel()[::-1]]
    return [np.concatenate([start, values(rng, dtype, size)]) for start in starts]


def function_cases(rng, dtype, size):
    """Each function as an operation of its own."""
    a, b, c = operands(rng, dtype, size)
    natural = b & np.iinfo(dtype).max if a.dtype.kind == "i" else b
    for name, arity in ARITY.items():
        inputs = [a, natural if name == "power" else b, c][:arity]
        if (expected := numpy_function(name, *inputs)) is None:
            continue
        result = expected.dtype
        if result.kind in "fc" and name not in ("floor_divide", "remainder", "nextafter"):
            expected = numpy_function(name, *(widen(x) for x in inputs))
        ulps = 1 if result == np.float16 else 64 if name == "power" else 8
        floor = np.finfo(result).tiny if result.kind == "f" else epsilon(result) * 4
        if name == "logaddexp":
            floor = epsilon(result) * 4
        error = ulps * epsilon(result) * abs(widen(expected)) + floor
        if name == "nextafter":
            error = np.zeros(len(a))
        yield Case(name, inputs, expected, error=error, dtype=result)


def fused_function_cases(rng, dtype, size):
    """The same with few builds: one expression picks among functions by the row."""
    groups = {}
    for case in function_cases(rng, dtype, size):
        groups.setdefault(case.dtype, []).append(case)
    for result, cases in groups.items():
        for start in range(0, len(cases), 16):
            batch = cases[start : start + 16]
            inputs, calls = {}, []
            for case in batch:
                names = [inputs.setdefault(id(x), (f"x{len(inputs)}", x))[0] for x in case.inputs]
                calls.append(f"{case.name}({', '.join(names)})")
            expr = "".join(f"where(row == {i}, {call}, " for i, call in enumerate(calls))
            names, arrays = zip(*inputs.values(), strict=True)
            yield Case(
                "evaluate",
                [np.arange(len(batch))[:, None], *arrays],
                np.stack([case.expected for case in batch]),
                {"expr": expr + f"{result}(0)" + ")" * len(batch), "names": ("row", *names)},
                np.stack([case.error for case in batch]),
                result,
            )


def philox_cases(rng, dtype, size):
    counter, key, bits = np.array(PHILOX, "uint64").T
    yield Case("philox", [counter, key], bits)


def broadcast_cases(rng, dtype, size):
    shape = random_shape(rng, 3, size // 16)
    for left, right in [
        ((size + 3,), (size + 3,)),
        ((size + 3,), (1,)),
        ((*shape, 16), (shape[1], 1, 16)),
        ((shape[0], 1, shape[2], 3), (shape[1], 1, 1)),
        ((0, 3), (1, 3)),
    ]:
        a, b = values(rng, dtype, left), values(rng, dtype, right)
        yield Case("add", [a, b], a + b)


def cast_cases(rng, dtype, size):
    a = values(rng, dtype, size)
    if a.dtype.kind in "fc":
        a = a * a.dtype.type(20)
    for target in DTYPES:
        source = abs(a).astype(dtype) if target[0] == "u" and a.dtype.kind in "fc" else a
        kept = source.real if target not in [*COMPLEX, "bool"] else source
        with np.errstate(all="ignore"):
            yield Case("astype", [source], kept.astype(target), {"dtype": target})


def reduction_shapes(rng, size):
    yield (size + 5,), None
    yield (3, size // 48 * 16), 1
    yield (size // 3, 3), 0
    yield (size // 40, 40), 0
    for ndim in (1, 2, 3, 4):
        yield random_shape(rng, ndim, size), int(rng.integers(-ndim, ndim))


def total_cases(rng, dtype, size):
    shapes = [*reduction_shapes(rng, size), (random_shape(rng, 4, size), (0, 2))]
    for shape, axis in [*shapes, ((4, 0, 3), 1), ((0, 3), 1), ((), None), ((5, 6, 7), (1, 2))]:
        a = values(rng, dtype, shape)
        settings = {"axis": axis, "keepdims": bool(rng.integers(2))}
        wide, result = precise(a) if epsilon(dtype) else a, a.sum().dtype
        magnitude = abs(widen(a)).sum(**settings)
        yield Case("sum", [a], wide.sum(**settings), settings, sum_error(result, magnitude), result)
        if a.size:
            result = a.mean().dtype
            error = sum_error(result, magnitude * magnitude.size / a.size)
            yield Case("mean", [a], precise(a).mean(**settings), settings, error, result)
    a = values(rng, dtype, (7, 9))
    expected, result = (widen(a) if epsilon(dtype) else a).prod(1), a.prod().dtype
    yield Case("prod", [a], expected, {"axis": 1}, sum_error(result, abs(widen(expected))), result)


def extreme_cases(rng, dtype, size, names=("min", "max", "argmin", "argmax")):
    for shape, axis in reduction_shapes(rng, size):
        plain = values(rng, dtype, shape, small=bool(rng.integers(2)))
        for a in (plain, with_nans(rng, plain, [np.nan] * 3)):
            for name in names:
                yield Case(name, [a], getattr(a, name)(axis), {"axis": axis})


def cumsum_cases(rng, dtype, size):
    for shape, axis in [*reduction_shapes(rng, size), ((70, 3), None), ((9, 20), 0), ((2, 0), 1)]:
        a = values(rng, dtype, shape)
        expected, result = (precise(a) if epsilon(dtype) else a).cumsum(axis), a.sum().dtype
        error = sum_error(result, abs(widen(a)).cumsum(axis))
        yield Case("cumsum", [a], expected, {"axis": axis}, error, result)


def scan_cases(rng, dtype, size):
    for shape, axis in [((size + 5,), 0), ((2, size // 2), 1), ((9, 20), 0), ((2, 0), 1)]:
        a = values(rng, dtype, shape)
        a = with_nans(rng, np.sort(a, axis) if rng.integers(2) else a)
        yield Case("cummin", [a], np.minimum.accumulate(a, axis), {"axis": axis})
        yield Case("cummax", [a], np.maximum.accumulate(a, axis), {"axis": axis})
        # Products that are exact in any order: signs, or odd integers, which never wrap to zero.
        factors = np.where(a.real > 0, 1, -1).astype(dtype) if epsilon(dtype) else a | (a == a)
        yield Case("cumprod", [factors], factors.cumprod(axis), {"axis": axis})


def search_cases(rng, dtype, size):
    wanted = with_nans(rng, values(rng, dtype, (3, 100), small=True))
    for length in (0, 1, size):
        pool = np.concatenate([wanted.ravel(), values(rng, dtype, size, small=True)])
        a = np.sort(with_nans(rng, rng.choice(pool, length)))
        for side in ("left", "right"):
            yield Case("searchsorted", [a, wanted], a.searchsorted(wanted, side), {"side": side})


def sort_cases(rng, dtype, size, only=None):
    shapes = [((size + 5,), 0), ((2, size // 2), -1), ((size // 2, 2), 0), ((3, 1024), 1)]
    shapes += [(random_shape(rng, 3, size), 1), ((9, 1), 1), ((5, 7), "None")]
    for shape, axis in only or shapes:
        a = values(rng, dtype, shape, small=bool(rng.integers(2)))
        a = with_nans(rng, a, [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 0.0, -0.0, 1, 1])
        along = None if axis == "None" else axis
        yield Case("sort", [a], np.sort(a, along), {"axis": axis})
        yield Case("argsort", [a], np.argsort(a, along, kind="stable"), {"axis": axis})


def histogram_cases(rng, dtype, size):
    a = values(rng, dtype, size, small=True)
    coarse = a.dtype == np.float16
    for data, bins, limits in [
        (a, 10, None),
        (with_nans(rng, np.round(a * 4) / 4 if epsilon(dtype) else a), 16, (-2, 2)),
        (a, 64 if coarse else 5000, (-1.5, 3)),
        (a[:1], 3, None),
        (a[:0], 4, None),
    ]:
        wide = data.astype(np.float64)
        edges = np.histogram_bin_edges(wide, bins, limits).astype(
            dtype if epsilon(dtype) else float
        )
        settings = {"bins": bins, "range": limits}
        yield Case("histogram", [data], np.histogram(wide, widen(edges))[0], settings)
        yield Case("histogram_bin_edges", [data], edges, settings)


def transpose_cases(rng, dtype, size):
    side = int(size**0.5)
    for shape in [(side + 3, side - 3), (size // 3, 3), (0, 4), ()]:
        a = values(rng, dtype, shape)
        yield Case("transpose", [a], a.T)
    for shape, axes in [
        ((9, 3, side), (2, 1, 0)),
        (random_shape(rng, 5, size), tuple(rng.permutation(5).tolist())),
    ]:
        a = values(rng, dtype, shape)
        yield Case("transpose", [a], a.transpose(axes), {"axes": axes})
    yield Case("reshape", [a], a.reshape(-1, shape[1]), {"shape": (-1, shape[1])})


def product_case(rng, name, dtype, left, right):
    a, b = values(rng, dtype, left), values(rng, dtype, right)
    function = getattr(np, name)
    if not epsilon(dtype):
        return Case(name, [a, b], function(a, b))
    error = sum_error(dtype, function(abs(widen(a)), abs(widen(b))))
    return Case(name, [a, b], function(widen(a), widen(b)), error=error, dtype=dtype)


def matmul_cases(rng, dtype, size):
    m, k, n = (int(size**0.5 * rng.uniform(0.5, 1)) for _ in range(3))
    for name, left, right in [
        ("matmul", (m, k), (k, n)),
        ("matmul", (m, 64), (64, 40)),
        ("matmul", (k,), (k, n)),
        ("matmul", (3, m, k), (k,)),
        ("dot", (2, 3, k), (4, k, 5)),
        ("matmul", (4, 0), (0, 3)),
    ]:
        yield product_case(rng, name, dtype, left, right)


def batch_cases(rng, dtype, size):
    k = int(size**0.5 * rng.uniform(0.5, 1))
    for name, left, right in [
        ("matmul", (3, 7, k), (3, k, 9)),
        ("matmul", (7, k), (2, k, 9)),
        ("matmul", (k,), (2, k, 9)),
        ("matmul", (2, 1, 5, k), (3, k, 4)),
        ("dot", (size,), (size,)),
        ("dot", (), (5,)),
    ]:
        yield product_case(rng, name, dtype, left, right)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def factor_cases(rng, dtype, size):
    n = int(size**0.4)
    a, b = values(rng, dtype, (2, n, n), small=True), values(rng, dtype, (2, n, 3), small=True)
    result = dtype if a.dtype.kind in "fc" else "float64"
    positive = (a @ adjoint(a) + np.eye(n)).astype(dtype)
    for name, function, *inputs in [
        ("solve", np.linalg.solve, a, b),
        ("lstsq", np.linalg.solve, a, b),
        ("inv", np.linalg.inv, a),
        ("det", np.linalg.det, a[:, :9, :9]),
        ("slogdet", lambda x: np.stack(np.linalg.slogdet(x), -1), a),
        ("cholesky", np.linalg.cholesky, positive),
        ("qr", lambda x: np.linalg.qr(x, "r"), b),
    ]:
        expected = function(*map(widen, inputs))
        relative = epsilon(result) + 64 * epsilon("float64") * np.linalg.cond(widen(a)).max()
        yield Case(name, inputs, expected, error=relative * abs(expected).max(), dtype=result)


def cdist_cases(rng, dtype, size, metrics=METRICS):
    m, k, n = (int(size**0.5 * rng.uniform(0.5, 1)) + 18 for _ in range(3))
    a, b = values(rng, dtype, (m, k), small=True), values(rng, dtype, (n, k), small=True)
    result = "float32" if dtype in ("float16", "float32") else "float64"
    for metric in metrics:
        expected = distance.cdist(widen(a), widen(b), metric)
        error = sum_error(result, 1 if metric == "cosine" else expected, k**0.5 * 2)
        yield Case("cdist", [a, b], expected, {"metric": metric, "dtype": result}, error, result)


def fourier_case(rng, name, dtype, shape, **settings):
    a = values(rng, dtype, shape, small=True)
    function = getattr(scipy.fft, name)
    expected, result = function(widen(a), **settings), function(a, **settings).dtype
    return Case(name, [a], expected, settings, 32 * epsilon(result) * abs(expected).max(), result)


def fourier_cases(rng, dtype, size):
    norm = str(rng.choice(["backward", "ortho", "forward"]))
    n = int(rng.integers(2, size))
    forward = "fft" if dtype in COMPLEX else "rfft"
    yield fourier_case(rng, "fft", dtype, (3, n))
    yield fourier_case(rng, forward, dtype, (n + 2, 3), n=n, axis=0, norm=norm)
    yield fourier_case(rng, "ifft", dtype, (3, n))
    yield fourier_case(rng, "irfft", dtype, (3, n // 2), n=n)
    yield fourier_case(rng, forward, dtype, (3, 30), n=32, norm=norm)
    yield fourier_case(rng, "fft", dtype, (4, 1), norm=norm)
    shape = random_shape(rng, 3, size)
    yield fourier_case(rng, "fftn", dtype, shape)
    yield fourier_case(rng, "ifftn", dtype, shape, axes=(0, 2), norm=norm)


def convolution_case(rng, name, dtype, left, right, mode, boundary="fill"):
    a, b = values(rng, dtype, left, small=True), values(rng, dtype, right, small=True)
    padding = {"fill": "constant", "symm": "symmetric", "wrap": "wrap"}[boundary]
    ends = [(m - 1, m - 1) if mode == "full" else (m // 2, (m - 1) // 2) for m in right]

    def reference(x, y):
        if boundary == "fill":
            return getattr(signal, name)(x, y, mode, "direct")
        return getattr(signal, name)(np.pad(x, ends, padding), y, "valid", "direct")

    expected = reference(widen(a), widen(b))
    if not epsilon(dtype):
        expected = expected.astype(np.int64).astype(dtype)
    error = sum_error(dtype, reference(abs(widen(a)), abs(widen(b))))
    return Case(name, [a, b], expected, {"mode": mode, "boundary": boundary}, error, dtype)


def convolution_cases(rng, dtype, size):
    side = int(size**0.5)
    image, taps = (side + 7, side + 40), tuple(rng.integers(1, 9, 2).tolist())
    for name in ("convolve", "correlate"):
        for mode in ("full", "same", "valid"):
            for left, right in [((size,), (8,)), ((6,), (21,)), (image, taps), ((3, 4), (6, 7))]:
                yield convolution_case(rng, name, dtype, left, right, mode)
        yield convolution_case(rng, name, dtype, image, taps, "same", "symm")
        yield convolution_case(rng, name, dtype, (5,), (12,), "full", "wrap")


def image_cases(rng, dtype, size):
    side, whole = int(size**0.5), not epsilon(dtype)
    for mode, shape in zip(
        rng.permutation(EDGES).tolist(),
        [(side + 3, side + 30), (side, side // 2, 3), (size // 8,), (2, 3), (1, 5)],
        strict=True,
    ):
        a = values(rng, dtype, shape, small=True)
        a = abs(a) * a.dtype.type(6) if whole else a
        source, edge = a if whole else widen(a), {"mode": mode, "cval": 2.0}
        scale = sum_error(dtype, abs(widen(a)).max() + 2) * a.ndim
        settings = {"sigma": (1.5, 0.8, 0)[: a.ndim], **edge}
        expected = ndimage.gaussian_filter(source, **settings)
        yield Case("gaussian_filter", [a], expected, settings, a.ndim if whole else scale, dtype)
        settings = {"axis": int(rng.integers(a.ndim)), **edge}
        expected = ndimage.sobel(widen(a), **settings)
        result = dtype
        if dtype == "uint64":  # a slope that wraps no longer fits the float64 that it is summed in
            settings["dtype"] = result = "float64"
        elif whole:
            expected = expected.astype(np.int64).astype(dtype)
        yield Case("sobel", [a], expected, settings, scale * 4**a.ndim, result)
        for order in (0, 1) if a.ndim > 1 else ():
            # Odd sizes put no pixel half way between two, where rounding could go either way.
            to = tuple(int(n * rng.uniform(0.3, 2)) | 1 for n in shape[:2])
            odd = a[: (shape[0] - 1) | 1, : (shape[1] - 1) | 1].copy()
            zoom = [*np.divide(to, odd.shape[:2]), 1][: a.ndim]
            expected = ndimage.zoom(widen(odd), zoom, order=order, mode="nearest", grid_mode=True)
            error = order * (0.501 if whole else scale * side)
            yield Case("resize", [odd], expected, {"shape": to, "order": order}, error, dtype)


# Each family, and the dtypes that it takes.
FAMILIES = {
    "functions": (function_cases, DTYPES),
    "fused": (fused_function_cases, DTYPES),
    "philox": (philox_cases, ["uint64"]),
    "broadcast": (broadcast_cases, DTYPES),
    "casts": (cast_cases, DTYPES),
    "totals": (total_cases, DTYPES),
    "extremes": (extreme_cases, DTYPES),
    "cumsum": (cumsum_cases, DTYPES),
    "scans": (scan_cases, DTYPES),
    "search": (search_cases, DTYPES),
    "sort": (sort_cases, REALS),
    "histogram": (histogram_cases, INTEGERS + FLOATS),
    "transpose": (transpose_cases, DTYPES),
    "matmul": (matmul_cases, DTYPES),
    "batches": (batch_cases, DTYPES),
    "factors": (factor_cases, ["int32", "float32", "float64", *COMPLEX]),
    "cdist": (cdist_cases, INTEGERS + FLOATS),
    "fourier": (fourier_cases, DTYPES),
    "convolution": (convolution_cases, DTYPES),
    "images": (image_cases, INTEGERS + FLOATS),
}


def check_family(session, family, dtype, size, seed=0, **narrowing):
    rng = np.random.default_rng([seed, DTYPES.index(dtype), *family.encode()])
    cases = list(FAMILIES[family][0](rng, dtype, size, **narrowing))
    assert cases
    for case in cases:
        case.check(session)
