"""A PyOpenCL program that knows nothing of clserve. It goes up, through launches and down until its
input ends. A request that is lost or runs twice changes the result."""

import select
import sys

import numpy as np
import pyopencl as cl

context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
source = "kernel void stir(global uint *a, uint k) { a += get_global_id(0); *a = *a * 3 + k; }"
stir = cl.Program(context, source).build().stir
random = np.random.default_rng(1)
total = np.zeros(4096, np.uint32)
totals = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=total)
print("ready", flush=True)
is_last = False
while not is_last:
    is_last = bool(select.select([sys.stdin], [], [], 0)[0])
    values = random.integers(0, 2**32, 1 << random.integers(12, 20), np.uint32)
    array = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    for k in map(np.uint32, range(20)):
        for buffer, expected in ((array, values), (totals, total)):
            stir(queue, (4096,), None, buffer, k)
            expected[:4096] = expected[:4096] * np.uint32(3) + k
    for buffer, expected in ((array, values), (totals, total)):
        found = np.empty_like(expected)
        cl.enqueue_copy(queue, found, buffer)
        assert (found == expected).all()
print("right")
