"""Times uploads and downloads over links of 100 Mbit/s and 1 Gbit/s, beside a bare TCP socket.

    python tests/bench/uploads.py [--seconds 4] [--rounds 3] [--mbits 100 1000]

It joins two network namespaces of its own, so it needs root, `ip` and `tc`. Each cell is the median
of the rounds, as a multiple of the bare socket's speed in the same round.
"""

import argparse
import ctypes
import os
import socket
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from harness import BUILD, Daemon, run

sys.path.insert(0, str(BUILD / "python"))
import clserve

SERVER, LAPTOP = "10.79.0.1", "10.79.0.2"
URLS = {"tcp": f"tcp://{SERVER}:7420", "tls": f"tls://{SERVER}:7421"}
RANDOM = np.random.default_rng()
DATA = {
    "Random bytes": lambda size: np.frombuffer(RANDOM.bytes(size), np.uint8),
    "Normal float32": lambda size: RANDOM.standard_normal(size // 4, np.float32),
    "int32 below 1000": lambda size: RANDOM.integers(0, 1000, size // 4, np.int32),
}


def enter_new_host():
    """Moves this thread to a network namespace of its own, and returns the thread's id."""
    clone_newnet = 0x40000000
    assert ctypes.CDLL(None).unshare(clone_newnet) == 0, "namespaces need root"
    run("ip", "link", "set", "lo", "up")
    return threading.get_native_id()


def join(server, laptop):
    _, far = (host.submit(enter_new_host).result() for host in (server, laptop))
    pair = f"link add name wire type veth peer name wire netns {far}"
    server.submit(run, "ip", *pair.split()).result()
    for host, address in ((server, SERVER), (laptop, LAPTOP)):
        host.submit(run, "ip", "address", "add", f"{address}/24", "dev", "wire").result()
        host.submit(run, "ip", "link", "set", "wire", "up").result()


def shape(mbits):
    bucket = f"tbf rate {mbits}mbit burst {mbits * 500} latency 50ms"
    run("tc", "qdisc", "replace", "dev", "wire", "root", *bucket.split())


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def swallow(listener, size):
    with listener, listener.accept()[0] as link:
        room = bytearray(1 << 20)
        while size > 0 and (got := link.recv_into(room)):
            size -= got
        link.sendall(b"!")


def send_bare(address, data):
    with socket.create_connection(address) as link:
        return timed(lambda: (link.sendall(data), link.recv(1)))


def send_served(url, token, data):
    """Seconds for a first upload, a download, and a second upload in a new session."""
    seconds = []
    for is_first in (True, False):
        with clserve.connect(url, token=token) as session:
            array = session.zeros(data.shape, data.dtype)
            array[-1:].get()  # it is allocated at its first use, which is slow on a CPU device
            seconds.append(timed(lambda a=array, s=session: (a.set(data), s.finish())))
            found = np.ones_like(data)
            if is_first:
                seconds.append(timed(lambda a=array, out=found: a.get(out=out)))
                assert np.array_equal(found, data)
    return seconds


def measure(server, laptop, token, mbits, options):
    size = int(mbits * 1e6 / 8 * options.seconds) // 8 * 8
    for host in (server, laptop):
        host.submit(shape, mbits).result()
    for name, make in DATA.items():
        for transport, url in URLS.items():
            rounds = []
            for _ in range(options.rounds):
                data = make(size)
                listener = server.submit(socket.create_server, (SERVER, 0)).result()
                address = listener.getsockname()
                server.submit(swallow, listener, size)
                bare = laptop.submit(send_bare, address, data).result()
                served = laptop.submit(send_served, url, token, data).result()
                rounds.append([size / bare / 1e6, *(bare / seconds for seconds in served)])
            rate, *ratios = map(statistics.median, zip(*rounds, strict=True))
            cells = " | ".join(f"{ratio:.2f}" for ratio in ratios)
            print(f"| {mbits} Mbit/s | {name} | {transport} | {rate:.1f} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=4, help="of the bare link, for each size")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--mbits", type=int, nargs="+", default=[100, 1000])
    options = parser.parse_args()
    with (
        ThreadPoolExecutor(1) as server,
        ThreadPoolExecutor(1) as laptop,
        tempfile.TemporaryDirectory() as folder,
    ):
        join(server, laptop)
        os.environ["CLSERVE_CACHE_DIR"] = f"{folder}/client"
        settings = ["allow_remote_tcp=yes", f"cache_dir={folder}/cache", "store_size=2G"]
        settings += [f"listen={url}" for url in URLS.values()]
        with server.submit(Daemon, folder, *settings).result() as daemon:
            print("| Link | Data | | Bare, MB/s | First upload | Download | Second upload |")
            for mbits in options.mbits:
                measure(server, laptop, daemon.token(), mbits, options)


if __name__ == "__main__":
    main()
