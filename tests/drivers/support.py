"""What the tests of other drivers and kernels share."""

import shutil
from pathlib import Path

from harness import BUILD, CLSERVED

MODULES = BUILD / "tests/drivers"
NEEDY = MODULES / "libneedy_driver.so"
ENTER_MOCK_DEV = """
for name in null zero urandom; do : > "$0/$name"; mount --bind "/dev/$name" "$0/$name"; done
mount --rbind "$0" /dev
exec "$@"
"""


def with_dev(folder):
    """The command of a daemon whose /dev is this folder."""
    return ["unshare", "--mount", "sh", "-ec", ENTER_MOCK_DEV, folder, CLSERVED]


def preload(name):
    """The settings that put a module of this folder into each worker."""
    library = MODULES / f"lib{name}.so"
    return [f"driver_env=LD_PRELOAD={library}", f"sandbox_read={library}"]


def place(source, path, mode=0o644):
    """Copies a file, or writes a text."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(source, Path):
        shutil.copy(source, path)
    else:
        path.write_text(source)
    path.chmod(mode)
    return path
