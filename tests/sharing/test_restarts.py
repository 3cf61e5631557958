"""An orderly restart saves each session, and its client carries on with the next daemon."""

import contextlib
import os
import re
import signal
import subprocess

import pytest
from harness import CLSERVE, ROOT, WITH_PACKAGE, wait_until
from sharing.user import status_of
from system.wire import Wire

SCALE = (ROOT / "client/examples/kernels/scale.cl", "scale", "a=[1,2]", "k=2", "--out", "a")


def states(daemon):
    return [session["state"] for session in status_of(daemon)["sessions"]]


@pytest.mark.sanitize
@pytest.mark.parametrize("session", [None, "s"])
def test_transfers_and_launches_carry_on(start_daemon, cast, transport, session):
    daemon = start_daemon("drain_seconds=10")
    pumper = cast.start(daemon.client(transport), "pump", 24, session=session)
    for _ in range(3):
        daemon.restart()
        wait_until(lambda: ": awake" in daemon.log() or pumper.poll(), "its client")
    assert cast.finish(pumper) == "right\n"
    assert daemon.earlier_logs.count(": saved") == 3


@pytest.mark.sanitize
def test_a_sleeping_session_is_saved_without_a_driver(start_daemon, cast, transport):
    daemon = start_daemon("sleep_seconds=0.05", "spares=0")
    actor = cast.start(daemon.client(transport), "hold", 8)
    wait_until(lambda: states(daemon) == ["asleep"], "sleep")
    daemon.restart()
    wait_until(lambda: ": awake" in daemon.log(), "the idle client to come back by itself")
    assert cast.finish(actor) == "right\n"


@pytest.mark.sanitize
@pytest.mark.parametrize("session", [None, "s"])
@pytest.mark.parametrize("sleep_seconds", [0, 0.05])
def test_shared_arrays_stay_shared(start_daemon, cast, session, sleep_seconds):
    daemon = start_daemon("log_level=trace", f"sleep_seconds={sleep_seconds}")
    actor = cast.start(daemon.client("ring"), "share-later", session=session)
    wait_until(lambda: not sleep_seconds or states(daemon) == ["asleep"], "sleep")
    daemon.restart()
    assert cast.finish(actor) == "right\n"
    assert re.search(r": read .*shared=", daemon.log())


@pytest.mark.sanitize
@pytest.mark.parametrize("items", [1, 1 << 16])
def test_a_kernel_that_outlasts_the_drain_costs_only_what_it_could_write(
    start_daemon, users, items
):
    """With many work-items, it has all of a CPU driver's threads."""
    daemon = start_daemon("drain_seconds=0.2")
    user = users(daemon, name="s")
    for array, name in enumerate(("input", "output", "other", "later"), 1):
        user.make(array, 5, array)
        user.do("keep", id=array, name=name)
    later = user.launching("add", 4, 10)
    user.do("queue", id=9)
    user.send("launch", tag=20, **user.launching("spin", 1, {"array": 2}, items=items))
    user.send("event", tag=21)
    user.send("launch", queue=9, after=[21], **later)
    user.await_kernel("spin")
    received = user.bytes_read
    daemon.restart()

    resumed = users(daemon, name="s", received=received, **user.credentials())
    resumed.counts = user.counts
    cut = resumed.receive()
    assert (
        cut["tag"] == 20 and "kernel spin" in cut["message"] and "drain_seconds" in cut["message"]
    )
    resumed.send("signal", event=21)
    assert resumed.receive()["tag"] == 21
    resumed.do("finish", queue=9)
    assert "kernel spin" in resumed.refusal(2)
    for array, k in ((1, 1), (3, 3), (4, 14)):
        resumed.check(array, k)


@pytest.mark.sanitize
def test_queued_work_goes_on_without_its_client(start_daemon, users):
    """A GPU would have done it all before the restart."""
    daemon = start_daemon("driver=libpocl.so.2")
    user = users(daemon, name="s")
    user.make(1, 16)
    user.do("keep", id=1, name="a")
    add = user.launching("add", 1, 1)
    for _ in range(400):
        user.send("launch", **add)
    user.leave()
    daemon.restart()
    wait_until(lambda: "what it keeps is on disk" in daemon.log(), "its work to end")
    assert 0 < status_of(daemon)["sessions"][0]["launches"] <= 400
    later = users(daemon, name="s")
    later.recall(1, "a")
    later.check(1, 400)


def test_a_client_in_the_queue_joins_the_next_daemons(start_daemon, cast):
    daemon = start_daemon("sessions_per_device=1", "yield_seconds=1000")
    holder = cast.start(daemon.client(), "hold", 1)
    with daemon.client().start(CLSERVE, "run", *SCALE) as patient:
        assert "position 1" in patient.stderr.readline()
        daemon.restart()
        assert cast.finish(holder) == "right\n"
        assert patient.communicate(timeout=120)[0] == "[2, 4]\n"


@pytest.mark.sanitize
def test_a_client_waits_only_so_long_and_says_what_for(start_daemon, cast, transport):
    daemon = start_daemon("resume_seconds=4")
    pumper = cast.start(daemon.client(transport), "pump", 1)
    daemon.stop()
    assert pumper.wait(60) == 1
    message = cast.finish(pumper, expect=1)
    assert "has saved this session" in message and "did not start again" in message


