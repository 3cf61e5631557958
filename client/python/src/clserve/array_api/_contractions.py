"""Sums of products over any axes. Each becomes one matrix product, or one fused reduction."""

from __future__ import annotations

import math
import operator
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array
from .._errors import ArgumentError, InvalidError
from .._primitives import reduce
from ._base import as_dtype, axes_of, deliver, flat, operands, promoted
from ._shapes import diagonal, reshape, transpose

__all__ = ["einsum", "inner", "kron", "tensordot", "vdot"]


class _Labelled(NamedTuple):
    array: Array
    labels: list[Hashable]

    @property
    def lengths(self) -> dict[Hashable, int]:
        return dict(zip(self.labels, self.array.shape, strict=True))

    def arranged(self, labels: Iterable[Hashable]) -> Array:
        """A view with these axes, of which any that it lacks have length 1."""
        order = list(labels)
        if order == self.labels:
            return self.array
        axes = tuple(self.labels.index(label) for label in order if label in self.labels)
        shape = tuple(self.lengths.get(label, 1) for label in order)
        return reshape(transpose(self.array, axes), shape)

    def summed(self, kept: Sequence[Hashable]) -> _Labelled:
        axes = tuple(axis for axis, label in enumerate(self.labels) if label not in kept)
        if not axes:
            return self
        total = reduce("sum", self.array, axes, dtype=self.array.dtype)
        return _Labelled(total, [label for label in self.labels if label in kept])


def _contract(a: _Labelled, b: _Labelled, kept: Sequence[Hashable]) -> _Labelled:
    """Multiplies them, and sums over the labels that are not kept."""
    a, b = a.summed([*kept, *b.labels]), b.summed([*kept, *a.labels])
    shared = [label for label in a.labels if label in b.labels]
    batch = [label for label in shared if label in kept]
    inner = [label for label in shared if label not in kept]
    rows = [label for label in a.labels if label not in shared]
    columns = [label for label in b.labels if label not in shared]
    lengths = a.lengths | b.lengths
    m, k, n = (math.prod(lengths[label] for label in group) for group in (rows, inner, columns))
    if not inner or m == 1 or n == 1:
        labels = list(lengths)
        dtype = a.array.dtype
        first = as_dtype(a.arranged(labels), np.float32 if dtype == np.float16 else dtype)
        total = _Labelled(first * b.arranged(labels), labels).summed(kept)
        return _Labelled(as_dtype(total.array, dtype), total.labels)
    stack = tuple(lengths[label] for label in batch)
    left = reshape(a.arranged(batch + rows + inner), (*stack, m, k))
    right = reshape(b.arranged(batch + inner + columns), (*stack, k, n))
    labels = batch + rows + columns
    return _Labelled(reshape(left @ right, tuple(lengths[label] for label in labels)), labels)


def _in_one_dtype(arrays: Sequence[Array], dtype: Any = None) -> list[Array]:
    common = promoted(*arrays) if dtype is None else np.dtype(dtype)
    return [as_dtype(a, common) for a in arrays]


def tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    a, b = _in_one_dtype(operands(a, b))
    if not isinstance(axes, Iterable):
        count = operator.index(axes)
        if count < 0:
            raise InvalidError(f"axes is {count}, but must not be negative")
        axes = range(-count, 0), range(count)
    of_a, of_b = (
        axes_of(tuple(given) if isinstance(given, Iterable) else given, x.ndim)
        for given, x in zip(axes, (a, b), strict=True)
    )
    if [a.shape[axis] for axis in of_a] != [b.shape[axis] for axis in of_b]:
        raise InvalidError(f"axes {of_a} of shape {a.shape} do not match {of_b} of {b.shape}")
    partners = dict(zip(of_b, of_a, strict=True))
    left = _Labelled(a, list(range(a.ndim)))
    right = _Labelled(b, [partners.get(axis, a.ndim + axis) for axis in range(b.ndim)])
    kept = [label for label in left.labels + right.labels if label not in of_a]
    return _contract(left, right, kept).arranged(kept)


def inner(a: Any, b: Any, /) -> Array:
    a, b = operands(a, b)
    return tensordot(a, b, (-1, -1) if a.ndim and b.ndim else 0)


