"""Remote sessions through links that are closed, go silent, or come back from another address."""

import contextlib
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, CLSERVE, WITH_PACKAGE, shared_sshd, wait_until
from remote.links import REMOTE, Network, Scissors, needs_namespaces, ssh_client
from security.tools import SCALE
from system.wire import Wire, frame

MODEL = BUILD / "bin/test-library-model"
UNMODIFIED = (CLSERVE, "exec", "--", sys.executable, Path(__file__).with_name("unmodified.py"))


def start(cast, client, *command, ready=True, **options):
    process = client.start(*command, stdin=subprocess.PIPE, **options)
    cast.started.append(process)
    if ready:
        cast.await_ready(process)
    return process


def states(cast, daemon):
    return [session["state"] for session in cast.status(daemon.client())["sessions"]]


@pytest.mark.sanitize
def test_the_model_holds_through_random_cuts(start_daemon, remote, tmp_path):
    daemon = start_daemon(f"cache_dir={tmp_path}")  # with nothing in its store
    with Scissors(daemon, remote, largest=1 << 25) as scissors:
        scissors.client.run(MODEL, env={"MODEL_ROUNDS": "1"})
    assert daemon.log().count(": resumed") >= 5
    before_its_exit = daemon.log().rpartition(": resumed")[0]
    assert remote != "ssh" or "its link was closed" not in before_its_exit


def test_an_unmodified_program_is_right_through_random_cuts(start_daemon, cast, remote):
    daemon = start_daemon()
    with Scissors(daemon, remote, largest=1 << 23) as scissors:
        program = start(cast, scissors.client, *UNMODIFIED)
        wait_until(
            lambda: daemon.log().count(": resumed") >= 15 or program.poll(), "cuts", seconds=200
        )
        assert cast.finish(program) == "right\n"


@pytest.mark.sanitize
def test_a_named_session_is_right_through_random_cuts(start_daemon, cast):
    daemon = start_daemon()
    with Scissors(daemon, "tcp", largest=1 << 20) as scissors:
        pumper = cast.start(scissors.client, "pump", 20, session="s")
        wait_until(
            lambda: daemon.log().count(": resumed") >= 60 or pumper.poll(), "cuts", seconds=200
        )
        assert cast.finish(pumper) == "right\n"


@pytest.mark.sanitize
def test_a_job_is_stored_once_and_fetched_through_random_cuts(start_daemon, remote, tmp_path):
    daemon = start_daemon()
    values = np.random.default_rng().random(1 << 21, np.float32)
    np.save(tmp_path / "a.npy", values)
    words = ("run", SCALE, "scale", "a=a.npy", "k=2", "--out", "a=out.npy", "--detach")
    with Scissors(daemon, remote, largest=1 << 21, least=1 << 19) as scissors:
        job = scissors.client.clserve(*words, cwd=tmp_path).stdout.strip()
    assert daemon.log().count(": resumed") >= 3 and daemon.log().count(": submitted by") == 1
    with Scissors(daemon, remote, largest=1 << 21, least=1 << 20) as scissors:
        scissors.client.clserve("wait", job)
        scissors.client.clserve("fetch", job, cwd=tmp_path)
    assert scissors.cuts >= 3 and (np.load(tmp_path / "out.npy") == 2 * values).all()


@pytest.mark.sanitize
def test_a_jobs_id_that_is_lost_with_the_link_comes_again(start_daemon):
    daemon = start_daemon()
    with contextlib.closing(Wire(daemon, "tcp")) as first:
        first.greet(features=["resume"], job=True)
        answer = first.call("job_submit")
        with contextlib.closing(
            resuming(daemon, first.welcome, "stranger", job=True, attempt=1)
        ) as other:
            assert "no longer has" in other.receive()["message"]
        with contextlib.closing(resuming(daemon, first.welcome, job=True, attempt=1)) as second:
            assert second.receive()["op"] == "welcome"
            assert second.receive()["job"]["id"] == answer["job"]["id"]


@pytest.mark.sanitize
def test_an_idle_program_resumes_by_itself(start_daemon, cast, remote):
    daemon = start_daemon()
    with Scissors(daemon, remote) as scissors:
        holder = cast.start(scissors.client, "hold", 1)
        scissors.cut()
        wait_until(lambda: ": resumed" in daemon.log(), "the idle client")
        assert cast.finish(holder) == "right\n"


@pytest.mark.sanitize
def test_only_a_session_with_a_link_keeps_what_it_sends(daemon):
    for is_direct in (True, False):
        with contextlib.closing(Wire(daemon, "tcp")) as wire:
            port = wire.socket.getsockname()[1] if is_direct else 1
            assert ("attachment" in wire.greet(features=["resume"], port=port).welcome) != is_direct


