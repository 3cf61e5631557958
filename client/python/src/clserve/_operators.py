"""Gives device arrays NumPy's operators, methods and protocols, all as built-in operations."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from . import _functions, _operations
from ._operations import run

if TYPE_CHECKING:
    from ._arrays import Array

    Binary = Callable[[Any, Any], Array]

_OPERANDS = (int, float, complex, list, tuple, np.generic, np.ndarray)


def _binary(name: str) -> tuple[Binary, Binary, Binary]:
    def forward(self: Any, other: Any) -> Any:
        return run(name, self, other) if _is_operand(other) else NotImplemented

    def reflected(self: Any, other: Any) -> Any:
        return run(name, other, self) if _is_operand(other) else NotImplemented

    def in_place(self: Any, other: Any) -> Any:
        return run(name, self, other, out=self) if _is_operand(other) else NotImplemented

    return forward, reflected, in_place


def _unary(name: str) -> Callable[[Any], Array]:
    return lambda self: run(name, self)


def _method(name: str) -> Callable[..., Array]:
    def method(self: Any, /, *args: Any, **settings: Any) -> Any:
        return _functions.call(getattr(np, name), (self, *args), settings)

    method.__name__ = name
    method.__doc__ = f"numpy.{name}, on the device."
    return method


def _is_operand(value: object) -> bool:
    return isinstance(value, (Operators, *_OPERANDS))


class Operators:
    """The part of Array that computes. Results stay on the device, and nothing waits for them."""

    __slots__ = ()

    __add__, __radd__, __iadd__ = _binary("add")
    __sub__, __rsub__, __isub__ = _binary("subtract")
    __mul__, __rmul__, __imul__ = _binary("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _binary("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary("floor_divide")
    __mod__, __rmod__, __imod__ = _binary("remainder")
    __pow__, __rpow__, __ipow__ = _binary("power")
    __and__, __rand__, __iand__ = _binary("bitwise_and")
    __or__, __ror__, __ior__ = _binary("bitwise_or")
    __xor__, __rxor__, __ixor__ = _binary("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _binary("left_shift")
    __rshift__, __rrshift__, __irshift__ = _binary("right_shift")
    __matmul__, __rmatmul__, __imatmul__ = _binary("matmul")
    __lt__ = _binary("less")[0]
    __le__ = _binary("less_equal")[0]
    __gt__ = _binary("greater")[0]
    __ge__ = _binary("greater_equal")[0]
    __eq__ = _binary("equal")[0]  # type: ignore[assignment]
    __ne__ = _binary("not_equal")[0]  # type: ignore[assignment]
    __neg__ = _unary("negative")
    __pos__ = _unary("positive")
    __abs__ = _unary("absolute")
    __invert__ = _unary("invert")

    sum = _method("sum")
    prod = _method("prod")
    mean = _method("mean")
    std = _method("std")
    var = _method("var")
    min = _method("min")
    max = _method("max")
    argmin = _method("argmin")
    argmax = _method("argmax")
    argsort = _method("argsort")
    any = _method("any")
    all = _method("all")
    cumsum = _method("cumsum")
    clip = _method("clip")
    dot = _method("dot")

    def astype(self, dtype: DTypeLike) -> Array:
        return run("astype", self, dtype=np.dtype(dtype))

    def transpose(self, *axes: Any) -> Array:
        return run("transpose", self, axes=axes[0] if len(axes) == 1 else axes or None)

    @property
    def T(self) -> Array:
        return run("transpose", self)

    @property
    def real(self) -> Array:
        return run("real", self)

    @property
    def imag(self) -> Array:
        return run("imag", self)

    def conj(self) -> Array:
        return run("conjugate", self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
        if not all(map(_is_operand, inputs)):
            return NotImplemented
        if method != "__call__" or ufunc.__name__ not in _operations.table():
            raise _functions.unsupported(f"{ufunc.__name__}.{method}".removesuffix(".__call__"))
        if "out" in named:
            named["out"] = named["out"][0]
        return run(ufunc.__name__, *inputs, **named)

    def __array_function__(
        self, function: Any, types: object, args: Sequence[Any], named: Mapping[str, Any]
    ) -> Any:
        return _functions.call(function, args, named)
