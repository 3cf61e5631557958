"""Uploads data of some kind, checks it on the device, and prints a line after each step.

    uploads.py STEP...

A step is KIND:MIB[:SEED]. The check reads the array back, which sends next to nothing up.
"""

import sys

import clserve
import numpy as np

MIB = 1 << 20


def noise(size, seed):
    return np.frombuffer(np.random.default_rng(seed).bytes(size), np.uint8).copy()


def changed(size, seed):
    """The same noise with a hundredth of it changed, in ten runs that begin anywhere."""
    data, run = noise(size, seed), size * 10 // 1024 // 10
    for number in range(10):
        start = number * (size // 10) + 12345
        data[start : start + run] ^= 0x5A
    return data


def sparse(size, seed):
    """Noise in one of every ten runs of 10,000 bytes, and zeros in the others."""
    data = noise(size, seed)
    data[np.arange(size) // 10_000 % 10 != 0] = 0
    return data


KINDS = {
    "noise": noise,
    "changed": changed,
    "sparse": sparse,
    "zeros": lambda size, seed: np.zeros(size, np.uint8),
    "repeats": lambda size, seed: np.resize(noise(4096, seed), size),
    "integers": lambda size, seed: np.random.default_rng(seed).integers(0, 1000, size // 8),
    "strided": lambda size, seed: noise(2 * size, seed)[::-2],
}


def make(step):
    kind, mebibytes, *seed = step.split(":")
    return KINDS[kind](int(float(mebibytes) * MIB), int(*seed or [0]))


def main():
    with clserve.connect() as session:
        print("connected")
        for step in sys.argv[1:]:
            data = make(step)
            assert np.array_equal(session.asarray(data).get(), data)
            print(step)


if __name__ == "__main__":
    main()
