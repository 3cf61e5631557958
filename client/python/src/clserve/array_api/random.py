"""numpy.random: generators, and the older functions that share one."""

from typing import Any

import numpy as np

from .._arrays import Array
from .._random import Generator
from ._base import missing

SeedSequence = np.random.SeedSequence


def default_rng(seed: Any = None) -> Generator:
    return seed if isinstance(seed, Generator) else Generator(None, seed)


class RandomState(Generator):
    """A generator that also has NumPy's older names."""

    def __init__(self, seed: Any = None) -> None:
        super().__init__(None, seed)

    def seed(self, seed: Any = None) -> None:
        self._seed(seed)

    def rand(self, *shape: int) -> Any:
        return self.random(shape)

    def randn(self, *shape: int) -> Any:
        return self.standard_normal(shape)

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Array:
        return self.integers(low, high, size, dtype)

    def random_sample(self, size: Any = None) -> Any:
        return self.random(size)


_shared = RandomState()


def __getattr__(name: str) -> Any:
    if name.startswith("_") or not hasattr(RandomState, name):
        raise missing(np.random, name)
    return getattr(_shared, name)
