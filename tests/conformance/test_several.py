"""Several daemons, and this machine's own drivers, in one program."""

import contextlib
import hashlib
import json
import re
import select
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, CLSERVE, ROOT, Client, Daemon, run
from security.tools import needs_checker
from trips import CountingLink
from ways import INTEL, program

DEVICES = BUILD / "bin/icd-devices"
APPLICATIONS = ROOT / "build/applications"
POCL = "libpocl.so.2"
# Not for a test that loads the ICD into Python, or a real driver into a client.
sanitize = pytest.mark.sanitize


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two daemons with the same device, as two machines of a cluster would have."""
    with (
        Daemon(tmp_path_factory.mktemp("first"), f"driver={POCL}") as first,
        Daemon(tmp_path_factory.mktemp("second"), f"driver={POCL}") as second,
    ):
        yield first, second


@pytest.fixture
def laptop(tmp_path):
    """A machine whose one driver is PoCL's other device, so that its name tells it apart."""
    (tmp_path / "vendors").mkdir()
    (tmp_path / "vendors/pocl.icd").write_text(f"{next(Path('/usr/lib').glob(f'*/{POCL}'))}\n")
    drivers = {"OCL_ICD_VENDORS": tmp_path / "vendors", "OCL_ICD_FILENAMES": ""}
    return Client({**drivers, "POCL_DEVICES": "basic", "XDG_CACHE_HOME": tmp_path / "cache"})


def tcp(daemon):
    return f"tcp://127.0.0.1:{daemon.port}"


def tls(daemon):
    return f"tls://127.0.0.1:{daemon.tls_port}"


def both(twins):
    first, second = twins
    tokens = f"{tcp(first)}={first.token()},{tls(second)}={second.token()}"
    return Client({"CLSERVE_URL": f"{tcp(first)},{tls(second)}", "CLSERVE_TOKENS": tokens})


def listed(done):
    return [device["url"] for device in json.loads(done.stdout)]


def kinds(done):
    """Of the devices that a program has printed: pthread is a daemon's, and basic the laptop's."""
    return sorted(re.findall(r"\b(pthread|basic)-", with_pocl_3_names(done.stdout)))


def with_pocl_3_names(text):
    return text.replace("cpu-minimal-", "basic-").replace("cpu-", "pthread-")


@contextlib.contextmanager
def silent_host():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        yield listener, f"tcp://127.0.0.1:{listener.getsockname()[1]}"


def test_devices_lists_each_daemon_and_this_machine(twins, laptop):
    first, second = twins
    far = second.client("ssh").env
    urls = [first.url, far["CLSERVE_URL"], "local"]
    words = ["devices", "--url", ",".join(urls)]
    text = laptop.clserve(*words, env=far)
    groups = [group.splitlines() for group in with_pocl_3_names(text.stdout).split("\n\n")]
    assert [heading for heading, _ in groups] == urls and not text.stderr
    assert [line.split("-")[0] for _, line in groups] == 2 * ["0* cpu  pthread"] + ["0  cpu  basic"]
    served, _, own = found = json.loads(laptop.clserve(*words, "--json", env=far).stdout)
    assert [device["url"] for device in found] == urls
    same = ["type", "vendor", "platform", "driver", "max_group_size"]
    assert [own[key] for key in same] == [served[key] for key in same]
    assert all(own[key] for key in own.keys() - {"index", "default"})


@sanitize
def test_a_program_uses_both_and_cannot_mix_them(twins):
    before = [len(daemon.workers()) for daemon in twins]
    done = both(twins).clserve("exec", program("several"))
    assert [len(daemon.workers()) - 1 for daemon in twins] == before
    assert f"one context cannot have devices of both {tcp(twins[0])} and " in done.stderr


@needs_checker  # as the other driver
def test_another_driver_is_another_platform(twins, start_daemon):
    other = start_daemon("driver=/usr/lib/oclgrind/liboclgrind-rt-icd.so")
    urls = [twins[0].url, other.url, twins[1].url]
    script = (
        "import pyopencl as cl; print(sorted(len(p.get_devices()) for p in cl.get_platforms()))"
    )
    done = run(CLSERVE, "exec", "--url", ",".join(urls), sys.executable, "-c", script)
    assert done.stdout == "[1, 2]\n"


