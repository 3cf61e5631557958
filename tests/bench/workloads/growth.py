"""Prints a table of how time and memory grow when there is ten times as much of something.

    python tests/bench/workloads/growth.py --native LIBRARY [PART...]

The parts are arrays, clients, views, deferred, queues, store and sleepers; the default is all.
LIBRARY is the driver of the daemon's default device. Every result is checked.
"""

import argparse
import contextlib
import ctypes
import hashlib
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from harness import BUILD, CLSERVE, ROOT, Client, Daemon, wait_until
from system.wire import Wire
from trips import is_asleep

sys.path.append(str(BUILD / "python"))
import clserve
import numpy as np

SCALE = ("run", ROOT / "client/examples/kernels/scale.cl", "scale", "a=[1,2]", "k=2", "--out", "a")
MIB = 1 << 20
# Short pieces fill a store with many files on little disk.
PIECE_BYTES = 16 << 10
BATCH = 100


class Figure(NamedTuple):
    seconds: float
    peaks: dict  # MiB, by process


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def cpu_seconds(pid):
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.3g} ms"


def print_row(work, small, large):
    memory = "; ".join(
        f"{name} {small.peaks[name]:,.0f} and {large.peaks[name]:,.0f} MiB" for name in small.peaks
    )
    print(
        f"| {work} | {duration(small.seconds)} | {duration(large.seconds)} "
        f"| {large.seconds / small.seconds:.1f} | {memory} |",
        flush=True,
    )


def compare(work, count, measure):
    """`measure` gives the Figure for a count."""
    print_row(work.format(count), measure(count), measure(10 * count))


def compare_steps(count, measure):
    """`measure` yields the work and the Figure of each of its steps."""
    small, large = list(measure(count)), list(measure(10 * count))
    for (work, figure), (_, at_ten_times) in zip(small, large, strict=True):
        print_row(work.format(count), figure, at_ten_times)


class Bench:
    """The options, and a daemon for the parts that need none of their own."""

    def __init__(self, options, folder, daemon):
        self.quick, self.folder, self.daemon = options.quick, folder, daemon
        caches = dict.fromkeys(("POCL_CACHE_DIR", "CUDA_CACHE_PATH"), f"{folder}/native")
        driver = dict.fromkeys(("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"), options.native)
        self.native = Client({**caches, **driver})
        self.client = Client({**daemon.client().env, "PYTHONPATH": str(BUILD / "python")})

    def choose(self, usual, quick):
        return quick if self.quick else usual

    def run_once(self, client, command):
        """The program prints figures, waits for its input to end, and fails on a wrong result."""
        with client.start(*command, stdin=subprocess.PIPE) as program:
            line = program.stdout.readline()
            assert line, program.stderr.read()
            peaks = {"client": peak_mib(program.pid)}
            if client is not self.native:
                peaks["worker"] = peak_mib(self.daemon.workers()[-1])
            program.communicate()
        assert program.returncode == 0, f"{command} gave a wrong result"
        return [float(word) for word in line.split()], peaks

    def fastest(self, client, *command, rounds=3):
        """The peaks are those of the last round, since the first may run the compiler."""
        runs = [self.run_once(client, command) for _ in range(self.choose(rounds, 1))]
        return Figure(min(numbers[0] for numbers, _ in runs), runs[-1][1])

    @contextlib.contextmanager
    def own_daemon(self, *settings):
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            settings = ("log_level=info", "spares=0", f"cache_dir={folder}/caches", *settings)
            with Daemon(folder, *settings) as daemon:
                yield daemon, Path(folder) / "caches"


def arrays(bench):
    """The client's memory is its peak beyond its data."""

    def measure(count, size):
        command = (BUILD / "bin/workload-library", count, size, 1, 2)
        (_, seconds), peaks = bench.run_once(bench.client, command)
        return Figure(seconds, {**peaks, "client": peaks["client"] - count * size / MIB})

    compare("An array of {} MiB, up and down", bench.choose(256, 4), lambda n: measure(1, n * MIB))
    compare("{:,} arrays", bench.choose(1000, 15), lambda n: measure(n, 1024))


def clients(bench):
    def run(_):
        assert bench.client.clserve(*SCALE).stdout == "[2, 4]\n"

    def measure(count):
        with ThreadPoolExecutor(count) as pool:
            seconds = timed(lambda: list(pool.map(run, range(count))))
        return Figure(seconds, {"supervisor": peak_mib(bench.daemon.process.pid)})

    run(0)  # compiles the kernel
    compare("{} clients at once", bench.choose(4, 1), measure)


def compare_array_work(bench, work, name, count):
    command = (sys.executable, Path(__file__).with_name("array_work.py"), name)
    count = bench.choose(count, 4)
    compare(work, count, lambda n: bench.fastest(bench.client, *command, n, rounds=2))


def views(bench):
    compare_array_work(bench, "{:,} live views, each written through", "views", 2000)


def deferred(bench):
    compare_array_work(bench, "A chain of {:,} deferred steps", "chain", 10000)
    compare_array_work(
        bench, "{:,} deferred values, whose inputs are then overwritten", "independent", 1000
    )
    compare_array_work(
        bench, "{:,} deferred values, between writes beside their input", "bystanders", 1000
    )


def queues(bench):
    opencl = BUILD / "bin/workload-queues-opencl"
    ways = {
        "C library": (bench.client, BUILD / "bin/workload-queues-library"),
        "ICD": (bench.client, CLSERVE, "exec", "--", opencl),
        "bare driver": (bench.native, opencl),
    }
    patterns = {"chain": "A chain of events over {} queues", "fan": "One event starts {} queues"}
    for pattern, work in patterns.items():
        for way, command in ways.items():
            words = (*command, pattern)
            compare(f"{work}, {way}", bench.choose(400, 4), lambda n, w=words: bench.fastest(*w, n))


