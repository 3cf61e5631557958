"""Times a first result over ssh:// from a host with nothing installed, and a second one.

usage: sudo python3 tests/bench/first_result.py PREFIX [ROUNDS]

PREFIX is an environment with the wheel. The host is a real sshd on loopback, new for each round.
ssh's login and the kernel's build are timed apart and subtracted. Before the second run the daemon
has left, so that run starts one too.
"""

import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from bare_host import BareHost
from harness import ROOT, run, wait_until

KERNEL = ROOT / "client/examples/kernels/scale.cl"


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def measure(prefix, host):
    client = host.client(prefix)

    def scale(*options):
        words = ["run", KERNEL, "scale", "a=[1,2,3]", "k=2", "--out", "a", *options]
        assert client.run("clserve", *words).stdout == "[2, 4, 6]\n"

    host.configure("linger_seconds = 2")
    login = seconds(lambda: run(*host.ssh.split(), "alice@fresh", ":"))
    first = seconds(scale)
    wait_until(lambda: not host.running("clserved"), "the daemon to leave")
    second = seconds(scale)
    running = seconds(scale)
    build = max(seconds(lambda: scale("-D", "UNSEEN")) - running, 0)
    return {
        "ssh's login": login,
        "the kernel's build": build,
        "first run, beyond both": first - login - build,
        "second run, beyond the login": second - login,
        "with the daemon still there, beyond the login": running - login,
    }


def main(prefix, rounds="5"):
    results = []
    for _ in range(int(rounds)):
        host = BareHost()
        try:
            results.append(measure(prefix, host))
            devices = host.client(prefix).run("clserve", "devices").stdout
        finally:
            host.close()
    print(devices)
    for name in results[0]:
        values = [result[name] for result in results]
        print(f"{name}: median {statistics.median(values):.2f} s, at most {max(values):.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