def test_local_adds_this_machines_drivers(twins, laptop):
    urls = f"{twins[0].url},{twins[1].url}"
    assert kinds(laptop.clserve("exec", "--url", urls, DEVICES)) == 2 * ["pthread"]
    assert kinds(laptop.clserve("exec", "--url", "local", DEVICES)) == ["basic"]
    inner = (CLSERVE, "exec", "--url", f"local, {urls}, {twins[0].url},local", DEVICES)
    for outer in [(), (CLSERVE, "exec", "--url", "local")]:
        done = laptop.run(*outer, *inner)
        assert kinds(done) == ["basic", "pthread", "pthread"] and not done.stderr
    assert "basic" in kinds(laptop.clserve("exec", "--url", urls, *inner))


def test_the_registered_icd_takes_a_list(twins, laptop):
    icd = BUILD / "lib/libclserve-icd.so"
    (laptop.env["OCL_ICD_VENDORS"] / "clserve.icd").write_text(f"{icd}\n")
    urls = {"CLSERVE_URL": f"{twins[0].url},{twins[1].url},local"}
    for words in [(DEVICES,), (CLSERVE, "exec", DEVICES), (CLSERVE, "devices")]:
        assert kinds(laptop.run(*words, env=urls)) == ["basic", "pthread", "pthread"]


def test_every_loader_lists_each_platform_once(twins, laptop):
    """The laptop names its driver twice: by its path and by its soname."""
    (wheel,) = APPLICATIONS.glob("lib/*/site-packages/pyopencl/.libs/libOpenCL*")
    own = next(Path("/usr/lib").glob("*/libOpenCL.so.1"))
    env = {"OCL_ICD_FILENAMES": POCL, "LD_LIBRARY_PATH": INTEL / "lib"}
    for loader in [own, wheel, *INTEL.glob("lib/libOpenCL.so.1")]:
        words = ["exec", "--url", f"{twins[0].url},{twins[1].url},local", BUILD / "bin/icd-loaders"]
        assert laptop.clserve(*words, loader, env=env).stdout.split() == ["2", "2"], loader


def test_pyopencl_computes_on_all_three(twins, laptop):
    script = """
import numpy, pyopencl, pyopencl.array
for device in [d for platform in pyopencl.get_platforms() for d in platform.get_devices()]:
    queue = pyopencl.CommandQueue(pyopencl.Context([device]))
    print(device.name, "gives", (pyopencl.array.to_device(queue, numpy.arange(3)) * 7).get())
"""
    env = both(twins).env
    words = ["exec", "--url", env["CLSERVE_URL"] + ",local", APPLICATIONS / "bin/python"]
    done = laptop.clserve(*words, "-c", script, env=env)
    assert kinds(done) == ["basic", "pthread", "pthread"]
    assert done.stdout.count("gives [ 0  7 14]") == 3


def test_local_says_why_it_cannot_write_its_folder(laptop):
    env = {"CLSERVE_CACHE_DIR": "/dev/null"}
    done = laptop.clserve("exec", "--url", "local", "true", env=env, expect=1)
    assert "set CLSERVE_CACHE_DIR" in done.stderr


def test_a_dead_host_hides_only_itself(twins, laptop, tmp_path):
    dead = f"unix://{tmp_path}/none"
    (laptop.env["OCL_ICD_VENDORS"] / "broken.icd").write_text("libnothing.so\n")
    urls = {"CLSERVE_URL": f"{dead},{twins[0].url},local"}
    for words in [("devices",), ("exec", DEVICES)]:
        done = laptop.clserve(*words, env=urls)
        assert kinds(done) == ["basic", "pthread"]
        assert done.stderr.count(f"clserve: leaving out {dead}: no daemon") == 1
    assert "libnothing.so" in laptop.clserve("devices", env=urls).stderr
    done = run(CLSERVE, "devices", "--json", "--url", f"{dead},{dead}2", expect=1)
    assert not done.stdout and done.stderr.count("\n") == 2


@sanitize
def test_hanging_hosts_are_waited_for_together_and_get_only_their_own_tokens(twins):
    with silent_host() as (first, one), silent_host() as (second, other):
        tokens = f"{other}=other-secret\n{one}=one-secret\n{tls(twins[0])}={twins[0].token()}"
        env = {"CLSERVE_URL": f"{one},{other},{tls(twins[0])}", "CLSERVE_TOKENS": tokens}
        with (
            Client(env).start(CLSERVE, "exec", DEVICES) as lister,
            first.accept()[0] as to_first,
            second.accept()[0] as to_second,
        ):
            greetings = [link.recv(4096) for link in (to_first, to_second)]
            assert not select.select([to_first, to_second], [], [], 0)[0], "one was given up"
            found, said = lister.communicate()
    secrets = [re.findall(rb"(?:one|other)-secret|cls1", greeting) for greeting in greetings]
    assert secrets == [[b"one-secret"], [b"other-secret"]]
    assert with_pocl_3_names(found).count("pthread") == 1
    assert re.findall(r"leaving out (\S+):", said) == [one, other]


