"""Prints the instructions that clserve's own code runs for each launch, as callgrind counts them.

The driver and the C library are left out, and spinning is off, so it needs no GPU or idle machine.
CLSERVE_BUILD names the build to measure.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import BUILD, ROOT, Daemon, run

LAUNCHES = 2000
PHASES = {2: "launch and wait", 3: "pipelined launch"}
CALLGRIND = "valgrind -q --vgdb=no --tool=callgrind --compress-strings=no --compress-pos=no"


def own_instructions(profile):
    """The line after a `calls=` line repeats the cost of what was called."""
    total, is_own, is_call = 0, False, False
    for line in profile.read_text(errors="replace").splitlines():
        if line.startswith("ob="):
            is_own = re.search(r"/(libclserve\.so[.\d]*|clserve-worker)$", line)
        elif is_own and not is_call and line[:1].isdigit():
            total += int(line.split()[1])
        is_call = line.startswith("calls=")
    return total


def daemon_with_profiled_worker(folder, *more):
    """A copy of clserved, whose worker is callgrind running the real one."""
    worker = folder / "libexec/clserve/clserve-worker"
    worker.parent.mkdir(parents=True)
    (folder / "bin").mkdir()
    worker.write_text(
        f"#!/bin/sh\nexec {CALLGRIND} --dump-before=handle_ping "
        f"'--callgrind-out-file={folder}/worker-%p' '{BUILD}/libexec/clserve/clserve-worker'\n"
    )
    worker.chmod(0o755)
    program = shutil.copy(BUILD / "bin/clserved", folder / "bin")
    settings = ("sandbox=no", "spares=0", "spin_microseconds=0", "checker=", "driver_seconds=600")
    return Daemon(folder, *settings, *more, command=[program])


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        client = folder / "launches"
        headers = (f"-I{ROOT}/client/include", f"-I{ROOT}/protocol/include")
        library = (f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lclserve")
        run("cc", "-O2", Path(__file__).with_name("launches.c"), "-o", client, *headers, *library)
        options = ("--dump-before=cls_session_ping", f"--callgrind-out-file={folder}/client")
        with daemon_with_profiled_worker(folder) as daemon:
            done = daemon.client().run(*CALLGRIND.split(), *options, client, LAUNCHES, timeout=1200)
            worker = f"worker-{daemon.workers()[0]}"
        print(
            f"Instructions for each launch, on {done.stdout}\n| | Client | Worker |\n|---|---|---|"
        )
        for dump, phase in PHASES.items():
            counts = [own_instructions(folder / f"{side}.{dump}") for side in ("client", worker)]
            print(f"| {phase} | {counts[0] / LAUNCHES:.0f} | {counts[1] / LAUNCHES:.0f} |")


if __name__ == "__main__":
    main()
