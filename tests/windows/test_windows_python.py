"""The Python package, from its wheel for Windows."""

import json
import re
import signal

import pytest
from harness import ROOT, wait_until
from remote.links import Scissors
from wine import BUILD, GUEST, on_drive

pytestmark = pytest.mark.windows
SMALL = ("device_memory_per_user=96M", "spares=0")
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
def test_linuxs_tests_pass_through_random_cuts(wine, start_daemon, topic, tmp_path):
    daemon, small = start_daemon(), start_daemon(*SMALL).client("tls").env
    path = ROOT / f"tests/python/test_python_{topic}.py"
    words = ("-m", "pytest", "-q", "--noconftest", "-c", "NUL", "-p", "harness", "-B")
    words = ("-B", *words[:-1], "-p", "no:cacheprovider", "--rootdir", on_drive(path.parent))
    env = {
        "PYTHONPATH": on_drive(GUEST),
        "DAEMONS": json.dumps({" ".join(SMALL): small["CLSERVE_URL"]}),
        "CLSERVE_TOKENS": f"{small['CLSERVE_URL']}={small['CLSERVE_TOKEN']}",
    }
    largest = 1 << (24 if topic == "arrays" else 14)
    with Scissors(daemon, "tls", largest=largest, least=1 << 13) as scissors:
        client = wine.enter(scissors.client)
        report = client.run(
            *wine.python, *words, on_drive(path), env=env, cwd=tmp_path, timeout=500
        )
    passed = int(re.search(r"^(\d+) passed", report.stdout, re.MULTILINE)[1])
    assert passed >= path.read_text().count("\ndef test_") and "skipped" not in report.stdout
    assert ": resumed" in daemon.log()


@pytest.mark.parametrize("wait", ["connect", "kernel"])
def test_ctrl_c_ends_a_wait(wine, start_daemon, cast, wait):
    daemon = start_daemon("sessions_per_device=1")
    if wait == "connect":
        cast.start(daemon.client(), "hold", 1)

    def is_waiting():
        status = cast.status(daemon.client())
        return "waits" in daemon.log() or any(s["kernel"] for s in status["sessions"])

    # The environment's own python.exe is only a launcher, whose child would not get the signal.
    python = ("wine", BUILD / "target-python/python.exe", "-c", INTERRUPTED, wait)
    client = wine.enter(daemon.client("tls"))
    client.env["PYTHONPATH"] = "C:\\env 環境\\Lib\\site-packages"
    with client.start(*python) as program:
        wait_until(is_waiting, "its wait")
        program.send_signal(signal.SIGINT)
        assert program.communicate(timeout=60)[0] == "interrupted\n"