def test_two_daemons_take_no_more_round_trips_than_one(twins):
    with CountingLink(twins[0]) as one, CountingLink(twins[1]) as other:
        tokens = " ".join(f"{link.url}={link.daemon.token()}" for link in (one, other))
        env = {"CLSERVE_URL": f"{one.url},{other.url}", "CLSERVE_TOKENS": tokens}
        alone = one.run(CLSERVE, "exec", DEVICES)
        together = one.run(CLSERVE, "exec", DEVICES, env=env, beside=[other])
    assert len(together.lines) == 2
    assert together.lines[0][1].trips == alone.lines[0][1].trips


@pytest.mark.slow
def test_a_hanging_ssh_host_hides_only_itself(twins):
    with silent_host() as (_, url):
        silent = url.replace("tcp", "ssh")
        words = ["exec", "--url", f"{silent},ssh://fresh,ssh://shared", program("several")]
        done = twins[0].client("ssh").clserve(*words)
    assert re.findall(r"leaving out (\S+):", done.stderr) == [silent]


@sanitize
@pytest.mark.parametrize(
    ("urls", "env", "says"),
    [
        ("{0},tls://{1}", {"CLSERVE_TOKEN": "secret"}, "does not say which"),
        ("{0},tls://{1}", {}, "no token is given"),
        ("{0}", {"CLSERVE_TOKENS": "tls://{1}=secret tcp://127.0.0.1:1=secret"}, "no token is"),
        ("{0}", {"CLSERVE_TOKEN": "tls://{1}=secret"}, "no token is given"),
        ("{0}", {"CLSERVE_TOKEN": "secret,secret"}, "several tokens"),
        ("{0}", {"CLSERVE_TOKENS": "{0}=secret;tls://{1}=secret"}, "entry 1 of the tokens"),
        ("{0}", {"CLSERVE_TOKENS": "{0}=secret secret"}, "entry 2 of the tokens"),
    ],
)
def test_a_token_whose_daemon_is_in_doubt_is_not_sent(urls, env, says):
    with silent_host() as (listener, url):
        parts = url, url.removeprefix("tcp://")
        env = {name: value.format(*parts) for name, value in env.items()}
        for words, status in [(("devices",), 1), (("exec", DEVICES), 0)]:
            done = run(CLSERVE, "--url", urls.format(*parts), *words, env=env, expect=status)
            assert says in done.stderr and "secret" not in done.stderr and not done.stdout
        assert not select.select([listener], [], [], 0)[0]


@sanitize
def test_one_file_of_tokens_serves_every_command(twins, tmp_path):
    first, second = twins
    lines = [f"{tcp(first)}=replaced", f"{tcp(first)}/={first.token()}"]
    (tmp_path / "tokens").write_text("\r\n".join([*lines, f"{tls(second)}={second.token()}", ""]))
    stale = Client({"CLSERVE_TOKEN": "stale", "CLSERVE_TOKENS": f"{tcp(first)}=stale"})
    file = ("--token-file", tmp_path / "tokens")
    done = stale.clserve("exec", *file, "--url", f"{tls(second)},{tcp(first)}", DEVICES)
    assert kinds(done) == 2 * ["pthread"]
    for url in (tcp(first), tls(second)):
        stale.clserve("status", *file, "--url", url)
        both(twins).clserve("status", "--url", url)
    (tmp_path / "tokens").write_text(first.token())
    done = stale.clserve("exec", *file, "--url", f"{tcp(first)},{second.url}", DEVICES)
    assert kinds(done) == 2 * ["pthread"]


def test_device_chooses_on_each_daemon(twins, start_daemon, laptop):
    pair = start_daemon("driver_env=POCL_DEVICES=pthread pthread", f"driver={POCL}")
    words = ["exec", "--url", f"{twins[0].url},{pair.url}", "--device"]
    assert len(kinds(laptop.clserve(*words, "cpu", DEVICES))) == 3
    assert len(kinds(laptop.clserve(*words, "0", DEVICES))) == 2
    done = laptop.clserve(*words, "1", DEVICES)
    assert len(kinds(done)) == 1
    assert f"leaving out {twins[0].url}: the daemon has no device that matches" in done.stderr
    done = laptop.clserve("exec", "--url", "local", "--device", "0", "true", expect=2)
    assert "`local` is no daemon" in done.stderr


