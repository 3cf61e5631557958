"""finish.py WHEEL LIBRARIES FOLDER: completes a wheel that auditwheel has repaired, into FOLDER.

auditwheel puts the libraries in site-packages, whose place the programs cannot know. So these get
their own in lib/clserve. The wheel also gains the licences, and the archive that ssh:// sends.
LIBRARIES is the conda environment that the libraries came from.
"""

import gzip
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

MAX_ARCHIVE_BYTES = 10_000_000
NOT_SENT = ("share/man", "share/bash-completion")
# The distribution's packages that are linked or compiled in, and the licences that these cite.
BORROWED = ("libcsv3", "libvkfft-dev")
CITED = ("LGPL-2.1",)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def binaries_in(folder: Path) -> list[Path]:
    return [path for path in files_in(folder) if path.read_bytes().startswith(b"\x7fELF")]


def needed_by(binaries: list[Path], grafted: Path) -> set[Path]:
    """The libraries in the folder that the binaries load, directly or through others."""
    names = output_of("patchelf", "--print-needed", *binaries).split()
    direct = {grafted / name for name in names if (grafted / name).exists()}
    return direct | needed_by(sorted(direct), grafted) if direct else direct


def give_libraries(prefix: Path, grafted: Path) -> None:
    programs, folder = binaries_in(prefix), prefix / "lib/clserve"
    folder.mkdir(parents=True)
    for library in needed_by(programs, grafted):
        shutil.copy(library, folder)
    for binary in binaries_in(prefix):
        # Unlike RUNPATH, RPATH holds whatever LD_LIBRARY_PATH says.
        place = f"$ORIGIN/{os.path.relpath(folder, binary.parent)}"
        output_of("patchelf", "--force-rpath", "--set-rpath", place, binary)


def add_licences(folder: Path, shipped: list[Path], libraries: Path) -> None:
    """Fails if a library that is shipped has no licence."""
    unlicensed = {re.sub(r"-[0-9a-f]{8}\.", ".", path.name) for path in shipped}
    sources = []
    for record in sorted(libraries.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if own := unlicensed & {Path(name).name for name in package["files"]}:
            texts = Path(package["extracted_package_dir"], "info/licenses")
            shutil.copytree(texts, folder / package["name"])
            sources.append(f"{record.stem} from conda-forge: {package['license']}\n")
            unlicensed -= own
    for name in BORROWED:
        (folder / name).mkdir()
        shutil.copy(f"/usr/share/doc/{name}/copyright", folder / name)
        listed = output_of("dpkg-query", "--listfiles", name).split()
        unlicensed -= {Path(path).name for path in listed}
        version = output_of("dpkg-query", "--show", "--showformat=${Version}", name)
        sources.append(f"{name} {version} from the distribution\n")
    for name in CITED:
        shutil.copy(f"/usr/share/common-licenses/{name}", folder)
    if unlicensed:
        sys.exit(f"no licence is known for {', '.join(sorted(unlicensed))}")
    (folder / "SOURCES").write_text("".join(sources))


def pack(files: dict[str, tuple[bytes, int]]) -> bytes:
    """The same files give the same bytes, so that a host is not sent them again."""
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name, (contents, mode) in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(contents), mode
            archive.addfile(entry, io.BytesIO(contents))
    return gzip.compress(plain.getvalue(), compresslevel=6, mtime=0)


def add_archive(prefix: Path, version: str, machine: str) -> Path:
    """Packs the tree for ssh://. docs/internals/formats.md describes the archive."""
    files = {
        name: (path.read_bytes(), 0o755 if os.access(path, os.X_OK) else 0o644)
        for path in files_in(prefix)
        if not (name := str(path.relative_to(prefix))).startswith(NOT_SENT)
    }
    sums = [f"{hashlib.sha256(file[0]).hexdigest()}  {name}\n" for name, file in files.items()]
    packed = pack(files | {"SHA256SUMS": ("".join(sums).encode(), 0o644)})
    if len(packed) > MAX_ARCHIVE_BYTES:
        sys.exit(f"the archive for ssh:// has {len(packed)} bytes, more than {MAX_ARCHIVE_BYTES}")
    folder = prefix / "share/clserve"
    folder.mkdir(parents=True, exist_ok=True)
    archive = folder / f"daemon-{version}.tar.gz"
    archive.write_bytes(packed)
    archive.with_name(f"daemon-{version}.txt").write_text(
        f"{machine} {hashlib.sha256(packed).hexdigest()}\n"
    )
    return archive


def finish(wheel: Path, libraries: Path, destination: Path, scratch: Path) -> None:
    output_of(sys.executable, "-m", "wheel", "unpack", "--dest", scratch, wheel)
    (top,) = scratch.iterdir()
    prefix, grafted = top / f"{top.name}.data/data", top / "clserve.libs"
    licences = top / f"{top.name}.dist-info/licenses"
    add_licences(licences, files_in(grafted) + list(prefix.glob("libexec/*/*.so*")), libraries)
    shutil.copytree(licences, prefix / "share/doc/clserve")
    give_libraries(prefix, grafted)
    for unused in set(files_in(grafted)) - needed_by(binaries_in(top / "clserve"), grafted):
        unused.unlink()
    add_archive(prefix, top.name.removeprefix("clserve-"), "x86_64")
    output_of(sys.executable, "-m", "wheel", "pack", "--dest-dir", destination, top)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        wheel, libraries, destination = map(Path, sys.argv[1:])
        finish(wheel, libraries, destination, Path(temporary))
