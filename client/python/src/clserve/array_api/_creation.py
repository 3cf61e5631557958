"""New arrays. Most are deferred, and cost no memory where they fuse with what uses them.

Arrays are made row-major, unless `order` is "F".
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _primitives as primitives
from .._arrays import Array, layout
from .._dtypes import native, to_host
from .._errors import InvalidError
from .._primitives import cast, constant
from .._session import Session
from ._base import (
    FLOAT64,
    copied,
    in_order,
    operand,
    session_among,
    session_of,
    shape_of,
    upload,
)
from ._shapes import broadcast_to

__all__ = [
    "array", "asanyarray", "asarray", "ascontiguousarray", "asfortranarray", "copy", "empty",
    "empty_like", "from_dlpack", "full", "full_like", "ones", "ones_like", "zeros", "zeros_like",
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
