"""run --detach, jobs, wait, fetch and cancel."""

import json
import re
import time

import numpy as np
import pytest
from harness import BUILD, TRANSPORTS, wait_until

pytestmark = pytest.mark.sanitize
# Jobs never use the ring.
STREAMS = [name for name in TRANSPORTS if name != "ring"]


@pytest.mark.parametrize("over", STREAMS)
def test_a_job_gives_what_a_run_gives(daemon, owner_of, tmp_path, over):
    owner = owner_of(daemon, over)
    np.save(tmp_path / "in.npy", np.asfortranarray(np.arange(6, dtype="f4").reshape(2, 3)))
    words = ["pair", "a=in.npy", "b=zeros:6", "--out", "a", "--out", "b", "--out", "a=a.npy"]
    direct = owner.run(*words).stdout
    job = owner.submit(*words)
    assert re.fullmatch("[0-9a-z]+", job)
    (tmp_path / "in.npy").unlink()
    assert owner.clserve("wait", job).stdout == ""
    assert owner.clserve("fetch", job, "-C", "new/folder").stdout == direct
    assert (tmp_path / "new/folder/a.npy").read_bytes() == (tmp_path / "a.npy").read_bytes()
    about = owner.jobs()[job]
    assert (about["name"], about["state"], about["attempts"]) == ("kernels.cl pair", "done", 1)
    assert about["submitted"] <= about["started"] <= about["ended"] < about["expires"]
    assert re.search(f"(?m)^{job} +done .* kernels.cl pair$", owner.clserve("jobs").stdout)


def test_the_library(daemon):
    assert "[  PASSED  ]" in daemon.client().run(BUILD / "bin/test-jobs").stderr


def test_an_array_that_its_format_cannot_hold_is_not_lost(owner, tmp_path):
    job = owner.submit("pair", "a=[[[[1.5]]]]", "b=[7]", "--out", "a=a.png", "--out", "b")
    owner.clserve("wait", job)
    fetched = owner.clserve("fetch", "--remove", job, expect=1)
    assert "a.png.npy" in fetched.stderr and fetched.stdout == "[0]\n"
    assert np.load(tmp_path / "a.png.npy").tolist() == [[[[3]]]]
    assert job in owner.jobs()


def test_mistakes_show_at_once_and_leave_nothing(start_owner, tmp_path):
    owner = start_owner()
    (tmp_path / "bad.cl").write_text("kernel void f(global int *a) {\n  a[0] = ;\n}\n")
    np.save(tmp_path / "wide.npy", np.zeros(2))
    failed = owner.clserve("run", "bad.cl", "f", "a=[1]", "--detach", expect=1)
    assert "bad.cl:2" in failed.stderr and not failed.stdout
    for words, status, text in [
        (["stamp", "a=[1]"], 2, 'no value for "k"'),
        (["stamp", "a=wide.npy", "k=1"], 1, "float64"),
        (["stamp", "a=[1]", "k=1", "--profile"], 2, "--detach"),
        (["stamp", "a=[1]", "k=1", "--session", "s", "--keep", "a"], 2, "--detach"),
        (["pair", "a=[1]", "b=[1]", "--out", "a=x/o.npy", "--out", "b=y/o.npy"], 1, "clash"),
    ]:
        assert text in owner.run(*words, "--detach", expect=status).stderr
    wait_until(lambda: not owner.spool(), "an empty spool")
    assert owner.jobs() == {}


@pytest.mark.parametrize("command", ["wait", "fetch", "cancel"])
def test_a_wrong_id(owner, command):
    for job in ("nosuchjob", "../tokens", "", "x" * 500):
        assert "no job" in owner.clserve(command, job, expect=1).stderr
    assert "one job's id" in owner.clserve(command, expect=2).stderr


def test_a_crash_is_the_result_and_is_not_run_again(owner, tmp_path):
    job = owner.submit("stray", "a=[0]", f"index={2**44}", "--out", "a=a.npy")
    assert f"job {job} failed" in owner.clserve("wait", job, expect=1).stderr
    assert f"job {job} failed" in owner.clserve("fetch", job, expect=1).stderr
    about = owner.jobs()[job]
    assert (about["state"], about["code"], about["attempts"]) == ("failed", "crashed", 1)
    assert "out of bounds" in about["error"]
    assert not (tmp_path / "a.npy").exists()


def test_timeout_stops_the_kernel_and_the_next_job_runs(owner):
    job, after = owner.endless("--timeout", "0.3"), owner.stamp(4)
    assert "kernel spin timed out after 0.3 s" in owner.clserve("wait", job, expect=1).stderr
    assert owner.has_stamp(after, 4)


def test_the_longest_kernel_time_holds_for_jobs(start_owner):
    owner = start_owner("kernel_seconds=0.3")
    assert "kernel_seconds" in owner.clserve("wait", owner.endless(), expect=1).stderr


