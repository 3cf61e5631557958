"""Runs the library's built-in operations, which it lists itself."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _arrays, _dtypes, _native
from ._errors import ArgumentError, InvalidError
from ._futures import order

if TYPE_CHECKING:
    from ._arrays import Array
    from ._session import Session


@dataclass(frozen=True)
class Operation:
    """A built-in operation. Call it with inputs by position and settings by name."""

    name: str
    family: str
    inputs: str
    summary: str
    min_inputs: int
    max_inputs: int
    settings: tuple[tuple[str, str, str], ...]
    """Each has a name, a default and a summary."""

    def __call__(self, /, *inputs: Any, **settings: Any) -> Array:
        return run(self.name, *inputs, **settings)

    def __repr__(self) -> str:
        settings = "".join(f", {name}={default or '...'}" for name, default, _ in self.settings)
        return f"{self.name}({self.inputs}{settings}): {self.summary}"


@functools.cache
def table() -> Mapping[str, Operation]:
    return {fields[0]: Operation(*fields) for fields in _native.ops_list()}


def _text(name: str, value: object) -> str:
    if name == "dtype":
        return str(np.dtype(value).name)  # type: ignore[call-overload]
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return ",".join(_text(name, item) for item in value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def setting_texts(settings: Mapping[str, Any]) -> tuple[bytes, ...]:
    return tuple(f"{k}={_text(k, v)}".encode() for k, v in settings.items() if v is not None)


def _input(session: Session, name: str, value: Any, kept: list[Array]) -> object:
    if type(value) in (int, float):
        return value
    if value is None:
        raise ArgumentError(f"{name} takes arrays and numbers, got None")
    if not isinstance(value, _arrays.Array):
        value = _dtypes.to_host(value)
    if value.dtype.kind not in "biufc":
        raise ArgumentError(f"{name} takes numbers, got {value.dtype}")
    if isinstance(value, np.ndarray) and not value.ndim:
        return value.tobytes(), _dtypes.code_of(value.dtype)
    kept.append(session.asarray(value))
    return kept[-1]


def _weaken(value: Any, arrays: list[Array]) -> Any:
    """As in NumPy 2, Python's numbers take their precision from the arrays beside them."""
    if type(value) is not complex and (type(value) is not int or -(2**63) <= value < 2**64):
        return value
    common = np.result_type(*(array.dtype for array in arrays))
    if type(value) is int:
        return float(value) if common.kind in "fc" else value
    return np.asarray(
        value, np.result_type(common, np.complex64 if common.kind in "fc" else complex)
    )


def run(name: str, /, *inputs: Any, out: Array | None = None, **settings: Any) -> Array:
    """Sends a built-in operation, and returns its result without waiting.

    One input must be on the device, and the others are uploaded. A setting of None is left out.
    """
    arrays = [value for value in (*inputs, out) if isinstance(value, _arrays.Array)]
    if not arrays:
        raise ArgumentError(f"{name} needs a device array; use session.asarray or session.op")
    return run_in(arrays[0].session, name, [_weaken(v, arrays) for v in inputs], out, settings)


def run_in(
    session: Session, name: str, inputs: Any, out: Array | None, settings: Mapping[str, Any]
) -> Array:
    if out is not None and not (isinstance(out, _arrays.Array) and out.dtype.kind in "biufc"):
        raise ArgumentError("`out` must be a device array of numbers; to download, use get(out)")
    if out is not None and not out.writeable:
        raise InvalidError("output array is read-only")
    if name in ("sort", "argsort") and settings.get("axis", -1) is None and inputs:
        inputs = [session.asarray(inputs[0]).ravel(), *inputs[1:]]  # as in NumPy
    kept: list[Array] = []
    values = [_input(session, name, value, kept) for value in inputs]

    return send(session, name, values, setting_texts(settings), out, kept)


def send(
    session: Session,
    name: str,
    values: list[object],
    texts: tuple[bytes, ...],
    out: Array | None,
    reads: Sequence[Array],
) -> Array:
    if session._ordering.before_queues is None:
        return _native.op_enqueue(session, name, values, texts, out, None)
    return session._ordering.send_marked(
        session._handle,
        order(session),
        reads,
        [] if out is None else [out],
        lambda place: _native.op_enqueue(session, name, values, texts, out, place),
    )
