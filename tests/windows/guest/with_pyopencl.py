"""A PyOpenCL program that knows nothing of clserve."""

import numpy as np
import pyopencl as cl

context = cl.create_some_context(False)
queue, values = cl.CommandQueue(context), np.arange(100_000, dtype=np.int32)
array = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
source = "kernel void triple(global int *a) { a[get_global_id(0)] *= 3; }"
cl.Program(context, source).build().triple(queue, values.shape, None, array)
cl.enqueue_copy(queue, values, array)
assert (values == 3 * np.arange(values.size)).all()
print("right")
