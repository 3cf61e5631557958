"""What tests/python needs of the harness and its fixtures, inside Wine. The daemon is outside."""

import itertools
import os
from pathlib import Path
from types import SimpleNamespace

import clserve
import pytest

BUILD = Path(clserve.__file__).parent
KERNELS = Path(__file__).parents[2] / "python/kernels.cl"
finished = itertools.count(1)


def pytest_runtest_logfinish():
    """Asks the test outside, and waits until that has done so."""
    if next(finished) % 5 == 0:
        input("cut the link\n")


@pytest.fixture(scope="session")
def daemon():
    return SimpleNamespace(url=os.environ["CLSERVE_URL"])


@pytest.fixture
def transport(daemon):
    return daemon.url.partition(":")[0]


@pytest.fixture
def connect():
    return clserve.connect


@pytest.fixture(scope="session")
def gpu():
    with clserve.connect() as session:
        yield session


@pytest.fixture(scope="session")
def program(gpu):
    return gpu.build(KERNELS)