@pytest.mark.sanitize
def test_a_connection_that_is_turned_away_does_not_cost_the_session(start_daemon, cast):
    daemon = start_daemon("connections_per_user=1")
    with Scissors(daemon, "tcp", least=1 << 30) as scissors:
        holder = cast.start(scissors.client, "hold", 1)
        scissors.is_down = True
        scissors.cut()
        wait_until(lambda: "its link was closed" in daemon.log(), "the cut")
        with contextlib.closing(Wire(daemon, "tcp")) as other:
            other.greet(control=True)
            scissors.is_down = False
            wait_until(lambda: "reached connections_per_user" in daemon.log(), "a refusal")
        wait_until(lambda: ": resumed" in daemon.log(), "another try")
        assert cast.finish(holder) == "right\n"


@pytest.mark.sanitize
def test_a_client_that_waits_for_its_turn_outlasts_a_cut(start_daemon, cast, remote):
    daemon = start_daemon("sessions_per_device=1")
    holder = cast.start(daemon.client(), "hold", 1)
    with Scissors(daemon, remote, least=1 << 30) as scissors:
        words = ("run", SCALE, "scale", "a=[1,2]", "k=2", "--out", "a")
        command = start(cast, scissors.client, CLSERVE, *words, ready=False)
        for cut in (scissors.cut, lambda: cast.finish(holder)):
            assert any("position" in line for line in command.stderr)
            cut()
        assert cast.finish(command) == "[2, 4]\n"


@pytest.mark.parametrize("transport", ["tcp", "tls"])
def test_a_forwarded_port_that_closes_puts_the_session_to_sleep(start_daemon, cast, transport):
    """The daemon cannot tell this from a client that is killed behind that port."""
    daemon = start_daemon()
    with Scissors(daemon, transport, least=1 << 30) as scissors:
        roles = (("hold", 64), ("pump", 8), ("spin",))
        actors = [cast.start(scissors.client, *role) for role in roles]
        scissors.is_down = True
        scissors.cut()
        wait_until(lambda: states(cast, daemon) == ["asleep"] * 3, "the device to be freed")
        scissors.is_down = False
        assert [cast.finish(actor) for actor in actors[:2]] == ["right\n"] * 2
        assert "kernel spin" in cast.finish(actors[2], expect=1)


@needs_namespaces
def test_work_outlasts_a_pulled_cable_and_a_new_address(tmp_path, cast):
    """One cut lasts two minutes. The others end just before and just after each side gives up."""
    with Network(tmp_path, "store_size=0") as network:
        daemon, laptop = network.daemon, network.laptop
        network.throttle("20mbit")
        clients = [network.client(transport) for transport in REMOTE]
        programs = [start(cast, client, *laptop, *UNMODIFIED) for client in clients]
        holders = [cast.start(client, "hold", 1, prefix=laptop) for client in clients]
        named = cast.start(clients[0], "pump", 1, session="s", prefix=laptop)
        rounds = ("env", "MODEL_ROUNDS=1", MODEL)
        models = [start(cast, client, *laptop, *rounds, ready=False) for client in clients]
        wait_until(lambda: len(daemon.workers()) == 10, "the models' sessions")
        pauses = random.Random(3)
        for seconds in (2, 11, 23, 120):
            time.sleep(pauses.uniform(3, 6))
            assert all(process.poll() is None for process in (*programs, *models))
            network.plug(False)
            time.sleep(seconds)
            if seconds == 120:
                assert states(cast, daemon).count("cut-off") >= 7
                network.move_laptop("10.77.0.3")
            network.plug(True)
        network.throttle("10gbit")
        for process in (*programs, *holders, named):
            out, err = process.communicate(timeout=300)
            assert out == "right\n" and "is down" in err and "is back" in err, err
        for model in models:
            assert cast.finish(model).count("[       OK ]") == 2
        assert len(daemon.workers()) == 10


INTERRUPTED = """
import clserve, sys
gpu = clserve.connect()
a = gpu.asarray([1, 2])
print("ready", flush=True)
input()
try:
    a += 1
    print("launched", flush=True)
    a.get()
except KeyboardInterrupt:
    print("interrupted", flush=True)
input()
"""


@needs_namespaces
def test_a_link_that_stays_down_ends_the_wait_and_frees_the_device(tmp_path, cast):
    """Meanwhile, Ctrl-C works and a program can exit."""
    with Network(tmp_path, "resume_seconds=15") as network:
        client, laptop = network.client("tls"), network.laptop
        pumper = cast.start(client, "pump", 1, prefix=laptop)
        python = start(cast, client, *laptop, *WITH_PACKAGE, INTERRUPTED)
        network.plug(False)
        assert "waiting for it for up to 15 seconds" in python.stderr.readline()
        print(file=python.stdin, flush=True)
        assert python.stdout.readline() == "launched\n"
        time.sleep(0.5)
        python.send_signal(signal.SIGINT)
        assert python.communicate("\n", timeout=60)[0] == "interrupted\n"
        assert pumper.poll() is None
        assert "longer than its resume_seconds" in cast.finish(pumper, expect=1)
        wait_until(lambda: not states(cast, network.daemon), "the sessions to end")
        assert network.daemon.log().count("its link is lost") == 2


