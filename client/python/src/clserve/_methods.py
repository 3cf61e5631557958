"""Gives device arrays NumPy's methods and protocols."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from . import _functions, _native, _operations, _primitives
from ._errors import InvalidError
from ._operations import run

if TYPE_CHECKING:
    from ._arrays import Array


def _method(name: str) -> Callable[..., Array]:
    def method(self: Any, /, *args: Any, **settings: Any) -> Any:
        return _functions.call(getattr(np, name), (self, *args), settings)

    method.__name__ = name
    method.__doc__ = f"numpy.{name}, on the device."
    return method


class Methods(_native.Array):
    """The part of Array that computes. Results stay on the device, and nothing waits for them."""

    __slots__ = ()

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

    def __repr__(self) -> str:
        return f"<clserve.Array {self.dtype} {self.shape}>"

    def astype(self: Any, dtype: DTypeLike) -> Array:
        return _primitives.cast(self, dtype)

    def transpose(self: Any, *axes: Any) -> Array:
        given = axes[0] if len(axes) == 1 else axes or None
        order = range(self.ndim)[::-1] if given is None else given
        return _primitives.transpose(self, tuple(range(self.ndim)[axis] for axis in order))

    def reshape(self: Any, *shape: Any) -> Array:
        try:
            sizes = np.broadcast_to(np.uint8(0), self.shape).reshape(*shape).shape
        except ValueError as error:
            raise InvalidError(str(error)) from None
        view = _primitives.reshape(self, sizes)
        return self.copy().reshape(sizes) if view is None else view

    def ravel(self) -> Array:
        return self.reshape(-1)

    def conj(self) -> Array:
        return run("conjugate", self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
        if not all(map(_primitives.is_operand, inputs)):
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
