"""Builds the fuzz targets with clang, and runs each briefly from a fixed seed.

CLSERVE_FUZZ_SECONDS gives each target that long instead, from a random seed.
CLSERVE_FUZZ_TARGETS is a pattern for the targets' names.
"""

import io
import itertools
import os
import re
import shutil
import struct

import msgpack
import numpy as np
import pytest
from harness import BUILD, ROOT, run
from system.wire import frame

FUZZ_BUILD = BUILD / "fuzz"
RUNS = {"frames": 10000, "npy": 5000, "replies": 1500, "ring": 2000, "table": 3000, "worker": 2000}
RUNS |= {"npz": 2000, "offers": 400, "packing": 2000, "saved": 3000, "source": 2000}
APART = b"\xff" * 4
# A zstd frame of 1024 sevens.
SEVENS = bytes.fromhex("28b52ffd005803200007")
OUTPUT = {"name": "a", "file": "a.npy", "dtype": "float32", "shape": [4]}
JOB = {"id": "id", "state": "done", "submitted": 5, "printed": 3, "outputs": [OUTPUT]}
SIGNATURE = {
    "name": "k",
    "params": [
        {"name": "a", "kind": "global", "type": "float*", "dtype": "float32", "width": 1},
        {"name": "k", "kind": "value", "type": "float", "dtype": "float32", "width": 1},
    ],
    "limits": [{"max_group_size": 64, "max_local_size": [64, 64, 64], "local_memory": 1024}],
}


def frames_seeds():
    launch = {"kernel": 1, "global": [8, 2], "local": [4, 1], "offset": [1, 1]}
    wrong = [{"local": 3}, {"value": bytes(4), "dtype": "float32"}, {"null": True}, {"image": 1}]
    known = frame("signature", **SIGNATURE) + frame("array", id=1, dtype="float32", shape=[2, 8])
    for mode, arg in enumerate([{"number": 2.5}, *wrong]):
        yield bytes([mode]) + known + frame("launch", **launch, args=[{"array": 1}, arg])
    yield b"\3" + frame("hello", version=1, features=["ring"]) + frame("job_keep", output=OUTPUT)
    yield b"\3" + frame("image", kind="2d", size=[4, 4], order=0x10B5, channel=0x10DE)
    yield b"\3" + frame("offer", tag=1, size=(1 << 18) + 1, digests=bytes(32) + b"\1" * 32)
    yield b"\3" + frame("data", tag=1, packing={"size": 9, "zeros": b"\1", "planes": 2}, data=b"a")
    yield b"\3" + frame("program", tag=1, digest=bytes(32), describe="raw", expect=bytes(32))
    yield b"\3" + frame("missing", tag=1) + frame("supply", build=1, content=frame("program")[4:])
    yield b"\x0b" + frame("data", tag=1, data=bytes(66000)) + frame("ping")


