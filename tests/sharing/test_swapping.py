"""Arrays leave a full device for whoever needs it, and come back when they are named."""

import os
import tempfile
import threading
from pathlib import Path

import pytest
from harness import CLSERVE, ROOT, wait_until
from sharing.user import status_of
from system.wire import MIB, Wire

SCALE = (ROOT / "client/examples/kernels/scale.cl", "scale", "a=[1,2]", "k=2", "--out", "a")


def placed(user):
    status = user.status()
    return [status[key] // MIB for key in ("memory_used", "swapped_to_host", "swapped_to_disk")]


def test_the_array_that_was_unused_longest_leaves_first(start_small_gpu, users):
    daemon = start_small_gpu()
    idle, newcomer = users(daemon, "one"), users(daemon, "many")
    for array, size in ((1, 50), (2, 60), (3, 40)):
        idle.make(array, size, array)
    idle.run("add", 1, 10)
    newcomer.make(1, 100, 7)
    assert placed(idle) == [90, 60, 0] and placed(newcomer) == [100, 0, 0]
    assert idle.status()["swap_us"] > 0
    for array, k in ((2, 2), (1, 11), (3, 3)):
        idle.check(array, k)
    newcomer.check(1, 7)


def test_what_host_memory_cannot_take_goes_to_disk(start_small_gpu, users):
    daemon = start_small_gpu("swap_host_bytes=64M")
    idle, newcomer = users(daemon, "one"), users(daemon, "many")
    for array in (1, 2, 3):
        idle.make(array, 50, array)
    newcomer.make(1, 200)
    assert placed(idle) == [0, 50, 100]
    shown = daemon.client().clserve("metrics").stdout
    assert (
        f'swapped_disk_bytes{{session="{idle.welcome["session"]}",user="one"}} 104857600' in shown
    )
    assert "      0        50       100 " in daemon.client().clserve("status").stdout
    for array in (1, 2, 3):
        idle.check(array, array)


@pytest.mark.sanitize
@pytest.mark.parametrize("host_bytes", ["1G", "1"])
def test_only_what_has_changed_is_written_again(start_daemon, users, host_bytes):
    user = users(start_daemon("swap_always=yes", f"swap_host_bytes={host_bytes}"))

    def written():
        wait_until(lambda: not user.status()["memory_used"], "the arrays to leave")
        return user.status()["swap_bytes_written"] // MIB

    user.make(1, 9)
    user.make(2, 1 / 1024)
    before = written()
    user.check(1, 0)
    user.run("look", 1, {"array": 2}, items=1)
    assert written() == before
    user.run("add", 1, 1)
    assert written() == before + 9
    user.run("cheat", 1, 1)
    assert written() == before + 18
    user.check(1, 2)


def test_two_busy_users_who_do_not_fit_take_turns(start_small_gpu, users):
    daemon = start_small_gpu()
    pair, fullest = [users(daemon, name) for name in ("one", "many")], 0
    enough, checked = threading.Event(), []

    def work(user):
        user.make(1, 75)
        user.make(2, 75)
        count = 0
        while not enough.is_set():
            count += 1
            user.run("add", 1, 1, items=1024)
            user.run("add", 2, 2, items=1024)
        user.run("add", 1, -count % 2**32, items=1024)
        user.run("add", 2, -2 * count % 2**32, items=1024)
        user.check(1, 0)
        user.check(2, 0)
        checked.append(user)

    def does_much_in_a_turn(session):
        loads = session["swap_bytes_read"] // (75 * MIB)
        return loads >= 4 and session["launches"] > 20 * loads

    def both_get_on():
        nonlocal fullest
        status = status_of(daemon)
        device = status["devices"][0]
        fullest = max(fullest, device["memory_used"] + device["context_memory"])
        return all(map(does_much_in_a_turn, status["sessions"]))

    threads = [threading.Thread(target=work, args=(user,)) for user in pair]
    for thread in threads:
        thread.start()
    try:
        wait_until(both_get_on, "turns", seconds=200)
    finally:
        enough.set()
        for thread in threads:
            thread.join()
    assert len(checked) == 2 and fullest <= 256 * MIB


@pytest.fixture
def sign():
    """A file to be, where a worker can look."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder) / "sign"


def test_work_waits_for_what_other_programs_hold_and_says_so(start_small_gpu, users, sign):
    daemon = start_small_gpu(f"driver_env=FULL_IF={sign}")
    idle, user = users(daemon, "one"), users(daemon, "many")
    idle.make(1, 30, 1)
    sign.touch()
    user.send("array", tag=1, id=1, dtype="uint8", shape=[50 * MIB])
    assert "waiting for 52428800 bytes" in Wire.receive(user)["reason"]
    wait_until(lambda: "other programs" in user.status()["note"], "the reason")
    assert not idle.status()["memory_used"]
    sign.unlink()
    assert user.receive() == {"op": "done", "tag": 1}
    idle.check(1, 1)


def test_a_new_session_waits_for_room_for_its_context(start_small_gpu, sign):
    daemon = start_small_gpu(f"driver_env=FULL_IF={sign}")
    sign.touch()
    with daemon.client().start(CLSERVE, "run", *SCALE) as patient:
        assert "the device's memory is full" in patient.stderr.readline()
        sign.unlink()
        assert patient.communicate(timeout=120)[0] == "[2, 4]\n"


def test_what_the_vendor_counts_for_other_programs_is_left_to_them(start_small_gpu, users, sign):
    sign.touch()
    os.truncate(sign, 40 * MIB)
    daemon = start_small_gpu(f"driver_env=FREE_IS={sign}")
    idle, user = users(daemon, "one"), users(daemon, "many")
    idle.make(1, 60, 1)

    def foreign_mebibytes():
        return status_of(daemon)["devices"][0]["foreign_memory"] // MIB

    # Of the 216 MiB that are taken, the daemon has the array and two and a half contexts.
    wait_until(lambda: foreign_mebibytes() == 124, "the reading")
    user.make(1, 60, 2)
    assert placed(idle) == [0, 60, 0]


def test_only_what_could_never_fit_fails(start_small_gpu, users):
    daemon = start_small_gpu("device_memory_percent=100")
    neighbour, user = users(daemon, "one"), users(daemon, "many")
    neighbour.make(1, 20, 5)
    refusal = user.call("array", id=9, dtype="uint8", shape=[240 * MIB])
    assert refusal["code"] == "memory" and placed(neighbour) == [20, 0, 0]
    user.make(1, 230)
    assert neighbour.status()["state"] == "asleep"
    neighbour.check(1, 5)
    user.check(1, 0)


def test_a_busy_session_gives_up_its_context_if_nothing_else_helps(start_small_gpu, users):
    daemon = start_small_gpu("device_memory_percent=100")
    busy, user = users(daemon, "one"), users(daemon, "many")
    busy.make(1, 16)
    for _ in range(300):
        busy.send("launch", **busy.launching("add", 1, 1))
    user.make(1, 230)
    busy.check(1, 300)
    assert busy.status()["sleeps"] >= 1


def test_arrays_with_nowhere_to_go_stay_and_status_says_why(start_small_gpu, users):
    daemon = start_small_gpu("swap_host_bytes=1", "swap_disk_bytes_per_user=1M")
    holder, waiter = users(daemon, "one"), users(daemon, "many")
    holder.make(1, 150, 1)
    waiter.send("array", tag=1, id=1, dtype="uint8", shape=[150 * MIB])
    wait_until(lambda: "have no room" in holder.status()["note"], "the reason")
    waiter.await_state("needs-room")
    holder.check(1, 1)
    holder.do("release", id=1)
    assert waiter.receive() == {"op": "done", "tag": 1}


def test_arrays_stay_while_a_kernel_runs_and_others_leave_instead(start_small_gpu, users):
    daemon = start_small_gpu()
    spinner, other, waiter = (users(daemon, name) for name in ("one", "many", "tester"))
    spinner.make(1, 100)
    spinner.make(2, 1)
    other.make(1, 50, 4)
    spinner.send("launch", **spinner.launching("spin", 1, {"array": 2}, items=1))
    spinner.await_kernel("spin")
    waiter.make(1, 90)
    assert placed(spinner) == [101, 0, 0] and placed(other) == [0, 50, 0]
    waiter.send("array", tag=1, id=2, dtype="uint8", shape=[100 * MIB])
    wait_until(lambda: "running kernel" in spinner.status()["note"], "the reason")
    spinner.close()
    assert waiter.receive() == {"op": "done", "tag": 1}
    other.check(1, 4)


def test_spares_and_idle_contexts_give_way(start_small_gpu, users):
    daemon = start_small_gpu("spares=1", "yield_seconds=0.1")
    idle = [users(daemon, "one") for _ in range(4)]
    for k, user in enumerate(idle):
        user.make(1, 1, k)
    wait_until(lambda: status_of(daemon)["devices"][0]["spares"] == 2, "two users' spares")
    users(daemon, "many").make(1, 228)
    (device,) = status_of(daemon)["devices"]
    assert (device["spares"], device["sleeping"], device["sessions"]) == (0, 4, 1)
    for k, user in enumerate(idle):
        user.check(1, k)


@pytest.mark.sanitize
def test_a_users_own_idle_session_makes_way_within_their_limit(start_daemon, users):
    daemon = start_daemon("device_memory_per_user=100M", "yield_seconds=0.2")
    notebook, script = users(daemon), users(daemon)
    notebook.make(1, 60, 1)
    wait_until(lambda: notebook.status()["idle_ms"] > 1000, "it to be idle")
    script.make(1, 60, 2)
    assert placed(notebook) == [0, 60, 0]
    notebook.check(1, 1)
    assert placed(script) == [0, 60, 0]
    script.check(1, 2)
