"""Reductions and running totals."""

import builtins
import math
from typing import Any

import numpy as np

from .._arrays import Array
from .._dtypes import DType, native
from .._errors import InvalidError
from .._indexing import reshaped
from .._primitives import apply, assign, broadcast, cast, constant, reduce, run
from ._base import (
    BOOL,
    FLOAT32,
    FLOAT64,
    Axes,
    along,
    as_dtype,
    axes_of,
    axis_of,
    beside,
    deliver,
    flat,
    operand,
    with_length,
)

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "average", "count_nonzero", "cumprod",
    "cumsum", "cumulative_prod", "cumulative_sum", "max", "mean", "min", "prod", "ptp", "std",
    "sum", "var",
]  # fmt: skip


def reduced_shape(shape: tuple[int, ...], axes: tuple[int, ...], keepdims: bool) -> tuple[int, ...]:
    return tuple(1 if i in axes else n for i, n in enumerate(shape) if keepdims or i not in axes)


def _axes(a: Array, axis: Axes) -> tuple[int, ...] | None:
    """NumPy lets a scalar be reduced along axis 0."""
    return None if axis is None or (not a.ndim and axis in (0, -1)) else axes_of(axis, a.ndim)


def _count(a: Array, axes: tuple[int, ...] | None) -> int:
    return a.size if axes is None else math.prod([a.shape[axis] for axis in axes])


def _total(
    name: str, a: Any, axis: Axes, dtype: Any, out: Any, keepdims: bool, initial: Any, where: Any
) -> Any:
    x = a if isinstance(a, Array) else operand(a)
    if where is not True:
        x = apply("where", where, x, x.dtype.type(name == "prod"))
    if dtype is not None:
        x = as_dtype(x, dtype := native(dtype))
    elif isinstance(out, Array | np.ndarray):
        dtype = np.promote_types(x.dtype, out.dtype)
    result = reduce(name, x, None if axis is None else _axes(x, axis), keepdims, dtype)
    if initial is not None:
        first = as_dtype(beside(x, initial), result.dtype)
        result = result * first if name == "prod" else result + first
    return result if out is None else deliver(result, out, "unsafe")


