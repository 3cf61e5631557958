"""Benchmarks of whole workloads. Each prints rows of a table, and checks its results.

    python tests/bench/workloads/workloads.py --native LIBRARY PART...

The parts are applications, runs, newcomer and gemm. LIBRARY is the driver of the daemon's default
device.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from harness import BUILD, CLSERVE, ROOT, Client, Daemon

SCALE = ("run", ROOT / "client/examples/kernels/scale.cl", "scale", "a=[1,2]", "k=2", "--out", "a")
# Each one's script, and its size for --quick.
APPLICATIONS = {
    "OpenCV": ("opencv_frames.py", 240),
    "tinygrad": ("tinygrad_training.py", 64),
    "OpenMM": ("openmm_water.py", 1.3),
    "LightGBM": ("lightgbm_trees.py", 4000),
}


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def await_results(process):
    results = []
    while (line := process.stdout.readline()) != "READY\n":
        assert line, f"{process.args} failed"
        results += [line] if line.startswith(("DEVICE", "RESULT")) else []
    return results


def take_turn(process):
    print(file=process.stdin, flush=True)
    _, rate, unit = process.stdout.readline().split()
    time.sleep(0.05)  # for its threads to stop spinning
    return float(rate), unit


def applications(daemon, native, options):
    """A machine's speed drifts, so each runs twice at once, and the two take short turns."""
    sides = ((native, ()), (daemon.client(), (CLSERVE, "exec", "--")))

    def start(name, client, prefix):
        script, small = APPLICATIONS[name]
        sizes = (small, "--seconds", 0) if options.quick else ("--seconds", options.seconds)
        command = (*prefix, options.python, ROOT / "tests/bench/applications" / script, *sizes)
        taking_turns = Client({**client.env, "TAKE_TURNS": "1"})
        return stack.enter_context(taking_turns.start(*command, stdin=subprocess.PIPE, stderr=None))

    with contextlib.ExitStack() as stack:
        names = options.only or APPLICATIONS
        pairs = {name: [start(name, *side) for side in sides] for name in names}
        results = [[await_results(process) for process in pair] for pair in pairs.values()]
        for name, pair in pairs.items():
            turns = [take_turn(process) for _ in range(options.rounds) for process in pair]
            rates, unit = [rate for rate, _ in turns], turns[0][1]
            print(f"{name}: natively {rates[::2]}, through clserve {rates[1::2]}", file=sys.stderr)
            direct, served = statistics.median(rates[::2]), statistics.median(rates[1::2])
            print(f"| {name} | {direct:.1f} {unit} | {served:.1f} {unit} | {served / direct:.2f} |")
    for direct, served in results:
        assert direct == served, (direct, served)


def newcomer(daemon, native, options):
    """Each newcomer has no spare, and an empty compiler cache."""
    count, crowd = 3 if options.quick else 30, daemon.client("tcp", "crowd")
    hold = (BUILD / "bin/sharing-actor", "hold", 1)

    def first_result(client):
        start = time.perf_counter()
        assert client.clserve(*SCALE).stdout == "[2, 4]\n"
        return time.perf_counter() - start

    newcomers = [daemon.client("tcp", f"newcomer{k}") for k in range(4)]
    alone = first_result(newcomers.pop())
    start = time.perf_counter()
    actors = [crowd.start(*hold, stdin=subprocess.PIPE) for _ in range(count)]
    beside = []
    for client in newcomers[: 1 if options.quick else None]:
        time.sleep(0.5)
        beside.append(first_result(client))
    assert [actor.stdout.readline() for actor in actors] == ["ready\n"] * count
    all_open = time.perf_counter() - start
    assert [actor.communicate()[0] for actor in actors] == ["right\n"] * count
    print("newcomers took", *(f"{seconds:.2f} s" for seconds in beside), file=sys.stderr)
    print(
        f"| A newcomer's first result | {alone:.2f} s alone | {max(beside):.2f} s at worst while "
        f"{count} sessions open | those take {all_open:.1f} s |"
    )


def runs(daemon, native, options):
    def repeat(client, *command):
        for _ in range(2 if options.quick else 20):
            assert client.run(*command).stdout == "[2, 4]\n"

    sides = ((native, BUILD / "bin/workload-scale"), (daemon.client(), CLSERVE, *SCALE))
    for side in sides:
        side[0].run(*side[1:])
    direct, served = (timed(lambda side=side: repeat(*side)) for side in sides)
    print(
        f"| Twenty runs in a row | {direct:.2f} s native "
        f"| {served:.2f} s | {served / direct:.2f} x |"
    )


def gemm(daemon, native, options):
    command = (BUILD / "bin/workload-gemm", 64 if options.quick else 2048)
    rates = [
        (native.run(*command).stdout, daemon.client().clserve("exec", "--", *command).stdout)
        for _ in range(1 if options.quick else 7)
    ]
    direct, served = (statistics.median(map(float, side)) for side in zip(*rates, strict=True))
    print(
        f"| CLBlast SGEMM, {command[1]} square, through the ICD | {direct:.0f}/s native "
        f"| {served:.0f}/s | {served / direct:.2f} x |"
    )


def main():
    parts = {part.__name__: part for part in (applications, runs, newcomer, gemm)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--native", required=True)
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works")
    parser.add_argument(
        "--python", default=BUILD / "applications/bin/python", help="for applications"
    )
    parser.add_argument("--only", action="append", choices=APPLICATIONS, help="this application")
    parser.add_argument("--rounds", type=int, default=9, help="of each application (9)")
    parser.add_argument("--seconds", type=float, default=0.5, help="of each round (0.5)")
    parser.add_argument("parts", nargs="+", choices=parts)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(folder, "log_level=info", f"cache_dir={folder}/served") as daemon,
    ):
        caches = dict.fromkeys(("POCL_CACHE_DIR", "CUDA_CACHE_PATH"), f"{folder}/native")
        driver = dict.fromkeys(("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"), options.native)
        devices = json.loads(daemon.client().clserve("devices", "--json").stdout)
        print("On", next(device["name"] for device in devices if device["default"]))
        for name in options.parts:
            parts[name](daemon, Client({**caches, **driver}), options)


if __name__ == "__main__":
    main()
