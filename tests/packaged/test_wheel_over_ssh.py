"""The wheel's daemon, sent to a host with nothing installed, and under a real Slurm."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from bare_host import BareHost
from harness import run, wait_until
from security.tools import SCALE, needs, needs_root, refusal
from slurm import allocations, start_slurm

pytestmark = [pytest.mark.packaged, needs_root, needs("sshd"), needs("slurmd")]
SCALING = ["clserve", "run", SCALE, "scale", "a=[1,2,3]", "k=2", "--out", "a"]
# The host lacks these of the system's libraries.
ABSENT = "OpenCL uv msgpackc seccomp clblast zip csv jpeg png16"
ECHOES_BYTES = """
import clserve, numpy, sys
sent = numpy.random.default_rng(1).integers(0, 256, 8 << 20, "uint8")
with clserve.connect() as gpu:
    a = gpu.asarray(sent)
    print((a.get() == sent).all(), flush=True)
    sys.stdin.readline()
    print((a.get() == sent).all())
"""


@pytest.fixture
def host():
    hide = f"for name in {ABSENT}; do for file in /usr/lib/*/lib$name.so.*; do "
    server = BareHost(script=hide + 'mount --bind /dev/null "$file"; done; done', tools="srun")
    yield server
    server.close()


@pytest.fixture
def cluster(host, installed):
    start_slurm(host)
    host.configure("linger_seconds = 0.5")
    return host


def test_the_first_result_takes_one_login_and_the_second_sends_no_daemon(host, installed):
    assert not list(host.home.iterdir())
    client = host.client(installed)
    first = client.run(*SCALING)
    assert first.stdout == "[2, 4, 6]\n" and host.logins() == 1
    (tree,) = host.home.glob(".cache/clserve/releases/*")
    sent = re.search(rf"\((\d+) bytes sent\) in {tree} on gpu1", first.stderr)
    assert host.bytes_carried() > int(sent[1]) and int(sent[1]) <= 10_000_000

    before = host.bytes_carried()
    second = client.run(*SCALING)
    assert (second.stdout, second.stderr, host.logins()) == (first.stdout, "", 2)
    assert host.bytes_carried() - before < 100_000


@pytest.mark.parametrize(
    "words",
    [
        ["python", "-c", "import clserve; print(clserve.connect().device.name)"],
        ["env", "OCL_ICD_VENDORS={}/lib/libclserve-icd.so", "clinfo", "--list"],
    ],
    ids=["python", "icd"],
)
def test_each_client_finds_the_daemon_to_send(host, installed, words):
    done = host.client(installed).run(*[word.format(installed) for word in words])
    assert "bytes sent" in done.stderr
    assert re.search(r"kernels run on (.*) \(cpu\)", done.stderr)[1] in done.stdout


def test_root_is_served_from_its_own_home(host, installed):
    (host.folder / "home/root").chmod(0o700)
    assert host.client(installed, "root").run(*SCALING, "--detach").stdout
    assert list(host.folder.glob("home/root/.local/state/clserve/hosts/gpu1/jobs/*"))


def test_each_prefix_has_an_allocation_with_its_own_devices(cluster, installed):
    def start(prefix):
        client = cluster.client(installed, CLSERVE_SSH_PREFIX=prefix)
        program = client.start("python", "-c", ECHOES_BYTES, stdin=subprocess.PIPE)
        assert program.stdout.readline() == "True\n", program.communicate()
        return program

    programs = [start(f"srun --gres=gpu:1 --job-name '{name}'") for name in ("a b", "a b", "c")]
    assert allocations(cluster) == ["RUNNING", "RUNNING"]
    seen = set()
    for worker in cluster.running("clserve-worker"):
        environment = Path(f"/proc/{worker}/environ").read_text()
        seen.add(re.search(r"CUDA_VISIBLE_DEVICES=([^\0]*)", environment)[1])
    assert seen == {"0", "1"}
    cluster.cut_links()
    for program in programs:
        assert program.communicate("\n", timeout=120)[0] == "True\n"
    wait_until(lambda: not allocations(cluster), "the allocations' end")
    wait_until(lambda: not cluster.running("clserve"), "the keepers' end")


def test_a_client_waits_in_slurms_queue_and_may_give_up(cluster, installed):
    cluster.start(*cluster.inside("srun", "--gres=gpu:2", "sleep", "600"))
    wait_until(lambda: allocations(cluster) == ["RUNNING"], "the other job")
    client = cluster.client(installed, CLSERVE_SSH_PREFIX="srun --gres=gpu:1")
    with client.start(*SCALING) as impatient:
        wait_until(lambda: "waiting for resources" in impatient.stderr.readline(), "srun's word")
        impatient.send_signal(signal.SIGINT)
    wait_until(lambda: allocations(cluster) == ["RUNNING"], "the request's withdrawal")

    with client.start(*SCALING) as patient:
        with pytest.raises(subprocess.TimeoutExpired):
            patient.wait(12)  # longer than a daemon has for its first answer
        run(*cluster.inside("scancel", "1"))
        assert patient.communicate(timeout=120)[0] == "[2, 4, 6]\n"


def test_what_slurm_cannot_give_is_named(cluster, installed):
    for options, reason in (("--gres=gpu:3", "not available"), ("-n2", "must start one task")):
        client = cluster.client(installed, CLSERVE_SSH_PREFIX=f"srun {options}")
        assert reason in refusal(client, ["clserve"])


def test_a_session_hears_that_its_allocation_has_ended(cluster, installed):
    client = cluster.client(installed, CLSERVE_SSH_PREFIX="srun --gres=gpu:2")
    with client.start("python", "-c", ECHOES_BYTES, stdin=subprocess.PIPE) as program:
        assert program.stdout.readline() == "True\n"
        cluster.start(*cluster.inside("srun", "--gres=gpu:2", "sleep", "600"))
        wait_until(lambda: allocations(cluster) == ["RUNNING", "PENDING"], "the next job")
        run(*cluster.inside("scancel", "1"))
        wait_until(lambda: not cluster.running("clserved"), "the daemon's end")
        said = program.communicate("\n", timeout=60)[1]
    assert program.returncode and "CANCELLED" in said, said