def sum(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return _total("sum", a, axis, dtype, out, keepdims, initial, where)


def prod(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return _total("prod", a, axis, dtype, out, keepdims, initial, where)


def _extreme(
    name: str, a: Any, axis: Axes, out: Any, keepdims: bool, initial: Any, where: Any
) -> Any:
    x = a if isinstance(a, Array) else operand(a)
    axes = _axes(x, axis)
    if initial is None:
        if where is not True or not (x.size or _count(x, axes)):
            raise InvalidError(f"{name} of an empty axis, or with `where`, needs `initial`")
        result = reduce(name, x, axes, keepdims)
        return result if out is None else deliver(result, out, "unsafe")
    first = as_dtype(beside(x, initial), x.dtype)
    if not x.size:
        shape = reduced_shape(x.shape, axes_of(axes, x.ndim), keepdims)
        return deliver(cast(broadcast(first, shape), x.dtype), out, "unsafe")
    result = reduce(name, x if where is True else apply("where", where, x, first), axes, keepdims)
    return deliver(apply(f"{name}imum", result, first), out, "unsafe")


def min(
    a: Any,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return _extreme("min", a, axis, out, keepdims, initial, where)


def max(
    a: Any,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return _extreme("max", a, axis, out, keepdims, initial, where)


amin = min
amax = max


def ptp(a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Any:
    x = operand(a)
    return deliver(max(x, axis, keepdims=keepdims) - min(x, axis, keepdims=keepdims), out)


def _place(name: str, a: Any, axis: int | None, out: Any, keepdims: bool) -> Any:
    x = operand(a)
    axis = None if _axes(x, axis) is None else axis_of(axis, x.ndim)
    if not (x.size if axis is None else x.shape[axis]):
        raise InvalidError(f"{name} of an empty axis does not exist")
    return deliver(reduce(name, x, axis, keepdims), out)


def argmin(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    return _place("argmin", a, axis, out, keepdims)


def argmax(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    return _place("argmax", a, axis, out, keepdims)


def any(
    a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Any:
    return _total("sum", a, axis, BOOL, out, keepdims, None, where)


def all(
    a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Any:
    return _total("prod", a, axis, BOOL, out, keepdims, None, where)


def count_nonzero(a: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return sum(as_dtype(operand(a), BOOL), axis, keepdims=keepdims)


def _mean_dtypes(a: Array, dtype: Any) -> tuple[DType, DType]:
    """That of the result, and that of the sums."""
    default = a.dtype if a.dtype.kind in "fc" else FLOAT64
    result = default if dtype is None else native(dtype)
    return result, FLOAT32 if result == np.float16 else result


def _counted(a: Array, axis: Axes, keepdims: bool, where: Any, dtype: DType) -> Any:
    """How many elements each result has, as a number that keeps a sum in `dtype`."""
    if where is True:
        return float(_count(a, _axes(a, axis)))
    count = count_nonzero(broadcast(beside(a, where), a.shape), axis, keepdims=keepdims)
    return cast(count, np.finfo(dtype).dtype if dtype.kind in "fc" else FLOAT64)


def mean(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    x = a if isinstance(a, Array) else operand(a)
    if where is True and dtype is None:
        result = reduce("mean", x, None if axis is None else _axes(x, axis), keepdims)
        return result if out is None else deliver(result, out, "unsafe")
    final, working = _mean_dtypes(x, dtype)
    total = sum(x, axis, working, keepdims=keepdims, where=where)
    result = as_dtype(total / _counted(x, axis, keepdims, where, working), final)
    return deliver(result, out, "unsafe")


_mean = mean


def var(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
) -> Any:
    x, ddof = operand(a), float(ddof if correction is None else correction)
    final, working = _mean_dtypes(x, dtype)
    x = as_dtype(x, np.promote_types(working, np.complex64) if x.dtype.kind == "c" else working)
    deviation = x - (_mean(x, axis, keepdims=True, where=where) if mean is None else mean)
    if x.dtype.kind == "c":
        squares = apply("real", deviation * apply("conjugate", deviation))
        final = np.finfo(final).dtype if dtype is None else final
    else:
        squares = deviation * deviation
    freedom = _counted(x, axis, keepdims, where, working) - ddof
    freedom = builtins.max(freedom, 0.0) if where is True else apply("maximum", freedom, 0)
    result = sum(squares, axis, keepdims=keepdims, where=where) / freedom
    return deliver(as_dtype(result, final), out, "unsafe")


def std(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
) -> Any:
    spread = var(
        a, axis, dtype, None, ddof, keepdims, where=where, mean=mean, correction=correction
    )
    return deliver(as_dtype(apply("sqrt", spread), spread.dtype), out, "unsafe")


def average(
    a: Any,
    axis: Axes = None,
    weights: Any = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    x = operand(a)
    if weights is None:
        result = mean(x, axis, keepdims=keepdims)
        total = constant(x.session, result.shape, _count(x, _axes(x, axis)), result.dtype)
        return (result, total) if returned else result
    w, axes = beside(x, weights), axes_of(axis, x.ndim)
    if w.shape != x.shape:
        if axis is None or w.shape != tuple(x.shape[i] for i in axes):
            raise InvalidError(f"weights of shape {w.shape} do not fit {x.shape} along axis {axis}")
        w = w.transpose(np.argsort(axes))
        w = reshaped(w, tuple(n if i in axes else 1 for i, n in enumerate(x.shape)))
    w = as_dtype(w, np.result_type(_mean_dtypes(x, None)[0], w.dtype))
    total = sum(w, axis, keepdims=keepdims)
    result = sum(x * w, axis, keepdims=keepdims) / total
    return (result, cast(broadcast(total, result.shape), total.dtype)) if returned else result


def _running(name: str, a: Any, axis: int | None, dtype: Any, out: Any) -> Any:
    x = operand(a)
    if axis is None or not x.ndim:
        x, axis = flat(x), axis or 0
    x = x if dtype is None else as_dtype(x, dtype)
    return deliver(run(name, x, axis=axis_of(axis, x.ndim), dtype=dtype), out, "unsafe")


def cumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    return _running("cumsum", a, axis, dtype, out)


def cumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    return _running("cumprod", a, axis, dtype, out)


def _cumulative(name: str, x: Any, axis: int | None, dtype: Any, out: Any, initial: bool) -> Any:
    a = operand(x)
    if axis is None and a.ndim > 1:
        raise InvalidError(f"an array of {a.ndim} dimensions needs an axis")
    totals = _running(name, a, axis, dtype, None)
    if not initial:
        return deliver(totals, out, "unsafe")
    axis = axis_of(axis or 0, totals.ndim)
    shape = with_length(totals.shape, axis, totals.shape[axis] + 1)
    result = constant(a.session, shape, int(name == "cumprod"), totals.dtype)
    assign(along(result, axis, slice(1, None)), totals)
    return deliver(result, out, "unsafe")


def cumulative_sum(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> Any:
    return _cumulative("cumsum", x, axis, dtype, out, include_initial)


def cumulative_prod(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> Any:
    return _cumulative("cumprod", x, axis, dtype, out, include_initial)
