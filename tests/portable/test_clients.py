"""The library and the command on the portable files, against a real daemon."""

import io
import json
import signal
import subprocess

import numpy as np
import pytest
from harness import ENVIRONMENT, Client, wait_until
from PIL import Image
from remote.links import REMOTE, Network, Scissors, needs_namespaces
from security.tools import SCALE, doubles, refusal

SPIN = "kernel void spin(global volatile int *a, long n) { while (n-- && !a[0]); }"
# Line ends, Ctrl-Z and NUL are among them.
EVERY_BYTE = np.tile(np.arange(256, dtype="u1"), 1000)


def passed(report):
    assert "FAILED" not in report.stdout + report.stderr
    return report.stdout.count("[       OK ]")


def test_sockets_do_what_linuxs_do(system):
    assert passed(system.enter(Client({})).run(*system.program("test-unit-sockets"))) == 5


@pytest.mark.parametrize(
    ("topic", "way"),
    [
        *((topic, "tls") for topic in ("arrays", "kernels", "queues", "views")),
        ("queues", "tcp"),
        ("kernels", "ssh"),
    ],
)
def test_library(system, daemon, topic, way):
    assert passed(system.enter(daemon.client(way)).run(*system.program(f"test-library-{topic}")))


@pytest.mark.parametrize("way", REMOTE)
def test_the_model_holds_through_random_cuts(system, start_daemon, way, tmp_path):
    daemon = start_daemon(f"cache_dir={tmp_path}")  # with nothing in its store
    with Scissors(daemon, way) as scissors:
        model = system.program("test-library-model")
        assert passed(system.enter(scissors.client).run(*model, env={"MODEL_ROUNDS": "1"}))
    assert daemon.log().count(": resumed") >= 5


@pytest.mark.parametrize("topic", ["arrays", "kernels", "queues"])
def test_library_through_a_cut_link(system, start_daemon, topic):
    daemon = start_daemon()
    with Scissors(daemon, "tls", least=1 << 40) as scissors:
        scissors.largest = 1 << 200  # so that only this test cuts
        with system.enter(scissors.client).start(*system.program(f"test-library-{topic}")) as tests:
            wait_until(lambda: "worker" in daemon.log() and scissors.live, "its session")
            assert any("OK" in line for line in tests.stdout)
            scissors.cut()
            output = tests.communicate(timeout=240)
    assert tests.returncode == 0, output
    assert ": resumed" in daemon.log()


def test_run_and_op_take_files_of_any_name(system, daemon, tmp_path):
    client, folder = system.enter(daemon.client("tls")), tmp_path / "données 数据 🙂"
    folder.mkdir()
    (folder / "größe.h").write_text("#define FACTOR 3\n")
    source = '#include "größe.h"\nkernel void f(global int *a) { a[get_global_id(0)] *= FACTOR; }'
    (folder / "ядро.cl").write_text(source)
    np.save(folder / "入力.npy", np.arange(4, dtype="i4"))
    for _ in range(2):  # the second replaces the files
        words = ("run", "ядро.cl", "f", "a=入力.npy", "--out", "a=έξοδος.npy", "--out", "a=é.npz:ü")
        client.run(*system.clserve, *words, cwd=folder)
    assert np.load(folder / "έξοδος.npy").tolist() == [0, 3, 6, 9]
    assert np.load(folder / "é.npz")["ü"].tolist() == [0, 3, 6, 9]
    words = ("op", "add", f"{folder.name}/έξοδος.npy", f"{folder.name}/é.npz:ü")
    client.run(*system.clserve, *words, "-o", f"{folder.name}/סכום.csv", cwd=tmp_path)
    assert (folder / "סכום.csv").read_bytes().endswith(b"0\n6\n12\n18\n")
    assert len(list(folder.iterdir())) == 6
    missing = client.run(*system.clserve, "op", "sum", "нет.npy", cwd=folder, expect=1)
    assert "cannot read нет.npy: No such file" in missing.stderr


def test_pictures(system, daemon, tmp_path):
    client = system.enter(daemon.client("tls"))
    Image.new("L", (16, 8), 100).save(tmp_path / "é.jpg")
    client.run(*system.clserve, "op", "add", "é.jpg", "é.jpg", "-o", "ü.png", cwd=tmp_path)
    assert (np.asarray(Image.open(tmp_path / "ü.png")) == 200).all()
    assert client.run(*system.clserve, "op", "max", "ü.png", cwd=tmp_path).stdout == "200\n"
    for name in ("é.jpg", "ü.png"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:40])
        assert name in client.run(*system.clserve, "op", "max", name, cwd=tmp_path, expect=1).stderr


def test_bytes_pass_through_the_standard_streams(system, daemon):
    sent, client = io.BytesIO(), system.enter(daemon.client("tls"))
    np.save(sent, EVERY_BYTE)
    words = [*system.clserve, "op", "maximum", "-", "0", "-o", "-"]
    output = subprocess.check_output(words, input=sent.getvalue(), env=ENVIRONMENT | client.env)
    assert output == sent.getvalue()


