"""Counts the round trips of an upload, 100 launches and a download over a slow link.

    python tests/bench/workloads/slow_link.py [--quick]

It joins two network namespaces of its own, so it needs root and `ip`.
"""

import argparse
import collections
import contextlib
import ctypes
import fcntl
import os
import select
import socket
import struct
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from harness import BUILD, Client, Daemon, run

TCP = "/proc/sys/net/ipv4/tcp"
DELAY, REPEATS = 0.020, 8
SERVER, LAPTOP = "10.78.0.1", "10.78.0.2"
URLS = (f"tcp://{SERVER}:7420", f"tls://{SERVER}:7421")
SETTINGS = ("allow_remote_tcp=yes", *(f"listen={url}" for url in URLS))


def enter_new_host(address, peer):
    """Moves this thread to a network namespace of its own, and returns its link's descriptor."""
    clone_newnet, tun_without_header, set_interface = 0x40000000, 0x1001, 0x400454CA
    assert ctypes.CDLL(None).unshare(clone_newnet) == 0, "namespaces need root"
    link = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(link, set_interface, struct.pack("16sH", b"slow", tun_without_header))
    run("ip", "address", "add", address, "peer", peer, "dev", "slow")
    run("ip", "link", "set", "slow", "up", "mtu", 1500, "txqueuelen", 10000)
    run("ip", "link", "set", "lo", "up")
    return link


def carry_late(links, delay, sent, stop):
    """Delays each packet, and counts it in `sent` under its link."""
    line = collections.deque()
    while not stop.is_set():
        pause = max(0, line[0][0] - time.monotonic()) if line else 0.1
        for link in select.select(links, [], [], pause)[0]:
            line.append((time.monotonic() + delay, links[link == links[0]], os.read(link, 2000)))
            sent[link] += 1
        while line and line[0][0] <= time.monotonic():
            os.write(*line.popleft()[1:])


@contextlib.contextmanager
def two_hosts(delay):
    """Gives an executor on each, and a function that counts the laptop's packets so far."""
    with ThreadPoolExecutor(1) as server, ThreadPoolExecutor(1) as laptop:
        links = [
            server.submit(enter_new_host, SERVER, LAPTOP).result(),
            laptop.submit(enter_new_host, LAPTOP, SERVER).result(),
        ]
        sent, stop = collections.Counter(), threading.Event()
        threading.Thread(target=carry_late, args=(links, delay, sent, stop), daemon=True).start()
        try:
            yield server, laptop, lambda: sent[links[1]]
        finally:
            stop.set()


def echo(listener, size):
    with listener, listener.accept()[0] as link:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := link.recv(size, socket.MSG_WAITALL):
            link.sendall(data)


def bare_exchanges(address, size):
    """Seconds of the first and the last exchange."""
    seconds = []
    with socket.create_connection(address) as link:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for _ in range(REPEATS):
            start = time.perf_counter()
            link.sendall(bytes(size))
            link.recv(size, socket.MSG_WAITALL)
            seconds.append(time.perf_counter() - start)
    return seconds[0], seconds[-1]


def served_exchanges(client, size):
    done = client.run(BUILD / "bin/workload-library", 1, size, 100, REPEATS, input="")
    return [float(word) for word in done.stdout.split()[:2]]


def trips(seconds):
    return ", ".join(f"{each / (2 * DELAY):.1f}" for each in seconds)


def measure(server, laptop, token, sizes, packets):
    print("| Congestion control | Array | Bare | tcp | tls | Packets sent on tcp, each exchange |")
    for control in Path(f"{TCP}_allowed_congestion_control").read_text().split():
        for host in (server, laptop):
            host.submit(Path(f"{TCP}_congestion_control").write_text, control).result()
        for size in sizes:
            listener = server.submit(socket.create_server, (SERVER, 0)).result()
            server.submit(echo, listener, size)
            cells = [trips(laptop.submit(bare_exchanges, listener.getsockname(), size).result())]
            counts = []
            for url in URLS:
                client, before = Client({"CLSERVE_URL": url, "CLSERVE_TOKEN": token}), packets()
                cells.append(trips(laptop.submit(served_exchanges, client, size).result()))
                counts.append((packets() - before) // REPEATS)
            print(f"| {control} | {size >> 10} KiB | {' | '.join(cells)} | {counts[0]} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the small array")
    sizes = (4096,) if parser.parse_args().quick else (4096, 1 << 20)
    with (
        tempfile.TemporaryDirectory() as folder,
        two_hosts(DELAY) as (server, laptop, packets),
        server.submit(Daemon, folder, *SETTINGS).result() as daemon,
    ):
        measure(server, laptop, daemon.token(), sizes, packets)


if __name__ == "__main__":
    main()
