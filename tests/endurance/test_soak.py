"""Mixed and misbehaving clients for SOAK_SECONDS (default: 8); afterwards nothing is left over."""

import contextlib
import os
import random
import re
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgpack
import pytest
from harness import CACHE, ROOT, TRANSPORTS, wait_until

SECONDS = float(os.environ.get("SOAK_SECONDS", "8"))
SCALE = (ROOT / "client/examples/kernels/scale.cl", "scale", "a=[1,2]", "k=2", "--out", "a")


def works(daemon, cast, client, chance):
    assert cast.play(client, "pump", chance.choice([1, 4, 24])).stdout.endswith("right\n")


def crashes(daemon, cast, client, chance):
    assert "crashed" in cast.play(client, "crash", expect=1).stderr


def is_greedy(daemon, cast, client, chance):
    assert "available" in cast.play(client, "hold", 4096, expect=1).stderr


def is_killed(daemon, cast, client, chance):
    actor = cast.start(client, *chance.choice([("spin",), ("pump", 32)]))
    time.sleep(chance.random() / 10)
    actor.kill()
    actor.communicate()


def comes_back(daemon, cast, client, chance):
    name = f"s{chance.getrandbits(64)}"
    cast.play(client, "leave", 3, session=name)
    cast.play(client, "come-back", 3, session=name)
    client.clserve("end", name)


def detaches(daemon, cast, client, chance):
    job = client.clserve("run", *SCALE, "--detach").stdout.strip()
    client.clserve("wait", job)


def babbles(daemon, cast, client, chance):
    hello = msgpack.packb({"op": "hello", "version": 1, "token": daemon.token()})
    greeting = chance.choice([b"", len(hello).to_bytes(4, "little") + hello])
    address = ("127.0.0.1", chance.choice([daemon.port, daemon.tls_port]))
    with socket.create_connection(address, 60) as link, contextlib.suppress(ConnectionError):
        link.sendall(greeting + chance.randbytes(chance.randrange(1 << 16)))
        time.sleep(chance.random() / 10)
    cast.status(client)


ACTS = (works, crashes, is_greedy, is_killed, comes_back, detaches, babbles)


def descriptors(pid):
    found = Counter()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found[re.sub(r"\d+", "", os.readlink(link))] += 1
    return found


def holdings(pid):
    """Leaves out what is open only for a moment, or while the caches are measured."""

    def between_walks():
        held = descriptors(pid)
        return not any(name.endswith(CACHE.name) for name in held) and held

    lasting = wait_until(between_walks, "the caches to be measured")
    for _ in range(3):
        time.sleep(0.3)
        lasting &= descriptors(pid)
    status = Path(f"/proc/{pid}/status").read_text()
    return lasting, int(re.search(r"RssAnon:\s*(\d+)", status)[1])


@pytest.mark.timeout(SECONDS + 600)
def test_soak(start_daemon, cast):
    # A spare that expired would change the count of processes.
    lasting = f"spare_seconds={int(SECONDS) + 600}"
    daemon = start_daemon("device_memory_per_user=1G", "job_expiry_seconds=20", lasting)
    clients = [daemon.client(transport) for transport in TRANSPORTS]
    bystander = cast.start(daemon.client("tcp", "one"), "bystander")

    def at_rest():
        """Waits until only the bystander is left, and every lingering connection has closed."""
        wait_until(lambda: len(cast.status(daemon.client())["sessions"]) == 1, "sessions to end")
        time.sleep(3)
        used = sum(device["memory_used"] for device in cast.status(daemon.client())["devices"])
        return used, len(daemon.children()), {name: holdings(pid) for name, pid in watched.items()}

    def perform(seed):
        chance, count, end = random.Random(seed), 0, time.monotonic() + SECONDS
        while time.monotonic() < end:
            chance.choice(ACTS)(daemon, cast, chance.choice(clients), chance)
            count += 1
        return count

    for turn, act in enumerate(ACTS * 2):
        act(daemon, cast, clients[turn % len(clients)], random.Random(turn))
    watched = {
        "supervisor": daemon.process.pid,
        "gateway": int(re.search(r"the gateway is process (\d+)", daemon.log())[1]),
        "bystander's worker": daemon.workers()[0],
    }
    memory, processes, before = at_rest()
    with ThreadPoolExecutor(3) as pool:
        acts = sum(pool.map(perform, range(3)))
    memory_after, processes_after, after = at_rest()
    print(f"{acts} clients; (descriptors, KiB) before: {before}; after: {after}")
    print("the bystander's checks, and its slowest in ms:", cast.finish(bystander))
    assert (memory_after, processes_after) == (memory, processes)
    for name in watched:
        assert after[name][0] == before[name][0], name
        assert after[name][1] < before[name][1] + 8 * 1024, name
