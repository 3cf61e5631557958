"""Jobs and named sessions on two devices, amid random reloads, restarts, holds, take-overs,
revocations and a filling disk. A model knows what each acknowledged step must have given.

TOGETHER_SEED and TOGETHER_ROUNDS choose other and longer runs.
"""

import contextlib
import json
import os
import random
import re
import signal

import pytest
from harness import CLSERVED, run, wait_until

pytestmark = pytest.mark.sanitize

SEEDS = [int(os.environ.get("TOGETHER_SEED", 1))]
ROUNDS = int(os.environ.get("TOGETHER_ROUNDS", 14))
USERS = ("first", "second")


def stamped(value, k):
    return (value * 3 + k) % 2**32


class Day:
    """`kept` has the values that each user's session on each device may hold; none if it is lost.
    `unsaved` has those whose owner was told that they are not on disk, and `at_risk` those that a
    restart then met. `jobs` has the k of each job that was acknowledged."""

    def __init__(self, daemon, owner_of, config, disk, seed):
        self.daemon, self.config, self.filler = daemon, config, disk / "filler"
        self.random = random.Random(seed)
        self.owners = {user: owner_of(daemon, "tcp", user) for user in USERS}
        self.kept, self.jobs = {}, {}
        self.unsaved, self.at_risk = set(), set()
        self.counts = dict.fromkeys(("steps", "jobs", "losses"), 0)

    def choose(self):
        return self.random.choice(USERS), self.random.randrange(2)

    def in_session(self, place, *words, **options):
        user, device = place
        return self.owners[user].run(
            *words, f"--session=s{device}", f"--device={device}", **options
        )

    def step(self, place=None, *options):
        place, k = place or self.choose(), self.random.randrange(1, 1000)
        done = self.in_session(place, "stamp", "a=@a", f"k={k}", "--out=a", *options, expect=None)
        if done.returncode:
            assert not self.kept.get(place) or place in self.at_risk, done.stderr
            if place in self.kept:
                assert re.search("ended|lost|restart|stopped", done.stderr), done.stderr
                self.counts["losses"] += 1
            done = self.in_session(place, "stamp", "a=[0]", "k=7", "--keep=a")
            value = 7
        else:
            (value,) = json.loads(done.stdout.splitlines()[-1])
            assert value in {stamped(old, k) for old in self.kept[place]}
            self.counts["steps"] += 1
        self.kept[place] = {value}
        self.at_risk.discard(place)
        self.unsaved.discard(place)
        if "not saved" in done.stderr:
            assert self.filler.exists(), done.stderr
            self.unsaved.add(place)

    def submit(self):
        (user, device), k = self.choose(), self.random.randrange(1, 1000)
        words = ("stamp", "a=[0,1]", f"k={k}", "--out=a", f"--device={device}", "--detach")
        done = self.owners[user].run(*words, expect=None)
        if done.returncode:
            assert self.filler.exists() and "disk is full" in done.stderr, done.stderr
        else:
            self.jobs[user, done.stdout.strip()] = k

    def reload(self, running_jobs=None):
        pick = self.random.choice
        self.config.write_text(
            f"running_jobs = {running_jobs or pick([0, 1, 2])}\nspares = {pick([0, 1, 2])}\n"
            f"weight = {pick(USERS)}:{pick([1, 5])}\nkernel_seconds = {pick([0, 600])}\n"
            f"device_memory_per_user = {pick(['64M', '0'])}\n"
        )
        self.daemon.reload()

    def restart(self):
        # A second crash may fail a job, so each is let finish after one.
        crashes = self.random.random() < 0.5 and not self.filler.exists()
        if not crashes:
            self.daemon.process.send_signal(signal.SIGTERM)
            assert self.daemon.process.wait(60) == 0, self.daemon.log()
        self.daemon.check_log()
        self.owners[USERS[0]].restart()
        self.at_risk |= self.unsaved
        if crashes:
            self.collect()

    def hold(self):
        """A step at low priority, beside another user's long kernel on the same device."""
        user, device = self.choose()
        rival = self.owners[USERS[user == USERS[0]]]
        with rival.spinning(f"--device={device}"):
            self.step((user, device), "--low-priority")

    def take_over(self):
        place = self.choose()
        self.step(place)
        user, device = place
        words = (f"--session=s{device}", f"--device={device}")
        with self.owners[user].spinning(*words, turns=2**27) as first:
            self.step(place, "--take-over")
            assert first.wait(60) == 0 or "another client" in first.stderr.read()

    def revoke(self):
        user = self.random.choice(USERS)
        self.free_disk()
        run(CLSERVED, "token", "revoke", user, "--state-dir", self.daemon.state)
        assert "token" in self.owners[user].clserve("jobs", expect=1).stderr
        admin = self.daemon.client("unix")

        def has_left_the_devices():
            sessions = json.loads(admin.clserve("status", "--json").stdout)["sessions"]
            return all(s["state"] == "asleep" for s in sessions if s["user"] == user)

        wait_until(has_left_the_devices, "the revoked user's sessions to sleep")
        del self.daemon.tokens[user]
        self.daemon.token(user)

    def fill_disk(self):
        with self.filler.open("ab", buffering=0) as file, contextlib.suppress(OSError):
            while True:
                file.write(bytes(4096))

    def free_disk(self):
        self.filler.unlink(missing_ok=True)

    def collect(self):
        self.free_disk()
        self.reload(running_jobs=2)
        for (user, job), k in self.jobs.items():
            assert self.owners[user].has_stamp(job, k)
        self.counts["jobs"] = len(self.jobs)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_acknowledged_step_is_applied_once_or_its_owner_is_told(
    seed, small_disk, start_daemon, owner_of, tmp_path
):
    config = tmp_path / "clserved.conf"
    config.write_text("")
    (tmp_path / "state").symlink_to(small_disk)
    daemon = start_daemon(
        "drain_seconds=0.2", folder=tmp_path, config=config, env={"POCL_DEVICES": "pthread basic"}
    )
    day = Day(daemon, owner_of, config, small_disk, seed)
    for user in USERS:
        daemon.token(user)
    troubles = [day.reload, day.restart, day.hold, day.take_over, day.revoke, day.fill_disk]
    troubles += [day.free_disk]
    for _ in range(0, ROUNDS, len(troubles)):
        for trouble in day.random.sample(troubles, len(troubles)):
            for action in day.random.choices([day.step, day.submit], [2, 1], k=4):
                action()
            trouble()
    day.collect()
    for place in list(day.kept):
        day.step(place)
    assert day.counts["steps"] and day.counts["jobs"], day.counts
