"""These tests use the cast of clients, and a device that passes for a GPU."""

import contextlib

import pytest
from cast import cast  # noqa: F401
from harness import posing_as
from sharing.user import User


@pytest.fixture
def start_gpu(start_daemon):
    """Only a GPU's workers are kept, or poll their driver. So PoCL is made to pass for one."""
    posing = posing_as("posing-as-gpu")
    return lambda *settings: start_daemon(*posing, *settings)


@pytest.fixture
def start_small_gpu(start_daemon):
    """A GPU of 256 MiB. A context is reckoned at 12.8 MiB of it, and one user may have 230."""
    posing = posing_as("small-gpu")
    return lambda *settings: start_daemon("driver=libpocl.so.2", "spares=0", *posing, *settings)


@pytest.fixture
def users():
    """users(daemon, "name", ...) opens a session by hand, which is closed after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *given, **hello: stack.enter_context(contextlib.closing(User(*given, **hello)))
