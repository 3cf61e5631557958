"""Passing trouble delays a job and never destroys it, and a result is whole or an error."""

import json
import shutil
import signal
import time

import pytest
from harness import CLSERVED, run, wait_until

pytestmark = pytest.mark.sanitize


def stop(daemon):
    daemon.process.send_signal(signal.SIGTERM)
    assert daemon.process.wait(60) == 0


def test_orderly_restarts_cost_no_attempt_and_a_wait_outlasts_them(start_owner):
    owner = start_owner("drain_seconds=0.1")
    job = owner.endless()
    owner.await_running(job)
    with owner.start("wait", job) as waiter:
        time.sleep(0.5)  # nothing shows that it has connected
        for _ in range(3):
            stop(owner.daemon)
            owner.restart()
            owner.await_running(job)
        assert waiter.poll() is None
        owner.clserve("cancel", job)
        assert "cancelled" in waiter.communicate(timeout=60)[1]


def test_a_job_waits_for_memory_that_its_owner_holds(start_owner):
    owner = start_owner("device_memory_per_user=8M")
    owner.run("stamp", "a=zeros:1500000", "k=0", "--global=1", "--session=big", "--keep=a")
    job = owner.submit("stamp", "a=zeros:1500000", "k=5", "--global=1", "--out=a=a.npy")
    wait_until(lambda: "other sessions hold" in (owner.jobs()[job]["waiting"] or ""), "the reason")
    owner.clserve("end", "big")
    owner.clserve("wait", job)


def test_a_job_that_can_never_fit_fails(start_owner):
    owner = start_owner("device_memory_per_user=1M")
    done = owner.run("stamp", "a=zeros:1500000", "k=5", "--detach", expect=None)
    if not done.returncode:
        done = owner.clserve("wait", done.stdout.strip(), expect=1)
    assert "one user may have" in done.stderr


def test_one_users_results_leave_room_for_the_others(small_disk, start_owner, owner_of, tmp_path):
    (tmp_path / "state").symlink_to(small_disk)
    owner = start_owner(folder=tmp_path)
    words = (shutil.disk_usage(small_disk).free - (600 << 10)) // 4
    big = owner.run(
        "stamp", f"a=zeros:{words}", "k=1", "--global=1", "--out=a=a.npy", "--detach", expect=None
    )
    if not big.returncode:
        wait_until(lambda: owner.jobs()[big.stdout.strip()]["waiting"], "the reason for its wait")
    assert shutil.disk_usage(small_disk).free > 1 << 20
    other = owner_of(owner.daemon, "tcp")
    assert other.has_stamp(other.stamp(4), 4)


def test_a_reload_starts_the_jobs_that_were_held(start_owner, tmp_path):
    config = tmp_path / "clserved.conf"
    config.write_text("running_jobs = 0\n")
    owner = start_owner(config=config)
    job = owner.stamp(4)
    assert owner.states() == ["queued"]
    config.write_text("running_jobs = 1\n")
    owner.daemon.reload()
    assert owner.has_stamp(job, 4)


@pytest.mark.parametrize("name", ["results", "printed"])
def test_a_changed_byte_is_an_error_and_never_a_result(start_owner, name):
    owner = start_owner()
    job = owner.stamp(4)
    assert owner.has_stamp(job, 4)
    path = owner.daemon.state / "jobs" / job / name
    path.write_bytes(b"\x55" + path.read_bytes()[1:])
    done = owner.clserve("fetch", job, expect=1)
    assert "damaged" in done.stderr
    assert "[" not in done.stdout


@pytest.mark.parametrize("name", ["a.csv", "a.npy", "a.npz"])
def test_fetch_replaces_only_what_it_is_told_to(owner, name):
    first, second = (owner.submit("stamp", "a=[0,1]", f"k={k}", f"--out=a={name}") for k in (4, 5))
    for job in (first, second):
        owner.clserve("wait", job)
    owner.clserve("fetch", first)
    owner.clserve("fetch", first)
    assert "--overwrite" in owner.clserve("fetch", second, "--remove", expect=1).stderr
    assert owner.clserve("op", "min", name).stdout == "4\n"
    owner.clserve("fetch", second, "--overwrite")
    assert owner.clserve("op", "min", name).stdout == "5\n"


def test_an_administrator_removes_anyones_job_and_reads_no_result(start_daemon, owner_of):
    daemon = start_daemon()
    user, other, admin = owner_of(daemon, "tcp"), owner_of(daemon, "tcp", "other"), owner_of(daemon)
    job = user.stamp(4)
    assert user.has_stamp(job, 4)
    (listed,) = json.loads(admin.clserve("jobs", "--all", "--json").stdout)
    assert (listed["id"], listed["user"]) == (job, "tester")
    assert not admin.clserve("fetch", job, expect=1).stdout
    assert job not in other.clserve("jobs", "--all", expect=None).stdout
    other.clserve("cancel", job, "--remove", expect=1)
    admin.clserve("cancel", job, "--remove")
    assert not user.jobs()


def token(daemon, *words, **options):
    return run(CLSERVED, "token", *words, "--state-dir", daemon.state, **options)


def test_revoking_stops_jobs_and_a_new_token_opens_them_only_for_the_same_user(
    start_daemon, owner_of
):
    daemon = start_daemon()
    owner, admin = owner_of(daemon, "tcp"), owner_of(daemon)
    job = owner.endless()
    owner.await_running(job)
    token(daemon, "revoke", "tester")

    def state():
        return json.loads(admin.clserve("jobs", "--all", "--json").stdout)[0]["state"]

    wait_until(lambda: state() == "queued", "the job's stop")
    del daemon.tokens["tester"]
    assert list(owner.jobs()) == [job]
    token(daemon, "revoke", "tester")
    daemon.tokens["tester"] = token(daemon, "add", "tester").stdout.strip()
    assert not owner.jobs()
    owner.clserve("fetch", job, expect=1)


def test_a_token_is_not_the_account_of_its_name_unless_it_is_said_to_be(start_owner, owner_of):
    account = start_owner()
    job = account.stamp(4)
    name = account.jobs()[job]["user"]
    assert "--same-user" in token(account.daemon, "add", name, expect=1).stderr
    assert owner_of(account.daemon, "tcp", name).has_stamp(job, 4)


def test_a_private_daemon_deletes_no_job(start_owner):
    owner = start_owner()
    job = owner.stamp(4)
    assert owner.has_stamp(job, 4)
    stop(owner.daemon)
    brief = ("--set", "job_expiry_seconds=0.01", "--state-dir", owner.daemon.state)
    run(CLSERVED, "--config", "/dev/null", *brief, "--", "sleep", "1.5")
    owner.restart()
    assert owner.has_stamp(job, 4)
