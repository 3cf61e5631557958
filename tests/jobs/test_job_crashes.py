"""Jobs while the daemon, their helpers and their clients are killed."""

import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from harness import is_running, wait_until
from system.wire import Wire

WORDS = 1 << 20


def helpers(daemon, task):
    found = []
    for pid in daemon.children():
        try:
            if Path(f"/proc/{pid}/cmdline").read_text() == f"clserve-job\0{task}\0":
                found.append(pid)
        except OSError:
            continue
    return found


def kill_daemon(owner):
    children = owner.daemon.children()
    owner.daemon.kill()
    wait_until(lambda: not any(map(is_running, children)), "the end of the daemon's children")
    owner.daemon.start()


def kill_helper(owner):
    for pid in helpers(owner.daemon, "play"):
        os.kill(pid, signal.SIGKILL)


@pytest.mark.sanitize
@pytest.mark.parametrize("interrupt", [kill_daemon, kill_helper])
def test_an_interrupted_job_is_run_again_only_once(start_owner, interrupt):
    owner = start_owner("drain_seconds=0")
    job, waiting = owner.endless(), owner.stamp(9)
    for attempt in (1, 2):
        owner.await_running(job, attempt)
        interrupt(owner)
    assert "interrupted both times" in owner.clserve("wait", job, expect=1).stderr
    assert owner.has_stamp(waiting, 9)
    assert [about["attempts"] for about in owner.jobs().values()] == [2, 1]


def test_a_helper_is_confined(start_owner):
    owner = start_owner()
    owner.await_running(owner.endless())
    (pid,) = helpers(owner.daemon, "play")
    status = Path(f"/proc/{pid}/status").read_text()
    assert "Seccomp:\t2" in status and "NoNewPrivs:\t1" in status
    assert "CapEff:\t0000000000000000" in status


def slow_job(owner, disturb):
    """A job that was running when `disturb` was called, however fast this machine is."""
    for turns in (2**n for n in range(24, 36, 2)):
        job = owner.submit("spin", "a=[1,0]", f"turns={turns}", "--global", "1", "--out", "a")
        owner.await_running(job)
        if disturb(job):
            return job
    pytest.fail("every job had ended too soon")


@pytest.mark.sanitize
def test_a_job_that_is_run_again_starts_afresh_and_says_so(start_owner):
    owner = start_owner()

    def disturb(job):
        owner.restart()
        owner.clserve("wait", job)
        return owner.jobs()[job]["attempts"] == 2

    job = slow_job(owner, disturb)
    fetched = owner.clserve("fetch", job)
    assert fetched.stdout.endswith(", 1]\n")
    assert "interrupted once" in fetched.stderr
    assert "interrupted once" in owner.clserve("wait", job).stderr
    assert "interrupted" in owner.clserve("jobs").stdout


@pytest.mark.sanitize
def test_a_stopping_daemon_lets_a_running_job_end(start_owner):
    owner = start_owner("drain_seconds=600")

    def disturb(job):
        waiter = Wire(owner.daemon).greet(control=True)
        waiter.send("job", tag=1, id=job, wait=True)
        waiter.send("jobs", tag=2)
        first = waiter.receive()
        owner.daemon.process.terminate()
        assert owner.daemon.process.wait(600) == 0
        assert (first if first["tag"] == 1 else waiter.receive())["job"]["state"] == "done"
        log = owner.daemon.log()
        owner.daemon.start()
        return f"job {job}: done" not in log[: log.index("stopping")]

    job = slow_job(owner, disturb)
    assert (owner.jobs()[job]["state"], owner.jobs()[job]["attempts"]) == ("done", 1)


@pytest.mark.sanitize
def test_wait_says_when_the_daemon_has_gone(start_owner):
    owner = start_owner("running_jobs=0")
    job = owner.stamp(1)
    waiter = owner.start("wait", job, "--timeout=3")
    time.sleep(0.5)
    owner.daemon.kill()
    assert "daemon" in waiter.communicate(timeout=60)[1]
    assert waiter.returncode == 1


