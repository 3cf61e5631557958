"""Jobs that start from the arrays that a named session keeps."""

import contextlib
import json
import sys

import numpy as np
import pytest
from harness import BUILD, TRANSPORTS, wait_until
from system.wire import Wire

STREAMS = [name for name in TRANSPORTS if name != "ring"]
MIB = 1 << 20
MINE = ("--session", "mine")
# Each of these is one work-item, whatever the array's size.
FIRST_ONLY = ("--global", "1")


def keep(owner, values):
    """Leaves `a` in the session, after a launch that triples its first element."""
    np.save(owner.folder / "in.npy", np.asarray(values, "u4"))
    owner.run("stamp", "a=in.npy", "k=0", *FIRST_ONLY, *MINE, "--keep", "a")


def kept_now(owner):
    return owner.clserve("op", "add", "@a", "0", *MINE, "--wait", "60").stdout


def result(owner, job):
    owner.clserve("wait", job)
    owner.clserve("fetch", job, "--overwrite")
    return np.load(owner.folder / "out.npy")


def submit(owner, *words, **options):
    stamp = ("stamp", "a=@a", "k=1", *FIRST_ONLY, "--out", "a=out.npy")
    return owner.run(*stamp, *MINE, *words, "--detach", **options)


def recording(daemon):
    return Wire(daemon).greet(job=True, name="mine")


@pytest.mark.parametrize("over", STREAMS)
@pytest.mark.sanitize
def test_a_job_has_the_value_at_its_submission(start_daemon, owner_of, over):
    owner = owner_of(start_daemon("running_jobs=0"), over)
    keep(owner, [[1, 2], [3, 4]])
    job = submit(owner).stdout.strip()
    assert json.loads(kept_now(owner)) == [[3, 2], [3, 4]]
    owner.run("stamp", "a=@a", "k=50", *FIRST_ONLY, *MINE)
    owner.clserve("end", "mine")
    assert b"mine" not in (owner.daemon.state / "jobs" / job / "requests").read_bytes()
    owner.restart("running_jobs=1")
    assert result(owner, job).tolist() == [[10, 2], [3, 4]]


@pytest.mark.sanitize
def test_the_bytes_stay_off_the_link_and_a_cut_loses_nothing(start_daemon, owner_of):
    """Every frame that this client sends or gets is here, and none has the array's bytes."""
    owner = owner_of(start_daemon(), "tcp")
    values = np.random.default_rng(1).integers(0, 2**32, 2 * MIB + 3, "u4")
    values[0] = 0
    keep(owner, values)
    first = Wire(owner.daemon, "tcp").greet(features=["resume"], job=True, name="mine")
    first.send("recall", tag=1, id=1, name="a", kind="array")
    assert first.receive()["shape"] == [len(values)]
    first.close()
    resumed = {key: first.welcome[key] for key in ("session", "attachment")}
    second = Wire(owner.daemon, "tcp").greet(features=["resume"], job=True, attempt=1, **resumed)
    assert second.receive()["op"] == "recalled"
    output = {"name": "a", "dtype": "uint32", "shape": [len(values)], "file": "out.npy"}
    second.send("job_keep", array=1, output=output)
    assert np.array_equal(result(owner, second.call("job_submit")["job"]["id"]), values)


@pytest.mark.sanitize
def test_a_missing_or_poisoned_array_is_refused_and_the_recording_goes_on(start_owner):
    owner = start_owner()
    keep(owner, [1, 2])
    with contextlib.closing(Wire(owner.daemon).greet(name="mine")) as cut_short:
        cut_short.send("array", id=1, dtype="uint8", shape=[4 * MIB])
        cut_short.call("keep", id=1, name="half")
        cut_short.send("write", tag=1, array=1, size=4 * MIB, pull=True)
        assert cut_short.receive()["op"] == "pull"
    wire = recording(owner.daemon)
    for name, kind, code, text in [
        ("half", "array", "poisoned", "went away"),
        ("nothing", "array", "not_found", "it keeps: a half"),
        ("a", "program", "unsupported", "only arrays"),
    ]:
        refusal = wire.call("recall", id=1, name=name, kind=kind)
        assert refusal["code"] == code and text in refusal["message"]
    assert wire.call("forget", name="a")["code"] == "unsupported"
    assert wire.call("recall", id=1, name="a", kind="array")["op"] == "recalled"
    output = {"name": "a", "dtype": "uint32", "shape": [2], "file": "out.npy"}
    wire.send("job_keep", array=1, output=output)
    about = wire.call("job_submit")["job"]
    assert about["bytes"] < MIB and result(owner, about["id"]).tolist() == [3, 2]
    unnamed = Wire(owner.daemon).greet(job=True)
    assert "session's name" in unnamed.call("recall", id=1, name="a", kind="array")["message"]


