"""No swap, sleep, restart or cut link changes what an unmodified program computes.

MODEL_SEED chooses another run.
"""

import collections
import contextlib
import itertools
import os
import platform
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import CLSERVE, TRANSPORTS, run, wait_until
from remote.links import REMOTE, Scissors
from ways import INTEL, Ways

MODEL = (sys.executable, Path(__file__).with_name("model.py"))
SEED = int(os.environ.get("MODEL_SEED", 1))
DROWSY = "sleep_seconds = 0.01"
# What the daemon does by itself between two of the model's pauses.
CLIMATES = (
    (),
    ("swap_always = yes",),
    ("swap_always = yes", "swap_host_bytes = 1"),
    (DROWSY,),
    (DROWSY, "swap_host_bytes = 1"),
)


class Disturber:
    """Does things to the daemon of one running program, and counts what came of them."""

    def __init__(self, daemon, config, cast, scissors):
        self.daemon, self.config, self.cast, self.scissors = daemon, config, cast, scissors
        self.seen = collections.Counter()
        self.actions = [self.sleep, self.restart, *([self.cut] if scissors else [])]

    def configure(self, *lines):
        self.config.write_text("".join(f"{line}\n" for line in lines))
        self.daemon.reload()

    def look(self):
        """The program's session, unless it is between daemons or has ended."""
        sessions = self.cast.status(self.daemon.client())["sessions"]
        for session in sessions:
            for key in ("swapped_to_host", "swapped_to_disk", "swap_bytes_read", "sleeps"):
                self.seen[key] = max(self.seen[key], session[key])
        return sessions[0] if sessions else None

    def sleep(self):
        def has_slept_or_says_why_not():
            session = self.look()
            return not session or session["state"] == "asleep" or session["note"]

        sleeps = self.daemon.log().count(": asleep")
        self.configure(DROWSY)
        wait_until(
            lambda: self.daemon.log().count(": asleep") > sleeps or has_slept_or_says_why_not(),
            "the session's sleep",
        )

    def restart(self):
        if self.scissors:
            self.scissors.is_down = True
        self.daemon.restart()
        if self.scissors:
            self.scissors.is_down = False

    def cut(self):
        self.scissors.cut()


def disturb(program, disturber, chance):
    """Each situation meets each action once, while the program waits or just after it goes on."""
    plans = collections.defaultdict(
        lambda: chance.sample(disturber.actions, len(disturber.actions))
    )
    climates = itertools.cycle(chance.sample(CLIMATES, len(CLIMATES)))
    for line in program.stdout:
        if line == "agreed\n":
            return
        action, is_meanwhile = plans[line].pop(), chance.random() < 0.3
        print(time.strftime("%X"), line.strip(), action.__name__, "meanwhile" * is_meanwhile)
        disturber.look()
        if not is_meanwhile:
            action()
        disturber.configure(*next(climates))
        print(file=program.stdin, flush=True)
        if is_meanwhile:
            time.sleep(chance.uniform(0, 0.02))
            action()
    pytest.fail(f"the model has ended early: {program.stderr.read()}\n{disturber.daemon.log()}")


def test_the_model_holds_through_every_disturbance(start_daemon, cast, transport, tmp_path):
    config = tmp_path / "clserved.conf"
    config.touch()
    daemon = start_daemon(config=config)
    seed = SEED * 100 + TRANSPORTS.index(transport)
    with contextlib.ExitStack() as stack:
        scissors = None
        if transport in REMOTE:
            scissors = stack.enter_context(Scissors(daemon, transport, least=100_000))
        client = scissors.client if scissors else daemon.client(transport)
        disturber = Disturber(daemon, config, cast, scissors)
        laps = len(disturber.actions)
        program = client.start(CLSERVE, "exec", "--", *MODEL, seed, laps, stdin=subprocess.PIPE)
        cast.started.append(program)
        disturb(program, disturber, random.Random(seed))
        cast.finish(program)
    log = daemon.earlier_logs + daemon.log()
    counts = {word: log.count(f": {word}") for word in ("asleep", "awake", "saved", "resumed")}
    print(counts, disturber.seen)
    assert len(+disturber.seen) == 4
    assert min(counts["asleep"], counts["awake"], counts["saved"]) >= 4
    assert not scissors or scissors.cuts >= 4


@pytest.mark.skipif(platform.machine() != "x86_64", reason="Intel's driver is only for x86-64")
def test_the_model_agrees_with_a_driver_itself():
    """PoCL 3.1 will not do, since it misreads some images over buffers."""
    driver = Ways.only(INTEL / "lib/libintelocl.so")
    assert run(*MODEL, SEED, 2, env=driver, stdin=subprocess.DEVNULL).stdout.endswith("agreed\n")
