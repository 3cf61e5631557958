"""What a named session keeps is on disk once its client has left, and is never rolled back."""

import os
import random
import re
import signal
import stat
import threading

import pytest
from harness import CACHE, CLSERVE, CLSERVED, ROOT, is_running, run, wait_until
from jobs.conftest import small_disk  # noqa: F401
from sharing.user import PROGRAM, session_called, status_of
from system.wire import MIB

pytestmark = pytest.mark.sanitize
SCALE = (ROOT / "client/examples/kernels/scale.cl", "scale")


def keep_all(user, *names, size=1):
    """The first has the values of k=1, and so on."""
    for array, name in enumerate(names, 1):
        user.make(array, size, array)
        user.do("keep", id=array, name=name)
    user.leave()


def saved_file(daemon):
    (path,) = (path for path in (daemon.state / "sessions").iterdir() if path.name != "lock")
    return path


def crash_kernel(daemon, user):
    user.make(50, 1)
    user.send("launch", tag=1, **user.launching("crash", 50, 1 << 42, items=1))
    last_words = user.receive()
    assert not last_words or last_words["fatal"]


def kill_daemon(daemon, user):
    daemon.kill()
    daemon.restart()


def time_out(daemon, user):
    control = type(user)(daemon, control=True)
    control.do("end", **user.credentials())
    control.close()
    assert not user.receive()


@pytest.mark.parametrize(
    "mishap, cause", [(crash_kernel, "crashed"), (kill_daemon, "killed"), (time_out, "ended by")]
)
def test_only_what_has_changed_since_is_lost(start_daemon, users, mishap, cause):
    daemon = start_daemon()
    first = users(daemon, name="s")
    first.kernel("add")
    first.do("keep", id=PROGRAM, name="program")
    keep_all(first, "read", "written", "replaced", "forgotten", "untouched")
    assert session_called(daemon, "s")["saved"]

    user = users(daemon, name="s")
    user.recall(1, "read")
    user.recall(2, "written")
    user.run("look", 1, {"array": 2}, items=1)
    user.make(3, 1, 30)
    user.do("keep", id=3, name="replaced")
    user.do("keep", id=3, name="new")
    user.do("forget", name="forgotten")
    assert not user.status()["saved"]
    mishap(daemon, user)

    last = users(daemon, name="s")
    assert cause in last.welcome["loss"]
    for array, name in ((1, "read"), (5, "untouched"), (2, "written")):
        last.recall(array, name)
    last.check(1, 1)
    last.check(5, 5)
    assert cause in last.refusal(2)
    for name, code in (("replaced", "poisoned"), ("forgotten", "not_found"), ("new", "not_found")):
        refusal = last.call("recall", id=9, name=name, kind="array")
        assert refusal["code"] == code and cause in refusal["message"]
    assert "add" in last.do("recall", id=10, name="program", kind="program")["kernels"]

    last.do("fill", array=2, pattern=b"\7\0\0\0")
    last.leave()
    kill_daemon(daemon, last)
    healed = users(daemon, name="s")
    healed.recall(2, "written")
    assert set(healed.read_all(2)) == {7}


def test_work_that_never_ran_poisons_what_it_would_have_written(start_daemon, users):
    daemon = start_daemon()
    keep_all(users(daemon, name="s"), "a", "b")
    user = users(daemon, name="s")
    user.recall(1, "a")
    user.recall(2, "b")
    user.make(3, 1)
    spin, add = user.launching("spin", 1, {"array": 3}, items=1), user.launching("add", 2, 1)
    user.send("launch", tag=5, **spin)
    user.do("queue", id=9)
    user.send("launch", queue=9, after=[5], **add)
    user.leave()
    kill_daemon(daemon, user)
    last = users(daemon, name="s")
    last.recall(1, "a")
    last.recall(2, "b")
    last.check(1, 1)
    assert "changed since it was last saved" in last.refusal(2)


def test_an_unchanged_array_is_not_written_again(start_daemon, users):
    daemon = start_daemon()
    keep_all(users(daemon, name="s"), "big", "small", size=8)
    before = session_called(daemon, "s")["swap_bytes_written"]
    for _ in range(3):
        user = users(daemon, name="s")
        user.recall(1, "big")
        user.make(2, 1)
        user.run("look", 1, {"array": 2}, items=1)
        user.do("keep", id=2, name="small")
        user.leave()
    assert session_called(daemon, "s")["swap_bytes_written"] == before + 3 * MIB
    file = saved_file(daemon)
    wait_until(lambda: file.stat().st_blocks * 512 < 10 * MIB, "the old copies to be freed")


def test_a_kill_at_any_moment_of_a_save_leaves_the_old_or_the_new(start_daemon, users):
    daemon, chance, known = start_daemon("spares=0"), random.Random(3), 1
    keep_all(users(daemon, name="s"), "changing", "steady", size=24)
    outcomes = set()
    for k in range(100, 108):
        user = users(daemon, name="s")
        user.recall(2, "steady")
        user.check(2, 2)
        user.recall(1, "changing")
        if isinstance(user.read_all(1), dict):
            assert known == "in doubt" and "changed since" in user.refusal(1)
        else:
            user.check(1, k - 1 if known == "in doubt" else known)
        user.do("fill", array=1, pattern=b"\0\0\0\0")
        user.run("number", 1, k)
        worker = daemon.workers()[-1]
        killer = threading.Timer(chance.uniform(0, 0.004) * 2 ** (k - 100), daemon.kill)
        killer.start()
        user.send("leave", tag=1)
        is_acknowledged = bool(user.receive())
        killer.join()
        wait_until(lambda pid=worker: not is_running(pid), "the worker's end")
        known = k if is_acknowledged else "in doubt"
        outcomes.add(is_acknowledged)
        daemon.restart()
    assert False in outcomes


