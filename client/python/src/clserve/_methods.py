"""Gives device arrays the methods and protocols of NumPy's, from the functions of array_api.

That package needs the class Array, which needs this module, so it is looked up at the first call.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

import clserve

from . import _dtypes, _native, _printing
from . import _primitives as primitives
from ._errors import ArgumentError, InvalidError

if TYPE_CHECKING:
    from ._arrays import Array
    from ._session import Session

_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_DLPACK_CPU, _DLPACK_OPENCL = 1, 4


class _Function:
    """The function of this name as a method. At its first use, it gives way to that function."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Callable[..., Array]:
        setattr(Methods, self._name, getattr(clserve.array_api, self._name))
        method: Callable[..., Array] = getattr(Methods, self._name).__get__(instance, owner)
        return method


@dataclass(frozen=True)
class Flags:
    c_contiguous: bool
    f_contiguous: bool
    writeable: bool

    @property
    def contiguous(self) -> bool:
        return self.c_contiguous

    def __getitem__(self, name: str) -> bool:
        short = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable"}
        return bool(getattr(self, short.get(name, name.lower())))


def _is_row_major(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> bool:
    expected = itemsize
    for length, stride in zip(reversed(shape), reversed(strides), strict=True):
        if length != 1 and stride != expected:
            return 0 in shape
        expected *= length
    return True


class Flat:
    """An array's elements in row-major order, to read and to write."""

    def __init__(self, base: Array) -> None:
        self.base = base

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Array]:
        return iter(self.base.reshape(-1))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> _dtypes.Host:
        return np.asarray(self.base, dtype).ravel()

    def __getitem__(self, key: Any) -> Array:
        return self.base.reshape(-1)[key].copy()

    def __setitem__(self, key: Any, values: Any) -> None:
        places = primitives.positions(self.base.session, (self.base.size,))[key]
        self.base.put(places, values, "clip")


@functools.cache
def _is_foreign(kind: type) -> bool:
    """Whether it is another library's array, which then gets its turn."""
    handler = getattr(kind, "__array_ufunc__", np.ndarray.__array_ufunc__)
    return handler is not np.ndarray.__array_ufunc__ and not issubclass(kind, Methods)


@functools.cache
def _for_ufunc(ufunc: np.ufunc, method: str, is_plain: bool) -> Callable[..., Any]:
    """A call with no keywords has an input on the device, and needs no more checks."""
    found = clserve.array_api._dispatch.for_ufunc(ufunc, method)
    return getattr(found, "_compute", found) if is_plain else found


