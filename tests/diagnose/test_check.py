"""--check and --debug: each kind of fault is found and explained, and correct kernels are clean."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, CLSERVE
from security.tools import needs_checker

KERNELS = Path(__file__).parent / "kernels"
FAULTY = KERNELS / "faulty.cl"
PROGRAMS = BUILD / "tests/diagnose"
SIXTEEN = str(list(range(1, 17)))


def line_of(text, file=FAULTY):
    lines = file.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def findings(done):
    """Each finding's file, line and kind, with its whole text."""
    pattern = r"^(.+?):(\d+):\d+: (\w+): .*\n(?: .*\n)+"
    return [
        (Path(found[1]).name, int(found[2]), found[3], found[0])
        for found in re.finditer(pattern, done.stderr, re.MULTILINE)
    ]


@pytest.mark.sanitize
@needs_checker
def test_k8_rows_that_are_too_narrow(client):
    done = client.clserve(
        *("run", FAULTY, "narrow_rows", "in=[1,1,1,1,2,2,2,2,3,3,3,3]", "out=zeros:12"),
        *("--out", "out", "--check"),
        expect=1,
    )
    assert done.stdout.startswith("[1, 1, 1, 2, 2, 2, 2, 3,")
    store, load = line_of("] = in[i]"), line_of("= t[i / 4]")
    found = {(line, kind): text for _, line, kind, text in findings(done)}
    assert set(found) == {(store, "overrun"), (store, "race"), (load, "overrun")}
    overrun = found[store, "overrun"]
    assert 'work-item 3 uses index 3 in a dimension of "t" that has a size of 3' in overrun
    assert "(and 2 more like it)" in overrun
    assert "| t[i / 4][i % 4] = in[i];" in overrun
    assert "work-item 4 races with work-item 3" in found[store, "race"]


@needs_checker
def test_k9_local_memory_is_per_work_group(run_kernel):
    words = ("other_groups_cell", "out=zeros:8", "cell=local:1", "--check")
    [(_, line, kind, text)] = findings(run_kernel(FAULTY, *words, "--local", "4", expect=1))
    assert (line, kind) == (line_of("= cell[0]"), "uninitialised")
    assert 'work-item 4 stores an uninitialised value in element 4 of "out"' in text
    assert "Local memory is per work-group" in text
    assert "found no fault" in run_kernel(FAULTY, *words, "--local", "8").stderr


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("words", "kind", "source", "says"),
    [
        (
            "past_the_end out=zeros:3",
            "bounds",
            "+ 1] = 1",
            'work-item 2 writes element 3 of "out", which has only 3',
        ),
        (
            "global_id_in_local out=zeros:8 tile=local:4 --local 4",
            "bounds",
            "tile[get_global",
            'work-item 4 writes element 4 of "tile", which has only 4',
        ),
        ("unguarded_sum total=zeros:4", "race", "total[0] +=", 'element 0 of "total"'),
        ("unguarded_sum total=zeros:4 --local 1", "race", "total[0] +=", "different work-groups"),
        ("early_return out=zeros:8", "divergence", "CLK_GLOBAL", "only 2 of its 8 work-items"),
        ("unset_sum out=zeros:2", "uninitialised", "] = sum", "do not start at zero"),
        ("past_the_end out=zeros:2 --global 2,2", "bounds", "+ 1] = 1", "work-item (1,0) writes"),
    ],
)
@needs_checker
def test_fault_is_placed_and_explained(run_kernel, words, kind, source, says):
    found = findings(run_kernel(FAULTY, *words.split(), "-D", "SHIFTS=LINES", "--check", expect=1))
    assert {finding[:3] for finding in found} == {("faulty.cl", line_of(source), kind)}
    assert says in found[0][3]
    assert source in found[0][3]


@pytest.mark.sanitize
@needs_checker
def test_fault_in_a_header_names_it_and_the_kernels_parameter(run_kernel):
    done = run_kernel(FAULTY, "before_the_start", "out=zeros:2", "in=[1,2]", "--check", expect=1)
    [(file, line, _, text)] = findings(done)
    assert (file, line) == ("peek.h", line_of("return", KERNELS / "peek.h"))
    assert 'work-item 0 reads element -1 of "in"' in text
    assert "| return values[at];" in text


@pytest.mark.parametrize(
    "kernel",
    re.findall(r"kernel void (\w+)\(global float \*", (KERNELS / "correct.cl").read_text()),
)
@needs_checker
def test_correct_kernel_has_no_finding(run_kernel, kernel):
    done = run_kernel("correct.cl", kernel, "out=zeros:16", f"in={SIXTEEN}", "--local=8", "--check")
    assert done.stderr == "clserve: the checker found no fault\n"


@needs_checker
def test_stand_ins_for_builtins_give_the_right_values(run_kernel, tmp_path):
    x = np.array([0, 1, -2.75, 0.3, 1e10, -1e-20], "f4")
    np.save(tmp_path / "x.npy", x)
    words = ("two_results", "in=x.npy", "out=zeros:12", "--global=6", "--out=out=out.npy")
    run_kernel("correct.cl", *words, "--check")
    (part, whole), (mantissa, exponent) = np.modf(x), np.frexp(x)
    fract = np.minimum(x - np.floor(x), np.nextafter(np.float32(1), np.float32(0)))
    expected = [fract, part, mantissa, np.sin(x), np.floor(x), whole, exponent, np.cos(x)]
    np.testing.assert_allclose(np.load(tmp_path / "out.npy").reshape(6, 8).T, expected, rtol=1e-5)


