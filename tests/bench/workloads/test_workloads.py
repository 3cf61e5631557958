"""The benchmarks run, and their own checks of the results pass. No time is judged."""

import os
import re
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, run

SCRIPT = Path(__file__).with_name("workloads.py")


def rows(*parts, script=SCRIPT):
    command = (sys.executable, script, "--quick", "--native", "libpocl.so.2", *parts)
    return run(*command, env={"CLSERVE_BUILD": str(BUILD)}, timeout=500).stdout.count("\n| ")


def test_the_speed_table():
    options = ("--quick", "--rounds", 1, "--native", "libpocl.so.2", "--beside", "spares=0")
    environment = {"CLSERVE_BUILD": str(BUILD), "CLSERVE_TEST_TRANSPORTS": "tcp"}
    tables = run(sys.executable, ROOT / "tests/bench/remote.py", *options, env=environment).stdout
    assert re.findall(r"^(clserve|unix|tcp)\S* on ", tables, re.M) == ["clserve", "unix", "tcp"]
    assert re.search(r"^clserve on .+:\n\n((?:\|.*\n)+)", tables, re.M)[1].count("\n| ") == 9


@pytest.mark.slow
def test_the_table_of_uploads():
    options = ("--seconds", 0.1, "--rounds", 1, "--mbits", 1000)
    table = run(
        sys.executable, ROOT / "tests/bench/uploads.py", *options, env={"CLSERVE_BUILD": str(BUILD)}
    )
    assert table.stdout.count("| 1000 Mbit/s |") == 6


def test_the_chart_is_that_of_the_speed_page():
    page = ROOT / "docs/reference/speed.md"
    chart = run(sys.executable, SCRIPT.with_name("chart.py"), input=page.read_text()).stdout
    assert chart.count(" x</text>") == 4 + 9
    assert chart == page.with_suffix(".svg").read_text()


def test_runs():
    assert rows("runs") == 1


@pytest.mark.parametrize(
    "parts, count",
    [
        ("arrays clients", 3),
        ("queues", 6),
        pytest.param("views deferred", 4, marks=pytest.mark.slow),
        pytest.param("store sleepers", 10, marks=pytest.mark.slow),
    ],
)
def test_the_table_of_growth(parts, count):
    assert rows(*parts.split(), script=SCRIPT.with_name("growth.py")) == 1 + count


@pytest.mark.slow
def test_an_application_and_a_newcomer():
    assert rows("--only=tinygrad", "--rounds=2", "applications", "newcomer") == 2


@pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")
def test_launches_share_packets_on_a_slow_link():
    command = (sys.executable, SCRIPT.with_name("slow_link.py"), "--quick")
    table = run(*command, env={"CLSERVE_BUILD": str(BUILD)}, timeout=500).stdout
    packets = [int(count) for count in re.findall(r"\| (\d+) \|$", table, re.M)]
    assert packets and max(packets) < 40, table  # for 100 launches


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")
def test_start_up_over_a_slow_link():
    command = (sys.executable, SCRIPT.with_name("start_up.py"), "--only=PyOpenCL", "--rounds=1")
    table = run(*command, env={"CLSERVE_BUILD": str(BUILD)}, timeout=500).stdout
    assert re.search(r"^\| PyOpenCL( \| [\d.]+ s){3} \|$", table, re.M), table


@pytest.mark.slow
def test_clblast_through_the_icd():
    assert rows("gemm") == 1
