"""Indexing with integer and boolean arrays, by NumPy's rules.

Slices and integers first make a view. The axes that arrays index are then merged into one, so that
any key ends in a single take or put.
"""

from __future__ import annotations

import math
import operator
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import clserve

from . import _arrays, _dtypes
from . import _primitives as primitives
from ._errors import IndexError, InvalidError

if TYPE_CHECKING:
    from ._arrays import Array

_WHOLE = slice(None)
_BOOL, _INT32, _INT64 = map(np.dtype, ("?", "i4", "i8"))


def reshaped(a: Array, shape: tuple[int, ...]) -> Array:
    """A view if there is one, else a copy."""
    found = primitives.reshape(a, shape)
    if found is None:
        found = primitives.reshape(primitives.cast(a, a.dtype), shape)
        assert found is not None
    return found


def as_dtype(a: Array, dtype: Any) -> Array:
    """`a` itself if it has that dtype."""
    return a if a.dtype == dtype else primitives.cast(a, dtype)


def _counter_for(size: int) -> _dtypes.DType:
    return _INT32 if size < 2**31 else _INT64


def _find_places(mask: Array) -> Array:
    flat, counter = reshaped(mask, (mask.size,)), _counter_for(mask.size)
    ranks = primitives.run("cumsum", flat, dtype=counter)
    count = ranks[-1:].item() if mask.size else 0
    places = primitives.unwritten(mask.session, (count,), counter)
    if count:
        slots = primitives.apply("where", flat, ranks - 1, -1)
        everywhere = primitives.cast(primitives.positions(mask.session, flat.shape), counter)
        primitives.put(places, slots, everywhere, 0, "drop", "assign")
    return places


# The last mask, its version and its places, for as long as the mask lives. So z[m] = z[m] + c[m]
# searches and waits once.
_last_mask: list[tuple[weakref.ref[Array], int, Array]] = []


def true_places(mask: Array) -> Array:
    """Where a boolean array is true, counted in row-major order. It waits for their number."""
    version = primitives.version(mask)
    for known, known_version, places in _last_mask[:]:
        if known() is mask and known_version == version:
            return primitives.cast(places, _INT64)
    _last_mask.clear()
    places = _find_places(mask)
    _last_mask[:] = [(weakref.ref(mask, lambda _: _last_mask.clear()), version, places)]
    return primitives.cast(places, _INT64)


def counting(a: Array, axis: int, length: int) -> Array:
    """0, 1, 2... along one of the axes of `a`, with length 1 along the others."""
    return primitives.positions(a.session, (1,) * axis + (length,) + (1,) * (a.ndim - axis - 1))


def coordinates(places: Array, shape: Sequence[int]) -> list[Array]:
    """The index along each axis of row-major places."""
    found = []
    for length in shape[:0:-1]:
        found.append(places % length)
        places = places // length
    return [places, *reversed(found)]


def checked(index: Any, length: int, axis: int) -> _dtypes.Host:
    """A host index as int64 from 0 up."""
    if index.size and not -length <= int(index.min()) <= int(index.max()) < length:
        worst = index.max() if int(index.max()) >= length else index.min()
        raise IndexError(f"index {worst} is out of bounds for axis {axis} with size {length}")
    index = index.astype(_INT64)
    return np.where(index < 0, index + length, index)