@pytest.mark.sanitize
def test_a_copy_counts_against_the_spool(start_owner):
    owner = start_owner("spool_bytes_per_user=1M")
    keep(owner, np.ones(MIB))
    assert "spool_bytes_per_user" in submit(owner, expect=1).stderr
    wait_until(lambda: not owner.spool(), "an empty spool")
    assert owner.clserve("op", "sum", "@a", *MINE).stdout == f"{MIB + 2}\n"


@pytest.mark.sanitize
def test_a_recording_waits_for_a_busy_session_or_takes_it_over(start_owner):
    owner = start_owner()
    keep(owner, [1, 2])
    working = Wire(owner.daemon).greet(name="mine")
    assert "another client is working" in submit(owner, "--wait", "0.5", expect=1).stderr
    assert result(owner, submit(owner, "--take-over").stdout.strip()).tolist() == [10, 2]
    assert working.receive() is None


@pytest.mark.parametrize("how", ["taken over", "ended"])
@pytest.mark.sanitize
def test_a_recording_that_loses_its_session_stores_nothing(start_owner, how):
    owner = start_owner()
    keep(owner, [1, 2])
    wire = recording(owner.daemon)
    assert wire.call("recall", id=1, name="a", kind="array")["op"] == "recalled"
    if how == "ended":
        owner.clserve("end", "mine")
    else:
        owner.run("stamp", "a=@a", "k=1", *MINE, "--take-over")
    wire.send("job_submit", tag=1)
    assert ("was ended" if how == "ended" else "another client") in wire.receive()["message"]
    wait_until(lambda: not owner.spool(), "an empty spool")
    assert owner.jobs() == {}


PYTHON = """
import clserve, numpy as np
grid = np.arange(12, dtype="f4").reshape(3, 4)
items = np.array([(1, 0.5), (2, 1.5)], "i4,f4")
with clserve.connect(name="mine") as gpu:
    whole = gpu.asarray(grid)
    gpu.keep("whole", whole)
    gpu.keep("column", whole[::-1, 1])
    gpu.keep("items", gpu.asarray(items))
    gpu.keep("empty", gpu.zeros((0, 3), "i2"))
with clserve.record_job(session="mine") as recording:
    recording.recall("column")[...] = -1
    recording.keep("whole", recording.recall("whole"))
    recording.keep("items", recording.recall("items", items.dtype))
    recording.keep("empty", recording.recall("empty"))
    got = recording.submit().result()
assert got["whole"].tolist() == np.where(np.arange(4) == 1, -1, grid).tolist(), got
assert got["items"].tolist() == items.tolist() and got["empty"].shape == (0, 3), got
with clserve.connect(name="mine") as gpu:
    assert gpu.recall("whole").tolist() == grid.tolist()
"""


def test_views_records_and_empty_arrays_from_python(start_daemon):
    start_daemon().client().run(sys.executable, "-c", PYTHON, env={"PYTHONPATH": BUILD / "python"})


@pytest.mark.sanitize
def test_a_job_starts_from_a_session_that_sleeps_or_was_saved(start_owner):
    owner = start_owner("sleep_seconds=0.01", "swap_host_bytes=1")
    keep(owner, np.ones(MIB))
    for disturb in (lambda: None, owner.daemon.restart):
        wait_until(lambda: '"asleep"' in owner.clserve("status", "--json").stdout, "its sleep")
        disturb()
        assert result(owner, submit(owner).stdout.strip()).sum() == MIB + 9
