"""Quantiles, histograms and covariances."""

import math
import operator
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import ArgumentError, InvalidError
from .._indexing import Selection, reshaped
from .._primitives import apply, cast, constant, positions, run, take
from ._base import (
    FLOAT32,
    FLOAT64,
    INT64,
    NUMBERS,
    Axes,
    as_dtype,
    axes_of,
    beside,
    deliver,
    on_host,
    operand,
    operands,
    promoted,
    unsupported,
)
from ._joining import concatenate
from ._reductions import average, reduced_shape
from ._shapes import atleast_2d, diagonal, moveaxis, squeeze
from ._sorting import searchsorted, sort

__all__ = [
    "bincount", "corrcoef", "cov", "histogram", "histogram2d", "histogram_bin_edges", "histogramdd",
    "median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile",
]  # fmt: skip

_ROUNDINGS = {"lower": "floor", "higher": "ceil", "nearest": "rint"}
# Many additions to few bins wait for each other. `histogram` counts those in local memory.
_FEW_BINS, _MANY_ELEMENTS = 4096, 2**17


def _quantiles(
    a: Any, q: Any, axis: Axes, out: Any, method: str, keepdims: bool, *, skips_nan: bool
) -> Any:
    """The method "median" is "midpoint", as the mean of the two elements."""
    if method not in ("linear", "midpoint", "median", *_ROUNDINGS):
        raise unsupported(f"quantile with method={method!r}")
    x, shares = operand(a), np.asarray(on_host(q))
    if not np.all((shares >= 0) & (shares <= 1)):
        raise InvalidError("quantiles must be from 0 to 1, and percentiles from 0 to 100")
    axes = axes_of(axis, x.ndim)
    shape, length = reduced_shape(x.shape, axes, keepdims), math.prod(x.shape[i] for i in axes)
    dtype = x.dtype if method in _ROUNDINGS or x.dtype.kind in "fc" else FLOAT64
    if type(q) not in NUMBERS and method not in _ROUNDINGS:
        dtype = promoted(dtype, shares)
    if not length:
        nothing = constant(x.session, shares.shape + shape, math.nan, promoted(dtype, 1.0))
        return deliver(nothing, out, "unsafe")

    lines = moveaxis(x, axes, tuple(range(x.ndim - len(axes), x.ndim)))
    lines = sort(reshaped(lines, (math.prod(shape), length)))
    has_nan = x.dtype.kind in "fc"
    last = (lines == lines).sum(1, keepdims=True) - 1 if skips_nan and has_nan else length - 1
    row = beside(x, shares.astype(float).reshape(-1 if shares.ndim else ()))
    place = reshaped(row, (1, row.size)) * last

    def element(rounding: str) -> Array:
        return as_dtype(take(lines, cast(apply(rounding, place), INT64), 1, "clip"), dtype)

    if method in _ROUNDINGS:
        result = element(_ROUNDINGS[method])
    else:
        low, high, weight = element("floor"), element("ceil"), place - apply("floor", place)
        if method == "median":
            result = apply("where", weight == 0, low, (low + high) / 2)
        else:
            weight = as_dtype(apply("ceil", weight) / 2 if method == "midpoint" else weight, dtype)
            gap = high - low
            result = apply("where", weight < 0.5, low + gap * weight, high - gap * (1 - weight))
    if has_nan and not skips_nan:
        result = apply("where", apply("isnan", lines[:, -1:]), math.nan, result)
    return deliver(reshaped(result.T, shares.shape + shape)[()], out, "unsafe")


def _median(name: str) -> Any:
    def median(
        a: Any,
        axis: Axes = None,
        out: Any = None,
        overwrite_input: bool = False,
        keepdims: bool = False,
    ) -> Any:
        return _quantiles(a, 0.5, axis, out, "median", keepdims, skips_nan=name.startswith("nan"))

    median.__name__ = median.__qualname__ = name
    return median


