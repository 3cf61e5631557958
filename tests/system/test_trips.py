"""The counter of round trips, on a client whose waits are known."""

import sys

from trips import CountingLink

PINGS = """
import os, socket, struct, msgpack
host, port = os.environ["CLSERVE_URL"].removeprefix("tcp://").split(":")
link = socket.create_connection((host, int(port)))
link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
replies = link.makefile("rb")
def send(**message):
    frame = msgpack.packb(message)
    link.sendall(struct.pack("<I", len(frame)) + frame)
def receive():
    return replies.read(*struct.unpack("<I", replies.read(4)))

send(op="hello", version=1, token=os.environ["CLSERVE_TOKEN"])
receive()
print("greeted")
for tag in range(1, 8):
    send(op="ping", tag=tag)
    receive()
print("one by one")
for tag in range(1, 8):
    send(op="ping", tag=tag, padding=bytes(1000))
    sum(range(300_000))
for tag in range(1, 8):
    receive()
print("together")
"""


def test_only_waits_count_as_round_trips(daemon):
    with CountingLink(daemon) as link:
        counted = link.run(sys.executable, "-c", PINGS)
    assert [count.trips for _, count in counted.lines] == [1, 8, 9]
    assert 7000 < counted.total.up < 8000