def supervisor_figure(daemon, seconds):
    return Figure(seconds, {"supervisor": peak_mib(daemon.process.pid)})


def supervisor_cpu(daemon, action):
    before = cpu_seconds(daemon.process.pid)
    action()
    return cpu_seconds(daemon.process.pid) - before


def await_quiet(daemon):
    """The supervisor does not say when it has walked the caches."""

    def is_quiet():
        spent = supervisor_cpu(daemon, lambda: time.sleep(0.1))
        return spent < 0.001 and is_asleep(daemon.process.pid)

    wait_until(is_quiet, "an idle daemon")


def offer_batch(wire, pieces, are_stored):
    """Writes the pieces, by their tags, into array 1."""
    for place, (tag, piece) in enumerate(pieces.items()):
        digest = hashlib.sha256(piece).digest()
        wire.send(
            "write", tag=tag, array=1, offset=place * len(piece), size=len(piece), offered=True
        )
        wire.send("offer", tag=tag, size=len(piece), digests=digest)
    for _ in range(2 * len(pieces)):
        reply = wire.receive()
        assert reply["op"] in ("lacks", "done"), reply
        if reply["op"] == "lacks":
            assert bool(reply.get("pieces")) != are_stored
            if not are_stored:
                wire.send("data", tag=reply["tag"], data=pieces[reply["tag"]])


def offer_pieces(daemon, count, are_stored):
    """By hand, since the library makes no offers over loopback. Reading back is not timed."""
    with contextlib.closing(Wire(daemon, "tcp").greet()) as wire:
        wire.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        wire.call("array", id=1, dtype="raw", shape=[BATCH * PIECE_BYTES])
        seconds = 0
        for first in range(1, count + 1, BATCH):
            numbers = range(first, first + BATCH)
            pieces = {n: n.to_bytes(8, "little") * (PIECE_BYTES // 8) for n in numbers}
            seconds += timed(lambda p=pieces: offer_batch(wire, p, are_stored))
            assert wire.call("read", array=1)["data"] == b"".join(pieces.values())
        return Figure(seconds, {"worker": peak_mib(daemon.workers()[-1])})


def store(bench):
    def measure(count):
        with bench.own_daemon("store_size=8G") as (daemon, caches):

            def pieces():
                return set(caches.glob("user-*/store/*/*"))

            def restart():
                daemon.restart()
                clserve.connect(daemon.url).close()  # caches are walked once they have a user
                time.sleep(1)
                await_quiet(daemon)
                return supervisor_figure(daemon, cpu_seconds(daemon.process.pid))

            def walk():
                daemon.reload()
                await_quiet(daemon)

            yield "Offering {:,} new pieces to the store", offer_pieces(daemon, count, False)
            stored = pieces()
            assert len(stored) == count, len(stored)
            yield "Offering {:,} pieces that it has", offer_pieces(daemon, count, True)
            yield "A start with {:,} pieces, supervisor's CPU", restart()
            seconds = supervisor_cpu(daemon, walk)
            yield "A walk of {:,} pieces, supervisor's CPU", supervisor_figure(daemon, seconds)
            assert pieces() == stored
            daemon.settings.append(f"store_size={count * PIECE_BYTES // 2}")
            yield "A start that evicts most of {:,} pieces, supervisor's CPU", restart()
            assert 0 < len(pieces()) <= count // 2

    compare_steps(bench.choose(1000, BATCH), measure)


def sleepers(bench):
    def measure(count):
        with bench.own_daemon("sleep_seconds=0.5") as (daemon, _):

            def states():
                status = json.loads(daemon.client().clserve("status", "--json").stdout)
                return [session["state"] for session in status["sessions"]]

            def await_sleep():
                wait_until(lambda: states() == ["asleep"] * count, "all to sleep")

            def fill():
                for number in range(count):
                    with clserve.connect(daemon.url, name=f"s{number}") as session:
                        session.keep("a", session.asarray(np.full(1024, number)))

            def wake(number):
                with clserve.connect(daemon.url, name=f"s{number}") as session:
                    assert np.array_equal(session.recall("a").get(), np.full(1024, number))

            def wake_one():
                return min(timed(lambda n=n: wake(n)) for n in {0, count // 2, count - 1})

            def step(work, seconds):
                return work, supervisor_figure(daemon, seconds)

            yield step("Opening {} named sessions, which go to sleep", timed(fill))
            await_sleep()
            pause, asks = bench.choose(2, 0.5), bench.choose(20, 1)
            idle = supervisor_cpu(daemon, lambda: time.sleep(pause))
            yield step("A second with {} asleep, supervisor's CPU", idle / pause)
            asked = supervisor_cpu(daemon, lambda: [states() for _ in range(asks)])
            yield step("A status with {} asleep, supervisor's CPU", asked / asks)
            yield step("Waking one of {}", wake_one())
            await_sleep()
            yield step("A restart with {} saved", timed(daemon.restart))
            await_sleep()
            wake_one()

    compare_steps(bench.choose(20, 1), measure)


def main():
    every = (arrays, clients, views, deferred, queues, store, sleepers)
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--native", required=True)
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works")
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no part is called {unknown.pop()}")
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(folder, "log_level=info", "spares=0", f"cache_dir={folder}/served") as daemon,
    ):
        devices = json.loads(daemon.client().clserve("devices", "--json").stdout)
        print(f"On {next(device['name'] for device in devices if device['default'])}:\n")
        print("| Work | Time | At ten times | Ratio | Peak memory, and at ten times |")
        print("|---|---|---|---|---|")
        bench = Bench(options, folder, daemon)
        for name in options.parts:
            parts[name](bench)


if __name__ == "__main__":
    main()
