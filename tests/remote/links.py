"""Links to a test's own daemon that can be cut: by closing them, or by pulling their cable."""

import contextlib
import os
import random
import select
import shlex
import shutil
import socket
import subprocess
import threading

import pytest
from harness import CLSERVE, CLSERVED, Client, Daemon, run, shared_sshd, wait_until
from sshd import DIES_WITH_US, Sshd

REMOTE = ("tcp", "tls", "ssh")
needs_namespaces = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("ip"), reason="needs root and ip"
)


def ssh_client(daemon, server, url="ssh://fresh"):
    """Each of its programs logs in for itself."""
    relay = shlex.join([str(CLSERVE), "relay", "--url", daemon.url])
    return Client({"CLSERVE_URL": url, "CLSERVE_SSH": server.ssh, "CLSERVE_RELAY": relay})


class Scissors:
    """A relay that closes each connection, and drops the bytes in it, after a seeded amount."""

    def __init__(self, daemon, transport, largest=1 << 25, least=0, server=None):
        self.cuts, self.random, self.largest = 0, random.Random(5), largest
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.live, self.least, self.is_down = set(), least, False
        self.forgotten = set()
        port = self.listener.getsockname()[1]
        if transport == "ssh":
            server = server or shared_sshd()
            self.port, self.client = server.port, ssh_client(daemon, server, f"ssh://fresh:{port}")
        else:
            self.port = daemon.port if transport == "tcp" else daemon.tls_port
            url = f"{transport}://127.0.0.1:{port}"
            self.client = Client({**daemon.client(transport).env, "CLSERVE_URL": url})
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        # A program's first connection is left open until it has its session.
        least = 60_000
        with contextlib.suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                if self.is_down:
                    near.close()
                    continue
                budget = least + int(self.largest ** self.random.uniform(0.3, 1))
                threading.Thread(target=self.relay, args=(near, budget), daemon=True).start()
                least = self.least

    def relay(self, near, budget):
        with near, socket.socket() as far:
            if far.connect_ex(("127.0.0.1", self.port)):
                return
            self.live.add(near)
            pending = {near: b"", far: b""}
            for end in pending:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with contextlib.suppress(OSError):
                while budget > 0:
                    sources = [a for a, b in ((near, far), (far, near)) if not pending[b]]
                    targets = [end for end in pending if pending[end]]
                    readable, writable, _ = select.select(sources, targets, [])
                    for end in writable:
                        pending[end] = pending[end][end.send(pending[end], socket.MSG_DONTWAIT) :]
                    for end in readable:
                        if near in self.forgotten or not (data := end.recv(1 << 18)):
                            raise ConnectionError
                        pending[far if end is near else near] = data
                        budget -= len(data)
            self.cuts += budget <= 0
            self.live.discard(near)

    def cut(self):
        """Closes the connections. While `is_down`, new ones are closed too."""
        for near in list(self.live):
            near.shutdown(socket.SHUT_RDWR)

    def cut_at_next_byte(self):
        """As a router does that has forgotten the connections."""
        self.forgotten = set(self.live)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


class Network(contextlib.ExitStack):
    """A server with a daemon and an sshd, and a laptop, in network namespaces of their own."""

    ADDRESS = "10.77.0.1"

    def __init__(self, folder, *settings):
        super().__init__()
        self.hosts = [self.make_host() for _ in range(2)]
        self.server, self.laptop = (["nsenter", "-n", f"-t{pid}"] for pid in self.hosts)
        peer = ("peer", "name", "cable", "netns", self.hosts[1])
        run(*self.server, "ip", "link", "add", "cable", "type", "veth", *peer)
        for enter, address in ((self.server, self.ADDRESS), (self.laptop, "10.77.0.2")):
            run(*enter, "ip", "address", "add", f"{address}/24", "dev", "cable")
            run(*enter, "ip", "link", "set", "cable", "up")
            run(*enter, "ip", "link", "set", "lo", "up")
        listen = [f"listen=tcp://{self.ADDRESS}:7420", f"listen=tls://{self.ADDRESS}:7421"]
        settings = (*listen, "allow_remote_tcp=yes", *settings)
        self.daemon = self.enter_context(
            Daemon(folder, *settings, command=[*self.server, CLSERVED])
        )
        self.sshd = Sshd(enter=self.server, address=self.ADDRESS)
        self.callback(self.sshd.close)

    def make_host(self):
        process = subprocess.Popen([*DIES_WITH_US, "unshare", "-n", "sleep", "900"])
        self.callback(process.wait)
        self.callback(process.kill)
        here = os.readlink("/proc/self/ns/net")
        wait_until(lambda: os.readlink(f"/proc/{process.pid}/ns/net") != here, "a namespace")
        return process.pid

    def client(self, transport):
        """Its programs must be started behind the prefix `laptop`."""
        if transport == "ssh":
            return ssh_client(self.daemon, self.sshd)
        url = f"{transport}://{self.ADDRESS}"
        return Client({"CLSERVE_URL": url, "CLSERVE_TOKEN": self.daemon.token()})

    def plug(self, is_in):
        run(*self.server, "ip", "link", "set", "cable", "up" if is_in else "down")

    def throttle(self, rate):
        for enter in (self.server, self.laptop):
            limit = ("tbf", "rate", rate, "burst", "256k", "latency", "100ms")
            run(*enter, "tc", "qdisc", "replace", "dev", "cable", "root", *limit)

    def move_laptop(self, address):
        run(*self.laptop, "ip", "address", "flush", "dev", "cable")
        run(*self.laptop, "ip", "address", "add", f"{address}/24", "dev", "cable")
