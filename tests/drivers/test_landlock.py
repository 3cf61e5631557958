"""Other kernels' Landlock: workers get all of it, and its absence is explained."""

import errno
import os
import re
import sys

import pytest
from drivers.support import MODULES, place, preload
from harness import CLSERVED, ROOT
from security.test_sandbox import attempt, opening
from security.tools import refusal


def posing(start_cold, abi, **options):
    env = {"LD_PRELOAD": str(MODULES / "libposing_kernel.so"), "LANDLOCK_ABI": str(abi)}
    settings = ["driver=libpocl.so.2", "driver_env=LANDLOCK_ABI", *preload("posing_kernel")]
    return start_cold(*settings, env=env, **options)


@pytest.mark.parametrize(
    ("abi", "rights"), [(1, "1fff 0 0"), (6, "7fff 3 1")], ids=["5.15", "rhel9"]
)
def test_other_users_are_served_and_confined(start_cold, folder, abi, rights):
    """The kernel is built cold, which has PoCL move files between folders."""
    daemon, outside = posing(start_cold, abi), place("text", folder / "outside", 0o666)
    allowed, *refused = attempt(
        daemon,
        opening("mine", os.O_WRONLY | os.O_CREAT),
        opening(outside),
        opening(outside, os.O_RDONLY | os.O_TRUNC),
        ("truncate", outside, 0),
        ("kill", daemon.process.pid, 0),
    )
    assert allowed > 0 > max(refused) and outside.read_text() == "text"
    assert re.findall(r"worker \d+: ruleset (.*)", daemon.log())[-1] == rights


FILTERED = [sys.executable, ROOT / "tests/security/lacking.py", "landlock_create_ruleset"]


@pytest.mark.parametrize(
    ("problem", "prefix", "cause", "fix"),
    [
        (errno.EOPNOTSUPP, [], "turned off", "lsm="),
        (errno.EPERM, [], "blocked", "allow the three landlock_"),
        (errno.ENOSYS, FILTERED, "blocked", "allow the three landlock_"),
        (errno.ENOSYS, ["setarch", "--uname-2.6"], "too old", "Linux 5.13"),
    ],
)
def test_its_absence_is_explained(start_cold, problem, prefix, cause, fix):
    daemon = posing(start_cold, -problem, command=[*prefix, CLSERVED])
    for said in (refusal(daemon.client("tcp")), daemon.log()):
        assert cause in said and fix in said
