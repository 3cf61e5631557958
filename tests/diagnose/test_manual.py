"""Runs the commands and code of the README, the tutorial and the troubleshooting page.

A block of C whose first line is `// NAME` is a file. In a `console` block, each `$ ` line is a
command and the lines under it are its output, where `...` stands for anything.
"""

import os
import re
import subprocess

import numpy as np
from harness import BUILD, ROOT
from PIL import Image
from security.tools import needs_checker

LIBRARY = [f"-I{ROOT}/client/include", f"-I{ROOT}/protocol/include", f"-L{BUILD}/lib", "-lclserve"]


def blocks(page, language):
    text = (ROOT / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


class Shell:
    """A scratch folder in which the build is found as an installed clserve would be."""

    def __init__(self, daemon, folder):
        self.client, self.folder = daemon.client(), folder
        description = f"Name: clserve\nDescription: -\nVersion: 0\nLibs: {' '.join(LIBRARY)}\n"
        (folder / "clserve.pc").write_text(description)
        self.env = {
            "PATH": f"{BUILD}/bin:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": str(folder),
            "LD_LIBRARY_PATH": f"{BUILD}/lib:{os.environ.get('LD_LIBRARY_PATH', '')}",
        }

    def run(self, script, **options):
        return self.client.run(
            *("bash", "-eo", "pipefail", "-c", f"exec 2>&1\n{script}"),
            **{"cwd": self.folder, "env": self.env, "stdin": subprocess.DEVNULL, **options},
        )

    def follow(self, page):
        """Returns how many commands there were."""
        for block in blocks(page, "c"):
            (self.folder / re.match(r"// (\S+)\n", block)[1]).write_text(block)
        steps = re.findall(
            r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks(page, "console")), re.MULTILINE
        )
        for command, shown in steps:
            done = self.run(command, expect=None)
            pattern = ".*".join(re.escape(part) for part in re.split(r"\.\.\.\n?", shown))
            assert re.fullmatch(pattern, done.stdout, re.DOTALL), f"{command}\n{done.stdout}"
            assert shown or done.returncode == 0, command
        return len(steps)


@needs_checker
def test_tutorial(daemon, tmp_path):
    assert Shell(daemon, tmp_path).follow("docs/guide/tutorial.md") >= 10
    ring = np.array(Image.open(tmp_path / "ring.png"))
    assert ring[60, 80].tolist() == ring[0, 0].tolist() == [0, 0, 0, 255]
    assert ring[60, 120].tolist() in ([255, 127, 0, 255], [255, 128, 0, 255])


@needs_checker
def test_troubleshooting(daemon, tmp_path):
    assert Shell(daemon, tmp_path).follow("docs/guide/troubleshooting.md") >= 4


def test_readme(daemon, tmp_path):
    shell = Shell(daemon, tmp_path)
    (tmp_path / "build").symlink_to(BUILD)
    (tmp_path / "client").symlink_to(ROOT / "client")
    scripts = [b for b in blocks("README.md", "sh") if b.startswith(("clserve", "build/bin/"))]
    programs = blocks("README.md", "c")
    assert scripts
    assert programs
    for script in scripts:
        shell.run(script)
    for program in programs:
        (tmp_path / "readme.c").write_text(program)
        shell.run("cc -Wall -Werror readme.c -o readme $(pkg-config --cflags --libs clserve)")
        shell.run("./readme")
