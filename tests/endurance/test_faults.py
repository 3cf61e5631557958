"""Whatever runs out or is killed, the result is right or an error says why. No process stays."""

import contextlib
import itertools
import os
import re
import resource
import signal
import socket
from pathlib import Path

import msgpack
import pytest
from harness import BUILD, CACHE, CLSERVE, CLSERVED, ROOT, is_running, run, wait_until

SCALE = ("run", ROOT / "client/examples/kernels/scale.cl", "scale", "a=[1,2]", "k=2", "--out", "a")
FAILING = str(BUILD / "lib/libfailing-malloc.so")
STEPS = pytest.mark.parametrize("step", [13, pytest.param(1, marks=pytest.mark.slow)])
MARK = "[allocation failed]\n"


def is_right_or_explained(done):
    if done.returncode == 0:
        return done.stdout == "[2, 4]\n"
    return done.returncode > 0 and not done.stdout and done.stderr.replace(MARK, "").strip()


@STEPS
def test_each_allocation_of_the_command_may_fail(daemon, step):
    for at in itertools.count(1, step):
        env = {"LD_PRELOAD": FAILING, "FAIL_AT": str(at)}
        done = daemon.client().clserve(*SCALE, env=env, expect=None)
        assert is_right_or_explained(done), (at, done)
        if MARK not in done.stderr:
            break
    assert at > 20


@STEPS
def test_each_allocation_of_the_supervisor_may_fail(step):
    for at in itertools.count(1, step):
        env = {"LD_PRELOAD": FAILING, "FAIL_AT": str(at), "FAIL_SERVING": "1"}
        settings = ("--set", f"cache_dir={CACHE}", "--set", "spares=0")
        done = run(CLSERVED, *settings, "--", CLSERVE, *SCALE, env=env, expect=None, timeout=60)
        # libuv ends the process if it cannot grow its own tables.
        assert is_right_or_explained(done) or done.returncode == -signal.SIGABRT, (at, done)
        if MARK not in done.stderr:
            break
    assert at > 20


def test_a_worker_out_of_memory_says_so(start_daemon):
    daemon = start_daemon("sandbox=no")
    hello, ping = {"op": "hello", "version": 1}, {"op": "ping", "padding": bytes(63 << 20)}
    requests = hello, ping, {"op": "ping", "tag": 1}
    frames = [len(body).to_bytes(4, "little") + body for body in map(msgpack.packb, requests)]
    with socket.socket(socket.AF_UNIX) as link:
        link.settimeout(120)
        link.connect(str(daemon.socket))
        link.sendall(frames[0])
        assert b"welcome" in link.recv(1 << 16)
        link.sendall(frames[2])
        assert b"done" in link.recv(1 << 16)  # so the worker has started its threads
        wait_until(lambda: "on device" in daemon.log(), "the session's line in the log")
        resource.prlimit(daemon.workers()[-1], resource.RLIMIT_DATA, (1 << 20, 1 << 20))
        link.sendall(frames[1])
        last = b"".join(iter(lambda: link.recv(1 << 16), b""))
    # With no memory left for a frame, only the supervisor has the cause, for the client to ask.
    assert b"out of host memory" in last or "out of host memory" in daemon.log()
    assert daemon.client().clserve(*SCALE).stdout == "[2, 4]\n"


def test_a_supervisor_out_of_descriptors_refuses_and_recovers(start_daemon, cast):
    daemon = start_daemon("spares=0")
    bystander = cast.start(daemon.client(), "bystander")
    pid = daemon.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    refusals = 0
    for spare in range(1, 12):
        lowest_free = sorted(set(range(999)) - set(map(int, os.listdir(f"/proc/{pid}/fd"))))
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (lowest_free[spare], limits[1]))
        done = daemon.client().clserve(*SCALE, expect=None)
        assert is_right_or_explained(done), done
        refusals += "Too many open files" in done.stderr or "too many open files" in done.stderr
    assert refusals
    with contextlib.ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(socket.socket(socket.AF_UNIX)).connect(str(daemon.socket))
        wait_until(lambda: "cannot accept" in daemon.log(), "the listener to pause")
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    assert daemon.client().clserve(*SCALE).stdout == "[2, 4]\n"
    cast.finish(bystander)


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_cache_disk_is_an_error(tmp_path):
    script = (
        'mount -t tmpfs -o size=4k tmpfs "$1" && head -c 4096 /dev/zero >"$1/full" && shift && "$@"'
    )
    (tmp_path / "k.cl").write_text('#include "k.h"\n')
    (tmp_path / "k.h").write_text(SCALE[1].read_text())
    cache = tmp_path / "cache"
    cache.mkdir()
    daemon = (CLSERVED, "--set", f"cache_dir={cache}", "--")
    command = (CLSERVE, "run", tmp_path / "k.cl", *SCALE[2:])
    done = run("unshare", "-m", "sh", "-c", script, "sh", cache, *daemon, *command, expect=1)
    assert "No space left on device" in done.stderr and not done.stdout


def test_a_killed_supervisor_leaves_no_process(start_daemon, cast):
    daemon = start_daemon()
    actors = [cast.start(daemon.client(transport), "spin") for transport in ("ring", "tls")]
    pid = daemon.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    assert len(children) >= 3
    daemon.kill()
    for actor in actors:
        assert "lost the daemon" in cast.finish(actor, expect=1)
    wait_until(lambda: not any(map(is_running, children)), "its children to end", seconds=20)


def test_a_killed_gateway_is_replaced(start_daemon, cast):
    daemon = start_daemon()
    client = daemon.client("tls")
    plain, named = cast.start(client, "pump", 16), cast.start(client, "pump", 16, session="s")
    os.kill(int(re.search(r"the gateway is process (\d+)", daemon.log())[1]), signal.SIGKILL)
    wait_until(lambda: daemon.log().count(": resumed") == 2, "both sessions to resume")
    assert cast.finish(plain) == cast.finish(named) == "right\n"