def replies_seeds():
    welcome = frame("welcome", version=1, device={"name": "d"})
    done = frame("done", tag=1)
    session = [
        frame("waiting", position=1) + welcome + done,
        frame("data", tag=2, data=bytes(8)) + frame("data", tag=2, offset=8, data=bytes(8)),
        frame("done", tag=2) + frame("built", tag=3, kernels=["k"], log=b"log"),
        frame("signature", tag=4, **SIGNATURE) + frame("print", text=b"text"),
        frame("finding", kind="race", item=[1, 2, 3]) + frame("done", tag=5, times=[1, 2, 3, 4]),
    ]
    failure = frame("error", tag=1, code="crashed", message="m", log=b"log")
    for mode in (b"\0", b"\x80"):
        yield mode + b"".join(session)
        yield mode + b"".join(session[:2]) + APART + welcome + failure
    # A ring that is offered and never comes makes the session a remote one.
    remote = {"features": ["ring", "store"], "compiler": b"c"}
    start = frame("welcome", version=1, device={"name": "d", "max_allocation": 64}, **remote)
    start += frame("data", tag=1, data=bytes(16)) + frame("done", tag=1)
    listed = {**SIGNATURE, "stamp": b"s"}
    built = frame("built", tag=2, kernels=["k"], signatures=[listed], stamp=b"s")
    stale = frame("error", tag=2, code="build", message="m", log=b"log")
    for answer in (built, frame("missing", tag=2) + frame("done", tag=2), stale):
        yield b"\0" + start + answer + frame("done", tag=3) + frame("done", tag=4)
    resumable = frame("welcome", version=1, device={"name": "d"}, session=1, attachment=1)
    stream = b"".join([done, *session[1:]])
    for cut in (3, 40):
        yield (
            b"\x40"
            + resumable
            + stream[:cut]
            + APART
            + frame("welcome", received=cut)
            + stream[cut:]
        )
    fetched = [frame("data", tag=1, data=bytes(size)) + done for size in (16, 3)]
    state = frame("job_state", tag=1, job=JOB)
    yield b"\1" + welcome + state + APART + welcome + done + b"".join(fetched)
    lists = [
        frame("device_list", devices=[{"name": "d"}]),
        frame("job_list", jobs=[JOB], more=True),
    ]
    yield b"\2" + APART.join(welcome + reply for reply in [*lists, frame("job_list")])


def offers_seeds():
    piece, size = 1 << 18, (2 << 18) + 4096
    sevens = {"packing": {"size": 2048, "zeros": b"\1", "planes": 4}, "data": SEVENS}
    zeros = {"offset": 2048, "packing": {"size": size - 2048, "zeros": b"\xff" * 65}}
    read = [{"op": "data", "tag": 2, **part} for part in (sevens, zeros)]
    ending = [{"op": "done", "tag": 1}, *read, {"op": "done", "tag": 2}]
    answers = [[{"size": size, "pieces": pieces}] for pieces in (0, 2, 5)]
    answers.append([{"offset": piece, "size": piece + 4096, "pieces": 2}, {"size": piece}])
    for mode, lacks in itertools.product((b"\0", b"\1"), answers):
        script = [{"op": "lacks", "tag": 1, **fields} for fields in lacks] + ending
        yield mode + APART.join(map(msgpack.packb, script))
    yield b"\0" + msgpack.packb({"op": "pull", "tag": 1, "size": size})


def packing_seeds():
    for planes in (0, 1, 4):
        yield struct.pack("<IB", 2051, planes) + b"\5" + APART + SEVENS
    yield struct.pack("<IB", 1027, 0) + b"\1" + APART + b"abc"
    yield b"\2\xff" + bytes(9) + b"runs" * 5 + bytes(20) + b"end"


def answer_seeds():
    built = frame("built", kernels=["k"], log=b"log", signatures=[SIGNATURE], stamp=bytes(32))
    yield from (bytes([place, 1]) + built for place in (0, 70, 200))
    yield b"\0\0" + frame("done")


def mux_seeds():
    def part(kind, channel, size=0):
        return struct.pack("<3I", kind, channel, size)

    for piece in (b"\0", b"\xff"):
        opens = b"".join(part(1, channel) + part(2, channel, 4) + b"data" for channel in (1, 2, 5))
        yield piece + opens + part(0, 0) + part(3, 1, 99) + part(4, 2) + part(2, 2, 1) + b"x"


def npy_seeds():
    record = np.zeros(2, [("a", "<f4", (2,)), ("b", [("c", "u1")])])
    for array in (np.eye(2, dtype=">f2"), np.ones((2, 3), "c8", "F"), np.bool_(1), record):
        file = io.BytesIO()
        np.save(file, array)
        yield file.getvalue()


def npz_seeds():
    for save, names in itertools.product((np.savez, np.savez_compressed), ("a", "ab")):
        file = io.BytesIO()
        save(file, **dict.fromkeys(names, np.eye(2)))
        yield file.getvalue()