def test_a_full_disk_loses_nothing_that_was_saved(small_disk, start_daemon, users):  # noqa: F811
    daemon = start_daemon(folder=small_disk)
    keep_all(users(daemon, name="s"), "old", size=4)
    user = users(daemon, name="s")
    user.make(2, 20, 2)
    user.do("keep", id=2, name="large")
    user.leave()
    assert "is not saved" in user.notices[0] and "disk is too full" in user.notices[0]
    session = session_called(daemon, "s")
    assert not session["saved"] and "disk is too full" in session["note"]

    user = users(daemon, name="s")
    user.recall(2, "large")
    user.check(2, 2)
    daemon.restart()
    last = users(daemon, name="s", take_over=True)
    last.recall(1, "old")
    last.check(1, 1)
    last.recall(2, "large")
    assert "disk is too full" in last.refusal(2)


def flip_byte(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1]))


def test_damage_on_disk_is_found_and_costs_only_what_it_touched(start_daemon, users):
    daemon = start_daemon()
    keep_all(users(daemon, name="s"), "a", "b", size=5)
    kill_daemon(daemon, None)
    flip_byte(saved_file(daemon), 100)  # one of the two roots
    flip_byte(saved_file(daemon), 4 * MIB + MIB // 2)
    user = users(daemon, name="s")
    user.recall(1, "a")
    user.recall(2, "b")
    assert "damaged" in user.refusal(1)
    user.check(2, 2)


def test_a_damaged_manifest_is_refused_and_can_be_deleted(start_daemon, users):
    daemon = start_daemon()
    keep_all(users(daemon, name="s"), "a")
    kill_daemon(daemon, None)
    flip_byte(saved_file(daemon), saved_file(daemon).stat().st_size - 1)
    client = daemon.client("tcp")
    words = ("run", *SCALE, "a=[1]", "k=2", "--session", "s")
    assert "manifest is damaged" in client.clserve(*words, expect=1).stderr
    client.clserve("end", "s")
    client.clserve(*words)


def test_saved_data_is_private_and_goes_with_its_session(start_daemon, users):
    daemon = start_daemon()
    keep_all(users(daemon, "one", name="s"), "a")
    path = saved_file(daemon)
    assert [stat.S_IMODE(p.stat().st_mode) for p in (path, path.parent)] == [0o600, 0o700]
    stranger = users(daemon, "many", name="s")
    assert stranger.call("recall", id=1, name="a", kind="array")["code"] == "not_found"
    source = f'#include "{path}"'.encode()
    assert re.search(b"denied|not found", stranger.call("program", id=2, source=source)["log"])
    daemon.restart()
    daemon.client("tcp", "one").clserve("end", "s")
    assert not path.exists()


def test_the_command_keeps_arrays_on_the_ring_and_across_a_kill(start_daemon):
    daemon = start_daemon("log_level=trace")
    daemon.client().clserve("run", *SCALE, "a=[1,2]", "k=2", "--session", "s", "--keep", "a")
    assert ": ring version=1" in daemon.log()
    for worker in daemon.workers():
        os.kill(worker, signal.SIGKILL)
    kill_daemon(daemon, None)
    assert [s["state"] for s in status_of(daemon)["sessions"]] == ["asleep"]
    again = ("run", *SCALE, "a=@a", "k=3", "--session", "s", "--out", "a")
    assert daemon.client().clserve(*again).stdout == "[6, 12]\n"


def test_a_session_stops_with_its_token_and_goes_on_with_the_next(start_daemon, users):
    daemon = start_daemon("spares=0")
    user = users(daemon, name="s")
    user.make(1, 1, 5)
    user.make(2, 1)
    user.do("keep", id=1, name="a")
    user.send("launch", **user.launching("spin", 1, {"array": 2}, items=1))
    user.send("launch", **user.launching("add", 1, 10))
    user.await_kernel("spin")
    run(CLSERVED, "token", "revoke", "tester", "--state-dir", daemon.state)
    wait_until(lambda: session_called(daemon, "s")["state"] == "asleep", "sleep")
    daemon.restart()
    assert session_called(daemon, "s")["state"] == "asleep" and ": awake" not in daemon.log()

    del daemon.tokens["tester"]
    later = users(daemon, name="s")
    later.recall(1, "a")
    later.check(1, 15)


def test_a_daemon_that_saves_nothing_says_so(start_daemon, tmp_path):
    words = (CLSERVE, "run", *SCALE, "a=[1,2]", "k=2", "--session=m", "--keep=a")
    private = (CLSERVED, "--config=/dev/null", "--set", f"cache_dir={CACHE}", "--")
    assert '"m" kept is lost' in run(*private, *words).stderr
    first, second = (start_daemon(folder=tmp_path) for _ in range(2))
    assert not first.client().run(*words).stderr
    assert "cannot save sessions" in second.client().run(*words).stderr
