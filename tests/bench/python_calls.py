"""Compares a launch from Python with one from C, and transfers with CuPy's, in one run.

PYTHONPATH=build/python build/bin/clserved -- python3 tests/bench/python_calls.py
"""

import argparse
import subprocess
import time
from pathlib import Path
from statistics import median

import clserve
import numpy as np

SOURCE = "kernel void add(global uint *a, uint k) { a[get_global_id(0)] += k; }"
ROUNDS = 5


def nanoseconds_of(call, count):
    samples = []
    for _ in range(count):
        start = time.perf_counter_ns()
        call()
        samples.append(time.perf_counter_ns() - start)
    return samples


def launches_from_c(options, device):
    command = [options.build / "bin/clserve-launch-from-c", SOURCE, str(options.launches)]
    name, *samples = subprocess.check_output(command, text=True).splitlines()
    assert name == device
    return list(map(int, samples))


def launches(options, device):
    """Each round has new sessions on both sides, since a session's placement shifts its times."""
    rounds = {}
    for _ in range(ROUNDS):
        rounds.setdefault("C", []).append(median(launches_from_c(options, device)))
        with clserve.connect() as gpu:
            a, program = gpu.zeros(1024, "u4"), gpu.build(SOURCE)
            calls = {
                "Python, by position": lambda a=a, p=program: p.add(a, 1),
                "Python, with keywords": lambda a=a, p=program: p.add(a, k=1, global_size=1024),
                "Python, submit and result": lambda a=a, p=program: p.add.submit(a, 1).result(),
            }
            for name, call in calls.items():
                rounds.setdefault(name, []).append(median(nanoseconds_of(call, options.launches)))
            assert (a.get() == len(calls) * options.launches).all()
    print(f"\nLaunch and wait, us: the median of {ROUNDS} rounds' medians, and their range")
    for name, times in rounds.items():
        middle, extra = median(times) / 1e3, (median(times) - median(rounds["C"])) / 1e3
        print(
            f"{name:28}{middle:7.1f} {extra:+6.1f}   {min(times) / 1e3:.1f}-{max(times) / 1e3:.1f}"
        )


def rate(call, x):
    return x.nbytes / median(nanoseconds_of(call, 9)[2:])


def clserve_rates(gpu, x):
    a, out, shared = gpu.asarray(x), np.zeros_like(x), gpu.shared(x.shape, x.dtype)
    rates = {
        "up, new array": rate(lambda: gpu.asarray(x), x),
        "up, existing array": rate(lambda: a.set(x), x),
        "down, new array": rate(a.get, x),
        "down, existing array": rate(lambda: a.get(out), x),
        "down, shared array": rate(lambda: a.get(shared), x),
        "up, shared array": rate(lambda: a.set(shared), x),
    }
    assert np.array_equal(out, x)
    assert np.array_equal(a.get(), x)
    return rates


def cupy_rates(x):
    import cupy

    print("CuPy", cupy.__version__, "on", cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    a, out, wait = cupy.asarray(x), np.zeros_like(x), cupy.cuda.Device().synchronize
    rates = {
        "up, new array": rate(lambda: (cupy.asarray(x), wait()), x),
        "up, existing array": rate(lambda: (a.set(x), wait()), x),
        "down, new array": rate(a.get, x),
        "down, existing array": rate(lambda: a.get(out=out), x),
    }
    assert np.array_equal(out, x)
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--launches", type=int, default=5000)
    parser.add_argument("--mib", type=int, default=256)
    parser.add_argument("--no-cupy", action="store_true")
    options = parser.parse_args()
    x = np.random.default_rng(0).random(options.mib << 18, "f4")
    with clserve.connect() as gpu:
        print(gpu, "with NumPy", np.__version__)
        ours = clserve_rates(gpu, x)
    launches(options, gpu.device.name)
    print(f"\n{options.mib} MiB, GB/s: clserve, CuPy, ratio")
    theirs = {} if options.no_cupy else cupy_rates(x)
    for name, ours_one in ours.items():
        versus = f"{theirs[name]:7.1f} {ours_one / theirs[name]:6.2f}" if name in theirs else ""
        print(f"{name:28}{ours_one:7.1f}{versus}")


if __name__ == "__main__":
    main()
