"""Indexing by arrays of integers and booleans."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._errors import UnsupportedError

if TYPE_CHECKING:
    from ._arrays import Array


def get(a: Array, key: Any) -> Array:
    raise UnsupportedError("an index must be integers, slices, None and ...")


def put(a: Array, key: Any, values: Any) -> None:
    raise UnsupportedError("an index must be integers, slices, None and ...")
