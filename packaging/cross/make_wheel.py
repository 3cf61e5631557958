"""make_wheel.py SYSTEM FOLDER LINUX_WHEEL: packs a cross-build into a wheel, in FOLDER/dist.

Linux's wheel gives the metadata, and the daemon that ssh:// sends. That daemon is also put in
FOLDER/share, for the programs of the build itself and for `cmake --install`.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

ROOT = Path(__file__).resolve().parents[2]
ONLY_FOR_TESTS = ("cmocka",)


class System(NamedTuple):
    tag: str
    classifier: str
    strip: list[str]
    """Empty where to change a file would break its signature."""
    package: list[str]
    data: dict[str, str]
    """From the build's files to their folders under the wheel's .data."""


SYSTEMS = {
    "windows": System(
        "win_amd64",
        "Microsoft :: Windows",
        ["x86_64-w64-mingw32-strip"],
        ["python/clserve/_native.pyd", "bin/clserve.dll"],
        {
            "bin/clserve.exe": "scripts",
            "lib/clserve/clserve-icd.dll": "data/lib/clserve",
            "lib/clserve/OpenCL.dll": "data/lib/clserve",
        },
    ),
    "macos": System(
        "macosx_11_0_arm64",
        "MacOS",
        [],
        ["python/clserve/_native.abi3.so", "lib/libclserve.0.dylib"],
        {"bin/clserve": "scripts"},
    ),
}


def add_binary(system: System, binary: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    copy = shutil.copy(binary, folder)
    if system.strip:
        subprocess.run([*system.strip, copy], check=True)


def add_licences(build: Path, folder: Path) -> None:
    shutil.copytree(
        build / "root/share/licenses", folder, ignore=shutil.ignore_patterns(*ONLY_FOR_TESTS)
    )
    shutil.copy(ROOT / "LICENSE", folder)


def add_metadata(system: System, linux: ZipFile, folder: Path) -> None:
    metadata = linux.read(f"{folder.name}/METADATA").decode()
    (folder / "METADATA").write_text(metadata.replace("POSIX :: Linux", system.classifier), "utf-8")
    (folder / "WHEEL").write_text(
        "Wheel-Version: 1.0\nGenerator: clserve\nRoot-Is-Purelib: false\n"
        f"Tag: cp311-abi3-{system.tag}\n"
    )


def take_daemon(linux: ZipFile, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name in linux.namelist():
        if "/share/clserve/daemon-" in name:
            (folder / Path(name).name).write_bytes(linux.read(name))


def make_wheel(system: System, build: Path, linux_wheel: Path, top: Path) -> None:
    release = "-".join(linux_wheel.name.split("-")[:2])
    data, info = top / f"{release}.data", top / f"{release}.dist-info"
    sources = ROOT / "client/python/src/clserve"
    shutil.copytree(sources, top / "clserve", ignore=shutil.ignore_patterns("__pycache__"))
    for name in system.package:
        add_binary(system, build / name, top / "clserve")
    for name, folder in system.data.items():
        add_binary(system, build / name, data / folder)
    add_licences(build, info / "licenses")
    with ZipFile(linux_wheel) as linux:
        add_metadata(system, linux, info)
        take_daemon(linux, build / "share/clserve")
    shutil.copytree(build / "share/clserve", data / "data/share/clserve")
    shutil.rmtree(build / "dist", ignore_errors=True)
    (build / "dist").mkdir()
    pack = [sys.executable, "-m", "wheel", "pack", "--dest-dir", str(build / "dist"), str(top)]
    subprocess.run(pack, check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        make_wheel(SYSTEMS[sys.argv[1]], Path(sys.argv[2]), Path(sys.argv[3]), Path(temporary))
