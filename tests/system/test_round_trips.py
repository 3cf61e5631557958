"""A remote program waits once for each result, and what its client remembers is never wrong."""

import contextlib
import hashlib
import os
import random
import re
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import msgpack
import numpy as np
import pytest
from harness import BUILD, CLSERVE
from system.relay import Relay
from system.wire import Wire, frame
from trips import CountingLink

KERNELS = 3
PYTHON = {"PYTHONPATH": BUILD / "python"}
# Each program is longer than all else that a run sends.
PADDING = 50_000

MANY_KERNELS = f"""
import clserve, numpy as np
gpu = clserve.connect()
a = gpu.asarray(np.arange(4, dtype=np.float32))
big = gpu.zeros(1 << 14, np.float32)
big.set(1)
step = np.dtype([("by", np.float32), ("unused", np.int32)])
steps = gpu.asarray(np.array([(1, 0)], step))
kernels = [
    gpu.build(
        "/* {{}} */".format(np.random.default_rng(i).bytes({PADDING}).hex())
        + "typedef float real; typedef struct {{ float by; int unused; }} stride;"
        + "kernel void add(global real *a, global const stride *s) {{"
        + f"a[get_global_id(0)] += s->by * {{i}}; }}}}"
    ).add
    for i in range({KERNELS})
]
with gpu.queue():
    for kernel in kernels:
        kernel.submit(a, steps)
    print("RESULT", a.get())
"""
MANY_RESULT = "RESULT [3. 4. 5. 6.]"

LOOPS = """
import clserve, numpy as np
gpu = clserve.connect()
scale = gpu.build("kernel void k(global float *a, float by) { a[get_global_id(0)] *= by; }").k
a, host = gpu.zeros(1000, np.float32), np.ones(1000, np.float32)
def frame():
    a.set(host)
    scale.submit(a, 3)
    assert float((a + host).sum()) == 4000
def in_place():
    copy = host.copy()
    scale(copy, 2)
    assert copy[5] == 2
def no_result():
    gpu.zeros(4 << 20, np.float32), gpu.queue(), gpu.sampler()
    a[::2].set(host[:500])
for step in (frame, in_place, gpu.finish, no_result):
    step()
    print("BEGIN", step.__name__)
    for _ in range(3):
        step()
    print("END", step.__name__)
"""


@pytest.fixture
def remember(tmp_path):
    """The environment of a client that has remembered nothing so far."""
    return {**PYTHON, "CLSERVE_CACHE_DIR": tmp_path / "client"}


def waits(counted):
    """The round trips from the session's opening to the line RESULT."""
    return counted.at("RESULT").trips - counted.first_seen["session"]


def answers(remember):
    return sorted(Path(remember["CLSERVE_CACHE_DIR"], "answers").glob("?/*"))


def stored(daemon):
    cache = Path(daemon.settings[-1].removeprefix("cache_dir="))
    return sorted(cache.glob("*/store/*/*"))


def test_python_waits_once_whatever_the_number_of_kernels(start_daemon, tmp_path, remember):
    daemon = start_daemon(f"cache_dir={tmp_path / 'daemon'}")
    with CountingLink(daemon) as link, CountingLink(daemon, "tls") as secure:

        def run(through=link):
            counted = through.run(sys.executable, "-c", MANY_KERNELS, env=remember)
            assert counted.stdout == MANY_RESULT + "\n"
            return counted

        # A build brings its kernels, but a struct's fields are a question of their own.
        assert waits(run()) == 2 * KERNELS + 1
        warm = run()
        assert waits(warm) == 1 and warm.at("RESULT").trips <= 5
        assert warm.total.up < 2 * PADDING
        # The relay does not see TCP's handshake.
        assert run(secure).at("RESULT").trips + 1 <= 5

        _, *others = stored(daemon)
        for file in others:
            file.unlink()
        assert waits(run()) == 2
        assert waits(run()) == 1
        for file in stored(daemon):
            file.write_bytes(file.read_bytes().replace(b"+=", b"-="))
        assert waits(run()) <= KERNELS + 1

        for i, file in enumerate(answers(remember)):
            whole = file.read_bytes()
            file.write_bytes([whole[:-1], whole[:-1] + bytes([whole[-1] ^ 1]), b""][i % 3])
        assert waits(run()) == 2 * KERNELS + 1
        assert waits(run()) == 1


