"""Fixtures that run one program both ways: on the driver itself, and through the daemon."""

import pytest
from ways import Ways


@pytest.fixture(scope="session")
def ways(daemon):
    return Ways(daemon.client())


@pytest.fixture
def each_way(client):
    """The same, once over each transport."""
    return Ways(client)
