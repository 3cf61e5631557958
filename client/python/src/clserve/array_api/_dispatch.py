"""Finds the function of this package that stands for one of NumPy's."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import array_api
from ._base import unsupported

_MODULES = {
    "numpy": "",
    "numpy.fft": "fft",
    "numpy.linalg": "linalg",
    "numpy.lib.stride_tricks": "",
}
_NUMPY_1_NAMES = {"round_": "round", "product": "prod", "cumproduct": "cumprod"}
_NUMPY_1_NAMES |= {"alltrue": "all", "sometrue": "any"}
# These come with no array when they are called with `like=`.
_MAKERS = {"arange", "array", "asanyarray", "asarray", "ascontiguousarray", "empty", "eye", "full"}
_MAKERS |= {"identity", "ones", "tri", "zeros"}


def for_ufunc(ufunc: np.ufunc, method: str) -> Callable[..., Any]:
    name = ufunc.__name__
    if name == "clip":  # which ndarray.clip calls
        return array_api.clip
    own = getattr(array_api, name, None) if getattr(np, name, None) is ufunc else None
    found: Callable[..., Any] | None = own if method == "__call__" else getattr(own, method, None)
    if found is None:
        raise unsupported(f"{name}.{method}".removesuffix(".__call__"))
    return found


@functools.cache
def for_function(function: Callable[..., Any]) -> tuple[Callable[..., Any], bool]:
    """Also says whether it must be told the device."""
    module, name = function.__module__, _NUMPY_1_NAMES.get(function.__name__, function.__name__)
    found = None
    if module in _MODULES:
        inner = _MODULES[module]
        found = getattr(getattr(array_api, inner, None) if inner else array_api, name, None)
    if found is None:
        raise unsupported(f"{module}.{name}".removeprefix("numpy."))
    return found, name in _MAKERS
