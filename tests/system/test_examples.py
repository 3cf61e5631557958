"""Every example in client/examples gives the output that it should."""

import json
import shlex
import sys

import pytest
from harness import BUILD, ROOT

EXAMPLES = ROOT / "client/examples"
PROGRAMS = {
    "first": "2 4 6\n8 10 12\n",
    "layouts": "column 0: 1 4\ncolumn 1: 2 5\ncolumn 2: 3 6\nsums: 1 9 0 11\n",
    "pipeline": "4194304 of 4194304 squares are right\n",
}
KERNELS = {
    "scale": [[2, 4, 6], [8, 10, 12]],
    "group_sums": [10, 26],
    "matmul": [[4, 5], [10, 11]],
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(client, name):
    assert client.run(BUILD / "examples" / name).stdout == PROGRAMS[name]


@pytest.mark.parametrize("name", KERNELS)
def test_the_command_that_a_kernel_opens_with(daemon, name):
    line = (EXAMPLES / f"kernels/{name}.cl").read_text().splitlines()[0]
    words = shlex.split(line.removeprefix("/* clserve ").removesuffix("*/"))
    done = daemon.client().clserve(*words, cwd=EXAMPLES / "kernels")
    assert json.loads(done.stdout) == KERNELS[name]


@pytest.mark.parametrize("stream", ["unix", "tcp"])
def test_the_plain_python_client(daemon, stream):
    done = daemon.client(stream).run(sys.executable, EXAMPLES / "plain_client.py")
    assert done.stdout == PROGRAMS["first"]


def test_the_first_programs_stay_short():
    assert len((EXAMPLES / "first.c").read_text().splitlines()) <= 25
    assert len((EXAMPLES / "plain_client.py").read_text().splitlines()) < 80
