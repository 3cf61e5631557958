"""What was written against an earlier release keeps working. Its files are never changed."""

import shutil
import socket
from pathlib import Path

import msgpack
import pytest
from harness import BUILD, CLSERVED, ROOT, Client, run

HERE = Path(__file__).parent
RELEASES = sorted(path for path in HERE.glob("[0-9]*") if (path / "layout.txt").exists())
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def frames(data):
    while data:
        end = 4 + int.from_bytes(data[:4], "little")
        yield msgpack.unpackb(data[4:end])
        data = data[end:]


def test_every_symbol_is_still_exported(release):
    listed = run("nm", "-D", "--defined-only", "-j", BUILD / "lib/libclserve.so").stdout.split()
    assert set((release / "symbols.txt").read_text().split()) <= set(listed)
    recorded = {name for path in HERE.glob("*/symbols.txt") for name in path.read_text().split()}
    assert set(listed) <= recorded, "list each new function in the newest symbols.txt"


def test_the_layout_of_the_public_structs_and_constants_holds(release):
    includes = (f"-I{ROOT}/client/include", f"-I{ROOT}/protocol/include")
    run("cc", "-fsyntax-only", *includes, "-x", "c", release / "layout.txt")


def test_a_program_built_with_its_headers_runs(release, daemon, tmp_path):
    source = ("-x", "c", HERE / f"programs/{release.name}.txt")
    library = (f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lclserve")
    run("cc", *source, *library, "-o", tmp_path / "program")
    assert daemon.client().run(tmp_path / "program").stdout.startswith("4194304 of 4194304 ")


@pytest.mark.sanitize
def test_recorded_requests_get_the_recorded_replies(release, daemon):
    """A later release may add keys to a reply, and reword its messages."""
    expected = list(frames((release / "replies.frames").read_bytes()))
    with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as stream:
        link.settimeout(120)
        link.connect(str(daemon.socket))
        link.sendall((release / "requests.frames").read_bytes())
        got = [
            msgpack.unpackb(stream.read(int.from_bytes(stream.read(4), "little"))) for _ in expected
        ]

    def in_order(replies):
        return sorted(replies, key=lambda reply: reply.get("tag", 0))

    for old, new in zip(in_order(expected), in_order(got), strict=True):
        assert holds(old, new), (old, new)


def holds(old, new):
    if isinstance(old, dict):
        return all(key in new and holds(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(holds, old, new))
    return old == new


@pytest.mark.sanitize
def test_a_stored_token_still_lets_its_user_in(release, start_daemon, tmp_path):
    shutil.copytree(release / "tokens", tmp_path / "state/tokens")
    daemon = start_daemon(folder=tmp_path)
    token = (release / "token.txt").read_text().strip()
    client = Client({"CLSERVE_URL": f"tcp://127.0.0.1:{daemon.port}", "CLSERVE_TOKEN": token})
    assert '"name": "sample"' in client.clserve("status", "--json").stdout


def test_a_configuration_with_every_option_still_loads(release, tmp_path):
    run(CLSERVED, "token", "list", "--config", release / "clserved.conf", "--state-dir", tmp_path)
