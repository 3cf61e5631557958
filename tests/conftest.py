"""Fixtures for every test: the build under test, real daemons, and each transport."""

import signal

import pytest
from harness import TRANSPORTS, Daemon
from wine import Wine

# A script's background job starts with SIGINT ignored, which the tests' programs would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def daemon(tmp_path_factory):
    """One daemon with default limits, shared by the tests that do it no harm."""
    with Daemon(tmp_path_factory.mktemp("daemon")) as running:
        yield running


@pytest.fixture
def start_daemon(tmp_path_factory):
    """Starts daemons of the test's own: start_daemon("spares=0", env={...})."""
    started = []

    def start(*settings, folder=None, **options):
        started.append(Daemon(folder or tmp_path_factory.mktemp("daemon"), *settings, **options))
        return started[-1]

    yield start
    for running in started:
        running.close()


@pytest.fixture(params=TRANSPORTS)
def transport(request):
    return request.param


@pytest.fixture
def client(daemon, transport):
    """The shared daemon, once over each transport."""
    return daemon.client(transport)


@pytest.fixture(scope="session")
def wine():
    with Wine() as running:
        running.start()
        yield running
