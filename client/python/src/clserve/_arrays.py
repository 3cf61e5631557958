"""Arrays on the device: their transfers, copies and indexing."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _dtypes, _native, _ordering, _records
from ._dtypes import DType, Host, Shape
from ._errors import ArgumentError, InvalidError, UnsupportedError
from ._futures import After, Future, order
from ._operators import Operators

if TYPE_CHECKING:
    from ._session import Session


class Array(Operators, _ordering.Tracked):
    """A row-major array on the device, freed with this object. Session.asarray makes one.

    Arrays never share memory: `.T`, `reshape` and indexing give copies.
    """

    __slots__ = ("__weakref__", "_dtype", "_handle", "_session", "_shape", "_size")

    def __init__(
        self, session: Session, handle: _native.Handle, shape: tuple[int, ...], dtype: DType
    ) -> None:
        self._session = session
        self._handle = handle
        self._shape = shape
        self._dtype = dtype
        self._size = math.prod(shape)
        if dtype.names:
            _native.array_set_fields(handle, _records.fields_of(dtype))

    @property
    def session(self) -> Session:
        return self._session

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def size(self) -> int:
        return self._size

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def nbytes(self) -> int:
        return self._size * self._dtype.itemsize

    def __repr__(self) -> str:
        return f"<clserve.Array {self._dtype} {self._shape}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a device array cannot be pickled; pickle array.get()")

    def get(self, out: Host | None = None) -> Host:
        """Downloads, after earlier work on the queue. `out` may have any strides."""
        return self._read(out, ()).result()

    def get_async(self, out: Host | None = None, *, after: After = ()) -> Future[Host]:
        """The same without waiting. Leave `out` alone until the future is done."""
        future = self._read(out, after)
        if out is not None:
            self._session._ordering.note_download(future._event, out)
        return future

    def _read(self, out: Host | None, after: After) -> Future[Host]:
        host, code = destination(out, self._shape, self._dtype), _dtypes.code_of(self._dtype)
        if out is not None and self._session._ordering.before_queues is not None:
            self._session._ordering.await_downloads(out)
        event = self._session._ordering.send(
            order(self._session, after),
            [self],
            [],
            lambda place: _native.array_read(self._handle, 0, host, code, place),
        )
        return Future(self._session, event, host)

    def set(self, values: ArrayLike | Array) -> None:
        """Overwrites every element. The values are broadcast, and converted if nothing is lost."""
        self._write(0, self._shape, values).result()

    def set_async(self, values: ArrayLike | Array, *, after: After = ()) -> Future[None]:
        """The same without waiting. The values are taken at once, unless they are in shared memory:
        leave those alone until the future is done.
        """
        return self._write(0, self._shape, values, after, copies=True)

    def fill(self, value: ArrayLike) -> None:
        """Sets every element to one value, on the device."""
        element = _dtypes.convert(value, self._dtype)
        if element.ndim:
            raise ArgumentError(f"fill takes one element, got the shape {element.shape}")
        code = _dtypes.code_of(self._dtype)
        self._session._ordering.send(
            order(self._session),
            [],
            [self],
            lambda place: _native.array_fill(self._handle, 0, element, code, place),
        )

    def _write(
        self,
        first: int,
        shape: tuple[int, ...],
        values: ArrayLike | Array,
        after: After = (),
        *,
        copies: bool = False,
    ) -> Future[None]:
        if isinstance(values, Array):
            if (values._shape, values._dtype) != (shape, self._dtype):
                raise ArgumentError(f"expects {self._dtype} {shape}, got {values!r}")
            if values is self:
                return self._session.barrier(after)
            return self._copy_from(first, values, 0, values._size, after)
        ordering, code = self._session._ordering, _dtypes.code_of(self._dtype)
        if isinstance(values, np.ndarray):
            ordering.await_downloads(values)
        host = _dtypes.convert(values, self._dtype)
        if copies and not _ordering.is_shared(host):
            host = host.copy()
        try:
            host = host if host.shape == shape else np.broadcast_to(host, shape)
        except ValueError:
            raise ArgumentError(f"expects the shape {shape}, got {host.shape}") from None
        event = ordering.send(
            order(self._session, after),
            [],
            [self],
            lambda place: _native.array_write(self._handle, first, host, code, place),
        )
        return Future(self._session, event, None)

    def _copy_from(
        self, first: int, source: Array, start: int, count: int, after: After = ()
    ) -> Future[None]:
        to = self._handle
        event = self._session._ordering.send(
            order(self._session, after),
            [source],
            [self],
            lambda place: _native.array_copy(to, first, source._handle, start, count, place),
        )
        return Future(self._session, event, None)

    def _copy_out(self, first: int, shape: tuple[int, ...]) -> Array:
        copy = self._session.zeros(shape, self._dtype)
        copy._copy_from(0, self, first, copy._size)
        return copy

    def copy(self) -> Array:
        return self._copy_out(0, self._shape)

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Array:
        return self.copy()

    def reshape(self, *shape: Any) -> Array:
        """A copy with another shape, in which one size may be -1."""
        try:
            return self._copy_out(0, self._stand_in().reshape(*shape).shape)
        except ValueError as error:
            raise InvalidError(str(error)) from None

    def ravel(self) -> Array:
        return self._copy_out(0, (self._size,))

    def _stand_in(self) -> Host:
        """An array without memory, on which NumPy works out shapes."""
        return np.broadcast_to(np.uint8(0), self._shape)

    def _locate(self, key: Any) -> tuple[int, tuple[int, ...]]:
        """The first element and the shape of an index that picks one run of elements."""
        parts = key if isinstance(key, tuple) else (key,)
        if all(type(p) in (int, slice) or isinstance(p, np.integer) or p is ... for p in parts):
            shape = self._stand_in()[key].shape
            ellipsis = next((i for i, part in enumerate(parts) if part is ...), len(parts))
            before, behind = parts[:ellipsis], parts[ellipsis + 1 :]
            parts = (*before, *[slice(None)] * (self.ndim - len(before) - len(behind)), *behind)
            count, first, last, ascends = math.prod(shape), 0, 0, True
            if not count:
                return 0, shape
            for part, size in zip(parts, self._shape, strict=True):
                picked = range(size)[part] if isinstance(part, slice) else [range(size)[part]]
                first, last = first * size + picked[0], last * size + picked[-1]
                ascends &= picked[0] <= picked[-1]
            if ascends and last - first + 1 == count:
                return first, shape
        raise UnsupportedError(
            "an index must pick one run of elements, as a[2], a[2:5] and a[2, 1:] do; for others, "
            "use a kernel or index array.get()"
        )

    def __getitem__(self, key: Any) -> Array:
        return self._copy_out(*self._locate(key))

    def __setitem__(self, key: Any, values: ArrayLike | Array) -> None:
        self._write(*self._locate(key), values).result()

    def __len__(self) -> int:
        return len(self._stand_in())

    def __iter__(self) -> Iterator[Array]:
        return (self[i] for i in range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Host:
        if copy is False:
            raise InvalidError("NumPy cannot see a device array without a copy")
        return np.asarray(self.get(), dtype)

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self._size != 1:
            raise InvalidError(f"{self!r} is not one element; use get(), any() or all()")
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
