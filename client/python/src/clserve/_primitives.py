"""The few steps that NumPy's surface is composed of. None waits for the device."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _arrays, _dtypes, _native, _operations, _ordering, _records
from ._dtypes import DType, Host
from ._errors import ArgumentError, InvalidError
from ._futures import After, Future, order
from ._operations import run
from ._threads import interruptible

if TYPE_CHECKING:
    from ._arrays import Array
    from ._session import Session

__all__ = ["apply", "run"]

T = TypeVar("T")
Mode = Literal["raise", "wrap", "clip", "drop"]
_MODES = {"raise": 0, "wrap": 1, "clip": 2, "drop": 3}
_OPERANDS = (_native.Array, int, float, complex, list, tuple, range, np.generic, np.ndarray)

# From this size on, a local round trip is small beside the work. So an allocation there waits, to
# be refused on the spot. An upload waits until its values are taken, to save copying them.
LARGE_BYTES = 4 << 20

apply = _native.apply
"""apply(name, *inputs): an elementwise function, which is deferred."""
version = _native.array_version
"""version(a): a number that grows at each write to a's storage."""


def is_operand(value: object) -> bool:
    return isinstance(value, _OPERANDS)


def apply_in_general(name: str, inputs: list[Any], out: Array | None, is_operator: bool) -> Any:
    """What `apply` and the operators do with all but plain numbers and arrays."""
    if is_operator and not all(map(is_operand, inputs)):
        return NotImplemented
    result = run(name, *inputs)
    if out is None:
        return result
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise ArgumentError(
            f"{name}: cannot cast the result from {result.dtype} to {out.dtype} with casting rule "
            "'same_kind'"
        )
    if result.shape != out.shape:
        raise ArgumentError(f"{name}: the result has the shape {result.shape}, not {out.shape}")
    assign(out, result)
    return out


def _send(
    session: Session,
    reads: Sequence[Array],
    writes: Sequence[Array],
    enqueue: Callable[..., T],
    *args: Any,
) -> T:
    """`enqueue` takes the arguments, and then an order."""
    if session._ordering.before_queues is None:
        return enqueue(*args, None)
    return session._ordering.send_marked(
        session._handle, order(session), reads, writes, lambda place: enqueue(*args, place)
    )


def described(a: Array) -> Array:
    """Tells the library a record's fields, so that kernels' structs are checked against them."""
    if a.dtype.names:
        _native.array_set_fields(a, _records.fields_of(a.dtype))
    return a


def allocate(session: Session, shape: tuple[int, ...], dtype: DType) -> Array:
    """Zeros, in memory of their own from the start."""
    code = _dtypes.code_of(dtype)
    if math.prod(shape) * dtype.itemsize < LARGE_BYTES:
        a = _native.array_create(session, dtype, code, shape, False)
    else:
        a = interruptible(_native.array_create, session, dtype, code, shape, True)
    session._ordering.begin(a)
    return described(a)


