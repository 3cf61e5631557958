"""On a device without float64, whatever only passes through it still gives NumPy's answer."""

import clserve
import numpy as np
import pytest
from drivers.support import preload
from harness import Daemon
from ops_cases import DTYPES, FAMILIES

WIDE = ("float64", "complex128")


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    """The default device, with a compiler that refuses `double`."""
    settings = ["checker=", *preload("without_float64")]
    with (
        Daemon(tmp_path_factory.mktemp("narrow"), *settings) as daemon,
        clserve.connect(daemon.url) as session,
    ):
        assert "fp64" not in session.device.extensions
        yield session


def operands(count):
    """Pairs of edge cases, of any bits, of near sizes, and of few digits, which make ties."""
    rng = np.random.default_rng(64)
    limits = np.finfo(float)
    edges = [
        0,
        0.5,
        1,
        1.5,
        2.5,
        2**52 - 0.5,
        2**53,
        5e-324,
        limits.tiny,
        limits.max,
        np.inf,
        np.nan,
    ]
    edges += [1 - 2**-53, 2**-53, 2**-150, 2**-25, 65520, 2**128 - 2**103]
    edges = np.outer([1, -1], np.array(edges, float))
    sizes = 2.0 ** rng.integers(-30, 30, (2, count))
    groups = [np.reshape(np.meshgrid(edges, edges), (2, -1))]
    groups += [
        rng.integers(0, 2**64, (2, count), "u8").view(float),
        rng.normal(size=(2, count)) * sizes,
    ]
    groups += [rng.integers(-(2**27), 2**27, (2, count)) * sizes, groups[2] * [[2.0**-1040], [1]]]
    return np.concatenate(groups, axis=1)


def assert_same_bits(actual, expected, name):
    same = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    wrong = np.flatnonzero(~(same | ((actual != actual) & (expected != expected))))
    assert actual.dtype == expected.dtype and not wrong.size, (name, wrong[:5], actual[wrong[:5]])


@np.errstate(all="ignore")
def test_the_emulation_rounds_as_ieee_754_says(narrow):
    a, b = operands(100_000)
    whole = a.view("i8") >> (b.view("i8") & 63)
    single, bounded = a.astype("f4"), np.where(abs(a) < 2**63, a, 0)

    def results(a, b, whole, single, bounded):
        names = ["add", "subtract", "multiply", "divide", "less", "equal", "copysign"]
        found = {name: getattr(np, name)(a, b) for name in names}
        for name in ("sqrt", "floor", "ceil", "trunc", "rint", "sign"):
            found[name] = getattr(np, name)(a)
        found |= {f"to {dtype}": a.astype(dtype) for dtype in ("f4", "f2", "?")}
        found |= {f"of {x.dtype}": x.astype(float) for x in (whole, whole.astype("u8"), single)}
        return found | {"to i8": bounded.astype("i8")}

    given = (a, b, whole, single, bounded)
    actual = results(*map(narrow.asarray, given))
    for name, expected in results(*given).items():
        assert_same_bits(actual[name].get(), expected, name)
    for function in (np.log, np.log1p):
        np.testing.assert_allclose(function(narrow.asarray(a)).get(), function(a), 4 * 2**-52)


def needs_float64(case):
    dtypes = [x.dtype for x in case.inputs if hasattr(x, "dtype")]
    return any(
        np.dtype(dtype).name in WIDE for dtype in (*dtypes, case.dtype or case.expected.dtype)
    )


SAMPLE = [("histogram", "int64"), ("images", "int32")]


@pytest.mark.parametrize(
    ("family", "dtype"),
    [
        pytest.param(family, dtype, marks=[] if (family, dtype) in SAMPLE else pytest.mark.slow)
        for family in FAMILIES
        for dtype in FAMILIES[family][1]
    ],
)
def test_an_operation_is_right_or_needs_float64(narrow, family, dtype):
    for case in FAMILIES[family][0](np.random.default_rng(DTYPES.index(dtype)), dtype, 3000):
        case.expected = np.asarray(case.expected)
        try:
            case.check(narrow)
        except clserve.Error as error:
            assert needs_float64(case) and "needs float64" in str(error), str(case)


@pytest.mark.parametrize(
    "line",
    [
        "(n > 2.5) & (n != f) & (z != n)",
        "np.isclose(n, n + 1, 0.2)",
        "np.searchsorted(np.sort(f), n)",
        "np.histogram(n, [-30, -20, -19, 0, 9], weights=f)[0]",
        "np.round(n * 7, -1)",
        "np.linspace(0, 1, 7, dtype='f4')",
        "np.logspace(0, 4, 5, dtype=int)",
    ],
)
def test_a_line_of_numpy(narrow, line):
    n = np.arange(-9, 9) * 3
    given = {"n": n, "f": n.astype("f4") * 2, "z": n.astype("c8") ** 2}
    expected = eval(line, {"np": np, **given})
    on_device = {name: narrow.asarray(x) for name, x in given.items()}
    actual = eval(line, {"np": clserve.array_api, **on_device})
    assert actual.device is narrow
    assert_same_bits(actual.get(), expected, line)


@pytest.mark.parametrize(
    ("draw", "mean", "variance"),
    [
        (lambda rng, n: rng.standard_gamma(0.5, n, "f4"), 0.5, 0.5),
        (lambda rng, n: rng.geometric(0.25, n), 4, 12),
        (lambda rng, n: rng.choice(2, n, p=np.float32([0.25, 0.75])), 0.75, 0.1875),
    ],
    ids=["gamma", "geometric", "choice"],
)
def test_a_distribution(narrow, draw, mean, variance):
    drawn = draw(narrow.random(1), 100_000).get()
    assert abs(drawn.mean() - mean) < 5 * (variance / drawn.size) ** 0.5
    assert drawn.var() == pytest.approx(variance, 0.06)


def test_whole_numbers_are_scattered_without_64_bit_atomics(narrow):
    rng = np.random.default_rng(2)
    places, terms = rng.integers(0, 3, 50_000), rng.integers(-(2**63), 2**63, 50_000)
    expected, actual = np.zeros(3, "i8"), narrow.zeros(3, "i8")
    for sums in (expected, actual):
        np.add.at(sums, places, terms)
    assert actual.tolist() == expected.tolist()
    with pytest.raises(clserve.Error, match="needs 64-bit atomics"):
        np.maximum.at(actual, places, terms)
        actual.get()


def test_what_is_not_emulated_is_refused(narrow):
    a = narrow.asarray(np.eye(2))
    for call in (np.sin, np.fft.fft, lambda a: a @ a):
        with pytest.raises(clserve.Error, match=r"needs float64, which .* lacks"):
            call(a).get()
