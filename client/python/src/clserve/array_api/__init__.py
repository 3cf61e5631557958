"""NumPy's functions on the device, and a namespace of the Python Array API standard.

    import clserve.array_api as np

    x = np.linspace(0, 1, 1_000_000)
    print(np.mean(np.sin(x) ** 2))

Each function has NumPy's parameters and meaning, and NumPy's own dispatch to these by name. New
arrays go to `device`, which is a session: by default the newest open one, or else a new one.
"""

# ruff: noqa: F401, F403, I001

from types import SimpleNamespace as _Namespace
from typing import Any as _Any

import numpy as _numpy
from numpy import (
    False_, True_, bool_, byte, cdouble, complex128, complex64, complexfloating, csingle,
    datetime64, double, dtype, e, euler_gamma, float16, float32, float64, floating,
    format_float_positional, format_float_scientific, generic, get_printoptions, geterr, half,
    index_exp, inexact, inf, int16, int32, int64, int8, int_, intc, integer, intp, issubdtype,
    iterable, longlong, nan, ndenumerate, ndindex, newaxis, number, pi, printoptions, promote_types,
    s_, set_printoptions, short, signedinteger, single, timedelta64, ubyte, uint, uint16,
    uint32, uint64, uint8, uintc, uintp, ulonglong, unsignedinteger, ushort,
)  # fmt: skip

from . import _base, _dispatch, _shapes, fft, linalg, random
from ._calculus import *
from ._contractions import *
from ._creation import *
from ._elementwise import *
from ._errstate import *
from ._files import *
from ._joining import *
from ._matrices import *
from ._nans import *
from ._polynomials import *
from ._products import *
from ._ranges import *
from ._reductions import *
from ._selection import *
from ._shapes import *
from ._sorting import *
from ._statistics import *
from ._types import *
from ._types import __array_namespace_info__
from ._ufunc import ufunc

__array_api_version__ = "2025.12"

lib = _Namespace(
    stride_tricks=_Namespace(
        as_strided=_shapes.as_strided, sliding_window_view=_shapes.sliding_window_view
    )
)


def __getattr__(name: str) -> _Any:
    # NumPy loads these on demand, or has them only in its later releases.
    if name in ("__version__", "dtypes", "exceptions", "testing", "typing"):
        return getattr(_numpy, name)
    raise _base.missing(_numpy, name)
