"""Starts real daemons, and runs programs as their clients.

CLSERVE_BUILD names the build tree (default: build/).
CLSERVE_TEST_TRANSPORTS narrows the transports.
"""

import atexit
import functools
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sshd import Sshd

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("CLSERVE_BUILD", ROOT / "build")).resolve()
CLSERVED = BUILD / "bin/clserved"
CLSERVE = BUILD / "bin/clserve"
WITH_PACKAGE = ("env", f"PYTHONPATH={BUILD}/python", sys.executable, "-c")
# Compiling for PoCL takes about a second a kernel, so all the tests' daemons share their caches.
CACHE = ROOT / "build/test-cache"
TRANSPORTS = os.environ.get("CLSERVE_TEST_TRANSPORTS", "ring unix tcp tls ssh").split()
# What clients remember starts empty, and stays out of the user's home.
CLIENT_CACHE = tempfile.TemporaryDirectory(prefix="clserve-test-", ignore_cleanup_errors=True)
os.environ["CLSERVE_CACHE_DIR"] = CLIENT_CACHE.name
ENVIRONMENT = {
    key: value
    for key, value in os.environ.items()
    if not key.startswith("CLSERVE_") or key in ("CLSERVE_DEVICE", "CLSERVE_CACHE_DIR")
}


def wait_until(condition, what, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting for {what} after {seconds} s"
        time.sleep(0.01)
    return value


def is_running(pid):
    """A zombie has ended, whether or not anyone collects it."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def run(*command, env=None, expect=0, timeout=240, **options):
    """Runs a program and checks its exit status, unless `expect` is None."""
    done = subprocess.run(
        [str(word) for word in command],
        env={**ENVIRONMENT, **(env or {})},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        check=False,
        **options,
    )
    assert expect in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def posing_as(name):
    """A daemon's settings that put the library of this name between its workers and the driver."""
    library = BUILD / f"bin/lib{name}.so"
    return f"driver_env=LD_PRELOAD={library}", f"sandbox_read={library}"


@functools.cache
def shared_sshd():
    server = Sshd()
    atexit.register(server.close)
    server.share()
    return server


class Client:
    """The environment that reaches one daemon over one transport."""

    def __init__(self, env):
        self.env = env

    def run(self, *command, env=None, **options):
        return run(*command, env={**self.env, **(env or {})}, **options)

    def clserve(self, *words, **options):
        return self.run(CLSERVE, *words, **options)

    def start(self, *command, **options):
        return subprocess.Popen(
            [str(word) for word in command],
            env={**ENVIRONMENT, **self.env},
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )


class Daemon:
    """A clserved on a UNIX socket and loopback ports. Each setting is KEY=VALUE.

    `command` starts the program, and `config` is a file in place of an empty one.
    """

    def __init__(self, folder, *settings, env=None, command=(CLSERVED,), config="/dev/null"):
        self.command = [*command, "--config", config]
        self.state = Path(folder) / "state"
        self.log_path = Path(folder) / "log"
        # A socket's path must be short.
        self.sockets = Path(tempfile.mkdtemp(prefix="clserve-test-", dir="/tmp"))
        os.chown(self.sockets, Path(folder).stat().st_uid, -1)
        self.socket = self.sockets / "socket"
        self.url = f"unix://{self.socket}"
        self.settings = [f"listen={self.url}", "listen=tcp://127.0.0.1:0", f"cache_dir={CACHE}"]
        self.settings += ["listen=tls://127.0.0.1:0", "log_level=debug"]
        self.settings += ["store_size=512M", *settings]
        self.environment = {**ENVIRONMENT, **(env or {})}
        self.tokens = {}
        self.earlier_logs = ""
        self.start()

    def start(self):
        words = [word for setting in self.settings for word in ("--set", setting)]
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                [*self.command, "--state-dir", self.state, *words],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stderr=log,
            )
        wait_until(
            lambda: ": ready" in self.log() or self.process.poll() is not None, "the daemon's start"
        )
        assert self.process.poll() is None, self.log()
        self.port = int(re.search(r"tcp://127\.0\.0\.1:(\d+)", self.log())[1])
        self.tls_port = int(re.search(r"tls://127\.0\.0\.1:(\d+)", self.log())[1])

    def stop(self):
        """Stops it in order, so that it saves its sessions. The next start has the same ports."""
        for scheme, port in (("tcp", self.port), ("tls", self.tls_port)):
            chosen = f"listen={scheme}://127.0.0.1:"
            self.settings = [chosen + str(port) if s == chosen + "0" else s for s in self.settings]
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(120) in (0, -signal.SIGKILL), self.log()
        self.check_log()
        self.earlier_logs += self.log()

    def restart(self):
        self.stop()
        self.start()

    def log(self):
        return self.log_path.read_text(errors="replace")

    def token(self, name="tester"):
        if name not in self.tokens:
            # As the same user, a name has one compiler cache for all the tests' daemons.
            words = ("token", "add", name, "--same-user", "--state-dir", self.state)
            added = run(*self.command, *words)
            self.tokens[name] = added.stdout.strip()
        return self.tokens[name]

    def client(self, transport="ring", user="tester"):
        """`user` is the token's name; on a UNIX socket and over ssh the user is the account."""
        if transport in ("tcp", "tls"):
            url = f"{transport}://127.0.0.1:{self.port if transport == 'tcp' else self.tls_port}"
            return Client({"CLSERVE_URL": url, "CLSERVE_TOKEN": self.token(user)})
        if transport == "ssh":
            relay = shlex.join([str(CLSERVE), "relay", "--url", self.url])
            ssh = shared_sshd().ssh
            return Client(
                {"CLSERVE_URL": "ssh://shared", "CLSERVE_SSH": ssh, "CLSERVE_RELAY": relay}
            )
        return Client({"CLSERVE_URL": self.url, "CLSERVE_RING": str(int(transport == "ring"))})

    def reload(self):
        """Returns what it logged meanwhile."""
        before = len(self.log())
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "reloaded" in self.log()[before:], "the reload")
        return self.log()[before:]

    def workers(self):
        """The process of each session so far, oldest first."""
        return [int(pid) for pid in re.findall(r"on device \d+, worker (\d+)", self.log())]

    def children(self):
        """Its child processes, apart from the TLS gateways."""
        pid = self.process.pid
        gateways = re.findall(r"the gateway is process (\d+)", self.log())
        found = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return [int(child) for child in found if child not in gateways]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        """Stops the daemon, and fails if it had crashed or a sanitizer has spoken."""
        for sent in (signal.SIGTERM, signal.SIGINT):  # the second ends the drain
            self.process.send_signal(sent)
        try:
            status = self.process.wait(30)
        finally:
            self.kill()
            shutil.rmtree(self.sockets, ignore_errors=True)
        assert status in (0, -signal.SIGKILL, -signal.SIGINT), self.log()
        self.check_log()

    def check_log(self):
        assert not re.search(r"ERROR: \w+Sanitizer: (?!SEGV)|runtime error:", self.log()), (
            self.log()
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()
