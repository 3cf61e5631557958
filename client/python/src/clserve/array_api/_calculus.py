"""Differences, integrals, interpolation and convolutions."""

import math
from typing import Any

import numpy as np

from .. import _primitives as primitives
from .._arrays import Array
from .._errors import ArgumentError, InvalidError
from .._indexing import Selection, reshaped
from .._primitives import apply, assign, broadcast, run
from ._base import (
    BOOL,
    FLOAT64,
    Axes,
    along,
    as_dtype,
    axes_of,
    axis_of,
    beside,
    flat,
    inexact,
    operand,
    operands,
    promoted,
    with_length,
)
from ._creation import ones
from ._joining import concatenate
from ._ranges import arange
from ._sorting import argsort, searchsorted

__all__ = [
    "blackman", "convolve", "correlate", "diff", "ediff1d", "gradient", "hamming", "hanning",
    "interp", "trapezoid", "trapz", "unwrap",
]  # fmt: skip

_LATER, _EARLIER = slice(1, None), slice(-1)


def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Array:
    x = operand(a)
    if n < 0:
        raise InvalidError(f"the order of a difference must not be negative, got {n}")
    axis = axis_of(axis, x.ndim)
    if n and (prepend is not None or append is not None):
        parts = [beside(x, part) for part in (prepend, x, append) if part is not None]
        edge = with_length(x.shape, axis, 1)
        x = concatenate([part if part.ndim else broadcast(part, edge) for part in parts], axis)
    for _ in range(n):
        name = "not_equal" if x.dtype == BOOL else "subtract"
        x = apply(name, along(x, axis, _LATER), along(x, axis, _EARLIER))
    return x


def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Array:
    steps = diff(flat(operand(ary)))
    parts = [part for part in (to_begin, steps, to_end) if part is not None]
    return concatenate(parts, None, dtype=steps.dtype) if len(parts) > 1 else steps


def _slope(f: Array, axis: int, spacing: Any, edge_order: int) -> Array:
    length = f.shape[axis]
    if length <= edge_order:
        raise InvalidError(f"a gradient needs {edge_order + 1} elements along each axis")
    result = primitives.unwritten(f.session, f.shape, f.dtype)
    is_even = not np.ndim(spacing)
    if not is_even:
        if np.shape(spacing) != (length,):
            raise InvalidError(f"coordinates must be a vector of {length}")
        spacing = reshaped(
            diff(inexact(beside(f, spacing))), with_length((1,) * f.ndim, axis, -1 + length)
        )

    def part(a: Any, start: int, count: int) -> Any:
        return a if is_even and a is spacing else along(a, axis, slice(start, start + count))

    def parabola(start: int, count: int, at: int) -> Any:
        """The slope at the first, middle or last point of the curve through each three."""
        h, k = part(spacing, start, count), part(spacing, start + 1, count)
        left, middle, right = (part(f, start + i, count) for i in range(3))
        if is_even and at == 1:
            return (right - left) / (2 * h)
        before, after = (middle - left) / h, (right - middle) / k
        return before + (after - before) * ((-h, h, h + 2 * k)[at] / (h + k))

    assign(part(result, 1, length - 2), parabola(0, length - 2, 1))
    if edge_order == 2:
        ends = [parabola(0, 1, 0), parabola(length - 3, 1, 2)]
    else:
        ends = [(part(f, i + 1, 1) - part(f, i, 1)) / part(spacing, i, 1) for i in (0, length - 2)]
    assign(part(result, 0, 1), ends[0])
    assign(part(result, length - 1, 1), ends[1])
    return result


