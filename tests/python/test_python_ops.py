"""NumPy's operators and names reach the built-in operations, and mean what they do in NumPy."""

import operator

import clserve
import numpy as np
import pytest
from python_support import ITEM

X = np.array([[3, -1, 4], [-1, 5, 9]], "f4")
N = np.array([[3, 1, 4], [1, 5, 2]], "i4")


def assert_close(actual, expected):
    assert isinstance(actual, clserve.Array)
    assert (actual.shape, actual.dtype) == (np.shape(expected), expected.dtype)
    np.testing.assert_allclose(actual.get(), expected, rtol=1e-5, atol=1e-6)


def test_each_operator_names_its_operation(gpu, monkeypatch):
    """One kernel for each would take the compiler long, and tests/ops has run them all."""

    class Reference(np.lib.mixins.NDArrayOperatorsMixin):
        def __array_ufunc__(self, ufunc, method, *inputs, **named):
            return ufunc.__name__

    a = gpu.zeros(2, "m8[s]")  # not numbers, so the native operators hand it to Python
    monkeypatch.setattr(clserve._primitives, "run", lambda name, *inputs, **named: (name, inputs))
    binary = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift matmul"
    for name in [*binary.split(), "lt", "le", "gt", "ge", "eq", "ne"]:
        function = getattr(operator, name)
        assert function(a, 2)[0] == function(Reference(), 2) in dir(clserve.ops)
        if name in binary.split():
            assert function(2, a)[1][1] is a
    for function in (operator.neg, operator.pos, operator.abs, operator.invert):
        assert function(a)[0] == function(Reference()) in dir(clserve.ops)


CASES = {
    "matmul": lambda x, n: x @ x.T,
    "scalars": lambda x, n: 2 - x * 0.5,
    "host arrays": lambda x, n: X[0] - x,
    "complex": lambda x, n: (x * 1j).conj().imag,
    "where": lambda x, n: np.where(x > 0, np.sqrt(abs(x)), x),
    "positional settings": lambda x, n: np.sum(x, 0, None, None, True),
    "methods": lambda x, n: n.max(1).astype("f4"),
    "clip": lambda x, n: np.clip(x, None, 4).clip(0, 3),
    "sort": lambda x, n: np.sort(x, axis=None),
    "transpose": lambda x, n: x.reshape(1, 2, 3).transpose(2, 0, 1),
    "any": lambda x, n: (x > 8).any(axis=1),
    "all": lambda x, n: np.all(x > -1, 0),
    "std": lambda x, n: x.std(1, ddof=1),
    "histogram": lambda x, n: np.histogram(x, 4, (0, 8))[0],
    "convolve": lambda x, n: np.convolve(x[0, 1:], x.ravel(), "same"),
    "correlate": lambda x, n: np.correlate(x.ravel(), x[0, 1:], "same"),
    "correlate's default": lambda x, n: np.correlate(x.ravel(), x[0]),
}


@pytest.mark.parametrize("name", CASES)
def test_numpy_code_runs_unchanged(gpu, name):
    assert_close(CASES[name](gpu.asarray(X), gpu.asarray(N)), CASES[name](X, N))


def test_in_place_operators_and_out(gpu):
    a = same = gpu.asarray(X)
    a *= 0.5
    assert np.multiply(a, 4.0, out=a) is same is a
    assert_close(a, X * 2)


def test_operations_by_name(gpu):
    a = gpu.asarray(X)
    assert_close(clserve.ops.evaluate("k*x + y", x=a, y=X[0], k=2), 2 * X + X[0])
    assert_close(clserve.ops.sum(a, axis=(0,), keepdims=True), X.sum(0, keepdims=True))
    assert_close(gpu.op("transpose", X), X.T)
    assert "keepdims=false" in repr(clserve.ops.sum)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a + a.T, "broadcast"),
        (lambda a: a.sum(axis=2), "axis"),
        (lambda a: clserve.ops.add(a, 1, out=X.copy()), "`out` must be a device array"),
        (lambda a: a.session.zeros(2, ITEM) + 1, "takes numbers"),
        (lambda a: a.session.zeros(2, "M8[s]").max(), "takes numbers"),
        (lambda a: bool(a), "not one element"),
        (lambda a: clserve.ops.sqrt(X), "needs a device array"),
    ],
)
def test_what_does_not_fit_is_refused_at_once(gpu, call, message):
    with pytest.raises(clserve.Error, match=message):
        call(gpu.asarray(X))


@pytest.mark.parametrize(
    "call",
    [
        lambda n: 2 ** (n - 2),
        lambda n: n.astype("i1") ** np.int8(-3),
        lambda n: (n.astype("u1") ** (n - 2)).sum(axis=1),
        lambda n: (n ** (n - 2)).ravel()[n - 1],
    ],
    ids=["array", "typed number", "before a sum", "before an index"],
)
def test_an_integer_to_a_negative_power_fails_as_in_numpy(gpu, call):
    with pytest.raises(ValueError, match="negative integer power"):
        call(N)
    with pytest.raises(clserve.Error, match=r"negative integer power -[1-5]"):
        call(gpu.asarray(N)).get()
    with pytest.raises(clserve.Error, match="negative integer power"):
        gpu.finish()
    assert_close(2 ** gpu.asarray(N), 2**N)


def test_a_negative_exponent_that_is_left_out_is_no_error(gpu):
    n = gpu.asarray(N)
    expected = np.power(N, N - 2, out=N.copy(), where=N > 1)
    assert_close(np.power(n, n - 2, out=n.copy(), where=n > 1), expected)


def test_a_later_failure_names_its_cause(start_daemon):
    with clserve.connect(start_daemon("device_memory_per_user=96M", "spares=0").url) as gpu:
        a = gpu.zeros(16 << 20, "f4")
        result = a * 0.5
        with pytest.raises(clserve.Error, match="available"):
            result.get()
        with pytest.raises(clserve.Error, match="available"):
            gpu.finish()
        gpu.finish()
        assert a[0].item() == 0
