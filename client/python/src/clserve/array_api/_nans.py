"""Reductions that pass over NaNs. Where there is nothing else they give NaN, with no warning."""

import math
from typing import Any

from .._arrays import Array
from .._errors import InvalidError
from .._primitives import apply
from . import _reductions as reductions
from ._base import Axes, deliver, operand

__all__ = [
    "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax", "nanmean", "nanmin", "nanprod",
    "nanstd", "nansum", "nanvar",
]  # fmt: skip


def _replaced(a: Any, value: float) -> Array:
    x = operand(a)
    return apply("where", x != x, value, x) if x.dtype.kind in "fc" else x


def _known(a: Array, where: Any) -> Any:
    if a.dtype.kind not in "fc":
        return where
    return a == a if where is True else (a == a) & where


def nansum(a: Any, *args: Any, **options: Any) -> Any:
    return reductions.sum(_replaced(a, 0), *args, **options)


def nanprod(a: Any, *args: Any, **options: Any) -> Any:
    return reductions.prod(_replaced(a, 1), *args, **options)


def nancumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    return reductions.cumsum(_replaced(a, 0), axis, dtype, out)


def nancumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    return reductions.cumprod(_replaced(a, 1), axis, dtype, out)


def nanmean(a: Any, *args: Any, where: Any = True, **options: Any) -> Any:
    x = operand(a)
    return reductions.mean(x, *args, where=_known(x, where), **options)


def nanvar(
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    **options: Any,
) -> Any:
    x = operand(a)
    result = reductions.var(x, axis, dtype, None, ddof, keepdims, where=_known(x, where), **options)
    if x.dtype.kind in "fc":
        count = reductions.sum(x == x, axis, keepdims=keepdims, where=where)
        result = apply("where", count > options.get("correction", ddof), result, math.nan)
    return deliver(result, out, "unsafe")


def nanstd(
    a: Any, axis: Axes = None, dtype: Any = None, out: Any = None, *args: Any, **options: Any
) -> Any:
    return deliver(apply("sqrt", nanvar(a, axis, dtype, None, *args, **options)), out, "unsafe")


def _extreme(
    name: str, a: Any, axis: Axes, out: Any, keepdims: bool, initial: Any, where: Any
) -> Any:
    x = operand(a)
    loser = math.inf if name == "min" else -math.inf
    result = reductions._extreme(name, _replaced(x, loser), axis, None, keepdims, initial, where)
    if x.dtype.kind in "fc" and initial is None:
        result = apply("where", reductions.any(x == x, axis, keepdims=keepdims), result, math.nan)
    return deliver(result, out, "unsafe")


def nanmin(
    a: Any,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return _extreme("min", a, axis, out, keepdims, initial, where)


def nanmax(
    a: Any,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return _extreme("max", a, axis, out, keepdims, initial, where)


def _comparable(a: Any, axis: int | None, loser: float) -> Array:
    """No index can stand for a line of NaNs, so this waits to see that there is none."""
    x = operand(a)
    if x.dtype.kind in "fc" and x.size and reductions.all(x != x, axis).any():
        raise InvalidError("All-NaN slice encountered")
    return _replaced(x, loser)


def nanargmin(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    return reductions.argmin(_comparable(a, axis, math.inf), axis, out, keepdims=keepdims)


def nanargmax(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    return reductions.argmax(_comparable(a, axis, -math.inf), axis, out, keepdims=keepdims)
