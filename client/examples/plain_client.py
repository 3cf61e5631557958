"""A whole client from a socket and msgpack, by the manual's protocol: doubles a 2-D array."""

import os
import socket
import struct
import sys
from typing import Any

import msgpack  # type: ignore[import-untyped]

SOURCE = "kernel void scale(global float *a, float k) { a[get_global_id(0)] *= k; }"


def connect(url: str) -> socket.socket:
    scheme, address = url.split("://")
    if scheme == "tcp":
        host, port = address.rsplit(":", 1)
        return socket.create_connection((host.strip("[]"), int(port)))
    local = socket.socket(socket.AF_UNIX)
    local.connect(address)
    return local


daemon = connect(os.environ.get("CLSERVE_URL", "unix:///run/clserve/clserve.sock"))
replies = daemon.makefile("rb")


def send(op: str, **fields: Any) -> None:
    body = msgpack.packb({"op": op, **fields})
    daemon.sendall(struct.pack("<I", len(body)) + body)


def receive() -> dict[str, Any]:
    header = replies.read(4)
    if len(header) < 4:
        sys.exit("the daemon closed the connection")
    message: dict[str, Any] = msgpack.unpackb(replies.read(struct.unpack("<I", header)[0]))
    if message["op"] == "error":
        sys.exit(f"{message['code']}: {message['message']}\n{message.get('log', b'').decode()}")
    return message


# Nothing waits for a reply, so all of this is one round trip. The client picks the ids.
PROGRAM, KERNEL, ARRAY = 1, 2, 3
send("hello", version=1, token=os.environ.get("CLSERVE_TOKEN"))
send("program", tag=1, id=PROGRAM, source=SOURCE)
send("kernel", id=KERNEL, program=PROGRAM, name="scale")
send("array", id=ARRAY, dtype="float32", shape=[2, 3])
send("write", array=ARRAY, data=struct.pack("<6f", 1, 2, 3, 4, 5, 6))
send("launch", kernel=KERNEL, args=[{"array": ARRAY}, {"number": 2}], **{"global": [6]})
send("read", tag=2, array=ARRAY)

data = b""
while (reply := receive())["op"] != "done":
    if reply["op"] == "data":
        data += reply["data"]
for row in struct.iter_unpack("<3f", data):
    print(*(f"{value:g}" for value in row))
