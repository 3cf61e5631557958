"""A user of the job commands, and a reader of the spool that follows docs/internals/formats.md."""

import contextlib
import json
import struct
import subprocess
import zlib
from pathlib import Path

import msgpack
import pytest
from harness import CLSERVE, wait_until

KERNELS = Path(__file__).with_name("kernels.cl")


class Owner:
    """Runs the commands as one user, in one folder."""

    def __init__(self, daemon, folder, transport="unix", name="tester"):
        self.daemon, self.folder, self.transport, self.name = daemon, folder, transport, name

    def client(self):
        """A new one each time, since a restarted daemon has another port."""
        return self.daemon.client(self.transport, self.name)

    def clserve(self, *words, **options):
        return self.client().clserve(*words, cwd=self.folder, **options)

    def start(self, *words):
        return self.client().start(CLSERVE, *words, cwd=self.folder)

    def run(self, *words, **options):
        # PoCL compiles a kernel again for each local size.
        return self.clserve("run", KERNELS, *words, "--local", "1", **options)

    def submit(self, *words, **options):
        (job,) = self.run(*words, "--detach", **options).stdout.splitlines()
        return job

    def stamp(self, k):
        """A quick job, for `has_stamp`."""
        return self.submit("stamp", "a=[0,1]", f"k={k}", "--out", "a")

    def has_stamp(self, job, k):
        self.clserve("wait", job)
        return self.clserve("fetch", job).stdout == f"stamp {k}\n[{k}, {k + 3}]\n"

    def endless(self, *words, **options):
        """A job that ends only when it is stopped or, on a GPU, after some seconds."""
        listed = json.loads(self.clserve("devices", "--json").stdout)
        on_cpu = next(device for device in listed if device["default"])["type"] == "cpu"
        return self.submit(
            "spin", "a=[1,0]", f"turns={2 ** (37 if on_cpu else 30)}", *words, **options
        )

    @contextlib.contextmanager
    def spinning(self, *words, turns=2**31):
        """A client whose kernel has started, unless it has already ended."""
        spin = ("run", KERNELS, "spin", "a=[1,0]", f"turns={turns}", "--local=1", "--global=1")
        with self.start(*spin, *words) as process:

            def has_started():
                sessions = json.loads(self.clserve("status", "--json").stdout)["sessions"]
                return process.poll() is not None or any(s["kernel"] == "spin" for s in sessions)

            try:
                wait_until(has_started, "the kernel's start")
                yield process
            finally:
                process.kill()

    def jobs(self):
        return {job["id"]: job for job in json.loads(self.clserve("jobs", "--json").stdout)}

    def states(self):
        return [job["state"] for job in self.jobs().values()]

    def await_running(self, job, attempt=1):
        def has_started():
            about = self.jobs()[job]
            return about["state"] != "queued" and about["attempts"] == attempt

        wait_until(has_started, f"attempt {attempt} of job {job}")

    def spool(self):
        return sorted(path.name for path in (self.daemon.state / "jobs").glob("[!.]*"))

    def restart(self, *settings):
        self.daemon.kill()
        self.daemon.settings += settings

        def has_started():
            try:
                self.daemon.start()
            except AssertionError:
                # A child that was between fork and exec holds the listening socket for a moment.
                if "already listening" not in self.daemon.log():
                    raise
            return self.daemon.process.poll() is None

        wait_until(has_started, "the daemon's restart")


@pytest.fixture
def owner_of(tmp_path):
    return lambda daemon, *how: Owner(daemon, tmp_path, *how)


@pytest.fixture
def start_owner(start_daemon, owner_of):
    """The user of a daemon of the test's own."""
    return lambda *settings, **options: owner_of(start_daemon(*settings, **options))


@pytest.fixture
def owner(daemon, owner_of):
    """A user of the shared daemon."""
    return owner_of(daemon)


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 16 MiB, mounted in a namespace of its own."""
    point = tmp_path / "disk"
    point.mkdir()
    script = 'mount -t tmpfs -o size=16m small "$0" && echo mounted && read -r line'
    words = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, point]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user cannot make a mount namespace")
        yield Path(f"/proc/{holder.pid}/root{point}")


class StateFile:
    HEAD = struct.Struct("<8sIIQI")

    def __init__(self, folder):
        self.path = folder / "state"
        data = self.path.read_bytes()
        self.half = len(data) // 2
        valid = {}
        for half in (data[: self.half], data[self.half :]):
            magic, version, checksum, sequence, length = self.HEAD.unpack_from(half)
            if (magic, checksum) == (b"clsv-job", zlib.crc32(half[16 : 28 + length])):
                self.version = version
                valid[sequence] = msgpack.unpackb(half[28 : 28 + length])
        self.sequence = max(valid)
        self.stored = valid[self.sequence]

    def write(self, data, sequence):
        with self.path.open("r+b") as file:
            file.seek(sequence % 2 * self.half)
            file.write(data)

    def save(self, version=None):
        self.sequence += 1
        body = msgpack.packb(self.stored)
        checked = struct.pack("<QI", self.sequence, len(body)) + body
        head = struct.pack("<8sII", b"clsv-job", version or self.version, zlib.crc32(checked))
        self.write(head + checked, self.sequence)


@pytest.fixture
def state_file():
    return StateFile
