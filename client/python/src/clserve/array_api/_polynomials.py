"""Polynomials, as vectors of coefficients with the highest power first."""

from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import ArgumentError, InvalidError
from .._primitives import apply
from ._base import FLOAT64, as_dtype, operand, operands, promoted, unsupported
from ._matrices import vander
from ._ranges import arange
from .linalg import inv, lstsq, vector_norm

__all__ = ["polyder", "polyfit", "polyval"]


def polyval(p: Any, x: Any) -> Any:
    at = x if isinstance(x, Array) else operands(p, x)[1]
    result = apply("multiply", as_dtype(at == at, at.dtype), False)
    for coefficient in p if isinstance(p, Array) else np.asarray(p):
        result = result * at + coefficient
    return result


def polyder(p: Any, m: int = 1) -> Array:
    if m < 0:
        raise InvalidError(f"the order of a derivative must not be negative, got {m}")
    result = operand(p)
    for _ in range(m):
        result = result[:-1] * arange(len(result) - 1, 0, -1, device=result.session)
    return result


def polyfit(
    x: Any,
    y: Any,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: Any = None,
    cov: bool | str = False,
) -> Any:
    if full:
        raise unsupported("polyfit with full=True")
    places, values, *weights = operands(x, y) if w is None else operands(x, y, w)
    if deg < 0:
        raise InvalidError(f"the degree must not be negative, got {deg}")
    if places.ndim != 1 or not places.size or values.ndim not in (1, 2):
        raise ArgumentError("polyfit takes a vector that is not empty, and a vector or a matrix")
    if any(len(other) != len(places) for other in (values, *weights)):
        raise ArgumentError(f"x has {len(places)} points, so y and w must have as many")
    across = (..., *(None,) * (values.ndim - 1))
    powers = vander(as_dtype(places, promoted(places, FLOAT64)), int(deg) + 1)
    for weight in weights:
        powers, values = powers * weight[:, None], values * weight[across]
    # Columns of one length keep the system well conditioned.
    lengths = vector_norm(powers, axis=0)
    powers = powers / lengths
    scaled, residuals, rank, _ = lstsq(powers, values, rcond)
    coefficients = scaled / lengths[across]
    if not cov:
        return coefficients
    covariance = (inv(powers.T @ powers) / (lengths[:, None] * lengths))[across]
    if cov == "unscaled":
        return coefficients, covariance
    if len(places) <= rank:
        raise InvalidError(f"a covariance needs more than {rank} points, got {len(places)}")
    return coefficients, covariance * (residuals / (len(places) - rank))
