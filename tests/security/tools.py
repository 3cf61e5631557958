"""What the security tests share."""

import os
import shutil

import pytest
from harness import CLSERVE, ROOT

SCALE = ROOT / "client/examples/kernels/scale.cl"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, for accounts and namespaces")
needs_checker = pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs Oclgrind")


def needs(program):
    found = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")
    return pytest.mark.skipif(not found, reason=f"needs {program}")


def as_account(number, *groups):
    """A command prefix."""
    extra = f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups"
    return ["setpriv", f"--reuid={number}", f"--regid={number}", extra]


def doubles(client, *options, program=(CLSERVE,), **keywords):
    """Whether a kernel runs and gives the right result."""
    words = ["run", SCALE, "scale", "a=[1,2,3]", "k=2", "--out", "a", *options]
    return client.run(*program, *words, **keywords).stdout == "[2, 4, 6]\n"


def refusal(client, program=(CLSERVE,), **env):
    """The message of a connection that must fail."""
    return client.run(*program, "devices", env=env, expect=1).stderr
