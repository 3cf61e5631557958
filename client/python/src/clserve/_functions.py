"""NumPy's functions on device arrays, with NumPy's signatures and meanings.

They are listed one by one, since a name is not enough: np.resize is not the operation `resize`.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ._errors import InvalidError, UnsupportedError
from ._operations import run


def unsupported(name: str) -> UnsupportedError:
    return UnsupportedError(f"NumPy's {name} is not built in; call it on array.get()")


def _direct(function: Any, name: str) -> Callable[..., Any]:
    """For an operation of one input, whose settings are the function's other parameters."""

    def call(a: Any, *args: Any, **named: Any) -> Any:
        if args:
            _, *given = inspect.signature(function).bind(a, *args, **named).arguments.items()
            named = dict(given)
        return run(name, a, **named)

    return call


def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **named: Any) -> Any:
    low, high = named.pop("min", a_min), named.pop("max", a_max)
    if low is None:
        return run("minimum", a, high, out=out, **named)
    if high is None:
        return run("maximum", a, low, out=out, **named)
    return run("clip", a, low, high, out=out, **named)


def _any(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return run("sum", a != 0, axis=axis, keepdims=keepdims) > 0


def _all(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return run("sum", a == 0, axis=axis, keepdims=keepdims) == 0


def _var(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    mean = run("mean", a, axis=axis, keepdims=True)
    squares = run("evaluate", a, mean, expr="square(absolute(a - m))", names="a,m")
    count = a.size // max(mean.size, 1)
    return run("sum", squares, axis=axis, keepdims=keepdims) / float(max(count - ddof, 0))


def _histogram(a: Any, bins: int = 10, range: Any = None) -> Any:
    return tuple(
        run(name, a, bins=bins, range=range) for name in ("histogram", "histogram_bin_edges")
    )


def _longer_first(a: Any, v: Any) -> bool:
    if np.ndim(a) != 1 or np.ndim(v) != 1:
        raise InvalidError("NumPy convolves and correlates in 1-D; for 2-D, see clserve.ops")
    return len(a) >= len(v)


def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    return run("convolve", *((a, v) if _longer_first(a, v) else (v, a)), mode=mode)


def _correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    if not _longer_first(a, v) and mode != "full":
        raise unsupported("correlate with a longer second input")
    return run("correlate", a, v, mode=mode)


_DIRECT = "sum prod mean min max argmin argmax cumsum sort argsort transpose real imag"
_FOURIER = "fft ifft rfft irfft fftn ifftn"
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(np, name): _direct(getattr(np, name), name) for name in _DIRECT.split()},
    **{getattr(np.fft, name): _direct(getattr(np.fft, name), name) for name in _FOURIER.split()},
    np.amin: _direct(np.amin, "min"),
    np.amax: _direct(np.amax, "max"),
    np.dot: lambda a, b, out=None: run("dot", a, b, out=out),
    np.where: lambda *inputs: run("where", *inputs),
    np.clip: _clip,
    np.any: _any,
    np.all: _all,
    np.var: _var,
    np.std: lambda *args, **named: run("sqrt", _var(*args, **named)),
    np.histogram: _histogram,
    np.convolve: _convolve,
    np.correlate: _correlate,
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    np.copy: lambda a: a.copy(),
    np.ravel: lambda a: a.ravel(),
    np.reshape: lambda a, shape: a.reshape(shape),
    np.zeros_like: lambda a, dtype=None: a.session.zeros(
        a.shape, a.dtype if dtype is None else dtype
    ),
    np.ones_like: lambda a, dtype=None: a.session.ones(
        a.shape, a.dtype if dtype is None else dtype
    ),
}


def call(function: Any, args: Sequence[Any], named: Mapping[str, Any]) -> Any:
    if function not in _FUNCTIONS:
        raise unsupported(function.__name__)
    return _FUNCTIONS[function](*args, **named)
