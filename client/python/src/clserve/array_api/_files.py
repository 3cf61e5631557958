"""NumPy's files and texts. Saving downloads, and loading uploads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import Array
from ._base import upload

__all__ = [
    "array2string", "array_repr", "array_str", "frombuffer", "fromfile", "fromiter", "genfromtxt",
    "load", "loadtxt", "save", "savetxt", "savez", "savez_compressed",
]  # fmt: skip


def _downloading(function: Callable[..., Any]) -> Callable[..., Any]:
    def on_host(value: Any) -> Any:
        return value.get() if isinstance(value, Array) else value

    def call(*args: Any, **named: Any) -> Any:
        return function(*map(on_host, args), **{key: on_host(x) for key, x in named.items()})

    call.__name__ = call.__qualname__ = function.__name__
    return call


def _uploading(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **named: Any) -> Any:
        found = function(*args, **named)
        return upload(None, found) if isinstance(found, np.ndarray) else found

    call.__name__ = call.__qualname__ = function.__name__
    return call


save = _downloading(np.save)
savez = _downloading(np.savez)
savez_compressed = _downloading(np.savez_compressed)
savetxt = _downloading(np.savetxt)
array2string = _downloading(np.array2string)
array_repr = _downloading(np.array_repr)
array_str = _downloading(np.array_str)

load = _uploading(np.load)
loadtxt = _uploading(np.loadtxt)
genfromtxt = _uploading(np.genfromtxt)
frombuffer = _uploading(np.frombuffer)
fromfile = _uploading(np.fromfile)
fromiter = _uploading(np.fromiter)