def merged(a: Array, first: int, indices: Sequence[Array]) -> tuple[Array, Array]:
    """A view with one axis for those from `first` that have an index, and the index into it.

    The new axis runs through all the storage between the lowest element and the highest.
    """
    end = first + len(indices)
    lengths, before, behind = a.shape[first:end], a.shape[:first], a.shape[end:]
    target = primitives.reshape(a, (*before, math.prod(lengths), *behind))
    steps, start = [math.prod(lengths[i + 1 :]) for i in range(len(lengths))], 0
    if target is None:
        unit = math.gcd(*a.strides[first:end])
        steps = [stride // unit for stride in a.strides[first:end]]
        reaches = [step * (length - 1) for step, length in zip(steps, lengths, strict=True)]
        start = -sum(reach for reach in reaches if reach < 0)
        shape = (*before, sum(map(abs, reaches)) + 1, *behind)
        strides = (*a.strides[:first], unit, *a.strides[end:])
        target = primitives.view(a, shape, strides, -start * unit, writeable=a.writeable)
    total = indices[-1] if steps[-1] == 1 else indices[-1] * steps[-1]
    for index, step in zip(indices[:-1], steps, strict=False):
        total = total + index * step
    return target, total + start if start else total


@dataclass(slots=True)
class Selection:
    """The elements of `target` at `index` along `axis`, which the index's axes replace."""

    target: Array
    axis: int
    index: Array
    mode: primitives.Mode
    """How the device treats an index that is out of range."""
    distinct: bool = False
    """Whether no index is repeated."""
    has_gaps: bool = False
    """Whether the axis is a merged one that also runs through other elements."""

    @property
    def shape(self) -> tuple[int, ...]:
        lengths = self.target.shape
        return (*lengths[: self.axis], *self.index.shape, *lengths[self.axis + 1 :])

    def _check_axis(self) -> None:
        if self.index.size and not self.target.shape[self.axis]:
            raise IndexError("an index is out of bounds for an axis with size 0")

    def _aligned(self, index: Array) -> Array:
        """With length 1 along the target's other axes."""
        if self.target.ndim == 1 and index.ndim:
            return index
        behind = self.target.ndim - self.axis - 1
        return reshaped(index, (1,) * self.axis + (index.shape or (1,)) + (1,) * behind)

    def read(self) -> Array:
        self._check_axis()
        target, before, extra = self.target, (_WHOLE,) * self.axis, max(self.index.ndim - 1, 0)
        target = target[before + (None,) * extra] if extra else target
        taken = primitives.take(target, self._aligned(self.index), self.axis + extra, self.mode)
        return taken if self.index.ndim else taken[(*before, 0)]

    def write(self, values: Any, combine: Any = "assign") -> None:
        self._check_axis()
        values, axis, end = (
            _fitted(self.target, values, self.shape),
            self.axis,
            self.axis + self.index.ndim,
        )
        before, own, behind = values.shape[:axis], values.shape[axis:end], values.shape[end:]
        index, mode, varies = self.index, self.mode, math.prod(own) != 1
        if index.ndim != 1:
            if varies and own != index.shape:
                values = primitives.broadcast(values, before + index.shape + behind)
            values = reshaped(values, (*before, index.size if varies else 1, *behind))
            index = reshaped(index, (index.size,))
        if combine == "assign" and varies and index.size and not self.distinct:
            index, mode = self._last_of_each(index), "drop"
        if self.has_gaps and self.target.ndim > 1:
            self._in_one_axis(index, mode).write(values, combine)
        else:
            primitives.put(self.target, self._aligned(index), values, axis, mode, combine)

    def _in_one_axis(self, index: Array, mode: primitives.Mode) -> Selection:
        """With gaps, the target's axes overlap, and such a view cannot be written."""
        target, index = self.target, self._aligned(index)
        indices = [
            index if axis == self.axis else counting(target, axis, length)
            for axis, length in enumerate(target.shape)
        ]
        whole, places = merged(target, 0, indices)
        if mode != "clip":
            inside = (index >= 0) & (index < target.shape[self.axis])
            places = primitives.apply("where", inside, places, whole.size)
        return Selection(whole, 0, places, mode, distinct=True)

    def _last_of_each(self, index: Array) -> Array:
        """A device writes in any order, so all but the last of equal indices become -1."""
        session, length = self.target.session, self.target.shape[self.axis]
        turns = primitives.cast(
            primitives.positions(session, index.shape), _counter_for(index.size)
        )
        last = primitives.constant(session, (length,), 0, turns.dtype)
        primitives.put(last, index, turns, 0, self.mode, "maximum")
        index = as_dtype(index, _INT64)
        if self.mode == "clip":
            index = primitives.apply("clip", index, 0, length - 1)
        elif self.mode == "wrap":
            index = index % length
        else:
            index = primitives.apply("where", index < 0, index + length, index)
        wins = primitives.take(last, index, 0, "clip") == turns
        return primitives.apply("where", wins, index, -1)


def _converted(target: Array, values: Any) -> Array:
    if isinstance(values, _arrays.Array):
        return as_dtype(values, target.dtype)
    host = _dtypes.to_host(values, target.dtype)
    if host.ndim:
        return target.session.asarray(host)
    return primitives.constant(target.session, (), host[()], target.dtype)


def _fitted(target: Array, values: Any, shape: tuple[int, ...]) -> Array:
    """Values of the target's dtype and with the dimensions of `shape`, to which they broadcast."""
    given = _converted(target, values)
    extra = given.ndim - len(shape)
    lengths = given.shape[extra:] if extra >= 0 else (1,) * -extra + given.shape
    fits = all(own in (1, length) for own, length in zip(lengths, shape, strict=True))
    if not fits or math.prod(lengths) != given.size:
        raise InvalidError(f"values of shape {given.shape} do not fit a selection of shape {shape}")
    return reshaped(given, lengths) if extra else given


def _part(part: Any) -> Any:
    """One part of a key as None, an ellipsis, a slice, an int or an array."""
    if part is None or part is ... or type(part) in (int, slice):
        return part
    if not isinstance(part, _arrays.Array | np.ndarray):
        if hasattr(part, "__index__") and not isinstance(part, bool | np.bool_):
            return operator.index(part)
        if isinstance(part, list | tuple) and part and isinstance(part[0], _arrays.Array):
            # Such as the result of nonzero.
            return _part(part[0][None] if len(part) == 1 else clserve.array_api.stack(part))
        part = np.asarray(part)
        part = part if part.size else part.astype(_INT64)
    if part.dtype.kind not in "biu":
        raise IndexError(
            "an index must be an integer, a slice, an ellipsis, None, or an array of integers or "
            f"booleans, not {part.dtype}"
        )
    return part


def _is_array(part: Any) -> bool:
    return hasattr(part, "dtype")


def _axes_taken(part: Any) -> int:
    if part is None or part is ...:
        return 0
    return part.ndim if _is_array(part) and part.dtype == _BOOL else 1


def _split(a: Array, parts: Sequence[Any]) -> tuple[Array, int, list[Any]]:
    """Applies all but the key's arrays. Gives a view, the place in it of the axes that they index,
    which are then neighbours, and the arrays. Those on the host have been checked.
    """
    left = a.ndim - sum(map(_axes_taken, parts))
    if left < 0:
        raise IndexError(f"too many indices: the array has {a.ndim} dimensions")
    if sum(part is ... for part in parts) > 1:
        raise IndexError("an index can have only one ellipsis")
    basic: list[Any] = []
    arrays: list[Any] = []
    axes: list[int] = []
    source = result = 0
    for part in parts:
        taken = left if part is ... else _axes_taken(part)
        if _is_array(part):
            lengths = a.shape[source : source + taken]
            made: list[Any] = [_WHOLE] * taken or [None]
            if part.dtype == _BOOL and part.shape != lengths:
                if any(own not in (0, n) for own, n in zip(part.shape, lengths, strict=True)):
                    raise IndexError(f"a mask of shape {part.shape} does not match {lengths}")
                made = list(map(slice, part.shape))
            if part.dtype != _BOOL and isinstance(part, np.ndarray):
                part = checked(part, lengths[0], source)
            arrays.append(part if taken else part[None])
            axes += range(result, result + len(made))
        else:
            made = [_WHOLE] * left if part is ... else [part]
        basic += made
        source += taken
        result += 0 if type(part) is int else len(made)
    view = a if all(part is _WHOLE for part in basic) else a[tuple(basic)]
    # Beside an array, an integer counts as one in deciding where the index's axes go.
    turns = [i for i, part in enumerate(parts) if type(part) is int or _is_array(part)]
    if turns[-1] - turns[0] < len(turns):
        return view, axes[0], arrays
    others = [axis for axis in range(view.ndim) if axis not in axes]
    return primitives.transpose(view, (*axes, *others)), 0, arrays


def _select(view: Array, axis: int, arrays: Sequence[Any]) -> Selection:
    session = view.session
    if len(arrays) == 1 and arrays[0].dtype == _BOOL:
        mask = arrays[0]
        on_host = isinstance(mask, np.ndarray)
        places = session.asarray(np.flatnonzero(mask)) if on_host else true_places(mask)
        shape = (*view.shape[:axis], mask.size, *view.shape[axis + mask.ndim :])
        target = primitives.reshape(view, shape)
        if target is None:
            target, places = merged(view, axis, coordinates(places, mask.shape))
        return Selection(target, axis, places, "clip", True, has_gaps=target.size != view.size)
    if len(arrays) == 1:
        mode: primitives.Mode = "clip" if isinstance(arrays[0], np.ndarray) else "raise"
        return Selection(view, axis, session.asarray(arrays[0]), mode)

    indices: list[Array] = []
    valid = None
    for array in arrays:
        if isinstance(array, np.ndarray):
            indices += map(session.asarray, array.nonzero() if array.dtype == _BOOL else [array])
        elif array.dtype == _BOOL:
            indices += coordinates(true_places(array), array.shape)
        else:
            length, index = view.shape[axis + len(indices)], as_dtype(array, _INT64)
            indices.append(primitives.apply("where", index < 0, index + length, index))
            inside = (index >= -length) & (index < length)
            valid = inside if valid is None else _broadcast_and(valid, inside)
    _check_shapes(indices)
    target, index = merged(view, axis, indices)
    if valid is not None:
        index = primitives.apply("where", valid, index, target.shape[axis])
    mode = "clip" if valid is None else "raise"
    return Selection(target, axis, index, mode, has_gaps=target.size != view.size)


def _check_shapes(indices: Sequence[Array]) -> None:
    shapes = [index.shape for index in indices]
    try:
        if len(set(shapes)) > 1:
            np.broadcast_shapes(*shapes)
    except ValueError:
        raise IndexError(f"indices of the shapes {shapes} do not broadcast together") from None


def _broadcast_and(a: Array, b: Array) -> Array:
    _check_shapes([a, b])
    return a & b


def _parts(key: Any) -> list[Any]:
    return [_part(part) for part in key] if isinstance(key, tuple) else [_part(key)]


def select(a: Array, key: Any) -> Selection:
    """What any key picks, also one without arrays."""
    parts = _parts(key)
    if not any(map(_is_array, parts)):
        parts.insert(0, np.asarray(True))
        whole = _select(*_split(a, parts))
        whole.index = whole.index[0]
        return whole
    return _select(*_split(a, parts))


def _indexes_first_axes(a: Array, key: Any) -> bool:
    """Whether the key is one device array that needs no view, which is the usual case."""
    if type(key) is not _arrays.Array or not key.ndim or not a.ndim:
        return False
    return key.shape == a.shape[: key.ndim] if key.dtype == _BOOL else key.dtype.kind in "iu"


def get(a: Array, key: Any) -> Array:
    """For a key with at least one array, as is that of `put`."""
    if _indexes_first_axes(a, key):
        return _select(a, 0, [key]).read()
    return _select(*_split(a, _parts(key))).read()


def put(a: Array, key: Any, values: Any) -> None:
    view, axis, arrays = (a, 0, [key]) if _indexes_first_axes(a, key) else _split(a, _parts(key))
    mask = arrays[0]
    if len(arrays) == 1 and mask.dtype == _BOOL and _dtypes.is_number(a.dtype):
        before, behind = view.shape[:axis], view.shape[axis + mask.ndim :]
        if type(values) in (int, float, bool) or isinstance(values, np.generic):
            values = _dtypes.to_host(values, a.dtype)[()]
            _blend(view, mask, len(behind), values)
            return
        values = _converted(a, values)
        if values.ndim <= len(behind) or values.shape[-1 - len(behind)] == 1:
            values = _fitted(a, values, (*before, 1, *behind))
            _blend(view, mask, len(behind), values[(_WHOLE,) * axis + (None,) * (mask.ndim - 1)])
            return
    selection = _select(view, axis, arrays)
    for array in arrays:
        if isinstance(array, np.ndarray) and array.dtype != _BOOL:
            rises = (array.ravel()[1:] > array.ravel()[:-1]).all()
            selection.distinct |= bool(rises) and array.size == selection.index.size
    selection.write(values)


def _blend(view: Array, mask: Any, behind: int, values: Any) -> None:
    """The same values at each true place, which needs no count of those and so no wait."""
    mask = mask[(..., *(None,) * behind)] if behind else mask
    primitives.assign(view, primitives.apply("where", mask, values, view))
