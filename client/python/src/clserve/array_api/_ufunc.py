"""Elementwise functions with the keywords and methods of NumPy's ufuncs."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _indexing
from .._arrays import Array
from .._dtypes import native
from .._errors import ArgumentError, InvalidError
from .._primitives import apply, broadcast, positions, run
from . import _reductions as reductions
from ._base import (
    BOOL,
    INT64,
    NUMBERS,
    along,
    as_dtype,
    axes_of,
    axis_of,
    beside,
    check_cast,
    deliver,
    is_scalar,
    operand,
    operands,
    promoted,
    session_among,
    unsupported,
    upload,
)
from ._joining import append

_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "add": reductions.sum,
    "multiply": reductions.prod,
    "minimum": reductions.min,
    "maximum": reductions.max,
}
_SCANS = {"add": "cumsum", "multiply": "cumprod", "minimum": "cummin", "maximum": "cummax"}
_ON_BOOLEANS = {"logical_and": "minimum", "logical_or": "maximum"}
# Those that may combine elements in any order, with their identities.
_COMMUTATIVE = {
    **dict.fromkeys(["bitwise_or", "bitwise_xor", "gcd", "hypot"], 0),
    **dict.fromkeys(["logaddexp", "logaddexp2"], -np.inf),
    **dict.fromkeys(["fmin", "fmax", "lcm"]),
    "bitwise_and": -1,
    "logical_and": True,
    "logical_or": False,
    "logical_xor": False,
}


def _rest_of_segments(starts: Array, length: int) -> tuple[Array, Array]:
    """For each element that follows the first of a segment, the segment and the element's place."""
    if not starts.size:
        return starts, starts
    counts = apply("maximum", append(starts[1:], length) - starts - 1, 0)
    ends = counts.cumsum()
    total = apply("where", ((starts < 0) | (starts >= length)).any(), -1, ends[-1]).item()
    if total < 0:
        raise IndexError(f"an index of reduceat is out of bounds for an axis with size {length}")
    ranks = positions(starts.session, (total,))
    segments = run("searchsorted", ends, ranks, side="right")
    shifts = _indexing.Selection(starts + 1 + counts - ends, 0, segments, "clip").read()
    return segments, ranks + shifts