def test_a_python_loop_waits_once_for_each_result(daemon):
    with CountingLink(daemon) as link:
        counted = link.run(sys.executable, "-c", LOOPS, env=PYTHON)
    trips = {
        name: (counted.at(f"END {name}") - counted.at(f"BEGIN {name}")).trips
        for name in ("frame", "in_place", "finish", "no_result")
    }
    assert trips == {"frame": 3, "in_place": 3, "finish": 3, "no_result": 0}


def write_kernel(folder, body="a[i] = a[i] * FACTOR; b[i] = a[i] + 1;", factor="2"):
    (folder / "factor.h").write_text(f"#define FACTOR {factor}\n")
    (folder / "k.cl").write_text(
        '#include "factor.h"\n#ifndef REAL\n#define REAL int\n#endif\n'
        f"kernel void k(global REAL *a, global REAL *b) {{ int i = get_global_id(0); {body} }}"
    )
    return [
        CLSERVE,
        "run",
        folder / "k.cl",
        "k",
        "a=[1,2]",
        "b=zeros:2",
        "--out",
        "a",
        "--out",
        "b",
    ]


def trips_after_opening(counted):
    return counted.lines[0][1].trips - counted.first_seen["session"]


def test_the_command_waits_once(daemon, tmp_path, remember):
    command = write_kernel(tmp_path)
    with CountingLink(daemon) as link, CountingLink(daemon, "tls") as secure:
        cold, warm = (link.run(*command, env=remember) for _ in range(2))
        assert cold.stdout == warm.stdout == "a = [2, 4]\nb = [3, 5]\n"
        assert (trips_after_opening(cold), trips_after_opening(warm)) == (2, 1)
        assert secure.run(*command, env=remember).at("a =").trips + 1 <= 5
        total = link.run(CLSERVE, "op", "sum", "[1,2]", env=remember)
        assert (total.stdout, trips_after_opening(total)) == ("3\n", 1)

        changed = link.run(*write_kernel(tmp_path, factor="3"), env=remember)
        assert changed.stdout == "a = [3, 6]\nb = [4, 7]\n"
    with CountingLink(daemon, user="another") as link:
        assert trips_after_opening(link.run(*command, env=remember)) == 2
    folder = Path(remember["CLSERVE_CACHE_DIR"], "answers")
    assert {path.stat().st_mode & 0o077 for path in [folder, *answers(remember)]} == {0}


def test_a_source_that_names_the_time_is_built_each_time(daemon, tmp_path, remember):
    command = write_kernel(tmp_path, factor="sizeof(__DATE__)")
    with CountingLink(daemon) as link:
        runs = [link.run(*command, env=remember) for _ in range(2)]
    assert [trips_after_opening(counted) for counted in runs] == [2, 2]


def test_the_daemons_build_options_are_never_stale(start_daemon, tmp_path, remember):
    daemon = start_daemon()
    command = [*write_kernel(tmp_path, "b[i] = a[i] / 2;"), "--device", "cpu"]
    assert daemon.client("tcp").run(*command, env=remember).stdout.endswith("b = [0, 1]\n")
    daemon.kill()
    daemon.environment["POCL_EXTRA_BUILD_FLAGS"] = "-DREAL=float"
    daemon.start()
    assert daemon.client("tcp").run(*command, env=remember).stdout.endswith("b = [0.5, 1]\n")


def misremember(remember, part):
    """Makes the files those of a compiler that has changed with no sign of it."""
    for file in answers(remember):
        key, answer = file.read_bytes()[32:64], msgpack.unpackb(file.read_bytes()[68:])
        if answer["op"] == "built":
            (answer if part == "kernels" else answer["signatures"][0])["stamp"] = bytes(32)
            rest = key + frame(**answer)
            file.write_bytes(hashlib.sha256(rest).digest() + rest)


@pytest.mark.parametrize("part", ["kernels", "signature"])
def test_the_daemon_refuses_an_answer_that_is_no_longer_true(daemon, tmp_path, remember, part):
    client, command = daemon.client("tcp"), write_kernel(tmp_path)
    right = client.run(*command, env=remember).stdout
    misremember(remember, part)
    refused = client.run(*command, env=remember, expect=1)
    assert not refused.stdout and f"the {part} that the client remembered" in refused.stderr
    assert client.run(*command, env=remember).stdout == right


