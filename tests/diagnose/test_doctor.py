"""clserve doctor, with each cause of a missing GPU (D2) staged in namespaces of the test's own."""

import os
import re
import shutil
import socket
from pathlib import Path

import pytest
from harness import BUILD, CLSERVE, CLSERVED, run

CPU_DRIVER = "libpocl.so.2"
GATED = BUILD / "tests/diagnose/libgated-driver.so"
NODES = ("nvidiactl", "nvidia0", "nvidia-uvm")
# Mounts the scratch machine, then goes on as an ordinary user.
ENTER = """
set -e
for name in null zero random urandom; do
    : > "$0/dev/$name"; mount --bind "/dev/$name" "$0/dev/$name"
done
mount --rbind "$0/dev" /dev
mount --bind "$0/bus" /sys/bus
mount --bind "$0/vendors" /etc/OpenCL/vendors
exec unshare --map-user=4242 --map-group=4242 "$@"
"""


class Machine:
    """A machine with an NVIDIA card whose driver offers no device, and a working CPU driver."""

    def __init__(self, folder):
        self.folder = folder
        self.card = folder / "bus/pci/devices/0000:01:00.0"
        self.dev, self.vendors = folder / "dev", folder / "vendors"
        for made in (self.card, self.dev, self.vendors):
            made.mkdir(parents=True)
        (self.card / "class").write_text("0x030200\n")
        (self.card / "vendor").write_text("0x10de\n")
        (self.card / "driver").symlink_to("../../drivers/nvidia")
        for node in NODES:
            (self.dev / node).touch()
        self.library = Path(shutil.copy(GATED, folder / "libnvidia-opencl.so.1"))
        (self.vendors / "nvidia.icd").write_text(f"{self.library}\n")
        (self.vendors / "cpu.icd").write_text(f"{CPU_DRIVER}\n")

    def run(self, *command, settings=(), env=None, expect=1):
        """Runs the command under a private daemon, whose log is in stderr."""
        options = [f"--set={setting}" for setting in ("spares=0", "checker=", *settings)]
        loader = {"OCL_ICD_FILENAMES": "", "OCL_ICD_VENDORS": "", "CLSERVE_DEVICE": ""}
        return run(
            *("unshare", "--map-root-user", "--mount", "sh", "-c", ENTER, self.folder),
            *("env", "-u", "INVOCATION_ID", "-u", "CUDA_VISIBLE_DEVICES"),
            *(f"{name}={value}" for name, value in {**loader, **(env or {})}.items()),
            *(CLSERVED, "--state-dir", self.folder / "state", *options, "--", *command),
            expect=expect,
        )

    def expect(self, stage, cause, fix, **options):
        """The doctor and the log name the cause and its fix."""
        done = self.run(CLSERVE, "doctor", "--device", "gpu", **options)
        first = first_thing(done)
        assert re.match(rf" +broken +{stage} ", first), done.stdout
        for text in (first, done.stderr):
            assert cause in text
            assert fix in text
        return done


def first_thing(done):
    return done.stdout.partition("The first thing to fix:\n")[2]


@pytest.fixture
def machine(tmp_path):
    if (
        os.geteuid()
        and run("unshare", "--map-root-user", "--mount", "true", expect=None).returncode
    ):
        pytest.skip("this user may not create namespaces")
    return Machine(tmp_path)


@pytest.mark.sanitize
def test_no_vendor_file(machine):
    (machine.vendors / "nvidia.icd").unlink()
    machine.expect("vendor files", "an NVIDIA GPU, but no vendor file", "vendors/nvidia.icd")


def test_no_driver_at_all(machine):
    shutil.rmtree(machine.card)
    for file in [*machine.vendors.iterdir(), *machine.dev.iterdir()]:
        file.unlink()
    machine.expect("vendor files", "no vendor file registers", "pocl-opencl-icd")
    assert "pocl-opencl-icd" in machine.run(CLSERVE, "devices").stderr.splitlines()[-1]


def test_unreadable_vendor_file(machine):
    (machine.vendors / "nvidia.icd").chmod(0)
    machine.expect("vendor files", "nvidia.icd: Permission denied", "chmod a+rX")


@pytest.mark.sanitize
def test_missing_library(machine):
    machine.library.unlink()
    machine.expect("driver libraries", "libnvidia-opencl.so.1: cannot open shared", "ldconfig")


