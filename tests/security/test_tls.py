"""tls://, tokens and certificates."""

import contextlib
import hashlib
import os
import re
import signal
import socket
import ssl
import struct
import threading
import time
from pathlib import Path

import msgpack
import numpy as np
import pytest
from harness import CLSERVED, Client, run, wait_until
from security.tools import SCALE, doubles, needs, refusal

pytestmark = pytest.mark.sanitize
NEW_KEY = [
    "openssl",
    "req",
    "-x509",
    "-newkey",
    "ec",
    "-pkeyopt",
    "ec_paramgen_curve:P-256",
    "-nodes",
]


def issue(folder, name, *options):
    """Makes NAME.pem and NAME.key."""
    files = ["-out", folder / f"{name}.pem", "-keyout", folder / f"{name}.key"]
    run(*NEW_KEY, *files, "-subj", f"/CN={name}", *options)


def issue_for_host(folder, name, host):
    signer = ["-CA", folder / "ca.pem", "-CAkey", folder / "ca.key"]
    issue(folder, name, *signer, "-addext", f"subjectAltName={host}")
    return f"tls_certificate={folder}/{name}.pem\ntls_key={folder}/{name}.key\n"


def dial(daemon):
    return socket.create_connection(("127.0.0.1", daemon.tls_port), timeout=60)


def shake_hands(daemon, newest=ssl.TLSVersion.TLSv1_3):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.maximum_version = newest
    return context.wrap_socket(dial(daemon))


def read_to_end(connection):
    got = b""
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        while more := connection.recv(4096):
            got += more
    return got


def gateway_of(daemon):
    return int(re.findall(r"the gateway is process (\d+)", daemon.log())[-1])