class Storm:
    """Submits and fetches without pause, and remembers what the daemon has promised."""

    def __init__(self, owner):
        self.owner = owner
        self.keys = iter(range(1, 1 << 30))
        self.acknowledged, self.fetched = {}, set()
        self.calm = threading.Event()
        np.save(owner.folder / "in.npy", np.arange(WORDS, dtype="u4"))

    def submit(self):
        while not self.calm.is_set():
            key = next(self.keys)
            words = ["stamp", "a=in.npy", f"k={key}", "--out", "a=out.npy", "--detach"]
            done = self.owner.run(*words, expect=None)
            assert done.returncode in (0, 1), done.stderr
            if done.returncode == 0:
                self.acknowledged[done.stdout.strip()] = key
            else:
                time.sleep(0.02)

    def fetch(self, job):
        """Whatever is served must be whole, also from a job that was never acknowledged."""
        result = self.owner.folder / "out.npy"
        done = self.owner.clserve("fetch", job, expect=None)
        assert done.returncode in (0, 1), done.stderr
        assert result.exists() == (done.returncode == 0), done.stderr
        assert "damaged" not in done.stderr and "has no job" not in done.stderr, done.stderr
        if done.returncode == 0:
            key = self.acknowledged.get(job) or int(done.stdout.split()[1])
            assert done.stdout == f"stamp {key}\n"
            assert np.array_equal(np.load(result), np.arange(WORDS, dtype="u4") * 3 + key)
            result.unlink()
            self.fetched.add(job)
        return done

    def fetch_early(self):
        """Asks for results before, while and after they are written."""
        given_up = set()
        while not self.calm.is_set():
            for job in [
                job for job in list(self.acknowledged) if job not in self.fetched | given_up
            ][:2]:
                if "interrupted both times" in self.fetch(job).stderr:
                    given_up.add(job)
            time.sleep(0.01)


def test_100_kills_lose_no_job_and_serve_no_partial_result(start_owner):
    """Each kill follows a step of some job's life by a random time, so that on any machine the
    kills fall on every step."""
    seed = int(os.environ.get("CLSERVE_TEST_SEED", "5"))
    chance = random.Random(seed)
    owner = start_owner("running_jobs=2", "job_expiry_seconds=1e6")
    warm = owner.stamp(1)
    assert owner.has_stamp(warm, 1)
    owner.clserve("cancel", "--remove", warm)
    storm, partial = Storm(owner), 0
    with ThreadPoolExecutor() as pool:
        tasks = [pool.submit(task) for task in (storm.submit, storm.submit, storm.fetch_early)]
        try:
            for _ in range(100):
                step = chance.choice([": ready", ", worker", "submitted by", "running,", ": done"])
                wait_until(
                    lambda step=step: step in owner.daemon.log(), f"{step}, with seed {seed}"
                )
                time.sleep(chance.random() ** 2 * 0.1)
                promised = set(storm.acknowledged)
                owner.daemon.kill()
                partial += any(name.endswith(".part") for name in owner.spool())
                owner.restart()
                assert promised <= set(owner.jobs()), f"seed {seed}"
        finally:
            storm.calm.set()
        for task in tasks:
            task.result()

    wait_until(lambda: set(owner.states()) <= {"done", "failed"}, "the last job's end", 300)
    jobs = owner.jobs()
    assert set(storm.acknowledged) <= set(jobs)
    for job, about in jobs.items():
        assert about["attempts"] <= 2
        if about["state"] == "failed":
            assert about["attempts"] == 2 and "interrupted both times" in about["error"]
        assert storm.fetch(job).returncode == (about["state"] == "failed")
    wait_until(lambda: owner.spool() == sorted(jobs), "the removal of half-stored jobs")
    again = sum(about["attempts"] == 2 for about in jobs.values())
    print(
        f"seed {seed}: {len(storm.acknowledged)} acknowledged, {len(jobs)} stored, "
        f"{len(storm.fetched)} done, {again} run again, {partial} kills during a submission"
    )
    assert len(storm.fetched) >= 10 and again and partial, "the kills missed what they are for"
    for job in jobs:
        owner.clserve("cancel", "--remove", job)
