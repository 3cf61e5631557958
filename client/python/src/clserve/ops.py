"""Every built-in operation by its NumPy or SciPy name: clserve.ops.sum(a, axis=0).

dir(clserve.ops) lists them, and each one's repr shows its inputs and settings.
"""

from typing import Any

from ._arrays import Array
from ._operations import Operation, run, table


def evaluate(expression: str, /, *, out: Array | None = None, **inputs: Any) -> Array:
    """One fused elementwise kernel: evaluate("a*x + sin(y)", a=2, x=x, y=y)."""
    return run("evaluate", *inputs.values(), out=out, expr=expression, names=list(inputs))


def __getattr__(name: str) -> Operation:
    if name.startswith("_") or name not in table():
        raise AttributeError(f"there is no built-in operation {name}; see dir(clserve.ops)")
    return table()[name]


def __dir__() -> list[str]:
    return list(table())
