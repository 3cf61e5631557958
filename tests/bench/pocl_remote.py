"""Prints the speed table for PoCL-Remote and for clserve's ICD, both serving the system's PoCL.

Usage: python3 tests/bench/pocl_remote.py PREFIX [OPTION of clserve-bench]...

PREFIX is an environment with conda-forge's pocl-remote. This needs root and `ip`.
"""

import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import BUILD, ENVIRONMENT, Daemon, run, wait_until

DRIVER, PORT, CLONE_NEWNET = "libpocl.so.2", 11000, 0x40000000
prefix = Path(sys.argv[1])
system = next(Path("/usr/lib").glob(f"*/{DRIVER}"))

# pocld has no authentication, and opens a port on every interface whatever it is told.
assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0, "a network namespace needs root"
run("ip", "link", "set", "lo", "up")

with tempfile.TemporaryDirectory() as folder, Daemon(folder, "log_level=info") as daemon:
    shared = {**ENVIRONMENT, "POCL_CACHE_DIR": f"{folder}/pocl"}
    serve = [prefix / "bin/pocld", "-a", "127.0.0.1", "-p", str(PORT)]
    icd = ["--icd", BUILD / "lib/libclserve-icd.so"]
    over_tcp = [f"--env={name}={value}" for name, value in daemon.client("tcp").env.items()]
    peer = ["--icd", prefix / "lib" / DRIVER, "--env=POCL_DEVICES=remote"]
    peer.append(f"--env=POCL_REMOTE0_PARAMETERS=127.0.0.1:{PORT}/0")
    command = [BUILD / "bin/clserve-bench", "--native", system, *icd, *icd, *over_tcp, *peer]
    with subprocess.Popen(serve, env={**shared, "OCL_ICD_VENDORS": str(system)}) as pocld:
        try:
            wait_until(lambda: f":{PORT:04X} " in Path("/proc/net/tcp").read_text(), "pocld")
            print("The ICD comes twice: on the local socket, then over TCP.", flush=True)
            # PoCL's client hangs unless its stdin stays open.
            environment = {**shared, "CLSERVE_URL": daemon.url}
            bench = subprocess.Popen(command + sys.argv[2:], env=environment, stdin=subprocess.PIPE)
            status = bench.wait()
        finally:
            pocld.kill()
sys.exit(status)
