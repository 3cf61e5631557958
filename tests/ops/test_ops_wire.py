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


def view(array, **fields):
    return {"array": array, "dtype": "float32", **fields}


def test_fused_work_reads_views_and_creates_its_result(daemon):
    with connect(daemon) as wire:
        wire.send(
            "fused",
            queue=9,
            shape=[2],
            steps="load 0;load 1;subtract 0 1;",
            inputs=[view(1, offset=8, strides=[-4]), view(1)],
            outputs=[view(3, step=2, create=True, shape=[2])],
        )
        backwards = {"dtype": "float32", "shape": [2], "offset": 4, "strides": [-4]}
        made = {"dtype": "float32", "shape": [2]}
        fields = {"inputs": [{"array": 3}], "views": [backwards], "result": 4, "create": made}
        wire.send("operation", queue=9, name="cumsum", **fields)
        data = wire.call("read", queue=9, array=4)["data"]
        assert np.frombuffer(data, "float32").tolist() == [0, -1]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"inputs": [view(1, offset=4)]}, "reaches outside its storage of 12 bytes"),
        ({"inputs": [view(1, strides=[-4])]}, "reaches outside"),
        ({"inputs": [view(1, strides=[2])]}, "whole elements"),
        ({"inputs": [view(1)] * 33}, "at most 32 inputs"),
        ({"steps": "load 1;"}, 'the step "load 1" makes no sense'),
        ({"steps": "load 0;add 0 1;"}, "makes no sense"),
        ({"steps": "load 0;value float32;"}, "makes no sense"),
        ({"steps": "load 0;take 0 0;"}, "makes no sense"),
        ({"steps": "load 0;invert 0;"}, "invert is not defined for float32"),
        ({"steps": "value int8;", "values": b"x"}, "is float32, but its values are int8"),
        ({"reduce": "sort"}, "sort cannot reduce"),
        ({"scatter": "add"}, "offsets of int64"),
    ],
)
def test_fused_work_that_makes_no_sense_poisons_its_output(daemon, fields, words):
    with connect(daemon) as wire:
        good = {"queue": 9, "shape": [3], "steps": "load 0;"}
        good |= {"inputs": [view(1)], "outputs": [view(2)]}
        assert words in wire.call("fused", **good | fields)["message"]
        assert wire.call("read", queue=9, array=2)["code"] == "poisoned"
        wire.send("fused", **good)
        assert wire.call("read", queue=9, array=2)["data"] == VALUES.tobytes()


def test_a_new_array_holds_nothing_that_is_not_the_sessions(daemon):
    with connect(daemon) as wire:
        output = view(3, create=True, shape=[5000])
        fields = {"shape": [3], "steps": "load 0;", "inputs": [view(1)], "outputs": [output]}
        wire.send("fused", queue=9, **fields)
        assert wire.call("read", queue=9, array=3)["data"] == VALUES.tobytes().ljust(20000, b"\0")


def test_nor_does_one_that_takes_over_the_padding_of_a_result(daemon):
    """The driver hands out old bytes, and memory comes in steps of 16."""
    with connect(daemon) as wire:
        for length in range(1, 4000, 64):
            shorter = view(3, create=True, shape=[length])
            zeros = {"array": 2, "dtype": "float32", "shape": [length], "strides": [0]}
            wire.call(
                "fused", queue=9, shape=[length], steps="load 0;", inputs=[zeros], outputs=[shorter]
            )
            wire.call("release", id=3)
            longer = view(4, create=True, shape=[length + 3])
            wire.send("fused", shape=[3], steps="load 0;", inputs=[view(2)], outputs=[longer])
            assert wire.call("read", array=4)["data"] == bytes(4 * (length + 3))
            wire.call("release", id=4)