def saved_seeds():
    about = {"name": b"s", "client": "c", "device_name": "d", "attachment": 7}
    root = {"op": "saved_root", "format": 1, "about": about, "marks": b"\0\1"}
    root["manifest"] = {"on_disk": True, "offset": 16384, "size": 9, "checksum": 1}
    yield APART.join(msgpack.packb(root | {"generation": generation}) for generation in (1, 2))


def source_seeds():
    header = b"#ifndef H\n#define H(x, ...) x##1 #x __VA_ARGS__\n#endif\n"
    header += b"typedef struct s { int n[2][3]; struct { float2 x, *y; } in; } t;\n"
    head = b'#include "h.h"\n#if defined(cl_khr_fp64) && (A + 1) * 2 > 3\nH(b, c)\n#else\n#endif\n'
    kernels = [
        b"kernel void k(global const t *a) { int i = get_global_id(0); *(global t *)a = a[i]; }",
        b"float4 f(image2d_t m) { return read_imagef(m, get_global_id(1)); }\n"
        b"kernel __attribute__((x(1))) void k(image2d_t a) { f(a); /* c */ }",
    ]
    return (APART.join([b"-DA=1 -D B", header, head + kernel]) for kernel in kernels)


def spirv_seeds():
    words = [0x07230203, 0x10000, 0, 9, 0, 4 << 16 | 71, 2, 1, 7]
    words += [4 << 16 | 21, 1, 32, 0, 4 << 16 | 50, 1, 2, 5]
    return (b"\7" + struct.pack(f"{order}{len(words)}I", *words) for order in "<>")


def operation_seeds():
    matrix = bytes([11, 2, 3, 3])
    settings = ["", "axis=-1", "axes=1,0", "shape=9,-1", "sigma=1,2\ntruncate=3", "n=5\nnorm=ortho"]
    settings += ["bins=4\nrange=0,1", "dtype=int8", "expr=where(a < 1e3, -a ** 2, sin(b) // 0x1f)"]
    for operation in range(128):
        for count in (1, 2):
            start = bytes([operation, count]) + matrix * count
            yield from (start + setting.encode() for setting in settings)


def fused_seeds():
    view = {"array": 1, "dtype": "int64", "offset": 64, "strides": [32, -8]}
    steps = "load 0;position 1;value int64;offset wrap 0 2 1;take 0 3;cast 4 int8;add 5 0;"
    request = {"op": "fused", "shape": [3, 4], "steps": steps, "values": bytes(8)}
    request |= {"inputs": [view, {}], "outputs": [{"array": 2, "dtype": "int64", "step": 6}]}
    for ending in ({}, {"reduce": "argmax", "axes": [1]}, {"scatter": "add", "offsets": 3}):
        yield msgpack.packb(request | ending)


def table_seeds():
    tables = ['a,b\n1,"2"\r\n3,4\n', "\ufeff1,5;2e3\n-0;nan\n", "# note\n1\t2\n", "1 2\n0x3 inf\n"]
    for mode in (0x03, 0x0A, 0x1B, 0x29, 0xCA):
        yield from (bytes([mode]) + table.encode() for table in tables)
    yield from (bytes([mode]) + b"[[1, -2], [3e0, true]]" for mode in (0x30, 0x34, 0x3A))


def worker_seeds():
    start = b"\0\x0b" + b"\1" * 56 + b"kernel".ljust(64, b"\0") + b"last words\n"
    device = {"name": "name", "type": "gpu", "platform": "p", "max_local_size": [1, 1, 1]}
    failure = frame("error", code="driver", message="\x1b[2J", opencl=-5, log=b"log")
    for devices in ([], [device], [device, {"type": "cpu"}] * 40):
        for last in (b"", frame("done"), frame("done") + failure):
            yield start + frame("device_list", devices=devices) + APART + start + last
    yield start + failure


