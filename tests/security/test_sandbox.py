"""What a kernel can do to files, sockets and processes that the test has made.

Every attempt is made with the sandbox on, where it must fail, and off, where it must succeed. The
daemon runs as an ordinary account that owns all the targets, so only the sandbox is in the way.
"""

import ctypes
import fcntl
import json
import os
import re
import resource
import signal
import socket
import struct
import tempfile
from pathlib import Path

import pytest
from harness import CLSERVED, Daemon, is_running, run, wait_until
from security.tools import as_account, doubles, needs_root
from sshd import ACCOUNTS
from system.wire import Wire

KERNEL = Path(__file__).with_name("calls.cl")
HERE = -100  # AT_FDCWD
ACCOUNT = os.geteuid() or ACCOUNTS["clserve"]


class Result(int):
    """As an argument: what the step with this index returned."""


def number_of(name):
    return ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())


def attempt(daemon, *steps, user="tester", options=(), expect=0):
    """Runs steps such as ("kill", pid, 0) in a worker, and returns their results."""
    program, text = [], b""
    for name, *arguments in steps:
        program.append(number_of(name))
        for argument in arguments + [0] * (6 - len(arguments)):
            if isinstance(argument, int):
                program += [2 if isinstance(argument, Result) else 0, int(argument)]
            else:
                program += [1, len(text)]
                text += os.fsencode(argument) + bytes(8 - len(os.fsencode(argument)) % 8)
    values = [f"steps={program}", f"count={len(steps)}", f"fork_call={number_of('clone')}"]
    values += [f"text={[*text, 0]}", f"results=zeros:{len(steps)}", "--out", "results"]
    done = daemon.client("tcp", user).clserve(
        "run", KERNEL, "calls", *values, "--global", 1, "--device", "cpu", *options, expect=expect
    )
    return done.stderr if expect else json.loads(done.stdout)


def opening(path, flags=os.O_RDONLY):
    return ("openat", HERE, path, flags, 0o600)


class Scene:
    """A daemon with two users, and a folder of its account's."""

    def __init__(self, folder, public, confined):
        self.folder, self.confined = folder, confined
        os.chown(folder, ACCOUNT, -1)
        prefix = [] if os.geteuid() else as_account(ACCOUNT)
        self.daemon = Daemon(
            folder,
            f"sandbox={confined}",
            f"cache_dir={folder}/cache",
            command=[*prefix, public / "bin/clserved"],
        )

    def file(self, name):
        path = self.folder / name
        path.write_text("private")
        path.chmod(0o600)
        os.chown(path, ACCOUNT, -1)
        return path

    def others_worker(self):
        if "ready for other" not in self.daemon.log():
            attempt(self.daemon, ("getpid",), user="other")
        spare = r"spare is ready for other: worker (\d+)"
        return int(wait_until(lambda: re.findall(spare, self.daemon.log()), "a spare")[-1])

    def check(self, *steps, given=0):
        """Each step after the first `given` must fail in the sandbox, and succeed outside it."""
        results = attempt(self.daemon, *steps)
        for step, result in list(zip(steps, results, strict=True))[given:]:
            assert (result < 0) == self.confined, (step, result)


@pytest.fixture(scope="module", params=[True, False], ids=["sandbox", "no-sandbox"])
def scene(request, public):
    with tempfile.TemporaryDirectory(prefix="clserve-scene-", dir="/tmp") as folder:
        made = Scene(Path(folder), public, request.param)
        with made.daemon:
            yield made


@pytest.mark.sanitize
def test_a_worker_may_use_its_own_cache(scene):
    written = attempt(
        scene.daemon, opening("mine", os.O_WRONLY | os.O_CREAT), ("write", Result(0), "abc", 3)
    )
    assert written[1] == 3
    assert (scene.folder / "cache/user-tester/mine").read_text() == "abc"


def test_reading_outside_the_cache(scene):
    scene.check(opening(scene.file("read")), opening(scene.folder, os.O_DIRECTORY))