@contextlib.contextmanager
def serving_once(*servers):
    """A port on which each serve(connection) in turn meets one client."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)

        def accept():
            for serve in servers:
                with listener.accept()[0] as connection, contextlib.suppress(OSError):
                    connection.settimeout(60)
                    serve(connection)

        thread = threading.Thread(target=accept)
        thread.start()
        yield f"tls://127.0.0.1:{listener.getsockname()[1]}"
        thread.join()


def test_each_kind_of_refusal_has_its_own_message(daemon, start_daemon):
    client = daemon.client("tls", "leaver")
    prefix, name, secret, fingerprint = daemon.token("leaver").split(".")
    assert "needs a token" in refusal(client, CLSERVE_TOKEN="")
    wrong = ".".join([prefix, name, secret[::-1], fingerprint])
    assert "it is wrong" in refusal(client, CLSERVE_TOKEN=wrong)
    cut = ".".join([prefix, name, secret])
    assert "not trusted (self-signed certificate)" in refusal(client, CLSERVE_TOKEN=cut)
    elsewhere = start_daemon("spares=0").token()
    said = refusal(client, CLSERVE_TOKEN=elsewhere)
    assert "not the one that the token names" in said and fingerprint in said
    run(CLSERVED, "token", "revoke", "leaver", "--state-dir", daemon.state)
    assert "has been revoked" in refusal(client)
    assert "leaver" not in run(CLSERVED, "token", "list", "--state-dir", daemon.state).stdout


@needs("openssl")
def test_the_fingerprint_is_the_hash_of_the_public_key(daemon, tmp_path):
    certificate = daemon.state / "tls.pem"
    run("openssl", "pkey", "-in", certificate, "-pubout", "-outform", "DER", "-out", tmp_path / "k")
    assert daemon.token().split(".")[3] == hashlib.sha256((tmp_path / "k").read_bytes()).hexdigest()
    assert certificate.stat().st_mode & 0o077 == 0


@needs("openssl")
def test_a_wrong_server_never_sees_the_token(daemon, tmp_path):
    issue(tmp_path, "other")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "other.pem", tmp_path / "other.key")
    heard = []

    def serve(connection):
        heard.append("a connection")
        heard.append(context.wrap_socket(connection, server_side=True).recv(4096))

    with serving_once(serve) as url:
        assert "token was not sent" in refusal(daemon.client("tls"), CLSERVE_URL=url)
    assert heard == ["a connection"]


def test_an_address_that_does_not_speak_tls_is_named(daemon):
    said = refusal(daemon.client("tls"), CLSERVE_URL=f"tls://127.0.0.1:{daemon.port}")
    assert "does not speak TLS" in said
    said = refusal(daemon.client("tls"), CLSERVE_URL=f"tcp://127.0.0.1:{daemon.tls_port}")
    assert "does not answer as a clserve daemon" in said


def test_any_tls_1_3_library_makes_a_client(daemon):
    hello = msgpack.packb({"op": "hello", "version": 1, "control": True, "token": daemon.token()})
    with shake_hands(daemon) as connection, connection.makefile("rb") as replies:
        connection.sendall(struct.pack("<I", len(hello)) + hello)
        welcome = msgpack.unpackb(replies.read(struct.unpack("<I", replies.read(4))[0]))
    assert (welcome["op"], welcome["user"]) == ("welcome", "tester")
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        shake_hands(daemon, ssl.TLSVersion.TLSv1_2)


@needs("openssl")
def test_a_sites_certificate_is_checked_through_its_ca_and_renewed(start_daemon, tmp_path):
    issue(tmp_path, "ca")
    config = tmp_path / "clserved.conf"
    config.write_text(issue_for_host(tmp_path, "first", "IP:127.0.0.1"))
    daemon = start_daemon("spares=0", config=config)
    assert daemon.token().count(".") == 2
    assert "not trusted" in refusal(daemon.client("tls"))
    assert "CLSERVE_CA_FILE, /missing" in refusal(daemon.client("tls"), CLSERVE_CA_FILE="/missing")
    daemon.client("tls").clserve("devices", env={"SSL_CERT_FILE": str(tmp_path / "ca.pem")})
    client = Client({**daemon.client("tls").env, "CLSERVE_CA_FILE": str(tmp_path / "ca.pem")})
    assert doubles(client)

    config.write_text(f"tls_certificate={tmp_path}/first.pem\ntls_key={tmp_path}/ca.key\n")
    assert "is not the key of" in daemon.reload()
    with shake_hands(daemon) as older:
        config.write_text(issue_for_host(tmp_path, "second", "DNS:localhost"))
        daemon.reload()
        assert "IP address mismatch" in refusal(client)
        client.clserve("devices", "--url", f"tls://localhost:{daemon.tls_port}")
        older.sendall(bytes(4))
        assert b"error" in read_to_end(older)


def test_revoking_a_token_ends_its_sessions(start_daemon, tmp_path):
    daemon = start_daemon("spares=0")
    (tmp_path / "k.cl").write_text(
        "kernel void k(volatile global uint *a) { for (long i = 0; i < 30000000000; i++) ++*a; }"
    )
    client = daemon.client("tls")
    assert doubles(client, "--session", "detached")
    words = ["run", tmp_path / "k.cl", "k", "a=[0]", "--out", "a", "--device", "cpu"]
    running = client.start(CLSERVED.with_name("clserve"), *words)
    try:
        wait_until(
            lambda: len(re.findall(r"session \d+: tester", daemon.log())) >= 2, "the session"
        )
        run(CLSERVED, "token", "revoke", "tester", "--state-dir", daemon.state)
        assert "revoked" in running.communicate(timeout=60)[1]
    finally:
        running.kill()
    wait_until(lambda: not daemon.children(), "the end of both workers")


def test_strangers_are_bounded_in_number(start_daemon):
    daemon = start_daemon("max_greeting=4", "greeting_seconds=3600", "spares=0")
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(dial(daemon)) for _ in range(400)]
        assert all(read_to_end(connection) == b"" for connection in idle[:-4])
        threads = Path(f"/proc/{gateway_of(daemon)}/task")
        wait_until(lambda: len(list(threads.iterdir())) <= 5, "the gateway's threads to end")
        daemon.client("tls").clserve("devices")


def test_strangers_are_bounded_in_time(start_daemon):
    daemon = start_daemon("greeting_seconds=1", "spares=0")
    with dial(daemon) as silent, dial(daemon) as slow:
        slow.sendall(b"\x16\x03\x01\x3f\xff\x01\x00\x3f\xfb")
        with pytest.raises(ConnectionError):
            for _ in range(600):
                slow.sendall(b"\x00")
                time.sleep(0.1)
        assert read_to_end(silent) == b""


def test_strangers_are_bounded_in_bytes(start_daemon):
    daemon = start_daemon("greeting_seconds=3600", "spares=0")
    with shake_hands(daemon) as connection:
        connection.sendall(struct.pack("<I", 1 << 20))
        assert b"over the limit of 16384" in read_to_end(connection)
    with dial(daemon) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"\x16\x03\x01\x00\x04\x01\x02\x00\x00")
        for _ in range(4096):
            connection.sendall(b"\x16\x03\x03\x40\x00" + bytes(16384))


def test_a_changed_byte_is_sent_again_and_never_a_result(daemon, tmp_path):
    values = np.random.default_rng().random(1 << 20, np.float32)
    np.save(tmp_path / "a.npy", values)

    def carry(source, target, change_at):
        with contextlib.suppress(OSError):
            while piece := bytearray(source.recv(65536)):
                if 0 <= change_at < len(piece):
                    piece[change_at] ^= 1
                change_at -= len(piece)
                target.sendall(piece)
            target.shutdown(socket.SHUT_WR)

    def serve(connection, change_at=-1):
        with dial(daemon) as upstream:
            requests = threading.Thread(target=carry, args=(connection, upstream, -1))
            requests.start()
            carry(upstream, connection, change_at)
            connection.shutdown(socket.SHUT_RDWR)
            requests.join()

    words = ["run", SCALE, "scale", f"a={tmp_path}/a.npy", "k=2", "--out", f"a={tmp_path}/out.npy"]
    with serving_once(lambda connection: serve(connection, 1 << 20), serve) as url:
        daemon.client("tls").clserve(*words, "--url", url)
    assert (np.load(tmp_path / "out.npy") == 2 * values).all()


def test_a_dead_gateway_is_replaced(start_daemon):
    daemon = start_daemon("spares=0")
    daemon.client("tls").clserve("devices")
    os.kill(gateway_of(daemon), signal.SIGKILL)
    wait_until(lambda: "the gateway ended" in daemon.log(), "the supervisor to notice")
    daemon.client("tls").clserve("devices")
