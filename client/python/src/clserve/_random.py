"""Random numbers on the device.

Element i of a draw is Philox4x32-10 of a counter and the seed's key, and the counter runs on from
draw to draw. So a seed gives the same numbers however the work is split or fused.
"""

from __future__ import annotations

import math
import operator
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import Array
from ._dtypes import DType, Host
from ._errors import ArgumentError, InvalidError
from ._indexing import Selection, reshaped
from ._primitives import apply, cast, constant, positions, run, take
from .array_api._base import (
    FLOAT32,
    FLOAT64,
    INT64,
    as_dtype,
    axis_of,
    deliver,
    is_scalar,
    missing,
    on_host,
    session_of,
    shape_of,
    unsupported,
    upload,
)

if TYPE_CHECKING:
    from ._session import Session

Shape = tuple[int, ...]

_UINT32, _UINT64 = np.dtype("u4"), np.dtype("u8")
_LOW_WORD = 2**32 - 1
# The most counts that a table of a discrete distribution may cover.
_MAX_TABLE = 1 << 24


def _high_product(a: Array, b: Any) -> Any:
    """The upper half of the 128-bit product of uint64s."""
    a_high, a_low = a >> 32, a & _LOW_WORD
    if type(b) is int and b <= _LOW_WORD:
        return (a_high * b + (a_low * b >> 32)) >> 32
    b_high, b_low = b >> 32, b & _LOW_WORD
    middle = a_high * b_low + (a_low * b_low >> 32)
    return a_high * b_high + (middle >> 32) + (((middle & _LOW_WORD) + a_low * b_high) >> 32)


def _float_dtype(dtype: Any) -> DType:
    found: DType = np.dtype(dtype)
    if found not in (FLOAT32, FLOAT64):
        raise ArgumentError(f"dtype must be float32 or float64, not {found}")
    return found


def _require(name: str, value: Any, rule: str, holds: Callable[[Any], Any]) -> None:
    """A parameter on the device is waited for."""
    verdict = holds(value if is_scalar(value) or isinstance(value, Array) else np.asarray(value))
    if not (verdict if is_scalar(verdict) else verdict.all()):
        raise InvalidError(f"{name} must be {rule}")


def _require_scale(name: str, value: Any) -> None:
    """One on the device is taken as it is, since nothing should wait for it."""
    if not isinstance(value, Array):
        _require(name, value, "at least 0", lambda x: np.logical_not(x < 0))


def _require_shape(shape: Any) -> None:
    _require("shape", shape, "at least 0 and finite", lambda x: (x >= 0) & (x < math.inf))


