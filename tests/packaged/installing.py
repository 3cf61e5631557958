"""Installs the package into clean virtual environments."""

import sys

from harness import ROOT, run

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def built(pattern):
    found = list(ROOT.glob(f"dist/{pattern}"))
    assert len(found) == 1, "run ./dev wheel first"
    return found[0]


def install(folder, *requirement):
    """Makes the folder an environment with nothing else in it, and returns it."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    words = ["--python", folder / "bin/python", "install", "--no-compile", *requirement]
    run(*PIP, *words, timeout=1100)
    return folder
