"""Arrays on the device: their transfers, and what the native base type leaves to Python."""

from __future__ import annotations

import operator
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _dtypes, _indexing, _native, _ordering, _primitives
from ._dtypes import DType, Host, Shape
from ._errors import ArgumentError, InvalidError
from ._futures import After, Future, order
from ._methods import Methods


class Array(Methods, _ordering.Tracked):
    """An array on the device, which behaves as NumPy's does. Session.asarray makes one.

    Its memory is freed with the last view of it.
    """

    __slots__ = ("__weakref__", "_uses")

    def __new__(cls, shape: Shape, dtype: DTypeLike = float) -> Array:
        """As `numpy.ndarray(shape, dtype)` does, in the default session."""
        from .array_api import empty  # which imports this module

        return empty(shape, dtype)  # type: ignore[no-any-return, unused-ignore]

    def _with_shape(self, shape: Shape) -> Array:
        """For `a.shape = shape`."""
        view = self.reshape(shape)
        if view._storage is not self._storage or view is self:
            raise AttributeError("this view can take that shape only as a copy; use reshape")
        return view

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def _storage(self) -> Array:
        return self if self.base is None else self.base

    def __reduce__(self) -> NoReturn:
        raise TypeError("a device array cannot be pickled; pickle array.get()")

    def get(self, out: Host | None = None) -> Host:
        """Downloads, after earlier work on the queue. `out` may have any strides."""
        return self._read(out, ())._wait()

    def get_async(self, out: Host | None = None, *, after: After = ()) -> Future[Host]:
        """The same without waiting. Leave `out` alone until the future is done."""
        future = self._read(out, after)
        if out is not None:
            self.session._ordering.note_download(future._event, out)
        return future

    def _read(self, out: Host | None, after: After) -> Future[Host]:
        session = self.session
        host, code = destination(out, self.shape, self.dtype), _dtypes.code_of(self.dtype)
        if out is not None and session._ordering.before_queues is not None:
            session._ordering.await_downloads(out)
        event = session._ordering.send(
            order(session, after),
            [self],
            [],
            lambda place: _native.array_read(self, 0, host, code, place),
        )
        return Future(session, event, host)

    def set(self, values: ArrayLike | Array) -> None:
        """Overwrites every element. The values are broadcast, and converted if nothing is lost."""
        if isinstance(values, Array):
            _primitives.assign(self, self._matching(values))
        else:
            _primitives.write(self, self._host_values(values))._wait_sent()

    def set_async(self, values: ArrayLike | Array, *, after: After = ()) -> Future[None]:
        """The same without waiting. The values are taken at once, unless they are in shared memory:
        leave those alone until the future is done.
        """
        if not isinstance(values, Array):
            return _primitives.write(self, self._host_values(values, copies=True), after)
        return _primitives.assign_after(self, self._matching(values), after)

    def _matching(self, values: Array) -> Array:
        if (values.shape, values.dtype) != (self.shape, self.dtype):
            raise ArgumentError(
                f"expects {self.dtype} {self.shape}, got {values.dtype} {values.shape}"
            )
        return values

    def _host_values(self, values: ArrayLike, *, copies: bool = False) -> Host:
        _primitives.check_writeable(self)
        if isinstance(values, np.ndarray):
            self.session._ordering.await_downloads(values)
        host = _dtypes.convert(values, self.dtype)
        if copies and not _ordering.is_shared(host):
            host = host.copy()
        return _primitives.spread(host, self.shape)

    def fill(self, value: ArrayLike | Array) -> None:
        """Sets every element to one value, on the device."""
        element = value if isinstance(value, Array) else _dtypes.convert(value, self.dtype)
        if element.ndim:
            raise ArgumentError(f"fill takes one element, got the shape {element.shape}")
        _primitives.assign(self, element)

    def copy(self, order: str = "C") -> Array:
        """A copy, which is row-major unless `order` is "F"."""
        if order == "F" and self.ndim > 1:
            return _primitives.cast(self.T, self.dtype).T
        return _primitives.cast(self, self.dtype)

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Array:
        return self.copy()

    @property
    def T(self) -> Array:
        return _primitives.transpose(self, tuple(range(self.ndim - 1, -1, -1)))

    def _part(self, number: int) -> Array:
        part = self.dtype.type(0).real.dtype
        view = _primitives.view(self, self.shape, self.strides, number * part.itemsize, part)
        return view[()] if type(self) is Scalar else view

    @property
    def real(self) -> Array:
        return self._part(0) if self.dtype.kind == "c" else self

    @real.setter
    def real(self, values: ArrayLike | Array) -> None:
        self.real[...] = values

    @property
    def imag(self) -> Array:
        if self.dtype.kind == "c":
            return self._part(1)
        zeros = _primitives.empty(self.session, self.shape, self.dtype)
        zeros.writeable = False
        return zeros[()] if type(self) is Scalar else zeros

    @imag.setter
    def imag(self, values: ArrayLike | Array) -> None:
        self.imag[...] = values

    def _viewed(self) -> Array:
        """What a view of it is made from."""
        return self

    def _field(self, key: str | list[str]) -> Array:
        if self.dtype.fields is None:
            raise IndexError(f"{self.dtype} has no fields")
        if isinstance(key, list):
            return _primitives.view(self, self.shape, self.strides, dtype=self.dtype[key])
        if key not in self.dtype.fields:
            raise InvalidError(f"no field of name {key}")
        field, offset = self.dtype.fields[key][:2]
        inner = np.empty(field.shape, field.base).strides
        shape, strides = self.shape + field.shape, self.strides + inner
        return _primitives.view(self, shape, strides, offset, field.base)

    def _basic_key(self, key: Any) -> tuple[Any, ...] | None:
        """The key in plain integers, if NumPy makes a view for it. A Scalar in it is downloaded."""
        parts = key if isinstance(key, tuple) else (key,)
        if Array in map(type, parts):
            return None
        others = [part for part in parts if not isinstance(part, slice | None) and part is not ...]
        if not all(map(_is_integer, others)):
            return None
        picks_element = len(others) == len(parts) == self.ndim and self.dtype.kind != "V"
        if picks_element and any(isinstance(part, Scalar) for part in others):
            return None
        return tuple(operator.index(part) if _is_integer(part) else part for part in parts)

    def _get_item(self, key: Any) -> Array:
        if _names_fields(key):
            return self._field(key)
        basic = self._basic_key(key)
        return _indexing.get(self, key) if basic is None else self[basic]

    def _set_item(self, key: Any, values: ArrayLike | Array) -> None:
        if _names_fields(key):
            _primitives.assign(self._field(key), values)
        elif (basic := self._basic_key(key)) is None:
            _indexing.put(self, key, values)
        else:
            self[basic] = values

    def _assign(self, values: ArrayLike | Array) -> None:
        _primitives.assign(self, values)

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Host:
        if copy is False:
            raise InvalidError("NumPy cannot see a device array without a copy")
        caller = sys._getframe().f_back
        if caller is not None and caller.f_code is np.lib.stride_tricks.as_strided.__code__:
            return self._get_with_strides()
        return np.asarray(self.get(), dtype)

    def _get_with_strides(self) -> Host:
        """NumPy's as_strided cannot be overridden, and applies this array's strides to its copy."""
        reaches = [step * (n - 1) for step, n in zip(self.strides, self.shape, strict=True)]
        lowest = sum(reach for reach in reaches if reach < 0) if self.size else 0
        span = sum(map(abs, reaches)) + self.itemsize if self.size else 0
        memory = _primitives.view(self, (span,), (1,), lowest, np.uint8).get()
        memory.flags.writeable = False
        return np.ndarray(self.shape, self.dtype, memory, -lowest, self.strides)

    def item(self, *index: Any) -> Any:
        """The only element, or the one at an index, as a Python number."""
        if index:
            key = index[0] if len(index) == 1 else index
            return self[key if isinstance(key, tuple) else _unravel(key, self)].item()
        if self.size != 1:
            raise InvalidError(
                f"an array of the shape {self.shape} is not one element; use get(), any() or all()"
            )
        return self.get().item()

    def tolist(self) -> Any:
        return self.get().tolist()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise ArgumentError("only integer scalar arrays can be converted to a scalar index")
        return int(self.item())


