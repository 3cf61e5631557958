"""Picks and replaces elements by indices and conditions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _primitives as primitives
from .._arrays import Array
from .._errors import ArgumentError, IndexError, InvalidError
from .._indexing import Selection, checked, coordinates, counting, reshaped, true_places
from .._primitives import apply, assign
from ._base import (
    BOOL,
    INT64,
    as_dtype,
    axis_of,
    beside,
    check_cast,
    deliver,
    flat,
    is_scalar,
    operand,
    operands,
    promoted,
    session_among,
    shape_of,
    upload,
    weak_operands,
)
from ._creation import zeros
from ._joining import resize, stack
from ._shapes import _diagonal, broadcast_arrays, diagonal

__all__ = [
    "argwhere", "choose", "compress", "copyto", "diag", "diagflat", "extract", "fill_diagonal",
    "flatnonzero", "nonzero", "piecewise", "place", "put", "put_along_axis", "putmask",
    "ravel_multi_index", "select", "take", "take_along_axis", "trim_zeros", "unravel_index",
    "where",
]  # fmt: skip


def where(condition: Any, x: Any = None, y: Any = None, /) -> Any:
    if x is None or y is None:
        if x is not y:
            raise InvalidError("give both of x and y, or neither")
        return nonzero(condition)
    if not isinstance(condition, Array):
        condition = upload(session_among([x, y]), condition, BOOL)
    return apply("where", condition, x, y)


def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise InvalidError("select needs as many choices as conditions, and at least one")
    values = weak_operands(*condlist, *choicelist, default)
    conditions, choices = values[: len(condlist)], values[len(condlist) :]
    common, last = promoted(*choices), choices.pop()
    result = common.type(last) if is_scalar(last) else as_dtype(last, common)
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = where(condition, choice, result)
    return result


def piecewise(x: Any, condlist: Any, funclist: Sequence[Any], *args: Any, **named: Any) -> Array:
    a = operand(x)
    conditions = as_dtype(beside(a, condlist), BOOL)
    masks = list(conditions) if conditions.ndim > a.ndim else [conditions]
    if len(funclist) == len(masks) + 1:
        masks.append(~stack(masks).any(0))
    result = zeros(a.shape, a.dtype, device=a.session)
    for mask, piece in zip(masks, funclist, strict=True):
        result[mask] = piece(a[mask], *args, **named) if callable(piece) else piece
    return result


def trim_zeros(filt: Any, trim: str = "fb") -> Array:
    a = operand(filt)
    (places,) = nonzero(a)
    if not places.size:
        return a[:0]
    first, last = places[0].item(), places[-1].item()
    return a[first if "f" in trim.lower() else 0 : last + 1 if "b" in trim.lower() else None]


def flatnonzero(a: Any) -> Array:
    return true_places(as_dtype(operand(a), BOOL))


def nonzero(a: Any) -> tuple[Array, ...]:
    x = operand(a)
    if not x.ndim:
        raise InvalidError("nonzero needs at least one dimension")
    return tuple(coordinates(flatnonzero(x), x.shape))


def argwhere(a: Any) -> Any:
    x = operand(a)
    return stack(nonzero(x), 1) if x.ndim else flatnonzero(x)[:, None][:, :0]


def _index(a: Array, indices: Any, axis: int, mode: Any) -> tuple[Array, Any]:
    """Indices on the device, and the mode that they still need there."""
    if mode not in ("raise", "wrap", "clip"):
        raise InvalidError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    index = indices if isinstance(indices, Array) else np.asarray(indices)
    if index.size and index.dtype.kind not in "biu":
        raise ArgumentError(f"indices must be integers, not {index.dtype}")
    if isinstance(index, np.ndarray) and mode == "raise":
        index, mode = checked(index, a.shape[axis], axis), "clip"
    found = beside(a, index)
    return found if found.dtype.kind in "iu" else as_dtype(found, INT64), mode


def take(
    a: Any, indices: Any, axis: int | None = None, out: Any = None, mode: Any = "raise"
) -> Any:
    x = a if isinstance(a, Array) else upload(session_among([indices]), a)
    if axis is None or not x.ndim:
        x, axis = flat(x), axis or 0
    axis = axis_of(axis, x.ndim)
    return deliver(Selection(x, axis, *_index(x, indices, axis, mode)).read(), out)


def _check_along(a: Array, index: Array, axis: int) -> None:
    if a.ndim != index.ndim:
        raise InvalidError(f"the indices need {a.ndim} dimensions, and have {index.ndim}")
    if index.size and not a.shape[axis]:
        raise IndexError("an index is out of bounds for an axis with size 0")


def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Array:
    a = arr if isinstance(arr, Array) else upload(session_among([indices]), arr)
    a, axis = (flat(a), 0) if axis is None else (a, axis_of(axis, a.ndim))
    index, mode = _index(a, indices, axis, "raise")
    _check_along(a, index, axis)
    return primitives.take(a, index, axis, mode)


def _target(a: Any) -> Array:
    if not isinstance(a, Array):
        raise ArgumentError("only a device array can be written by device indices or values")
    return a


def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    a = _target(arr)
    if axis is None:
        put(a, indices, primitives.broadcast(beside(a, values), np.shape(indices)))
        return
    axis = axis_of(axis, a.ndim)
    index, mode = _index(a, indices, axis, "raise")
    _check_along(a, index, axis)
    is_broadcast = any(own > n for own, n in zip(index.shape, a.shape, strict=True))
    if index.shape[axis] == 1 and not is_broadcast:  # so no element is written twice
        primitives.put(a, index, as_dtype(beside(a, values), a.dtype), axis, mode, "assign")
    else:
        a[tuple(index if i == axis else counting(a, i, n) for i, n in enumerate(a.shape))] = values


def put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    target = _target(a)
    vector = primitives.reshape(target, (target.size,))
    changed = flat(target) if vector is None else vector
    index, mode = _index(changed, ind, 0, mode)
    values = flat(beside(target, v))
    if not values.size:
        return
    if values.size not in (1, index.size):
        values = resize(values, index.size)
    Selection(changed, 0, flat(index), mode).write(values)
    if vector is None:
        assign(target, reshaped(changed, target.shape))


def copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    if isinstance(dst, np.ndarray):
        np.copyto(dst, np.asarray(src), casting, np.asarray(where))  # type: ignore[arg-type]
        return
    target = _target(dst)
    source = src if is_scalar(src) else beside(target, src)
    is_weak = not hasattr(source, "dtype")
    check_cast(promoted(target, source) if is_weak else source.dtype, target.dtype, casting)
    if where is not True:
        source = apply("where", where, as_dtype(beside(target, source), target.dtype), target)
    assign(target, source)


def putmask(a: Any, mask: Any, values: Any) -> None:
    target = _target(a)
    given = beside(target, values)
    given = reshaped(given, ()) if given.size == 1 else resize(given, target.shape)
    copyto(target, given, "unsafe", beside(target, mask).reshape(target.shape))


def place(arr: Any, mask: Any, vals: Any) -> None:
    target = _target(arr)
    if not np.size(vals) and np.any(mask):
        raise InvalidError("there are no values to place")
    put(target, flatnonzero(beside(target, mask).reshape(target.shape)), vals, "clip")


def compress(condition: Any, a: Any, axis: int | None = None, out: Any = None) -> Any:
    mask, x = operands(condition, a)
    if mask.ndim != 1:
        raise InvalidError(f"the condition must be a vector, not of shape {mask.shape}")
    return take(x, flatnonzero(mask), axis, out)


def extract(condition: Any, arr: Any) -> Any:
    mask, a = operands(condition, arr)
    return compress(flat(mask), a)


def choose(a: Any, choices: Any, out: Any = None, mode: Any = "raise") -> Any:
    choices = list(choices)
    index, *options = operands(a, *choices)
    common = promoted(*(x if is_scalar(x) else y for x, y in zip(choices, options, strict=True)))
    index, *options = broadcast_arrays(index, *(as_dtype(x, common) for x in options))
    stacked = stack(options)
    index, mode = _index(stacked, index, 0, mode)
    if mode == "raise":
        index = apply("where", index < 0, len(options), index)
    return deliver(primitives.take(stacked, index[None], 0, mode)[0], out)


def diag(v: Any, k: int = 0) -> Array:
    a = operand(v)
    if a.ndim == 2:
        return diagonal(a, k)
    if a.ndim != 1:
        raise InvalidError(f"diag takes a vector or a matrix, not the shape {a.shape}")
    result = zeros((a.size + abs(k),) * 2, a.dtype, device=a.session)
    assign(_diagonal(result, k, 0, 1, writeable=True), a)
    return result


def diagflat(v: Any, k: int = 0) -> Array:
    return diag(flat(operand(v)), k)


def fill_diagonal(a: Any, val: Any) -> None:
    target = _target(a)
    if target.ndim < 2 or (target.ndim > 2 and len(set(target.shape)) > 1):
        raise InvalidError(f"the shape {target.shape} has no diagonal")
    while target.ndim > 1:
        target = _diagonal(target, 0, 0, 1, writeable=True)
    assign(target, val if is_scalar(val) else resize(beside(target, val), target.shape))


def _inside(index: Array, length: int) -> Array:
    """The index, which fails when it is read if it is not from 0 up to `length`."""
    outside = as_dtype((index < 0) | (index >= length), INT64)
    zero = primitives.constant(index.session, (1,), 0, INT64)
    return as_dtype(index, INT64) + Selection(zero, 0, outside, "raise").read()


def unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[Any, ...]:
    lengths = shape_of(shape)
    if is_scalar(indices):
        return np.unravel_index(indices, lengths, order)  # type: ignore[call-overload,no-any-return]
    step = -1 if order == "F" else 1
    index = _inside(operand(indices), math.prod(lengths))
    return tuple(coordinates(index, lengths[::step])[::step])


def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C") -> Any:
    bring_inside: dict[str, Any] = {
        "raise": _inside,
        "wrap": lambda i, n: i % n,
        "clip": lambda i, n: i.clip(0, n - 1),
    }
    pairs = list(zip(operands(*multi_index), shape_of(dims), strict=True))
    total: Any = 0
    for index, length in pairs[:: -1 if order == "F" else 1]:
        total = total * length + bring_inside[mode](as_dtype(index, INT64), length)
    return total
