"""Elementwise functions: the built-in ones, and those that are composed from them."""

import builtins
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import ArgumentError
from .._primitives import apply, cast
from ._base import (
    BOOL,
    FLOAT64,
    as_dtype,
    copied,
    deliver,
    inexact,
    is_scalar,
    operand,
    operands,
    promoted,
    weak_operands,
)
from ._ufunc import ufunc

__all__ = [
    "abs", "absolute", "acos", "acosh", "add", "allclose", "angle", "arccos", "arccosh", "arcsin",
    "arcsinh", "arctan", "arctan2", "arctanh", "around", "array_equal", "asin", "asinh", "atan",
    "atan2", "atanh", "bitwise_and", "bitwise_invert", "bitwise_left_shift", "bitwise_not",
    "bitwise_or", "bitwise_right_shift", "bitwise_xor", "cbrt", "ceil", "clip", "conj", "conjugate",
    "copysign", "cos", "cosh", "deg2rad", "degrees", "divide", "divmod", "equal", "exp", "exp2",
    "expm1", "fabs", "fix", "float_power", "floor", "floor_divide", "fmax", "fmin", "fmod", "gcd",
    "greater", "greater_equal", "heaviside", "hypot", "imag", "invert", "isclose", "iscomplex",
    "isfinite", "isinf", "isnan", "isneginf", "isposinf", "isreal", "lcm", "left_shift", "less",
    "less_equal", "log", "log1p", "log2", "log10", "logaddexp", "logaddexp2", "logical_and",
    "logical_not", "logical_or", "logical_xor", "maximum", "minimum", "mod", "modf", "multiply",
    "nan_to_num", "negative", "nextafter", "not_equal", "positive", "pow", "power", "rad2deg",
    "radians", "real", "reciprocal", "remainder", "right_shift", "rint", "round", "sign", "signbit",
    "sin", "sinc", "sinh", "sqrt", "square", "subtract", "tan", "tanh", "true_divide", "trunc",
]  # fmt: skip

negative = ufunc("negative", 1)
positive = ufunc("positive", 1)
absolute = ufunc("absolute", 1)
sign = ufunc("sign", 1)
square = ufunc("square", 1)
reciprocal = ufunc("reciprocal", 1)
isnan = ufunc("isnan", 1)
isinf = ufunc("isinf", 1)
isfinite = ufunc("isfinite", 1)
signbit = ufunc("signbit", 1)
logical_not = ufunc("logical_not", 1)
invert = ufunc("invert", 1)
floor = ufunc("floor", 1)
ceil = ufunc("ceil", 1)
trunc = ufunc("trunc", 1)
rint = ufunc("rint", 1)
sqrt = ufunc("sqrt", 1)
cbrt = ufunc("cbrt", 1)
exp = ufunc("exp", 1)
exp2 = ufunc("exp2", 1)
expm1 = ufunc("expm1", 1)
log = ufunc("log", 1)
log2 = ufunc("log2", 1)
log10 = ufunc("log10", 1)
log1p = ufunc("log1p", 1)
sin = ufunc("sin", 1)
cos = ufunc("cos", 1)
tan = ufunc("tan", 1)
arcsin = ufunc("arcsin", 1)
arccos = ufunc("arccos", 1)
arctan = ufunc("arctan", 1)
sinh = ufunc("sinh", 1)
cosh = ufunc("cosh", 1)
tanh = ufunc("tanh", 1)
arcsinh = ufunc("arcsinh", 1)
arccosh = ufunc("arccosh", 1)
arctanh = ufunc("arctanh", 1)
conjugate = ufunc("conjugate", 1)

add = ufunc("add", 2)
subtract = ufunc("subtract", 2)
multiply = ufunc("multiply", 2)
divide = ufunc("divide", 2)
floor_divide = ufunc("floor_divide", 2)
remainder = ufunc("remainder", 2)
fmod = ufunc("fmod", 2)
power = ufunc("power", 2)
minimum = ufunc("minimum", 2)
maximum = ufunc("maximum", 2)
fmin = ufunc("fmin", 2)
fmax = ufunc("fmax", 2)
gcd = ufunc("gcd", 2)
equal = ufunc("equal", 2)
not_equal = ufunc("not_equal", 2)
less = ufunc("less", 2)
less_equal = ufunc("less_equal", 2)
greater = ufunc("greater", 2)
greater_equal = ufunc("greater_equal", 2)
logical_and = ufunc("logical_and", 2)
logical_or = ufunc("logical_or", 2)
logical_xor = ufunc("logical_xor", 2)
bitwise_and = ufunc("bitwise_and", 2)
bitwise_or = ufunc("bitwise_or", 2)
bitwise_xor = ufunc("bitwise_xor", 2)
left_shift = ufunc("left_shift", 2)
right_shift = ufunc("right_shift", 2)
arctan2 = ufunc("arctan2", 2)
hypot = ufunc("hypot", 2)
copysign = ufunc("copysign", 2)
nextafter = ufunc("nextafter", 2)
logaddexp = ufunc("logaddexp", 2)

abs = absolute
acos = arccos
acosh = arccosh
asin = arcsin
asinh = arcsinh
atan = arctan
atan2 = arctan2
atanh = arctanh
bitwise_invert = invert
bitwise_not = invert
bitwise_left_shift = left_shift
bitwise_right_shift = right_shift
conj = conjugate
mod = remainder
pow = power
true_divide = divide


