"""What a named session has acknowledged runs, and only its present client can end it."""

import contextlib
import json
import signal
import subprocess
import threading
import time

import clserve
import numpy as np
import pytest
from harness import BUILD, CLSERVE, wait_until

SOURCE = """
kernel void add(global int *a, int k) { a[get_global_id(0)] += k; }
// A compiler may drop a loop whose result is unused.
kernel void spin(global int *a, long n) {
    volatile float x = 0; for (long i = 0; i < n; i++) x += 1; a[0] += x > 0; }
"""


def sessions(daemon):
    return json.loads(daemon.client().clserve("status", "--json").stdout)["sessions"]


def counter(gpu):
    a = gpu.zeros(1, np.int32)
    gpu.keep("a", a)
    return a, gpu.build(SOURCE)


def test_everything_submitted_before_close_runs(connect, transport):
    name = f"queued-{transport}"
    with connect(name=name) as gpu:
        a, program = counter(gpu)
        program.spin.submit(a, 50_000_000)
        for _ in range(20_000):
            program.add.submit(a, 1)
    with connect(name=name) as gpu:
        assert gpu.recall("a").get()[0] == 20_001
    clserve.end_session(name)


def test_a_second_client_waits_and_is_told_why(daemon):
    with clserve.connect(daemon.url, name="busy") as first:
        a, program = counter(first)
        words = ("op", "sum", "@a", "--session=busy", "--wait=0.3")
        assert "--take-over" in daemon.client().clserve(*words, expect=1).stderr
        program.add(a, 2)
        assert daemon.client().clserve(*words[:-1], "--take-over").stdout == "2\n"
        with pytest.raises(clserve.Error, match="another client"):
            program.add(a, 2)
    assert daemon.client().clserve(*words[:-1]).stdout == "2\n"
    clserve.end_session("busy", daemon.url)


def test_work_is_not_idleness_and_an_ending_is_explained(start_daemon):
    daemon = start_daemon("session_idle_seconds=0.5")
    with clserve.connect(daemon.url, name="night") as gpu:
        a, program = counter(gpu)
        for _ in range(60):
            program.spin.submit(a, 30_000_000)
    time.sleep(1)
    with clserve.connect(daemon.url, name="night") as gpu:
        assert gpu.recall("a").get()[0] == 60
    wait_until(lambda: not sessions(daemon), "the idle limit")
    with pytest.warns(RuntimeWarning, match="session_idle_seconds|idle"):
        clserve.connect(daemon.url, name="night").close()


def test_a_reload_moves_the_idle_limit_of_open_sessions(start_daemon, tmp_path):
    config = tmp_path / "clserved.conf"
    config.write_text("")
    daemon = start_daemon(config=config)
    clserve.connect(daemon.url, name="s").close()
    config.write_text("session_idle_seconds = 0.1\nchecker = /nowhere\n")
    assert "checker" in daemon.reload()
    wait_until(lambda: not sessions(daemon), "the new limit")


@contextlib.contextmanager
def rival(daemon):
    """Another user, who keeps the device busy."""
    url = f"tcp://127.0.0.1:{daemon.port}"
    with clserve.connect(url, token=daemon.token("rival")) as gpu:
        a, spin = gpu.zeros(1, np.int32), gpu.build(SOURCE).spin
        spin(a, 1)
        for _ in range(5000):
            spin.submit(a, 5_000_000)
        yield


def stay_held(daemon, seconds):
    wait_until(lambda: any(s["state"] == "held" for s in sessions(daemon)), "a hold")
    time.sleep(seconds)


def lightweight(start_daemon, *settings):
    """A daemon, and a session of a user whom any other user holds for long."""
    daemon = start_daemon("weight=light:0.01", *settings)
    url = f"tcp://127.0.0.1:{daemon.port}"
    return daemon, clserve.connect(url, token=daemon.token("light"), low_priority=True)


def test_time_on_hold_is_not_a_kernels(start_daemon):
    daemon, gpu = lightweight(start_daemon, "kernel_seconds=4")
    with gpu:
        a, spin = gpu.zeros(1, np.int32), gpu.build(SOURCE).spin
        spin(a, 1)
        with rival(daemon):
            futures = [spin.submit(a, 50_000_000) for _ in range(8)]
            stay_held(daemon, 5)
            assert not futures[-1].done()
        assert a.get()[0] == 9


def test_a_full_backlog_on_hold_is_no_stall(start_daemon):
    """On a GPU the worker holds launches back itself, so PoCL is made to pass for one."""
    library = BUILD / "bin/libposing-as-gpu.so"
    daemon, gpu = lightweight(start_daemon, f"driver_env=LD_PRELOAD={library}", "sandbox=no")
    with gpu:
        assert gpu.device.type == "gpu"
        a, program = gpu.zeros(15_000, np.int32), gpu.build(SOURCE)
        program.spin(a, 1, global_size=1)

        def work():
            for _ in range(8):
                program.spin.submit(a, 50_000_000, global_size=1)
            for step in range(1500):
                a.set_async(np.full(a.shape, step, np.int32))

        with rival(daemon):
            sender = threading.Thread(target=work)
            sender.start()
            stay_held(daemon, 4.5)
        sender.join()
        assert a.get()[0] == 1499


def test_a_displaced_client_can_end_nothing(daemon):
    words = ("run", "-", "spin", "a=[0]", "n=200000000", "--session=stale", "--timeout=600")
    with daemon.client().start(CLSERVE, *words, stdin=subprocess.PIPE) as first:
        first.stdin.write(SOURCE)
        first.stdin.close()
        wait_until(
            lambda: ("stale", "spin") in [(s["name"], s["kernel"]) for s in sessions(daemon)],
            "its kernel",
        )
        first.send_signal(signal.SIGSTOP)
        with clserve.connect(daemon.url, name="stale", take_over=True) as second:
            second.keep("weights", second.asarray([1, 2]))
            first.send_signal(signal.SIGINT)
            first.send_signal(signal.SIGCONT)
            first.wait(60)
            assert second.recall("weights").tolist() == [1, 2]
    clserve.end_session("stale", daemon.url)