def _quantile(name: str, whole: int) -> Any:
    def quantile(
        a: Any,
        q: Any,
        axis: Axes = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Any:
        shares = q / whole if type(q) in NUMBERS else np.asarray(on_host(q)) / whole
        return _quantiles(a, shares, axis, out, method, keepdims, skips_nan=name.startswith("nan"))

    quantile.__name__ = quantile.__qualname__ = name
    return quantile


median = _median("median")
nanmedian = _median("nanmedian")
quantile = _quantile("quantile", 1)
nanquantile = _quantile("nanquantile", 1)
percentile = _quantile("percentile", 100)
nanpercentile = _quantile("nanpercentile", 100)


def _tally_by_sorting(index: Array, length: int, weights: Array) -> Array:
    """The last of each run of equal indices collects the run's sum, over distances that double."""
    order = run("argsort", index)
    keys, sums, reach = index[order], weights[order], 1
    while reach < keys.size:
        sums[reach:] += apply("where", keys[reach:] == keys[:-reach], sums[:-reach], 0)
        reach *= 2
    bins = positions(index.session, (length,))
    last = searchsorted(keys, bins, "right") - 1
    return apply("where", keys[last] == bins, sums[last], 0)


def _tally(index: Array, length: int, weights: Array | None) -> Array:
    """An index outside the bins counts for none."""
    dtype = INT64 if weights is None else promoted(weights, FLOAT64)
    if weights is not None and weights.shape != index.shape:
        raise InvalidError(f"the weights have the shape {weights.shape}, not {index.shape}")
    has_wide_atomics = "cl_khr_int64_base_atomics" in index.session.device.extensions
    if weights is not None and index.size and not has_wide_atomics:
        return _tally_by_sorting(index.ravel(), length, as_dtype(weights, dtype).ravel())
    totals = constant(index.session, (length,), 0, dtype)
    if index.size:
        Selection(totals, 0, index, "drop").write(1 if weights is None else weights, "add")
    return totals


def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Array:
    index = operand(x) if weights is None else operands(x, weights)[0]
    if index.size and index.dtype.kind not in "biu":
        raise ArgumentError(f"bincount takes integers, not {index.dtype}")
    if index.ndim != 1 or minlength < 0:
        raise InvalidError("bincount takes a vector, and a minlength that is not negative")
    index = as_dtype(index, INT64)
    # As unsigned numbers, negative ones are the greatest.
    length = as_dtype(index, np.uint64).max().item() + 1 if index.size else 0
    if length > 2**63:
        raise InvalidError("bincount takes no negative numbers")
    length = max(length, operator.index(minlength))
    if weights is None and length <= _FEW_BINS and index.size >= _MANY_ELEMENTS:
        return run("histogram", as_dtype(index, FLOAT32), bins=length, range=[0, length])
    return _tally(index, length, None if weights is None else beside(index, weights))


def _limits(limits: Any) -> Any:
    return None if limits is None else [float(limit) for limit in limits]


def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Array:
    if isinstance(bins, str):
        raise unsupported(f"histogram with bins={bins!r}")
    x = a if isinstance(a, Array) else operands(a, bins)[0]
    if not np.ndim(bins):
        return run("histogram_bin_edges", x, bins=operator.index(bins), range=_limits(range))
    known = bins if isinstance(bins, Array) else np.asarray(bins)
    if known.ndim != 1 or (known[1:] < known[:-1]).any():
        raise InvalidError("the edges of bins must be a vector that rises")
    return beside(x, bins)


def _bin_of(x: Array, edges: Array) -> Array:
    """The last bin includes its upper edge. What is in no bin gets -1."""
    index = searchsorted(edges[:-1], x, "right") - 1
    return apply("where", x <= edges[-1], index, -1)


def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[Array, Array]:
    x = a if isinstance(a, Array) else operands(a, bins, 0 if weights is None else weights)[0]
    edges = histogram_bin_edges(x, bins, range)
    if weights is None and not np.ndim(bins):
        counts = run("histogram", x, bins=edges.size - 1, range=_limits(range))
    else:
        given = None if weights is None else beside(x, weights)
        counts = _tally(_bin_of(x, edges), edges.size - 1, given)
        counts = counts if given is None else as_dtype(counts, given.dtype)
    if density:
        counts = counts / as_dtype(edges[1:] - edges[:-1], FLOAT64) / counts.sum()
    return counts, edges


def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[Array, list[Array]]:
    is_table = isinstance(sample, Array | np.ndarray)
    columns = list(atleast_2d(operand(sample).T)) if is_table else operands(*sample)
    each = bins if isinstance(bins, list | tuple) or np.ndim(bins) else [bins] * len(columns)
    ranges = [None] * len(columns) if range is None else range
    edges = [histogram_bin_edges(*given) for given in zip(columns, each, ranges, strict=True)]
    shape = tuple(ends.size - 1 for ends in edges)
    index: Any = 0
    for column, ends in zip(columns, edges, strict=True):
        own = _bin_of(column, ends)
        index = apply("where", (own < 0) | (index < 0), -1, index * (ends.size - 1) + own)
    counts = _tally(index, math.prod(shape), None if weights is None else beside(index, weights))
    result = reshaped(as_dtype(counts, FLOAT64), shape)
    if density:
        result = result / result.sum()
        for axis, ends in enumerate(edges):
            result = result / (ends[1:] - ends[:-1])[(..., *(None,) * (len(shape) - axis - 1))]
    return result, edges


def histogram2d(
    x: Any,
    y: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Any = None,
) -> tuple[Array, ...]:
    is_sequence = isinstance(bins, list | tuple) or np.ndim(bins)
    each = bins if is_sequence and len(bins) == 2 else [bins, bins]
    counts, edges = histogramdd([x, y], each, range, density, weights)
    return counts, *edges


def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Array:
    given = operands(m) if y is None else operands(m, y)
    if any(a.ndim > 2 for a in given):
        raise InvalidError("cov takes vectors and matrices")
    rows = [atleast_2d(a if rowvar else a.T) for a in given]
    x = as_dtype(rows[0] if y is None else concatenate(rows), dtype or promoted(*given, FLOAT64))
    factors = [as_dtype(beside(x, w), x.real.dtype) for w in (fweights, aweights) if w is not None]
    weights = factors[0] * factors[1] if len(factors) > 1 else next(iter(factors), None)
    ddof = int(not bias) if ddof is None else ddof
    x = x - average(x, 1, weights, keepdims=True)
    if weights is None:
        freedom: Any = float(max(x.shape[1] - ddof, 0))
    else:
        total = weights.sum()
        lost = 1 if aweights is None else (weights * factors[-1]).sum() / total
        freedom = apply("maximum", total - ddof * lost, 0)
    other = x if weights is None else x * weights
    return squeeze(x @ other.conj().T / freedom)


def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Array:
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    spread = apply("sqrt", diagonal(c).real)
    c = c / spread[:, None] / spread
    return c if c.dtype.kind == "c" else apply("clip", c, -1, 1)
