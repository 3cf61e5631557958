"""Runs the programs of numpy_programs.py on clserve and on CuPy, and prints a table.

    clserved -- python tests/bench/numpy_speed.py [--scale 0.1] [--peer numpy] [NAME...]

Cold is a program's first run, so give both sides empty compiler caches. Warm is the best of the
next runs. Memory is the most that each held of the device, its pool and the inputs included.
"""

import argparse
import concurrent.futures
import gc
import importlib
import json
import statistics
import subprocess
import time

import clserve
import clserve.array_api
import numpy
from numpy_programs import PROGRAMS


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def held_by_clserve():
    status = subprocess.run(["clserve", "status", "--json"], capture_output=True, check=True)
    return sum(session["memory_used"] for session in json.loads(status.stdout)["sessions"])


def peak_of(library, run):
    if library.__name__ == "cupy":  # its pool gives nothing back
        return library.get_default_memory_pool().total_bytes()
    if library is numpy:
        return 0
    with concurrent.futures.ThreadPoolExecutor(1) as other:
        running, peak = other.submit(run), 0
        while not running.done():
            peak = max(peak, held_by_clserve())
        return max(peak, held_by_clserve())


def measure(library, function, inputs, repeats):
    gc.collect()
    if library.__name__ == "cupy":
        library.get_default_memory_pool().free_all_blocks()
    given = [library.asarray(x) if isinstance(x, numpy.ndarray) else x for x in inputs]

    def run():
        return float(function(library, *given))

    cold, result = timed(run)
    warm = min(timed(run)[0] for _ in range(repeats))
    return result, cold, warm, peak_of(library, run) / 2**20


def allocation_cost(gpu, count, repeats=200):
    """The time of an operation that allocates its result, over that of one with `out`."""
    a, out = gpu.ones(count, "f4"), gpu.zeros(count, "f4")

    def loop(target):
        with gpu.timer() as timer:
            for _ in range(repeats):
                result = clserve.ops.add(a, a, out=target)
                gpu.barrier()
                del result
        return timer.seconds

    times = [(loop(None), loop(out)) for _ in range(5)]
    return min(new for new, _ in times) / min(old for _, old in times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROGRAMS))
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer", default="cupy")
    options = parser.parse_args()
    peer, gpu, ratios = importlib.import_module(options.peer), clserve.connect(), []
    print(f"clserve on {gpu.device.name}, beside {options.peer} {peer.__version__}\n")
    print("| Program | Warm, ms | Peer's | Ratio | Cold, s | Peer's | Memory, MiB | Peer's |")
    print("|---|---|---|---|---|---|---|---|")
    for name in options.names:
        make_inputs, function = PROGRAMS[name]
        inputs = make_inputs(options.scale)
        expected, *theirs = measure(peer, function, inputs, options.repeats)
        result, *ours = measure(clserve.array_api, function, inputs, options.repeats)
        numpy.testing.assert_allclose(result, expected, rtol=1e-3, err_msg=name)
        ratios.append(theirs[1] / ours[1])
        print(
            f"| {name.replace('_', ' ')} | {ours[1] * 1e3:.1f} | {theirs[1] * 1e3:.1f} "
            f"| {ratios[-1]:.2f} | {ours[0]:.2f} | {theirs[0]:.2f} "
            f"| {ours[2]:.1f} | {theirs[2]:.1f} |",
            flush=True,
        )
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")
    for count in (int(n * options.scale**2) for n in (2**12, 2**20, 2**26)):
        print(f"Allocating a result of {count} float32: {allocation_cost(gpu, count):.3f} x `out`")


if __name__ == "__main__":
    main()