def seeds(target):
    stored = {"op": "job_stored", "user": "u", "job": JOB}
    steps = [(0, 900000), (3, 800000), (0, 900000), (3, 2000000), (4, 700000), (1, 9), (5, 0)]
    return {
        "answer": answer_seeds(),
        "frames": frames_seeds(),
        "fused": fused_seeds(),
        "lists": [b"tls://a, tcp://b:1,local,ssh://u@c" + APART + b"tls://a=cls1.n.s tcp://b:1=t"],
        "mux": mux_seeds(),
        "npy": npy_seeds(),
        "npz": npz_seeds(),
        "offers": offers_seeds(),
        "operation": operation_seeds(),
        "packing": packing_seeds(),
        "replies": replies_seeds(),
        "ring": [b"".join(struct.pack("<BI", *step) for step in steps)],
        "saved": saved_seeds(),
        "source": source_seeds(),
        "spirv": spirv_seeds(),
        "spool": [msgpack.packb(stored), (ROOT / "tests/jobs/format-1/done/state").read_bytes()],
        "table": table_seeds(),
        "token": [b"cls1.name.secret", b"cls1.name.secret.00ff", b"cls1.other.secret"],
        "url": [b"unix:///run/s", b"tcp://h:1", b"tls://[::1]:7421", b"ssh://u@h:22"],
        "worker": worker_seeds(),
    }[target]


def write_dictionary(path):
    """The protocol's names, as msgpack strings."""
    tables = "".join(file.read_text() for file in (ROOT / "protocol/wire/messages").glob("*.def"))
    names = sorted(set(re.findall(r"[A-Z]+\((?:\w+, (?!QUEUED))?(\w+)[,)]", tables)))
    path.write_text("".join(f'"\\x{0xA0 + len(name):02x}{name}"\n' for name in names))


def fuzz(target, folder):
    corpus = folder / target
    corpus.mkdir()
    for number, seed in enumerate(seeds(target)):
        (corpus / str(number)).write_bytes(seed)
    seconds = os.environ.get("CLSERVE_FUZZ_SECONDS")
    words = (
        [f"-max_total_time={seconds}"]
        if seconds
        else ["-seed=1", f"-runs={RUNS.get(target, 20000)}"]
    )
    if target in ("answer", "frames", "offers", "replies", "saved", "spool", "worker"):
        words.append(f"-dict={folder}/names")
    # Once thread ids wrap around, clang 14's LeakSanitizer takes what a running thread holds
    # for a leak. These targets start threads for each input, so they are checked only at exit.
    if seconds and target in ("offers", "replies"):
        words.append("-detect_leaks=0")
    words += ["-timeout=60", "-close_fd_mask=2", f"-artifact_prefix={FUZZ_BUILD}/{target}-"]
    log = run(FUZZ_BUILD / f"bin/fuzz-{target}", *words, corpus, timeout=None).stderr
    # With no instrumentation, or seeds that are refused at the door, little would be reached.
    ((runs, reached),) = re.findall(r"#(\d+)\s+DONE +cov: (\d+)", log)
    print(f"{target}: {runs} inputs reached {reached} edges")
    assert int(reached) > 30, log


@pytest.mark.skipif(not shutil.which("clang"), reason="libFuzzer needs clang")
def test_fuzz_targets(tmp_path):
    """One test, so that parallel test workers do not each build."""
    settings = ["CMAKE_C_COMPILER=clang", "CMAKE_BUILD_TYPE=Debug", "CLSERVE_TESTS=ON"]
    settings.append("CLSERVE_SANITIZE=fuzzer-no-link,address,undefined")
    run("cmake", "-S", ROOT, "-B", FUZZ_BUILD, "-G", "Ninja", *(f"-D{word}" for word in settings))
    run("cmake", "--build", FUZZ_BUILD, "--target", "fuzz", timeout=None)
    write_dictionary(tmp_path / "names")
    pattern = os.environ.get("CLSERVE_FUZZ_TARGETS", "*")
    sources = sorted((ROOT / "tests/fuzz").glob(f"fuzz_{pattern}.c"))
    assert sources
    for source in sources:
        fuzz(source.stem.removeprefix("fuzz_"), tmp_path)
