"""The protocol as a second client sees it, and what bad input gets."""

import contextlib
import fcntl
import os
import socket
import struct

import msgpack
import pytest
from harness import wait_until
from system.wire import MIB, RingWire, Wire, frame

pytestmark = pytest.mark.sanitize
every_stream = pytest.mark.parametrize("stream", ["ring", "unix", "tcp"])
plain_streams = pytest.mark.parametrize("stream", ["unix", "tcp"])


@pytest.fixture
def connect(daemon):
    """Opens connections, and closes them afterwards."""
    opened = []

    def connect(stream="unix", to=daemon):
        opened.append(RingWire(to) if stream == "ring" else Wire(to, stream))
        return opened[-1]

    yield connect
    for wire in opened:
        wire.close()


@pytest.fixture(scope="module")
def bystander(daemon):
    with contextlib.closing(Wire(daemon).greet()) as wire:
        wire.send("array", id=1, dtype="uint8", shape=[4])
        wire.send("write", array=1, data=b"safe")
        yield wire


@pytest.fixture(autouse=True)
def bystander_is_unharmed(bystander):
    yield
    assert bystander.call("read", array=1)["data"] == b"safe"


def assert_error(reply, code, text):
    assert (reply["op"], reply.get("code")) == ("error", code), reply
    assert text in reply["message"]


def assert_ended(wire, code, text):
    reply = wire.receive()
    assert_error(reply, code, text)
    assert reply["fatal"] and "tag" not in reply
    assert wire.receive() is None


def framed(body):
    return struct.pack("<I", len(body)) + body


MALFORMED = {
    "oversized": (b"\xff\xff\xff\xff", "over the limit"),
    "empty": (framed(b""), "malformed"),
    "no map": (framed(msgpack.packb([1])), "map"),
    "no op": (framed(msgpack.packb({"tag": 1})), '"op"'),
    "negative tag": (frame("ping", tag=-1), '"tag"'),
    "trailing bytes": (framed(msgpack.packb({"op": "ping"}) + b"x"), "follow"),
    "claims 4 billion items": (framed(b"\xdd\xff\xff\xff\xff"), "needs more"),
    "nested deeply": (framed(b"\x91" * 10000 + b"\x00"), "map"),
}


@every_stream
@pytest.mark.parametrize("fault", MALFORMED)
def test_a_malformed_frame_ends_the_session(connect, stream, fault):
    wire = connect(stream).greet()
    wire.write(MALFORMED[fault][0])
    assert_ended(wire, "protocol", MALFORMED[fault][1])


@plain_streams
def test_a_malformed_greeting_is_answered(connect, stream):
    others = [(frame("ping"), "hello"), (b"GET / HTTP/1.1\r\n\r\n", "over the limit of 16384")]
    for data, text in [*MALFORMED.values(), *others]:
        wire = connect(stream)
        wire.write(data)
        assert_ended(wire, "protocol", text)


@plain_streams
def test_a_client_that_never_greets_is_told_and_dropped(start_daemon, connect, stream):
    hasty = start_daemon("greeting_seconds=0.2", "spares=0")
    silent, halting = connect(stream, hasty), connect(stream, hasty)
    halting.write(frame("hello", version=1)[:-1])
    for wire in (silent, halting):
        assert_ended(wire, "timeout", "greeting")


@every_stream
def test_a_bad_request_gets_an_error_and_the_session_lives(connect, stream):
    wire = connect(stream).greet()
    wire.send("array", id=1, dtype="int32", shape=[4])
    for op, fields, code, text in [
        ("teleport", {}, "unsupported", "teleport"),
        ("read", {"array": 77}, "not_found", "77"),
        ("read", {"array": "one"}, "invalid", '"array" must be'),
        ("read", {"array": 1, "queue": 77}, "not_found", "77"),
        ("read", {"array": 1, "offset": 2, "size": 4}, "invalid", "whole elements"),
        ("read", {"array": 1, "offset": 8, "size": 2**64 - 4}, "invalid", "do not fit"),
        ("launch", {"kernel": 1, "global": [1]}, "type", "not kernel"),
        ("release", {"id": 77}, "not_found", "77"),
        ("signal", {"event": 77}, "not_found", "77"),
        ("array", {"id": 1, "dtype": "int8"}, "invalid", "in use"),
        ("array", {"id": 2**40, "dtype": "int8"}, "invalid", "between"),
        ("array", {"id": 2, "dtype": "int8", "shape": [2**32] * 2}, "invalid", "overflows"),
        ("array", {"id": 3, "dtype": "int8", "shape": [1] * 9}, "limit", "8 dimensions"),
        ("array", {"id": 4, "dtype": "float"}, "invalid", "unknown dtype"),
        ("program", {"id": 5, "headers": [{"name": "../a.h"}]}, "invalid", "relative path"),
        ("program", {"id": 6, "options": "-D"}, "invalid", "no value"),
    ]:
        assert_error(wire.call(op, **fields), code, text)
    assert wire.call("read", array=1, colour="unknown keys are ignored")["data"] == bytes(16)


