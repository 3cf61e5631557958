"""What the applications here share: their command line, and how they report.

Each prints DEVICE, the OpenCL device that it uses; RESULT lines, which must be the same directly
and through `clserve exec`; and RATE, its steady speed. Their interpreter is that of
build/applications, which `./dev test` sets up.

With TAKE_TURNS=1 one prints READY, and then a RATE for each line of its input.
"""

import argparse
import hashlib
import os
import sys
import time

import numpy as np


def parse(description, size_means, gpu_size):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "size", type=type(gpu_size), nargs="?", default=gpu_size, help=f"{size_means} ({gpu_size})"
    )
    parser.add_argument("--seconds", type=float, default=3, help="how long to measure for (3)")
    return parser.parse_args()


def digest(*arrays):
    summed = hashlib.sha256()
    for array in arrays:
        summed.update(np.ascontiguousarray(array).tobytes())
    return summed.hexdigest()[:16]


def report_rate(*measurement):
    takes_turns = os.environ.get("TAKE_TURNS") == "1"
    if takes_turns:
        print("READY", flush=True)
    for _ in sys.stdin if takes_turns else range(1):
        measure(*measurement)


def measure(step, unit, seconds, units_per_step=1):
    """Repeats a step that has already run once, at least twice and for at least `seconds`."""
    count, start = 0, time.perf_counter()
    while count < 2 or time.perf_counter() - start < seconds:
        step()
        count += 1
    print(f"RATE {count * units_per_step / (time.perf_counter() - start):.2f} {unit}", flush=True)
