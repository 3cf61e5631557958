"""A released array that the worker keeps for reuse shows in neither results nor limits."""

import contextlib
import json

import pytest
from harness import wait_until
from system.wire import MIB, Wire

pytestmark = pytest.mark.sanitize
LIMIT = 32 * MIB


@pytest.fixture
def pooling(start_daemon):
    """A worker empties its pool when it stops spinning, so this one spins for long."""
    return start_daemon(f"device_memory_per_user={LIMIT}", "spin_microseconds=500000", "spares=0")


@pytest.fixture
def wire(pooling):
    with contextlib.closing(Wire(pooling).greet()) as opened:
        yield opened


def use_and_release(wire, size):
    wire.send("array", id=1, dtype="uint8", shape=[size])
    assert wire.call("fill", array=1, pattern=b"x")["op"] == "done"
    wire.send("release", id=1)


def test_a_new_array_is_zeros_of_its_own_size(wire):
    for old, new in [(4096, 4096), (4096, 4090), (4090, 4096), (4096, 64), (64, 4096)]:
        use_and_release(wire, old)
        wire.send("array", id=2, dtype="uint16", shape=[new // 2])
        assert wire.call("read", array=2)["data"] == bytes(new)
        wire.send("release", id=2)


def test_an_array_with_a_view_keeps_its_memory(wire):
    wire.send("array", id=1, dtype="raw", shape=[4096])
    wire.send("write", array=1, data=b"kept")
    assert wire.call("view", id=2, array=1, size=4)["op"] == "done"
    assert wire.call("finish")["op"] == "done"
    wire.send("release", id=1)
    assert wire.call("array", id=3, dtype="raw", shape=[4096])["op"] == "done"
    assert wire.call("read", array=2)["data"] == b"kept"


def test_the_whole_limit_can_be_had_after_a_release(wire):
    for size in range(MIB // 2, MIB, MIB // 64):
        use_and_release(wire, size)
    assert wire.call("array", id=1, dtype="uint8", shape=[LIMIT])["op"] == "done"
    assert wire.call("array", id=2, dtype="uint8", shape=[MIB // 2])["code"] == "memory"


def test_an_idle_session_gives_released_memory_back(pooling, wire):
    def memory_used():
        status = json.loads(pooling.client().clserve("status", "--json").stdout)
        return status["sessions"][0]["memory_used"]

    use_and_release(wire, MIB)
    assert wire.call("array", id=2, dtype="uint8", shape=[4096])["op"] == "done"
    wait_until(lambda: memory_used() == 4096, "the pool to empty")
