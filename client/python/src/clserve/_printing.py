"""Prints device arrays as NumPy prints its own."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from . import _arrays
from ._dtypes import Host
from ._errors import Error

if TYPE_CHECKING:
    from ._arrays import Array


def _edges(a: Array, edge: int) -> Host:
    """The elements that a summary shows, with one unused place for the rest of each long axis."""
    small = np.zeros([min(length, 2 * edge + 1) for length in a.shape], a.dtype)
    ends = [slice(edge), slice(-max(edge, 1), None)]
    corners = itertools.product(*(ends if n > 2 * edge else [slice(None)] for n in a.shape))
    for corner, download in [(corner, a[corner].get_async()) for corner in corners]:
        small[corner] = download.result()
    return small


def _with_shape(text: str, shape: tuple[int, ...], width: int) -> str:
    """From version 2.2, NumPy ends a summary with the shape, on a new line if need be."""
    found = re.fullmatch(r"(.*\],)\s+shape=\([\d, ]*\)(.*)", text, re.DOTALL)
    if not found:
        return text
    body, ending = found[1], f"shape={shape}{found[2]}"
    fits = len(body.rpartition("\n")[2]) + 1 + len(ending) <= width
    return body + (" " if fits else "\n" + " " * len("array(")) + ending


def text(a: Array, style: Callable[[object], str]) -> str:
    """`style` is repr or str. Debuggers and tracebacks call those, so a failure is only shown."""
    options = np.get_printoptions()
    try:
        if isinstance(a, _arrays.Scalar):
            return style(a.get()[()])
        if a.size <= options["threshold"] or not a.ndim:
            return style(a.get())
        small = _edges(a, options["edgeitems"])
    except Error as error:
        return f"<clserve.Array {a.dtype} {a.shape}: {error}>"
    with np.printoptions(threshold=0):
        return _with_shape(style(small), a.shape, options["linewidth"])
