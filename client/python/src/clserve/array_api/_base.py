"""What the functions share: their operands, axes, result types and `out`."""

import operator
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from .. import _dtypes
from .._arrays import Array, Scalar
from .._dtypes import DType
from .._errors import ArgumentError, InvalidError, UnsupportedError
from .._indexing import as_dtype as as_dtype
from .._indexing import reshaped
from .._primitives import assign, cast, constant
from .._session import Session, default_session

Axes: TypeAlias = int | Iterable[int] | None

BOOL, INT64, FLOAT32, FLOAT64 = map(np.dtype, ("?", "i8", "f4", "f8"))
NUMBERS = (bool, int, float, complex)
WHOLE = slice(None)
_ON_DEVICE = {Array, Scalar}
_SCALARS = (*NUMBERS, np.generic)

_NumpyAxisError: Any = getattr(np, "exceptions", np).AxisError


class AxisError(ArgumentError, _NumpyAxisError):  # type: ignore[misc]
    """An axis is out of range."""

    def __init__(self, *details: Any) -> None:
        _NumpyAxisError.__init__(self, *details)


class MissingError(UnsupportedError, AttributeError):
    """NumPy has the name, and this namespace has not."""


def unsupported(name: str) -> UnsupportedError:
    return MissingError(f"NumPy's {name} is not built in; call it on array.get()")


def missing(module: Any, name: str) -> Exception:
    """The error for a name that the stand-in for one of NumPy's modules lacks."""
    if name.startswith("_") or name not in dir(module):
        return AttributeError(f"neither clserve nor {module.__name__} has the name {name!r}")
    return unsupported(f"{module.__name__}.{name}".removeprefix("numpy."))


def session_of(device: Session | None) -> Session:
    if device is None:
        return default_session()
    if not isinstance(device, Session):
        raise InvalidError(f"a device is a clserve.Session, such as array.device, not {device!r}")
    return device


def has_float64(session: Session) -> bool:
    """Without it, the daemon emulates arithmetic and logarithms, but no other function."""
    return "cl_khr_fp64" in session.device.extensions.split()


def session_among(values: Iterable[Any]) -> Session:
    """That of the first device array, else the default one."""
    for value in values:
        if isinstance(value, Array):
            return value.session
    return default_session()


def _first_array(values: list[Any] | tuple[Any, ...]) -> Array | None:
    """In nested lists."""
    if any(issubclass(kind, Array | list | tuple) for kind in set(map(type, values))):
        for value in values:
            found = _first_array(value) if isinstance(value, list | tuple) else value
            if isinstance(found, Array):
                return found
    return None


def upload(session: Session | None, values: Any, dtype: Any = None) -> Array:
    """Host data as a new array. Device arrays inside lists are copied on the device."""
    if isinstance(values, list | tuple) and (inner := _first_array(values)) is not None:
        session = session or inner.session
        rows = [row if isinstance(row, Array) else upload(session, row, dtype) for row in values]
        if len({row.shape for row in rows}) > 1:
            raise InvalidError("the rows of an array must have one shape")
        common = np.result_type(*{row.dtype for row in rows}) if dtype is None else np.dtype(dtype)
        result = constant(session, (len(rows), *rows[0].shape), 0, common)
        for i, row in enumerate(rows):
            assign(result[i, ...], row)
        return result
    host, session = _dtypes.to_host(values, dtype), session or default_session()
    if host.ndim or host.dtype.kind not in "biufc":
        return session.asarray(host)
    return constant(session, (), host[()], host.dtype)[...]


def operand(x: Any) -> Array:
    return x if isinstance(x, Array) else upload(None, x)


def beside(a: Array, x: Any) -> Array:
    """`x` on the device of `a`."""
    return x if isinstance(x, Array) else upload(a.session, x)


def operands(*values: Any) -> list[Array]:
    if set(map(type, values)) <= _ON_DEVICE:
        return list(values)
    session = session_among(values)
    return [x if isinstance(x, Array) else upload(session, x) for x in values]


def is_scalar(x: Any) -> bool:
    """Whether it is one number on the host."""
    return isinstance(x, _SCALARS)


