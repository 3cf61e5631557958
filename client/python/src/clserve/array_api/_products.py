"""Products of vectors and matrices."""

from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InvalidError
from .._primitives import reduce, run
from ._base import as_dtype, deliver, flat, operands
from ._joining import stack
from ._shapes import diagonal, moveaxis

__all__ = [
    "cross", "dot", "matmul", "matvec", "outer", "trace", "vecdot", "vecmat",
]  # fmt: skip


def matmul(x1: Any, x2: Any, /, out: Any = None, *, dtype: Any = None) -> Any:
    a, b = operands(x1, x2)
    if dtype is not None:
        a, b = as_dtype(a, dtype), as_dtype(b, dtype)
    return deliver(a @ b, out[0] if isinstance(out, tuple) else out)


def _summed_products(a: Array, b: Array) -> Array:
    """Along the last axis, in one fused kernel. float16 is rounded only at the end."""
    if a.shape[-1] != b.shape[-1]:
        raise InvalidError(f"vectors of {a.shape[-1]} and {b.shape[-1]} elements have no product")
    dtype = np.promote_types(a.dtype, b.dtype)
    products = (as_dtype(a, np.float32) if dtype == np.float16 else a) * b
    return as_dtype(reduce("sum", products, (products.ndim - 1,), False, products.dtype), dtype)


def dot(a: Any, b: Any, out: Any = None) -> Any:
    x, y = operands(a, b)
    if not x.ndim or not y.ndim:
        return deliver(x * y, out)
    return deliver(x @ y if y.ndim <= 2 else run("dot", x, y), out)


def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Array:
    a, b = (moveaxis(x, axis, -1) for x in operands(x1, x2))
    return _summed_products(a.conj(), b)


def matvec(x1: Any, x2: Any, /) -> Array:
    matrices, vectors = operands(x1, x2)
    return (matrices @ vectors[..., None])[..., 0]


def vecmat(x1: Any, x2: Any, /) -> Array:
    vectors, matrices = operands(x1, x2)
    return (vectors.conj()[..., None, :] @ matrices)[..., 0, :]


def outer(a: Any, b: Any, out: Any = None) -> Any:
    x, y = operands(a, b)
    return deliver(flat(x)[:, None] * flat(y), out)


def trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> Any:
    return diagonal(a, offset, axis1, axis2).sum(-1, dtype, out)


def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = operands(a, b)
    u, v = list(moveaxis(x, axisa, 0)), list(moveaxis(y, axisb, 0))
    if len(u) == len(v) == 2:
        return u[0] * v[1] - u[1] * v[0]
    if not {len(u), len(v)} <= {2, 3}:
        raise InvalidError(f"a cross product takes 2 or 3 components, not {len(u)} and {len(v)}")
    for short in (u, v):
        short += [short[0].dtype.type(0)] * (3 - len(short))
    return stack([u[i - 2] * v[i - 1] - u[i - 1] * v[i - 2] for i in range(3)], axisc)