def test_content_is_taken_only_under_its_own_digest(daemon):
    source = f"kernel void k(global int *a) {{ *a = 1; }} // {uuid.uuid4()}".encode()
    content = frame("program", source=source)[4:]
    digest = hashlib.sha256(content).digest()
    with contextlib.closing(Wire(daemon, "tcp").greet()) as wire:
        for tag, given in enumerate([content.replace(b"*a =", b"*a +"), content], 1):
            wire.send("program", tag=tag, id=tag, digest=digest)
            assert wire.receive() == {"op": "missing", "tag": tag}
            wire.send("supply", build=tag, content=given)
            assert wire.receive()["op"] == ("built" if given == content else "error")
        assert wire.call("program", id=3, digest=digest)["kernels"] == ["k"]
        assert wire.call("supply", build=2, content=content)["code"] == "not_found"
        assert wire.call("program", id=4, digest=digest[1:])["code"] == "invalid"

        wire.send("program", tag=5, id=5, digest=hashlib.sha256(b"\xc1").digest())
        assert wire.receive()["op"] == "missing"
        wire.send("supply", build=5, content=b"\xc1")
        assert wire.receive()["code"] == "invalid"
    with contextlib.closing(Wire(daemon, "tcp").greet(job=True)) as recording:
        assert "compiler" not in recording.welcome
        assert recording.call("program", id=1, digest=digest)["code"] == "unsupported"


@pytest.mark.sanitize
def test_random_builds_by_digest_are_each_answered_once(start_daemon, tmp_path):
    choose = random.Random(1).choice
    given = [{"source": b"kernel void k(global int *a, int b) {}"}, {"binary": b"junk"}]
    given += [{"source": b"\0%d" % i} for i in range(20)]
    contents = [frame("program", **fields)[4:] for fields in given] + [b"", frame("ping")[4:]]
    by_digest = {hashlib.sha256(content).digest(): content for content in contents}
    daemon, digests, unanswered = start_daemon(f"cache_dir={tmp_path}"), {}, set()
    with contextlib.closing(Wire(daemon, "tcp").greet()) as wire:
        for tag in range(1, 301):
            other, stamp = choose(range(1, tag + 1)), choose([b"", b"", b"s", bytes(32)])
            digests[tag] = choose([*by_digest, *list(by_digest)[:1] * 5, b"", b"short"])
            build = {"id": tag, "digest": digests[tag], "expect": stamp}
            op, fields = choose(
                [
                    ("program", {**build, "describe": choose(["", "raw", "typed", "?"])}),
                    ("program", {**build, **choose(given)}),
                    ("kernel", {"id": tag, "program": other, "name": "k", "expect": stamp}),
                    ("supply", {"build": other, "content": choose(contents)}),
                    ("try_arg", {"kernel": other, "index": 1, "size": 4}),
                    ("release", {"id": other}),
                ]
            )
            wire.send(op, tag=tag, **fields)
            unanswered.add(tag)
        tags, kinds = iter(range(1000, 2000)), set()
        while unanswered:
            reply = wire.receive()
            kinds.add(reply["op"])
            assert not reply.get("fatal"), reply
            if reply["op"] == "missing":
                unanswered.add(tag := next(tags))
                content = by_digest[digests[reply["tag"]]]
                wire.send("supply", tag=tag, build=reply["tag"], content=content)
            else:
                unanswered.remove(reply["tag"])
        assert wire.call("ping")["op"] == "done"
    assert kinds >= {"missing", "built", "done", "error"}


KEEP = """
import clserve, sys, numpy as np
gpu = clserve.connect(name="kept")
if sys.argv[1] == "recall":
    print(gpu.recall("a").get())
    a = np.ones(2, np.int32)
    gpu.recall_program("p").k(a)
    print(a)
else:
    source = "kernel void k(global int *a) { a[get_global_id(0)] += %d; }"
    a = gpu.zeros(2, np.int32)
    gpu.keep("a", a)
    gpu.keep("p", gpu.build(source % 7))
    gpu.recall_program("p")
    gpu.build(source % 9).k.submit(a)
gpu.close()
"""