@pytest.mark.sanitize
@pytest.mark.parametrize("is_saved", [True, False])
def test_a_client_hears_of_the_save_only_when_it_is_over(start_daemon, users, is_saved):
    daemon = start_daemon("drain_seconds=100")
    user = users(daemon, name="s")
    user.make(1, 1)
    user.make(2, 1)
    user.send("launch", tag=20, **user.launching("spin", 1, {"array": 2}, items=1))
    user.await_kernel("spin")
    daemon.process.send_signal(signal.SIGTERM)
    wait_until(lambda: "stopping" in daemon.log(), "the drain")

    with contextlib.closing(Wire(daemon, "tcp")) as again:
        hello = {"version": 1, "token": user.token, "name": "s", "features": ["waiting"]}
        again.send("hello", **hello, **user.credentials())
        assert again.receive()["op"] == "waiting"
        if is_saved:
            daemon.process.send_signal(signal.SIGTERM)
        else:
            os.kill(daemon.workers()[0], signal.SIGKILL)
        while (outcome := again.receive())["op"] == "waiting":
            pass
    assert ("has saved" in outcome["message"]) == is_saved == (": saved" in daemon.log())
    assert outcome.get("transient", False) == is_saved
    assert daemon.process.wait(60) == 0


ENDING = """
import clserve, sys
gpu = clserve.connect(name=sys.argv[1] or None)
add = gpu.build("kernel void add(global int *a) { a[0]++; }").add
a = gpu.zeros(1, "i4")
add(a)
if sys.argv[1]:
    gpu.keep("a", a)
assert a.get() == 1
print("ready", flush=True)
exec(input())
"""
RECALLING = "import clserve; print(clserve.connect(name='s').recall('a').get())"


@pytest.mark.parametrize(
    ("session", "last_work"),
    [("", "add.submit(a)"), ("s", ""), ("s", "add.submit(a)"), ("s", "a[:] = 2")],
)
def test_an_exit_waits_for_the_next_daemon_only_to_hand_over_work(
    start_daemon, cast, transport, session, last_work
):
    daemon = start_daemon()
    client = daemon.client(transport)
    program = client.start(*WITH_PACKAGE, ENDING, session, stdin=subprocess.PIPE)
    cast.started.append(program)
    cast.await_ready(program)
    daemon.stop()
    print(last_work, file=program.stdin, flush=True)
    if session and last_work:
        assert "has saved this session" in program.stderr.readline()
    else:
        assert program.wait(60) == 0
    daemon.start()
    assert program.wait(60) == 0
    if session:
        assert client.run(*WITH_PACKAGE, RECALLING).stdout == ("[2]\n" if last_work else "[1]\n")


@pytest.mark.sanitize
def test_a_saved_session_that_nobody_comes_back_to_is_deleted(start_daemon, cast):
    daemon = start_daemon("resume_seconds=1")
    actor = cast.start(daemon.client(), "hold", 1)
    daemon.stop()
    actor.kill()
    assert len(list((daemon.state / "sessions").iterdir())) == 2
    daemon.start()
    wait_until(lambda: len(list((daemon.state / "sessions").iterdir())) == 1, "the deletion")
    assert not states(daemon)


def test_a_stopped_client_finds_its_session(start_daemon, cast, transport):
    daemon = start_daemon()
    actor = cast.start(daemon.client(transport), "hold", 1)
    actor.send_signal(signal.SIGSTOP)
    daemon.restart()
    actor.send_signal(signal.SIGCONT)
    assert cast.finish(actor) == "right\n"


@pytest.mark.sanitize
def test_a_session_is_not_restored_twice(start_daemon, cast):
    """The second time, its arrays would be those of the past."""
    daemon = start_daemon()
    actor = cast.start(daemon.client("tls"), "pump", 1)
    daemon.restart()
    wait_until(lambda: ": awake" in daemon.log(), "its client")
    actor.send_signal(signal.SIGSTOP)
    daemon.kill()
    daemon.restart()
    actor.send_signal(signal.SIGCONT)
    assert actor.wait(60) == 1
    assert "no longer has it" in cast.finish(actor, expect=1)


def test_a_write_through_a_cast_is_saved_and_never_rolled_back(start_daemon):
    daemon = start_daemon()
    program = """if True:
        import clserve, sys
        with clserve.connect(name="s") as gpu:
            cheat = gpu.build("kernel void k(global const int *a) { ++*(global int *)a; }").k
            exec(sys.argv[1])
    """

    def attach(code, **options):
        return daemon.client().run(*WITH_PACKAGE, program, code, **options)

    attach("gpu.keep('a', gpu.zeros(1, 'i4'))")
    attach("cheat(gpu.recall('a'))")
    daemon.kill()
    daemon.restart()
    killing = f"import os; os.kill({daemon.process.pid}, 9); os._exit(0)"
    assert (
        attach(f"a = gpu.recall('a'); print(a.get(), flush=True); cheat(a); {killing}").stdout
        == "[1]\n"
    )
    daemon.kill()
    daemon.restart()
    assert "changed since" in attach("gpu.recall('a').get()", expect=1).stderr
