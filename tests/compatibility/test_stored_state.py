"""The jobs and sessions that a release stored open whole. record.py says what they are."""

import contextlib
import json
import shutil
import struct
import zlib
from pathlib import Path

import msgpack
import pytest
from harness import wait_until
from jobs.conftest import StateFile
from sharing.user import FIRST_KERNEL, User

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/state.json"))
ROOT_HALF = 8192
pytestmark = pytest.mark.sanitize


def move_session(path, device):
    with path.open("r+b") as file:
        for offset in (0, ROOT_HALF):
            file.seek(offset + 4)
            root = msgpack.unpackb(file.read(*struct.unpack("<I", file.read(4))))
            root["about"]["device_name"] = device
            body = msgpack.packb(root)
            half = (struct.pack("<I", len(body)) + body).ljust(ROOT_HALF - 4, b"\0")
            file.seek(offset)
            file.write(struct.pack("<I", zlib.crc32(half)) + half)


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def upgraded(request, daemon, start_daemon, tmp_path):
    """A daemon on a copy of that state, in which only the first device's name has been changed."""
    release, state = request.param, tmp_path / "state"
    device = json.loads(daemon.client().clserve("devices", "--json").stdout)[0]["name"]
    shutil.copytree(release, state)
    state.chmod(0o700)
    for path in list((state / "sessions").iterdir()):
        move_session(path.rename(path.with_name(path.name.replace("%3A", ":"))), device)
    for folder in (state / "jobs").iterdir():
        job = StateFile(folder)
        job.stored["job"]["device"] = device
        job.save()
    upgraded = start_daemon("job_expiry_seconds=1e9", folder=tmp_path)
    upgraded.tokens["sample"] = (release / "token.txt").read_text().strip()
    return upgraded, json.loads((release / "state.json").read_text())


def test_jobs_run_and_give_their_results(upgraded, tmp_path):
    daemon, about = upgraded
    client = daemon.client("tcp", "sample")
    for state, result in (("done", "[2, 4]\n"), ("queued", "[3, 6]\n")):
        client.clserve("wait", about["jobs"][state])
        assert client.clserve("fetch", about["jobs"][state], cwd=tmp_path).stdout == result


def test_a_named_session_has_what_it_kept(upgraded):
    with contextlib.closing(User(upgraded[0], "sample", name="left")) as user:
        user.recall(1, "a")
        user.do("recall", id=2, name="program", kind="program")
        user.kernels["add"] = FIRST_KERNEL
        user.do("kernel", id=FIRST_KERNEL, program=2, name="add")
        user.run("add", 1, 2)
        user.check(1, 7)


def test_a_session_goes_on_where_it_was(upgraded):
    daemon, about = upgraded
    with contextlib.closing(User(daemon, "sample", name="whole", **about["resuming"])) as user:
        wait_until(lambda: ": awake" in daemon.log(), "the session")
        user.counts[1] = 256
        user.send("signal", event=about["event"])
        assert user.receive() == {"op": "done", "tag": about["event"]}
        user.do("finish", queue=9)
        user.check(1, 15)
