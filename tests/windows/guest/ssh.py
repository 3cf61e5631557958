"""ssh.py PORT ARGUMENT...: stands in for ssh.exe, as the near end of wine.SshBridge."""

import json
import msvcrt
import os
import socket
import struct
import sys
import threading


def send_input():
    while data := os.read(0, 1 << 18):
        bridge.sendall(data)
    bridge.shutdown(socket.SHUT_WR)


for stream in range(3):
    msvcrt.setmode(stream, os.O_BINARY)
bridge = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
bridge.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
bridge.sendall(json.dumps(sys.argv[2:]).encode() + b"\n")
threading.Thread(target=send_input, daemon=True).start()
frames = bridge.makefile("rb")
while True:
    stream, size = struct.unpack("<BI", frames.read(5))
    data = frames.read(size)
    if not stream:
        os._exit(data[0])
    os.write(stream, data)
