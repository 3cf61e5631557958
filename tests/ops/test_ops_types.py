"""Result types, expressions and refusals. Empty arrays have types but need no kernel."""

import itertools

import clserve
import numpy as np
import pytest
from ops_cases import ARITY, DTYPES, FAMILIES, Case, numpy_function


def test_every_listed_operation_has_cases():
    covered = {
        case.name
        for family, _ in FAMILIES.values()
        for dtype in ("int32", "float32")
        for case in family(np.random.default_rng(0), dtype, 200)
    }
    assert covered == set(clserve.ops.table())


@pytest.mark.parametrize("name", [name for name in ARITY if name != "clip"])
def test_result_types_are_numpys(session, name):
    empty = {dtype: session.zeros(0, dtype) for dtype in DTYPES}
    for dtypes in itertools.product(DTYPES, repeat=min(ARITY[name], 2)):
        dtypes = ("bool", *dtypes) if name == "where" else dtypes
        expected = numpy_function(name, *(np.zeros(0, dtype) for dtype in dtypes))
        inputs = [empty[dtype] for dtype in dtypes]
        if expected is None:
            with pytest.raises(clserve.ArgumentError, match=f"{name} is not defined for"):
                session.op(name, *inputs)
        else:
            assert session.op(name, *inputs).dtype == expected.dtype, dtypes


@pytest.mark.parametrize(
    ("expr", "dtype", "result"),
    [
        ("x + 1", "uint8", "uint8"),
        ("x + 2*3", "int8", "int8"),
        ("x + 1", "bool", "int64"),
        ("x * 1.5", "int16", "float64"),
        ("x * (1/3) + pi", "float32", "float32"),
        ("x * sqrt(2)", "float16", "float16"),
        ("x / 300", "uint8", "float64"),
        ("x * 2j", "float32", "complex64"),
        ("x * 2j", "int8", "complex128"),
        ("x + float64(1)", "float32", "float64"),
        ("abs(x)", "complex64", "float32"),
    ],
)
def test_numbers_take_their_neighbours_type(session, expr, dtype, result):
    assert session.op("evaluate", session.zeros(0, dtype), expr=expr).dtype == result


def test_expressions_read_as_in_python(session):
    x, y = np.arange(-6, 7), np.arange(1, 14)
    expr = "-x**2 + 2**3**2 - y//2*3 % 5 - -y + (x<<2 | y&6 ^ ~x) + (x+1 >= y>>1) - 0x10*(7-2-1)"
    expected = eval(expr, {"x": x, "y": y})
    Case("evaluate", [y, x], expected, {"expr": expr, "names": "y,x"}).check(session)


def test_a_fused_expression_takes_any_scalar_with_one_build(session):
    x, y = np.linspace(0, 1, 1001, dtype="f4"), np.linspace(-3, 3, 1001, dtype="f4")
    for a in (2.5, -1):
        expected = a * x + np.sin(y)
        Case("evaluate", [a, x, y], expected, {"expr": "a*x + sin(y)"}, 1e-6).check(session)


def test_integers_compare_exactly(session):
    signed = np.array([-1, 2**63 - 1, 2**62 + 1, 5], "int64")
    unsigned = np.array([2**64 - 1, 2**63, 2**62, 5], "uint64")
    small = np.array([0, 44, 255, 7], "uint8")
    expr = "(s < u) + 2*(u == s) + 4*(b < 300) + 8*(b == -1) + 16*(u > -1)"
    expected = np.array([21, 21, 20, 22])
    Case("evaluate", [signed, unsigned, small], expected, {"expr": expr}).check(session)


def shaped(*shape, dtype="float32"):
    return np.zeros(shape, dtype)