def gradient(f: Any, *varargs: Any, axis: Axes = None, edge_order: int = 1) -> Any:
    a = inexact(operand(f))
    axes = axes_of(axis, a.ndim)
    if edge_order not in (1, 2):
        raise InvalidError(f"edge_order must be 1 or 2, not {edge_order}")
    if not varargs or (len(varargs) == 1 and not np.ndim(varargs[0])):
        varargs = (varargs or (1.0,)) * len(axes)
    if len(varargs) != len(axes):
        raise ArgumentError(f"gradient takes one spacing or {len(axes)}, got {len(varargs)}")
    slopes = tuple(_slope(a, *pair, edge_order) for pair in zip(axes, varargs, strict=True))
    return slopes[0] if len(slopes) == 1 else slopes


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    a = operand(y) if x is None else operands(y, x)[0]
    axis = axis_of(axis, a.ndim)
    if x is not None:
        places = beside(a, x)
        if places.ndim == 1:
            places = reshaped(places, with_length((1,) * a.ndim, axis, places.size))
        dx = diff(places, axis=axis - a.ndim)
    return (dx * (along(a, axis, _LATER) + along(a, axis, _EARLIER)) / 2.0).sum(axis - a.ndim)


trapz = trapezoid


def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: float | None = None
) -> Array:
    at, knots, values = operands(x, xp, fp)
    if knots.ndim != 1 or knots.shape != values.shape or not knots.size:
        raise InvalidError("xp and fp must be vectors of one length, and not empty")
    at, knots = as_dtype(at, FLOAT64), as_dtype(knots, FLOAT64)
    values = as_dtype(values, promoted(values, FLOAT64))
    if period is not None:
        period, left, right = abs(period), None, None
        at, order = at % period, argsort(knots % period)
        knots, values = knots[order] % period, values[order]
        knots = concatenate([knots[-1:] - period, knots, knots[:1] + period])
        values = concatenate([values[-1:], values, values[:1]])
    above = searchsorted(knots, at, "right")
    x0, x1, y0, y1 = (
        Selection(table, 0, index, "clip").read()
        for table in (knots, values)
        for index in (above - 1, above)
    )
    result = (y1 - y0) / (x1 - x0) * (at - x0) + y0
    result = apply("where", (at == x0) | ((y0 == y1) & (at == at)), y0, result)
    for beyond, value in ((at < x0, left), (at > x1, right)):
        result = result if value is None else apply("where", beyond, value, result)
    return result


def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: float = 2 * math.pi) -> Array:
    a = operand(p)
    axis, half = axis_of(axis, a.ndim), period / 2
    steps = diff(a, axis=axis)
    wrapped = (steps + half) % period - half
    wrapped = apply("where", (wrapped == -half) & (steps > 0), half, wrapped)
    jumps = apply("where", abs(steps) < (half if discont is None else discont), 0, wrapped - steps)
    result = a.astype(promoted(a, period))
    later = along(result, axis, _LATER)
    assign(later, later + jumps.cumsum(axis))
    return result


def _vectors(a: Any, v: Any) -> list[Array]:
    vectors = operands(a, v)
    if any(x.ndim > 1 for x in vectors):
        raise InvalidError("NumPy convolves and correlates in 1-D; for 2-D, see clserve.ops")
    return [flat(x) for x in vectors]


def convolve(a: Any, v: Any, mode: str = "full") -> Array:
    return run("convolve", *sorted(_vectors(a, v), key=len, reverse=True), mode=mode)


def correlate(a: Any, v: Any, mode: str = "valid") -> Array:
    x, y = _vectors(a, v)
    if len(x) >= len(y):
        return run("correlate", x, y, mode=mode)
    return run("correlate", y, x, mode=mode)[::-1].conj()


def _cosines(M: int, *weights: float) -> Array:
    count = int(M)
    if count < 2:
        return ones(max(count, 0))
    phase = arange(1 - count, count, 2) * (math.pi / (count - 1))
    return sum(weight * apply("cos", i * phase) for i, weight in enumerate(weights))  # type: ignore[return-value]


def hanning(M: int) -> Array:
    return _cosines(M, 0.5, 0.5)


def hamming(M: int) -> Array:
    return _cosines(M, 0.54, 0.46)


def blackman(M: int) -> Array:
    return _cosines(M, 0.42, 0.5, 0.08)
