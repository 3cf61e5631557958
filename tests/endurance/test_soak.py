"""Mixed and misbehaving clients for SOAK_SECONDS (default: 9), through reloads and restarts.
Afterwards nothing is left over."""

import contextlib
import json
import os
import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from endurance.acts import LARGE_USERS, Acts
from harness import CACHE, TRANSPORTS, posing_as, wait_until
from sharing.user import status_of

SECONDS = float(os.environ.get("SOAK_SECONDS", "9"))
STREAMS = 3


def descriptors(pid):
    found = Counter()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found[re.sub(r"\d+", "", os.readlink(link))] += 1
    return found


def lasting_descriptors(pid):
    """Leaves out what is open only for a moment, or while the caches are measured."""

    def between_walks():
        held = descriptors(pid)
        return not any(name.endswith(CACHE.name) for name in held) and held

    lasting = wait_until(between_walks, "the caches to be measured")
    for _ in range(3):
        time.sleep(0.2)
        lasting &= descriptors(pid)
    return lasting


def memory_kib(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def default_device(daemon):
    devices = json.loads(daemon.client().clserve("devices", "--json").stdout)
    return next(device for device in devices if device["default"])


def watched_processes(daemon):
    (bystander,) = status_of(daemon)["sessions"]
    patterns = {
        "gateway": r"the gateway is process (\d+)",
        "bystander's worker": rf"session {bystander['id']}: .*worker (\d+)",
    }
    found = {name: int(re.findall(pattern, daemon.log())[-1]) for name, pattern in patterns.items()}
    return {"supervisor": daemon.process.pid, **found}


def at_rest(daemon, cast):
    """What must come back exactly, and sizes in KiB, once only the bystander is left."""
    # A user who has just had a session has one spare worker.
    for client in (daemon.client(), *(daemon.client("tls", user) for user in daemon.tokens)):
        wait_until(lambda: len(status_of(daemon)["sessions"]) == 1, "sessions to end")
        cast.play(client, "once", 1)
    time.sleep(3)  # for lingering connections to close
    watched = watched_processes(daemon)
    files = [path for path in daemon.state.rglob("*") if path.is_file()]
    files = [path for path in files if path.parent.name != "accounts"]  # one stays for each
    counts = {
        "device memory": sum(device["memory_used"] for device in status_of(daemon)["devices"]),
        "processes": len(daemon.children()),
        "files": sorted(files),
        **{name: lasting_descriptors(pid) for name, pid in watched.items()},
    }
    sizes = {name: memory_kib(pid) for name, pid in watched.items()}
    return counts, sizes | {"disk": sum(path.stat().st_blocks for path in files) // 2}


class Soak:
    def __init__(self, daemon, cast):
        self.daemon, self.acts, self.done = daemon, Acts(daemon, cast), Counter()
        self.clients = [daemon.client(transport) for transport in TRANSPORTS]
        self.end = 0

    def reloads(self):
        self.daemon.reload()

    def restarts(self):
        with self.acts.gate.shut():
            self.daemon.restart()

    def perform(self, chance):
        while time.monotonic() < self.end:
            act = chance.choice(self.acts.all)
            try:
                act(chance.choice(self.clients), chance)
            except Exception:
                print((self.daemon.earlier_logs + self.daemon.log())[-6000:])
                raise
            self.done[act.__name__] += 1

    def administer(self, disturbances):
        while disturbances and time.monotonic() < self.end:
            for disturb in disturbances:
                time.sleep(min(SECONDS / 9, 4))
                disturb()
                self.done[disturb.__name__] += 1

    def run(self, seconds, disturbances):
        self.end = time.monotonic() + seconds
        chances = [random.Random(f"{len(disturbances)} {stream}") for stream in range(STREAMS)]
        with ThreadPoolExecutor(STREAMS + 1) as pool:
            tasks = [pool.submit(self.perform, chance) for chance in chances]
            for task in [*tasks, pool.submit(self.administer, disturbances)]:
                task.result()


@pytest.mark.timeout(SECONDS + 900)
def test_soak(daemon, start_daemon, cast):
    # A client that is killed just before a restart is waited for, and a spare that expired would
    # change the count of processes.
    settings = ["resume_seconds=30", f"spare_seconds={int(SECONDS) + 900}"]
    settings += ["sleep_seconds=1", "drain_seconds=10", *posing_as("small-gpu")]
    if default_device(daemon)["type"] == "gpu":
        settings.append("driver_env=KEEPS_TYPE=1")
    # Otherwise each of four threads keeps the memory of its first walk of the tests' large cache.
    daemon = start_daemon(*settings, env={"MALLOC_ARENA_MAX": "1"})
    for user in ("tester", *LARGE_USERS):
        daemon.token(user)
    bystander = cast.start(daemon.client("tcp", "one"), "bystander")
    soak = Soak(daemon, cast)
    soak.restarts()
    for turn, act in enumerate(soak.acts.all):
        act(soak.clients[turn % len(soak.clients)], random.Random(turn))
    counts, sizes = at_rest(daemon, cast)
    print(f"On {default_device(daemon)['name']}. KiB at the start:", sizes)

    # A restart would hide the supervisor's leaks, and a reload the gateway's.
    rests = []
    for disturbances in ([soak.reloads, soak.restarts], [soak.reloads], []):
        soak.run(SECONDS / 3, disturbances)
        rests.append(at_rest(daemon, cast))
        print("KiB after a third:", rests[-1][1])
    print(dict(soak.done))
    print("the bystander's checks, and its slowest in ms:", cast.finish(bystander))
    for counts_then, sizes_then in rests:
        assert counts_then == counts
        for name, size in sizes_then.items():
            assert size < sizes[name] + (256 if name == "disk" else 8192), name
