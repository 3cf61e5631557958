"""NumPy's dtypes as the library's, and conversions that never change a value silently."""

import functools
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _native
from ._errors import ArgumentError

DType: TypeAlias = np.dtype[Any]
Host: TypeAlias = NDArray[Any]
Shape: TypeAlias = SupportsIndex | Iterable[SupportsIndex]

_NUMBER_CODES = "b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16"
NUMBERS: dict[str, DType] = {dtype.name: dtype for dtype in map(np.dtype, _NUMBER_CODES.split())}
"""The dtypes that the device computes with, by the library's names for them."""
is_number = frozenset(NUMBERS.values()).__contains__
LAST_NUMBER = _native.dtype_parse("complex128")


def native(dtype: DTypeLike) -> DType:
    """The dtype in this machine's byte order, which is the device's."""
    given: DType = np.dtype(dtype)
    if given.hasobject:
        raise ArgumentError(f"dtype {given} holds Python objects, which a device cannot follow")
    return given if given.isnative and not given.names else given.newbyteorder("=")


@functools.lru_cache(maxsize=1024)
def code_of(dtype: DType) -> int:
    """Dates and durations are int64 to a kernel. Whatever else is no plain number is a record."""
    if dtype.kind in "mM":
        return _native.dtype_parse("int64")
    if dtype.kind in "biufc" and (code := _native.dtype_parse(dtype.name)):
        return code
    if not 0 < dtype.itemsize <= _native.CLS_MAX_RECORD:
        raise ArgumentError(
            f"dtype {dtype} has {dtype.itemsize} bytes, and an element may have 1 to "
            f"{_native.CLS_MAX_RECORD}"
        )
    return _native.dtype_parse(f"record{dtype.itemsize}")


def from_name(name: str) -> DType:
    """The dtype for one of the library's names. It knows a record by its size alone."""
    if name.startswith("record"):
        return np.dtype(f"V{name.removeprefix('record')}")
    return np.dtype("uint8" if name == "raw" else name)


def shape_of(shape: Shape) -> tuple[int, ...]:
    sizes = shape if isinstance(shape, Iterable) else [shape]
    return tuple(operator.index(size) for size in sizes)


def to_host(values: ArrayLike, dtype: DTypeLike | None = None) -> Host:
    """np.asarray, in the device's byte order."""
    if hasattr(values, "mask") and isinstance(values, np.ma.MaskedArray):
        raise ArgumentError("a device array has no mask; pass x.filled(value)")
    host = np.asarray(values, dtype)
    return host.astype(native(host.dtype), copy=False)


def _names(dtype: DType) -> list[object]:
    return [(name, _names(dtype[name].base)) for name in dtype.names or ()]


def convert(values: ArrayLike, dtype: DType) -> Host:
    """Values as `dtype`. Python's numbers may be rounded to a float, and never wrapped or cut.

    A NumPy array has a dtype of its own, so it is converted only where NumPy calls that safe.
    """
    if isinstance(values, np.ndarray | np.void):
        # NumPy would pair records' fields by their order.
        if not np.can_cast(values.dtype, dtype) or _names(values.dtype) != _names(dtype):
            raise ArgumentError(f"expects {dtype}, got {values.dtype}; convert it with astype")
        return to_host(values, dtype)
    if dtype.kind not in "biufc":
        return to_host(values, dtype)
    # As objects, since NumPy makes floats of a list with both 1 and 2**63.
    given = np.asarray(values, None if dtype.kind in "fc" else object)
    try:
        if given.dtype.kind not in "biufO" + dtype.kind:
            raise TypeError(f"they are {given.dtype}")
        if dtype.kind in "fc":
            with np.errstate(over="raise"):
                return given.astype(dtype)
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        for value in given.flat:
            if int(value) != value or not low <= int(value) <= high:
                raise ValueError(f"{value!r} would change")
        return given.astype(dtype)
    except (TypeError, ValueError, ArithmeticError) as error:
        raise ArgumentError(f"the values do not fit {dtype}: {error}") from None
