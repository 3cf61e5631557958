"""Offers and packed bytes by hand: who can find what, and what a wrong message does."""

import contextlib
import hashlib
import os
import random
import subprocess
import time

import pytest
from harness import CLSERVED, run, wait_until
from system.wire import MIB, Wire, frame

PIECE = MIB // 4
ZEROS = bytes(32)
pytestmark = pytest.mark.sanitize


def digest(data):
    return hashlib.sha256(data).digest()


def connect(daemon, token=None, **hello):
    wire = Wire(daemon, "tcp")
    wire.token = token or wire.token
    return wire.greet(**hello)


def begin_write(wire, size):
    """Makes an array with the same number as the write's tag."""
    tag = next(wire.tags)
    wire.send("array", id=tag, dtype="raw", shape=[size])
    wire.send("write", tag=tag, array=tag, size=size, offered=True)
    return tag


def had(wire, *pieces):
    """Uploads whole pieces. Returns for each whether the store had it."""
    tag = begin_write(wire, PIECE * len(pieces))
    wire.send("offer", tag=tag, size=PIECE * len(pieces), digests=b"".join(map(digest, pieces)))
    lacks = wire.receive()
    assert lacks["op"] == "lacks"
    found = [not lacks.get("pieces", 0) >> index & 1 for index in range(len(pieces))]
    for index in reversed(range(len(pieces))):
        if not found[index]:
            wire.send("data", tag=tag, offset=index * PIECE, data=pieces[index])
    assert wire.receive() == {"op": "done", "tag": tag}
    if "job" not in wire.welcome["features"]:
        assert wire.call("read", array=tag)["data"] == b"".join(pieces)
    return found


def rle_frame(size):
    """A zstd frame of `size` sevens, in blocks of four bytes."""
    count = size // 1024
    blocks = [
        (1024 << 3 | 2 | (i == count - 1)).to_bytes(3, "little") + b"\7" for i in range(count)
    ]
    return b"\x28\xb5\x2f\xfd\x00\x58" + b"".join(blocks)


@pytest.mark.parametrize("job", [False, True])
def test_no_user_learns_what_another_has_sent(scene, job):
    daemon, secret = scene.daemon, os.urandom(PIECE)

    def token(*words):
        return run(CLSERVED, "token", *words, "--state-dir", daemon.state).stdout.strip()

    def has_secret(token):
        """Only asks, so that the asker's own store stays empty."""
        wire = connect(daemon, token, job=job)
        wire.send("offer", tag=begin_write(wire, PIECE), size=PIECE, digests=digest(secret))
        answer = wire.receive()
        wire.close()
        return "pieces" not in answer

    carol = token("add", "carol")
    assert had(connect(daemon, carol, job=job), secret) == [False]
    assert has_secret(carol)
    assert not has_secret(token("add", "dave"))
    token("revoke", "carol")
    assert has_secret(token("add", "carol", "--same-user"))
    token("revoke", "carol")
    assert not has_secret(token("add", "carol"))


def test_the_name_of_a_file_does_not_show_what_is_in_it(scene):
    """The sandbox lets a kernel on a CPU device test whether another user's file exists."""
    piece = os.urandom(PIECE)
    for user in ("carol", "dave"):
        had(connect(scene.daemon, scene.daemon.token(user)), piece)
    scene.daemon.kill()
    (scene.caches / "store-key").write_bytes(b"damaged")
    scene.daemon.start()
    assert had(connect(scene.daemon, scene.daemon.token("carol")), piece) == [False]
    assert len({path.name for path in scene.pieces()} - {digest(piece).hex()}) == 3


def test_a_client_that_lies_about_a_digest_spoils_nothing(scene):
    wire, true, false = connect(scene.daemon), os.urandom(PIECE), os.urandom(PIECE)
    tag = begin_write(wire, PIECE)
    wire.send("offer", tag=tag, size=PIECE, digests=digest(true))
    assert wire.receive()["pieces"] == 1
    wire.send("data", tag=tag, data=false)
    assert wire.receive()["op"] == "done"
    assert had(wire, true, false) == [False, True]
    wire.send("offer", tag=begin_write(wire, 1000), size=1000, digests=digest(true))
    assert wire.receive()["pieces"] == 1


