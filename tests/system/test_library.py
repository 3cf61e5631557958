"""Runs the C library's cmocka programs against the daemon, over each transport."""

import fcntl

import pytest
from harness import BUILD


def run_program(client, topic, *only, **env):
    report = client.run(BUILD / f"bin/test-library-{topic}", *only, env=env)
    assert "[       OK ]" in report.stdout


@pytest.mark.parametrize("topic", ["arrays", "kernels", "queues", "model", "sessions", "views"])
def test_library(client, transport, topic):
    run_program(client, topic, EXPECTED_TRANSPORT=transport)


@pytest.mark.sanitize
def test_library_without_copying_threads(daemon):
    run_program(daemon.client("ring"), "model", PRETEND_ONE_CORE="1")


def test_arrays_that_together_pass_the_device(start_daemon, transport):
    """A GPU that is full would fail other tests too, so this fills a CPU device of 1 GiB."""
    small = start_daemon("spares=0", "driver=libpocl.so.2", env={"POCL_MEMORY_LIMIT": "1"})
    run_program(small.client(transport), "large", "arrays_that_*", CLSERVE_DEVICE="cpu")


@pytest.mark.parametrize("way", ["ring", pytest.param("tcp", marks=pytest.mark.slow)])
def test_five_gibibytes_go_up_and_come_back(daemon, device, way):
    """Each run takes 10 GiB of memory on a CPU device, so they take turns."""
    if device["max_allocation"] < 5 << 30:
        pytest.skip("the device allows no array of this size")
    with open(__file__) as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        run_program(daemon.client(way), "large", "five_*")
