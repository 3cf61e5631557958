"""Limits on memory and time, and what one user's trouble costs another."""

import re
import signal

import pytest
from harness import wait_until
from sharing.user import User
from system.wire import MIB, frame


def session_count(cast, client):
    return len(cast.status(client)["sessions"])


@pytest.mark.sanitize
def test_device_memory_counts_across_a_users_sessions(start_daemon, cast):
    daemon = start_daemon("device_memory_per_user=100M", "yield_seconds=1000")
    many = daemon.client("tcp", "many")
    holder = cast.start(many, "hold", 60)
    refusal = cast.play(many, "hold", 60, expect=1).stderr
    assert re.search(r"62914560 bytes.* asked for, and 419\d{5} bytes.* available", refusal)
    assert "104857600" in refusal
    cast.play(daemon.client("tcp", "one"), "hold", 60)
    assert cast.finish(holder) == "right\n"
    cast.play(many, "hold", 90)


def test_an_array_released_before_it_was_made_leaves_room_for_the_next(start_daemon):
    user = User(start_daemon("device_memory_per_user=96M"))
    create = frame("array", id=1, dtype="uint8", shape=[64 * MIB])
    for _ in range(10):
        user.write(create + frame("release", id=1) + create)
        assert user.do("read", array=1, size=1)["data"] == b"\0"
        user.do("release", id=1)


def test_shared_memory_counts_as_host_memory(start_daemon, cast):
    client = start_daemon("host_memory_per_user=2G").client("ring")
    cast.play(client, "share", 16)
    refusal = cast.play(client, "share", 3072, expect=1).stderr
    assert "3221225472 bytes" in refusal and "2147483648 bytes" in refusal


def test_a_worker_over_its_host_memory_is_ended(start_daemon, cast):
    client = start_daemon("host_memory_per_user=8M").client()
    message = cast.play(client, "spin", expect=1).stderr
    assert "host_memory_per_user is 8388608 bytes" in message


def test_a_kernel_past_its_time_is_ended(start_daemon, cast):
    client = start_daemon("kernel_seconds=5").client()
    message = cast.play(client, "spin", expect=1).stderr
    assert message.startswith("timeout") and "kernel spin" in message
    assert "kernel_seconds is 5" in message


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_vanished_client_frees_the_device(start_daemon, cast, transport, how):
    daemon = start_daemon()
    client = daemon.client(transport)
    cast.start(client, "spin").send_signal(how)
    wait_until(lambda: session_count(cast, client) == 0, "the session to end", seconds=10)


@pytest.mark.sanitize
def test_only_its_owner_or_an_administrator_ends_a_session(start_daemon, cast):
    daemon = start_daemon("administrator=boss")
    spinner = cast.start(daemon.client("tcp", "one"), "spin")
    (session,) = cast.status(daemon.client("tcp", "boss"))["sessions"]
    assert (
        "no such session"
        in daemon.client("tcp", "many").clserve("end", session["id"], expect=1).stderr
    )
    daemon.client("tcp", "boss").clserve("end", session["id"])
    assert "ended by boss" in cast.finish(spinner, expect=1)


def test_a_bystander_is_never_harmed(start_daemon, cast):
    daemon = start_daemon("device_memory_per_user=256M")
    bystander = cast.start(daemon.client("tcp", "one"), "bystander")
    for rogue in (daemon.client("ring"), daemon.client("tcp", "many")):
        spinner = cast.start(rogue, "spin")
        assert "crashed" in cast.play(rogue, "crash", expect=1).stderr
        assert "available" in cast.play(rogue, "hold", 512, expect=1).stderr
        pumper = cast.start(rogue, "pump", 64)
        cast.play(rogue, "once")
        pumper.kill()
        spinner.kill()
        for k in range(3):
            cast.play(rogue, "once", k)
    checks, worst = cast.finish(bystander).split()
    print(f"the bystander made {checks} checks; the slowest took {worst} ms")
    assert int(checks) > 10
