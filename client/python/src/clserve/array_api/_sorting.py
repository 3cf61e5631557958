"""Sorting, searching in what is sorted, and sets."""

import math
from typing import Any, NamedTuple

import numpy as np

from .. import _primitives as primitives
from .._arrays import Array
from .._errors import InvalidError
from .._indexing import Selection, reshaped, true_places
from .._primitives import apply, assign, constant, run
from ._base import (
    BOOL,
    INT64,
    as_dtype,
    axis_of,
    copied,
    flat,
    integers,
    operand,
    operands,
    promoted,
)
from ._joining import _axis_or_flat, concatenate
from ._shapes import flip, moveaxis

__all__ = [
    "argpartition", "argsort", "digitize", "intersect1d", "isin", "lexsort", "partition",
    "searchsorted", "setdiff1d", "setxor1d", "sort", "union1d", "unique", "unique_all",
    "unique_counts", "unique_inverse", "unique_values",
]  # fmt: skip


def _rising_order(a: Array, axis: int) -> Array:
    if a.dtype.kind != "c":
        return run("argsort", a, axis=axis)
    real, imag = a.real, a.imag
    return lexsort([imag, real, (imag != imag) & (real == real) | (real != real)], axis)


def argsort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = True,
    descending: bool = False,
) -> Array:
    """It is always stable."""
    x, axis = _axis_or_flat(a, axis if operand(a).ndim else None)
    if descending:
        return x.shape[axis] - 1 - flip(_rising_order(flip(x, axis), axis), axis)
    return _rising_order(x, axis)


def sort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = True,
    descending: bool = False,
) -> Array:
    x, axis = _axis_or_flat(a, axis)
    if descending:
        return copied(flip(sort(flip(x, axis), axis), axis))
    if x.dtype.kind == "c":
        return primitives.take(x, _rising_order(x, axis), axis, "clip")
    return run("sort", x, axis=axis)


def lexsort(keys: Any, axis: int = -1) -> Array:
    first, *others = operands(*keys)
    axis = axis_of(axis, first.ndim)
    order = _rising_order(first, axis)
    for key in others:
        if key.shape != first.shape:
            raise InvalidError(f"keys must have one shape, not {first.shape} and {key.shape}")
        step = _rising_order(primitives.take(key, order, axis, "clip"), axis)
        order = primitives.take(order, step, axis, "clip")
    return order


def _check_rank(a: Any, kth: Any, axis: int | None) -> tuple[Array, int]:
    x, axis = _axis_or_flat(a, axis)
    if x.size and not all(-x.shape[axis] <= k < x.shape[axis] for k in integers(kth)):
        raise InvalidError(f"kth {kth} is out of bounds for the length {x.shape[axis]}")
    return x, axis


def partition(a: Any, kth: Any, axis: int | None = -1, kind: str | None = None) -> Array:
    """A whole sort, which is one of the right answers."""
    return sort(*_check_rank(a, kth, axis))


def argpartition(a: Any, kth: Any, axis: int | None = -1, kind: str | None = None) -> Array:
    return argsort(*_check_rank(a, kth, axis))


def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Array:
    x, wanted = operands(a, v)
    if x.ndim != 1:
        raise InvalidError(f"searchsorted searches a vector, not the shape {x.shape}")
    return run("searchsorted", x if sorter is None else x[sorter], wanted, side=side)


def digitize(x: Any, bins: Any, right: bool = False) -> Array:
    """It waits to see whether bins on the device rise or fall."""
    values, edges = operands(x, bins)
    side = "left" if right else "right"
    known = bins if isinstance(bins, Array) else np.asarray(bins)
    if (known[1:] >= known[:-1]).all():
        return searchsorted(edges, values, side)
    if (known[1:] <= known[:-1]).all():
        return edges.size - searchsorted(edges[::-1], values, side)
    raise InvalidError("bins must rise or fall throughout")


def _differs(a: Array, b: Array, equal_nan: bool) -> Array:
    differs = (a != b) & ((a == a) | (b == b)) if equal_nan and a.dtype.kind in "fc" else a != b
    return as_dtype(differs.any(1), BOOL) if a.ndim > 1 else differs


def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    a = operand(ar)
    axis = None if axis is not None and a.ndim == 1 and not axis_of(axis, 1) else axis
    items = flat(a) if axis is None else moveaxis(a, axis, 0)
    count = len(items)
    if axis is None and not (return_index or return_inverse):
        rising = compared = sort(items)
    else:
        rows = reshaped(items, (count, math.prod(items.shape[1:])))
        order = lexsort(rows.T[::-1]) if rows.size else primitives.positions(a.session, (count,))
        rising = Selection(items, 0, order, "clip").read()
        compared = rising if axis is None else reshaped(rising, rows.shape)
    is_first = constant(a.session, (count,), True, BOOL)
    assign(is_first[1:], _differs(compared[1:], compared[:-1], equal_nan and axis is None))
    starts = true_places(is_first)
    results = [moveaxis(Selection(rising, 0, starts, "clip").read(), 0, axis or 0)]
    if return_index:
        results.append(Selection(order, 0, starts, "clip").read())
    if return_inverse:
        inverse = primitives.unwritten(a.session, (count,), INT64)
        Selection(inverse, 0, order, "clip", distinct=True).write(run("cumsum", is_first) - 1)
        results.append(reshaped(inverse, a.shape) if axis is None else inverse)
    if return_counts:
        ends = constant(a.session, starts.shape, count, INT64)
        assign(ends[:-1], starts[1:])
        results.append(ends - starts)
    return tuple(results) if len(results) > 1 else results[0]


class _UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class _UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class _UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_all(x: Any, /) -> _UniqueAll:
    return _UniqueAll(*unique(x, True, True, True, equal_nan=False))


def unique_counts(x: Any, /) -> _UniqueCounts:
    return _UniqueCounts(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: Any, /) -> _UniqueInverse:
    return _UniqueInverse(*unique(x, return_inverse=True, equal_nan=False))


def unique_values(x: Any, /) -> Any:
    return unique(x, equal_nan=False)


def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Array:
    a, pool = operands(element, test_elements)
    if not pool.size:
        return constant(a.session, a.shape, invert, BOOL)
    pool = sort(pool, None)
    nearest = Selection(pool, 0, searchsorted(pool, a), "clip").read()
    return apply("not_equal" if invert else "equal", nearest, a)


def union1d(ar1: Any, ar2: Any) -> Any:
    return unique(concatenate([ar1, ar2], None))


def intersect1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Array:
    a, b = operands(ar1, ar2)
    values = unique(as_dtype(a, promoted(a, b)))
    return as_dtype(values[isin(values, b)], values.dtype)


def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Array:
    a, b = operands(ar1, ar2)
    values: Array = flat(a) if assume_unique else unique(a)
    return values[isin(values, b, invert=True)]


def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    return sort(concatenate([setdiff1d(ar1, ar2), setdiff1d(ar2, ar1)]))
