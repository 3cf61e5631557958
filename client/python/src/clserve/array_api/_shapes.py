"""Functions that give views: another shape, another order of axes, or a part."""

import itertools
import math
import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import _primitives as primitives
from .._arrays import Array
from .._errors import InvalidError, UnsupportedError
from .._indexing import reshaped
from ._base import (
    WHOLE,
    Axes,
    along,
    axes_of,
    axis_of,
    copied,
    integers,
    operand,
    operands,
    session_among,
    shape_of,
    upload,
)

__all__ = [
    "array_split", "as_strided", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays",
    "broadcast_shapes", "broadcast_to", "diagonal", "dsplit", "expand_dims", "flip", "fliplr",
    "flipud", "hsplit", "matrix_transpose", "may_share_memory", "moveaxis", "ndim", "permute_dims",
    "ravel", "reshape", "rollaxis", "rot90", "shape", "shares_memory", "size",
    "sliding_window_view", "split", "squeeze", "swapaxes", "transpose", "unstack", "vsplit",
]  # fmt: skip


def shape(a: Any) -> tuple[int, ...]:
    return a.shape if isinstance(a, Array) else np.shape(a)


def ndim(a: Any) -> int:
    return len(shape(a))


def size(a: Any, axis: Axes = None) -> int:
    lengths = shape(a)
    return math.prod(lengths[i] for i in axes_of(axis, len(lengths)))


