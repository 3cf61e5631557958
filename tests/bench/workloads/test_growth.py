"""Ten times as many queues take the worker about ten times as many instructions."""

import contextlib
import struct

import pytest
from bench.instructions import daemon_with_profiled_worker, own_instructions
from harness import BUILD
from system.wire import Wire, frame

GATE, END, ARRAY, FIRST_QUEUE = 1, 2, 1, 10
FEW, MANY = 100, 1000


def fill(queue, after):
    """Its tag, its place in the array and its value are all the queue's id."""
    place = {"array": ARRAY, "offset": 4 * queue, "size": 4}
    pattern = struct.pack("<I", queue)
    return frame("fill", tag=queue, queue=queue, after=[after], pattern=pattern, **place)


def chain(queues):
    return [fill(queue, after) for queue, after in zip(queues, [GATE, *queues], strict=False)]


def fan(queues):
    return [fill(queue, GATE) for queue in queues]


def work(wire, pattern, count):
    queues = list(range(FIRST_QUEUE, FIRST_QUEUE + count))
    wire.send("array", id=ARRAY, dtype="uint32", shape=[FIRST_QUEUE + count])
    wire.write(b"".join(frame("queue", id=queue) for queue in queues))
    wire.write(frame("event", tag=GATE) + b"".join(pattern(queues)))
    wire.write(frame("marker", tag=END, after=queues) + frame("signal", event=GATE))
    replies = [wire.receive() for _ in range(count + 2)]
    assert {reply["op"] for reply in replies} == {"done"} and replies[-1]["tag"] == END
    values = wire.call("read", array=ARRAY, offset=4 * FIRST_QUEUE)["data"]
    assert values == struct.pack(f"<{count}I", *queues)
    wire.write(b"".join(frame("release", id=number) for number in (ARRAY, *queues)))


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_instructions_grow_with_the_number_of_queues(tmp_path, device):
    """A GPU's worker polls, and leaves waits to the driver. So PoCL is made to pass for one."""
    posing = f"driver_env=LD_PRELOAD={BUILD}/bin/libposing-as-gpu.so"
    settings = ("driver=libpocl.so.2", *([posing] if device == "gpu" else []))
    counts = {}
    with (
        daemon_with_profiled_worker(tmp_path, *settings) as daemon,
        contextlib.closing(Wire(daemon).greet()) as wire,
    ):
        assert wire.welcome["device"]["type"] == device
        wire.call("ping")  # each ping ends a profile
        cases = [(pattern, count) for pattern in (chain, fan) for count in (FEW, MANY)]
        for dump, (pattern, count) in enumerate(cases, 2):
            work(wire, pattern, count)
            wire.call("ping")
            profile = tmp_path / f"worker-{daemon.workers()[0]}.{dump}"
            counts[pattern.__name__, count] = own_instructions(profile)
    print(counts)
    for name in ("chain", "fan"):
        assert 5 < counts[name, MANY] / counts[name, FEW] < 13, counts