def test_an_answered_offer_no_longer_needs_the_store(scene):
    wire, piece = connect(scene.daemon), os.urandom(PIECE)
    had(wire, piece)
    wire.send("event", tag=1)
    wire.send("array", id=1, dtype="raw", shape=[PIECE + 5])
    wire.send("write", tag=2, array=1, offered=True, after=[1])
    wire.send("offer", tag=2, size=PIECE + 5, digests=digest(piece) + ZEROS)
    assert wire.receive() == {"op": "lacks", "tag": 2, "size": PIECE + 5}
    scene.pieces()[0].write_bytes(bytes(PIECE))
    wire.send("signal", event=1)
    assert [wire.receive()["op"] for _ in range(2)] == ["done", "done"]
    assert wire.call("read", array=1)["data"] == piece + bytes(5)


def test_offers_for_a_write_that_waits_do_not_fill_the_backlog(scene):
    wire, step = connect(scene.daemon), 16 * PIECE
    wire.send("event", tag=1)
    wire.send("array", id=1, dtype="raw", shape=[32 * step])
    wire.send("write", tag=2, array=1, offered=True, after=[1])
    for number in range(32):
        wire.send("offer", tag=2, offset=number * step, size=step, digests=ZEROS * 16)
    wire.send("ping", tag=3)
    early = list(iter(wire.receive, {"op": "done", "tag": 3}))
    assert 0 < len(early) * step <= 24 * MIB
    wire.send("signal", event=1)
    late = list(iter(wire.receive, {"op": "done", "tag": 2}))
    assert sum(answer["op"] == "lacks" for answer in early + late) == 32


def test_offers_for_a_failed_write_are_dropped(scene):
    wire = connect(scene.daemon)
    wire.send("write", tag=1, array=9, size=PIECE, offered=True)
    assert wire.receive()["op"] == "error"
    wire.send("offer", tag=1, size=PIECE, digests=ZEROS)
    assert had(wire, os.urandom(PIECE)) == [False]


def test_packed_bytes_as_the_manual_gives_them(daemon):
    wire = connect(daemon)
    wire.send("array", id=1, dtype="raw", shape=[4100])
    packing = {"size": 4100, "zeros": b"\x15", "planes": 1}
    wire.send("write", array=1, packing=packing, data=rle_frame(2048))
    assert wire.call("read", array=1)["data"] == (bytes(1024) + b"\7" * 1024) * 2 + bytes(4)


WRONG = {
    "too few digests": ("offer", {"size": PIECE + 1, "digests": ZEROS}),
    "too many pieces": ("offer", {"size": 17 * PIECE, "digests": ZEROS * 17}),
    "an empty offer": ("offer", {}),
    "an offer past the end": ("offer", {"offset": 2 * PIECE, "size": 1, "digests": ZEROS}),
    "an offer that wraps": ("offer", {"offset": 2**64 - 1, "size": 2, "digests": ZEROS}),
    "data past the end": ("data", {"offset": 2 * PIECE - 1, "data": b"ab"}),
    "data that wraps": ("data", {"offset": 2**64 - 1, "data": b"ab"}),
    "a huge size": ("data", {"packing": {"size": 1 << 40, "planes": 1}, "data": rle_frame(1024)}),
    "a bomb": ("data", {"packing": {"size": 1024, "planes": 1}, "data": rle_frame(64 * MIB)}),
    "too few bytes": ("data", {"packing": {"size": 4096, "planes": 1}, "data": rle_frame(1024)}),
    "odd planes": ("data", {"packing": {"size": 3072, "planes": 3}, "data": rle_frame(3072)}),
    "holes that do not fit": ("data", {"packing": {"size": 2048, "zeros": b"\1"}, "data": b"a"}),
    "a huge write": ("write", {"array": 1000, "packing": {"size": 1 << 40}, "tag": 5}),
}


@pytest.mark.parametrize("job", [False, True])
def test_a_wrong_message_ends_only_its_own_session(daemon, job):
    for name, (op, fields) in WRONG.items():
        wire = connect(daemon, job=job)
        wire.send(op, **{"tag": begin_write(wire, 2 * PIECE), **fields})
        *_, last = iter(wire.receive, None)
        assert (last["code"], last["fatal"]) == ("protocol", True), name
        wire.close()
    daemon.check_log()


