"""These tests use the cast of clients, and each remote transport."""

import pytest
from cast import cast  # noqa: F401
from harness import TRANSPORTS
from remote.links import REMOTE
from sharing.conftest import start_gpu  # noqa: F401


@pytest.fixture(params=[name for name in REMOTE if name in TRANSPORTS])
def remote(request):
    return request.param
