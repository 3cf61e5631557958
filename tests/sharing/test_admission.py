"""The queue for sessions, and crowds."""

import re
import signal
from pathlib import Path

import pytest
from harness import CLSERVE, ROOT, wait_until

SCALE = (ROOT / "client/examples/kernels/scale.cl", "scale", "a=[1,2]", "k=2", "--out", "a")


def waiting(cast, client):
    return sum(device["waiting"] for device in cast.status(client)["devices"])


@pytest.mark.sanitize
def test_a_client_waits_its_turn_and_is_told_its_position(start_daemon, cast):
    client = start_daemon("sessions_per_device=1").client()
    holder = cast.start(client, "hold", 1)
    refused = client.clserve("run", *SCALE, "--wait", "0.5", expect=1)
    assert "position 1" in refused.stderr and "has 1 of 1 sessions" in refused.stderr
    with client.start(CLSERVE, "run", *SCALE) as patient:
        assert "position 1" in patient.stderr.readline()
        assert "queue #1" in client.clserve("status").stdout
        cast.finish(holder)
        assert patient.communicate(timeout=120)[0] == "[2, 4]\n"


def test_users_take_turns(start_daemon, cast):
    daemon = start_daemon("sessions_per_device=1")
    many, one = daemon.client("tcp", "many"), daemon.client("tcp", "one")
    holder = cast.start(many, "hold", 1)
    actors = [cast.start(many, "once", 1, ready=False) for _ in range(3)]
    wait_until(lambda: waiting(cast, many) == 3, "three in the queue")
    actors.append(cast.start(one, "once", 1, ready=False))
    wait_until(lambda: waiting(cast, many) == 4, "four in the queue")
    for actor in (holder, *actors):
        cast.finish(actor)
    order = re.findall(r"session \d+: (\w+) \(", daemon.log())
    assert order == ["many", "one", "many", "many", "many"]


def test_one_users_limit_does_not_hold_up_another(start_daemon, cast):
    daemon = start_daemon("sessions_per_user=1")
    many = daemon.client("tcp", "many")
    cast.start(many, "hold", 1)
    cast.start(many, "once", ready=False)
    wait_until(lambda: waiting(cast, many) == 1, "the second session to queue")
    assert cast.play(daemon.client("tcp", "one"), "once").stdout == "right\n"
    assert waiting(cast, many) == 1


def crowd(cast, daemon, size):
    """Starts them all before any is served. Returns the supervisor's peak memory in KiB."""
    clients = [daemon.client("tcp", "many"), daemon.client("ring")]
    for client in clients:
        cast.play(client, "once")
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        actors = [cast.start(clients[k % 2], "once", k, ready=False) for k in range(size)]
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    assert [cast.finish(actor) for actor in actors] == ["right\n"] * size
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())
    print(f"{size} clients: the supervisor's peak was {peak[1]} KiB")
    return int(peak[1])


def test_64_clients_at_once(start_daemon, cast):
    assert crowd(cast, start_daemon("driver_seconds=120"), 64) < 64 * 1024


@pytest.mark.slow
def test_640_clients_through_the_queue(start_daemon, cast):
    assert crowd(cast, start_daemon("sessions_per_device=8"), 640) < 64 * 1024