class Scalar(Array):
    """One element on the device, such as a[0] or a.sum(). Like NumPy's, it never changes by
    indexing or by an operator: `+=` makes a new one. A record is a view, as in NumPy.
    """

    __slots__ = ()

    def _as_element(self) -> Array:
        """For the view of one element that indexing has made."""
        if _dtypes.is_number(self.dtype):
            return _primitives.cast(self, self.dtype)
        return self if self.dtype.names else self.copy()

    def _viewed(self) -> Array:
        if self.dtype.names:
            return self
        copy = _primitives.empty(self.session, (), self.dtype)
        _primitives.assign(copy, self)
        return copy

    def __getitem__(self, key: Any) -> Array:
        if self.dtype.names and isinstance(key, int):
            key = self.dtype.names[key]
        item = _native.Array.__getitem__(self._viewed(), key)
        return item[()] if _names_fields(key) and not item.ndim else item

    def __setitem__(self, key: Any, values: Any) -> None:
        if isinstance(key, Array) and key.dtype == bool and not key.ndim:
            # Libraries that follow the Array API standard patch results of any shape by a mask.
            return _primitives.assign(self, _primitives.apply("where", key, values, self))
        if not self.dtype.names:
            raise ArgumentError("a scalar does not support item assignment")
        super().__setitem__(self.dtype.names[key] if isinstance(key, int) else key, values)

    def __trunc__(self) -> int:
        return int(self)

    def is_integer(self) -> bool:
        return float(self).is_integer()

    def __hash__(self) -> int:
        return hash(self.item())