@every_stream
def test_an_untagged_failure_surfaces_at_the_next_read_and_finish(connect, stream):
    wire = connect(stream).greet()
    wire.send("array", id=1, dtype="uint8", shape=[4])
    wire.send("write", array=1, data=b"too long")
    assert_error(wire.call("read", array=1), "poisoned", "(write) failed")
    assert_error(wire.call("finish"), "invalid", "(write) failed")
    assert wire.call("finish")["op"] == "done"
    wire.send("release", id=1)
    wire.send("array", id=1, dtype="uint8", shape=[2])
    assert wire.call("read", array=1)["data"] == bytes(2)


def test_the_worker_checks_launches_itself(connect):
    wire = connect().greet()
    source = "kernel void scale(global float *a, float k) { a[get_global_id(0)] *= k; }"
    wire.send("program", id=1, source=source)
    signature = wire.call("kernel", id=2, program=1, name="scale")
    assert [param["dtype"] for param in signature["params"]] == ["float32"] * 2
    wire.send("array", id=3, dtype="float64", shape=[6])
    for args, text in [
        ([{"array": 3}, {"number": 2}], "expects float32"),
        ([{"number": 4096}, {"number": 2}], "expects an array"),
        ([{"null": True}], "takes 2 arguments"),
    ]:
        assert_error(wire.call("launch", kernel=2, args=args, **{"global": [6]}), "type", text)


@plain_streams
def test_chunks_interleave_and_wait_for_an_event(connect, stream):
    wire = connect(stream).greet()
    data = os.urandom(3 * MIB)
    wire.send("event", tag=9)
    for array in (1, 2):
        wire.send("array", id=array, dtype="uint8", shape=[len(data)])
        wire.send("write", tag=array, array=array, after=[9])
    for start in range(0, len(data), MIB):
        for array in (1, 2):
            wire.send("data", tag=array, data=data[start : start + MIB])
        assert wire.call("ping")["op"] == "done"
    wire.send("signal", event=9)
    assert [wire.receive() for _ in range(3)] == [{"op": "done", "tag": tag} for tag in (9, 1, 2)]
    assert wire.call("read", array=2)["data"] == data


def test_slots_carry_a_transfer_each_way(connect):
    wire = connect("ring").greet()
    data, back = os.urandom(5 * MIB), bytearray()
    wire.send("array", id=1, dtype="uint8", shape=[len(data)])
    wire.send("write", tag=1, array=1, pull=True)
    while (pull := wire.receive())["op"] == "pull":
        start = pull.get("offset", 0)
        wire.memory[wire.slot(pull["slot"], pull["size"])] = data[start : start + pull["size"]]
        wire.send("data", tag=1, slot=pull["slot"])
    wire.send("read", tag=2, array=1)
    while (part := wire.receive())["op"] == "data":
        back += wire.memory[wire.slot(part["slot"], part["size"])]
        wire.send("taken", slot=part["slot"])
    assert part == {"op": "done", "tag": 2} and back == data


WAITING_WRITE = frame("array", id=1, dtype="uint8", shape=[4]) + frame("write", tag=1, array=1)
VIOLATIONS = {
    "stray chunk": (frame("data", tag=5, data=b"x"), "protocol", "no write is waiting"),
    "too many bytes": (WAITING_WRITE + frame("data", tag=1, data=b"12345"), "protocol", "more"),
    "tag in use": (frame("event", tag=1) * 2, "protocol", "still awaits"),
    "slot not lent": (frame("taken", slot=3), "protocol", "not lent"),
    "late ring": (frame("ping") + frame("ring", version=1), "protocol", "first request"),
    "untagged wrong type": (frame("write", array="one"), "invalid", "must be"),
    "untagged id in use": (frame("array", id=1, dtype="int8") * 2, "invalid", "in use"),
}


