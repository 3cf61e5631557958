"""Times applications from their start to their first result, over a link of 20 ms a round trip.

    python tests/bench/workloads/start_up.py [--pocl-remote PREFIX]

Both servers use the system's PoCL, and every cache is warm. PREFIX is an environment with
conda-forge's pocl-remote. This joins two network namespaces of its own, so it needs root and `ip`.
"""

import argparse
import contextlib
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from bench.pocl_remote import SYSTEM_DRIVER, Pocld
from harness import CLSERVE, ROOT, Client, Daemon
from slow_link import SERVER, SETTINGS, URLS, bare_exchanges, echo, two_hosts

ROUND_TRIP = 0.020
# Each one's script, and a size at which its work is small beside its start.
APPLICATIONS = {
    "PyOpenCL": ("pyopencl_arrays.py", 4096),
    "tinygrad": ("tinygrad_training.py", 64),
    "OpenCV": ("opencv_frames.py", 240),
    "OpenMM": ("openmm_water.py", 1.3),
}
# The first run fills the program's own cache of binaries, and the second loads them.
WARM_UPS = 2
POCLD_REST_SECONDS = 3.5  # a client's exit stalls it for 3 s


class Failure(Exception):
    """What to put in the table in place of a time."""


@dataclass
class Way:
    """One column of the table."""

    name: str
    env: dict
    prefix: tuple = ()
    rest: float = 0


def only(driver):
    return {"OCL_ICD_VENDORS": driver, "OCL_ICD_FILENAMES": driver}


def time_first_result(way, name, home, limit):
    """Runs the application to its end. Gives the seconds to its first result, and all results."""
    script, size = APPLICATIONS[name]
    command = (ROOT / "build/applications/bin/python", ROOT / "tests/bench/applications" / script)
    caches = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "CLSERVE_CACHE_DIR"), home)
    client = Client({**way.env, **caches, "PYTHONUNBUFFERED": "1"})
    words = (*way.prefix, *command, size, "--seconds", 0)
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        start = time.perf_counter()
        with client.start(*words, stdin=subprocess.PIPE, stderr=errors) as program:
            watchdog = threading.Timer(limit, program.kill)
            watchdog.start()
            lines = [(time.perf_counter() - start, line) for line in program.stdout]
            program.wait()
            watchdog.cancel()
        results = [(seconds, line) for seconds, line in lines if line.startswith("RESULT")]
        if program.returncode or not results:
            errors.seek(0)
            print(f"{name}, {way.name}: {results}\n{errors.read()[-2000:]}", file=sys.stderr)
            if time.perf_counter() - start >= limit:
                raise Failure(f"has not ended after {limit:g} s")
            raise Failure(f"fails with status {program.returncode}")
    return results[0][0], [line for _, line in results]


def measure(name, ways, folder, options):
    """The ways take turns, since a machine's speed drifts. The first gives the right results."""
    times, failures, right = {way.name: [] for way in ways}, {}, None
    for _ in range(WARM_UPS + options.rounds):
        for number, way in enumerate(ways):
            if way.name in failures:
                continue
            try:
                home = f"{folder}/home-{number}"
                seconds, results = time_first_result(way, name, home, options.limit)
                right = right or results
                if results != right:
                    print(f"{name}, {way.name}: {results}, not {right}", file=sys.stderr)
                    raise Failure("gives another result")
                times[way.name].append(seconds)
            except Failure as failure:
                assert right, f"{name} {failure} without any server"
                failures[way.name] = str(failure)
            time.sleep(way.rest)
    print(f"{name}: {times}", file=sys.stderr)
    return [
        failures.get(way.name) or f"{statistics.median(times[way.name][WARM_UPS:]):.2f} s"
        for way in ways
    ]


def bare_round_trip(server, laptop):
    listener = server.submit(socket.create_server, (SERVER, 0)).result()
    server.submit(echo, listener, 1)
    return laptop.submit(bare_exchanges, listener.getsockname(), 1).result()[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pocl-remote", type=Path, metavar="PREFIX")
    parser.add_argument("--only", action="append", choices=APPLICATIONS)
    parser.add_argument("--rounds", type=int, default=3, help="for each median (3)")
    parser.add_argument("--limit", type=float, default=600, help="seconds for one run (600)")
    options = parser.parse_args()
    settings = (*SETTINGS, f"driver={SYSTEM_DRIVER}", "log_level=info")
    with (
        tempfile.TemporaryDirectory() as folder,
        two_hosts(ROUND_TRIP / 2) as (server, laptop, _),
        server.submit(Daemon, folder, *settings).result() as daemon,
    ):
        print(f"A bare round trip takes {1000 * bare_round_trip(server, laptop):.1f} ms.\n")
        ways = [Way("Native, with no link", only(SYSTEM_DRIVER))]
        for url in URLS:
            env = {"CLSERVE_URL": url, "CLSERVE_TOKEN": daemon.token()}
            ways.append(Way(f"clserve, {url[:3]}", env, (CLSERVE, "exec", "--")))
        headings = [way.name for way in ways] + ["PoCL-Remote"] * bool(options.pocl_remote)
        print(f"| Program | {' | '.join(headings)} |\n|---|{'---|' * len(headings)}", flush=True)
        for name in options.only or APPLICATIONS:
            with contextlib.ExitStack() as stack:
                peers = []
                if options.pocl_remote:  # one for each program, since a failure can end it
                    start = (Pocld, options.pocl_remote, SERVER, f"{folder}/pocld", sys.stderr)
                    pocld = server.submit(*start).result()
                    stack.callback(pocld.close)
                    env = {**only(pocld.driver), **pocld.env}
                    peers.append(Way("PoCL-Remote", env, rest=POCLD_REST_SECONDS))
                cells = laptop.submit(measure, name, ways + peers, folder, options).result()
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
