"""Files that other accounts can reach, wherever the build tree is."""

import shutil
import tempfile
from pathlib import Path

import pytest
from harness import BUILD
from security.tools import SCALE


@pytest.fixture(scope="session")
def public():
    """A folder with the programs and a kernel, which every account may read."""
    with tempfile.TemporaryDirectory(prefix="clserve-public-", dir="/tmp") as name:
        folder = Path(name)
        shutil.copytree(BUILD / "libexec", folder / "libexec")
        (folder / "bin").mkdir()
        for program in ("clserve", "clserved"):
            shutil.copy(BUILD / "bin" / program, folder / "bin")
        shutil.copy(SCALE, folder)
        for path in [folder, *folder.rglob("*")]:
            path.chmod(0o755)
        yield folder
