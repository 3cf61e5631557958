"""Measures what users who share one device cost each other.

usage: python3 tests/bench/sharing.py [OPTION]... [ROW]...

launch   a small launch and wait, beside another user's one busy session and beside their four
idle     the device memory of idle sessions, before and after another user wants nearly all of it
return   an idle session's arrays coming back, after another user has pushed them out
overlap  two users who each hold most of the device and loop over it

Each row has a daemon of its own. Every value that was swapped is checked on the device.
"""

import argparse
import contextlib
import json
import multiprocessing
import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import BUILD, CLSERVED, Daemon, run, wait_until

sys.path.append(str(BUILD / "python"))
import clserve

MIB, GIB = 1 << 20, 1 << 30
BATCH = 16
PATIENCE = 300
YIELD_SECONDS = 1
YIELDING = ("device_memory_percent=100", f"yield_seconds={YIELD_SECONDS}")
SOURCE = """
uint pattern(uint seed) { return (uint)get_global_id(0) * 2654435761u + seed; }
kernel void mark(global uint *a, uint seed) { a[get_global_id(0)] = pattern(seed); }
kernel void increment(global uint *a) { a[get_global_id(0)] += 1; }
kernel void check(global const uint *a, uint seed, global uint *wrong) {
    if (a[get_global_id(0)] != pattern(seed))
        *wrong = 1;
}
kernel void work(global uint *a, uint turns) {
    uint x = a[get_global_id(0)];
    for (uint i = 0; i < turns; i++)
        x = x * x + i;
    a[get_global_id(0)] = x;
}
"""
PROCESSES = multiprocessing.get_context("spawn")


def seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def gib(size):
    return f"{size / GIB:.2f} GiB"


