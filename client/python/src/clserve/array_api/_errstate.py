"""NumPy's error state, which the device cannot follow: it notices no floating-point error."""

from typing import Any

import numpy as np

from .._errors import UnsupportedError

__all__ = ["errstate", "seterr"]


def _check(*actions: object) -> None:
    for action in actions:
        if action in ("raise", "call"):
            raise UnsupportedError(
                f"the device notices no floating-point error, so it cannot {action}; "
                "test the result with isfinite"
            )


def errstate(**actions: Any) -> Any:
    _check(*actions.values())
    return np.errstate(**actions)


def seterr(*given: Any, **actions: Any) -> Any:
    _check(*given, *actions.values())
    return np.seterr(*given, **actions)