def test_a_job_comes_back_into_a_new_folder(system, start_daemon, tmp_path):
    client = system.enter(start_daemon().client("tls"))
    words = ("run", SCALE, "scale", "a=[1,2]", "k=2", "--out", "a=é.npy", "--detach")
    job = client.run(*system.clserve, *words, cwd=tmp_path).stdout.strip()
    client.run(*system.clserve, "wait", job)
    fetch = (*system.clserve, "fetch", job, "-C", "nuevo/año")
    for _ in range(2):
        client.run(*fetch, cwd=tmp_path)
    assert np.load(tmp_path / "nuevo/año/é.npy").tolist() == [2, 4]
    np.save(tmp_path / "nuevo/año/é.npy", np.float32([2, 5]))
    assert "holds something else" in client.run(*fetch, cwd=tmp_path, expect=1).stderr
    assert job in client.run(*system.clserve, "jobs").stdout


def test_the_commands_that_ask(system, daemon):
    client = system.enter(daemon.client("tls"))
    devices = json.loads(client.run(*system.clserve, "devices", "--json").stdout)
    assert devices == json.loads(daemon.client("tls").clserve("devices", "--json").stdout)
    assert devices[0]["name"][:10] in client.run(*system.clserve, "top", "--count", "1").stdout
    assert "The daemon serves you" in client.run(*system.clserve, "doctor").stdout


def test_what_cannot_be_reached_is_named(system, daemon):
    nowhere = system.enter(Client({}))
    assert "runs only on Linux" in refusal(nowhere, system.clserve)
    assert "on Linux" in nowhere.run(*system.clserve, "relay", expect=1).stderr
    with Scissors(daemon, "tcp") as closed:
        client = system.enter(closed.client)
    assert "onnection refused" in refusal(client, system.clserve)
    client = system.enter(daemon.client("ssh"))
    assert "is missing" in refusal(client, system.clserve, CLSERVE_RELAY="no-such-relay")
    assert "no-such-ssh" in refusal(client, system.clserve, CLSERVE_SSH="no-such-ssh")


def test_the_caches_save_a_second_upload(system, start_daemon, tmp_path):
    daemon, cache = start_daemon(f"cache_dir={tmp_path}/store"), {"CLSERVE_CACHE_DIR": "é/cache"}
    np.save(tmp_path / "a.npy", np.random.default_rng(1).random(1 << 21, np.float32))
    words = (*system.clserve, "run", SCALE, "scale", "a=a.npy", "k=2")
    cuts = []
    for _ in range(2):
        with Scissors(daemon, "tls", largest=1, least=1 << 20) as scissors:
            system.enter(scissors.client).run(*words, env=cache, cwd=tmp_path)
            cuts.append(scissors.cuts)
    assert cuts[0] >= 5 and cuts[1] == 0
    assert (
        list(tmp_path.glob("é/cache/answers/*/*")) and (tmp_path / "é/cache/uploads/sent").exists()
    )


def test_a_cache_that_others_can_write_is_not_used(system, daemon, tmp_path):
    (tmp_path / "answers").mkdir()
    (tmp_path / "answers").chmod(0o777)
    client, cache = system.enter(daemon.client("tls")), {"CLSERVE_CACHE_DIR": "."}
    assert doubles(client, program=system.clserve, env=cache, cwd=tmp_path)
    assert not list((tmp_path / "answers").iterdir())


@pytest.mark.parametrize("way", ["tls", "ssh"])
def test_ctrl_c_stops_a_named_sessions_kernel(system, start_daemon, cast, way, tmp_path):
    daemon = start_daemon()
    client = daemon.client(way)
    (tmp_path / "spin.cl").write_text(SPIN)
    words = ("run", "spin.cl", "spin", "a=[0]", "n=100000000000", "--session", "s")
    with system.enter(client).start(*system.clserve, *words, cwd=tmp_path) as command:
        wait_until(lambda: any(s["kernel"] for s in cast.status(client)["sessions"]), "its launch")
        command.send_signal(signal.SIGINT)
        assert "interrupted" in command.communicate(timeout=60)[1]
    wait_until(lambda: not cast.status(client)["sessions"], "the session to end", seconds=10)


@pytest.mark.macos
@pytest.mark.parametrize("system", ["macos-on-linux"], indirect=True)
@pytest.mark.parametrize("way", REMOTE)
def test_threads_and_forks(system, daemon, way):
    sessions = system.program("test-library-sessions")
    assert passed(daemon.client(way).run(*sessions, env={"EXPECTED_TRANSPORT": way}))


@needs_namespaces
@pytest.mark.macos
@pytest.mark.parametrize("system", ["macos-on-linux"], indirect=True)
def test_a_silent_link_is_noticed_and_outlasted(system, tmp_path):
    values = np.random.default_rng(1).random(1 << 21, np.float32)
    np.save(tmp_path / "a.npy", values)
    words = ("run", SCALE, "scale", "a=a.npy", "k=2", "--out", "a=out.npy")
    with Network(tmp_path, "store_size=0") as network:
        network.throttle("20mbit")
        client = network.client("tls")
        with client.start(*network.laptop, *system.clserve, *words, cwd=tmp_path) as command:
            wait_until(network.daemon.workers, "its session")
            network.plug(False)
            assert "nothing comes back" in command.stderr.readline()
            network.move_laptop("10.77.0.3")
            network.plug(True)
            assert "is back" in command.communicate(timeout=120)[1]
    assert (np.load(tmp_path / "out.npy") == 2 * values).all()