@pytest.mark.parametrize("fault", VIOLATIONS)
def test_a_violation_that_could_mislead_ends_the_session(connect, fault):
    wire = connect().greet()
    wire.write(VIOLATIONS[fault][0])
    assert_ended(wire, *VIOLATIONS[fault][1:])


def test_a_ring_with_a_wild_counter_ends_the_session(connect):
    wire = connect("ring").greet()
    wire.publish(2**31)
    assert wire.receive() is None


def test_shared_memory_must_be_sealed_and_large_enough(connect):
    wire = connect().greet()

    def share(number, seals, size):
        with open(os.memfd_create("test", os.MFD_ALLOW_SEALING), "wb", buffering=0) as memory:
            memory.write(b"shared".ljust(4096))
            fcntl.fcntl(memory, fcntl.F_ADD_SEALS, seals)
            request = frame("share", tag=1, id=number, size=size)
            socket.send_fds(wire.socket, [request], [memory.fileno()])
        return wire.receive()

    assert_error(share(1, 0, 4096), "invalid", "sealed")
    assert_error(share(2, fcntl.F_SEAL_SHRINK, 8192), "invalid", "4096 bytes")
    assert_error(wire.call("share", id=3, size=4096), "unsupported", "no descriptor")
    assert share(4, fcntl.F_SEAL_SHRINK, 4096)["op"] == "done"
    wire.send("array", id=5, dtype="uint8", shape=[6])
    assert_error(wire.call("write", array=5, shared=4, shared_offset=4091), "invalid", "not fit")
    wire.send("write", array=5, shared=4)
    assert wire.call("read", array=5)["data"] == b"shared"


@plain_streams
def test_a_gibibyte_of_requests_before_any_read_gets_its_results(connect, stream):
    wire = connect(stream).greet()
    wire.send("array", id=1, dtype="uint8", shape=[MIB])
    for tag in range(1, 1025):
        wire.send("write", tag=tag, array=1, data=struct.pack("<I", tag) * (MIB // 4))
    wire.send("read", tag=2000, array=1, size=4)
    assert [wire.receive().get("tag") for _ in range(1024)] == list(range(1, 1025))
    assert wire.receive()["data"] == struct.pack("<I", 1024)


@every_stream
def test_a_gibibyte_whose_replies_nobody_reads_gets_an_error(connect, bystander, stream):
    wire = connect(stream).greet()
    wire.send("array", id=1, dtype="uint8", shape=[MIB // 16])
    for tag in range(1, 16385):
        wire.send("write", array=1, data=bytes(MIB // 16))
        wire.send("read", tag=tag, array=1)
        if tag % 1000 == 0:
            assert bystander.call("ping")["op"] == "done"
    while (reply := wire.receive())["op"] != "error":
        pass
    assert_error(reply, "limit", "does not read its replies")


def test_requests_behind_an_event_that_never_comes_get_an_error(connect):
    wire = connect().greet()
    wire.send("array", id=1, dtype="uint8", shape=[MIB])
    wire.send("event", tag=1)
    with contextlib.suppress(ConnectionError):
        for _ in range(100):
            wire.send("write", array=1, after=[1], data=bytes(MIB))
    assert_error(wire.receive(), "limit", "wait for an event")


def test_a_client_that_leaves_in_mid_frame_frees_its_worker(daemon, connect):
    wire = connect().greet()
    wire.write(frame("write", array=1, data=bytes(MIB))[:-1000])
    wire.close()
    wait_until(lambda: f"session {wire.welcome['session']}: ended" in daemon.log(), "its end")


def test_a_control_connection_answers_queries(connect):
    control = connect().greet(control=True)
    listing = control.call("devices")
    chosen = listing["devices"][listing.get("chosen", 0)]
    facts = {fact["key"]: fact.get("value") for fact in chosen.pop("facts")}
    assert facts[0x902] == chosen["platform"].encode() + b"\0"  # CL_PLATFORM_NAME
    assert chosen == connect().greet().welcome["device"]
    assert_error(control.call("teleport"), "unsupported", "teleport")
    assert_error(control.call("devices", device="abacus"), "no_device", "abacus")
