"""What several of the Python package's test files share."""

import sys
import textwrap
from pathlib import Path

import numpy as np
from harness import BUILD

KERNELS = Path(__file__).parent / "kernels.cl"
ITEM = np.dtype([("id", "i4"), ("weight", "f4")])
PACKAGE = {"PYTHONPATH": str(BUILD / "python")}


def script(text):
    """The command line of a Python program that has the package, NumPy and KERNELS."""
    start = f"import clserve, pathlib, numpy as np; KERNELS = pathlib.Path({str(KERNELS)!r})\n"
    return [sys.executable, "-u", "-c", start + textwrap.dedent(text)]


def assert_same(actual, expected):
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()
