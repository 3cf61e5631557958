"""What the soak's clients do. Each act checks its own results."""

import contextlib
import os
import socket
import subprocess
import sys
import threading
import time

import msgpack
from harness import BUILD, CLSERVE, ROOT, TRANSPORTS, Client, wait_until
from remote.links import REMOTE, Scissors
from sharing.user import User, session_called

SCALE = (ROOT / "client/examples/kernels/scale.cl", "scale", "a=[1,2]", "k=2", "--out", "a")
# The kernels of a new random program take seconds to build, so a short soak repeats a few.
PROGRAMS = 1 + int(float(os.environ.get("SOAK_SECONDS", "0"))) // 10
LARGE_USERS = ("many", "large")


class Gate:
    """A client cannot begin while the daemon is down, so restarts and beginnings take turns."""

    def __init__(self):
        self.changed, self.inside, self.is_shut = threading.Condition(), 0, False

    @contextlib.contextmanager
    def passing(self):
        with self.changed:
            self.changed.wait_for(lambda: not self.is_shut)
            self.inside += 1
        try:
            yield
        finally:
            with self.changed:
                self.inside -= 1
                self.changed.notify_all()

    @contextlib.contextmanager
    def shut(self):
        with self.changed:
            self.is_shut = True
            self.changed.wait_for(lambda: not self.inside)
        try:
            yield
        finally:
            with self.changed:
                self.is_shut = False
                self.changed.notify_all()


class Acts:
    """What an act does outside the gate must outlast a restart."""

    def __init__(self, daemon, cast):
        self.daemon, self.cast, self.gate = daemon, cast, Gate()
        self.one_at_a_time = threading.Lock()
        self.picture = None
        self.all = (
            *(self.works, self.runs_numpy, self.runs_pyopencl, self.runs_opencv),
            *(self.swaps, self.sleeps, self.loses_its_link, self.comes_back, self.detaches),
            *(self.crashes, self.is_greedy, self.is_killed, self.babbles),
        )

    def start_actor(self, client, *words, **options):
        with self.gate.passing():
            return self.cast.start(client, *words, **options)

    def keep_running(self, client, chance, *command):
        with self.gate.passing():
            program = client.start(*command, stdin=subprocess.PIPE)
            self.cast.adopt(program)
            self.cast.await_ready(program)
        time.sleep(2 * chance.random())
        assert self.cast.finish(program) == "right\n"

    def works(self, client, chance):
        pumper = self.start_actor(client, "pump", chance.choice([1, 4, 24]))
        time.sleep(chance.random())
        assert self.cast.finish(pumper) == "right\n"

    def runs_numpy(self, client, chance):
        with_package = Client({**client.env, "PYTHONPATH": f"{BUILD}/python:{ROOT}/tests"})
        program = (ROOT / "tests/endurance/numpy_client.py", chance.getrandbits(32), PROGRAMS)
        self.keep_running(with_package, chance, sys.executable, *program)

    def runs_pyopencl(self, client, chance):
        program = (sys.executable, ROOT / "tests/remote/unmodified.py")
        self.keep_running(client, chance, CLSERVE, "exec", "--", *program)

    def runs_opencv(self, client, chance):
        script = ROOT / "tests/bench/applications/opencv_frames.py"
        program = (BUILD / "applications/bin/python", script, 240, "--seconds", 0)
        with self.gate.passing():
            picture = client.clserve("exec", "--", *program).stdout.splitlines()[1]
        self.picture = self.picture or picture
        assert picture == self.picture and picture.startswith("RESULT")

    def swaps(self, client, chance):
        """Two users, whose arrays do not fit the device together."""
        with self.one_at_a_time, self.gate.passing(), contextlib.ExitStack() as stack:
            users = [
                stack.enter_context(contextlib.closing(User(self.daemon, name)))
                for name in LARGE_USERS
            ]
            for k, user in enumerate(users):
                user.make(1, 130, k)
            assert users[0].status()["memory_used"] < 130 << 20
            for k, user in enumerate(users):
                user.run("add", 1, 5)
                user.check(1, k + 5)

    def sleeps(self, client, chance):
        name = f"s{chance.getrandbits(64)}"

        def is_asleep():
            time.sleep(0.2)
            with self.gate.passing():
                return session_called(self.daemon, name)["state"] == "asleep"

        sleeper = self.start_actor(client, "hold", 8, session=name)
        wait_until(is_asleep, "sleep", 240)
        assert self.cast.finish(sleeper) == "right\n"
        with self.gate.passing():
            client.clserve("end", name)

    def loses_its_link(self, client, chance):
        transport = chance.choice([way for way in REMOTE if way in TRANSPORTS] or ["tcp"])
        with Scissors(self.daemon, transport, 1 << 24, least=60_000) as link:
            pumper, cuts = self.start_actor(link.client, "pump", 4), chance.randint(1, 4)
            wait_until(lambda: link.cuts >= cuts or pumper.poll(), "the cuts", 240)
            assert self.cast.finish(pumper) == "right\n"

    def comes_back(self, client, chance):
        name = f"s{chance.getrandbits(64)}"
        for role in ("leave", "come-back"):
            with self.gate.passing():
                self.cast.play(client, role, 3, session=name)
        with self.gate.passing():
            client.clserve("end", name)

    def detaches(self, client, chance):
        with self.gate.passing():
            job = client.clserve("run", *SCALE, "--detach").stdout.strip()
        with self.gate.passing():
            client.clserve("wait", job)
            client.clserve("cancel", job, "--remove")

    def crashes(self, client, chance):
        with self.gate.passing():
            assert "crashed" in self.cast.play(client, "crash", expect=1).stderr

    def is_greedy(self, client, chance):
        with self.gate.passing():
            assert "available" in self.cast.play(client, "hold", 4096, expect=1).stderr

    def is_killed(self, client, chance):
        """A client that dies while the daemon is down is waited for, so its end is in the gate."""
        with self.gate.passing():
            actor = self.cast.start(client, *chance.choice([("spin",), ("pump", 32)]))
            time.sleep(chance.random() / 10)
            actor.kill()
            actor.communicate()

    def babbles(self, client, chance):
        hello = msgpack.packb({"op": "hello", "version": 1, "token": self.daemon.token()})
        greeting = chance.choice([b"", len(hello).to_bytes(4, "little") + hello])
        address = ("127.0.0.1", chance.choice([self.daemon.port, self.daemon.tls_port]))
        with self.gate.passing():
            with socket.create_connection(address, 60) as link, contextlib.suppress(OSError):
                link.sendall(greeting + chance.randbytes(chance.randrange(1 << 16)))
                time.sleep(chance.random() / 10)
            self.cast.status(client)