def test_later_work_does_not_need_the_store(start_daemon, tmp_path, remember):
    daemon = start_daemon(f"cache_dir={tmp_path / 'daemon'}")
    client, command = daemon.client("tcp"), write_kernel(tmp_path)

    def empty_the_store():
        assert stored(daemon)
        for file in stored(daemon):
            file.unlink()

    for _ in range(2):
        client.run(sys.executable, "-c", KEEP, "keep", env=remember)
        assert client.run(sys.executable, "-c", KEEP, "recall", env=remember).stdout == (
            "[9 9]\n[8 8]\n"
        )
        empty_the_store()

    client.run(*command, env=remember)
    empty_the_store()
    job = client.run(*command, "--detach", env=remember).stdout.strip()
    client.clserve("wait", job)
    assert "[3, 5]" in client.clserve("fetch", job, cwd=tmp_path).stdout


BEHIND_A_BUILD = """
import os, clserve, numpy as np
gpu = clserve.connect()
count = gpu.build("kernel void k(global int *a) { *a += 1; }").k
a, host = gpu.zeros(1, np.int32), np.frombuffer(os.urandom(70 << 20), np.uint8)
with gpu.timer():
    count.submit(a)
large = gpu.asarray(host)
count.submit(a)
print(a.get(), np.array_equal(large[-99:].get(), host[-99:]))
"""


def test_a_missing_source_gets_past_a_full_link(start_daemon, tmp_path, remember):
    daemon = start_daemon("log_level=trace", f"cache_dir={tmp_path / 'daemon'}")
    with CountingLink(daemon) as link:
        for _ in range(2):
            for file in stored(daemon):
                file.unlink()
            counted = link.run(sys.executable, "-c", BEHIND_A_BUILD, env=remember)
            assert counted.stdout == "[2] True\n"
    # The timer starts after the build that did not wait.
    assert re.search(r": marker after=\d+\n[^\n]*: timestamp", daemon.log())
    assert daemon.log().count(": supply ") == 1


def test_a_timeout_is_for_the_kernel_and_not_for_its_upload(daemon, tmp_path, remember):
    np.save(tmp_path / "a.npy", np.frombuffer(os.urandom(200_000), np.int32))
    command = [*write_kernel(tmp_path, "b[i] = 7;")[:4], f"a={tmp_path / 'a.npy'}", "b=zeros:1"]
    command += ["--global", 1, "--out", "b"]
    daemon.client("tcp").run(*command[:4], "a=[1]", *command[5:], env=remember)
    with Relay(daemon, allowance=50_000) as relay:
        relay.client.env |= remember
        run = relay.client.start(*command, "--timeout", 2)
        with pytest.raises(subprocess.TimeoutExpired):
            run.wait(3)
        relay.resume()
        assert run.communicate()[0] == "[7]\n"


LATE = """
import clserve
gpu = clserve.connect()
a = gpu.zeros(16 << 20, "f4")
print("created")
try:
    (a + 1).sum().get()
except clserve.OutOfMemoryError as error:
    print(error)
"""


def test_a_late_failure_names_its_cause(start_daemon):
    daemon = start_daemon("device_memory_per_user=32M")
    with CountingLink(daemon) as link:
        counted = link.run(sys.executable, "-c", LATE, env=PYTHON)
    assert counted.at("created").trips == counted.first_seen["session"]
    assert "(array) failed" in counted.stdout and "(32.0 MiB)" in counted.stdout


def test_the_cache_is_bounded_and_shared_safely(daemon, tmp_path, remember):
    folder = Path(remember["CLSERVE_CACHE_DIR"], "answers")
    folder.mkdir(0o700, parents=True)
    for digit in "0123456789abcdef":
        (folder / digit).mkdir()
        for name, size in [("large", 9 << 20), ("small", 1)]:
            with (folder / digit / name).open("wb") as file:
                file.truncate(size)
        os.utime(folder / digit / "large", (1, 1))
    client, command = daemon.client("tcp"), write_kernel(tmp_path)
    client.env |= remember
    runs = [client.start(*command) for _ in range(4)]
    assert {run.communicate() for run in runs} == {("a = [2, 4]\nb = [3, 5]\n", "")}
    used = {path.parent for path in answers(remember) if len(path.name) == 64}
    assert used and not any((part / "large").exists() for part in used)
    assert all((part / "small").exists() for part in used)

    shutil.rmtree(folder)
    folder.mkdir()
    folder.chmod(0o777)
    assert client.run(*command).stdout == "a = [2, 4]\nb = [3, 5]\n"
    assert not answers(remember)
