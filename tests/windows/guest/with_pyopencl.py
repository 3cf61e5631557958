"""A PyOpenCL program that knows nothing of clserve."""

import numpy as np
import pyopencl as cl
import pyopencl.array

queue = cl.CommandQueue(cl.create_some_context(False))
values = np.arange(100_000, dtype=np.int32)
assert ((pyopencl.array.to_device(queue, values) * 3 + 1).get() == values * 3 + 1).all()
print("right")