class Methods(_native.Array):
    """All that Array has of ndarray's, apart from its operators, basic indexing and transfers."""

    __slots__ = ()

    all = _Function()
    any = _Function()
    argmax = _Function()
    argmin = _Function()
    argpartition = _Function()
    argsort = _Function()
    astype = _Function()
    choose = _Function()
    clip = _Function()
    cumprod = _Function()
    cumsum = _Function()
    diagonal = _Function()
    dot = _Function()
    max = _Function()
    mean = _Function()
    min = _Function()
    prod = _Function()
    ptp = _Function()
    put = _Function()
    ravel = _Function()
    repeat = _Function()
    round = _Function()
    searchsorted = _Function()
    squeeze = _Function()
    std = _Function()
    sum = _Function()
    swapaxes = _Function()
    take = _Function()
    trace = _Function()
    var = _Function()

    def reshape(self: Any, *shape: Any, order: str = "C", copy: bool | None = None) -> Array:
        lengths = shape[0] if len(shape) == 1 else shape
        return clserve.array_api.reshape(self, lengths, order, copy=copy)

    def transpose(self: Any, *axes: Any) -> Array:
        return clserve.array_api.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    @property
    def mT(self: Any) -> Array:
        return clserve.array_api.matrix_transpose(self)

    def flatten(self: Any, order: str = "C") -> Array:
        return primitives.cast(self.ravel(order), self.dtype)

    def conj(self: Any) -> Array:
        return primitives.apply("conjugate", self) if self.dtype.kind == "c" else self

    conjugate = conj

    def nonzero(self: Any) -> tuple[Array, ...]:
        return clserve.array_api.nonzero(self)

    def compress(self: Any, condition: Any, axis: int | None = None, out: Any = None) -> Any:
        return clserve.array_api.compress(condition, self, axis, out)

    def sort(self: Any, axis: int = -1, kind: str | None = None, *, stable: Any = None) -> None:
        primitives.assign(self, clserve.array_api.sort(self, operator.index(axis)))

    def partition(self: Any, kth: Any, axis: int = -1, kind: str | None = None) -> None:
        primitives.assign(self, clserve.array_api.partition(self, kth, operator.index(axis)))

    def view(self: Any, dtype: DTypeLike | None = None) -> Array:
        element = self.dtype if dtype is None else np.dtype(dtype)
        shape, strides = self.shape, self.strides
        if not element.isnative:
            raise ArgumentError(f"a device cannot read {element}, which has another byte order")
        if element.itemsize != self.itemsize:
            is_contiguous = shape and _is_row_major(shape[-1:], strides[-1:], self.itemsize)
            if not is_contiguous or shape[-1] * self.itemsize % element.itemsize:
                raise InvalidError(f"the last axis must be contiguous, and hold whole {element}s")
            shape = (*shape[:-1], shape[-1] * self.itemsize // element.itemsize)
            strides = (*strides[:-1], element.itemsize)
        return primitives.view(self, shape, strides, 0, element, self.writeable)

    def tobytes(self: Any, order: str = "C") -> bytes:
        return bytes(self.ravel(order).get())

    def tofile(self: Any, fid: Any, /, sep: str = "", format: str = "%s") -> None:
        self.get().tofile(fid, sep, format)

    def to_numpy(self: Any) -> _dtypes.Host:
        """`get`, by the name that matplotlib looks for."""
        return np.asarray(self)

    @property
    def flags(self: Any) -> Flags:
        return Flags(
            _is_row_major(self.shape, self.strides, self.itemsize),
            _is_row_major(self.shape[::-1], self.strides[::-1], self.itemsize),
            self.writeable,
        )

    @property
    def flat(self: Any) -> Flat:
        return Flat(self)

    @flat.setter
    def flat(self: Any, values: Any) -> None:
        Flat(self)[:] = values

    @property
    def device(self: Any) -> Session:
        session: Session = self.session
        return session

    def to_device(self: Any, device: Session, /, *, stream: None = None) -> Array:
        """The array itself, or a copy that goes through the host to another session."""
        return clserve.array_api.asarray(self, device=device)

    def __repr__(self: Any) -> str:
        return _printing.text(self, repr)

    def __str__(self: Any) -> str:
        return _printing.text(self, str)

    def __format__(self: Any, spec: str) -> str:
        if spec and self.ndim:
            raise ArgumentError(
                f"the format {spec!r} needs one element, not the shape {self.shape}"
            )
        return format(self.get()[()], spec) if not self.ndim else str(self)

    def __contains__(self: Any, value: object) -> bool:
        return bool((self == value).any())

    def __divmod__(self: Any, other: Any) -> tuple[Array, Array]:
        return self // other, self % other

    def __rdivmod__(self: Any, other: Any) -> tuple[Array, Array]:
        return other // self, other % self

    def __round__(self: Any, ndigits: int | None = None) -> Any:
        return round(self.item()) if ndigits is None else self.round(ndigits)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        if api_version is not None and api_version not in _VERSIONS:
            raise InvalidError(f"the Array API has no version {api_version!r} that is offered here")
        return clserve.array_api

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
        for value in inputs:
            if value is not self and _is_foreign(type(value)):  # type: ignore[arg-type]
                return NotImplemented
        return _for_ufunc(ufunc, method, not named)(*inputs, **named)

    def __array_function__(
        self: Any, function: Any, types: Sequence[type], args: Any, named: Mapping[str, Any]
    ) -> Any:
        for kind in types:
            if not issubclass(kind, Methods) and not issubclass(kind, np.ndarray):
                return NotImplemented
        found, needs_device = clserve.array_api._dispatch.for_function(function)
        return found(*args, **({**named, "device": self.session} if needs_device else named))

    def __dlpack_device__(self: Any) -> tuple[int, int]:
        return _DLPACK_OPENCL, self.session.device.index

    def __dlpack__(
        self: Any,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Exports a copy in host memory, since the device's is in another process."""
        if copy is False or dl_device not in (None, (_DLPACK_CPU, 0)):
            raise BufferError("a device array can be exported only as a copy in host memory")
        return self.get().__dlpack__()