def vdot(a: Any, b: Any, /) -> Array:
    a, b = operands(a, b)
    a = a.conj()
    if a.shape == b.shape:
        return tensordot(a, b, a.ndim)
    return tensordot(flat(a), flat(b), 1)


def kron(a: Any, b: Any) -> Array:
    a, b = operands(a, b)
    ndim = max(a.ndim, b.ndim)
    pairs = list(zip(*((1,) * (ndim - x.ndim) + x.shape for x in (a, b)), strict=True))
    outer = reshape(a, tuple(length for first, _ in pairs for length in (first, 1)))
    within = reshape(b, tuple(length for _, second in pairs for length in (1, second)))
    return reshape(outer * within, tuple(first * second for first, second in pairs))


def _labels_of(term: str, ndim: int) -> list[Hashable]:
    """Letters, with the axes of "..." numbered backwards from -1, so that they broadcast."""
    before, dots, after = term.partition("...")
    letters, unnamed = before + after, ndim - len(before + after)
    if letters and not (letters.isascii() and letters.isalpha()):
        raise InvalidError(
            f"einsum: the subscripts {term!r} must be letters, and at most one '...'"
        )
    if unnamed < 0 or (unnamed and not dots):
        raise InvalidError(f"einsum: the subscripts {term!r} do not fit {ndim} axes")
    return [*before, *range(-unnamed, 0), *after]


def _result_labels(term: str | None, inputs: Sequence[_Labelled]) -> list[Hashable]:
    given = [label for operand in inputs for label in operand.labels]
    letters = [label for label in given if isinstance(label, str)]
    if term is None:
        term = "..." + "".join(sorted(letter for letter in letters if letters.count(letter) == 1))
    labels = _labels_of(term, len(term.replace("...", "")) + len(set(given) - set(letters)))
    if len(set(labels)) < len(labels) or not set(labels) <= set(given):
        raise InvalidError(f"einsum: the result's subscripts {term!r} must be distinct, and in use")
    return labels


def _without_repeats(operand: _Labelled) -> _Labelled:
    a, labels = operand
    for second, label in enumerate(labels):
        first = labels.index(label)
        if first < second:
            if a.shape[first] != a.shape[second]:
                raise InvalidError(f"einsum: {label!r} stands for unequal axes of shape {a.shape}")
            rest = [other for axis, other in enumerate(labels) if axis not in (first, second)]
            return _without_repeats(_Labelled(diagonal(a, 0, first, second), [*rest, label]))
    return operand


def _without_broadcast_axes(inputs: Sequence[_Labelled]) -> list[_Labelled]:
    lengths: dict[Hashable, int] = {}
    for operand in inputs:
        for label, length in operand.lengths.items():
            if length != 1 and lengths.setdefault(label, length) != length:
                raise InvalidError(f"einsum: {label!r} has lengths {lengths[label]} and {length}")
    narrowed = []
    for operand in inputs:
        own = {label: n for label, n in operand.lengths.items() if n == lengths.get(label, 1)}
        narrowed.append(_Labelled(reshape(operand.array, tuple(own.values())), list(own)))
    return narrowed


def einsum(
    subscripts: str,
    /,
    *arrays: Any,
    out: Array | None = None,
    dtype: Any = None,
    optimize: Any = False,
) -> Any:
    """More than two operands are contracted from left to right, whatever `optimize` says."""
    if not isinstance(subscripts, str):
        raise ArgumentError("einsum takes its subscripts as a string, not as lists")
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    terms = given.split(",")
    if len(terms) != len(arrays):
        raise InvalidError(f"einsum: {subscripts!r} names {len(terms)} operands, got {len(arrays)}")
    converted = _in_one_dtype(operands(*arrays), dtype)
    inputs = [
        _Labelled(a, _labels_of(term, a.ndim)) for a, term in zip(converted, terms, strict=True)
    ]
    labels = _result_labels(wanted if arrow else None, inputs)
    total, *rest = _without_broadcast_axes([_without_repeats(operand) for operand in inputs])
    while rest:
        factor, *rest = rest
        total = _contract(total, factor, labels + [name for later in rest for name in later.labels])
    return deliver(total.summed(labels).arranged(labels), out, "safe")