def empty(session: Session, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """For an array that is about to be written. It holds zeros."""
    element = _dtypes.native(dtype)
    if _dtypes.is_number(element):
        return constant(session, shape, 0, element)
    a = _native.array_create(session, element, _dtypes.code_of(element), shape, False)
    session._ordering.begin(a)
    return described(a)


def unwritten(session: Session, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """The same where every element is certain to be written, which saves the zeroing."""
    element = _dtypes.native(dtype)
    if not _dtypes.is_number(element):
        return empty(session, shape, element)
    return _send(
        session, (), (), _native.array_generate, session, shape, _dtypes.code_of(element), None
    )


def constant(session: Session, shape: tuple[int, ...], value: Any, dtype: DTypeLike) -> Array:
    """The value is converted as NumPy converts it."""
    element = np.asarray(value, dtype)
    if not (element.dtype.isnative and _dtypes.is_number(element.dtype)):
        a = empty(session, shape, element.dtype)
        assign(a, element)
        return a
    code = _dtypes.code_of(element.dtype)
    return _send(session, (), (), _native.array_generate, session, shape, code, element.tobytes())


def positions(session: Session, shape: tuple[int, ...]) -> Array:
    """The int64 0, 1, 2 ... in row-major order."""
    return _send(session, (), (), _native.array_generate, session, shape, 0, None)


def view(
    a: Array,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    offset: int = 0,
    dtype: DTypeLike | None = None,
    writeable: bool = True,
) -> Array:
    """The strides are in bytes, and so is the offset from a's first element."""
    element = a.dtype if dtype is None else _dtypes.native(dtype)
    made = _native.array_view(
        a._viewed(), shape, strides, offset, element, _dtypes.code_of(element)
    )
    made.writeable &= writeable
    return made if dtype is None else described(made)


def reshape(a: Array, shape: tuple[int, ...]) -> Array | None:
    """None if only a copy can have that shape."""
    return _native.array_reshape(a._viewed(), shape)


def transpose(a: Array, axes: tuple[int, ...]) -> Array:
    return _native.array_transpose(a._viewed(), axes)


def broadcast(a: Array, shape: tuple[int, ...]) -> Array:
    made = _native.array_broadcast(a, shape)
    made.writeable = False
    return made


@functools.lru_cache(maxsize=64)
def _dtype_setting(dtype: DType) -> tuple[bytes]:
    return (f"dtype={dtype.name}".encode(),)


def cast(a: Array, dtype: DTypeLike) -> Array:
    """A new array, which is a Scalar only if `a` is. What is not numbers can only be copied."""
    element = a.dtype if dtype is a.dtype else _dtypes.native(dtype)
    keeps_class = a.ndim or type(a) is _arrays.Scalar
    if keeps_class and _dtypes.is_number(a.dtype) and _dtypes.is_number(element):
        return _operations.send(a.session, "astype", [a], _dtype_setting(element), None, (a,))
    copy = empty(a.session, a.shape, element)
    assign(copy, a)
    return copy


def write(a: Array, host: Host, after: After = ()) -> Future[None]:
    """`host` has a's dtype and shape, and must be left alone until the future is done."""
    session, code = a.session, _dtypes.code_of(a.dtype)
    event = session._ordering.send(
        order(session, after), [], [a], lambda place: _native.array_write(a, 0, host, code, place)
    )
    return Future(session, event, None)


def upload(a: Array, host: Host) -> None:
    """The same, but `host` may be changed as soon as this returns."""
    if host.nbytes < LARGE_BYTES and not _ordering.is_shared(host):
        write(a, host.copy())
    else:
        write(a, host)._wait_sent()


def check_writeable(a: Array) -> None:
    if not a.writeable:
        raise InvalidError("assignment destination is read-only")


def spread(host: Host, shape: tuple[int, ...]) -> Host:
    """Broadcasts as an assignment does, where leading single axes may go."""
    extra = max(host.ndim - len(shape), 0)
    try:
        host = host.reshape(host.shape[extra:]) if extra else host
        return host if host.shape == shape else np.broadcast_to(host, shape)
    except ValueError:
        raise ArgumentError(f"expects the shape {shape}, got {host.shape}") from None


def assign(a: Array, values: ArrayLike | Array) -> None:
    """Broadcasts, and converts as NumPy's assignment does. The two may overlap."""
    check_writeable(a)
    session = a.session
    if not isinstance(values, _arrays.Array):
        if isinstance(values, np.ndarray):
            session._ordering.await_downloads(values)
        host = _dtypes.to_host(values, a.dtype)
        if not host.ndim and _dtypes.is_number(a.dtype):
            values = constant(session, (), host, a.dtype)
        elif host.size == a.size:
            return upload(a, spread(host, a.shape))
        else:
            values = session.asarray(host)
    elif values.dtype != a.dtype and not (
        _dtypes.is_number(a.dtype) and _dtypes.is_number(values.dtype)
    ):
        raise ArgumentError(f"{values.dtype} cannot become {a.dtype} on the device")
    _send(session, (values,), (a,), _native.array_assign, a, values)


def assign_after(a: Array, values: Array, after: After) -> Future[None]:
    check_writeable(a)
    session = a.session

    def enqueue(place: _native.Order) -> _native.Handle:
        _native.array_assign(a, values, place)
        return _native.queue_barrier(session._handle, order(session))

    return Future(
        session, session._ordering.send(order(session, after), [values], [a], enqueue), None
    )


@functools.lru_cache(maxsize=256)
def _reduction_settings(
    axes: tuple[int, ...] | int | None, keepdims: bool, dtype: DType | None
) -> tuple[bytes, ...]:
    return _operations.setting_texts({"axis": axes, "keepdims": keepdims or None, "dtype": dtype})


def reduce(
    name: str,
    a: Array,
    axes: tuple[int, ...] | int | None,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """sum, prod, mean, min, max, argmin or argmax, in one kernel with the work that feeds it."""
    if not _dtypes.is_number(a.dtype):
        raise ArgumentError(f"{name} takes numbers, got {a.dtype}")
    texts = _reduction_settings(axes, bool(keepdims), None if dtype is None else np.dtype(dtype))
    return _operations.send(a.session, name, [a], texts, None, (a,))


def _as_bytes(a: Array) -> Array:
    """With one more axis."""
    return view(a, (*a.shape, a.dtype.itemsize), (*a.strides, 1), dtype=np.uint8)


def take(a: Array, index: Array, axis: int, mode: Mode) -> Array:
    """take_along_axis, deferred. The two have as many axes, and are broadcast along the others."""
    if _dtypes.code_of(a.dtype) <= _dtypes.LAST_NUMBER:
        return _send(a.session, (a, index), (), _native.array_take, a, index, axis, _MODES[mode])
    taken = take(_as_bytes(a), index[..., None], axis, mode)
    records = empty(a.session, taken.shape[:-1], a.dtype)
    assign(_as_bytes(records), taken)
    return records


def put(
    a: Array,
    index: Array,
    values: ArrayLike | Array,
    axis: int,
    mode: Mode,
    combine: Literal["assign", "add", "minimum", "maximum"] = "assign",
) -> None:
    """put_along_axis. To assign, any one of the values for an element wins."""
    check_writeable(a)
    if not isinstance(values, _arrays.Array):
        host = _dtypes.to_host(values, a.dtype)
        values = a.session.asarray(host) if host.ndim else constant(a.session, (), host, a.dtype)
    if not _dtypes.is_number(a.dtype) and (values.dtype != a.dtype or combine != "assign"):
        raise ArgumentError(f"{values.dtype} cannot be put into {a.dtype} on the device")
    if _dtypes.code_of(a.dtype) > _dtypes.LAST_NUMBER:
        return put(_as_bytes(a), index[..., None], _as_bytes(values), axis, mode)
    arguments = a, index, values, axis, _MODES[mode], combine
    _send(a.session, (index, values), (a,), _native.array_put, *arguments)