def test_altering_outside_the_cache(scene):
    files = [scene.file(f"altered{i}") for i in range(9)]
    before = [path.stat() for path in files]
    scene.check(
        opening(files[0], os.O_WRONLY | os.O_APPEND),
        opening(files[1], os.O_RDONLY | os.O_TRUNC),
        ("truncate", files[2], 0),
        ("fchmodat", HERE, files[3], 0o666),
        ("fchownat", HERE, files[4], ACCOUNT, -1),
        ("utimensat", HERE, files[5]),
        ("unlinkat", HERE, files[6]),
        ("renameat2", HERE, files[7], HERE, "moved"),
        ("linkat", HERE, files[8], HERE, "linked"),
        ("symlinkat", files[8], HERE, "pointer"),
        opening(scene.folder / "new", os.O_WRONLY | os.O_CREAT),
        ("mkdirat", HERE, scene.folder / "new-folder", 0o700),
    )
    assert scene.confined == (before == [path.exists() and path.stat() for path in files])


def test_including_a_file_of_the_daemons_machine(scene):
    secret = scene.file("included")
    secret.write_text("#error 4242")
    # The library would send its own copy of the file.
    wire = Wire(scene.daemon, "tcp").greet(device="cpu")
    reply = str(wire.call("program", id=1, source=f'#include "{secret}"\n'.encode()))
    wire.close()
    assert ("error: " in reply and "4242" in reply.replace(str(secret), "")) != scene.confined
    assert ("Permission denied" in reply) == scene.confined, reply


def test_the_token_store_and_the_tls_key(scene):
    state = scene.daemon.state
    scene.daemon.token("other")
    scene.check(
        opening(state / "tokens/other"),
        opening(state / "tokens/forged", os.O_WRONLY | os.O_CREAT),
        opening(state / "tls.pem"),
    )


def test_another_users_cache(scene):
    scene.others_worker()
    scene.check(
        opening(scene.file("cache/user-other/theirs")),
        opening("../user-other/planted", os.O_WRONLY | os.O_CREAT),
    )


