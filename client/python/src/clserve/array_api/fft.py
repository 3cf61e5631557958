"""Fourier transforms, as numpy.fft. float32 stays float32, as in NumPy 2."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InvalidError
from .._primitives import apply, positions, run
from .._session import Session
from ._base import (
    FLOAT64,
    Axes,
    as_dtype,
    axes_of,
    axis_of,
    deliver,
    integers,
    missing,
    operand,
    session_of,
    shape_of,
)
from ._joining import roll

_OPPOSITE = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}


def _transform(name: str, a: Array, n: int | None, axis: int, norm: str | None) -> Array:
    if norm not in _OPPOSITE:
        raise InvalidError(f"norm must be 'backward', 'ortho' or 'forward', not {norm!r}")
    if name == "hfft":
        return _transform("irfft", a.conj(), n, axis, _OPPOSITE[norm])
    if name == "ihfft":
        return _transform("rfft", a, n, axis, _OPPOSITE[norm]).conj()
    length = None if n is None else integers(n)[0]
    return run(name, a, n=length, axis=axis_of(axis, a.ndim), norm=norm)


def _over_one_axis(name: str) -> Callable[..., Any]:
    def transform(
        a: Any, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None
    ) -> Any:
        return deliver(_transform(name, operand(a), n, axis, norm), out)

    transform.__name__ = transform.__qualname__ = name
    return transform


fft = _over_one_axis("fft")
ifft = _over_one_axis("ifft")
rfft = _over_one_axis("rfft")
irfft = _over_one_axis("irfft")
hfft = _over_one_axis("hfft")
ihfft = _over_one_axis("ihfft")


def _complex_axes(name: str, a: Array, steps: list[tuple[int, Any]], norm: str | None) -> Array:
    """Each step is an axis and its length. One plan takes them all if none changes its length."""
    axes = [axis for axis, _ in steps]
    if axes and len(set(axes)) == len(axes) and all(n in (None, a.shape[i]) for i, n in steps):
        return run(f"{name}n", a, axes=axes, norm=norm)
    for axis, length in reversed(steps):
        a = _transform(name, a, length, axis, norm)
    return a


def _over_axes(name: str, default_axes: tuple[int, ...] | None) -> Callable[..., Any]:
    kind = name[:-1]

    def transform(
        a: Any,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = default_axes,
        norm: str | None = None,
        out: Any = None,
    ) -> Any:
        x = operand(a)
        given = range(-(x.ndim if s is None else len(s)), 0) if axes is None else axes
        chosen = [axis_of(axis, x.ndim) for axis in given]
        lengths = [None] * len(chosen) if s is None else integers(s)
        if len(lengths) != len(chosen):
            raise InvalidError(f"s has {len(lengths)} lengths for {len(chosen)} axes")
        steps = [(i, x.shape[i] if n == -1 else n) for i, n in zip(chosen, lengths, strict=True)]
        if kind in ("fft", "ifft"):
            return deliver(_complex_axes(kind, x, steps, norm), out)
        axis, length = steps.pop()
        if kind == "rfft":
            x = _complex_axes("fft", _transform(kind, x, length, axis, norm), steps, norm)
        else:
            x = _transform(kind, _complex_axes("ifft", x, steps, norm), length, axis, norm)
        return deliver(x, out)

    transform.__name__ = transform.__qualname__ = name
    return transform


fftn = _over_axes("fftn", None)
ifftn = _over_axes("ifftn", None)
rfftn = _over_axes("rfftn", None)
irfftn = _over_axes("irfftn", None)
fft2 = _over_axes("fft2", (-2, -1))
ifft2 = _over_axes("ifft2", (-2, -1))
rfft2 = _over_axes("rfft2", (-2, -1))
irfft2 = _over_axes("irfft2", (-2, -1))


def _frequencies(cycles: Array, n: int, d: Any, dtype: Any) -> Array:
    return as_dtype(cycles * (1.0 / (n * d)), FLOAT64 if dtype is None else dtype)


def fftfreq(n: int, d: Any = 1.0, device: Session | None = None, *, dtype: Any = None) -> Array:
    places = positions(session_of(device), shape_of(n))
    return _frequencies(apply("where", 2 * places < n, places, places - n), n, d, dtype)


def rfftfreq(n: int, d: Any = 1.0, device: Session | None = None, *, dtype: Any = None) -> Array:
    return _frequencies(positions(session_of(device), shape_of(n // 2 + 1)), n, d, dtype)


def _shifted(x: Any, axes: Axes, direction: int) -> Array:
    a = operand(x)
    chosen = axes_of(axes, a.ndim)
    return roll(a, [direction * (a.shape[axis] // 2) for axis in chosen], chosen)


def fftshift(x: Any, axes: Axes = None) -> Array:
    return _shifted(x, axes, 1)


def ifftshift(x: Any, axes: Axes = None) -> Array:
    return _shifted(x, axes, -1)


def __getattr__(name: str) -> Any:
    raise missing(np.fft, name)
