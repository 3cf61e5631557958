"""A GPU stays fed while its client awaits replies, and on a host with no core to spare."""

import contextlib
import os
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, wait_until
from system.wire import Wire, frame

SOURCE = b"""
kernel void add(global int *a, int k) { *a += k; }
kernel void hold(global volatile int *a) { for (long n = 100000000000; n-- && !*a;); }
"""
ADD, HOLD, VALUE, FLAG, OTHER_QUEUE = range(2, 7)
ONE = {"global": [1]}


def add(k, array=VALUE, **fields):
    return frame("launch", kernel=ADD, args=[{"array": array}, {"number": k}], **ONE, **fields)


def number(data):
    return struct.unpack("<i", data)[0]


def replies(wire, count):
    return [(reply["op"], reply["tag"]) for reply in (wire.receive() for _ in range(count))]


@pytest.fixture
def wire(start_gpu):
    """Its worker has seen that it sends on while it awaits a reply."""
    daemon = start_gpu("spares=0", "driver_env=POCL_MAX_PTHREAD_COUNT=2")
    with contextlib.closing(Wire(daemon).greet()) as wire:
        wire.send("program", id=1, source=SOURCE)
        wire.send("queue", id=OTHER_QUEUE)
        for kernel, name in ((ADD, "add"), (HOLD, "hold")):
            assert wire.call("kernel", id=kernel, program=1, name=name)["op"] == "signature"
        for array in (VALUE, FLAG):
            assert wire.call("array", id=array, dtype="int32", shape=[1])["op"] == "done"
        wire.write(frame("marker", tag=1) + frame("ping"))
        assert replies(wire, 1) == [("done", 1)]
        yield wire


def test_work_behind_an_awaited_kernel_and_read_reaches_the_driver(wire):
    wire.send("launch", tag=1, kernel=HOLD, args=[{"array": FLAG}], **ONE)
    wire.call("ping")
    wire.write(add(5) + frame("read", tag=2, array=VALUE))
    wire.call("ping")
    wire.write(add(2, tag=3, trial=True))
    assert replies(wire, 1) == [("accepted", 3)]
    wire.send("write", queue=OTHER_QUEUE, array=FLAG, data=b"\1\0\0\0")
    assert replies(wire, 1) == [("done", 1)]
    assert number(wire.receive()["data"]) == 5
    assert replies(wire, 2) == [("done", 2), ("done", 3)]
    assert number(wire.call("read", array=VALUE)["data"]) == 7


def test_the_driver_waits_for_another_queue_and_replies_keep_their_order(wire):
    for value in range(50):
        first = frame("write", tag=1, queue=OTHER_QUEUE, array=VALUE, data=struct.pack("<i", value))
        wire.write(first + add(100, tag=2, after=[1], trial=True))
        assert replies(wire, 3) == [("accepted", 2), ("done", 1), ("done", 2)]
        assert number(wire.call("read", array=VALUE)["data"]) == value + 100


def test_a_chain_between_two_queues_loses_no_step(wire):
    tags = range(1, 401)
    wire.write(b"".join(add(n, tag=n, after=[n - 1], queue=OTHER_QUEUE * (n % 2)) for n in tags))
    assert replies(wire, len(tags)) == [("done", n) for n in tags]
    assert number(wire.call("read", array=VALUE)["data"]) == sum(tags)


def test_a_repeated_launch_keeps_the_group_size_that_its_kernel_requires(wire):
    source = b"""__attribute__((reqd_work_group_size(4, 1, 1)))
    kernel void k(global int *a) { if (!get_global_id(0)) *a += get_local_size(0); }"""
    wire.send("program", id=20, source=source)
    wire.send("kernel", id=21, program=20, name="k")
    wire.write(10 * frame("launch", kernel=21, args=[{"array": VALUE}], **{"global": [64]}))
    assert number(wire.call("read", array=VALUE)["data"]) == 40


def test_a_repeated_launch_is_answered_under_its_own_tag(wire):
    tags = [2, 3, 4, 200, 70_000, 2**40, 5]
    fields = {"kernel": ADD, "args": [{"array": VALUE}, {"number": 1}], **ONE}
    wire.write(b"".join(frame("launch", tag=tag, **fields) + add(1) for tag in tags))
    assert replies(wire, len(tags)) == [("done", tag) for tag in tags]
    assert number(wire.call("read", array=VALUE)["data"]) == 2 * len(tags)


def test_a_repeated_launch_follows_what_its_ids_now_name(wire):
    wire.write(add(1) * 5 + add(10) + add(1) * 5)
    assert number(wire.call("read", array=VALUE)["data"]) == 20
    for dtype, outcome in (("int32", "done"), ("float32", "error")):
        wire.send("release", id=VALUE)
        wire.send("array", id=VALUE, dtype=dtype, shape=[1])
        wire.write(add(1) * 3)
        assert wire.call("finish")["op"] == outcome
        assert outcome == "error" or number(wire.call("read", array=VALUE)["data"]) == 3


@pytest.mark.parametrize("program", ["test-library-queues", "test-opencl-events"])
def test_the_rules_of_order_hold(start_gpu, program):
    through_icd = (BUILD / "bin/clserve", "exec", "--") if "opencl" in program else ()
    done = start_gpu().client().run(*through_icd, BUILD / "bin" / program)
    assert "[  PASSED  ]" in done.stderr


def test_on_a_crowded_host_the_worker_uses_its_callers_core(start_gpu, cast):
    def cores_of_threads():
        with contextlib.suppress(ProcessLookupError):
            threads = Path(f"/proc/{daemon.workers()[0]}/task").iterdir()
            return [os.sched_getaffinity(int(thread.name)) for thread in threads]
        return []

    daemon, core = start_gpu("spares=0"), max(os.sched_getaffinity(0))
    actor = cast.start(daemon.client(), "pump", 1, prefix=("taskset", "-c", core))
    spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
    spinners = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(os.cpu_count())]
    try:
        wait_until(lambda: {core} in cores_of_threads(), "a thread to move")
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
    assert cast.finish(actor) == "right\n"
