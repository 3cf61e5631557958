"""A daemon whose stores start empty, and a client that remembers nothing."""

import itertools
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD
from trips import CountingLink

UPLOADS = Path(__file__).with_name("uploads.py")


class Scene:
    def __init__(self, start_daemon, folder, *settings, **options):
        self.folder, self.caches = folder, folder / "caches"
        self.daemon = start_daemon(
            f"cache_dir={self.caches}", "store_size=8G", *settings, **options
        )
        self.env = {"PYTHONPATH": str(BUILD / "python"), "CLSERVE_CACHE_DIR": f"{folder}/client"}

    def run(self, *command, user="tester", transport="tcp", env=None):
        with CountingLink(self.daemon, transport, user) as link:
            return link.run(*command, env={**self.env, **(env or {})})

    def upload(self, *steps, **options):
        """What each step of uploads.py took, in one session."""
        lines = self.run(sys.executable, UPLOADS, *steps, **options).lines
        return [after - before for (_, before), (_, after) in itertools.pairwise(lines)]

    def sent(self, *steps, **options):
        """The bytes that a whole run of uploads.py sends."""
        return self.run(sys.executable, UPLOADS, *steps, **options).total.up

    def pieces(self):
        return sorted(self.caches.glob("user-*/store/*/*"))


@pytest.fixture
def start_scene(start_daemon, tmp_path):
    yield lambda *settings, **options: Scene(start_daemon, tmp_path, *settings, **options)
    for store in tmp_path.glob("caches/user-*/store"):
        shutil.rmtree(store, ignore_errors=True)


@pytest.fixture
def scene(start_scene):
    return start_scene()
