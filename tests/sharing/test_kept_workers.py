"""A user's worker serves their next session, with nothing left of the last, or it ends."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest
from harness import BUILD, ROOT, is_running, wait_until
from system.wire import MIB, RingWire, Wire, frame

SCALE = (ROOT / "client/examples/kernels/scale.cl", "scale", "a=[1,2]", "k=2", "--out", "a")
LIMIT = 32 * MIB
SOURCE = b"""
kernel void say(global int *a) { printf("left over\\n"); }
kernel void spin(global volatile int *a) { for (long n = 100000000000; n-- && !a[0];); }
"""


@pytest.fixture
def gpu(start_gpu):
    daemon = start_gpu(f"device_memory_per_user={LIMIT}")
    wait_until(lambda: "a spare is ready" in daemon.log(), "the first spare")
    return daemon


def kept(daemon):
    return [int(pid) for pid in re.findall(r"a spare is kept for \S+ worker (\d+)", daemon.log())]


def worker_of(daemon, wire):
    pattern = rf"session {wire.welcome['session']}: .* worker (\d+)"
    return int(wait_until(lambda: re.search(pattern, daemon.log()), "the hand-over")[1])


def await_ends(daemon):
    wait_until(lambda: daemon.log().count(": ended after") == len(daemon.workers()), "the end")


def leave(daemon, wire):
    """Returns whether its worker was kept."""
    worker, before = worker_of(daemon, wire), len(kept(daemon))
    wire.close()
    await_ends(daemon)
    return kept(daemon)[before:] == [worker]


@contextlib.contextmanager
def successor(daemon, wire, kind=Wire):
    """Ends the session, and opens others until one has its worker."""
    worker = worker_of(daemon, wire)
    assert leave(daemon, wire)
    with contextlib.ExitStack() as stack:
        opened = (stack.enter_context(contextlib.closing(kind(daemon).greet())) for _ in range(2))
        yield next(other for other in opened if worker_of(daemon, other) == worker)


def prepare(wire, kernel):
    assert wire.call("program", id=1, source=SOURCE)["op"] == "built"
    assert wire.call("kernel", id=2, program=1, name=kernel)["op"] == "signature"
    assert wire.call("array", id=3, dtype="int32", shape=[1])["op"] == "done"
    return {"kernel": 2, "global": [1], "args": [{"array": 3}]}


def test_a_loop_of_commands_uses_no_worker_up(gpu):
    for _ in range(4):
        assert gpu.client().clserve("run", *SCALE).stdout == "[2, 4]\n"
        assert gpu.client().clserve("op", "add", "[1,2]", "[3,4]").stdout == "[4, 6]\n"
    await_ends(gpu)
    assert sorted(kept(gpu)) == sorted(gpu.workers())
    assert len(set(gpu.workers())) <= 4


def test_no_object_failure_or_byte_is_left(gpu):
    first = Wire(gpu).greet()
    prepare(first, "say")
    first.send("queue", id=4)
    first.send("context", id=5)
    first.send("array", id=6, context=5, dtype="raw", shape=[MIB])
    for number in (7, 8):
        first.send("array", id=number, dtype="raw", shape=[MIB])
        first.send("fill", array=number, pattern=b"x")
    assert first.call("finish")["op"] == "done"
    first.send("release", id=8)
    assert first.call("write", array=7, offset=MIB, data=b"past the end")["op"] == "error"
    assert first.call("read", array=7)["code"] == "poisoned"
    with successor(gpu, first) as second:
        for number in range(1, 9):
            assert second.call("read", array=number)["code"] == "not_found"
        assert second.call("finish")["message"].startswith("request 1 (read)")
        for number in range(1, 9):
            second.send("array", id=number, dtype="raw", shape=[MIB])
            assert second.call("read", array=number)["data"] == bytes(MIB)


def test_a_failure_does_not_reach_the_next_sessions_events_or_finish(gpu):
    first = Wire(gpu).greet()
    first.send("read", tag=77, array=1)
    assert first.receive()["op"] == "error"
    with successor(gpu, first) as second:
        assert second.call("marker", after=[77])["op"] == "done"
        assert second.call("finish")["op"] == "done"


def test_printed_text_stays_with_its_session(gpu):
    def printed(wire):
        wire.send("launch", tag=1, **prepare(wire, "say"))
        return b"".join(iter(lambda: wire.receive().get("text"), None))

    first = Wire(gpu).greet()
    assert printed(first) == b"left over\n"
    first.send("launch", tag=2, kernel=2, args=[{"array": 3}], **{"global": [1]})
    first.socket.recv(1)  # the rest is never read
    wait_until(lambda: "running" not in gpu.client().clserve("status").stdout, "the kernel's end")
    with successor(gpu, first) as second:
        assert printed(second) == b"left over\n"


def test_the_limit_is_whole_again_and_still_holds(gpu):
    first = Wire(gpu).greet()
    assert first.call("array", id=1, dtype="raw", shape=[LIMIT])["op"] == "done"
    with successor(gpu, first) as second:
        assert second.call("array", id=1, dtype="raw", shape=[LIMIT])["op"] == "done"
        assert second.call("array", id=2, dtype="raw", shape=[MIB])["code"] == "memory"
        with contextlib.closing(Wire(gpu).greet()) as third:
            assert third.call("array", id=1, dtype="raw", shape=[MIB])["code"] == "memory"


@pytest.mark.parametrize("says_done", [True, False])
def test_the_ring_is_blank_and_out_of_a_lingering_clients_reach(gpu, says_done):
    first = RingWire(gpu).greet()
    first.send("array", id=1, dtype="raw", shape=[4096])
    first.send("write", array=1, data=b"secret")
    assert first.call("read", array=1)["data"].startswith(b"secret")
    assert first.memory[first.slot(1, 6)] == b"secret"
    first.words[768 // 4] = says_done
    with successor(gpu, first, RingWire) as second:
        assert second.memory.find(b"secret", 0) == -1
        first.memory[first.slot(16, 4)] = b"late"
        assert (second.memory[second.slot(16, 4)] == b"late") == says_done
        assert second.call("ping")["op"] == "done"


def test_a_kept_worker_is_stopped_and_serves_no_other_user(gpu, cast):
    first = Wire(gpu).greet()
    worker = worker_of(gpu, first)
    assert leave(gpu, first)
    state = Path(f"/proc/{worker}/stat")
    wait_until(lambda: state.read_text().rpartition(") ")[2][0] == "T", "it to stop")
    for user in ("one", "two", "one"):
        assert cast.play(gpu.client("tcp", user), "once").stdout == "right\n"
    served = set(re.findall(r"session \d+: (\S+) \(.* worker (\d+)", gpu.log()))
    assert len({pid for _, pid in served}) == len(served)


def test_a_named_session_can_have_a_kept_worker(gpu, cast):
    client = gpu.client("tcp")
    cast.play(client, "once")
    await_ends(gpu)
    cast.play(client, "leave", 5, session="night")
    assert gpu.workers()[-1] in kept(gpu)
    assert cast.play(client, "come-back", 5, session="night").stdout.startswith("poisoned")


@pytest.mark.parametrize("ending", ["kernel", "event", "nonsense", "reload", "hang", "crash"])
def test_any_other_end_takes_the_worker_with_it(gpu, ending):
    wire = Wire(gpu).greet()
    worker, launch = worker_of(gpu, wire), prepare(wire, "spin")
    if ending == "kernel":
        wire.send("launch", **launch)
        wire.call("ping")
    elif ending == "event":
        wire.send("event", tag=1)
        wire.send("launch", after=[1], **launch)
        wire.call("ping")
    elif ending == "nonsense":
        wire.write(b"\x01\0\0\0\xc1")
        assert wire.receive()["fatal"]
    elif ending == "reload":
        gpu.reload()
    else:
        os.kill(worker, signal.SIGSTOP if ending == "hang" else signal.SIGKILL)
    assert not leave(gpu, wire)
    assert not is_running(worker)
    assert gpu.client().clserve("run", *SCALE).stdout == "[2, 4]\n"


@pytest.fixture
def spoilable(start_daemon, tmp_path):
    """A daemon, and the file whose presence makes its driver act as after a kernel's fault."""
    library, sign = BUILD / "bin/libspoiling-gpu.so", tmp_path / "spoilt"
    posing = f"driver_env=LD_PRELOAD={BUILD / 'bin/libposing-as-gpu.so'}:{library}"
    return start_daemon(posing, f"driver_env=SPOILT_IF={sign}", "sandbox=no"), sign


