"""The `linalg` extension of the Array API standard, with the other names of numpy.linalg.

Programs catch LinAlgError to try another way, so the calls that can raise it wait for the device.
"""

from __future__ import annotations

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from .._arrays import Array
from .._errors import InvalidError, LinAlgError, UnsupportedError
from .._jobs import Recording
from .._primitives import apply, constant, run
from . import _products, _shapes
from ._base import as_dtype, axes_of, copied, deliver, flat, inexact, operand, operands
from ._contractions import tensordot
from ._matrices import eye
from ._products import dot, matmul, vecdot
from ._shapes import broadcast_to, matrix_transpose, moveaxis, reshape

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals",
    "eigvalsh", "inv", "lstsq", "matmul", "matrix_norm", "matrix_power", "matrix_rank",
    "matrix_transpose", "multi_dot", "norm", "outer", "pinv", "qr", "slogdet", "solve", "svd",
    "svdvals", "tensordot", "tensorinv", "tensorsolve", "trace", "vecdot", "vector_norm",
]  # fmt: skip


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


def _refuse(what: str) -> NoReturn:
    raise UnsupportedError(
        f"{what} needs eigenvalues or an SVD, which clserve lacks; use NumPy on a copy from .get()"
    )


def _refused(name: str) -> Callable[..., NoReturn]:
    def function(*arguments: Any, **options: Any) -> NoReturn:
        _refuse(f"linalg.{name}")

    function.__name__ = function.__qualname__ = name
    function.__doc__ = "Refused: it needs eigenvalues or an SVD."
    return function


cond = _refused("cond")
eig = _refused("eig")
eigh = _refused("eigh")
eigvals = _refused("eigvals")
eigvalsh = _refused("eigvalsh")
matrix_rank = _refused("matrix_rank")
pinv = _refused("pinv")
svd = _refused("svd")
svdvals = _refused("svdvals")


class _SingularValues:
    """Holds their place in lstsq's result, so that it unpacks as NumPy's does."""

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        _refuse("the last result of linalg.lstsq")

    __array__ = __bool__ = __getitem__ = __iter__ = __len__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    def __repr__(self) -> str:
        return "<singular values: not computed>"


def _matrices(x: Any, *, square: bool = False) -> Array:
    a = operand(x)
    if a.ndim < 2:
        raise LinAlgError(f"expected a matrix or a stack of them, got shape {a.shape}")
    if square and a.shape[-2] != a.shape[-1]:
        raise LinAlgError(f"expected square matrices, got shape {a.shape}")
    return a


def _squared_size(a: Array) -> Array:
    return a.real * a.real + a.imag * a.imag if a.dtype.kind == "c" else a * a


def _answer(name: str, *inputs: Array, **settings: Any) -> Array:
    """Runs an operation that a matrix may have no answer to, and raises if it has none."""
    result = run(name, *inputs, **settings)
    if result.size and not isinstance(result.session, Recording):
        try:
            result[(0,) * result.ndim].get()
        except LinAlgError:
            with contextlib.suppress(LinAlgError):
                result.session.finish()  # or the program's next one would raise it again
            raise
    return result


def cholesky(a: Any, /, *, upper: bool = False) -> Array:
    """Reads only the lower triangle, or with `upper` only the upper."""
    a = _matrices(a, square=True)
    if upper:
        return matrix_transpose(_answer("cholesky", matrix_transpose(a)))
    return _answer("cholesky", a)


def det(a: Any) -> Array:
    return run("det", _matrices(a, square=True))


def slogdet(a: Any) -> SlogdetResult:
    both = run("slogdet", _matrices(a, square=True))
    return SlogdetResult(both[..., 0], both[..., 1].real)


def inv(a: Any) -> Array:
    return _answer("inv", _matrices(a, square=True))


def solve(a: Any, b: Any) -> Array:
    a, b = operands(a, b)
    return _answer("solve", _matrices(a, square=True), b)


def qr(a: Any, mode: str = "reduced") -> QRResult | Array:
    """Past 256 rows, the signs of Q's columns and R's rows may differ from NumPy's."""
    a = _matrices(a)
    if mode not in ("reduced", "complete", "r"):
        raise InvalidError(f"mode is {mode!r}, but must be 'reduced', 'complete' or 'r'")
    r = run("qr", a, factor="r")
    if mode == "r":
        return r
    if mode == "reduced":
        return QRResult(run("qr", a, factor="q"), r)
    tall = constant(a.session, a.shape, 0, r.dtype)
    tall[..., : r.shape[-2], :] = r
    return QRResult(run("qr", a, factor="complete"), tall)


def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Array, Array, int, Any]:
    """For a matrix of full rank. The singular values are not computed, and refuse any use."""
    a, b = operands(a, b)
    if a.ndim != 2 or b.ndim not in (1, 2) or a.shape[0] != b.shape[0]:
        raise LinAlgError(f"lstsq cannot fit shape {a.shape} to shape {b.shape}")
    x = _answer("lstsq", a, b, rcond=None if rcond is None else float(rcond))
    rows, columns = a.shape
    if rows > columns:
        residuals = flat(_squared_size(b - a @ x).sum(axis=0))
    else:
        residuals = constant(a.session, (0,), 0, x.real.dtype)
    return x, residuals, min(rows, columns), _SingularValues()


