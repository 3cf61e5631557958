"""These tests use the cast of clients, and a device that passes for a GPU."""

import pytest
from cast import cast  # noqa: F401
from harness import BUILD


@pytest.fixture
def start_gpu(start_daemon):
    """Only a GPU's workers are kept, or poll their driver. So PoCL is made to pass for one."""
    library = BUILD / "bin/libposing-as-gpu.so"
    posing = (f"driver_env=LD_PRELOAD={library}", f"sandbox_read={library}")
    return lambda *settings: start_daemon(*posing, *settings)