def test_no_command_is_done_once_its_context_is_spoilt(spoilable):
    """A command that others follow is awaited through its event."""
    daemon, sign = spoilable
    wire = Wire(daemon).greet()
    wire.call("array", id=1, dtype="uint8", shape=[64])
    fill = {"array": 1, "size": 64, "pattern": b"\1"}
    assert wire.call("fill", **fill)["op"] == "done"
    sign.touch()
    wire.write(b"".join(frame("fill", tag=tag, **fill) for tag in (1, 2, 3)))
    reply = wire.receive()
    assert (reply["op"], reply.get("fatal")) == ("error", True)


def test_a_worker_whose_context_is_spoilt_is_not_kept(spoilable):
    daemon, sign = spoilable
    assert leave(daemon, Wire(daemon).greet())
    wire = Wire(daemon).greet()
    sign.touch()
    assert not leave(daemon, wire)


def test_a_cpu_devices_worker_is_never_kept(start_daemon):
    daemon = start_daemon()
    wire = Wire(daemon).greet()
    assert leave(daemon, wire) == (wire.welcome["device"]["type"] != "cpu")


def test_a_plain_client_sleeps_in_the_worker_of_one_that_could_resume(start_gpu):
    daemon = start_gpu("sleep_seconds=1")
    first = Wire(daemon, "tcp").greet(features=["resume"])
    first.call("leave")
    assert leave(daemon, first)
    with contextlib.closing(Wire(daemon, "tcp").greet()) as second:
        assert worker_of(daemon, second) in kept(daemon)
        wait_until(lambda: ": asleep" in daemon.log() or "crashed" in daemon.log(), "sleep")
        assert second.call("ping")["op"] == "done"
