"""Arrays that are put together from others, or from one array's elements in another order."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import _primitives as primitives
from .._arrays import Array
from .._dtypes import native, to_host
from .._errors import InvalidError
from .._indexing import Selection, counting, merged, reshaped
from .._primitives import apply, assign, broadcast, positions, take
from ._base import (
    INT64,
    WHOLE,
    along,
    as_dtype,
    axis_of,
    beside,
    check_cast,
    copied,
    deliver,
    flat,
    integers,
    is_scalar,
    on_host,
    operand,
    operands,
    promoted,
    shape_of,
    unsupported,
    with_length,
)
from ._creation import array, full
from ._ranges import range_of
from ._shapes import atleast_1d, atleast_2d, atleast_3d, moveaxis

__all__ = [
    "append", "apply_along_axis", "block", "c_", "column_stack", "concat", "concatenate", "delete",
    "dstack", "hstack", "insert", "pad", "r_", "repeat", "resize", "roll", "stack", "tile",
    "vstack",
]  # fmt: skip


def _room_for(parts: list[Array], shape: tuple[int, ...], dtype: Any, casting: str) -> Array:
    dtypes = {part.dtype for part in parts}
    element = native(np.result_type(*dtypes) if dtype is None else dtype)
    for given in dtypes:
        check_cast(given, element, casting)
    return primitives.unwritten(parts[0].session, shape, element)


def concatenate(
    arrays: Iterable[Any],
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: Any = None,
    casting: str = "same_kind",
) -> Any:
    given = list(arrays)
    if not given:
        raise InvalidError("there must be at least one array to join")
    parts = operands(*given)
    if axis is None:
        parts, axis = [flat(part) for part in parts], 0
    axis = axis_of(axis, parts[0].ndim)
    if len({(part.ndim, with_length(part.shape, axis, 0)) for part in parts}) > 1:
        shapes = [part.shape for part in parts]
        raise InvalidError(f"the shapes {shapes} differ along another axis than {axis}")
    shape = with_length(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    result, start = _room_for(parts, shape, dtype, casting), 0
    for part in parts:
        result[(WHOLE,) * axis + (slice(start, start := start + part.shape[axis]),)] = part
    return deliver(result, out, casting)


concat = concatenate


def stack(
    arrays: Iterable[Any],
    axis: int = 0,
    out: Any = None,
    *,
    dtype: Any = None,
    casting: str = "same_kind",
) -> Any:
    parts = operands(*arrays)
    if len({part.shape for part in parts}) != 1:
        raise InvalidError(f"cannot stack the shapes {[part.shape for part in parts]}")
    lengths, axis = parts[0].shape, axis_of(axis, parts[0].ndim + 1)
    result = _room_for(parts, (*lengths[:axis], len(parts), *lengths[axis:]), dtype, casting)
    for i, part in enumerate(parts):
        result[(WHOLE,) * axis + (i,)] = part
    return deliver(result, out, casting)


def vstack(tup: Iterable[Any], **options: Any) -> Any:
    return concatenate(map(atleast_2d, operands(*tup)), 0, **options)


def hstack(tup: Iterable[Any], **options: Any) -> Any:
    parts = [atleast_1d(part) for part in operands(*tup)]
    return concatenate(parts, 1 if parts and parts[0].ndim > 1 else 0, **options)


def dstack(tup: Iterable[Any]) -> Any:
    return concatenate(map(atleast_3d, operands(*tup)), 2)


def column_stack(tup: Iterable[Any]) -> Any:
    return concatenate([flat(a)[:, None] if a.ndim < 2 else a for a in operands(*tup)], 1)


def block(arrays: Any) -> Any:
    def depth_of(nested: Any) -> int:
        return 1 + depth_of(nested[0]) if isinstance(nested, list) else 0

    def leaves(nested: Any) -> list[Any]:
        return (
            [x for item in nested for x in leaves(item)] if isinstance(nested, list) else [nested]
        )

    def joined(nested: Any, depth: int) -> Any:
        if isinstance(nested, list) != (depth > 0):
            raise InvalidError("the lists of blocks differ in depth")
        if not depth:
            return array(next(parts), ndmin=ndim)
        return concatenate([joined(item, depth - 1) for item in nested], -depth)

    blocks = operands(*leaves(arrays))
    ndim, parts = max(depth_of(arrays), *(a.ndim for a in blocks)), iter(blocks)
    return joined(arrays, depth_of(arrays))


class _Joiner:
    """np.r_ and np.c_, for arrays, numbers and ranges."""

    def __init__(self, join: Any) -> None:
        self._join = join

    def __getitem__(self, key: Any) -> Any:
        given = key if isinstance(key, tuple) else (key,)
        if any(isinstance(x, str) for x in given):
            raise unsupported("r_ or c_ with a string")
        given = tuple(range_of(x) if isinstance(x, slice) else x for x in given)
        parts = operands(*given)
        common = promoted(*(x if is_scalar(x) else a for x, a in zip(given, parts, strict=True)))
        return self._join([atleast_1d(as_dtype(part, common)) for part in parts])


r_ = _Joiner(concatenate)
c_ = _Joiner(column_stack)


def apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **named: Any) -> Array:
    a = operand(arr)
    axis = axis_of(axis, a.ndim)
    lines = moveaxis(a, axis, -1)
    found = stack([func1d(lines[at], *args, **named) for at in np.ndindex(lines.shape[:-1])])
    result, own = reshaped(found, lines.shape[:-1] + found.shape[1:]), found.ndim - 1
    return moveaxis(result, tuple(range(-own, 0)), tuple(range(axis, axis + own)))


def append(arr: Any, values: Any, axis: int | None = None) -> Any:
    return concatenate([arr, values], axis)


def _axis_or_flat(a: Any, axis: int | None) -> tuple[Array, int]:
    x = operand(a)
    return (flat(x), 0) if axis is None else (x, axis_of(axis, x.ndim))


def delete(arr: Any, obj: Any, axis: int | None = None) -> Array:
    a, axis = _axis_or_flat(arr, axis)
    kept = np.ones(a.shape[axis], bool)
    if isinstance(key := on_host(obj), bool | np.bool_):
        raise InvalidError("a mask for delete must be a vector")
    kept[key] = False
    return along(a, axis, kept)


def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Array:
    a, axis = _axis_or_flat(arr, axis)
    length, added = a.shape[axis], as_dtype(beside(a, values), a.dtype)
    places = np.arange(length)[obj] if isinstance(obj, slice) else np.asarray(on_host(obj))
    if places.dtype == bool or not places.size:
        places = np.flatnonzero(places)
    count = places.size
    if count == 1:
        added = array(added, copy=None, ndmin=a.ndim)
        added = added if places.ndim else moveaxis(added, 0, axis)
        count = added.shape[axis]
    order = np.insert(np.arange(length), places.reshape(-1), np.arange(length, length + count))
    both = concatenate([a, broadcast(added, with_length(a.shape, axis, count))], axis)
    return along(both, axis, order)


def _rearranged(a: Array, indices: dict[int, Array]) -> Array:
    """Along each axis that has an index, the elements at it. One kernel does all the axes."""
    if not indices:
        return copied(a)
    first, last = min(indices), max(indices)
    if first == last:
        return take(a, indices[first], first, "clip")
    spanned = [
        indices[axis] if axis in indices else counting(a, axis, a.shape[axis])
        for axis in range(first, last + 1)
    ]
    target, index = merged(a, first, spanned)
    return take(target[(WHOLE,) * first + (None,) * (last - first)], index, last, "clip")


def roll(a: Any, shift: Any, axis: Any = None) -> Array:
    x = a if isinstance(a, Array) else operand(a)
    if axis is None:
        return reshaped(roll(flat(x), shift, 0), x.shape)
    if type(shift) is int and type(axis) is int and x.size:
        axis = axis_of(axis, x.ndim)
        length = x.shape[axis]
        return take(x, counting(x, axis, length) - shift % length, axis, "wrap")
    totals: dict[int, int] = {}
    for amount, along_axis in np.broadcast(integers(shift), integers(axis)):
        at = axis_of(along_axis, x.ndim)
        totals[at] = totals.get(at, 0) + int(amount)
    indices = {}
    for at, amount in totals.items() if x.size else ():
        length = x.shape[at]
        index = counting(x, at, length) - amount % length
        indices[at] = apply("where", index < 0, index + length, index)
    return _rearranged(x, indices)


def tile(A: Any, reps: Any) -> Array:
    counts = shape_of(reps)
    a = array(A, copy=None, ndmin=len(counts))
    counts = (1,) * (a.ndim - len(counts)) + counts
    shape = tuple(count * length for count, length in zip(counts, a.shape, strict=True))
    if 0 in shape:
        return primitives.empty(a.session, shape, a.dtype)
    repeated = [i for i, count in enumerate(counts) if count > 1 and a.shape[i] > 1]
    if repeated:
        a = _rearranged(a, {i: counting(a, i, shape[i]) % a.shape[i] for i in repeated})
    return a if repeated and a.shape == shape else copied(broadcast(a, shape))


def resize(a: Any, new_shape: Any) -> Array:
    x, shape = flat(operand(a)), shape_of(new_shape)
    if not x.size:
        return full(shape, 0, x.dtype, device=x.session)
    return Selection(x, 0, positions(x.session, shape), "wrap").read()


def repeat(a: Any, repeats: Any, axis: int | None = None) -> Array:
    x, axis = _axis_or_flat(a, axis)
    length = x.shape[axis]
    if np.size(repeats) == 1:
        (count,) = shape_of(np.ravel(on_host(repeats)))
        return take(x, counting(x, axis, length * count) // max(count, 1), axis, "clip")
    counts = beside(x, repeats)
    if counts.shape != (length,) or (length and counts.dtype.kind not in "biu"):
        raise InvalidError(f"repeats must be one integer or {length}, not the shape {counts.shape}")
    ends = primitives.run("cumsum", counts, dtype=INT64)
    total = apply("where", counts.min() < 0, -1, ends[-1]).item() if length else 0
    if total < 0:
        raise InvalidError("repeats must not be negative")
    sources = primitives.run("searchsorted", ends, positions(x.session, (total,)), side="right")
    return Selection(x, axis, sources, "clip").read()


def _padding_index(index: Array, length: int, reach: int, mode: str) -> Array:
    """Brings places up to `reach` beyond the ends back inside."""
    if mode == "edge" or length == 1:
        return apply("clip", index, 0, length - 1)
    period = {"wrap": length, "reflect": 2 * length - 2, "symmetric": 2 * length}[mode]
    # A device divides 64-bit integers slowly.
    index = index % period if reach >= length else apply("where", index < 0, index + period, index)
    if mode == "wrap":
        return apply("where", index < length, index, index - length)
    return apply("minimum", index, period - (mode == "symmetric") - index)


def _pairs(values: Any, ndim: int) -> list[list[Any]]:
    """One for before and one for behind, along each axis."""
    if is_scalar(values):
        return [[values, values]] * ndim
    return np.broadcast_to(on_host(values), (ndim, 2)).tolist()  # type: ignore[no-any-return]


def pad(
    array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0, **others: Any
) -> Array:
    a = operand(array)
    if others.pop("reflect_type", "even") != "even" or others:
        raise unsupported(f"pad with {', '.join(others) or 'reflect_type'}")
    if mode not in ("constant", "empty", "edge", "wrap", "reflect", "symmetric"):
        raise unsupported(f"pad with mode={mode!r}")
    widths = [shape_of(pair) for pair in _pairs(pad_width, a.ndim)]
    shape = tuple(n + sum(pair) for n, pair in zip(a.shape, widths, strict=True))
    if mode in ("constant", "empty"):
        return _framed(a, shape, widths, constant_values)
    padded = [axis for axis in range(a.ndim) if any(widths[axis])]
    if any(not a.shape[axis] for axis in padded):
        raise InvalidError(f"cannot extend an empty axis with mode={mode!r}")
    indices = {
        i: _padding_index(counting(a, i, shape[i]) - widths[i][0], a.shape[i], max(widths[i]), mode)
        for i in padded
    }
    return _rearranged(a, indices)


def _framed(a: Array, shape: tuple[int, ...], widths: list[tuple[int, ...]], values: Any) -> Array:
    inside = [slice(w[0], w[0] + length) for w, length in zip(widths, a.shape, strict=True)]
    uniform = not np.ndim(values)
    result = full(shape, values if uniform else 0, a.dtype, device=a.session)
    assign(result[(*inside, ...)], a)
    for axis, (before, behind) in enumerate([] if uniform else _pairs(values, a.ndim)):
        assign(along(result, axis, slice(inside[axis].start)), to_host(before, a.dtype)[()])
        assign(along(result, axis, slice(inside[axis].stop, None)), to_host(behind, a.dtype)[()])
    return result
