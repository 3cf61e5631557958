"""Where the sandbox is why a driver fails, the doctor gives the lines that make it work."""

import re
from pathlib import Path

from diagnose.test_doctor import first_thing
from drivers.support import NEEDY, place, preload
from security.tools import doubles, needs_root


def advised(daemon):
    done = daemon.client().clserve("doctor", expect=1)
    first = first_thing(done)
    assert "only because the sandbox refuses it" in first, done.stdout
    assert "hunter2" not in done.stdout + daemon.log()
    return {line.replace(" = ", "=") for line in re.findall(r"`(\w+ = .*?)`", first)}


def test_a_driver_that_offers_no_device(start_cold, folder):
    table, unused = place("", folder / "etc/table"), place("", folder / "etc/unused")
    node, scratch = place("", folder / "node", 0o666), folder / "scratch"
    scratch.mkdir()
    scratch.chmod(0o777)
    needs = f"read:{table} write:{node} make:{scratch}/lock call:prctl variable:VENDOR_KEY"
    env = {"POCL_NEEDS": needs, "POCL_LIKES": f"read:{unused} call:getsid", "VENDOR_KEY": "hunter2"}
    lines = advised(start_cold(f"driver={NEEDY}", env=env))
    assert lines == {
        f"sandbox_read={table}",
        f"sandbox_write={node}",
        f"sandbox_write={scratch}",
        "sandbox_call=prctl",
        "driver_env=VENDOR_KEY",
    }
    assert doubles(start_cold(f"driver={NEEDY}", *lines, env=env).client())


def test_a_driver_that_cannot_build(start_cold, folder):
    compiler = place(Path("/bin/true"), folder / "compiler", 0o755)
    settings = ["driver=libpocl.so.2", *preload("needy_compiler")]
    env = {"POCL_COMPILER": str(compiler)}
    lines = advised(start_cold(*settings, env=env))
    assert lines == {f"sandbox_read={compiler}"}
    assert doubles(start_cold(*settings, *lines, env=env).client())


def test_the_sandbox_is_not_blamed_for_a_driver_that_fails_anyway(start_cold, folder):
    env = {"POCL_NEEDS": f"read:{place('', folder / 'table')} read:{folder}/absent"}
    said = start_cold(f"driver={NEEDY}", env=env).client().clserve("doctor", expect=1).stdout
    assert "loads, but offers no device" in said and "sandbox_read" not in said


@needs_root
def test_a_path_that_the_workers_account_cannot_reach(start_cold, folder):
    table = place("", folder / "closed/table")
    table.parent.chmod(0o700)
    daemon = start_cold(f"driver={NEEDY}", env={"POCL_NEEDS": f"read:{table}"})
    first = first_thing(daemon.client().clserve("doctor", expect=1))
    assert f"sandbox_user names cannot open {table}" in first
