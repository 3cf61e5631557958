"""Runs random NumPy programs on the device and on the host, and compares them, until its input
ends. Now and then it is idle for long enough to sleep, with operations still deferred."""

import random
import select
import sys

import clserve
from python.random_programs import SOURCE, RandomProgram

chance = random.Random(int(sys.argv[1]))
with clserve.connect() as gpu:
    kernels = gpu.build(SOURCE)
    print("ready", flush=True)
    is_last = False
    while not is_last:
        program = RandomProgram(gpu, kernels, chance.randrange(int(sys.argv[2])))
        program.move(20)
        is_last = bool(select.select([sys.stdin], [], [], chance.choice([0, 0, 0, 1.5]))[0])
        program.run(20)
print("right")
