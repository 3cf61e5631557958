"""The spool: its limits, a full disk, its format, and who may run it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import CLSERVE, CLSERVED, run, wait_until

pytestmark = pytest.mark.sanitize
MIB = 1 << 20


def large(owner, mebibytes):
    """The words for a job with this much input, and as much output."""
    np.save(owner.folder / "large.npy", np.arange(mebibytes * MIB // 4, dtype="u4"))
    return ["stamp", "a=large.npy", "k=5", "--global", "1000", "--out", "a=out.npy"]


def check_large(owner, job, mebibytes):
    owner.clserve("wait", job)
    assert owner.clserve("fetch", "--overwrite", job).stdout == "stamp 5\n"
    wanted = np.arange(mebibytes * MIB // 4, dtype="u4")
    wanted[:1000] = wanted[:1000] * 3 + 5
    assert np.array_equal(np.load(owner.folder / "out.npy", mmap_mode="r"), wanted)


@pytest.mark.parametrize("limit", ["spool_bytes_per_user", "spool_bytes"])
def test_a_spool_limit_refuses_with_the_numbers(start_owner, owner_of, limit):
    owner = start_owner(f"{limit}=20M", "running_jobs=0")
    other = owner_of(owner.daemon, "tcp", "other")
    first = owner.submit(*large(owner, 8))
    # The first fails on its input, the second only on its output.
    for mebibytes in (24, 3):
        refusal = owner.run(*large(owner, mebibytes), "--detach", expect=1).stderr
        assert f"under {limit}, which is 20971520 bytes" in refusal
        assert "(3.9 MiB) left" in refusal
        wait_until(lambda: owner.spool() == [first], "the refused job's removal")
    other.run(*large(owner, 3), "--detach", expect=int(limit == "spool_bytes"))
    owner.restart("running_jobs=1")
    check_large(owner, first, 8)
    on_disk = sum(file.stat().st_size for file in (owner.daemon.state / "jobs" / first).iterdir())
    assert owner.jobs()[first]["bytes"] == on_disk < 9 * MIB
    check_large(owner, owner.submit(*large(owner, 3)), 3)


def test_the_number_of_jobs_is_limited(start_owner):
    owner = start_owner("jobs_per_user=1")
    first = owner.stamp(1)
    assert "jobs_per_user" in owner.run("stamp", "a=[0]", "k=2", "--detach", expect=1).stderr
    owner.clserve("cancel", "--remove", first)
    assert owner.has_stamp(owner.stamp(2), 2)


def test_printed_text_takes_only_the_room_that_is_left(start_owner):
    owner = start_owner("spool_bytes_per_user=400K")
    whole, cut = (owner.submit("chatter", f"lines={n}", "--global", "1") for n in (2000, 6000))
    owner.clserve("wait", cut)
    assert len(owner.clserve("fetch", whole).stdout.splitlines()) == 2000
    text = owner.clserve("fetch", cut).stdout
    assert text.startswith("line        0") and text.endswith("output was dropped here]\n")
    assert sum(job["bytes"] for job in owner.jobs().values()) <= 400 * 1024


def fill(path):
    with path.open("ab", buffering=0) as file, pytest.raises(OSError, match="No space"):
        while True:
            file.write(bytes(4096))


def test_a_full_disk_refuses_new_jobs_and_loses_none(small_disk, start_owner, tmp_path):
    (tmp_path / "state").symlink_to(small_disk)
    owner = start_owner("running_jobs=0", folder=tmp_path)
    big, dropped = owner.submit(*large(owner, 4)), owner.stamp(1)
    for mebibytes in (20, 5):
        assert "disk is full" in owner.run(*large(owner, mebibytes), "--detach", expect=1).stderr
        wait_until(lambda: len(owner.spool()) == 2, "the refused job's removal")
    fill(small_disk / "filler")
    assert "disk is full" in owner.run("stamp", "a=[0]", "k=1", "--detach", expect=1).stderr
    owner.clserve("cancel", dropped)
    fill(small_disk / "filler")
    owner.restart("running_jobs=1")
    check_large(owner, big, 4)
    assert owner.states() == ["done", "cancelled"]
    (small_disk / "filler").unlink()
    assert owner.has_stamp(owner.stamp(2), 2)


def test_a_daemon_without_jobs_writes_nothing(start_owner, tmp_path):
    cache = f"cache_dir={tmp_path}/cache"
    run(CLSERVED, "--state-dir", tmp_path / "state", "--set", cache, "--", CLSERVE, "jobs")
    assert not (tmp_path / "state").exists()
    owner = start_owner()
    assert owner.jobs() == {}
    owner.clserve("wait", "nosuchjob", expect=1)
    assert not (owner.daemon.state / "jobs").exists()


def test_two_daemons_never_run_one_spool(start_owner, tmp_path):
    first = start_owner("running_jobs=0")
    job = first.stamp(3)
    (tmp_path / "state").symlink_to(first.daemon.state)
    second = start_owner(folder=tmp_path)
    assert "another daemon" in second.clserve("jobs", expect=1).stderr
    assert "another daemon" in second.run("stamp", "a=[0]", "k=1", "--detach", expect=1).stderr
    assert first.states() == ["queued"]
    first.daemon.kill()
    wait_until(lambda: f"job {job}: done" in second.daemon.log(), "the second daemon's turn")
    assert second.has_stamp(job, 3)


def test_a_private_daemon_runs_jobs_only_if_asked_about_them(start_owner, state_file):
    owner = start_owner("running_jobs=0")
    job = owner.stamp(3)
    owner.daemon.kill()
    cache = next(word for word in owner.daemon.settings if word.startswith("cache_dir="))
    private = [CLSERVED, "--state-dir", owner.daemon.state, "--set", cache, "--", CLSERVE]
    run(*private, "run", Path(__file__).with_name("kernels.cl"), "stamp", "a=[0]", "k=1")
    assert "attempts" not in state_file(owner.daemon.state / "jobs" / job).stored["job"]
    run(*private, "wait", job)
    assert run(*private, "fetch", job).stdout == "stamp 3\n[3, 6]\n"


@pytest.fixture
def sample(start_daemon, owner_of, state_file, tmp_path):
    """The owner of format-1/, whose daemon is stopped. Those files must never change."""
    daemon = start_daemon("job_expiry_seconds=1e9")
    device = json.loads(daemon.client().clserve("devices", "--json").stdout)[0]["name"]
    daemon.kill()
    shutil.copytree(Path(__file__).with_name("format-1"), daemon.state / "jobs")
    for job in ("queued", "running"):
        state = state_file(daemon.state / "jobs" / job)
        state.stored["job"]["device"] = device
        state.save()
    return owner_of(daemon, "tcp", "sample")


def test_format_1_can_be_read(sample):
    sample.restart()
    assert sample.has_stamp("done", 1)
    assert sample.has_stamp("running", 2)
    sample.clserve("wait", "queued")
    assert sample.clserve("fetch", "queued").stdout == "stamp 3\n"
    wanted = np.arange(17000, dtype="u4") * 3 + 3
    assert np.array_equal(np.load(sample.folder / "a.npy"), wanted)
    assert "timed out after 0.3 s" in sample.clserve("fetch", "failed", expect=1).stderr
    assert {job: about["attempts"] for job, about in sample.jobs().items()} == {
        "done": 1,
        "failed": 1,
        "running": 2,
        "queued": 1,
    }


def test_a_later_format_or_a_damaged_state_is_left_alone(sample, state_file):
    spool = sample.daemon.state / "jobs"
    state_file(spool / "queued").save(version=3)
    (spool / "failed/state").write_bytes(bytes(range(256)) * 32)
    (spool / "notes.txt").write_text("an administrator's")
    before = {path: path.read_bytes() for path in spool.glob("[qf]*/*")}
    sample.restart()
    assert sample.has_stamp("running", 2)
    assert list(sample.jobs()) == ["done", "running"]
    assert "job queued is left as it is: it is stored in format 3" in sample.daemon.log()
    assert "job failed is left as it is: its state is damaged" in sample.daemon.log()
    assert {path: path.read_bytes() for path in spool.glob("[qf]*/*")} == before


def test_a_torn_state_falls_back_to_the_one_before(sample, state_file):
    state = state_file(sample.daemon.state / "jobs/running")
    state.stored["job"]["state"] = "done"
    state.save()
    state.write(
        state.path.read_bytes()[state.sequence % 2 * state.half :][:60] + bytes(9), state.sequence
    )
    sample.restart()
    assert sample.has_stamp("running", 2)


@pytest.mark.parametrize("keep", [0, 30, 1000, -1])
def test_files_that_were_cut_short_give_errors(sample, keep):
    spool = sample.daemon.state / "jobs"
    for path in (spool / "queued/requests", spool / "done/results"):
        path.write_bytes(path.read_bytes()[:-1][: keep if keep >= 0 else None])
    sample.restart()
    assert "damaged" in sample.clserve("wait", "queued", expect=1).stderr
    assert "damaged" in sample.clserve("fetch", "done", expect=1).stderr


def test_a_job_does_not_move_to_another_device(sample, state_file):
    state = state_file(sample.daemon.state / "jobs/queued")
    state.stored["job"]["device"] = "a card that is gone"
    state.save()
    sample.restart()
    assert "submitted for a card that is gone" in sample.clserve("wait", "queued", expect=1).stderr


def test_a_long_list_is_whole_and_in_order(sample, state_file):
    spool, names = sample.daemon.state / "jobs", [f"copy{n}" for n in range(700)]
    for n, name in enumerate(names):
        state = state_file(shutil.copytree(spool / "done", spool / name))
        state.stored["job"].update(id=name, submitted=1 + n // 3)
        state.save()
    sample.restart()
    listed = sample.jobs()
    assert sorted(list(listed)[:700]) == sorted(names) and len(listed) == 704
    times = [job["submitted"] for job in listed.values()]
    assert times == sorted(times)


@pytest.mark.slow
def test_results_of_more_than_4_gib(start_owner):
    owner = start_owner()
    size = 2**28 + 2**20
    outputs = [word for n in range(4) for word in ("--out", f"a=a{n}.npy")]
    np.save(owner.folder / "large.npy", np.arange(size, dtype="u4"))
    job = owner.submit(
        "stamp", "a=large.npy", "k=5", "--global", "1000", *outputs, "--out", "a=out.npy"
    )
    check_large(owner, job, size * 4 // MIB)
    supervisor = Path(f"/proc/{owner.daemon.process.pid}/status").read_text()
    assert int(supervisor.split("VmHWM:")[1].split()[0]) < 64 * 1024
    owner.clserve("cancel", "--remove", job)
