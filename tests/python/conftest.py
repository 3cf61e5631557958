"""Puts the package that CMake has laid out on the path, and gives sessions to its tests."""

import os
import sys
from pathlib import Path

import pytest
from harness import BUILD

HERE = Path(__file__).parent
sys.path += [str(BUILD / "python"), str(HERE)]

# Python can load a sanitized extension only with ASan preloaded, which one test sees to.
SANITIZED = any(b"__asan_init" in path.read_bytes() for path in BUILD.glob("python/clserve/*.so"))
PRELOADED = "libasan" in os.environ.get("LD_PRELOAD", "")
collect_ignore = [
    path.name
    for path in HERE.glob("test_*.py")
    if (path.name == "test_python_sanitized.py") != (SANITIZED and not PRELOADED)
]


@pytest.fixture(scope="session")
def gpu(daemon):
    """One session for the tests that do it no harm."""
    import clserve

    with clserve.connect(daemon.url) as session:
        yield session


@pytest.fixture(scope="session")
def program(gpu):
    return gpu.build(HERE / "kernels.cl")


@pytest.fixture(scope="module")
def tap(daemon):
    """A session whose requests a test can read."""
    from wiretap import Wiretap

    tap = Wiretap(daemon)
    with tap.gpu:
        yield tap


@pytest.fixture
def connect(client, monkeypatch):
    """clserve.connect, once over each transport."""
    import clserve

    for name, value in client.env.items():
        monkeypatch.setenv(name, value)
    return clserve.connect
