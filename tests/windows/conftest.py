"""These tests run Windows programs, against a daemon on Linux."""

import pytest
from cast import cast  # noqa: F401


@pytest.fixture
def windows(wine, daemon):
    """A client of the shared daemon, over TLS."""
    return wine.enter(daemon.client("tls"))
