"""Fixtures for the core's tests."""

import json
from pathlib import Path

import pytest
from harness import TRANSPORTS


@pytest.fixture(
    params=[
        pytest.param(name, marks=[pytest.mark.sanitize] * (name in ("ring", "tcp")))
        for name in TRANSPORTS
    ]
)
def transport(request):
    """Each transport. The ring and one socket are enough for the sanitizers."""
    return request.param


@pytest.fixture(scope="session")
def kernels():
    return Path(__file__).with_name("kernels.cl")


@pytest.fixture
def run_kernel(client, kernels, tmp_path):
    """`clserve run kernels.cl ...` in the test's folder."""
    return lambda *words, **options: client.clserve("run", kernels, *words, cwd=tmp_path, **options)


@pytest.fixture(scope="session")
def device(daemon):
    """The default device, as `clserve devices --json` describes it."""
    listed = json.loads(daemon.client().clserve("devices", "--json").stdout)
    return next(device for device in listed if device["default"])


@pytest.fixture(scope="session")
def endless(device):
    """The words for a kernel that runs for some 15 seconds."""
    return ["spin", "a=[1]", f"turns={2 ** (33 if device['type'] == 'cpu' else 30)}"]
