"""Fixtures for the tests of other drivers and kernels."""

import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def folder():
    """One that the workers' account may enter, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="clserve-driver-", dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def start_cold(start_daemon, tmp_path):
    """Starts daemons with a compiler cache of the test's own."""
    usual = ["spares=0", "checker=", f"cache_dir={tmp_path}/cache"]
    return lambda *settings, **options: start_daemon(*usual, *settings, **options)
