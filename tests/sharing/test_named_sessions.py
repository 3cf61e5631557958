"""Sessions that outlive their connection, and links that drop."""

import contextlib
import fcntl
import os
import signal
import termios
import time
from pathlib import Path

import pytest
from harness import CLSERVE, ROOT, run, wait_until
from system.wire import Wire, frame

SCALE = (ROOT / "client/examples/kernels/scale.cl", "scale")
ACCOUNT = run("id", "-un").stdout.strip()


@pytest.mark.sanitize
def test_kept_things_and_queued_work_survive_a_disconnect(start_daemon, cast, transport):
    daemon = start_daemon()
    cast.play(daemon.client("ring"), "leave", 7, session="s")
    back = cast.play(daemon.client(transport, ACCOUNT), "come-back", 7, session="s")
    assert back.stdout.split() == ["poisoned", "not_found", "type"]


def test_nobody_else_attaches(start_daemon, cast):
    daemon = start_daemon()
    cast.play(daemon.client("tcp", "one"), "leave", 7, session="s")
    other = cast.play(daemon.client("tcp", "many"), "come-back", 7, session="s", expect=1)
    assert "it keeps: nothing" in other.stderr
    cast.play(daemon.client("tcp", "one"), "come-back", 7, session="s")


@pytest.mark.sanitize
def test_the_command_line_keeps_arrays(start_daemon):
    client = start_daemon().client()
    client.clserve("run", *SCALE, "a=[1,2]", "k=2", "--session", "s", "--keep", "a")
    again = ("run", *SCALE, "a=@a", "k=3", "--session", "s", "--out", "a")
    assert client.clserve(*again).stdout == "[6, 12]\n"
    client.clserve("end", "s")
    assert "keeps nothing" in client.clserve(*again, expect=1).stderr


def test_ctrl_c_stops_a_named_sessions_kernel(start_daemon, cast, tmp_path):
    client = start_daemon().client()
    source = tmp_path / "spin.cl"
    source.write_text("kernel void spin(global volatile int *a, long n) { while (n-- && !a[0]); }")
    words = ("run", source, "spin", "a=[0]", "n=100000000000", "--session", "s")
    with client.start(CLSERVE, *words) as command:
        wait_until(
            lambda: [s for s in cast.status(client)["sessions"] if s["kernel"]], "its launch"
        )
        command.send_signal(signal.SIGINT)
        command.communicate(timeout=30)
    wait_until(lambda: not cast.status(client)["sessions"], "the session to end", seconds=10)


def test_an_idle_session_expires(start_daemon, cast):
    daemon = start_daemon("session_idle_seconds=0.2")
    cast.play(daemon.client(), "leave", 7, session="s")
    wait_until(lambda: not cast.status(daemon.client())["sessions"], "the session to expire")
    assert "had no client and no work for session_idle_seconds" in daemon.log()


@pytest.mark.sanitize
def test_a_second_client_takes_over_in_mid_transfer(start_daemon, cast, transport):
    client = start_daemon().client(transport)
    first = cast.start(client, "pump", 64, session="s")
    assert cast.play(client, "once", 5, session="s", take_over=True).stdout == "right\n"
    assert "another client" in cast.finish(first, expect=1)


def test_a_crash_or_a_dead_daemon_is_reported_not_resumed(start_daemon, cast, transport):
    daemon = start_daemon()
    client = daemon.client(transport)
    assert "kernel crash" in cast.play(client, "crash", session="s", expect=1).stderr
    pumper = cast.start(client, "pump", 16, session="s")
    daemon.kill()
    assert pumper.wait(60) == 1
    assert 'session "s"' in cast.finish(pumper, expect=1)


def is_stopped(pid):
    states = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
    return all("T (stopped)" in state for state in states)


@pytest.mark.sanitize
@pytest.mark.parametrize("idle_seconds, wait_ms", [(20, 1), (0.3, 1200)])
def test_a_slow_take_over_is_not_idleness(start_daemon, idle_seconds, wait_ms):
    """Idleness counts neither the last client's time nor that for which the next one waits."""
    daemon = start_daemon(f"session_idle_seconds={idle_seconds}", "greeting_seconds=300")
    with contextlib.ExitStack() as stack:
        first, second, third = (
            stack.enter_context(contextlib.closing(Wire(daemon))) for _ in range(3)
        )
        first.greet(name="s")
        worker = wait_until(daemon.workers, "the session")[0]
        os.kill(worker, signal.SIGSTOP)
        wait_until(lambda: is_stopped(worker), "the worker to stop")
        second.send("hello", version=1, name="s", take_over=True, wait_ms=wait_ms)
        assert "is not free" in second.receive().get("message", "")
        if idle_seconds > 1:
            time.sleep(0.6)  # for the supervisor to look at a session that nobody waits for
        os.kill(worker, signal.SIGCONT)
        assert third.greet(name="s").welcome["session"] == first.welcome["session"]


@pytest.mark.sanitize
def test_only_the_worker_reads_a_link_that_is_being_replaced(start_daemon, cast):
    """Bytes that anyone else took would be a hole in the requests, which the worker cannot see."""
    daemon = start_daemon()
    with contextlib.closing(Wire(daemon)) as old, contextlib.closing(Wire(daemon)) as new:
        old.greet(name="s")
        resuming = {key: old.welcome[key] for key in ("session", "attachment")}
        requests = frame("array", id=1, dtype="uint8", shape=[4])
        requests += frame("write", array=1, data=b"kept")
        worker = wait_until(daemon.workers, "the session")[0]
        os.kill(worker, signal.SIGSTOP)
        wait_until(lambda: is_stopped(worker), "the worker to stop")
        old.write(requests)
        new.send("hello", version=1, name="s", received=0, **resuming)
        wait_until(lambda: ": resumed" in daemon.log(), "the hand-over")
        cast.status(daemon.client())  # the supervisor has now had its turn at the old link
        unread = fcntl.ioctl(old.socket, termios.TIOCOUTQ, bytes(4))
        os.kill(worker, signal.SIGCONT)
        assert any(unread)
        welcome = new.receive()
        assert welcome["op"] == "welcome", welcome
        new.write(requests[welcome.get("received", 0) :])
        assert new.call("read", array=1)["data"] == b"kept"
