"""Prints the speed table with its tcp, tls and ssh rows, all on loopback.

Usage: python3 tests/bench/remote.py [OPTION of clserve-bench]...
"""

import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import BUILD, ENVIRONMENT, TRANSPORTS, Daemon

with tempfile.TemporaryDirectory() as folder, Daemon(folder, "log_level=info") as daemon:
    environment, options = dict(ENVIRONMENT), []
    for transport in [name for name in TRANSPORTS if name not in ("ring", "unix")]:
        environment |= daemon.client(transport).env
        options += ["--remote", environment["CLSERVE_URL"].replace("shared", "fresh")]
    environment["CLSERVE_URL"] = daemon.url
    command = [BUILD / "bin/clserve-bench", *options, *sys.argv[1:]]
    sys.exit(subprocess.run(command, env=environment, check=False).returncode)
