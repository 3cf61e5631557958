"""Data types, constants, and what the namespace tells of itself."""

import builtins
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._arrays import Array, Scalar
from .._dtypes import DType
from .._errors import InvalidError
from .._primitives import cast
from .._session import Session, default_session, open_sessions
from ._base import check_cast, dtype_of, has_float64, in_order, operand, promoted, session_of

__all__ = [
    "astype", "bool", "can_cast", "finfo", "iinfo", "iscomplexobj", "isdtype", "isrealobj",
    "isscalar", "ndarray", "result_type",
]  # fmt: skip

bool = np.bool_
ndarray = Array

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}
_STANDARD = [np.dtype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8 c8 c16".split()]  # noqa: SIM905


def astype(
    x: Any,
    dtype: Any,
    /,
    order: str = "K",
    casting: str = "unsafe",
    subok: builtins.bool = True,
    copy: builtins.bool = True,
    *,
    device: Session | None = None,
) -> Array:
    a = operand(x) if device is None else operand(x).to_device(device)
    target = np.dtype(dtype)
    if casting != "unsafe":
        check_cast(a.dtype, target, casting)
    if not copy and target == a.dtype:
        return in_order(a, order)
    return in_order(cast(a, target), order)


def can_cast(from_: Any, to: Any, casting: Any = "safe") -> builtins.bool:
    return np.can_cast(dtype_of(from_), to, casting)


def finfo(dtype: Any, /) -> SimpleNamespace:
    """NumPy's, with Python's floats, as the standard asks."""
    limits = np.finfo(dtype_of(dtype))
    reals = (
        "eps",
        "epsneg",
        "max",
        "min",
        "resolution",
        "smallest_normal",
        "smallest_subnormal",
        "tiny",
    )
    others = ("bits", "dtype", "maxexp", "minexp", "nexp", "nmant", "precision")
    return SimpleNamespace(
        **{name: float(getattr(limits, name)) for name in reals},
        **{name: getattr(limits, name) for name in others},
    )


def iinfo(dtype: Any, /) -> Any:
    return np.iinfo(dtype_of(dtype))


def isdtype(dtype: Any, kind: Any) -> builtins.bool:
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if not isinstance(kind, str):
        return builtins.bool(np.dtype(dtype) == kind)
    if kind not in _KINDS:
        raise InvalidError(f"{kind!r} is no kind of dtype; there are {', '.join(_KINDS)}")
    return np.dtype(dtype).kind in _KINDS[kind]


def result_type(*arrays_and_dtypes: Any) -> DType:
    return promoted(*arrays_and_dtypes)


def iscomplexobj(x: Any) -> builtins.bool:
    return x.dtype.kind == "c" if isinstance(x, Array) else np.iscomplexobj(x)


def isrealobj(x: Any) -> builtins.bool:
    return not iscomplexobj(x)


def isscalar(element: Any) -> builtins.bool:
    return isinstance(element, Scalar) or np.isscalar(element)


class _Info:
    """The standard's inspection functions. A device is a session."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 8}

    def default_device(self) -> Session:
        return default_session()

    def devices(self) -> tuple[Session, ...]:
        return tuple(open_sessions()) or (default_session(),)

    def default_dtypes(self, *, device: Session | None = None) -> dict[str, DType]:
        return {
            "real floating": np.dtype("f8"),
            "complex floating": np.dtype("c16"),
            "integral": np.dtype("i8"),
            "indexing": np.dtype("i8"),
        }

    def dtypes(self, *, device: Session | None = None, kind: Any = None) -> dict[str, DType]:
        is_wide = has_float64(session_of(device))
        return {
            dtype.name: dtype
            for dtype in _STANDARD
            if (is_wide or dtype.char not in "dD") and (kind is None or isdtype(dtype, kind))
        }


def __array_namespace_info__() -> _Info:
    return _Info()