@pytest.mark.sanitize
def test_no_permission_on_the_node(machine):
    (machine.dev / "nvidia0").chmod(0o060)
    done = machine.expect("device nodes", "no permission to open /dev/nvidia0", "usermod -aG")
    direct = done.stdout.partition("without the daemon")[2].partition("\n\n")[0]
    assert re.search(r"this process .* no permission to open /dev/nvidia0", direct)
    machine.expect("device nodes", "mode 0060", "SupplementaryGroups=", env={"INVOCATION_ID": "1"})


def test_no_permission_on_a_render_node(machine):
    (machine.card / "vendor").write_text("0x8086\n")
    (machine.card / "drm/renderD129").mkdir(parents=True)
    (machine.dev / "nvidiactl").unlink()
    (machine.dev / "dri").mkdir()
    (machine.dev / "dri/renderD129").touch(0)
    library = machine.library.rename(machine.folder / "libigdrcl.so")
    (machine.vendors / "nvidia.icd").write_text(f"{library}\n")
    machine.expect("device nodes", "no permission to open /dev/dri/renderD129", "udev rule")


def test_unit_that_hides_the_nodes(machine):
    """What PrivateDevices=yes gives a service: a /dev with only the harmless nodes."""
    for node in NODES:
        (machine.dev / node).unlink()
    cause = "cannot see /dev/nvidiactl"
    machine.expect("device nodes", cause, "PrivateDevices=no", env={"INVOCATION_ID": "1"})
    machine.expect("device nodes", cause, "container")


def test_node_that_is_made_on_demand(machine):
    (machine.dev / "nvidia-uvm").unlink()
    machine.expect("device nodes", "cannot see /dev/nvidia-uvm", "nvidia-modprobe -u")


def test_no_kernel_driver(machine):
    (machine.card / "driver").unlink()
    machine.expect("device nodes", "is run by no kernel driver", "dmesg")


@pytest.mark.sanitize
def test_driver_that_needs_a_variable(machine):
    (machine.vendors / "cpu.icd").unlink()
    machine.expect("environment", "loads, but offers no device", "driver_env = NAME=VALUE")
    shell = ("env", f"GATED_DRIVER={CPU_DRIVER}", "UNRELATED=1")
    fix = re.search(r"driver_env = (\S+);", first_thing(machine.run(*shell, CLSERVE, "doctor")))[1]
    assert fix == f"GATED_DRIVER={CPU_DRIVER}"
    done = machine.run(CLSERVE, "doctor", settings=[f"driver_env={fix}"], expect=0)
    assert "gave the right result" in done.stdout


def test_variable_that_hides_the_gpu(machine):
    env = {"CUDA_VISIBLE_DEVICES": "-1"}
    machine.expect("environment", "offers no device", "CUDA_VISIBLE_DEVICES=-1", env=env)


def test_asking_for_a_gpu_never_gives_a_cpu(machine):
    (machine.dev / "nvidiactl").chmod(0)
    kernels = Path(__file__).parent / "kernels/plain.cl"
    done = machine.run(CLSERVE, "run", kernels, "ints", "a=[1]", "--out=a", "--device=gpu")
    assert not done.stdout
    assert re.search(r'matches "gpu".*no permission to open /dev/nvidiactl', done.stderr)
    assert "serves you, but it has no GPU" in machine.run(CLSERVE, "doctor", expect=0).stdout


def test_healthy_daemon(daemon):
    done = daemon.client("tcp").clserve("doctor")
    stages = re.findall(r"^  ok +(\w+(?: \w+)?)  ", done.stdout.partition("\n\n")[0], re.MULTILINE)
    assert list(dict.fromkeys(stages))[:3] == ["address", "connection", "admission"]
    assert {"sandbox", "device", "kernel"} <= set(stages)
    assert ("checker" in stages) == bool(shutil.which("oclgrind"))


@pytest.mark.sanitize
def test_d3_each_way_not_to_reach_the_daemon(daemon, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for stage, says, env in [
            ("address", "http", {"CLSERVE_URL": "http://127.0.0.1"}),
            ("connection", "no daemon", {"CLSERVE_URL": f"unix://{daemon.sockets}/none"}),
            ("connection", "port", {"CLSERVE_URL": f"tcp://127.0.0.1:{closed.getsockname()[1]}"}),
            ("admission", "token", {"CLSERVE_TOKEN": "wrong"}),
        ]:
            env["OCL_ICD_VENDORS"] = str(tmp_path)
            first = first_thing(daemon.client("tcp").clserve("doctor", env=env, expect=1))
            assert re.match(rf" +broken +{stage} .*{says}", first)
