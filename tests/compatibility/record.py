"""Writes this build's samples, once for each release: record.py FOLDER."""

import contextlib
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from harness import BUILD, CLSERVED, ROOT, Daemon, run, wait_until
from sharing.user import PROGRAM, User
from system.wire import Wire, frame

INCLUDES = (f"-I{ROOT}/client/include", f"-I{ROOT}/protocol/include")
HEADERS = sorted(ROOT.glob("*/include/clserve/*.h"))
SCALE = ("run", "client/examples/kernels/scale.cl", "scale", "a=[1,2]", "--out=a")
# What a reply says of the machine or the build, or in words.
VARYING = {"limits", "stamp", "log", "message", "times", "binary_type", "variable_bytes", "opencl"}
ONE = (1).to_bytes(4, "little")
INTS = {"dtype": "int32", "shape": [4]}
REQUESTS = [
    ("program", {"id": 1, "source": "kernel void k(global const int *a) { ++*(global int *)a; }"}),
    ("kernel", {"id": 2, "program": 1, "name": "k"}),
    ("array", {"id": 3, **INTS}),
    ("write", {"array": 3, "data": bytes(range(16)), "blocking": True}),
    ("launch", {"kernel": 2, "global": [1], "args": [{"array": 3}], "drops_const": True}),
    (
        "fused",
        {
            "shape": [4],
            "steps": "load 0;value int32;add 0 1;",
            "values": ONE,
            "inputs": [{"array": 3, "dtype": "int32", "offset": 12, "strides": [-4]}],
            "outputs": [{"array": 4, "step": 2, "create": True, **INTS}],
        },
    ),
    (
        "operation",
        {
            "name": "cumsum",
            "inputs": [{"array": 4}],
            "views": [{"dtype": "int32", "shape": [2], "strides": [8]}],
            "result": 5,
            "create": {"dtype": "int64", "shape": [2]},
        },
    ),
    ("read", {"array": 5}),
    ("timestamp", {}),
    ("drop", {"grace_ms": 60000}),
    ("write", {"array": 4, "size": 16, "packing": {"size": 16, "zeros": b"\1"}}),
    ("read", {"array": 4}),
    ("finish", {}),
    ("leave", {}),
]


def write_symbols(folder):
    listed = run("nm", "-D", "--defined-only", "-j", BUILD / "lib/libclserve.so").stdout
    (folder / "symbols.txt").write_text(listed)


def write_layout(folder, scratch):
    text = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in HEADERS), flags=re.S)
    terms = []
    for body, name in re.findall(r"typedef struct (?:\w+ )?\{(.*?)\} (\w+);", text, re.S):
        plain = re.sub(r"\(\*(\w+)\)\(.*?\)|\[.*?\]", r" \1", body, flags=re.S)
        terms += [f"offsetof({name}, {member})" for member in re.findall(r"(\w+)\s*[,;]", plain)]
    terms += [f"sizeof(cls_{name})" for name in ("times", "view", "arg", "range", "field")]
    for body in re.findall(r"enum (?:\w+ )?\{(.*?)\}", text, re.S):
        terms += re.findall(r"(?:^|,)\s*(CLS_\w+)\s*(?=[,=]|$)", body)
    terms += re.findall(r"\bX\((CLS_\w+), \d", text)
    prints = "".join(f'printf("%lld\\n", (long long){term});' for term in terms)
    program = f"#include <clserve.h>\n#include <stdio.h>\nint main(void) {{ {prints} }}"
    run("cc", *INCLUDES, "-x", "c", "-", "-o", scratch / "layout", input=program)
    pairs = zip(terms, run(scratch / "layout").stdout.split(), strict=True)
    (folder / "layout.txt").write_text(
        "/* C that compiles only while this release's layouts and values hold, on a 64-bit "
        "machine. */\n#include <clserve.h>\n"
        + "".join(f'_Static_assert({term} == {value}, "");\n' for term, value in pairs)
    )


