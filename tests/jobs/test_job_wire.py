"""Jobs over a bare socket, as the protocol's page states it, and clients that get it wrong."""

import pytest
from harness import CLSERVED, run, wait_until
from system.wire import Wire

pytestmark = pytest.mark.sanitize
OUTPUT = {"name": "a", "dtype": "uint8", "shape": [6]}


def recording(daemon, transport="unix"):
    wire = Wire(daemon, transport).greet(job=True)
    assert wire.welcome["features"] == ["fused", "job", "packing", "store"]
    wire.send("array", id=1, dtype="uint8", shape=[6])
    return wire


def test_a_plain_client_submits_and_fetches(daemon):
    wire = recording(daemon, "tcp")
    wire.send("write", tag=1, array=1, size=6)
    wire.send("data", tag=1, data=b"abc")
    wire.send("job_keep", array=1, output=OUTPUT)
    wire.send("job_submit", tag=2, name="by hand")
    wire.send("data", tag=1, data=b"def")
    assert wire.receive() == {"op": "done", "tag": 1}
    job = wire.receive()["job"]["id"]
    assert wire.receive() is None

    control = Wire(daemon, "tcp").greet(control=True)
    assert control.call("job", id=job, wait=True)["job"]["outputs"] == [OUTPUT]
    assert control.call("job_fetch", id=job)["op"] == "done"
    assert control.call("job_read", output="a")["data"] == b"abcdef"
    assert control.call("job_read", output="a", offset=2, size=3)["data"] == b"cde"
    for wrong in ({"offset": 7}, {"size": 7}, {"offset": 2, "size": 2**64 - 1}, {"size": "all"}):
        assert control.call("job_read", output="a", **wrong)["code"] == "invalid"
    assert control.call("job_read", output="../state")["code"] == "not_found"
    assert control.call("jobs")["code"] == "unsupported"
    assert control.call("job_read")["data"] == b""


def test_the_token_is_not_stored(start_daemon):
    daemon = start_daemon("running_jobs=0")
    job = recording(daemon, "tcp").call("job_submit")["job"]["id"]
    stored = (daemon.state / "jobs" / job / "requests").read_bytes()
    assert b"hello" in stored and daemon.token().encode() not in stored


def test_a_recording_that_goes_wrong_leaves_nothing(start_owner):
    owner = start_owner()
    write = ("write", {"tag": 1, "array": 1, "size": 6})
    for code, *requests in [
        ("protocol", ("data", {"tag": 9, "data": b"x"})),
        ("protocol", write, ("data", {"tag": 1, "data": b"1234567"})),
        ("protocol", write, ("data", {"tag": 1, "offset": 3, "data": b"123"})),
        ("protocol", write, ("job_submit", {"tag": 2}), ("finish", {"tag": 3})),
        ("invalid", ("write", {"tag": 1, "array": 1})),
        ("invalid", ("launch", {"tag": 1, "kernel": "first"})),
        ("invalid", ("job_keep", {"array": 1})),
        ("unsupported", ("write", {"tag": 1, "array": 1, "size": 6, "shared": 1})),
        ("unsupported", ("job_claim", {"bytes": 1})),
        ("limit", ("write", {"tag": 1, "array": 1, "size": 2**64 - 1})),
        ("limit", ("job_keep", {"array": 1, "output": {**OUTPUT, "shape": [2**62]}})),
    ]:
        wire = recording(owner.daemon)
        for op, fields in requests:
            wire.send(op, **fields)
        farewell = wire.receive()
        assert (farewell["code"], farewell["fatal"]) == (code, True), requests
        assert wire.receive() is None
        wire.close()
    vanishing = recording(owner.daemon)
    vanishing.send(write[0], **write[1])
    vanishing.send("job_submit", tag=2)
    assert vanishing.call("ping")["op"] == "done"
    vanishing.close()
    wait_until(lambda: not owner.spool(), "an empty spool")
    assert owner.jobs() == {}


def test_an_output_that_is_larger_than_its_array_fails_the_job(daemon, owner):
    wire = recording(daemon)
    wire.send("job_keep", array=1, output={**OUTPUT, "shape": [7]})
    job = wire.call("job_submit")["job"]["id"]
    assert 'output "a"' in owner.clserve("wait", job, expect=1).stderr
    control = Wire(daemon).greet(control=True)
    control.call("job_fetch", id=job)
    assert control.call("job_read", output="a")["code"] == "not_found"


def test_a_revoked_token_ends_a_recording(start_owner):
    owner = start_owner()
    wire = recording(owner.daemon, "tcp")
    assert wire.call("ping")["op"] == "done" and owner.spool()
    run(CLSERVED, "token", "revoke", "tester", "--state-dir", owner.daemon.state)
    assert wire.receive() is None
    wait_until(lambda: not owner.spool(), "an empty spool")


def test_waiters_may_leave_and_are_told_of_removal(start_daemon):
    daemon = start_daemon("running_jobs=0")
    job = recording(daemon).call("job_submit")["job"]["id"]
    leaving, staying = (Wire(daemon).greet(control=True) for _ in range(2))
    for wire in (leaving, staying):
        wire.send("job", tag=1, id=job, wait=True)
        assert wire.call("job_fetch", id=job)["code"] == "busy"
    leaving.close()
    assert Wire(daemon).greet(control=True).call("job_remove", id=job)["op"] == "done"
    assert staying.receive()["code"] == "not_found"


def test_a_worker_cannot_read_the_spool(daemon, owner):
    job = owner.stamp(987654)
    owner.clserve("wait", job)
    printed = daemon.state / "jobs" / job / "printed"
    assert printed.read_text() == "stamp 987654\n"
    # The library would send the file along. A compiler that could open it would quote it.
    reply = Wire(daemon).greet().call("program", id=1, source=f'#include "{printed}"\n'.encode())
    assert reply["code"] == "build" and b"printed" in reply["log"]
    assert b"stamp" not in reply["log"]
