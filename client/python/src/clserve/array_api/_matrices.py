"""Identity, triangular and Vandermonde matrices, and the indices of diagonals and triangles."""

import operator
from typing import Any

from .._arrays import Array
from .._dtypes import native
from .._errors import InvalidError
from .._primitives import apply, cast, positions
from .._session import Session
from ._base import BOOL, in_order, operand, session_among, session_of, shape_of
from ._creation import ones_like
from ._ranges import arange

__all__ = [
    "diag_indices", "diag_indices_from", "eye", "identity", "tri", "tril", "tril_indices",
    "tril_indices_from", "triu", "triu_indices", "triu_indices_from", "vander",
]  # fmt: skip


def _diagonals(session: Session, rows: Any, columns: Any) -> Array:
    """The diagonal on which each element of a matrix lies, with 0 for the main one."""
    rows, columns = shape_of((rows, rows if columns is None else columns))
    return positions(session, (1, columns)) - positions(session, (rows, 1))


def eye(
    N: Any,
    M: Any = None,
    k: int = 0,
    dtype: Any = None,
    order: str = "C",
    *,
    device: Session | None = None,
) -> Array:
    is_one = _diagonals(session_of(device), N, M) == operator.index(k)
    return in_order(cast(is_one, native(dtype)), order)


def identity(n: Any, dtype: Any = None, *, device: Session | None = None) -> Array:
    return eye(n, dtype=dtype, device=device)


def tri(
    N: Any, M: Any = None, k: int = 0, dtype: Any = None, *, device: Session | None = None
) -> Array:
    return cast(_diagonals(session_of(device), N, M) <= operator.index(k), native(dtype))


def _triangle(m: Any, comparison: str, k: int) -> Array:
    a = operand(m)
    if not a.ndim:
        raise InvalidError("a triangle needs at least one dimension")
    offsets = _diagonals(a.session, a.shape[-2:][0], a.shape[-1])
    return apply("where", apply(comparison, offsets, operator.index(k)), a, a.dtype.type(0))


def tril(m: Any, k: int = 0) -> Array:
    return _triangle(m, "less_equal", k)


def triu(m: Any, k: int = 0) -> Array:
    return _triangle(m, "greater_equal", k)


def tril_indices(n: int, k: int = 0, m: int | None = None) -> Any:
    return tri(n, m, k, BOOL).nonzero()


def triu_indices(n: int, k: int = 0, m: int | None = None) -> Any:
    return (~tri(n, m, k - 1, BOOL)).nonzero()


def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    return (arange(n),) * ndim


def tril_indices_from(arr: Any, k: int = 0) -> Any:
    return tril(ones_like(arr, BOOL), k).nonzero()


def triu_indices_from(arr: Any, k: int = 0) -> Any:
    return triu(ones_like(arr, BOOL), k).nonzero()


def diag_indices_from(arr: Any) -> tuple[Array, ...]:
    if arr.ndim < 2 or len(set(arr.shape)) > 1:
        raise InvalidError(f"the shape {arr.shape} has no diagonal")
    return (arange(len(arr), device=session_among([arr])),) * int(arr.ndim)


def vander(x: Any, N: int | None = None, increasing: bool = False) -> Array:
    a = operand(x)
    if a.ndim != 1:
        raise InvalidError(f"vander takes a vector, got the shape {a.shape}")
    powers = arange(a.size if N is None else N, device=a.session)
    return a[:, None] ** (powers if increasing else powers.size - 1 - powers)
