"""No swap, sleep, restart or cut link changes what an unmodified program computes.

MODEL_SEED chooses another run.
"""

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
SIGNS = {"swapped_to_host", "swapped_to_disk", "swap_bytes_read"}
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
    """Does things to the daemon of one running program."""

    def __init__(self, daemon, config, cast, scissors):
        self.daemon, self.config, self.cast, self.scissors = daemon, config, cast, scissors
        self.actions = [self.sleep, self.restart, *([self.cut] if scissors else [])]
        self.climate, self.seen = (), set()

    def configure(self, *lines):
        self.climate = lines
        self.config.write_text("".join(f"{line}\n" for line in lines))
        self.daemon.reload()

    def look(self):
        """Notes the signs of swapping. Returns the program's session, unless that has ended."""
        sessions = self.cast.status(self.daemon.client())["sessions"]
        self.seen.update(key for session in sessions for key in SIGNS if session[key])
        return sessions[0] if sessions else None

    def sleep(self):
        before = self.daemon.log().count(": asleep")

        def has_slept():
            session = self.look()
            has_just_slept = self.daemon.log().count(": asleep") > before
            return has_just_slept or not session or session["state"] == "asleep"

        self.configure(*{*self.climate, DROWSY})
        wait_until(has_slept, "the session's sleep")

    def restart(self):
        if self.scissors:
            self.scissors.is_down = True
        self.daemon.restart()
        if self.scissors:
            self.scissors.is_down = False

    def cut(self):
        with contextlib.suppress(OSError):  # the scissors may have just closed it themselves
            self.scissors.cut()


def disturb(program, disturber, chance):
    """An action comes at each pause, while the program waits or just after it goes on. Each
    situation meets the next action in each lap."""
    plans, actions = {}, disturber.actions
    climates = itertools.cycle(chance.sample(CLIMATES, len(CLIMATES)))
    for line in program.stdout:
        if line == "agreed\n":
            return
        plan = plans.setdefault(line, itertools.count(len(plans)))
        action, is_meanwhile = actions[next(plan) % len(actions)], chance.random() < 0.3
        print(line.strip(), action.__name__, "meanwhile" * is_meanwhile)
        disturber.look()
        if not is_meanwhile:
            action()
        disturber.configure(*next(climates))
        print(file=program.stdin, flush=True)
        if is_meanwhile:
            time.sleep(chance.uniform(0, 0.02))
            action()
    pytest.fail(f"the model has ended early: {program.stderr.read()}\n{disturber.daemon.log()}")


@pytest.mark.parametrize("laps", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_the_model_holds_through_every_disturbance(start_daemon, cast, transport, laps, tmp_path):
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
        program = client.start(CLSERVE, "exec", "--", *MODEL, seed, laps, stdin=subprocess.PIPE)
        cast.started.append(program)
        disturb(program, disturber, random.Random(seed))
        cast.finish(program)
    log = daemon.earlier_logs + daemon.log()
    counts = {word: log.count(f": {word}") for word in ("asleep", "awake", "saved", "resumed")}
    assert disturber.seen == SIGNS
    assert min(counts.values()) >= laps, counts
    assert not scissors or scissors.cuts >= laps


@pytest.mark.skipif(platform.machine() != "x86_64", reason="Intel's driver is only for x86-64")
def test_the_model_agrees_with_a_driver_itself():
    """PoCL 3.1 will not do, since it misreads some images over buffers."""
    driver = Ways.only(INTEL / "lib/libintelocl.so")
    assert run(*MODEL, SEED, 2, env=driver, stdin=subprocess.DEVNULL).stdout.endswith("agreed\n")
