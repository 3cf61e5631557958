"""The Python package, from its wheel for Windows."""

import contextlib
import re
import signal
import subprocess

import pytest
from harness import ROOT, wait_until
from remote.links import Scissors
from wine import BUILD, GUEST, on_drive

pytestmark = pytest.mark.windows
# It expects creating an array to wait for the daemon's verdict, as only a local session does.
LOCAL_ONLY = "test_device_memory_is_freed_with_its_object"
INTERRUPTED = """
import clserve, sys
try:
    if sys.argv[1] == "connect":
        clserve.connect()
    gpu = clserve.connect()
    source = "kernel void spin(global volatile int *a, long n) { while (n-- && !a[0]); }"
    gpu.build(source).spin(gpu.zeros(1, "i4"), 10**11)
    gpu.finish()
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.parametrize("topic", ["arrays", "kernels"])
def test_linuxs_tests_pass_through_cuts(wine, start_daemon, topic, tmp_path):
    """The link is cut between some tests, and in the middle of large transfers."""
    daemon = start_daemon()
    path = ROOT / f"tests/python/test_python_{topic}.py"
    words = ["-B", "-m", "pytest", "-qs", "--noconftest", "-p", "harness", "-p", "no:cacheprovider"]
    words += ["-c", on_drive(GUEST / "pytest.ini"), on_drive(path), "-k", f"not {LOCAL_ONLY}"]
    report = ""
    with Scissors(daemon, "tls", largest=1 << 24, least=1 << 22) as scissors:
        client = wine.enter(scissors.client)
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with client.start(*wine.python, *words, cwd=tmp_path, **pipes) as tests:
            for line in tests.stdout:
                report += line
                if line.endswith("cut the link\n"):
                    with contextlib.suppress(OSError):  # a connection has just closed
                        scissors.cut()
                    print(file=tests.stdin, flush=True)
    assert tests.returncode == 0 and "skipped" not in report, report
    assert int(re.search(r"(\d+) passed", report)[1]) >= path.read_text().count("\ndef test_")
    assert daemon.log().count(": resumed") >= 2


@pytest.mark.parametrize("wait", ["connect", "kernel"])
def test_ctrl_c_ends_a_wait(wine, start_daemon, cast, wait):
    daemon = start_daemon("sessions_per_device=1")
    if wait == "connect":
        cast.start(daemon.client(), "hold", 1)

    def is_waiting():
        status = cast.status(daemon.client())
        return status["devices"][0]["waiting"] or any(s["kernel"] for s in status["sessions"])

    # The environment's own python.exe is only a launcher, whose child would not get the signal.
    python = ("wine", BUILD / "target-python/python.exe", "-c", INTERRUPTED, wait)
    client = wine.enter(daemon.client("tls"))
    client.env["PYTHONPATH"] += ";C:\\env 環境\\Lib\\site-packages"
    program = client.start(*python)
    cast.started.append(program)
    wait_until(is_waiting, "its wait")
    program.send_signal(signal.SIGINT)
    assert program.communicate(timeout=60)[0] == "interrupted\n"
