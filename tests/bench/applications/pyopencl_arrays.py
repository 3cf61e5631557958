"""PyOpenCL: a kernel of the program's own, and then arithmetic on arrays."""

import numpy as np
import pyopencl as cl
import pyopencl.array
from application import digest, parse, report_rate

arguments = parse(__doc__, "elements of the array", 1 << 24)
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
print("DEVICE", context.devices[0].name)

source = "kernel void stir(global uint *a) { uint i = get_global_id(0); a[i] ^= a[i] >> 7; }"
stir = cl.Program(context, source).build().stir
numbers = np.random.default_rng(7).integers(0, 1 << 32, arguments.size, dtype=np.uint32)


def step():
    array = cl.array.to_device(queue, numbers)
    stir(queue, array.shape, None, array.data)
    squares = array * array + np.uint32(3)
    return cl.array.maximum(squares, array ^ squares).get()


print(f"RESULT array {digest(step())}", flush=True)
report_rate(step, "steps/s", arguments.seconds)