def _composed(nin: int) -> Callable[[Callable[..., Array]], ufunc]:
    """Makes a ufunc of a function of device arrays and numbers."""

    def make(compute: Callable[..., Array]) -> ufunc:
        return ufunc(compute.__name__, nin, lambda *inputs: compute(*weak_operands(*inputs)))

    return make


def _floats(*inputs: Any) -> list[Any]:
    """In the smallest float type that holds them."""
    common = np.promote_types(promoted(*inputs), np.float16)
    if common.kind == "c":
        raise ArgumentError(f"expects real numbers, got {common}")
    return [as_dtype(x, common) if isinstance(x, Array) else common.type(x) for x in inputs]


@_composed(1)
def fabs(x: Array) -> Array:
    return apply("absolute", *_floats(x))


@_composed(1)
def deg2rad(x: Array) -> Array:
    return apply("multiply", *_floats(x), math.pi / 180)


@_composed(1)
def rad2deg(x: Array) -> Array:
    return apply("multiply", *_floats(x), 180 / math.pi)


radians = deg2rad
degrees = rad2deg


@_composed(2)
def float_power(a: Any, b: Any) -> Array:
    wide = promoted(a, b, FLOAT64)
    return apply("power", *(as_dtype(x, wide) if isinstance(x, Array) else x for x in (a, b)))


@_composed(2)
def heaviside(x: Any, at_zero: Any) -> Array:
    x, at_zero = operands(*_floats(x, at_zero))
    return apply("where", x == 0, at_zero, apply("maximum", apply("sign", x), 0))


@_composed(2)
def lcm(a: Any, b: Any) -> Array:
    return apply("absolute", a // apply("gcd", a, b) * b)


@_composed(2)
def logaddexp2(a: Any, b: Any) -> Array:
    a, b = _floats(a, b)
    rest = apply("log1p", apply("exp2", -builtins.abs(a - b))) / math.log(2)
    return apply("maximum", a, b) + apply("where", a == b, 1, rest)


def divmod(x1: Any, x2: Any, /) -> tuple[Any, Any]:
    return floor_divide(x1, x2), remainder(x1, x2)


def modf(x: Any, /) -> tuple[Array, Array]:
    (a,) = _floats(operand(x))
    whole = apply("trunc", a)
    return apply("copysign", apply("where", apply("isinf", a), 0, a - whole), a), whole


def real(val: Any) -> Any:
    return val.real if is_scalar(val) else operand(val).real


def imag(val: Any) -> Any:
    return val.imag if is_scalar(val) else operand(val).imag


def angle(z: Any, deg: bool = False) -> Any:
    result = arctan2(imag(z), real(z))
    return result * (180 / math.pi) if deg else result


def isreal(x: Any) -> Any:
    return imag(x) == 0


def iscomplex(x: Any) -> Any:
    return imag(x) != 0


def isposinf(x: Any, out: Any = None) -> Any:
    return logical_and(isinf(x), logical_not(signbit(x)), out=out)


def isneginf(x: Any, out: Any = None) -> Any:
    return logical_and(isinf(x), signbit(x), out=out)


def fix(x: Any, out: Any = None) -> Any:
    return trunc(x, out=out)


def sinc(x: Any) -> Array:
    y = operand(x) * math.pi
    return apply("where", y == 0, 1, apply("sin", y) / y)


def round(a: Any, decimals: int = 0, out: Any = None) -> Any:
    if is_scalar(a) and out is None:
        return np.round(a, decimals)
    x = operand(a)
    if x.dtype.kind in "iu" and decimals >= 0:
        return deliver(cast(x, x.dtype), out)
    if not decimals:
        return deliver(apply("rint", x), out)
    scale = 10.0 ** builtins.abs(decimals)
    scaled = apply("rint", x * scale if decimals > 0 else x / scale)
    return deliver(as_dtype(scaled / scale if decimals > 0 else scaled * scale, x.dtype), out)


around = round


def clip(
    a: Any,
    min: Any = None,
    max: Any = None,
    out: Any = None,
    *,
    a_min: Any = None,
    a_max: Any = None,
    **options: Any,
) -> Any:
    low, high = a_min if min is None else min, a_max if max is None else max
    if isinstance(a, Array) and a.dtype.kind in "iu":
        # A bound that the dtype cannot reach holds nothing back.
        limits = np.iinfo(a.dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    if low is None and high is None:
        return deliver(cast(x := operand(a), x.dtype), out)
    if low is None:
        return minimum(a, high, out=out, **options)
    if high is None:
        return maximum(a, low, out=out, **options)
    return _clip(a, low, high, out=out, **options)


_clip = ufunc("clip", 3)


def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Array:
    a = operand(x)
    result = copied(a) if copy else a
    if a.dtype.kind in "fc":
        limits = np.finfo(a.dtype)
        high, low = (
            limits.max if posinf is None else posinf,
            limits.min if neginf is None else neginf,
        )
        for part in (result.real, result.imag) if a.dtype.kind == "c" else (result,):
            finite = apply("where", apply("isinf", part), apply("where", part > 0, high, low), part)
            part[...] = apply("where", apply("isnan", part), nan, finite)
    return result if a.ndim else result[()]


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Array:
    x, y = weak_operands(a, b)
    y = inexact(y) if isinstance(y, Array) else y + 0.0
    close = (builtins.abs(x - y) <= atol + rtol * builtins.abs(y)) & isfinite(y) | (x == y)
    return as_dtype(close | isnan(x) & isnan(y) if equal_nan else close, BOOL)


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    a, b = operands(a1, a2)
    if a.shape != b.shape:
        return False
    return bool(((a == b) | isnan(a) & isnan(b) if equal_nan else a == b).all())
