"""New arrays. Most are deferred, and cost no memory where they fuse with what uses them.

Arrays are made row-major, unless `order` is "F".
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _primitives as primitives
from .._arrays import Array, layout
from .._dtypes import native, to_host
from .._errors import InvalidError
from .._indexing import reshaped
from .._primitives import apply, broadcast, cast, constant, positions
from .._session import Session
from ._base import (
    BOOL,
    FLOAT64,
    as_dtype,
    axis_of,
    copied,
    flat,
    has_float64,
    in_order,
    is_scalar,
    on_host,
    operand,
    operands,
    promoted,
    session_among,
    session_of,
    shape_of,
    unsupported,
    upload,
)
from ._shapes import broadcast_to, moveaxis

__all__ = [
    "arange", "array", "asanyarray", "asarray", "ascontiguousarray", "asfortranarray", "copy",
    "diag_indices", "diag_indices_from", "empty", "empty_like", "eye", "from_dlpack",
    "fromfunction", "full", "full_like", "geomspace", "identity", "indices", "ix_", "linspace",
    "logspace", "meshgrid", "mgrid", "ogrid", "ones", "ones_like", "tri", "tril", "tril_indices",
    "tril_indices_from", "triu", "triu_indices", "triu_indices_from", "vander", "zeros",
    "zeros_like",
]  # fmt: skip


def asarray(
    a: Any,
    dtype: Any = None,
    order: str | None = None,
    *,
    device: Session | None = None,
    copy: bool | None = None,
) -> Array:
    if not isinstance(a, Array) or (device is not None and device is not a.session):
        if copy is False:
            raise InvalidError("the data is not on this device, so it must be copied")
        return in_order(upload(None if device is None else session_of(device), a, dtype), order)
    if dtype is not None and a.dtype != dtype:
        if copy is False:
            raise InvalidError(f"{a.dtype} cannot become {np.dtype(dtype)} without a copy")
        a = cast(a, native(dtype))
    elif copy or (order == "C" and not a.flags.c_contiguous):
        a = cast(a, a.dtype)
    return in_order(a, order) if type(a) is Array else a[...]


def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str | None = None,
    subok: bool = False,
    ndmin: int = 0,
    device: Session | None = None,
) -> Array:
    a = asarray(object, dtype, order, device=device, copy=copy)
    return a[(None,) * (ndmin - a.ndim)] if ndmin > a.ndim else a


def ascontiguousarray(a: Any, dtype: Any = None, *, device: Session | None = None) -> Array:
    return array(a, dtype, copy=None, order="C", ndmin=1, device=device)


def asfortranarray(a: Any, dtype: Any = None) -> Array:
    return array(a, dtype, copy=None, order="F", ndmin=1)


asanyarray = asarray


def copy(a: Any, order: str = "K", subok: bool = False) -> Array:
    return in_order(copied(operand(a)), order)


def from_dlpack(x: Any, /, *, device: Session | None = None, copy: bool | None = None) -> Array:
    """Takes a device array, or any array in host memory."""
    if isinstance(x, Array):
        return asarray(x, device=device, copy=copy)
    if copy is False:
        raise BufferError("the data is not on this device, so it must be copied")
    return asarray(np.from_dlpack(x), device=device)


def _filled(session: Session, shape: Any, value: Any, dtype: Any) -> Array:
    lengths, element = shape_of(shape), FLOAT64 if dtype is None else native(dtype)
    if element.kind in "biufc":
        result = constant(session, lengths, value, element)
        return result if lengths else result[...]
    result = session.zeros(lengths, element)
    if not isinstance(value, int) or value:
        result.fill(to_host(value, layout(lengths, element)[1]))
    return result


def zeros(
    shape: Any, dtype: Any = None, order: str = "C", *, device: Session | None = None
) -> Array:
    return in_order(_filled(session_of(device), shape, 0, dtype), order)


def ones(
    shape: Any, dtype: Any = None, order: str = "C", *, device: Session | None = None
) -> Array:
    return in_order(_filled(session_of(device), shape, 1, dtype), order)


def empty(
    shape: Any, dtype: Any = None, order: str = "C", *, device: Session | None = None
) -> Array:
    lengths, element = layout(shape_of(shape), FLOAT64 if dtype is None else dtype)
    return in_order(primitives.empty(session_of(device), lengths, element), order)


def full(
    shape: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "C",
    *,
    device: Session | None = None,
) -> Array:
    if isinstance(fill_value, Array) or np.ndim(fill_value):
        return copy(broadcast_to(asarray(fill_value, dtype, device=device), shape), order)
    value = to_host(fill_value, dtype)
    return in_order(_filled(session_of(device), shape, value[()], value.dtype), order)


def _like(a: Any, dtype: Any, shape: Any, device: Session | None) -> tuple[Any, Any, Session]:
    model = a if isinstance(a, Array) else np.asarray(a)
    return (
        model.shape if shape is None else shape,
        model.dtype if dtype is None else dtype,
        session_among([a]) if device is None else session_of(device),
    )


def _maker_like(make: Callable[..., Array]) -> Callable[..., Array]:
    def like(
        a: Any,
        dtype: Any = None,
        order: str = "K",
        subok: bool = True,
        shape: Any = None,
        *,
        device: Session | None = None,
    ) -> Array:
        shape, dtype, device = _like(a, dtype, shape, device)
        return make(shape, dtype, order, device=device)

    like.__name__ = like.__qualname__ = f"{make.__name__}_like"
    return like


zeros_like = _maker_like(zeros)
ones_like = _maker_like(ones)
empty_like = _maker_like(empty)


def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Session | None = None,
) -> Array:
    shape, dtype, device = _like(a, dtype, shape, device)
    return full(shape, fill_value, dtype, order, device=device)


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


def _diagonals(session: Session, rows: Any, columns: Any) -> Array:
    """The diagonal on which each element of a matrix lies, with 0 for the main one."""
    rows, columns = shape_of((rows, rows if columns is None else columns))
    return positions(session, (1, columns)) - positions(session, (rows, 1))


def eye(
    N: Any,
    M: Any = None,
    k: int = 0,
    dtype: Any = None,
    order: str = "C",
    *,
    device: Session | None = None,
) -> Array:
    is_one = _diagonals(session_of(device), N, M) == operator.index(k)
    return in_order(cast(is_one, native(dtype)), order)


def identity(n: Any, dtype: Any = None, *, device: Session | None = None) -> Array:
    return eye(n, dtype=dtype, device=device)


def tri(
    N: Any, M: Any = None, k: int = 0, dtype: Any = None, *, device: Session | None = None
) -> Array:
    return cast(_diagonals(session_of(device), N, M) <= operator.index(k), native(dtype))


def _triangle(m: Any, comparison: str, k: int) -> Array:
    a = operand(m)
    if not a.ndim:
        raise InvalidError("a triangle needs at least one dimension")
    offsets = _diagonals(a.session, a.shape[-2:][0], a.shape[-1])
    return apply("where", apply(comparison, offsets, operator.index(k)), a, a.dtype.type(0))


def tril(m: Any, k: int = 0) -> Array:
    return _triangle(m, "less_equal", k)


def triu(m: Any, k: int = 0) -> Array:
    return _triangle(m, "greater_equal", k)


def tril_indices(n: int, k: int = 0, m: int | None = None) -> Any:
    return tri(n, m, k, BOOL).nonzero()


def triu_indices(n: int, k: int = 0, m: int | None = None) -> Any:
    return (~tri(n, m, k - 1, BOOL)).nonzero()


def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    return (arange(n),) * ndim


def tril_indices_from(arr: Any, k: int = 0) -> Any:
    return tril(ones_like(arr, BOOL), k).nonzero()


def triu_indices_from(arr: Any, k: int = 0) -> Any:
    return triu(ones_like(arr, BOOL), k).nonzero()


def diag_indices_from(arr: Any) -> tuple[Array, ...]:
    if arr.ndim < 2 or len(set(arr.shape)) > 1:
        raise InvalidError(f"the shape {arr.shape} has no diagonal")
    return (arange(len(arr), device=session_among([arr])),) * int(arr.ndim)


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


def _range_of(part: slice) -> Array:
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
            return _range_of(key)
        vectors = [_range_of(part) for part in key]
        vectors = [as_dtype(vector, promoted(*vectors)) for vector in vectors]
        grid = meshgrid(*vectors, copy=False, sparse=self._sparse, indexing="ij")
        return grid if self._sparse else upload(None, grid)


mgrid = _Grid(sparse=False)
ogrid = _Grid(sparse=True)


def vander(x: Any, N: int | None = None, increasing: bool = False) -> Array:
    a = operand(x)
    if a.ndim != 1:
        raise InvalidError(f"vander takes a vector, got the shape {a.shape}")
    powers = arange(a.size if N is None else N, device=a.session)
    return a[:, None] ** (powers if increasing else powers.size - 1 - powers)