@needs_checker
def test_check_uses_each_daemons_checker_and_never_local(twins, laptop):
    urls = f"{twins[0].url},{twins[1].url}"
    done = laptop.clserve("exec", "--url", urls, "--check", DEVICES)
    assert done.stdout.count("Oclgrind Simulator") == done.stdout.count("\n") == 2
    for option, env in [(["--check"], {}), ([], {"CLSERVE_CHECK": "1"})]:
        done = laptop.clserve("exec", "--url", f"{urls},local", *option, "true", env=env, expect=2)
        assert "take `local` out" in done.stderr


@sanitize
def test_what_needs_one_daemon_refuses_a_list(twins):
    for urls in (f"{twins[0].url},{twins[1].url}", "local"):
        for words in (["status"], ["jobs"], ["relay"], ["doctor"], ["op", "sqrt", "[4]"]):
            assert "URL of one daemon" in run(CLSERVE, "--url", urls, *words, expect=2).stderr
        for words in ([CLSERVE, "status"], [CLSERVE, "jobs"], [CLSERVE, "op", "sqrt", "[4]"]):
            assert "URL of one daemon" in run(*words, env={"CLSERVE_URL": urls}, expect=1).stderr


@sanitize
@pytest.mark.parametrize("rest", ["gpu2", "", "http://gpu2"])
def test_a_mistyped_list_is_refused_whole(twins, rest):
    for words in (["devices"], ["exec", "echo"]):
        done = run(CLSERVE, "--url", f"{tcp(twins[0])},{rest}", *words, expect=1)
        assert f'"{rest}" is not a clserve URL' in done.stderr and not done.stdout


@sanitize
def test_a_sockets_path_may_hold_commas(twins):
    first, second = twins
    for name in ("a,b", "socket,local"):
        (first.sockets / name).symlink_to(first.socket)
        url = f"unix://{first.sockets}/{name}"
        assert listed(run(CLSERVE, "devices", "--json", "--url", url)) == [url]
        assert kinds(run(CLSERVE, "exec", "--url", url, DEVICES)) == ["pthread"]
        run(CLSERVE, "status", "--url", url)
        urls = [second.url, f"unix://{first.sockets}/a,b"]
        assert listed(run(CLSERVE, "devices", "--json", "--url", ",".join(urls))) == urls
        (first.sockets / name).rename(first.sockets / "a,b")


def test_losing_one_daemon_leaves_the_other(twins, start_daemon):
    script = """
import numpy, pyopencl as cl, pyopencl.array
queues = [cl.CommandQueue(cl.Context([d])) for d in cl.get_platforms()[0].get_devices()]
arrays = [cl.array.to_device(queue, numpy.arange(3)) for queue in queues]
input("ready\\n")
for array in arrays:
    try:
        print(array.get())
    except cl.Error:
        print("lost")
"""
    doomed = start_daemon(f"driver={POCL}")
    words = (CLSERVE, "exec", "--url", f"{doomed.url},{twins[0].url}", sys.executable, "-c", script)
    with Client({}).start(*words, stdin=subprocess.PIPE) as user:
        assert user.stdout.readline() == "ready\n"
        doomed.kill()
        printed, said = user.communicate("\n")
    assert printed == "lost\n[0 1 2]\n"
    assert f"clserve: {doomed.url}: " in said


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_hashcat_shares_a_search_between_two_daemons(twins, tmp_path):
    """One digest has no match, so it searches the whole mask, and exits with 1."""
    shutil.copytree(
        "/usr/share/hashcat", tmp_path / "own", ignore=shutil.ignore_patterns("modules")
    )
    (tmp_path / "own/modules").symlink_to("/usr/lib/hashcat/modules")
    hashcat = shutil.copy("/usr/bin/hashcat", tmp_path / "own")
    passwords = [f"{number * 12345677 % 10**8:08}" for number in range(1, 33)]
    digests = [hashlib.md5(word.encode()).hexdigest() for word in [*passwords, "absent"]]
    (tmp_path / "digests").write_text("\n".join(digests))
    words = ["--force", "--quiet", "--potfile-disable", "--backend-ignore-cuda", "-O", "-m0", "-a3"]
    words += ["--status", "--status-json", "--outfile-format=2", "-o", tmp_path / "found"]
    command = ["exec", hashcat, *words, tmp_path / "digests", 8 * "?d"]
    done = both(twins).clserve(*command, stdin=subprocess.DEVNULL, timeout=3600, expect=1)
    status = json.loads(done.stdout.splitlines()[-1])
    print(status["devices"])
    assert sorted((tmp_path / "found").read_text().split()) == sorted(passwords)
    assert status["progress"] == [10**8, 10**8]
    assert [device["speed"] > 0 for device in status["devices"]] == [True, True]
