"""Counts the bytes and round trips of uploads, from each kind of client."""

import os
import random
import shutil
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, CLSERVE, ROOT, Client, wait_until
from remote.links import Scissors

MIB = 1 << 20
UPLOADS = Path(__file__).with_name("uploads.py")
SCALE = ROOT / "client/examples/kernels/scale.cl"

# It spoils its memory as soon as each write has returned.
THROUGH_THE_ICD = """
import sys, numpy as np, pyopencl as cl
queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
buffers = [cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, int(size)) for size in sys.argv[1:]]
wanted = []
print("connected")
for seed, buffer in enumerate(buffers):
    data = np.frombuffer(np.random.default_rng(seed).bytes(buffer.size), np.uint8).copy()
    wanted.append((buffer, data.copy()))
    cl.enqueue_copy(queue, buffer, data)
    data[:] = 1
print("written")
for buffer, data in wanted:
    found = np.empty_like(data)
    cl.enqueue_copy(queue, found, buffer)
    assert np.array_equal(found, data)
"""


# Pieces begin and end in the middle of rows and slices.
BOXES = """
import numpy as np, pyopencl as cl
queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
data = np.random.default_rng(1).integers(0, 2**32, (3, 211, 333, 4), np.uint32)
data[1, 50:] = 0
pixels = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT32)
image = cl.Image(queue.context, cl.mem_flags.READ_WRITE, pixels, shape=(340, 220, 4))
box, found = {"origin": (5, 2, 1), "region": (333, 211, 3)}, np.ones_like(data)
cl.enqueue_copy(queue, image, data, **box)
cl.enqueue_copy(queue, found, image, **box)
assert np.array_equal(found, data)

whole = np.zeros((4, 220, 340, 4), np.uint32)
buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=whole)
cl.enqueue_copy(queue, buffer, data, buffer_origin=(80, 2, 1), host_origin=(0, 0, 0),
                region=(333 * 16, 211, 3), buffer_pitches=whole.strides[1::-1])
cl.enqueue_copy(queue, whole, buffer)
assert np.array_equal(whole[1:, 2:213, 5:338], data)
assert np.count_nonzero(whole) == np.count_nonzero(data)
"""


def write_through_the_icd(scene, *sizes):
    return scene.run(CLSERVE, "exec", "--", sys.executable, "-c", THROUGH_THE_ICD, *sizes)


def trips_to_write(counted):
    return (counted.at("written") - counted.at("connected")).trips


@pytest.mark.parametrize("size", [150, pytest.param(1024, marks=pytest.mark.slow)])
def test_a_second_upload_sends_only_what_has_changed(scene, size):
    first, again, changed = (scene.sent(f"{kind}:{size}") for kind in ("noise", "noise", "changed"))
    print(f"of {size} MiB: first {first}, again {again}, changed {changed} bytes")
    assert size * MIB < first < 1.001 * size * MIB
    assert again < 0.001 * size * MIB
    # Each of the ten changes spoils up to two pieces beyond its own length.
    assert size * MIB / 103 < changed < max(0.02 * size * MIB, size * MIB / 100 + 5 * MIB)


def test_what_is_unused_for_a_month_is_deleted(scene):
    scene.sent("noise:3")
    pieces = scene.pieces()
    for piece, days in zip(pieces, (31, 29), strict=False):
        os.utime(piece, (time.time() - days * 86400,) * 2)
    scene.daemon.reload()
    wait_until(lambda: not pieces[0].exists(), "the deletion")
    assert scene.pieces() == pieces[1:]


def test_the_store_outlasts_the_daemon_and_the_clients_memory(scene):
    steps = ("noise:0.3", "noise:3.1:1", "strided:20:2")
    assert scene.sent(*steps) > 23 * MIB
    scene.daemon.kill()
    scene.daemon.start()
    assert scene.sent(*steps, transport="tls") < 30_000
    shutil.rmtree(scene.env["CLSERVE_CACHE_DIR"])
    assert scene.sent(*steps) < 30_000
    assert scene.sent(*steps, env={"CLSERVE_CACHE_DIR": "/dev/null/none"}) < 30_000


def test_zeros_and_repeats_do_not_travel(scene):
    zeros, few_zeros, sparse = scene.upload("zeros:40", "zeros:0.06", "sparse:10")
    assert zeros.up < 10_000 and zeros.down < 20_000 and few_zeros.up < 1000
    assert MIB < sparse.up < 1.15 * MIB and MIB < sparse.down < 1.15 * MIB
    assert scene.sent("repeats:40", "repeats:8:1") < 100_000
    assert len(scene.pieces()) == 40 + 2


def test_numbers_are_compressed_both_ways(scene):
    # Ten of each element's 64 bits vary.
    (integers,) = scene.upload("integers:8")
    assert integers.up < 1.5 * MIB and integers.down < 1.5 * MIB


def test_a_daemon_without_a_store_still_takes_no_zeros(start_scene):
    scene = start_scene("store_size=0")
    assert 4 * MIB < scene.sent("noise:2", "noise:2", "zeros:20") < 4.05 * MIB
    assert not scene.pieces()