class Generator:
    """Has the methods and distributions of numpy.random.Generator, with numbers of its own.

    Session.random makes one. Threads may share it.
    """

    def __init__(self, session: Session | None, seed: Any = None) -> None:
        """Without a session, each draw uses the default one."""
        self._session = session
        self._lock = threading.Lock()
        self._seed(seed)

    def _seed(self, seed: Any) -> None:
        is_sequence = isinstance(seed, np.random.SeedSequence)
        self._sequence = seed if is_sequence else np.random.SeedSequence(on_host(seed))
        self._key = int(self._sequence.generate_state(1, np.uint64)[0])
        self._counter = 0

    def __repr__(self) -> str:
        return f"<clserve.Generator (Philox4x32-10), {self._counter} values drawn>"

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise missing(np.random.Generator, name)

    def spawn(self, n_children: int) -> list[Generator]:
        """Generators with independent streams."""
        return [Generator(self._session, child) for child in self._sequence.spawn(n_children)]

    def _bits(self, shape: Shape) -> Array:
        with self._lock:
            first = self._counter
            self._counter += math.prod(shape)
        places = cast(positions(session_of(self._session), shape), _UINT64)
        return apply("philox", places + first, self._key)

    def _unit(self, shape: Shape, dtype: DType = FLOAT64) -> Array:
        """From 0 up to, and without, 1."""
        digits = 24 if dtype == FLOAT32 else 53
        return cast(self._bits(shape) >> 64 - digits, dtype) * 2.0**-digits

    def _open_unit(self, shape: Shape) -> Array:
        """Neither 0 nor 1."""
        return (cast(self._bits(shape) >> 12, FLOAT64) + 0.5) * 2.0**-52

    def _normal(self, shape: Shape, dtype: DType = FLOAT64) -> Array:
        """By Box and Muller's transform."""
        if dtype == FLOAT32:
            bits = self._bits(shape)
            tail = (cast(bits >> 24, dtype) + 0.5) * 2.0**-40
            turn = cast(cast(bits & 2**24 - 1, _UINT32), dtype) * 2.0**-24
        else:
            tail, turn = self._open_unit(shape), self._unit(shape)
        return apply("sqrt", apply("log", tail) * -2) * apply("cos", turn * math.tau)

    def _exponential(self, shape: Shape) -> Array:
        return -apply("log", self._open_unit(shape))

    def _gamma(self, shape: Shape, k: Any, dtype: DType = FLOAT64) -> Array:
        """By Marsaglia and Tsang's rejection, which waits after each round.

        The result is float64. Its cosines and exponentials are taken in `dtype`.
        """
        k = k if isinstance(k, Array) else constant(session_of(self._session), (), k, FLOAT64)
        d = apply("where", k < 1, k + 1, k) - 1 / 3
        result = constant(k.session, shape, -1, FLOAT64)
        while (result < 0).any():
            x = as_dtype(self._normal(shape, dtype), FLOAT64)
            root = 1 + x / apply("sqrt", 9 * d)
            v = root * root * root
            bound = x * x / 2 + d * (1 - v + apply("log", v))
            fits = apply("log", self._open_unit(shape)) < bound
            result = apply("where", (result < 0) & fits, d * v, result)
        shrinking = apply("exp", as_dtype(-self._exponential(shape) / k, dtype))
        return apply("where", k < 1, result * shrinking, result)

    def _prepare(self, size: Any, *parameters: Any) -> tuple[Any, ...]:
        """The result's shape, and then each parameter as a float or a float64 array."""
        if all(map(is_scalar, parameters)):
            return (() if size is None else shape_of(size), *map(float, parameters))
        session = session_of(self._session)
        arrays = [
            as_dtype(x, FLOAT64) if isinstance(x, Array) else upload(session, x, FLOAT64)
            for x in parameters
        ]
        return (_shape_for(size, arrays), *arrays)

    def random(self, size: Any = None, dtype: Any = float, out: Any = None) -> Any:
        shape = _shape_for(size, [] if out is None else [out])
        return deliver(self._unit(shape, _float_dtype(dtype)), out, "no")

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        shape, low, high = self._prepare(size, low, high)
        return self._unit(shape) * (high - low) + low

    def standard_normal(self, size: Any = None, dtype: Any = float, out: Any = None) -> Any:
        shape = _shape_for(size, [] if out is None else [out])
        return deliver(self._normal(shape, _float_dtype(dtype)), out, "no")

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        _require_scale("scale", scale)
        shape, loc, scale = self._prepare(size, loc, scale)
        return self._normal(shape) * scale + loc

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Array:
        return apply("exp", self.normal(mean, sigma, size))

    def multivariate_normal(self, mean: Any, cov: Any, size: Any = None) -> Any:
        """`cov` is factored on the host."""
        matrix = np.asarray(cov, float)
        variances, directions = np.linalg.eigh(matrix)
        if not np.allclose(matrix, matrix.T) or variances[0] < -1e-8 * max(variances[-1], 1):
            raise InvalidError("cov must be symmetric and positive semidefinite")
        factor = directions * np.sqrt(np.maximum(variances, 0))
        normals = self._normal((*_shape_for(size, []), len(matrix)))
        return normals @ normals.session.asarray(factor.T) + mean

    def standard_exponential(self, size: Any = None, dtype: Any = float) -> Array:
        return as_dtype(self._exponential(_shape_for(size, [])), _float_dtype(dtype))

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        _require_scale("scale", scale)
        shape, scale = self._prepare(size, scale)
        return self._exponential(shape) * scale

    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> Any:
        _require_scale("scale", scale)
        shape, scale = self._prepare(size, scale)
        return apply("sqrt", self._exponential(shape) * 2) * scale

    def weibull(self, a: Any, size: Any = None) -> Any:
        _require("a", a, "positive", lambda x: x > 0)
        shape, a = self._prepare(size, a)
        return self._exponential(shape) ** (1 / a)

    def pareto(self, a: Any, size: Any = None) -> Array:
        _require("a", a, "positive", lambda x: x > 0)
        shape, a = self._prepare(size, a)
        return apply("expm1", self._exponential(shape) / a)

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        _require_scale("scale", scale)
        shape, loc, scale = self._prepare(size, loc, scale)
        return apply("log", self._exponential(shape)) * -scale + loc

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        _require_scale("scale", scale)
        shape, loc, scale = self._prepare(size, loc, scale)
        u = self._open_unit(shape) - 0.5
        return apply("copysign", apply("log1p", abs(u) * -2), u) * scale + loc

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        _require_scale("scale", scale)
        shape, loc, scale = self._prepare(size, loc, scale)
        u = self._open_unit(shape)
        return apply("log", u / (1 - u)) * scale + loc

    def standard_cauchy(self, size: Any = None) -> Array:
        return apply("tan", (self._open_unit(_shape_for(size, [])) - 0.5) * math.pi)

    def standard_gamma(self, shape: Any, size: Any = None, dtype: Any = float) -> Any:
        _require_shape(shape)
        lengths, k = self._prepare(size, shape)
        return as_dtype(self._gamma(lengths, k, _float_dtype(dtype)), _float_dtype(dtype))

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        _require_shape(shape)
        _require_scale("scale", scale)
        lengths, k, scale = self._prepare(size, shape, scale)
        return self._gamma(lengths, k) * scale

    def chisquare(self, df: Any, size: Any = None) -> Any:
        shape, freedom = self._prepare(size, df)
        return self.gamma(freedom / 2, 2.0, shape)

    def standard_t(self, df: Any, size: Any = None) -> Any:
        shape, freedom = self._prepare(size, df)
        return self._normal(shape) / apply("sqrt", self.chisquare(freedom, shape) / freedom)

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        _require("a", a, "positive", lambda x: x > 0)
        _require("b", b, "positive", lambda x: x > 0)
        shape, a, b = self._prepare(size, a, b)
        # As logarithms, since gamma variates of a small shape underflow.
        x, y = (
            apply("log", self.gamma(k + 1, 1.0, shape)) - self._exponential(shape) / k
            for k in (a, b)
        )
        return 1 / (1 + apply("exp", y - x))

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = int, endpoint: bool = False
    ) -> Array:
        """The chances of two values differ by at most one part in 2^32."""
        element = np.dtype(dtype)
        if element.kind not in "biu":
            raise ArgumentError(f"dtype must be an integer type, not {element}")
        if high is None:
            low, high = 0, low
        least, most = (
            (0, 1) if element.kind == "b" else (np.iinfo(element).min, np.iinfo(element).max)
        )
        bounds = [np.asarray(on_host(x)).astype(object) for x in (low, high)]
        first, last = (np.vectorize(int, [object])(x) if x.ndim else int(x) for x in bounds)
        last = last - (not endpoint)
        if not np.all((least <= first) & (first <= last) & (last <= most)):
            raise InvalidError(f"low must be below high, and both within {element}")
        shape, span, start = _shape_for(size, bounds), last - first + 1, first % 2**64
        bits = self._bits(shape)
        if type(span) is int and span <= _LOW_WORD:
            return cast(_high_product(bits, span) + start, element)
        # A wider range scales 128 bits. All of uint64 has the span 0 here.
        span, start = (upload(bits.session, x, _UINT64) for x in (span % 2**64, start))
        product = bits * span
        carry = product + _high_product(self._bits(shape), span) < product
        scaled = apply("where", span == 0, bits, _high_product(bits, span) + carry)
        return cast(scaled + start, element)

    def geometric(self, p: Any, size: Any = None) -> Array:
        _require("p", p, "above 0 and at most 1", lambda x: (x > 0) & (x <= 1))
        shape, p = self._prepare(size, p)
        with np.errstate(divide="ignore"):
            trials = apply("ceil", self._exponential(shape) / -np.log1p(-p))
        return cast(apply("clip", trials, 1, 2.0**62), INT64)

    def _counts(
        self, size: Any, mean: float, variance: float, most: float, ratio: Callable[[Host], Host]
    ) -> Array:
        """Inverts a table of the distribution. `ratio` is the chance of k + 1 over that of k."""
        shape, reach = _shape_for(size, []), 12 * math.sqrt(variance) + 40
        if not variance:
            return constant(session_of(self._session), shape, int(mean), INT64)
        first, last = int(max(mean - reach, 0)), int(min(mean + reach, most))
        if last - first > _MAX_TABLE:
            raise unsupported(f"drawing of counts with a variance of {variance:g}")
        logs = np.r_[0, np.cumsum(np.log(ratio(np.arange(first, last, dtype=float))))]
        totals = np.cumsum(np.exp(logs - logs.max()))
        u = self._unit(shape)
        return run("searchsorted", u.session.asarray(totals / totals[-1]), u, side="right") + first

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Array:
        if np.ndim(lam):
            raise unsupported("poisson with an array for lam")
        mean = float(lam)
        _require("lam", mean, "at least 0 and finite", lambda x: 0 <= x < math.inf)
        return self._counts(size, mean, mean, math.inf, lambda k: mean / (k + 1))

    def binomial(self, n: Any, p: Any, size: Any = None) -> Array:
        if np.ndim(n):
            raise unsupported("binomial with an array for n")
        trials = operator.index(n)
        _require("n", trials, "at least 0", lambda x: x >= 0)
        _require("p", p, "from 0 to 1", lambda x: (x >= 0) & (x <= 1))
        if trials == 1 or np.ndim(p):
            shape, chance = self._prepare(size, p)
            if trials == 1:
                return cast(self._unit(shape) < chance, INT64)
            return as_dtype((self._unit((trials, *shape)) < chance).sum(0), INT64)
        q = float(p)
        mean = trials * q
        return self._counts(
            size, mean, mean * (1 - q), trials, lambda k: (trials - k) / (k + 1) * q / (1 - q)
        )

    def _order(self, shape: Shape, axis: int) -> Array:
        return run("argsort", self._bits(shape), axis=axis)

    def _operand(self, x: Any) -> Array:
        return x if isinstance(x, Array) else upload(session_of(self._session), x)

    def permutation(self, x: Any, axis: int = 0) -> Array:
        if not np.ndim(x):
            return self._order(shape_of(x), 0)
        a = self._operand(x)
        axis = axis_of(axis, a.ndim)
        return Selection(a, axis, self._order((a.shape[axis],), 0), "clip").read()

    def permuted(self, x: Any, *, axis: int | None = None, out: Any = None) -> Any:
        a = self._operand(x)
        if axis is None:
            return deliver(reshaped(self.permutation(a.reshape(-1)), a.shape), out)
        axis = axis_of(axis, a.ndim)
        return deliver(take(a, self._order(a.shape, axis), axis, "clip"), out)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, list):
            x[:] = [x[i] for i in self._order((len(x),), 0).tolist()]
        elif np.ndim(x):
            deliver(self.permutation(x, axis), x)
        else:
            raise ArgumentError("shuffle takes an array or a list")

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Array:
        pool = self._operand(a) if np.ndim(a) else None
        length = shape_of(a)[0] if pool is None else pool.shape[axis := axis_of(axis, pool.ndim)]
        shape = _shape_for(size, [])
        count = math.prod(shape)
        available = length if p is None else _check_chances(p, length)
        if count > available and not (replace and available):
            raise InvalidError(f"cannot choose {count} of {available}")
        chances = None if p is None else as_dtype(self._operand(p), FLOAT64)
        if not replace:
            # The first arrivals of a race, whose rates are the chances.
            times = (
                self._bits((length,)) if chances is None else self._exponential((length,)) / chances
            )
            index = reshaped(run("argsort", times)[:count], shape)[()]
        elif chances is None:
            index = self.integers(max(length, 1), size=shape)
        else:
            # A parallel sum rounds unevenly, which must not give an impossible element a chance.
            totals = run("cummax", apply("where", chances > 0, run("cumsum", chances), 0))
            index = run("searchsorted", totals / totals[-1], self._unit(shape), side="right")
        return index if pool is None else Selection(pool, axis, index, "clip").read()

    def bytes(self, length: int) -> Any:
        return self._bits(shape_of(-(-length // 8))).get().tobytes()[:length]


def _check_chances(p: Any, length: int) -> int:
    """Returns how many are above zero."""
    chances = p if isinstance(p, Array) else np.asarray(p, float)
    if chances.shape != (length,):
        raise InvalidError(f"p must be a vector of {length}, not the shape {chances.shape}")
    tolerance = math.sqrt(np.finfo(np.promote_types(chances.dtype, "f2")).eps)
    is_valid = (chances >= 0).all() & (abs(chances.sum(dtype=float) - 1) <= tolerance)
    possible = int((chances > 0).sum() * is_valid)
    if not possible:
        raise InvalidError("p must not be negative, and must sum to 1")
    return possible


def _shape_for(size: Any, parameters: list[Any]) -> Shape:
    shapes = [parameter.shape for parameter in parameters if parameter.ndim]
    if size is None:
        return np.broadcast_shapes(*shapes)
    shape = shape_of(size)
    if shapes and np.broadcast_shapes(shape, *shapes) != shape:
        raise InvalidError(f"parameters of the shapes {shapes} do not fit the size {shape}")
    return shape
