"""Prints the speed table with its tcp, tls and ssh rows, all on loopback.

Usage: python3 tests/bench/remote.py [--beside KEY=VALUE]... [OPTION of clserve-bench]...

Each --beside adds a table for another daemon, which has that setting.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import BUILD, ENVIRONMENT, TRANSPORTS, Daemon

parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
parser.add_argument("--beside", action="append", default=[])
own, passed_on = parser.parse_known_args()

with contextlib.ExitStack() as stack:

    def start(*settings):
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        return stack.enter_context(Daemon(folder, "log_level=info", *settings))

    daemon, environment, options = start(), dict(ENVIRONMENT), []
    for setting in own.beside:
        url = start(setting).url
        print(f"{url} has {setting}", flush=True)
        options += ["--local", url]
    for transport in [name for name in TRANSPORTS if name not in ("ring", "unix")]:
        environment |= daemon.client(transport).env
        options += ["--remote", environment["CLSERVE_URL"].replace("shared", "fresh")]
    environment["CLSERVE_URL"] = daemon.url
    command = [BUILD / "bin/clserve-bench", *options, *passed_on]
    sys.exit(subprocess.run(command, env=environment, check=False).returncode)
