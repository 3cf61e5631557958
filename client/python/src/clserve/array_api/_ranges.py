"""Evenly spaced numbers, and grids of them. Like other new arrays, most are deferred."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import Array
from .._dtypes import native
from .._errors import InvalidError
from .._indexing import reshaped
from .._primitives import apply, broadcast, cast, positions
from .._session import Session
from ._base import (
    BOOL,
    FLOAT64,
    as_dtype,
    axis_of,
    copied,
    flat,
    has_float64,
    is_scalar,
    on_host,
    operands,
    promoted,
    session_among,
    session_of,
    shape_of,
    unsupported,
    upload,
)
from ._creation import asarray
from ._shapes import moveaxis

__all__ = [
    "arange", "fromfunction", "geomspace", "indices", "ix_", "linspace", "logspace", "meshgrid",
    "mgrid", "ogrid",
]  # fmt: skip


def arange(
    start: Any = 0,
    stop: Any = None,
    step: Any = 1,
    dtype: Any = None,
    *,
    device: Session | None = None,
) -> Array:
    if stop is None:
        start, stop = 0, start
    session = session_among([start, stop, step]) if device is None else session_of(device)
    if dtype is None and type(stop) is type(start) is type(step) is int and (start, step) == (0, 1):
        return positions(session, (max(stop, 0),))
    given = [np.asarray(on_host(x)) for x in (start, stop, 1 if step is None else step)]
    element = np.result_type("i8", *(x.dtype for x in given)) if dtype is None else native(dtype)
    start, stop, step = (x.item() for x in given)
    if not step:
        raise ZeroDivisionError("the step of arange is 0")
    whole = not any(isinstance(x, float) for x in (start, stop, step))
    count = max(-((start - stop) // step) if whole else math.ceil((stop - start) / step), 0)
    if not count and (stop - start) * step > 0:
        count = 1
    steps = positions(session, (count,))
    # As in NumPy, the first two elements are rounded to the dtype, and their difference repeats.
    if element.kind in "biu":
        first, difference = int(start), int(start + step) - int(start)
        return cast(steps * _wrapped(difference) + _wrapped(first), element)
    working = np.promote_types(element, "f4")
    with np.errstate(all="ignore"):
        first, second = np.array([start, start + step], float).astype(element).astype(working)
        difference = second - first if count > 1 else working.type(0)
    return as_dtype(cast(steps, working) * difference + first, element)


def _wrapped(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Session | None = None,
) -> Any:
    (count,) = shape_of(num)
    session = session_among([start, stop]) if device is None else session_of(device)
    ends = [x if is_scalar(x) else asarray(x, device=session) for x in (start, stop)]
    working = promoted(*ends, 1.0)
    first, last = (working.type(x) if is_scalar(x) else as_dtype(x, working) for x in ends)
    parts = count - 1 if endpoint else count
    with np.errstate(all="ignore"):
        span = last - first
        step = span / working.type(max(parts, 1))
    places = positions(session, (count,) + (1,) * np.ndim(span))
    result = cast(places, working) * step + first
    if endpoint and count > 1:
        result = apply("where", places == parts, last, result)
    if dtype is not None:
        result = as_dtype(apply("floor", result) if np.dtype(dtype).kind in "iu" else result, dtype)
    result = moveaxis(result, 0, axis_of(axis, result.ndim)) if axis else result
    return (result, step if parts > 0 else math.nan) if retstep else result


def _raised(base: Any, powers: Array) -> Any:
    if powers.dtype.char in "dD" and not has_float64(powers.session):
        return upload(powers.session, np.power(on_host(base), powers.get()))
    return apply("power", base, powers)


def logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    if np.ndim(base):
        raise unsupported("logspace with an array for base")
    powers = linspace(start, stop, num, endpoint, axis=axis)
    result = _raised(base, powers)
    return result if dtype is None else as_dtype(result, dtype)


def geomspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, dtype: Any = None
) -> Array:
    if any(np.ndim(x) or np.iscomplexobj(x) for x in (start, stop)):
        raise unsupported("geomspace with complex or several ends")
    session, start, stop = session_among([start, stop]), float(start), float(stop)
    if not start * stop > 0:
        raise InvalidError(f"a geometric sequence cannot run from {start} to {stop}")
    powers = linspace(math.log10(abs(start)), math.log10(abs(stop)), num, endpoint, device=session)
    places = positions(session, powers.shape)
    result = apply(
        "where", places == powers.size - endpoint, stop, _raised(10.0, powers) * np.sign(start)
    )
    return as_dtype(apply("where", places == 0, start, result), dtype or FLOAT64)


def _open_grid(vectors: list[Array], axes: list[int]) -> list[Array]:
    """Each vector along its own axis."""
    return [
        reshaped(vector, tuple(vector.size if i == axis else 1 for i in range(len(axes))))
        for vector, axis in zip(vectors, axes, strict=True)
    ]


def _closed(grid: list[Array]) -> list[Array]:
    shape = np.broadcast_shapes(*(vector.shape for vector in grid))
    return [broadcast(vector, shape) for vector in grid]


def meshgrid(
    *xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Array, ...]:
    if indexing not in ("xy", "ij"):
        raise InvalidError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(xi)))
    if indexing == "xy" and len(xi) > 1:
        axes[:2] = 1, 0
    grid = _open_grid([flat(x) for x in operands(*xi)], axes)
    grid = grid if sparse else _closed(grid)
    return tuple(map(copied, grid) if copy else grid)


def ix_(*args: Any) -> tuple[Array, ...]:
    vectors = operands(*args)
    if any(vector.ndim != 1 for vector in vectors):
        raise InvalidError("ix_ takes vectors")
    vectors = [x.nonzero()[0] if x.dtype == BOOL or not x.size else x for x in vectors]
    return tuple(_open_grid(vectors, list(range(len(args)))))


def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    vectors = [arange(length, dtype=dtype) for length in shape_of(dimensions)]
    grid = meshgrid(*vectors, copy=False, sparse=sparse, indexing="ij")
    return grid if sparse else upload(None, grid, dtype)


def fromfunction(
    function: Callable[..., Any], shape: Any, *, dtype: Any = float, **named: Any
) -> Any:
    vectors = [arange(length, dtype=dtype) for length in shape_of(shape)]
    return function(*meshgrid(*vectors, indexing="ij"), **named)


def range_of(part: slice) -> Array:
    """An imaginary step is a number of points, with the end among them."""
    start = 0 if part.start is None else part.start
    if isinstance(part.step, complex):
        return asarray(linspace(start, part.stop, int(abs(part.step))))
    return arange(start, part.stop, part.step)


class _Grid:
    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return range_of(key)
        vectors = [range_of(part) for part in key]
        vectors = [as_dtype(vector, promoted(*vectors)) for vector in vectors]
        grid = meshgrid(*vectors, copy=False, sparse=self._sparse, indexing="ij")
        return grid if self._sparse else upload(None, grid)


mgrid = _Grid(sparse=False)
ogrid = _Grid(sparse=True)