@needs_checker
def test_large_launch_is_sampled_and_gives_no_results(run_kernel, tmp_path):
    words = ("only_in_the_middle", "out=zeros:66000", "--out", "out=out.npy")
    done = run_kernel(FAULTY, *words, "--check")
    assert "only its first and last work-group ran" in done.stderr
    assert "no fault in what it sampled" in done.stderr
    done = run_kernel(FAULTY, *words, "--check=all", expect=1)
    assert "work-item 40000 writes element 66000" in done.stderr
    assert not list(tmp_path.iterdir())
    done = run_kernel(FAULTY, "past_the_end", "out=zeros:100000", "--check", expect=1)
    assert "work-item 99999 writes" in done.stderr


@needs_checker
def test_crash_suggests_check_which_finds_it(run_kernel):
    assert "--check" in run_kernel(FAULTY, "far_away", "out=zeros:1", expect=1).stderr
    done = run_kernel(FAULTY, "far_away", "out=zeros:1", "--check", expect=1)
    assert f"element {1 << 44}" in done.stderr


def test_missing_checker_names_the_package(start_daemon, tmp_path):
    client = start_daemon(f"checker={tmp_path}/absent.so", "spares=0").client()
    for words in (["run", FAULTY, "far_away", "out=[1]", "--check"], ["exec", "--check", "true"]):
        said = client.clserve(*words, expect=1).stderr
        assert "Install the package oclgrind" in said and "Debian 13" in said


@needs_checker
def test_checker_is_not_listed_and_the_environment_selects_it(daemon, run_kernel):
    assert "Oclgrind" not in daemon.client().clserve("devices").stdout
    done = run_kernel(FAULTY, "past_the_end", "out=zeros:3", env={"CLSERVE_CHECK": "1"}, expect=1)
    assert len(findings(done)) == 1


@pytest.mark.sanitize
@needs_checker
def test_library(daemon):
    daemon.client().run(PROGRAMS / "check-library")


@pytest.mark.parametrize(
    ("words", "status", "says"),
    [
        ("5 5 0", 0, "found 0 faults"),
        ("5 5 7", 7, "found 0 faults"),
        ("5 6 0", 1, 'work-item 5 reads element 5 of "cells", which has only 5'),
        ("70000 70000 0", 0, "results are incomplete"),
    ],
)
@needs_checker
def test_exec(daemon, words, status, says):
    program = PROGRAMS / "faulty-program"
    done = daemon.client().run(
        *(CLSERVE, "exec", "--check", "--", program, *words.split()), expect=status
    )
    assert done.stdout == "3\n"
    assert done.stderr.count(says) == 1


@pytest.mark.sanitize
@needs_checker
def test_debugger_steps_prints_and_changes_work_item(daemon):
    last = line_of("sums[item] =")
    commands = f"next\nnext\nprint item\nbreak {last}\ncontinue\ncontinue\nprint doubled\n"
    commands += "delete\nnonsense\ncontinue\n"
    done = daemon.client("tcp").clserve(
        *("run", FAULTY, "add_pairs", "sums=zeros:3", "pairs=zeros:3", "-D", "SHIFTS=LINES"),
        *("--out", "sums", "--debug"),
        input=commands,
    )
    assert f"{last - 1}\t    int doubled = 2 * item;\nitem = 0\n" in done.stdout
    assert f"at line {last} by work-item (1,0,0)" in done.stdout
    assert "doubled = 2\n" in done.stdout
    assert done.stdout.count("Unrecognized command") == 1
    assert done.stdout.endswith("[0, 2, 4]\n")


@needs_checker
def test_debugger_stops_at_a_fault(run_kernel):
    words = ("before_the_start", "out=zeros:2", "in=[1,2]", "--debug")
    done = run_kernel(FAULTY, *words, input="continue\nprint at\n", expect=1)
    assert "\t    return values[at];\nat = -1\n" in done.stdout
    assert len(findings(done)) == 1


@pytest.mark.sanitize
def test_k10_profile_and_trace(run_kernel, tmp_path):
    words = ("doubles", "a=[1,2,3]", "--out=a", "--profile", "--trace", "time line.json")
    done = run_kernel("plain.cl", *words)
    times = {
        name: float(ms) for name, ms in re.findall(r"^  (.+?) +([\d.]+) ms", done.stderr, re.M)
    }
    total = times.pop("total")
    assert {"waiting", "build", "upload", "kernel", "download"} <= set(times)
    assert sum(times.values()) == pytest.approx(total, abs=0.01)
    events = json.loads((tmp_path / "time line.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    by_name = {span["name"]: span for span in spans}
    assert {name: by_name[name]["dur"] / 1000 for name in times} == pytest.approx(times, abs=0.001)
    assert [span["args"]["bytes"] for span in spans if span["name"] == "a"] == [24, 24]
    assert by_name["doubles"]["tid"] != by_name["kernel"]["tid"]
    assert by_name["doubles"]["ts"] >= by_name["kernel"]["ts"]


SWAP_LOOP = """kernel void k(volatile global uint *sum) {
    uint old;
    do old = *sum;
    while (atomic_cmpxchg(sum, old, old + 1) != old);
}"""


@needs_checker
def test_a_compare_and_swap_loop_is_no_race_but_a_plain_sum_is(daemon):
    words = ("run", "-", "k", "sum=[0]", "--global=8", "--local=4", "--check", "--out=sum")
    assert daemon.client().clserve(*words, input=SWAP_LOOP).stdout == "[8]\n"
    for body in ("*sum += 1;", "uint old = *sum;\natomic_cmpxchg(sum, old, old + 1);"):
        plain = f"kernel void k(volatile global uint *sum) {{ {body} }}"
        assert "race" in daemon.client().clserve(*words, input=plain, expect=1).stderr
