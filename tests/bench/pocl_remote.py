"""Prints the speed table for PoCL-Remote and for clserve's ICD, both serving the system's PoCL.

Usage: python3 tests/bench/pocl_remote.py PREFIX [OPTION of clserve-bench]...

PREFIX is an environment with conda-forge's pocl-remote. This needs root and `ip`.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import BUILD, ENVIRONMENT, Daemon, run, wait_until

DRIVER, PORT, CLONE_NEWNET = "libpocl.so.2", 11000, 0x40000000
SYSTEM_DRIVER = next(Path("/usr/lib").glob(f"*/{DRIVER}"))
NETWORK = "/proc/thread-self/ns/net"
HOSTS_NETWORK = os.readlink(NETWORK)


class Pocld:
    """PoCL-Remote's server, in the calling thread's network namespace.

    A client loads `driver`, with `env`, and hangs unless its stdin stays open.
    """

    def __init__(self, prefix, address, cache, log=None):
        # It has no authentication, and opens a port on every interface whatever it is told.
        assert os.readlink(NETWORK) != HOSTS_NETWORK, "pocld needs a private network namespace"
        self.driver = prefix / "lib" / DRIVER
        self.env = {"POCL_DEVICES": "remote", "POCL_REMOTE0_PARAMETERS": f"{address}:{PORT}/0"}
        self.process = subprocess.Popen(
            [prefix / "bin/pocld", "-a", address, "-p", str(PORT)],
            env={**ENVIRONMENT, "POCL_CACHE_DIR": cache, "OCL_ICD_VENDORS": SYSTEM_DRIVER},
            stdout=log,
            stderr=log,
        )
        sockets, listening = Path("/proc/thread-self/net/tcp"), f":{PORT:04X} 00000000:0000 0A"
        try:
            wait_until(lambda: listening in sockets.read_text(), "pocld")
        except BaseException:
            self.close()
            raise

    def close(self):
        self.process.kill()
        self.process.wait()


def main():
    assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0, "a network namespace needs root"
    run("ip", "link", "set", "lo", "up")
    with tempfile.TemporaryDirectory() as folder, Daemon(folder, "log_level=info") as daemon:

        def options(env):
            return [f"--env={name}={value}" for name, value in env.items()]

        cache, icd = f"{folder}/pocl", ["--icd", BUILD / "lib/libclserve-icd.so"]
        command = [BUILD / "bin/clserve-bench", "--native", SYSTEM_DRIVER, *icd, *icd]
        command += options(daemon.client("tcp").env)
        peer = Pocld(Path(sys.argv[1]), "127.0.0.1", cache)
        try:
            command += ["--icd", peer.driver, *options(peer.env), *sys.argv[2:]]
            print("The ICD comes twice: on the local socket, then over TCP.", flush=True)
            environment = {**ENVIRONMENT, "POCL_CACHE_DIR": cache, "CLSERVE_URL": daemon.url}
            return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE).wait()
        finally:
            peer.close()


if __name__ == "__main__":
    sys.exit(main())