def weak_operands(*values: Any) -> list[Any]:
    """Like `operands`, but numbers stay as they are, provided that one value is an array."""
    if all(map(is_scalar, values)):
        common = promoted(*values)
        return [upload(None, x, common) for x in values]
    session = session_among(values)
    return [x if isinstance(x, Array) or is_scalar(x) else upload(session, x) for x in values]


def on_host(x: Any) -> Any:
    """For a parameter that decides a shape. It waits if that is on the device."""
    return x.get()[()] if isinstance(x, Array) else x


def promoted(*values: Any) -> DType:
    """NumPy 2's result_type, in which Python's numbers count only by their kind."""
    weak = [type(value) for value in values if type(value) in NUMBERS]
    strong = [dtype_of(value) for value in values if type(value) not in NUMBERS]
    common: DType = np.result_type(*(strong or weak))
    for kind in weak:
        if kind is complex and common.kind == "f":
            common = np.promote_types(common, np.complex64)
        elif common.kind == "b" or (common.kind in "iu" and kind in (float, complex)):
            common = np.promote_types(common, kind)
    return common


def dtype_of(value: Any) -> DType:
    return value.dtype if isinstance(value, Array | np.ndarray | np.generic) else np.dtype(value)


def inexact(a: Array) -> Array:
    return a if a.dtype.kind in "fc" else cast(a, FLOAT64)


def copied(a: Array) -> Array:
    """A copy that can be written, also of a scalar."""
    copy = cast(a, a.dtype)
    return copy if a.ndim else copy[...]


def flat(a: Array) -> Array:
    return a if a.ndim == 1 else reshaped(a, (a.size,))


def axis_of(axis: Any, ndim: int) -> int:
    """Counted from the first."""
    index = operator.index(axis)
    if not -ndim <= index < ndim:
        raise AxisError(index, ndim)
    return index + ndim if index < 0 else index


def axes_of(axes: Any, ndim: int) -> tuple[int, ...]:
    """None is all of them."""
    if type(axes) is int:
        return (axis_of(axes, ndim),)
    if axes is None:
        return tuple(range(ndim))
    found = tuple([axis_of(axis, ndim) for axis in integers(axes)])
    if len(set(found)) < len(found):
        raise InvalidError(f"an axis is repeated in {axes}")
    return found


def integers(values: Any) -> tuple[int, ...]:
    """One integer or several."""
    if type(values) is int:
        return (values,)
    if type(values) in (tuple, list) or np.ndim(values := on_host(values)):
        return tuple(map(operator.index, values))
    return (operator.index(values),)


def shape_of(shape: Any) -> tuple[int, ...]:
    lengths = integers(shape)
    if lengths and min(lengths) < 0:
        raise InvalidError(f"the shape {lengths} has a negative length")
    return lengths


def along(a: Array, axis: int, part: Any) -> Array:
    """Indexes one axis."""
    return a[(WHOLE,) * axis + (part,)]


def with_length(shape: tuple[int, ...], axis: int, length: int) -> tuple[int, ...]:
    return (*shape[:axis], length, *shape[axis + 1 :])


def check_cast(source: DType, target: DType, casting: Any) -> None:
    if source != target and not np.can_cast(source, target, casting):
        raise ArgumentError(f"cannot cast {source} to {target} by the rule {casting!r}")


def deliver(result: Array, out: Any, casting: str = "same_kind") -> Any:
    """Returns the result, or `out` once it holds the result. A NumPy array waits for it."""
    if out is None:
        return result
    if not isinstance(out, Array | np.ndarray):
        raise ArgumentError(f"`out` must be an array, not {type(out).__name__}")
    if out.shape != result.shape:
        raise InvalidError(f"the result has the shape {result.shape}, and `out` {out.shape}")
    check_cast(result.dtype, out.dtype, casting)
    if isinstance(out, Array):
        assign(out, result)
    else:
        out[...] = result.get()
    return out


def in_order(a: Array, order: str | None) -> Array:
    """The array, or a column-major copy of it if `order` asks for that."""
    return copied(a.T).T if order == "F" and not a.flags.f_contiguous else a