_native.array_register(Array, Scalar, _primitives.apply_in_general, _dtypes.NUMBERS)


def _is_integer(part: object) -> bool:
    if isinstance(part, Array):
        return type(part) is Scalar and part.dtype.kind in "iu"
    return hasattr(part, "__index__") and not isinstance(part, bool | np.bool_ | np.ndarray)


def _names_fields(key: object) -> bool:
    if isinstance(key, list) and key:
        return all(isinstance(name, str) for name in key)
    return isinstance(key, str)


def _unravel(position: int, a: Array) -> tuple[Any, ...]:
    return np.unravel_index(range(a.size)[position], a.shape)


def destination(out: Host | None, shape: tuple[int, ...], dtype: DType) -> Host:
    """Where a download goes."""
    if out is None:
        return np.empty(shape, dtype)
    if not isinstance(out, np.ndarray) or not out.flags.writeable:
        raise ArgumentError("`out` must be a writable NumPy array")
    if (out.shape, out.dtype) != (shape, dtype):
        raise ArgumentError(f"`out` must be {dtype} {shape}, and is {out.dtype} {out.shape}")
    return out


def layout(shape: Shape, dtype: DTypeLike) -> tuple[tuple[int, ...], DType]:
    """A dtype such as ("f4", 3) adds dimensions, as it does in NumPy."""
    element = _dtypes.native(dtype)
    return _dtypes.shape_of(shape) + element.shape, element.base


@dataclass(frozen=True, eq=False)
class Ragged:
    """Rows of different lengths: row i is values[offsets[i]:offsets[i + 1]]. Offsets are int64."""

    values: Array
    offsets: Array

    def __len__(self) -> int:
        return self.offsets.size - 1

    def get(self) -> list[Host]:
        """The rows, as views of one array."""
        pending = self.values.get_async()
        offsets, values = self.offsets.get(), pending.result()
        return [values[offsets[i] : offsets[i + 1]] for i in range(len(self))]
