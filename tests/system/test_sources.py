"""A source builds to what the bare driver builds from it, however it reaches clserve."""

import json
import sys

import pytest
from harness import CLSERVE, run

KERNEL = "kernel void k(global int *a) { *a = VALUE; }\n"
BARE = """
import sys, numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, a = cl.CommandQueue(context), np.zeros(1, "i4")
text = open("k.cl", newline="").read()
buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
program = cl.Program(context, text).build("-I one -I two -D GIVEN=one", cache_dir=False)
program.k(queue, (1,), None, buffer)
cl.enqueue_copy(queue, a, buffer)
print(f"[{a[0]}]")
"""
QUOTE = "#define QUOTED(x) #x\n#define QUOTE(x) QUOTED(x)\n"
CASES = {
    "has_include": '#if __has_include("v.h") && !__has_include(<no.h>)\n#include "v.h"\n'
    "#else\n#define VALUE 0\n#endif\n",
    "include_next": "#include <next.h>\n",
    "current_folder_first": "#include <both.h>\n",
    "line_ends": '// a comment\r#include "v.h"\r',
    "spliced": '#inc\\\r\nlude /* why */ "v.h"\r\n',
    "folder_from_an_option": QUOTE + "#include QUOTE(GIVEN/v.h)\n",
    "folder_before_blanks": QUOTE + "#define DIR one \t\n#include QUOTE(DIR/v.h)\n",
    "folder_before_a_comment": QUOTE + "#define DIR one // why\n#include QUOTE(DIR/v.h)\n",
}


@pytest.mark.parametrize("case", CASES)
def test_includes_are_found_as_the_driver_finds_them(daemon, device, tmp_path, case):
    files = {
        "k.cl": CASES[case] + KERNEL,
        "both.h": "#define VALUE 7\n",
        "one/both.h": "#define VALUE 0\n",
        "one/v.h": "#define VALUE 7\n",
        "one/next.h": "#include_next <next.h>\n#define VALUE (INNER + 1)\n",
        "two/next.h": "#define INNER 6\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    words = ("run", "k.cl", "k", "a=[0]", "-I", "one", "-I", "two", "-D", "GIVEN=one", "--out", "a")
    bare = run(sys.executable, "-c", BARE, cwd=tmp_path, env={"POCL_CACHE_DIR": str(tmp_path)})
    is_shadowed = case == "current_folder_first" and device["platform"] == "rusticl"
    assert bare.stdout == ("[0]\n" if is_shadowed else "[7]\n")
    assert daemon.client().clserve(*words, cwd=tmp_path).stdout == bare.stdout
    served = daemon.client().clserve("exec", "--", sys.executable, "-c", BARE, cwd=tmp_path)
    assert served.stdout == bare.stdout


def test_a_piped_kernel_is_read_once(daemon):
    planar = "#define Y 1\nkernel void k(global int *a) { a[get_global_id(Y)] = 1; }"
    words = ("run", "/dev/stdin", "k", "a=zeros:2x3", "--out", "a")
    assert "--global 3,2" in daemon.client().clserve(*words, input=planar, expect=2).stderr


def test_a_short_first_array_does_not_cut_the_launch(daemon):
    source = "kernel void k(constant int *w, global int *y) { y[get_global_id(0)] = *w; }"
    words = ("run", "-", "k", "w=[5]", "y=zeros:3", "--out", "y")
    refusal = daemon.client().clserve(*words, input=source, expect=2).stderr
    assert all(part in refusal for part in ("has 3 elements", "has 1", "--global"))
    assert daemon.client().clserve(*words, "--global=3", input=source).stdout == "[5, 5, 5]\n"


@pytest.mark.parametrize(
    "words",
    [
        ("exec", "--session=s", "--", "true"),
        ("--session=s", "devices"),
        ("status", "--low-priority"),
        ("op", "sum", "[1]", "--take-over"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(words):
    assert "--" in run(CLSERVE, *words, expect=2).stderr


def test_exec_passes_low_priority_on(daemon):
    words = ("exec", "--low-priority", "--", "printenv", "CLSERVE_PRIORITY")
    assert daemon.client().clserve(*words).stdout == "low\n"


TWO_DEVICES = """
import subprocess, sys, pyopencl as cl
devices = cl.get_platforms()[0].get_devices()
held = [cl.Buffer(cl.Context([devices[i]]), 1, size << 20) for i, size in ((1, 48), (0, 32))]
for buffer in held:  # creating one does not wait
    cl.enqueue_copy(cl.CommandQueue(buffer.context), bytearray(1), buffer)
subprocess.run([sys.argv[1], "status", "--json"])
"""


def test_memory_is_charged_to_the_device_that_holds_it(start_daemon):
    daemon = start_daemon(
        "driver=libpocl.so.2", "device_memory_per_user=64M", env={"POCL_DEVICES": "pthread basic"}
    )
    done = daemon.client().clserve("exec", "--", sys.executable, "-c", TWO_DEVICES, CLSERVE)
    used = [device["memory_used"] >> 20 for device in json.loads(done.stdout)["devices"]]
    assert used[:2] == [32, 48]
