"""Random OpenCL commands beside a model on the host. A program may conclude much from a blocking
call, and this one concludes all that it may, while slow kernels keep its queues busy.

usage: remote_model.py SEED ROUNDS
"""

import random
import sys

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void add(global int *to, global const int *from, int spins) {
    volatile int spun = 0;
    while (spun < spins)
        spun++;
    to[get_global_id(0)] += from[get_global_id(0)] + 1;
}
"""
COUNT = 256
FLAGS = cl.mem_flags


class Memory:
    """A buffer with what it should hold."""

    def __init__(self, context, shared):
        self.model = np.zeros(COUNT, np.int32)
        self.host = self.model.copy()
        flags = FLAGS.USE_HOST_PTR if shared else FLAGS.COPY_HOST_PTR
        self.buffer = cl.Buffer(context, flags, hostbuf=self.host)


class Model:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.context = cl.create_some_context(False)
        self.queues = [cl.CommandQueue(self.context)]
        self.queue = self.queues[0]
        self.add = cl.Program(self.context, SOURCE).build().add
        self.memories = [Memory(self.context, shared) for shared in (0, 0, 0, seed % 2)]
        self.events = []

    def pick(self):
        first = self.random.choice([0, 0, self.random.randrange(COUNT)])
        last = self.random.choice([COUNT, self.random.randrange(first, COUNT) + 1])
        return self.random.choice(self.memories), first, last

    def values(self, count):
        return np.arange(count, dtype=np.int32) + self.random.randrange(1000)

    def all_has_ended(self):
        """The program may now go on with any queue."""
        if self.events and self.random.random() < 0.3:
            status = self.random.choice(self.events).command_execution_status
            assert status == cl.command_execution_status.COMPLETE
        self.events = []
        self.queue = self.random.choice(self.queues)

    def launch(self):
        to, source = self.random.sample(self.memories, 2)
        spins = np.int32(self.random.choice([0, 20000]))
        self.events.append(self.add(self.queue, [COUNT], [COUNT], to.buffer, source.buffer, spins))
        to.model += source.model + 1

    def copy(self):
        to, source = self.random.sample(self.memories, 2)
        self.events.append(cl.enqueue_copy(self.queue, to.buffer, source.buffer))
        to.model[:] = source.model

    def write(self):
        memory, first, last = self.pick()
        memory.model[first:last] = values = self.values(last - first)
        blocks = self.random.random() < 0.5
        event = cl.enqueue_copy(
            self.queue, memory.buffer, values, dst_offset=4 * first, is_blocking=blocks
        )
        event.wait()
        assert event.command_execution_status == cl.command_execution_status.COMPLETE
        values[:] = -1
        self.all_has_ended()

    def fill_a_part(self):
        memory = self.random.choice(self.memories[:3])
        half = memory.buffer.get_sub_region(2 * COUNT, 2 * COUNT)
        memory.model[COUNT // 2 :] = value = self.values(1)
        self.events.append(cl.enqueue_fill_buffer(self.queue, half, value, 0, 2 * COUNT))

    def read(self):
        memory, first, last = self.pick()
        found = np.empty(last - first, np.int32)
        cl.enqueue_copy(self.queue, found, memory.buffer, src_offset=4 * first)
        assert np.array_equal(found, memory.model[first:last])
        self.all_has_ended()

    def map(self):
        memory, first, last = self.pick()
        flags = cl.map_flags.READ | cl.map_flags.WRITE
        mapped, _ = cl.enqueue_map_buffer(
            self.queue, memory.buffer, flags, 4 * first, last - first, np.int32
        )
        assert np.array_equal(mapped, memory.model[first:last])
        if self.random.random() < 0.5:
            memory.model[first:last] = mapped[:] = self.values(last - first)
        self.events.append(mapped.base.release(self.queue))

    def finish(self):
        if self.events and self.random.random() < 0.5:
            self.events[-1].wait()
        else:
            self.queue.finish()
        self.all_has_ended()

    def run(self, rounds):
        steps = [self.launch, self.write, self.read, self.finish] * 2
        steps += [self.copy, self.fill_a_part, self.map]
        for number in range(rounds):
            if number == rounds // 2:
                self.queues.append(cl.CommandQueue(self.context))
            self.random.choice(steps)()
        self.queue.finish()


for seed in (int(sys.argv[1]), int(sys.argv[1]) + 1):
    Model(seed).run(int(sys.argv[2]))
print("agreed")