class User:
    """A session with marked arrays of `size` bytes in all, or as much of that as it may have."""

    def __init__(self, address, size=MIB, or_less=False):
        self.gpu = clserve.connect(**address)
        self.program = self.gpu.build(SOURCE)
        self.wrong = self.gpu.zeros(1, "u4")
        self.arrays, self.increments = [], 0
        self.size = 0
        device = self.gpu.device
        step = min(device.max_allocation, device.memory // 16, 4 * GIB)
        while step := int(min(step, size - self.size)) // MIB * MIB:
            try:
                self.add_array(step)
            except clserve.OutOfMemoryError:
                if not or_less:
                    raise
                step //= 2
        self.check()

    def add_array(self, size):
        array = self.gpu.zeros(size // 4, "u4")
        self.program.mark(array, len(self.arrays) + 1)
        self.arrays.append(array)
        self.size += size

    def increment(self):
        for array in self.arrays:
            self.program.increment.submit(array)
        self.increments += 1
        self.gpu.finish()

    def check(self):
        for seed, array in enumerate(self.arrays, 1):
            expected = seed + self.increments
            self.program.check.submit(array, expected, self.wrong, global_size=array.size)
        if self.wrong.item():
            sys.exit("an array holds wrong values")


class Host(contextlib.ExitStack):
    """The sessions and processes that use a daemon."""

    def __init__(self, options, daemon):
        super().__init__()
        self.options, self.daemon = options, daemon
        devices = self.ask("devices", "--device", options.device)
        self.device = next(device for device in devices if device["default"])

    def ask(self, *words):
        command = self.options.daemon.with_name("clserve")
        return json.loads(run(command, *words, "--json", "--url", self.daemon.url).stdout)

    def address(self, name=None):
        """A token's user on TCP, or this account on the UNIX socket."""
        url = f"tcp://127.0.0.1:{self.daemon.port}" if name else self.daemon.url
        token = self.daemon.token(name) if name else None
        return {"url": url, "token": token, "device": self.device["index"], "timeout": PATIENCE}

    def user(self, name=None, size=MIB, or_less=False):
        user = User(self.address(name), size, or_less)
        self.callback(user.gpu.close)
        return user

    def greedy_user(self):
        return self.user("other", self.options.nearly_all * self.device["memory"], or_less=True)

    def start(self, function, *arguments):
        process = PROCESSES.Process(target=function, args=arguments)
        process.start()
        self.callback(process.join)
        self.callback(process.kill)

    def sessions(self, name):
        return [session for session in self.ask("status")["sessions"] if session["user"] == name]

    def say(self, text):
        print(f"{self.device['name']}: {text}", flush=True)


@contextlib.contextmanager
def start_host(options, *settings):
    settings = ("log_level=info", *settings, *options.set)
    with (
        tempfile.TemporaryDirectory(dir=options.folder) as folder,
        Daemon(folder, *settings, command=[options.daemon]) as daemon,
        Host(options, daemon) as host,
    ):
        yield host


def busy_array(gpu):
    """Enough work-items to fill the device."""
    return gpu.zeros(gpu.device.compute_units * 8192, "u4")


def calibrate(user, milliseconds):
    """The turns for which `work` takes that long."""
    array, turns = busy_array(user.gpu), 64

    def batch():
        for _ in range(BATCH):
            user.program.work.submit(array, turns)
        user.gpu.finish()

    for _ in range(6):
        each = min(seconds(batch) for _ in range(3)) / BATCH
        turns = max(round(turns * milliseconds / 1000 / each), 1)
    return turns


def stay_busy(address, turns, done):
    user = User(address)
    array, earlier = busy_array(user.gpu), None
    while True:
        batch = [user.program.work.submit(array, turns) for _ in range(BATCH)]
        if earlier:
            earlier.result()
            done.value += BATCH
        earlier = batch[-1]


def rate_during(counters, action):
    before = sum(counter.value for counter in counters)
    elapsed = seconds(action)
    return (sum(counter.value for counter in counters) - before) / elapsed


def launch_beside(options, turns, sessions):
    with start_host(options) as host:
        counters = [PROCESSES.RawValue("Q") for _ in range(sessions)]
        for counter in counters:
            host.start(stay_busy, host.address("neighbour"), turns, counter)
        wait_until(lambda: all(counter.value for counter in counters), "the neighbour's work")
        alone = rate_during(counters, lambda: time.sleep(options.seconds))
        typist, times = host.user(), []
        small = typist.gpu.zeros(64, "u4")
        typist.program.increment(small)

        def launch_now_and_then():
            end = time.monotonic() + options.seconds
            while time.monotonic() < end:
                times.append(seconds(typist.program.increment, small) * 1000)
                time.sleep(random.uniform(0.5, 1.5) * options.pause_ms / 1000)

        beside = rate_during(counters, launch_now_and_then)
        if set(small.tolist()) != {len(times) + 1}:
            sys.exit("a small launch was lost")
        median = statistics.median(times)
        host.say(
            f"a small launch beside {sessions} busy: median {median:.3f} ms, nine in ten within "
            f"{statistics.quantiles(times, n=10)[-1]:.3f} ms, of {len(times)}; the neighbour's "
            f"kernels a second: {alone:.0f} alone, {beside:.0f} meanwhile ({beside / alone:.2f} x)"
        )
        return median


def row_launch(options):
    with start_host(options) as host:
        turns = calibrate(host.user("neighbour"), options.kernel_ms)
    one, four = (launch_beside(options, turns, sessions) for sessions in (1, 4))
    host.say(f"a small launch beside four busy sessions takes {four / one:.2f} x that beside one")


def used_by_driver():
    """On all of the machine's NVIDIA GPUs, or None."""
    if not shutil.which("nvidia-smi"):
        return None
    listed = run("nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits").stdout
    return sum(map(int, listed.split())) * MIB


def row_idle(options):
    unused = used_by_driver()
    with start_host(options, *YIELDING) as host:

        def report(moment, wanted=0):
            status = host.ask("status")
            own = [session for session in status["sessions"] if session["user"] == "idler"]
            asleep = sum(session["state"] == "asleep" for session in own)
            arrays = sum(session["memory_used"] for session in own)
            whole = status["devices"][host.device["index"]]
            host.say(
                f"{len(own)} idle sessions, {moment}: {asleep} asleep; by status they hold "
                f"{arrays / MIB:.0f} MiB of arrays, and the device has {gib(whole['memory_used'])} "
                f"in use, {gib(whole['context_memory'])} in contexts and {whole['spares']} spares"
            )
            if unused is not None:
                rest = used_by_driver() - unused - wanted
                host.say(f"  by nvidia-smi, apart from the other user's arrays: {gib(rest)}")

        idlers = [host.user("idler") for _ in range(options.idle_sessions)]
        time.sleep(2 * YIELD_SECONDS)
        report("before")
        start = time.perf_counter()
        other = host.greedy_user()
        taken = time.perf_counter() - start
        report(f"after another user got {gib(other.size)} in {taken:.2f} s", other.size)
        other.gpu.close()
        times = [seconds(idler.check) for idler in idlers]
        host.say(f"an idle session's next kernel: median {statistics.median(times):.3f} s")


def swapped(session):
    in_memory, on_disk = session["swapped_to_host"], session["swapped_to_disk"]
    return f"{gib(in_memory)} in host memory and {gib(on_disk)} on disk"


def row_return(options):
    with start_host(options, *YIELDING) as host:
        size = options.idle_gib * GIB
        owner = host.user("owner", size)
        host.say(f"a kernel over {gib(size)} on the device: {seconds(owner.check):.3f} s")
        for other_stays in (False, True):
            owner.increment()
            time.sleep(2 * YIELD_SECONDS)
            other = host.greedy_user()
            (session,) = host.sessions("owner")
            if not other_stays:
                other.gpu.close()
            time.sleep(2 * YIELD_SECONDS)
            host.say(
                f"the same when it is {session['state']} with {swapped(session)}, and the other "
                f"user {'is idle' if other_stays else 'has left'}: {seconds(owner.check):.3f} s"
            )
        other.check()


def loop_over(address, size, rounds, together, results):
    user = User(address, size)
    together.wait(PATIENCE)
    start = time.perf_counter()
    for _ in range(rounds):
        user.increment()
    user.check()
    results.send(time.perf_counter() - start)
    results.recv()  # the session stays until its figures have been read


def loop_together(options, *names):
    with start_host(options) as host:
        size = options.part * host.device["memory"]
        together, pipes = PROCESSES.Barrier(len(names)), []
        for name in names:
            near, far = PROCESSES.Pipe()
            host.start(loop_over, host.address(name), size, options.rounds, together, far)
            far.close()
            pipes.append(near)
        for name, taken in zip(names, [pipe.recv() for pipe in pipes], strict=True):
            (session,) = host.sessions(name)
            host.say(
                f"{name}, {options.rounds} passes over {gib(size)}, all values right: "
                f"{taken:.2f} s; swapped {gib(session['swap_bytes_written'])} out and "
                f"{gib(session['swap_bytes_read'])} in, in {session['swap_us'] / 1e6:.2f} s; "
                f"slept {session['sleeps']} times"
            )


def row_overlap(options):
    loop_together(options, "alone")
    loop_together(options, "first", "second")


def main():
    rows = {"launch": row_launch, "idle": row_idle, "return": row_return, "overlap": row_overlap}
    parser = argparse.ArgumentParser(
        usage=__doc__.partition("usage: ")[2],
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", default=list(rows), help="the rows to measure")
    add("--daemon", type=Path, default=CLSERVED, help="clserved, with clserve beside it")
    add("--device", default="gpu", help="an index, a type or part of a name")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="the daemon's options")
    add("--folder", help="where the daemon's state, and so its swapping to disk, goes")
    add("--kernel-ms", type=float, default=0.5, help="launch: the neighbour's kernels")
    add("--pause-ms", type=float, default=10, help="launch: the mean pause between small ones")
    add("--seconds", type=float, default=4, help="launch: the length of each measurement")
    add("--idle-sessions", type=int, default=16, help="idle: how many")
    add("--nearly-all", type=float, default=0.98, help="idle, return: the other user's part")
    add("--idle-gib", type=float, default=16, help="return: the idle session's arrays")
    add("--part", type=float, default=0.6, help="overlap: each user's part of the device")
    add("--rounds", type=int, default=250, help="overlap: each user's passes")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(rows):
        parser.error(f"no row is called {unknown.pop()}")
    for name in options.rows:
        rows[name](options)


if __name__ == "__main__":
    main()
