"""Random OpenCL commands on every kind of object, beside a model on the host.

usage: model.py SEED LAPS

In each lap it gets into each of SITUATIONS once, prints that one's name, and waits for a line of
input. Whatever is done to its daemon then, or at any other time, must not change a value. Every
kernel changes its result if it is lost or runs twice.
"""

import faulthandler
import mmap
import os
import random
import sys
import warnings
from dataclasses import dataclass

import numpy as np

os.environ["PYOPENCL_NO_CACHE"] = "1"
import pyopencl as cl

warnings.filterwarnings("ignore", "Pre-build attribute access")

HEADER = "uint step_of(uint old, uint other);"
STEP = "uint step_of(uint old, uint other) { return old * FACTOR + other + 1; }"
MIX = """
kernel void stir(global uint *to, global const uint *from, int spins) {
    volatile int spun = 0;
    while (get_global_id(0) == 0 && spun < spins)
        spun++;
    to[get_global_id(0)] = step_of(to[get_global_id(0)], from[get_global_id(0)]);
}
"""
PIXELS = """
kernel void sample(global uint4 *to, read_only image2d_t from, sampler_t how, float2 scale) {
    size_t i = get_global_id(0);
    float2 at = (float2)(i % SIDE + SHIFT, i / SIDE) + 0.5f;
    to[i] = to[i] * 3 + read_imageui(from, how, at * scale);
}

kernel void paint(write_only image2d_t to, global const uint4 *from) {
    int i = get_global_id(0);
    write_imageui(to, (int2)(i % SIDE, i / SIDE), from[i] + 1);
}

kernel void scan(global uint4 *to, read_only image1d_buffer_t from) {
    int i = get_global_id(0);
    to[i] = to[i] * 3 + read_imageui(from, i);
}
"""
SIDE, SHIFT, GROUP = 16, 5, 64
# Sizes are in words. The least is an image's. The others travel in one chunk, and in several.
SMALL, MEDIUM, LARGE = 4 * SIDE * SIDE, 1 << 15, 5 << 18
PATIENCE = int(os.environ.get("MODEL_PATIENCE", 120))  # seconds from one pause to the next
SLOW_SPINS = 20_000_000
FLAGS, QUEUE, ADDRESSING = cl.mem_flags, cl.command_queue_properties, cl.addressing_mode
FORMAT = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT32)
REGIONS = {"2d": (SIDE, SIDE), "3d": (SIDE, 4, 4), "1d buffer": (SIDE**2,)}
SITUATIONS = ("at rest", "mapped", "gated", "transferring", "computing", "released")


class Storage:
    """What a buffer shares with its sub-buffers and images."""

    last = None  # the event of its latest command
    is_mapped = False


@dataclass(eq=False)
class Memory:
    """A buffer or an image, with what it should hold once all commands so far have run."""

    handle: cl.MemoryObject
    model: np.ndarray
    storage: Storage
    is_whole: bool = False
    region: tuple = ()  # an image's
    kind: str = "buffer"


