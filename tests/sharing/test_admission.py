"""The queue for sessions, and crowds."""

import re
import resource
from pathlib import Path

import pytest
from harness import CLSERVE, ROOT, wait_until

SCALE = (ROOT / "client/examples/kernels/scale.cl", "scale", "a=[1,2]", "k=2", "--out", "a")


def waiting(cast, client):
    return sum(device["waiting"] for device in cast.status(client)["devices"])


@pytest.mark.sanitize
def test_a_client_waits_its_turn_and_is_told_its_position(start_daemon, cast):
    client = start_daemon("sessions_per_device=1", "yield_seconds=1000").client()
    holder = cast.start(client, "hold", 1)
    refused = client.clserve("run", *SCALE, "--wait", "0.5", expect=1)
    assert "position 1" in refused.stderr and "has 1 of 1 sessions" in refused.stderr
    with client.start(CLSERVE, "run", *SCALE) as patient:
        assert "position 1" in patient.stderr.readline()
        assert "queue #1" in client.clserve("status").stdout
        cast.finish(holder)
        assert patient.communicate(timeout=120)[0] == "[2, 4]\n"


def test_users_take_turns(start_daemon, cast):
    daemon = start_daemon("sessions_per_device=1", "yield_seconds=1000")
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
    daemon = start_daemon("sessions_per_user=1", "yield_seconds=1000")
    many = daemon.client("tcp", "many")
    cast.start(many, "hold", 1)
    cast.start(many, "once", ready=False)
    wait_until(lambda: waiting(cast, many) == 1, "the second session to queue")
    assert cast.play(daemon.client("tcp", "one"), "once").stdout == "right\n"
    assert waiting(cast, many) == 1


def crowd(cast, daemon, size):
    """Starts clients that each hold their session until they are told to check a result."""
    clients = [daemon.client("tcp", "many"), daemon.client("ring")]
    for client in clients:
        cast.play(client, "once")
    return [cast.start(clients[k % 2], "hold", 1, ready=False) for k in range(size)]


def supervisor_peak_kib(daemon):
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())
    print(f"the supervisor's peak was {peak[1]} KiB")
    return int(peak[1])


def test_64_clients_at_once(start_daemon, cast):
    daemon = start_daemon()
    actors = crowd(cast, daemon, 64)
    for actor in actors:
        cast.await_ready(actor)
    for actor in actors:
        actor.stdin.write("\n")
        actor.stdin.flush()
    assert [cast.finish(actor) for actor in actors] == ["right\n"] * 64
    assert supervisor_peak_kib(daemon) < 64 * 1024


@pytest.mark.slow
def test_640_clients_through_the_queue(start_daemon, cast):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    daemon = start_daemon("sessions_per_device=8", "driver_seconds=120")
    actors = crowd(cast, daemon, 640)
    wait_until(lambda: waiting(cast, daemon.client()) == 632, "all of them to queue")
    for actor in actors:
        actor.stdin.write("\n")
        actor.stdin.flush()
    assert [cast.finish(actor) for actor in actors] == ["ready\nright\n"] * 640
    assert supervisor_peak_kib(daemon) < 64 * 1024
