"""A session gives up its worker, and gets another that carries on where the last one stopped."""

import contextlib
import mmap
import os
import signal
import socket
import time
from fcntl import F_ADD_SEALS, F_SEAL_SHRINK, fcntl
from pathlib import Path

import pytest
from harness import wait_until
from sharing.user import numbers, status_of
from system.wire import MIB, RingWire, Wire, frame

pytestmark = pytest.mark.sanitize


@pytest.fixture
def sleepy(start_daemon):
    return start_daemon("sleep_seconds=0.05", "spares=0")


def await_sleep(daemon):
    """Waits until its worker has gone."""
    wait_until(lambda: [s["state"] for s in status_of(daemon)["sessions"]] == ["asleep"], "sleep")
    assert not daemon.children()


def test_a_library_client_notices_nothing(sleepy, cast, transport):
    actor = cast.start(sleepy.client(transport), "hold", 8)
    await_sleep(sleepy)
    (session,) = status_of(sleepy)["sessions"]
    assert session["swapped_to_host"] >= 8 * MIB and not session["memory_used"]
    assert cast.finish(actor) == "right\n"
    wait_until(lambda: not status_of(sleepy)["sessions"], "its end")
    assert [path.name for path in (sleepy.state / "sessions").iterdir()] == ["lock"]


def test_a_client_that_goes_ends_its_sleeping_session(sleepy, users):
    user = users(sleepy)
    user.make(1, 1)
    await_sleep(sleepy)
    wakings = sleepy.log().count(": awake")
    user.close()
    wait_until(lambda: not status_of(sleepy)["sessions"], "its end")
    assert sleepy.log().count(": awake") == wakings


def test_waiting_work_keeps_objects_whose_ids_have_been_used_again(sleepy, users):
    user = users(sleepy)
    user.make(1, 1, 5)
    user.make(2, 1, 6)
    user.do("queue", id=3)
    user.send("event", tag=50)
    user.send("launch", after=[50], queue=3, **user.launching("add", 1, 100))
    user.send("copy", tag=51, queue=3, array=2, source=1)
    user.do("release", id=1)
    user.do("release", id=user.kernels.pop("add"))
    user.make(1, 1, 9)
    await_sleep(sleepy)
    user.send("signal", event=50)
    assert [user.receive()["tag"] for _ in range(2)] == [50, 51]
    user.check(2, 105)
    user.check(1, 9)


def test_failures_and_poison_are_remembered(sleepy, users):
    user = users(sleepy)
    user.make(1, 1)
    user.make(2, 1)
    user.send("fill", tag=60, array=1, pattern=b"abc")
    assert user.receive()["op"] == "error"
    assert user.call("program", id=7, source=b"nonsense")["code"] == "build"
    before = user.refusal(1)
    await_sleep(sleepy)
    assert user.refusal(1) == before
    assert user.call("kernel", id=8, program=7, name="k")["code"] == "build"
    assert "(fill) failed" in user.call("marker", after=[60])["message"]
    assert "(fill) failed" in user.call("finish")["message"]
    user.check(2, 0)