def tensorsolve(a: Any, b: Any, axes: Sequence[int] | None = None) -> Array:
    a, b = operands(a, b)
    if axes is not None:
        a = moveaxis(a, tuple(axes), tuple(range(-len(axes), 0)))
    if a.size != b.size**2:
        raise LinAlgError(f"shapes {a.shape} and {b.shape} do not make a square system")
    x = solve(reshape(a, (b.size, b.size)), flat(b))
    return reshape(x, a.shape[b.ndim :])


def tensorinv(a: Any, ind: int = 2) -> Array:
    a = operand(a)
    if ind <= 0:
        raise InvalidError(f"ind is {ind}, but must be positive")
    inverse = inv(reshape(a, (math.prod(a.shape[:ind]), math.prod(a.shape[ind:]))))
    return reshape(inverse, a.shape[ind:] + a.shape[:ind])


def matrix_power(a: Any, n: int) -> Array:
    a, n = _matrices(a, square=True), operator.index(n)
    if n == 0:
        return copied(broadcast_to(eye(a.shape[-1], dtype=a.dtype, device=a.session), a.shape))
    result = base = inv(a) if n < 0 else a
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result
        if bit == "1":
            result = result @ base
    return result


def multi_dot(arrays: Sequence[Any], *, out: Any = None) -> Any:
    """Multiplies in the order that takes the fewest operations."""
    chain = operands(*arrays)
    if len(chain) < 2:
        raise InvalidError("multi_dot needs at least two arrays")
    if len(chain) == 2:
        return dot(chain[0], chain[1], out)
    if any(a.ndim != 2 for a in chain[1:-1]) or not {chain[0].ndim, chain[-1].ndim} <= {1, 2}:
        raise LinAlgError("multi_dot takes matrices, with a vector only first or last")
    sides = [math.prod(chain[0].shape[:-1]), *(a.shape[0] for a in chain[1:])]
    sides.append(math.prod(chain[-1].shape[1:]))

    @functools.cache
    def cost_and_cut(start: int, end: int) -> tuple[int, int]:
        costs = []
        for cut in range(start + 1, end):
            parts = cost_and_cut(start, cut)[0] + cost_and_cut(cut, end)[0]
            costs.append((parts + sides[start] * sides[cut] * sides[end], cut))
        return min(costs, default=(0, start))

    product = _product_in_order(chain, 0, len(chain), lambda *span: cost_and_cut(*span)[1])
    return deliver(product, out)


def _product_in_order(
    chain: Sequence[Array], start: int, end: int, cut_of: Callable[[int, int], int]
) -> Array:
    if end - start == 1:
        return chain[start]
    cut = cut_of(start, end)
    left = _product_in_order(chain, start, cut, cut_of)
    return left @ _product_in_order(chain, cut, end, cut_of)


def _largest(a: Array, axis: Any, keepdims: bool) -> Array:
    """Of sizes, so that of none is zero."""
    return (a.max if a.size else a.sum)(axis=axis, keepdims=keepdims)


def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: float = 2) -> Array:
    a = inexact(operand(x))
    if isinstance(ord, str):
        raise InvalidError(f"a vector has no norm of order {ord!r}")
    if ord in (None, 2):
        return apply("sqrt", _squared_size(a).sum(axis=axis, keepdims=keepdims))
    sizes = abs(a)
    if ord == math.inf:
        return _largest(sizes, axis, keepdims)
    if ord == -math.inf:
        return sizes.min(axis=axis, keepdims=keepdims)
    if ord == 0:
        return as_dtype(a != 0, sizes.dtype).sum(axis=axis, keepdims=keepdims)
    if ord == 1:
        return sizes.sum(axis=axis, keepdims=keepdims)
    return (sizes ** float(ord)).sum(axis=axis, keepdims=keepdims) ** (1 / float(ord))


def _matrix_norm(a: Array, axes: tuple[int, ...], keepdims: bool, ord: Any) -> Array:
    if ord in (None, "fro", "f"):
        return vector_norm(a, axis=axes, keepdims=keepdims)
    if ord in (2, -2, "nuc"):
        _refuse(f"a matrix norm of order {ord!r}")
    if ord not in (1, -1, math.inf, -math.inf):
        raise InvalidError(f"a matrix has no norm of order {ord!r}")
    sums = vector_norm(a, axis=axes[0] if abs(ord) == 1 else axes[1], keepdims=True, ord=1)
    return _largest(sums, axes, keepdims) if ord > 0 else sums.min(axis=axes, keepdims=keepdims)


def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    return norm(x, ord, (-2, -1), keepdims)


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    a = operand(x)
    if ord is None and axis is None:
        return vector_norm(a, keepdims=keepdims)
    axes = tuple(range(a.ndim)) if axis is None else axes_of(axis, a.ndim)
    if len(axes) == 1:
        return vector_norm(a, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise InvalidError(f"a norm is over one axis or two, not {len(axes)}")
    return _matrix_norm(a, axes, keepdims, ord)


def outer(x1: Any, x2: Any, /) -> Any:
    a, b = operands(x1, x2)
    if (a.ndim, b.ndim) != (1, 1):
        raise InvalidError(f"expected two vectors, got shapes {a.shape} and {b.shape}")
    return _products.outer(a, b)


def cross(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    a, b = operands(x1, x2)
    if (a.shape[axis], b.shape[axis]) != (3, 3):
        raise InvalidError(f"expected vectors of 3 elements, got shapes {a.shape} and {b.shape}")
    return _products.cross(a, b, axis=axis)


def diagonal(x: Any, /, *, offset: int = 0) -> Array:
    return _shapes.diagonal(x, offset, axis1=-2, axis2=-1)


def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Array:
    return diagonal(x, offset=offset).sum(axis=-1, dtype=dtype)