@pytest.mark.parametrize("role", [("spin",), ("pump", 64)], ids=["computing", "transferring"])
def test_a_killed_client_frees_the_device(start_daemon, cast, remote, role):
    """Its whole process group is killed, as by a shell or a notebook."""
    daemon = start_daemon()
    client = ssh_client(daemon, shared_sshd()) if remote == "ssh" else daemon.client(remote)
    for delay in (0, 0.1, 0.3):
        actor = cast.start(client, *role, start_new_session=True)
        time.sleep(delay)
        os.killpg(actor.pid, signal.SIGKILL)
    wait_until(lambda: not states(cast, daemon), "the sessions to end", seconds=30)
    assert "is lost" not in daemon.log()


def test_a_program_that_just_exits_is_not_waited_for(start_daemon, cast, remote):
    daemon = start_daemon()
    assert cast.finish(start(cast, daemon.client(remote), *UNMODIFIED)) == "right\n"
    wait_until(lambda: not states(cast, daemon), "the session to end")
    assert "is lost" not in daemon.log()


def test_a_goodbye_at_exit_gets_through_a_slow_tunnel(start_daemon, cast):
    daemon = start_daemon("log_level=trace")
    slowly = ("env", f"LD_PRELOAD={BUILD}/tests/remote/libslow_send.so")
    assert cast.finish(start(cast, daemon.client("tls"), *slowly, *UNMODIFIED)) == "right\n"
    wait_until(lambda: not states(cast, daemon), "the session to end")
    assert ": leave" in daemon.log()


@pytest.mark.parametrize("how", ["leaves", "vanishes"])
def test_a_gpus_worker_is_kept_and_has_nothing_of_the_last_session(start_gpu, cast, how):
    daemon = start_gpu("spares=1")
    for _ in range(4):
        with contextlib.closing(Wire(daemon, "tcp")) as wire:
            wire.greet(features=["resume"], port=wire.socket.getsockname()[1])
            assert "received" not in wire.welcome
            assert wire.call("read", array=1)["op"] == "error"
            wire.send("array", id=1, dtype="uint8", shape=[4])
            assert wire.call("read", array=1)["data"] == bytes(4)
            wire.write(frame("leave") if how == "leaves" else frame("ping")[:-1])
        wait_until(lambda: not states(cast, daemon), "the session to end")
    assert len(set(daemon.workers())) < 4


def resuming(daemon, welcome, user="tester", **changes):
    wire = Wire(daemon, "tcp")
    fields = {key: welcome[key] for key in ("session", "attachment")} | changes
    wire.send("hello", version=1, token=daemon.token(user), features=["resume"], **fields)
    return wire


@pytest.mark.sanitize
def test_only_the_same_user_and_client_can_resume(start_daemon):
    daemon = start_daemon()
    with contextlib.ExitStack() as stack:

        def answer(**fields):
            wire = stack.enter_context(
                contextlib.closing(resuming(daemon, first.welcome, **fields))
            )
            return wire.receive()

        first = stack.enter_context(contextlib.closing(Wire(daemon, "tcp")))
        first.greet(features=["resume"])
        unknown = answer(session=first.welcome["session"] + 1)
        assert "no longer has it" in unknown["message"]
        assert answer(user="stranger") == unknown
        assert answer(attachment=first.welcome["attachment"] + 1) == unknown
        assert first.call("ping")["op"] == "done"
        assert answer(attempt=2)["op"] == "welcome"
        assert "a later connection" in answer(attempt=1)["message"]


def test_a_full_backlog_behind_a_stalled_link_is_no_fault(start_daemon):
    """The replies cannot leave, so the requests pile up."""
    daemon = start_daemon()
    with contextlib.closing(Wire(daemon, "tcp")) as wire:
        wire.greet(features=["resume"])
        wire.send("array", id=1, dtype="uint8", shape=[64 << 20])
        wire.send("read", array=1, tag=1)
        wire.socket.settimeout(5)
        request = frame("write", array=1, data=bytes(60000))
        with pytest.raises(TimeoutError):
            for _ in range(4000):
                wire.write(request)
    assert "backlog" not in daemon.log()


EXITING = """
import ctypes, hashlib, ssl, sys
assert not ctypes.CDLL(sys.argv[1]).cls_connect(None, ctypes.byref(ctypes.c_void_p()))
print("ready", flush=True)
input()
ctypes.CDLL(None).exit(0)
"""


def test_a_program_with_its_own_openssl_exits_while_its_link_is_resumed(start_daemon):
    """OpenSSL then cleans up at exit. About one exit in ten falls inside the handshake."""
    command = (sys.executable, "-c", EXITING, BUILD / "lib/libclserve.so")
    with Scissors(start_daemon(), "tls", least=1 << 20) as link:
        for turn in range(40):
            with link.client.start(*command, stdin=subprocess.PIPE) as program:
                assert program.stdout.readline() == "ready\n", program.stderr.read()
                with contextlib.suppress(OSError):
                    link.cut()
                time.sleep(turn / 10000)
                program.communicate("\n")
            assert program.returncode == 0