def test_half_a_frame_and_half_an_upload_are_completed(sleepy, users):
    user, values = users(sleepy), numbers(MIB, 8).tobytes()
    user.make(1, 4)
    user.send("write", tag=70, array=1)
    user.send("data", tag=70, data=values[:MIB])
    rest = frame("data", tag=70, offset=MIB, data=values[MIB:])
    user.write(rest[: MIB // 2])
    await_sleep(sleepy)
    user.write(rest[MIB // 2 :])
    assert user.receive() == {"op": "done", "tag": 70}
    user.check(1, 8)


def test_a_ring_and_shared_memory_are_the_same_afterwards(sleepy):
    with contextlib.closing(RingWire(sleepy).greet()) as wire:
        descriptor = os.memfd_create("shared", os.MFD_ALLOW_SEALING)
        os.ftruncate(descriptor, 8)
        fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK)
        socket.send_fds(wire.socket, [b"\0"], [descriptor])
        shared = mmap.mmap(descriptor, 8)
        os.close(descriptor)
        assert wire.call("share", id=1, size=8)["op"] == "done"
        assert wire.call("array", id=2, dtype="uint8", shape=[8])["op"] == "done"
        assert wire.call("write", array=2, data=b"12345678")["op"] == "done"
        await_sleep(sleepy)
        assert wire.call("read", array=2, shared=1)["op"] == "done"
        assert shared[:] == b"12345678"


def test_idle_sessions_give_their_places_to_those_with_work(start_daemon, users):
    daemon = start_daemon("sessions_per_device=2", "sessions_per_user=1", "yield_seconds=0.05")
    crowd = []
    for k in range(6):
        crowd.append(users(daemon, ("one", "many", "tester")[k % 3]))
        crowd[-1].make(1, 1, k)
    device = status_of(daemon)["devices"][crowd[0].welcome["device"].get("index", 0)]
    assert device["sessions"] == 2 and device["sleeping"] == 4 and device["spares"] <= 2
    for k, user in enumerate(crowd):
        user.check(1, k)


def test_a_session_that_cannot_sleep_stays_and_says_why(start_daemon, users):
    daemon = start_daemon("sleep_seconds=0.05", "swap_host_bytes=1", "swap_disk_bytes_per_user=1M")
    user = users(daemon)
    user.make(1, 4, 3)
    wait_until(lambda: "swap_disk_bytes_per_user" in user.status()["note"], "the reason")
    user.check(1, 3)


def test_a_named_client_that_sends_and_goes_has_its_work_done(sleepy, users):
    user = users(sleepy, name="s")
    user.make(1, 1)
    user.do("keep", id=1, name="a")
    request = frame("launch", **user.launching("add", 1, 4))
    await_sleep(sleepy)
    user.write(request)
    user.close()
    later = users(sleepy, name="s")
    later.recall(1, "a")
    later.check(1, 4)


def test_a_sleeper_outwaits_a_driver_that_does_not_start(start_daemon, users, tmp_path):
    settings = tmp_path / "clserved.conf"
    settings.write_text("")
    daemon = start_daemon("sleep_seconds=0.05", "spares=0", config=settings)
    user = users(daemon)
    user.make(1, 1, 2)
    await_sleep(daemon)
    settings.write_text("driver_seconds = 0.01")
    daemon.reload()
    user.send("ping", tag=2)
    wait_until(lambda: "driver_seconds" in user.status()["note"], "a failed start")
    settings.write_text("")
    daemon.reload()
    assert user.receive() == {"op": "done", "tag": 2}
    user.check(1, 2)


def test_a_client_resumes_while_an_unneeded_worker_is_ending(start_daemon):
    """A link that drops while its session wakes leaves the new worker with nothing to do."""
    daemon = start_daemon("spares=0", "sleep_seconds=0.05", "greeting_seconds=300")
    with contextlib.ExitStack() as stack:
        first, second, third = (
            stack.enter_context(contextlib.closing(Wire(daemon, "tcp"))) for _ in range(3)
        )
        welcome = first.greet(features=["resume"]).welcome
        hello = {key: welcome[key] for key in ("version", "session", "attachment")}
        hello |= {"token": first.token, "features": ["resume"]}
        wait_until(lambda: ": asleep" in daemon.log(), "sleep")
        first.close()
        wait_until(lambda: "link was closed" in daemon.log(), "the cut")
        second.send("hello", **hello)
        (worker,) = wait_until(daemon.children, "the next worker")
        # The supervisor waits for its child's exec.
        wait_until(lambda: "libOpenCL" in Path(f"/proc/{worker}/maps").read_text(), "its start")
        os.kill(worker, signal.SIGSTOP)
        second.close()
        status_of(daemon)
        # The supervisor is to hear that the worker is ready, and then at once of the client.
        time.sleep(0.2)
        daemon.process.send_signal(signal.SIGSTOP)
        os.kill(worker, signal.SIGCONT)
        time.sleep(2)
        third.send("hello", **hello)
        daemon.process.send_signal(signal.SIGCONT)
        assert third.receive()["op"] == "welcome"
        assert third.call("ping")["op"] == "done"
