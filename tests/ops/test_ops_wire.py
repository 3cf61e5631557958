"""The `operation` request from a plain msgpack client, which the library has not checked."""

import contextlib

import numpy as np
import pytest
from system.wire import Wire

pytestmark = pytest.mark.sanitize
VALUES = np.array([3, 1, 2], "float32")


def connect(daemon, context=0):
    """Array 1 holds VALUES, and array 2 is zeros of the same type."""
    wire = Wire(daemon).greet()
    if context:
        wire.send("context", id=context)
    wire.send("queue", id=9, context=context, timed=True)
    for number in (1, 2):
        wire.send("array", id=number, context=context, dtype="float32", shape=[3])
    wire.send("write", queue=9, array=1, data=VALUES.tobytes())
    return contextlib.closing(wire)


@pytest.mark.parametrize("context", [0, 5])
def test_an_operation_runs_and_is_timed(daemon, context):
    with connect(daemon, context) as wire:
        done = wire.call("operation", queue=9, name="sort", inputs=[{"array": 1}], result=2)
        assert 0 < done["times"][2] < done["times"][3]
        half = {"dtype": "float32", "value": np.float32(0.5).tobytes()}
        inputs, settings = [{"array": 2}, half, {"number": 10}], ["expr=x*h + n"]
        wire.send("operation", queue=9, name="evaluate", inputs=inputs, settings=settings, result=2)
        data = wire.call("read", queue=9, array=2)["data"]
        assert np.frombuffer(data, "float32").tolist() == [10.5, 11, 11.5]
        for number in (1, 2, 9, context):
            wire.send("release", id=number)
        assert wire.call("finish")["op"] == "done"


@pytest.mark.parametrize(
    ("name", "inputs", "words"),
    [
        ("sum", [{"array": 1}], "the result is float32 [], but the array for it is float32 [3]"),
        ("nope", [{"array": 1}], 'no operation "nope"'),
        ("sort", [{"array": 77}], "no array has id 77"),
        ("sort", [{"array": 3}], "expects numbers, got record4 [3]"),
        ("sort", [{"array": 4}], "different contexts"),
        ("evaluate", [{"array": 1}] * 17, "takes 1 to 16 inputs, got 17"),
        ("add", [{"array": 1}, {}], "input 2: it must be"),
        ("add", [{"array": 1}, {"dtype": "float32", "value": bytes(64)}], "input 2: it must be"),
    ],
)
def test_a_refusal_poisons_the_result(daemon, name, inputs, words):
    with connect(daemon) as wire:
        wire.send("array", id=3, dtype="record4", shape=[3])
        wire.send("context", id=5)
        wire.send("array", id=4, context=5, dtype="float32", shape=[3])
        refusal = wire.call("operation", queue=9, name=name, inputs=inputs, result=2)
        assert words in refusal["message"]
        assert wire.call("read", queue=9, array=2)["code"] == "poisoned"
        assert wire.call("read", queue=9, array=1)["data"] == VALUES.tobytes()
