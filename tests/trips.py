"""Counts the round trips that a program waits for, and the bytes that it moves, with no clock.

The link passes requests on at once, and holds every reply back until nothing else can happen: all
the threads of the program, and of the daemon, are asleep. So whatever the program gets done between
two releases, it did without waiting. A release counts as a round trip if the program has sent
anything since the last one. TCP's own handshake is not seen; TLS's is.

    with CountingLink(daemon) as link:
        counted = link.run(sys.executable, "program.py")
        assert counted.at("RESULT").trips <= 3 and counted.total.up < 1 << 20

A program that sleeps, or polls without ever sleeping, cannot be counted.
"""

import contextlib
import os
import selectors
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness import Client

# A thread that wakes another and then sleeps can slip through one look at the two.
QUIET_LOOKS = 4
LOOK_SECONDS = 0.002
# Bytes that only a session's welcome has, and those of a read's data.
LANDMARKS = {"session": b"\xa8compiler", "result": b"\xa2op\xa4data"}


@dataclass
class Count:
    trips: int = 0
    up: int = 0
    """Bytes from the program."""
    down: int = 0

    def __sub__(self, earlier):
        return Count(self.trips - earlier.trips, self.up - earlier.up, self.down - earlier.down)


@dataclass
class Counted:
    lines: list = field(default_factory=list)
    """Each line that the program printed, with the count at that moment. Its `up` may have bytes
    that were sent just after the line."""
    total: Count = field(default_factory=Count)
    stderr: str = ""
    first_seen: dict = field(default_factory=dict)
    """Over tcp, the trips that it took to get the first of each of the `LANDMARKS`."""

    @property
    def stdout(self):
        return "".join(f"{line}\n" for line, _ in self.lines)

    def at(self, start):
        """The count at the first line that starts so."""
        found = [count for line, count in self.lines if line.startswith(start)]
        assert found, f"no line starts with {start!r} in\n{self.stdout}{self.stderr}"
        return found[0]


def is_asleep(pid):
    """Whether every thread of the process, and of its descendants, waits for something."""
    try:
        for task in Path(f"/proc/{pid}/task").iterdir():
            if (task / "stat").read_text().rpartition(") ")[2][0] in "RD":
                return False
            if not all(map(is_asleep, (task / "children").read_text().split())):
                return False
    except (FileNotFoundError, ProcessLookupError):
        return False
    return True


class End:
    """One socket of a relayed connection, with the bytes that are on their way out of it."""

    def __init__(self, connection, faces_program):
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket, self.faces_program = connection, faces_program
        self.other = None
        self.held, self.due = [], []  # an empty item is the end of the stream

    def send_due(self):
        try:
            while self.due:
                data = self.due[0]
                sent = self.socket.send(data) if data else self.socket.shutdown(socket.SHUT_WR)
                self.due[:1] = [memoryview(data)[sent:]] if data and sent < len(data) else []
        except BlockingIOError:
            pass
        except OSError:
            self.due.clear()


class CountingLink:
    """A relay to a daemon's `tcp` or `tls` port. `client` is the environment that uses it.

    A program may also use several links: pass the others to `run` as `beside`. Waits that overlap
    then count once.
    """

    def __init__(self, daemon, transport="tcp", user="tester"):
        self.daemon = daemon
        self.port = daemon.tls_port if transport == "tls" else daemon.port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"{transport}://127.0.0.1:{self.listener.getsockname()[1]}"
        self.client = Client({"CLSERVE_URL": self.url, "CLSERVE_TOKEN": daemon.token(user)})

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.listener.close()

    def run(self, *command, env=None, beside=(), expect=0, timeout=240):
        """Runs a program to its end, and checks its exit status unless `expect` is None."""
        client = Client({**self.client.env, "PYTHONUNBUFFERED": "1", **(env or {})})
        with (
            tempfile.TemporaryFile("w+", errors="replace") as errors,
            client.start(*command, stdin=subprocess.DEVNULL, stderr=errors) as program,
        ):
            try:
                with contextlib.closing(Run(program, [self, *beside])) as run:
                    run.follow(time.monotonic() + timeout)
                status = program.wait(timeout)
            finally:
                program.kill()
            errors.seek(0)
            run.counted.stderr = errors.read()
        assert expect in (None, status), f"exit {status}\n{run.counted.stdout}{run.counted.stderr}"
        return run.counted


class Run:
    """Relays for one program, in one thread."""

    def __init__(self, program, links):
        self.program = program
        self.pids = [program.pid, *(link.daemon.process.pid for link in links)]
        self.counted, self.ends, self.unfinished_line = Counted(), [], b""
        self.up_at_last_release = 0
        self.selector = selectors.DefaultSelector()
        self.watch(program.stdout, self.read_output)
        for link in links:
            self.watch(link.listener, self.accept, link)

    def watch(self, source, *call):
        self.selector.register(source, selectors.EVENT_READ, call)

    def close(self):
        self.selector.close()
        for end in self.ends:
            end.socket.close()

    def accept(self, link):
        near = End(link.listener.accept()[0], True)
        far = End(socket.create_connection(("127.0.0.1", link.port)), False)
        near.other, far.other = far, near
        for end in (near, far):
            self.ends.append(end)
            self.watch(end.socket, self.receive, end)

    def receive(self, end):
        try:
            data = end.socket.recv(1 << 20)
        except ConnectionError:
            data = b""
        if not data:
            self.selector.unregister(end.socket)
        if end.faces_program:
            self.counted.total.up += len(data)
            end.other.due.append(data)
        else:
            end.other.held.append(data)

    def read_output(self):
        data = os.read(self.program.stdout.fileno(), 1 << 16)
        if not data:
            self.selector.unregister(self.program.stdout)
        *lines, self.unfinished_line = (self.unfinished_line + data).split(b"\n")
        for line in lines:
            self.counted.lines.append((line.decode(errors="replace"), replace(self.counted.total)))

    def release(self):
        total = self.counted.total
        size = sum(len(data) for end in self.ends for data in end.held)
        if size and total.up > self.up_at_last_release:
            total.trips += 1
            self.up_at_last_release = total.up
        total.down += size
        for end in self.ends:
            for name in LANDMARKS.keys() - self.counted.first_seen.keys():
                if LANDMARKS[name] in b"".join(end.held):
                    self.counted.first_seen[name] = total.trips
            end.due += end.held
            end.held = []

    def follow(self, deadline):
        quiet_looks = 0
        while True:
            assert time.monotonic() < deadline, f"still running after\n{self.counted.stdout}"
            has_exited = self.program.poll() is not None
            for end in self.ends:
                end.send_due()
            ready = self.selector.select(LOOK_SECONDS)
            # Requests come before output, so that a line's count has the bytes sent before it.
            for key, _ in sorted(ready, key=lambda item: item[0].fileobj is self.program.stdout):
                key.data[0](*key.data[1:])
            if has_exited and not ready:
                return
            is_waiting = not ready and any(end.held for end in self.ends)
            quiet_looks = quiet_looks + 1 if is_waiting and all(map(is_asleep, self.pids)) else 0
            if quiet_looks >= QUIET_LOOKS:
                self.release()