def test_random_offers_and_pieces_in_any_order(scene):
    """Some rounds have a spoiled message, and may end their session but not crash its worker."""
    chance = random.Random(int(os.environ.get("CLSERVE_TEST_SEED", "1")))
    stock = [chance.randbytes(PIECE) for _ in range(12)] + [bytes(PIECE)]
    wire = connect(scene.daemon)
    for _ in range(60):
        pieces = chance.choices(stock, k=chance.randint(1, 6))
        pieces[-1] = pieces[-1][: chance.choice([1, 1000, PIECE])]
        for path in chance.sample(scene.pieces(), len(scene.pieces()) // 4):
            chance.choice([path.unlink, lambda path=path: path.write_bytes(b"damaged")])()
        tag, messages = begin_write(wire, sum(map(len, pieces))), []
        for index, piece in chance.sample(list(enumerate(pieces)), len(pieces)):
            offer = {"size": len(piece), "digests": digest(piece) if any(piece) else ZEROS}
            op, fields = chance.choice([("offer", offer), ("data", {"data": piece})])
            messages.append({"op": op, "tag": tag, "offset": index * PIECE, **fields})
        if chance.random() < 0.2:
            field = chance.choice(["offset", "size", "tag", "slot"])
            chance.choice(messages)[field] = chance.choice([1, PIECE + 1, 2**32, 2**64 - 2])
            with contextlib.suppress(ConnectionError):
                wire.write(b"".join(frame(**message) for message in messages))
                wire.send("ping", tag=1)
                while (reply := wire.receive()) != {"op": "done", "tag": 1}:
                    if reply.get("fatal"):
                        assert reply["code"] == "protocol"
                        break
            wire.close()
            wire = connect(scene.daemon)
            continue
        wire.write(b"".join(frame(**message) for message in messages))
        for lacks in iter(wire.receive, {"op": "done", "tag": tag}):
            if "pieces" in lacks:
                offset = lacks.get("offset", 0)
                wire.send("data", tag=tag, offset=offset, data=pieces[offset // PIECE])
        assert wire.call("read", array=tag)["data"] == b"".join(pieces)


def test_a_store_sheds_what_has_gone_unused_and_leaves_the_compilers_cache(start_scene):
    scene = start_scene("store_size=8M", "cache_size=1M")
    wire, used, unused = connect(scene.daemon), os.urandom(PIECE), os.urandom(PIECE)
    program = scene.caches / "user-tester/program"
    program.write_bytes(bytes(100_000))
    had(wire, used, unused)
    yesterday = int(time.time()) - 86400
    for path in (program, *scene.pieces()):
        os.utime(path, (yesterday, yesterday))
    had(wire, *(os.urandom(PIECE) for _ in range(16)))
    for path in scene.pieces():
        if path.stat().st_mtime > yesterday:
            os.utime(path, (yesterday + 1, yesterday + 1))
    assert had(wire, used) == [True]
    had(wire, *(os.urandom(PIECE) for _ in range(15)))
    scene.daemon.reload()  # others' use of the disk may hide that it has filled
    wait_until(lambda: len(scene.pieces()) <= 24, "the store to shrink")
    assert had(wire, used, unused) == [True, False]

    for _ in range(20):
        had(wire, *(os.urandom(PIECE) for _ in range(16)))
    scene.daemon.reload()
    wait_until(lambda: len(scene.pieces()) <= 32, "the store to shrink")
    assert program.exists() and wire.call("ping")["op"] == "done"


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting needs root")
def test_a_store_gives_way_on_a_full_disk(start_scene, tmp_path):
    (tmp_path / "caches").mkdir()
    script = 'mount -t tmpfs -o size=20m,mode=700 none "$0" && exec "$@"'
    scene = start_scene(
        command=("unshare", "-m", "sh", "-c", script, tmp_path / "caches", CLSERVED)
    )
    scene.caches = type(tmp_path)(f"/proc/{scene.daemon.process.pid}/root{scene.caches}")
    wire = connect(scene.daemon)
    for _ in range(8):
        had(wire, *(os.urandom(PIECE) for _ in range(16)))
    disk = os.statvfs(scene.caches)
    assert scene.pieces() and disk.f_bavail >= disk.f_blocks // 6

    def fill_the_disk():
        with open(scene.caches / "other", "ab") as other:
            subprocess.run(
                ["cat", "/dev/zero"], stdout=other, stderr=subprocess.DEVNULL, check=False
            )
        return not scene.pieces()

    wait_until(fill_the_disk, "the store to give up its room")
    piece = os.urandom(PIECE)
    assert had(wire, piece) == had(wire, piece) == [False]
