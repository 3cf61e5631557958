"""What a named session has acknowledged runs, and only its present client can end it."""

import json
from pathlib import Path

import clserve
import numpy as np
import pytest
from harness import wait_until

SOURCE = """
kernel void add(global int *a, int k) { a[get_global_id(0)] += k; }
kernel void spin(global int *a, long n) {
    volatile float x = 0; for (long i = 0; i < n; i++) x += 1; a[0] += 1; }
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
        for _ in range(40):
            program.spin.submit(a, 30_000_000)
    with clserve.connect(daemon.url, name="night") as gpu:
        assert gpu.recall("a").get()[0] == 40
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


def test_time_on_hold_counts_against_no_limit(start_daemon):
    daemon = start_daemon("kernel_seconds=3")
    url = f"tcp://127.0.0.1:{daemon.port}"
    with (
        clserve.connect(url, token=daemon.token("first"), name="a", low_priority=True) as held,
        clserve.connect(url, token=daemon.token("second"), name="b") as busy,
    ):
        (a, slow), (b, rival) = counter(held), counter(busy)
        slow.spin(a, 1)
        rival.spin(b, 1)
        worker = Path(f"/proc/{daemon.workers()[0]}/stat")
        for _ in range(120):
            rival.spin.submit(b, 15_000_000)
        future = slow.spin.submit(a, 250_000_000)
        wait_until(lambda: worker.read_text().rpartition(") ")[2][0] == "T", "a hold")
        future.result()
        assert a.get()[0] == 2