class World:
    """One context and all that is in it. A command waits for those before it on the same storage,
    and otherwise only for its queue."""

    def __init__(self, chance):
        self.random = chance
        self.numbers = np.random.default_rng(chance.getrandbits(32))
        self.context = cl.create_some_context(False)
        self.device = self.context.devices[0]
        self.queues = [self.make_queue(kind) for kind in range(3)]
        self.buffers, self.images, self.maps, self.gates = [], [], [], []
        self.gated = set()  # the queues and storages whose work waits for a user event
        self.pending, self.expected, self.host_memories = [], [], []
        self.program = self.build(3)
        self.stirs = [(cl.Kernel(self.program, "stir"), 3), self.load(7)]
        self.pixels = cl.Program(self.context, PIXELS).build(f"-DSIDE={SIDE} -DSHIFT={SHIFT}")
        self.samplers = [self.make_sampler(kind) for kind in range(3)]
        for size in (SMALL, SMALL, MEDIUM, LARGE):
            self.add_buffer(size)
        self.add_sub_buffer()
        for kind in REGIONS:
            self.add_image(kind)
        self.prepared = None

    def values(self, count):
        return self.numbers.integers(0, 2**32, count, np.uint32)

    def make_queue(self, kind):
        wanted = (0, QUEUE.PROFILING_ENABLE, QUEUE.OUT_OF_ORDER_EXEC_MODE_ENABLE)[kind]
        return cl.CommandQueue(self.context, properties=wanted & self.device.queue_properties)

    def make_sampler(self, kind):
        mode = (ADDRESSING.CLAMP_TO_EDGE, ADDRESSING.CLAMP, ADDRESSING.REPEAT)[kind]
        return cl.Sampler(self.context, mode == ADDRESSING.REPEAT, mode, cl.filter_mode.NEAREST)

    def build(self, factor):
        return cl.Program(self.context, STEP + MIX).build(f"-DFACTOR={factor}")

    def link(self, factor):
        """Only the kernel outlives this call, and not the programs that it was made from."""
        headers = [("step.h", cl.Program(self.context, HEADER))]
        parts = [
            cl.Program(self.context, STEP).compile(f"-DFACTOR={factor}"),
            cl.Program(self.context, '#include "step.h"\n' + MIX).compile(headers=headers),
        ]
        return cl.Kernel(cl.link_program(self.context, parts), "stir"), factor

    def load(self, factor):
        built = self.build(factor)
        program = cl.Program(self.context, built.devices, built.binaries).build()
        return cl.Kernel(program, "stir"), factor

    def enqueue(self, call, *memories, blocks=False):
        """Calls `call(queue, wait_for)`, which gives an event."""
        queue = self.random.choice(self.queues)
        storages = [memory.storage for memory in memories]
        if self.gated & {queue, *storages}:
            self.gated |= {queue, *storages}
            if blocks:
                self.open_gates()
        event = call(queue, [storage.last for storage in storages if storage.last])
        queue.flush()
        for storage in storages:
            storage.last = event
        # PyOpenCL waits for a transfer when its event is dropped.
        self.pending.append((event, queue.properties & QUEUE.PROFILING_ENABLE))
        if blocks:
            event.wait()

    def pick(self, among, apart_from=None, where=lambda memory: True):
        """Unmaps what it picks, if need be."""
        other = apart_from and apart_from.storage
        memory = self.random.choice([m for m in among if m.storage is not other and where(m)])
        while memory.storage.is_mapped:
            self.unmap()
        return memory

    def copyable(self):
        """PyOpenCL copies nothing to or from an image over a buffer."""
        return self.buffers + [image for image in self.images if image.kind != "1d buffer"]

    def part_of(self, memory):
        first = self.random.choice([0, self.random.randrange(memory.model.size)])
        last = self.random.choice([None, self.random.randrange(first, memory.model.size) + 1])
        return 4 * first, memory.model[first:last]

    def add_buffer(self, size):
        model = self.values(size)
        host = np.frombuffer(mmap.mmap(-1, model.nbytes), np.uint32)  # aligned for any driver
        host[:] = model
        flags = self.random.choice(
            [FLAGS.COPY_HOST_PTR] * 3
            + [FLAGS.USE_HOST_PTR, FLAGS.COPY_HOST_PTR | FLAGS.ALLOC_HOST_PTR]
        )
        if flags == FLAGS.USE_HOST_PTR:
            self.host_memories.append(host)
        handle = cl.Buffer(self.context, flags, hostbuf=host)
        self.buffers.append(Memory(handle, model, Storage(), is_whole=True))

    def add_sub_buffer(self):
        parent = self.pick(self.buffers, where=lambda m: m.is_whole and m.model.size > SMALL)
        first = SMALL * self.random.randrange(parent.model.size // SMALL)
        model = parent.model[first : first + SMALL * self.random.choice([1, 20])]
        handle = parent.handle.get_sub_region(4 * first, model.nbytes)
        self.buffers.append(Memory(handle, model, parent.storage))

    def add_image(self, kind):
        region = REGIONS[kind]
        if kind == "1d buffer":
            parent = self.pick(self.buffers, where=lambda memory: memory.is_whole)
            model, storage = parent.model[:SMALL], parent.storage
            handle = cl.Image(self.context, FLAGS.READ_WRITE, FORMAT, region, buffer=parent.handle)
        else:
            model, storage = self.values(SMALL), Storage()
            handle = cl.Image(self.context, FLAGS.COPY_HOST_PTR, FORMAT, region, hostbuf=model)
        self.images.append(Memory(handle, model, storage, region=region, kind=kind))

    def launch(self, kernel, count, memories, *arguments):
        for index, argument in enumerate(arguments):
            kernel.set_arg(index, argument)
        self.enqueue(
            lambda queue, after: cl.enqueue_nd_range_kernel(
                queue, kernel, (count,), (GROUP,), wait_for=after
            ),
            *memories,
        )

    def run_stir(self, kernel, factor, to, source, *arguments):
        count = min(to.model.size, source.model.size)
        self.launch(kernel, count, (to, source), *arguments)
        to.model[:count] = to.model[:count] * np.uint32(factor) + source.model[:count] + 1

    def stir(self, spins=0, source=None):
        source = source or self.pick(self.buffers)
        to = self.pick(self.buffers, source)
        kernel, factor = self.random.choice(self.stirs)
        self.run_stir(kernel, factor, to, source, to.handle, source.handle, np.int32(spins))

    def stir_as_prepared(self):
        """Launches a kernel whose arguments were set some time ago, and sets the next one's."""
        if self.prepared and all(memory in self.buffers for memory in self.prepared[2:]):
            while self.maps:
                self.unmap()
            self.run_stir(*self.prepared)
        kernel, factor = cl.Kernel(self.program, "stir"), 3
        to = self.pick(self.buffers)
        source = self.pick(self.buffers, to)
        kernel.set_args(to.handle, source.handle, np.int32(0))
        self.prepared = kernel, factor, to, source

    def sample(self):
        image = self.pick(self.images, where=lambda memory: memory.kind == "2d")
        to, sampler = self.pick(self.buffers, image), self.random.choice(self.samplers)
        scale = np.full(2, 1 / SIDE if sampler.normalized_coords else 1, np.float32)
        kernel = cl.Kernel(self.pixels, "sample")
        self.launch(kernel, SIDE * SIDE, (to, image), to.handle, image.handle, sampler, scale)
        beyond = {ADDRESSING.CLAMP_TO_EDGE: "edge", ADDRESSING.REPEAT: "wrap"}
        seen = np.pad(
            image.model.reshape(SIDE, SIDE, 4),
            ((0, 0), (0, SHIFT), (0, 0)),
            beyond.get(sampler.addressing_mode, "constant"),
        )[:, SHIFT:]
        to.model[:SMALL] = to.model[:SMALL] * np.uint32(3) + seen.ravel()

    def paint(self):
        image = self.pick(self.images, where=lambda memory: memory.kind == "2d")
        source, kernel = self.pick(self.buffers, image), cl.Kernel(self.pixels, "paint")
        self.launch(kernel, SIDE * SIDE, (image, source), image.handle, source.handle)
        image.model[:] = source.model[:SMALL] + np.uint32(1)

    def scan(self):
        image = self.pick(self.images, where=lambda memory: memory.kind == "1d buffer")
        to, kernel = self.pick(self.buffers, image), cl.Kernel(self.pixels, "scan")
        self.launch(kernel, SIDE * SIDE, (to, image), to.handle, image.handle)
        to.model[:SMALL] = to.model[:SMALL] * np.uint32(3) + image.model

    def transfer(self, to, source, *memories, blocks=False, **where):
        if not all(isinstance(end, cl.MemoryObjectHolder) for end in (to, source)):
            where["is_blocking"] = blocks
        self.enqueue(
            lambda queue, after: cl.enqueue_copy(queue, to, source, wait_for=after, **where),
            *memories,
            blocks=blocks,
        )

    def locate(self, memory, offset_name):
        """Some of a buffer or all of an image: its model, and the keywords that select it."""
        if memory.region:
            return memory.model, {"origin": (0,) * len(memory.region), "region": memory.region}
        offset, model = self.part_of(memory)
        return model, {offset_name: offset}

    def write(self, memory=None):
        blocks = not memory and self.random.random() < 0.3
        memory = memory or self.pick(self.copyable())
        model, where = self.locate(memory, "dst_offset")
        model[:] = values = self.values(model.size)
        self.transfer(memory.handle, values, memory, blocks=blocks, **where)

    def read(self, memory=None):
        blocks = not memory and self.random.random() < 0.3
        memory = memory or self.pick(self.copyable())
        model, where = self.locate(memory, "src_offset")
        found = np.empty_like(model)
        self.transfer(found, memory.handle, memory, blocks=blocks, **where)
        if blocks:
            np.testing.assert_array_equal(found, model, memory.kind)
        else:
            self.expected.append((found, model.copy(), memory.kind))

    def copy(self):
        other = self.pick(self.copyable())
        # PoCL 3.1 crashes on a copy between an image and a sub-buffer.
        buffer = self.pick(self.buffers, other, lambda m: m.is_whole or not other.region)
        to, source = self.random.sample([other, buffer], 2)
        count = min(to.model.size, source.model.size)
        where = {"byte_count": 4 * count}
        if other.region:
            where = {"offset": 0, **self.locate(other, None)[1]}
        self.transfer(to.handle, source.handle, to, source, **where)
        to.model[:count] = source.model[:count]

    def fill(self):
        memory, value = self.pick(self.buffers), self.values(1)
        offset, model = self.part_of(memory)
        model[:] = value
        self.enqueue(
            lambda queue, after: cl.enqueue_fill_buffer(
                queue, memory.handle, value, offset, model.nbytes, after
            ),
            memory,
        )

    def map(self):
        memory = self.pick(self.buffers)
        offset, model = self.part_of(memory)

        def call(queue, after):
            flags = cl.map_flags.READ | cl.map_flags.WRITE
            mapped, event = cl.enqueue_map_buffer(
                queue, memory.handle, flags, offset, model.size, np.uint32, wait_for=after
            )
            self.maps.append((memory, model, mapped))
            return event

        self.enqueue(call, memory, blocks=True)
        memory.storage.is_mapped = True
        self.scribble(model, self.maps[-1][2])

    def scribble(self, model, mapped):
        np.testing.assert_array_equal(mapped, model, "mapped")
        first = self.random.randrange(model.size)
        model[first::7] = mapped[first::7] = self.values(model[first::7].size)

    def unmap(self):
        if self.maps:
            memory, model, mapped = self.maps.pop(self.random.randrange(len(self.maps)))
            self.scribble(model, mapped)
            memory.storage.is_mapped = False
            self.enqueue(mapped.base.release, memory)

    def gate(self):
        """Later work on some buffer, and so on whatever that reaches, waits for a user event."""
        memory, gate = self.pick(self.buffers), cl.UserEvent(self.context)
        self.gates.append(gate)
        self.gated.add(memory.storage)
        self.enqueue(lambda queue, after: cl.enqueue_marker(queue, [gate, *after]), memory)
        self.stir(source=memory)
        self.write(memory)
        self.read(memory)

    def open_gates(self):
        for gate in self.random.sample(self.gates, len(self.gates)):
            gate.set_status(cl.command_execution_status.COMPLETE)
        self.gates, self.gated = [], set()

    def replace_buffer(self, spins=0):
        """Releases one that queued work uses. Its sub-buffers and images stay."""
        memory = self.pick(self.buffers)
        self.stir(spins, memory)
        if memory.is_whole:
            self.add_buffer(memory.model.size)
        else:
            self.add_sub_buffer()
        self.buffers.remove(memory)
        memory.handle.release()

    def replace_image(self):
        image = self.pick(self.images)
        if image in self.copyable():
            self.read(image)
        else:
            self.scan()
        self.images.remove(image)
        image.handle.release()
        self.add_image(image.kind)

    def replace_queue_and_sampler(self):
        kind = self.random.randrange(3)
        self.queues[kind] = self.make_queue(kind)
        self.samplers[kind] = self.make_sampler(kind)

    def settle(self):
        self.open_gates()
        for event, is_timed in self.pending:
            event.wait()
            assert event.command_execution_status == cl.command_execution_status.COMPLETE
            if is_timed and event.command_type == cl.command_type.NDRANGE_KERNEL:
                assert 0 < event.profile.start <= event.profile.end
        for found, expected, kind in self.expected:
            np.testing.assert_array_equal(found, expected, kind)
        self.pending, self.expected = [], []

    def step(self):
        common = [self.stir, self.write, self.read, self.copy, self.sample]
        others = [self.stir_as_prepared, self.paint, self.scan, self.fill, self.map, self.unmap]
        others += [self.gate, self.open_gates, self.settle]
        others += [self.replace_buffer, self.replace_image, self.replace_queue_and_sampler]
        self.random.choice(2 * common + others)()

    def transfer_much(self):
        large = self.pick(self.buffers, where=lambda memory: memory.model.size == LARGE)
        for _ in range(2):
            self.write(large)
            self.read(large)

    def get_into(self, situation):
        actions = {
            "mapped": self.map,
            "gated": self.gate,
            "transferring": self.transfer_much,
            "computing": lambda: self.stir(SLOW_SPINS),
            "released": lambda: (self.gate(), self.replace_buffer()),
        }
        actions.get(situation, self.settle)()

    def check_everything(self):
        while self.maps:
            self.unmap()
        for memory in self.copyable():
            found = np.empty_like(memory.model)
            where = self.locate(memory, None)[1] if memory.region else {}
            self.transfer(found, memory.handle, memory, **where)
            self.expected.append((found, memory.model.copy(), memory.kind))
        self.settle()


def main(seed, laps):
    faulthandler.dump_traceback_later(PATIENCE, exit=True)
    chance = random.Random(seed)
    worlds = [World(chance), World(chance)]
    # PoCL caches no linked program, so each one makes every waking slower.
    worlds[0].stirs.append(worlds[0].link(5))
    for lap in range(laps):
        for situation in chance.sample(SITUATIONS, len(SITUATIONS)):
            for _ in range(chance.randrange(5, 30)):
                chance.choice(worlds).step()
            chosen = chance.choice(worlds)
            for world in worlds:
                if world is not chosen or situation != "gated":
                    world.open_gates()
                if situation == "at rest":
                    world.settle()
            chosen.get_into(situation)
            print(situation, flush=True)
            sys.stdin.readline()
            faulthandler.dump_traceback_later(PATIENCE, exit=True)
        for world in worlds:
            world.check_everything()
        if lap == 0:
            worlds[1] = World(chance)
    print("agreed")


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]), int(sys.argv[2]))
    except Exception:
        # An orderly exit would wait for the work behind user events.
        sys.excepthook(*sys.exc_info())
        os._exit(1)
