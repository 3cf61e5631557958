"""A program's own variables cannot be saved, and must never start again without a word."""

import pytest
from harness import wait_until
from sharing.user import status_of
from ways import INTEL

COUNTERS = [
    b"global uint g; kernel void k(global uint *a) { a[0] = ++g; }",
    b"kernel void k(global uint *a) { static global uint g; a[0] = ++g; }",
]
WITHOUT = b"""
constant uint table[] = {1, 2, 3, 4};
kernel void k(global uint *a) {
    uint other[] = {5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21};
    a[0] += table[a[0] % 4] + other[a[0] % 17] + (sin((float)a[0]) > 2);
    if (a[0] == 1234567)
        PRINT("%s %d\\n", "never", a[0]);
}
constant sampler_t nearest = CLK_FILTER_NEAREST;
kernel void look(global uint4 *a, read_only image2d_t b) { *a = read_imageui(b, nearest, (int2)0); }
"""
LAUNCH = {"kernel": 2, "global": [1], "args": [{"array": 3}]}


@pytest.fixture(params=["default", "intel"])
def daemon(start_daemon, request):
    """Each driver reports them in its own way."""
    driver = [f"driver={INTEL}/lib/libintelocl.so"] if request.param == "intel" else []
    return start_daemon("sleep_seconds=0.05", "spares=0", *driver)


def build(user, source, options="", linked=False):
    user.do("program", id=9 if linked else 1, source=source, options=options, partial=linked)
    if linked:
        user.do("program", id=1, inputs=[9])
        user.do("release", id=9)
    user.do("kernel", id=2, program=1, name="k", raw=linked)
    user.do("array", id=3, dtype="uint32", shape=[1])


@pytest.mark.parametrize("linked", [False, True], ids=["global", "static-linked"])
def test_a_counter_keeps_its_session_awake_and_fails_after_a_restart(daemon, users, linked):
    user = users(daemon, name="s")
    build(user, COUNTERS[linked], "-cl-std=CL2.0", linked)
    user.do("launch", **LAUNCH)
    wait_until(lambda: "global variables" in user.status()["note"], "its reason to stay awake")
    user.do("launch", **LAUNCH)
    counted = user.read_all(3).tolist()
    assert counted == [2] or linked  # PoCL 3 gives each of its threads its own static variable
    daemon.restart()
    user = users(daemon, name="s", received=user.bytes_read, attempt=1, **user.credentials())
    assert user.read_all(3).tolist() == counted
    assert "global variables" in user.call("launch", **LAUNCH)["message"]


@pytest.mark.parametrize("linked", [False, True])
def test_tables_and_strings_are_no_variables(daemon, users, linked):
    """With printf in a linked program, NVIDIA's driver crashes."""
    user = users(daemon)
    printing = b"#define PRINT(...)" if linked else b"#define PRINT printf"
    build(user, printing + WITHOUT, linked=linked)
    user.do("launch", **LAUNCH)
    wait_until(lambda: [s["state"] for s in status_of(daemon)["sessions"]] == ["asleep"], "sleep")
    user.do("launch", **LAUNCH)
    assert user.read_all(3).tolist() == [6 + 3 + 11]