V, M = shaped(3), shaped(3, 4)
REFUSALS = [
    ("nope", [V], {}, 'no operation "nope"'),
    ("add", [V], {}, "add: takes 2 inputs, got 1"),
    ("add", [M, V], {}, "float32 [3x4] and float32 [3] do not broadcast"),
    ("add", [shaped(3, dtype="uint8"), 300], {}, "300 is out of range for uint8"),
    ("add", [V, V], {"axis": 0}, 'the setting "axis=0" is unknown; it takes none'),
    ("power", [shaped(3, dtype="int8"), -1], {}, "negative integer power"),
    ("astype", [V], {}, "needs the setting dtype"),
    ("sum", [2], {}, "input 1: it must be an array"),
    ("sum", [M], {"axis": 2}, "axis 2 is out of range for float32 [3x4]"),
    ("sum", [M], {"axis": (0, -2)}, "axis 0 is given twice"),
    ("sum", [M], {"axis": 0.5}, 'axis is "0.5", but must be'),
    ("mean", [M], {"dtype": "int32"}, "not int32"),
    ("max", [shaped(2, 0)], {"axis": 1}, "an empty axis"),
    ("sort", [shaped(3, dtype="complex64")], {}, "expects real numbers, got complex64 [3]"),
    ("histogram", [V], {"bins": 0}, "bins is 0"),
    ("histogram", [V], {"range": (2, 1)}, "the lower first"),
    ("transpose", [M], {"axes": (0,)}, "every axis once"),
    ("reshape", [M], {"shape": (5, -1)}, "float32 [3x4] cannot take the shape 5,-1"),
    ("matmul", [M, M], {}, "got float32 [3x4] and float32 [3x4]"),
    ("matmul", [shaped(2, 3, 3), shaped(3, 3, 3)], {}, "batches must broadcast"),
    ("cdist", [M, shaped(3, 5)], {}, "got float32 [3x4] and float32 [3x5]"),
    ("cdist", [M, M], {"metric": "x"}, "one of: euclidean sqeuclidean"),
    ("fft", [shaped(0)], {}, "at least 1 point"),
    ("irfft", [shaped(0, 2**63 - 1, dtype="bool")], {}, "overflows 63 bits"),
    ("rfft", [shaped(3, dtype="complex64")], {}, "expects real numbers"),
    ("convolve", [M, V], {}, "got float32 [3x4] and float32 [3]"),
    ("correlate", [M, shaped(4, 3)], {"mode": "valid"}, "at least as large"),
    ("gaussian_filter", [M], {"sigma": (1, 2, 3)}, "one for each axis"),
    ("gaussian_filter", [M], {"sigma": -1}, "must not be negative"),
    ("resize", [M], {"shape": (3,)}, "must be ROWS,COLUMNS"),
    ("evaluate", [V], {"expr": "x +"}, "at character 4: expected a name"),
    ("evaluate", [V], {"expr": "x; y"}, "at character 2: expected an operator"),
    ("evaluate", [V], {"expr": "x + y"}, 'no input is given for "y"'),
    ("evaluate", [V, V], {"expr": "x"}, "does not use input 2"),
    ("evaluate", [V, V], {"expr": "x + y", "names": "x"}, "a name for each of the 2 inputs"),
    ("evaluate", [V], {"expr": "printf(x)"}, 'no elementwise function "printf"'),
    ("evaluate", [V], {"expr": "hypot(x)"}, "hypot takes 2 arguments"),
    ("evaluate", [V], {"expr": "0 < x < 1"}, "one comparison at a time"),
    ("evaluate", [V], {"expr": "(" * 5000 + "x"}, "nest at most 128"),
    ("evaluate", [V], {"expr": "x" + "+x" * 200}, "at most 128 values"),
]


@pytest.mark.parametrize(("name", "inputs", "settings", "words"), REFUSALS)
def test_refusals_name_what_is_wrong(session, name, inputs, settings, words):
    with pytest.raises(clserve.Error) as refusal:
        session.op(name, *inputs, **settings)
    assert words in str(refusal.value)
    session.finish()