def _addresses(a: Array) -> Any:
    """A NumPy array with the same layout, on memory that does not exist and must not be read."""
    layout = {"shape": a.shape, "strides": a.strides, "typestr": f"|V{a.itemsize}", "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=layout | {"data": (1 + a._offset, True)}))


def _overlap(test: Callable[..., bool], a: Any, b: Any) -> bool:
    if not isinstance(a, Array) or not isinstance(b, Array):
        return not isinstance(a, Array) and not isinstance(b, Array) and test(a, b)
    return a._storage is b._storage and test(_addresses(a), _addresses(b))


def may_share_memory(a: Any, b: Any, /) -> bool:
    return _overlap(np.may_share_memory, a, b)


def shares_memory(a: Any, b: Any, /) -> bool:
    return _overlap(np.shares_memory, a, b)


def _completed(lengths: tuple[int, ...], count: int) -> tuple[int, ...]:
    """Works out a length that is left open."""
    known = math.prod(lengths)
    if not lengths or min(lengths) >= 0:
        if known == count:
            return lengths
    elif known < 0 and lengths.count(-1) == 1 and min(lengths) == -1 and not count % known:
        at = lengths.index(-1)
        return (*lengths[:at], count // -known, *lengths[at + 1 :])
    raise InvalidError(f"cannot reshape array of size {count} into shape {lengths}")


def _is_column_major(a: Array, order: str | None) -> bool:
    if order not in ("C", "F", "A", "K", None):
        raise InvalidError(f"order must be 'C' or 'F', not {order!r}")
    if order in ("A", "K") and sum(length > 1 for length in a.shape) > 1:
        raise UnsupportedError(
            f"the order {order!r} follows an array's layout in memory, which on the device may "
            "not be NumPy's; pass 'C' or 'F'"
        )
    return order == "F"


def reshape(
    a: Any, shape: Any = None, order: str = "C", *, newshape: Any = None, copy: bool | None = None
) -> Array:
    x = a if isinstance(a, Array) else operand(a)
    lengths = _completed(integers(newshape if shape is None else shape), x.size)
    if order != "C" and _is_column_major(x, order):
        return reshape(x.T, lengths[::-1], copy=copy).T
    if copy is not False:
        return reshaped(copied(x) if copy else x, lengths)
    view = primitives.reshape(x, lengths)
    if view is None:
        raise InvalidError(f"this view cannot take the shape {lengths} without a copy")
    return view


def ravel(a: Any, order: str = "C") -> Array:
    x = operand(a)
    if order != "C" and _is_column_major(x, order):
        x = x.T
    vector = reshaped(x, (x.size,))
    return vector if vector.size < 2 or vector.strides[0] == x.itemsize else copied(vector)


def transpose(a: Any, axes: Any = None) -> Array:
    x = operand(a)
    order = tuple(range(x.ndim))[::-1] if axes is None else axes_of(axes, x.ndim)
    if len(order) != x.ndim:
        raise InvalidError(f"the axes {axes} must name each of {x.ndim} once")
    return primitives.transpose(x, order)


permute_dims = transpose


def swapaxes(a: Any, axis1: int, axis2: int) -> Array:
    x = operand(a)
    order, first, second = list(range(x.ndim)), axis_of(axis1, x.ndim), axis_of(axis2, x.ndim)
    order[first], order[second] = second, first
    return primitives.transpose(x, tuple(order))


def matrix_transpose(x: Any, /) -> Array:
    return swapaxes(x, -1, -2)


def moveaxis(a: Any, source: Any, destination: Any) -> Array:
    x = operand(a)
    sources, destinations = axes_of(source, x.ndim), axes_of(destination, x.ndim)
    if len(sources) != len(destinations):
        raise InvalidError("source and destination must name as many axes")
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(place, axis)
    return primitives.transpose(x, tuple(order))


def rollaxis(a: Any, axis: int, start: int = 0) -> Array:
    axis, start = axis_of(axis, ndim(a)), start + ndim(a) if start < 0 else start
    return moveaxis(a, axis, start - (axis < start))


def expand_dims(a: Any, axis: Any = 0) -> Array:
    x, added = operand(a), integers(axis)
    count = x.ndim + len(added)
    added = axes_of(added, count)
    return x[(*(None if i in added else WHOLE for i in range(count)), ...)]


def squeeze(a: Any, axis: Axes = None) -> Array:
    x = operand(a)
    ones = [i for i, length in enumerate(x.shape) if length == 1]
    dropped = ones if axis is None else axes_of(axis, x.ndim)
    if not set(dropped) <= set(ones):
        raise InvalidError(f"cannot squeeze the axis {axis} out of the shape {x.shape}")
    return reshaped(x, tuple(n for i, n in enumerate(x.shape) if i not in dropped))


def _at_least(arrays: tuple[Any, ...], *keys: Any) -> Any:
    """`keys` has the index that widens an array of each smaller number of dimensions."""
    found = tuple(a[keys[a.ndim]] if a.ndim < len(keys) else a for a in operands(*arrays))
    return found[0] if len(found) == 1 else found


def atleast_1d(*arys: Any) -> Any:
    return _at_least(arys, None)


def atleast_2d(*arys: Any) -> Any:
    return _at_least(arys, (None, None), None)


def atleast_3d(*arys: Any) -> Any:
    return _at_least(arys, (None, None, None), (None, WHOLE, None), (..., None))


def broadcast_shapes(*shapes: Any) -> tuple[int, ...]:
    return np.broadcast_shapes(*shapes)


def broadcast_to(array: Any, shape: Any, subok: bool = False) -> Array:
    a, lengths = operand(array), shape_of(shape)
    pairs = zip(reversed(a.shape), reversed(lengths), strict=False)
    if a.ndim > len(lengths) or any(own not in (1, length) for own, length in pairs):
        raise InvalidError(f"the shape {a.shape} does not broadcast to {lengths}")
    return primitives.broadcast(a, lengths)


def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Any, ...]:
    """A view of a NumPy array, or of Python's objects, stays on the host."""
    common, session = np.broadcast_shapes(*map(shape, args)), session_among(args)

    def widened(x: Any) -> Any:
        if isinstance(x, np.ndarray) or (
            not isinstance(x, Array) and np.asarray(x).dtype == object
        ):
            return np.broadcast_to(x, common)
        a = x if isinstance(x, Array) else upload(session, x)
        return a if a.shape == common else primitives.broadcast(a, common)

    return tuple(map(widened, args))


def flip(m: Any, axis: Axes = None) -> Array:
    a = operand(m)
    axes = axes_of(axis, a.ndim)
    return a[tuple(slice(None, None, -1 if i in axes else 1) for i in range(a.ndim))]


def flipud(m: Any) -> Array:
    return flip(m, 0)


def fliplr(m: Any) -> Array:
    return flip(m, 1)


def rot90(m: Any, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Array:
    a = operand(m)
    first, second = axes_of(axes, a.ndim)
    flipped = flip(a, [(), (second,), (first, second), (first,)][k % 4])
    return swapaxes(flipped, first, second) if k % 2 else flipped


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    return _diagonal(operand(a), offset, axis1, axis2, writeable=False)


def _diagonal(a: Array, offset: int, axis1: int, axis2: int, *, writeable: bool) -> Array:
    x = moveaxis(a, (axis1, axis2), (-2, -1))
    x = x[..., offset:] if offset >= 0 else x[..., -offset:, :]
    lengths, strides = (*x.shape[:-2], min(x.shape[-2:])), (*x.strides[:-2], sum(x.strides[-2:]))
    return primitives.view(x, lengths, strides, writeable=writeable and a.writeable)


def unstack(x: Any, /, *, axis: int = 0) -> tuple[Array, ...]:
    return tuple(moveaxis(x, axis, 0))


def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    a = operand(ary)
    axis = axis_of(axis, a.ndim)
    if ndim(indices_or_sections):
        ends = [0, *integers(indices_or_sections), a.shape[axis]]
    else:
        count = operator.index(indices_or_sections)
        if count < 1:
            raise InvalidError(f"cannot split into {count} sections")
        each, extra = divmod(a.shape[axis], count)
        ends = [i * each + min(i, extra) for i in range(count + 1)]
    return [along(a, axis, slice(*pair)) for pair in itertools.pairwise(ends)]


def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    parts = array_split(ary, indices_or_sections, axis)
    if not ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise InvalidError("the array does not split into sections of equal length")
    return parts


def vsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    return split(ary, indices_or_sections, 0)


def hsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    return split(ary, indices_or_sections, 1 if ndim(ary) > 1 else 0)


def dsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    return split(ary, indices_or_sections, 2)


def as_strided(
    x: Any, shape: Any = None, strides: Any = None, subok: bool = False, writeable: bool = True
) -> Array:
    """Unlike NumPy's, it refuses a view that leaves the storage."""
    a = operand(x)
    lengths = a.shape if shape is None else shape_of(shape)
    steps = a.strides if strides is None else integers(strides)
    return primitives.view(a, lengths, steps, writeable=writeable and a.writeable)


def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Array:
    a, window = operand(x), shape_of(window_shape)
    axes = range(a.ndim) if axis is None else [axis_of(i, a.ndim) for i in integers(axis)]
    if len(axes) != len(window):
        raise InvalidError(f"the window {window} must have a length for each of {len(axes)} axes")
    lengths = list(a.shape)
    for i, width in zip(axes, window, strict=True):
        if width > lengths[i]:
            raise InvalidError(f"the window {window} is larger than the shape {a.shape}")
        lengths[i] -= width - 1
    strides = (*a.strides, *(a.strides[i] for i in axes))
    return as_strided(a, (*lengths, *window), strides, writeable=writeable)