class ufunc:
    """`compute` takes arrays and numbers, at least one of them on the device. By default it is the
    built-in function of this name.
    """

    __slots__ = ("__name__", "_compute", "nin")
    nout = 1

    def __init__(self, name: str, nin: int, compute: Callable[..., Array] | None = None) -> None:
        self.__name__ = name
        self.nin = nin
        self._compute = compute or functools.partial(apply, name)

    def __repr__(self) -> str:
        return f"<clserve ufunc {self.__name__!r}>"

    def __call__(self, *args: Any, out: Any = None, **options: Any) -> Any:
        is_plain = out is None and not options and len(args) == self.nin
        if is_plain and (isinstance(args[0], Array) or isinstance(args[-1], Array)):
            return self._compute(*args)
        if len(args) == self.nin + 1 and out is None:
            args, out = args[:-1], args[-1]
        if len(args) != self.nin:
            raise ArgumentError(f"{self.__name__} takes {self.nin} inputs, got {len(args)}")
        if isinstance(out, tuple):
            (out,) = out
        if out is None and not options and all(map(is_scalar, args)):
            # Such as sqrt(2): there is no array, so the result is a number on the host too.
            return getattr(np, self.__name__)(*args)
        return self._call(list(args), out, **options)

    def _call(
        self,
        inputs: list[Any],
        out: Any,
        where: Any = True,
        dtype: Any = None,
        casting: str = "same_kind",
        order: str = "K",
        subok: bool = True,
    ) -> Any:
        session = session_among([*inputs, out, where])
        if all(map(is_scalar, inputs)):
            inputs[0] = upload(session, inputs[0], promoted(*inputs))
        inputs = [x if isinstance(x, Array) or is_scalar(x) else upload(session, x) for x in inputs]
        if self.__name__ == "power" and where is not True and isinstance(inputs[1], Array):
            # A negative exponent that is left out is no error.
            inputs[1] = apply("where", where, inputs[1], inputs[1].dtype.type(0))
        result = self._compute(*inputs) if dtype is None else self._in(dtype, inputs, casting)
        if out is None and where is True:
            return result
        if not isinstance(out, Array | np.ndarray | None):
            raise ArgumentError(f"`out` must be an array, not {type(out).__name__}")
        if where is not True:
            # Without `out`, NumPy leaves the other elements undefined.
            others = result.dtype.type(0) if out is None else out
            check_cast(result.dtype, others.dtype, casting)
            result = apply("where", where, as_dtype(result, others.dtype), others)
        if out is not None and result.shape != out.shape:
            result = broadcast(result, np.broadcast_shapes(result.shape, out.shape))
        return deliver(result, out, casting)

    def _in(self, dtype: Any, inputs: list[Any], casting: str) -> Array:
        """Computes in `dtype`, unless the result has another type than the inputs in any case."""
        wanted, plain = native(dtype), self._compute(*inputs)
        if plain.dtype == wanted:
            return plain
        for x in inputs:
            check_cast(promoted(wanted, x) if type(x) in NUMBERS else x.dtype, wanted, casting)
        result = self._compute(
            *(as_dtype(x, wanted) if isinstance(x, Array) else wanted.type(x) for x in inputs)
        )
        if result.dtype != wanted:
            raise ArgumentError(f"{self.__name__} cannot give {wanted}")
        return result

    def _require_two_inputs(self, method: str) -> None:
        if self.nin != 2:
            raise InvalidError(f"{method} needs a function of two inputs, not {self.__name__}")

    def outer(self, A: Any, B: Any, /, **options: Any) -> Any:
        self._require_two_inputs("outer")
        a, b = operands(A, B)
        return self(a[(..., *(None,) * b.ndim)], b, **options)

    def reduce(
        self,
        array: Any,
        axis: Any = 0,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        self._require_two_inputs("reduce")
        name, a = self.__name__, operand(array)
        out = out[0] if isinstance(out, tuple) else out
        axes = axes_of(None if not a.ndim and axis in (0, -1) else axis, a.ndim)
        options = {"out": out, "keepdims": keepdims, "where": where}
        if name in ("add", "multiply"):
            return _REDUCTIONS[name](a, axes, dtype, initial=initial, **options)
        a = a if dtype is None else as_dtype(a, dtype)
        if name in _REDUCTIONS:
            return _REDUCTIONS[name](a, axes, initial=initial, **options)
        if name in _ON_BOOLEANS and initial is None:
            return (reductions.all if name == "logical_and" else reductions.any)(a, axes, **options)
        if name not in _COMMUTATIVE:
            raise unsupported(f"{name}.reduce")
        a = as_dtype(a, self._compute(a, a).dtype)
        start = _COMMUTATIVE[name] if initial is None else initial
        if start is None and (where is not True or not all(a.shape[i] for i in axes)):
            raise InvalidError(f"{name} has no identity, so this reduction needs `initial`")
        neutral = start if _COMMUTATIVE[name] is None else _COMMUTATIVE[name]
        if where is not True:
            a = apply("where", where, a, np.array(neutral).astype(a.dtype)[()])
        shape = reductions.reduced_shape(a.shape, axes, keepdims)
        first = None if start is None else beside(a, np.array(start).astype(a.dtype))
        if first is not None and not a.size:
            return deliver(broadcast(first, shape).copy()[()], out, "unsafe")
        for i in axes:
            a = self._fold(a, i)
        a = a.copy() if first is None else self._compute(first, a)
        return deliver(_indexing.reshaped(a, shape)[()], out, "unsafe")

    def _fold(self, a: Array, axis: int) -> Array:
        """Combines the halves of an axis until one element is left."""
        while (length := a.shape[axis]) > 1:
            half = length // 2
            folded = self._compute(along(a, axis, slice(half)), along(a, axis, slice(-half, None)))
            if length % 2:
                first = along(folded, axis, slice(1))
                first[...] = self._compute(first, along(a, axis, slice(half, half + 1)))
            a = folded
        return a

    def accumulate(self, array: Any, axis: int = 0, dtype: Any = None, out: Any = None) -> Any:
        self._require_two_inputs("accumulate")
        name, a = self.__name__, operand(array)
        out, axis = out[0] if isinstance(out, tuple) else out, axis_of(axis, a.ndim)
        if name in ("add", "multiply"):
            return deliver(run(_SCANS[name], a, axis=axis, dtype=dtype), out, "unsafe")
        a = a if dtype is None else as_dtype(a, dtype)
        if name in _ON_BOOLEANS:
            name, a = _ON_BOOLEANS[name], as_dtype(a, BOOL)
        if name in _SCANS:
            return deliver(run(_SCANS[name], a, axis=axis), out, "unsafe")
        if name not in _COMMUTATIVE:
            raise unsupported(f"{name}.accumulate")
        result, reach = a.astype(self._compute(a, a).dtype), 1
        while reach < a.shape[axis]:
            later = along(result, axis, slice(reach, None))
            later[...] = self._compute(along(result, axis, slice(-reach)), later)
            reach *= 2
        return deliver(result, out, "unsafe")

    def reduceat(
        self, array: Any, indices: Any, axis: int = 0, dtype: Any = None, out: Any = None
    ) -> Any:
        name = self.__name__
        if name not in ("add", "minimum", "maximum"):
            raise unsupported(f"{name}.reduceat")
        a, starts = operands(array, indices)
        out, axis = out[0] if isinstance(out, tuple) else out, axis_of(axis, a.ndim)
        if starts.ndim != 1 or (starts.size and starts.dtype.kind not in "iu"):
            raise ArgumentError("reduceat takes a vector of integers")
        if dtype is None and name == "add" and a.dtype.kind in "biu":
            dtype = "u8" if a.dtype.kind == "u" else "i8"
        a, starts = a if dtype is None else as_dtype(a, dtype), as_dtype(starts, INT64)
        segments, places = _rest_of_segments(starts, a.shape[axis])
        result = _indexing.Selection(a, axis, starts, "clip").read()
        rest = _indexing.Selection(a, axis, places, "clip").read()
        _indexing.Selection(result, axis, segments, "clip").write(rest, name)
        return deliver(result, out, "unsafe")

    def at(self, a: Any, indices: Any, b: Any = None, /) -> None:
        name = self.__name__
        if name not in ("add", "subtract", "minimum", "maximum"):
            raise unsupported(f"{name}.at")
        if isinstance(a, np.ndarray):
            key = indices if isinstance(indices, tuple) else (indices,)
            copy = upload(session_among([b, *key]), a)
            self.at(copy, indices, b)
            copy.get(a)
            return
        if not isinstance(a, Array) or b is None:
            raise ArgumentError(f"{name}.at takes an array, indices and values")
        values = b if is_scalar(b) else beside(a, b)
        if promoted(a, values).kind in "fc":
            check_cast(promoted(a, values), a.dtype, "same_kind")
        if name == "subtract":
            name, values = "add", -as_dtype(beside(a, values), a.dtype)
        _indexing.select(a, indices).write(values, name)