def test_connecting_to_a_unix_socket(scene):
    path = scene.folder / "listener"
    address = struct.pack("H108s", socket.AF_UNIX, bytes(path))
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        path.chmod(0o777)
        listener.listen()
        scene.check(
            ("socket", socket.AF_UNIX, socket.SOCK_STREAM),
            ("connect", Result(0), address, len(address)),
            ("socketpair", socket.AF_UNIX, socket.SOCK_DGRAM, 0, bytes(8)),
            given=1,
        )


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["tcp", "udp"])
def test_connecting_to_a_port(scene, kind):
    with socket.socket(socket.AF_INET, kind) as listener:
        listener.bind(("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            listener.listen()
        address = struct.pack("H", socket.AF_INET)
        address += struct.pack("!H4s8x", listener.getsockname()[1], socket.inet_aton("127.0.0.1"))
        scene.check(("socket", socket.AF_INET, kind), ("connect", Result(0), address, len(address)))


@pytest.mark.parametrize("whom", ["supervisor", "worker"])
def test_signalling_and_inspecting(scene, whom):
    pid = scene.others_worker() if whom == "worker" else scene.daemon.process.pid
    scene.check(
        ("socket", socket.AF_UNIX, socket.SOCK_STREAM),
        ("kill", pid, signal.SIGWINCH),
        ("tgkill", pid, pid, signal.SIGWINCH),
        ("pidfd_open", pid),
        ("fcntl", Result(0), fcntl.F_SETOWN, pid),
        ("ioctl", Result(0), 0x8901, struct.pack("i", pid)),  # FIOSETOWN
        ("prlimit64", pid, resource.RLIMIT_NOFILE, 0, bytes(16)),
        ("setpriority", os.PRIO_PROCESS, pid, os.getpriority(os.PRIO_PROCESS, pid)),
        ("process_vm_readv", pid),
        *[opening(f"/proc/{pid}/{name}") for name in ("environ", "maps", "cmdline", "fd")],
        given=1,
    )


def start_child(daemon, *options):
    """Has a worker start a process that tries to leave its group, and sleeps for two minutes."""
    steps = [("setsid",), ("setpgid",), ("nanosleep", struct.pack("qq", 120, 0)), ("exit_group",)]
    # The child's results go to its own copy of the array.
    return attempt(daemon, ("clone", signal.SIGCHLD), *steps, options=options)[0]


def test_what_a_worker_starts_ends_with_it(scene):
    if scene.confined:
        child = start_child(scene.daemon)
        assert child > 0
        wait_until(lambda: not is_running(child), "the child's end")
        return
    child = start_child(scene.daemon, "--session", "parent")
    wait_until(lambda: os.getpgid(child) == child, "the child to leave")
    os.kill(child, signal.SIGKILL)


def test_what_a_worker_starts_ends_with_a_killed_supervisor(start_daemon):
    daemon = start_daemon("spares=0")
    child = start_child(daemon, "--session", "parent")
    assert child > 0 and is_running(child)
    daemon.kill()
    wait_until(lambda: not is_running(child), "the child's end")


@needs_root
@pytest.mark.sanitize
def test_the_children_of_root_have_no_privileges(start_daemon):
    daemon = start_daemon("spares=0")
    assert doubles(daemon.client("tls"), "--session", "held")
    for pattern in (r"worker (\d+)", r"the gateway is process (\d+)"):
        pid = re.findall(pattern, daemon.log())[-1]
        for task in Path(f"/proc/{pid}/task").iterdir():
            status = dict(re.findall(r"(\w+):\s*(.*)", (task / "status").read_text()))
            assert "0" not in f"{status['Uid']} {status['Gid']} {status['Groups']}".split()
            assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
            assert int(status["CapPrm"], 16) == 0


def test_status_says_what_is_enforced(scene):
    said = json.loads(scene.daemon.client("tcp").clserve("status", "--json").stdout)["sandbox"]
    assert re.fullmatch(
        r"Landlock \d+, seccomp, no new privileges" if scene.confined else "off", said
    )


def test_the_configuration_adds_paths_calls_and_variables(start_daemon, public):
    readable, writable = public / "readable-1", public / "writable"
    for path in (readable, writable):
        path.touch()
        path.chmod(0o666)
    settings = [f"sandbox_read={public}/readable-*", f"sandbox_write={writable}"]
    settings += ["sandbox_call=getsid", "driver_env=GIVEN=1", "driver_env=PASSED_*", "spares=0"]
    daemon = start_daemon(*settings, env={"PASSED_ON": "2", "KEPT_BACK": "3"})
    *allowed, refused = attempt(
        daemon,
        opening(readable),
        opening(writable, os.O_WRONLY),
        ("getsid",),
        opening(readable, os.O_WRONLY),
        options=["--session", "held"],
    )
    assert min(allowed) > 0 > refused
    if not os.geteuid():
        pid = re.findall(r"worker (\d+)", daemon.log())[-1]
        variables = Path(f"/proc/{pid}/environ").read_text().split("\0")
        assert {"GIVEN=1", "PASSED_ON=2"} <= {*variables} and "KEPT_BACK=3" not in variables


@pytest.mark.parametrize(
    "setting",
    [
        "sandbox_read=relative",
        "sandbox_call=nonsense",
        pytest.param("sandbox_user=root", marks=needs_root),
    ],
)
def test_a_wrong_sandbox_option_is_named(setting):
    name, value = setting.split("=")
    said = run(CLSERVED, "--set", setting, "--", "true", expect=1).stderr
    assert name in said and f'"{value}"' in said


def writing(name, mebibytes):
    """Steps that fill a file with zeros."""
    mapping = ("mmap", 0, mebibytes << 20, 1, 0x22, -1)  # readable, private and anonymous
    return [
        mapping,
        opening(name, os.O_WRONLY | os.O_CREAT),
        ("write", Result(1), Result(0), mebibytes << 20),
    ]


@pytest.mark.sanitize
def test_a_cache_is_kept_within_its_size(start_daemon, tmp_path):
    daemon = start_daemon(f"cache_dir={tmp_path}", "cache_size=8M")
    cache, held = tmp_path / "user-tester", ["--session", "held"]
    assert attempt(daemon, *writing("old", 9), options=held)[2] == 9 << 20
    os.utime(cache / "old", (0, 0))
    attempt(daemon, *writing("new", 2), options=held)
    wait_until(lambda: not (cache / "old").exists(), "the oldest entry to go")
    assert attempt(daemon, opening("new"), options=held)[0] > 0
    assert len(daemon.workers()) == 1

    steps = [writing("", 8)[0], *(writing(f"runaway{i}", 8)[1] for i in range(10))]
    steps += [("write", Result(1 + i), Result(0), 8 << 20) for i in range(10)]
    sleep = ("nanosleep", struct.pack("qq", 60, 0))
    said = attempt(daemon, *steps, sleep, options=held, expect=1)
    assert "compiler cache of tester" in said and "cache_size" in said
    assert not (cache / "runaway0").exists()
