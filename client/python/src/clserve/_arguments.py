"""A kernel's parameters, and the conversion of Python's arguments to what they take."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _dtypes, _ordering
from ._arrays import Array
from ._dtypes import DType, Host
from ._errors import ArgumentError
from ._images import Image, Sampler

if TYPE_CHECKING:
    from ._session import Session


@dataclass(frozen=True)
class Local:
    """The argument for a `local` pointer: room for this many of its elements."""

    count: int


@dataclass(frozen=True)
class Parameter:
    """One parameter of a kernel."""

    name: str
    type: str
    """As declared."""
    kind: str
    """Either "value", "global", "constant", "local", "image" or "sampler"."""
    dtype: DType | None
    """Of the value or the pointed-to element, through typedefs. None where any will do."""
    width: int
    """Of a vector, else 1."""
    read_only: bool
    drops_const: bool = False
    """It is `read_only`, but the kernel's text may cast that away and write."""

    @property
    def is_array(self) -> bool:
        return self.kind in ("global", "constant")

    @property
    def is_struct(self) -> bool:
        return self.dtype is not None and self.dtype.kind == "V"


@dataclass
class Upload:
    """A host array that is an argument, with its stand-in on the device."""

    host: Host
    array: Array
    is_result: bool


def _is_same_memory(a: Host, b: Host) -> bool:
    same_order = (a.shape, a.strides) == (b.shape, b.strides) or (
        a.flags.c_contiguous and b.flags.c_contiguous
    )
    return same_order and (a.ctypes.data, a.size, a.dtype) == (b.ctypes.data, b.size, b.dtype)


def upload_for(session: Session, parameter: Parameter, arg: Any, known: list[Upload]) -> Upload:
    """Host arrays that are the same memory are one array on the device."""
    if isinstance(arg, np.ndarray):
        session._ordering.await_downloads(arg)
    host = _host_argument(parameter, arg)
    may_write = parameter.kind == "global" and (not parameter.read_only or parameter.drops_const)
    writes = may_write and _takes_result(arg, host)
    same = next((other for other in known if _is_same_memory(host, other.host)), None)
    for other in known:
        may_change = writes or other.is_result
        if other is not same and may_change and _ordering.overlap(host, other.host):
            raise ArgumentError(
                "it overlaps an earlier argument, and the kernel may write to one of them; pass a "
                "copy, or the same array for both"
            )
    if same is None:
        same = Upload(host, session.zeros(host.shape, host.dtype), False)
        known.append(same)
    if writes:
        same.host, same.is_result = host.reshape(same.host.shape), True
    return same


def _takes_result(arg: Any, host: Host) -> bool:
    repeats = host.size and any(
        size > 1 and not step for size, step in zip(host.shape, host.strides, strict=True)
    )
    is_writeable = isinstance(arg, np.ndarray) and arg.flags.writeable and arg.dtype == host.dtype
    return is_writeable and not repeats


def _host_argument(parameter: Parameter, arg: Any) -> Host:
    writes = parameter.kind == "global" and not parameter.read_only
    if isinstance(arg, np.ndarray) or parameter.dtype is None:
        host = _dtypes.to_host(arg)
    else:
        host = _dtypes.convert(arg, parameter.dtype)
    if writes and not _takes_result(arg, host):
        raise ArgumentError(
            f"the kernel may write to it, and this {type(arg).__name__} cannot take the result; "
            "pass asarray(...) or a writable NumPy array, or declare the parameter const"
        )
    return host


def native_value(parameter: Parameter, arg: Any) -> object:
    """An argument as _native.kernel_launch takes it."""
    if isinstance(arg, Array) and parameter.kind == "value" and not arg.ndim:
        arg = arg.get()
    if isinstance(arg, Array):
        if parameter.kind == "global" and not parameter.read_only and not arg.writeable:
            raise ArgumentError("it is read-only; pass a copy, or declare the parameter const")
        return arg
    if isinstance(arg, Image | Sampler):
        return arg._handle
    if isinstance(arg, Local):
        return (arg.count,)
    if isinstance(arg, np.ndarray) and not arg.ndim:
        arg = arg[()]
    if isinstance(arg, np.generic) and arg.dtype.kind in "biuf" and arg.dtype != parameter.dtype:
        arg = arg.item()
    if arg is None:
        return None
    if isinstance(arg, int | float) and not isinstance(arg, np.generic):
        return int(arg) if isinstance(arg, int) else float(arg)
    if isinstance(arg, complex) and parameter.width == 2:
        arg = (arg.real, arg.imag)
    if isinstance(arg, list | tuple) and parameter.dtype is not None:
        if parameter.dtype.kind == "V":
            raise ArgumentError(f"expects {parameter.type}; pass one element of a record array")
        arg = _dtypes.convert(arg, parameter.dtype)
    if not isinstance(arg, np.ndarray | np.generic):
        raise ArgumentError(f"expects {parameter.type}, got a {type(arg).__name__}")
    host = _dtypes.to_host(arg)
    return host.tobytes(), _dtypes.code_of(host.dtype)
