"""Runs one program both ways: on the driver itself, and through the daemon."""

import json
import os
from pathlib import Path

import pytest
from harness import BUILD, CLSERVE, ROOT, run

HOUR = 3600
INTEL = ROOT / "build/intel"
# The plain OpenCL programs of tests/conformance. The first ones also pass on a driver itself.
ANY_DRIVER = ["events", "memory", "host_memory", "images", "programs"]
ALL_PROGRAMS = [*ANY_DRIVER, "features", "errors", "limits"]


def program(name):
    return BUILD / f"bin/test-opencl-{name}"


class Ways:
    """The daemon's default device, with no other driver in sight either way."""

    def __init__(self, client, driver=None):
        self.client = client
        devices = json.loads(client.clserve("devices", "--json").stdout)
        self.device = next(device for device in devices if device["default"])
        self.driver = driver or self.find_driver()

    def find_driver(self):
        listed = os.environ.get("OCL_ICD_FILENAMES", "").split(":")
        registered = [
            path.read_text().strip() for path in Path("/etc/OpenCL/vendors").glob("*.icd")
        ]
        for library in filter(None, listed + registered):
            names = run(BUILD / "bin/icd-devices", env=self.only(library), expect=None).stdout
            if "libclserve" not in library and self.device["name"] in names:
                return library
        pytest.fail(f"no driver here has {self.device['name']}")

    @staticmethod
    def only(library):
        cache = BUILD / "test-cache-direct"
        return {"OCL_ICD_VENDORS": library, "OCL_ICD_FILENAMES": library, "POCL_CACHE_DIR": cache}

    def direct(self, *command, env=None, **options):
        return run(*command, env={**self.only(self.driver), **(env or {})}, timeout=HOUR, **options)

    def served(self, *command, **options):
        choice = ["--device", self.device["index"]]
        return self.client.run(CLSERVE, "exec", *choice, "--", *command, timeout=HOUR, **options)

    def both(self, *command, **options):
        return self.direct(*command, **options), self.served(*command, **options)