def test_jobs_queue_behind_a_busy_one_and_can_be_cancelled(start_owner):
    owner = start_owner()
    busy = owner.endless()
    owner.await_running(busy)
    dropped, last = owner.stamp(1), owner.stamp(2)
    assert owner.states() == ["running", "queued", "queued"]
    status = json.loads(owner.clserve("status", "--json").stdout)
    assert sum(user["jobs"] for user in status["users"]) == 3
    assert "still running" in owner.clserve("wait", busy, "--timeout", "0.05", expect=1).stderr
    assert "still queued" in owner.clserve("fetch", last, expect=1).stderr

    waiter = owner.start("wait", busy)
    for job in (dropped, busy, busy):
        owner.clserve("cancel", job)
    assert "was cancelled" in waiter.communicate(timeout=60)[1]
    assert waiter.returncode == 1
    assert owner.has_stamp(last, 2)
    assert "too late" in owner.clserve("cancel", last, expect=1).stderr
    owner.restart()
    assert owner.states() == ["cancelled", "cancelled", "done"]
    assert owner.jobs()[dropped]["attempts"] == 0


def test_a_job_keeps_its_priority(start_owner):
    owner = start_owner()
    job = owner.endless(env={"CLSERVE_PRIORITY": "low"})
    owner.await_running(job)
    sessions = json.loads(owner.clserve("status", "--json").stdout)["sessions"]
    assert sessions and all(session["low_priority"] for session in sessions)


def test_job_commands_answer_when_no_session_is_free(start_owner):
    owner = start_owner("sessions_per_device=1")
    done = owner.stamp(1)
    busy = owner.endless()
    owner.await_running(busy)
    assert (
        "position 1"
        in owner.run("stamp", "a=[0]", "k=1", "--detach", "--wait", "0.3", expect=1).stderr
    )
    assert owner.has_stamp(done, 1)
    assert owner.states() == ["done", "running"]
    owner.clserve("cancel", busy)
    assert owner.has_stamp(owner.stamp(2), 2)


def test_running_jobs_is_counted_for_each_user(start_owner, owner_of):
    owner = start_owner("running_jobs=2")
    other = owner_of(owner.daemon, "tcp", "other")
    first, second, _ = owner.endless(), owner.endless(), owner.stamp(1)
    assert other.has_stamp(other.stamp(7), 7)
    owner.await_running(first)
    owner.await_running(second)
    assert owner.states() == ["running", "running", "queued"]


def test_jobs_are_private_to_their_owner_over_any_transport(start_owner, owner_of):
    local = start_owner()
    alice, bob = (owner_of(local.daemon, "tcp", name) for name in ("alice", "bob"))
    job, own = alice.stamp(5), local.stamp(6)
    alice.clserve("wait", job)
    assert (list(alice.jobs()), list(bob.jobs()), list(local.jobs())) == ([job], [], [own])
    for words in (["wait"], ["fetch"], ["cancel"], ["cancel", "--remove"]):
        for stranger in (bob,) if words[0] == "cancel" else (bob, local):  # local administers
            assert "has no job" in stranger.clserve(*words, job, expect=1).stderr
    assert alice.has_stamp(job, 5)
    account = re.search(f"job {own}: submitted by (\\S+)", local.daemon.log())[1]
    assert owner_of(local.daemon, "tcp", account).has_stamp(own, 6)
    for path in [local.daemon.state / "jobs", *(local.daemon.state / "jobs" / job).iterdir()]:
        assert not path.stat().st_mode & 0o077


def test_names_stay_text(owner, tmp_path):
    name = 'a\x1b[2J"\n$(b).cl'
    (tmp_path / name).write_text("kernel void f(global int *a) { a[0] = 1; }")
    job = owner.clserve("run", name, "f", "a=[0]", "--detach").stdout.strip()
    assert owner.jobs()[job]["name"] == f"{name} f"
    assert 'a?[2J"?$(b).cl f' in owner.clserve("jobs").stdout
    assert "\x1b" not in owner.daemon.log()


def test_removal(start_owner):
    owner = start_owner()
    fetched, busy = owner.stamp(1), owner.endless()
    owner.await_running(busy)
    owner.clserve("cancel", "--remove", busy)
    with open("/dev/full", "w") as full:
        refused = owner.client().start(
            BUILD / "bin/clserve", "fetch", "--remove", fetched, stdout=full
        )
        assert "stdout" in refused.communicate(timeout=60)[1]
    assert owner.spool() == [fetched]
    assert owner.clserve("fetch", "--remove", fetched).stdout == "stamp 1\n[1, 4]\n"
    assert (owner.jobs(), owner.spool()) == ({}, [])


def test_results_expire_but_unfinished_jobs_do_not(start_owner):
    owner = start_owner("job_expiry_seconds=0.2")
    ended, busy = owner.stamp(1), owner.endless()
    wait_until(lambda: owner.spool() == [busy], "the ended job's expiry")
    assert "kept for 0.2 s" in owner.clserve("fetch", ended, expect=1).stderr
    time.sleep(0.3)
    assert list(owner.jobs()) == [busy]