def test_a_write_waits_for_nothing_whether_or_not_the_store_has_it(scene):
    small, large = [300_000, 3 * MIB + 1, 8 * MIB], [300_000, 3 * MIB + 1, 8 * MIB, 60 * MIB]
    write_through_the_icd(scene, 100_000)
    fresh = write_through_the_icd(scene, *small)
    assert trips_to_write(fresh) == 0 and fresh.total.up > sum(small)
    known = write_through_the_icd(scene, *small)
    assert known.total.trips == fresh.total.trips and known.total.up < 30_000
    write_through_the_icd(scene, *large)
    known = write_through_the_icd(scene, *large)
    assert trips_to_write(known) == 0 and known.total.up < 60_000


def test_what_the_store_has_lost_is_sent_again_after_the_write_has_returned(scene):
    sizes = [300_000, 3 * MIB + 1, 20 * MIB]
    write_through_the_icd(scene, *sizes)
    deleted, emptied, cut, spoiled, swapped, replaced, other, *_ = sorted(
        scene.pieces(), key=lambda path: -path.stat().st_size
    )
    deleted.unlink()
    emptied.write_bytes(b"")
    os.truncate(cut, 1000)
    spoiled.write_bytes(spoiled.read_bytes()[:-1] + bytes([spoiled.read_bytes()[-1] ^ 1]))
    swapped.write_bytes(other.read_bytes())
    replaced.unlink()
    replaced.mkdir()
    repaired = write_through_the_icd(scene, *sizes)
    assert trips_to_write(repaired) == 0 and repaired.total.up // (MIB // 4) == 6
    assert write_through_the_icd(scene, *sizes).total.up // (MIB // 4) == 1
    shutil.rmtree(scene.caches / "user-tester/store")
    assert write_through_the_icd(scene, *sizes).total.up > sum(sizes)
    assert write_through_the_icd(scene, *sizes).total.up < 30_000


@pytest.mark.sanitize
def test_jobs_and_sessions_share_the_store_and_no_job_needs_it(start_scene, tmp_path):
    scene = start_scene("running_jobs=0")
    data = np.random.default_rng(1).random(5 * MIB, np.float32)
    data[MIB : 2 * MIB + 5] = 0
    np.save(tmp_path / "a.npy", data)
    run = (CLSERVE, "run", SCALE, "scale", f"a={tmp_path}/a.npy", "k=2", "--out")
    first, second = (scene.run(*run, f"a={name}.npy", "--detach") for name in ("first", "second"))
    assert first.total.up > 10 * MIB and second.total.up < 20_000
    assert scene.run(*run, f"a={tmp_path}/now.npy").total.up < 20_000

    scene.daemon.kill()
    shutil.rmtree(scene.caches / "user-tester/store")
    scene.daemon.settings.remove("running_jobs=0")
    scene.daemon.start()
    for job in (first.stdout.strip(), second.stdout.strip()):
        scene.daemon.client("tcp").clserve("wait", job)
        assert scene.run(CLSERVE, "fetch", job, "-C", tmp_path).total.down < 16.1 * MIB
    for name in ("first", "second", "now"):
        assert np.array_equal(np.load(tmp_path / f"{name}.npy"), 2 * data)


@pytest.mark.sanitize
def test_threads_write_rightly_while_the_link_is_cut_and_the_store_is_spoiled(scene):
    chance, spoiled = random.Random(1), 0
    with Scissors(scene.daemon, "tcp", largest=1 << 26) as scissors:
        writers = Client({**scissors.client.env, **scene.env}).start(
            BUILD / "bin/test-store-writers"
        )
        while writers.poll() is None:
            for path in scene.pieces():
                if chance.random() < 0.1:
                    spoiled += 1
                    chance.choice([path.unlink, partial(path.write_bytes, bytes(MIB // 4))])()
            time.sleep(0.1)
        assert writers.returncode == 0, writers.communicate()
    assert spoiled and scissors.cuts


def test_images_and_rectangles_are_repaired_in_place(scene):
    command = (CLSERVE, "exec", "--", sys.executable, "-c", BOXES)
    assert 2.3 * MIB < scene.run(*command).total.up < 2.5 * MIB
    for path in scene.pieces()[::2]:
        path.unlink()
    assert 0.3 * MIB < scene.run(*command).total.up < 1.8 * MIB


def test_uploads_over_ssh_are_stored(scene):
    scene.daemon.client("ssh").run(sys.executable, UPLOADS, "noise:2", env=scene.env)
    assert len(scene.pieces()) == 8


@pytest.mark.parametrize("transport", ["ring", "unix", "tcp", "tls"])
def test_a_client_on_the_same_machine_hashes_and_stores_nothing(scene, transport):
    scene.daemon.client(transport).run(sys.executable, UPLOADS, "noise:4", env=scene.env)
    assert not scene.pieces() and not Path(scene.env["CLSERVE_CACHE_DIR"], "uploads").exists()