def write_program(path, root):
    """An example, with the release's own headers in place of their names."""
    seen = set()

    def include(match):
        if match[1] in seen:
            return ""
        seen.add(match[1])
        (header,) = root.glob(f"*/include/**/{match[1]}")
        return expand(header.read_text())

    def expand(text):
        bare = re.sub(r"/\*.*?\*/|#pragma once", "", text, flags=re.S)
        return re.sub(r'#include [<"](clserve\.h|clserve/\w+\.h|\w+\.h(?="))[>"]', include, bare)

    lines = expand((root / "client/examples/pipeline.c").read_text()).splitlines()
    path.write_text("".join(line.rstrip() + "\n" for line in lines if line.strip()))


def write_configuration(folder):
    page = (ROOT / "docs/admin/configuration.md").read_text()
    options = re.findall(r"^\| `(\w+)`[^|]*\| `?([^`|]*)`? \| (?:reload|restart)", page, re.M)
    lines = [f"{name} = {value}".rstrip() for name, value in options]
    heading = "# Every option of this release, at its default."
    (folder / "clserved.conf").write_text("\n".join([heading, *lines, ""]))


def write_conversation(folder, daemon):
    requests = frame("hello", version=1, client="recorded")
    requests += b"".join(frame(op, tag=tag, **more) for tag, (op, more) in enumerate(REQUESTS, 1))
    with contextlib.closing(Wire(daemon)) as link:
        link.write(requests)
        link.receive()
        replies = [{"op": "welcome", "version": 1}]
        while sum(reply["op"] not in ("welcome", "data") for reply in replies) < len(REQUESTS):
            replies.append(link.receive())
            assert replies[-1]["op"] != "error", replies[-1]
    kept = ({key: reply[key] for key in reply if key not in VARYING} for reply in replies)
    (folder / "requests.frames").write_bytes(requests)
    (folder / "replies.frames").write_bytes(b"".join(frame(**reply) for reply in kept))


def write_state(folder, daemon, config):
    """A new user with a job that is done and one that is queued. Their session "left" has only
    what it keeps, and "whole" was saved with its client, whose launch waits for an event."""
    token = run(CLSERVED, "token", "add", "sample", "--state-dir", daemon.state).stdout
    daemon.tokens["sample"] = token.strip()
    client = daemon.client("tcp", "sample")
    jobs = {"done": client.clserve(*SCALE, "k=2", "--detach", cwd=ROOT).stdout.strip()}
    client.clserve("wait", jobs["done"])
    config.write_text("running_jobs = 0\n")
    daemon.reload()
    jobs["queued"] = client.clserve(*SCALE, "k=3", "--detach", cwd=ROOT).stdout.strip()
    left, whole = (User(daemon, "sample", name=name) for name in ("left", "whole"))
    for user in (left, whole):
        user.make(1, 1 / 1024, 5)
        user.do("keep", id=1, name="a")
        user.do("keep", id=PROGRAM, name="program")
    left.leave()
    wait_until(lambda: "is on disk" in daemon.log(), "the checkpoint")
    launch = whole.launching("add", 1, 10)
    event = 21
    whole.send("event", tag=event)
    whole.do("queue", id=9)
    whole.send("launch", queue=9, after=[event], **launch)
    whole.do("ping")
    resuming = {"received": whole.bytes_read, **whole.credentials()}
    daemon.stop()
    (folder / "token.txt").write_text(token)
    about = {"jobs": jobs, "resuming": resuming, "event": event}
    (folder / "state.json").write_text(json.dumps(about, indent=2) + "\n")
    unwanted = shutil.ignore_patterns("*lock", "tester")
    for part in ("tokens", "jobs", "sessions"):
        shutil.copytree(daemon.state / part, folder / part, ignore=unwanted)
    for path in list((folder / "sessions").iterdir()):  # Windows cannot check out a colon
        path.rename(path.with_name(path.name.replace(":", "%3A")))
    shutil.copy(daemon.state / "endings", folder)


def main():
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        config = scratch / "clserved.conf"
        config.touch()
        write_symbols(folder)
        write_layout(folder, scratch)
        write_program(folder.parent / f"programs/{folder.name}.txt", ROOT)
        write_configuration(folder)
        with Daemon(scratch, config=config) as daemon:
            write_conversation(folder, daemon)
            write_state(folder, daemon, config)


if __name__ == "__main__":
    main()
