"""Benchmarks of whole workloads. Each prints rows of a table, and checks its results.

    python tests/bench/workloads/workloads.py --native LIBRARY [runs] [gemm] [growth]

LIBRARY is the driver of the daemon's default device.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from harness import BUILD, CLSERVE, ROOT, Client, Daemon

SCALE = ("run", ROOT / "client/examples/kernels/scale.cl", "scale", "a=[1,2]", "k=2", "--out", "a")
LIBRARY = BUILD / "bin/workload-library"
MIB = 1 << 20


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def runs(daemon, native, quick):
    def repeat(client, *command):
        for _ in range(2 if quick else 20):
            assert client.run(*command).stdout == "[2, 4]\n"

    sides = ((native, BUILD / "bin/workload-scale"), (daemon.client(), CLSERVE, *SCALE))
    for side in sides:
        side[0].run(*side[1:])
    direct, served = (timed(lambda side=side: repeat(*side)) for side in sides)
    print(
        f"| Twenty runs in a row | {direct:.2f} s native "
        f"| {served:.2f} s | {served / direct:.2f} x |"
    )


def gemm(daemon, native, quick):
    command = (BUILD / "bin/workload-gemm", 64 if quick else 2048)
    rates = [
        (native.run(*command).stdout, daemon.client().clserve("exec", "--", *command).stdout)
        for _ in range(1 if quick else 7)
    ]
    direct, served = (statistics.median(map(float, side)) for side in zip(*rates, strict=True))
    print(
        f"| CLBlast SGEMM, {command[1]} square, through the ICD | {direct:.0f}/s native "
        f"| {served:.0f}/s | {served / direct:.2f} x |"
    )


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def library_work(daemon, client, *numbers):
    """Seconds, the client's MiB beyond its data, and its worker's peak MiB."""
    with client.start(LIBRARY, *numbers, stdin=subprocess.PIPE) as program:
        line = program.stdout.readline()
        assert line, program.stderr.read()
        worker = peak_mib(daemon.workers()[-1])
        program.communicate()
    assert program.returncode == 0, "wrong result"
    return float(line.split()[1]), int(line.split()[2]) / 1024, worker


def growth(daemon, native, quick):
    client, cut = daemon.client(), 64 if quick else 1
    for what, sizes in (
        ("Array of 256 MiB", [(1, k * 256 * MIB // cut, 1, 2) for k in (1, 10)]),
        ("1,000 arrays", [(k * 1000 // cut, 1024, 1, 2) for k in (1, 10)]),
    ):
        small, large = (library_work(daemon, client, *size) for size in sizes)
        print(
            f"| {what} | {small[0]:.3f} s | {large[0]:.3f} s | client {small[1]:.0f} to "
            f"{large[1]:.0f} MiB, worker {small[2]:.0f} to {large[2]:.0f} MiB |"
        )
    figures = []
    for count in (1, 2) if quick else (4, 40):
        with ThreadPoolExecutor(count) as pool:
            commands = [SCALE] * count
            seconds = timed(lambda c=commands: list(pool.map(lambda w: client.clserve(*w), c)))
        figures += [seconds, peak_mib(daemon.process.pid)]
    print(
        "| 4 clients at once | {0:.2f} s | {2:.2f} s | supervisor {1:.0f} to {3:.0f} MiB |".format(
            *figures
        )
    )


def main():
    parts = {part.__name__: part for part in (runs, gemm, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--native", required=True)
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works")
    parser.add_argument("parts", nargs="+", choices=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Daemon(folder, "log_level=info") as daemon:
        caches = dict.fromkeys(("POCL_CACHE_DIR", "CUDA_CACHE_PATH"), f"{folder}/native")
        driver = dict.fromkeys(("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"), options.native)
        devices = json.loads(daemon.client().clserve("devices", "--json").stdout)
        print("On", next(device["name"] for device in devices if device["default"]))
        for name in options.parts:
            parts[name](daemon, Client({**caches, **driver}), options.quick)


if __name__ == "__main__":
    main()
