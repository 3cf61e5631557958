"""What `./dev macos` has linked. Nothing here can run it, so these read its files."""

import hashlib
import re
import struct
from zipfile import ZipFile

import pytest
from harness import ROOT, run

pytestmark = pytest.mark.macos
BUILD = ROOT / "build-macos"
LIBRARY, MODULE = "libclserve.0.dylib", "_native.abi3.so"
SYSTEM = "/usr/lib/libSystem.B.dylib"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    (wheel,) = BUILD.glob("dist/clserve-*-cp311-abi3-macosx_11_0_arm64.whl")
    folder = tmp_path_factory.mktemp("wheel")
    with ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


def describe(path, option):
    return run("llvm-objdump", "--macho", option, path).stdout


def is_signed(path):
    """Apple silicon runs no page that lacks its hash in the file's signature."""
    image = path.read_bytes()
    commands = describe(path, "--private-headers")
    start = int(re.search(r"LC_CODE_SIGNATURE\s+cmdsize \d+\s+dataoff (\d+)", commands)[1])
    directory = start + struct.unpack_from(">I", image, start + 16)[0]
    hashes, _, _, _, end, _, _, _, shift = struct.unpack_from(">5I4B", image, directory + 16)
    pages = (image[at : min(at + (1 << shift), end)] for at in range(0, end, 1 << shift))
    expected = b"".join(hashlib.sha256(page).digest() for page in pages)
    return end == start and image.startswith(expected, directory + hashes)


@pytest.mark.parametrize(
    ("name", "kind", "needs"),
    [
        ("*.data/scripts/clserve", "EXECUTE", {SYSTEM}),
        (f"clserve/{LIBRARY}", "DYLIB", {SYSTEM}),
        (f"clserve/{MODULE}", "DYLIB", {SYSTEM, f"@rpath/{LIBRARY}"}),
    ],
)
def test_each_is_linked_signed_and_needs_only_the_system(unpacked, name, kind, needs):
    (path,) = unpacked.glob(name)
    commands = describe(path, "--private-headers")
    assert re.search(rf"MH_MAGIC_64 +ARM64 .* {kind} ", commands) and "minos 11.0" in commands
    assert set(re.findall(r"LC_LOAD_DYLIB\s+cmdsize \d+\s+name (\S+)", commands)) == needs
    assert is_signed(path)
    unbound = re.findall(r"(\S+) \(dynamically looked up", run("llvm-nm", "-mu", path).stdout)
    assert all(re.match("__?Py", symbol) for symbol in unbound)


def test_the_library_exports_the_api_and_the_module_finds_it(unpacked):
    exported = run("llvm-nm", "-jgU", unpacked / "clserve" / LIBRARY).stdout.split()
    promised = ROOT.glob("tests/compatibility/*/symbols.txt")
    names = {f"_{name}" for path in promised for name in path.read_text().split()}
    assert {name for name in exported if name.startswith("_cls_")} == names
    module = unpacked / "clserve" / MODULE
    assert "_PyInit__native" in run("llvm-nm", "-jgU", module).stdout.split()
    assert describe(module, "--rpaths").split()[1:] == ["@loader_path"]


def test_the_wheel_carries_linuxs_daemon(unpacked):
    (archive,) = unpacked.glob("*.data/data/share/clserve/daemon-*.tar.gz")
    (label,) = archive.parent.glob("daemon-*.txt")
    assert label.read_text().split() == ["x86_64", hashlib.sha256(archive.read_bytes()).hexdigest()]
    assert "bin/clserved" in run("tar", "-tf", archive).stdout.split()
