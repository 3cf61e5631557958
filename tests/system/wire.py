"""Clients that speak the protocol by hand, as docs/internals/protocol.md states it."""

import contextlib
import mmap
import os
import select
import socket
import struct
import time

import msgpack

MIB = 1 << 20
PATIENCE = 120


def frame(op, **fields):
    body = msgpack.packb({"op": op, **fields})
    return struct.pack("<I", len(body)) + body


class Wire:
    """A connection that has not greeted yet."""

    def __init__(self, daemon, transport="unix"):
        self.token = daemon.token() if transport == "tcp" else None
        self.socket = socket.socket(socket.AF_INET if self.token else socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self.socket.connect(("127.0.0.1", daemon.port) if self.token else str(daemon.socket))
        self.tags = iter(range(1000, 1 << 62))

    def greet(self, **fields):
        self.send("hello", version=1, token=self.token, **fields)
        self.welcome = self.receive()
        assert self.welcome["op"] == "welcome", self.welcome
        return self

    def write(self, data):
        self.socket.sendall(data)

    def read_some(self, size):
        return self.socket.recv(size)

    def read(self, size):
        data = bytearray()
        while len(data) < size and (more := self.read_some(size - len(data))):
            data += more
        return data

    def send(self, op, **fields):
        self.write(frame(op, **fields))

    def receive(self):
        """The next message, or None at the end of the stream."""
        header = self.read(4)
        return msgpack.unpackb(self.read(struct.unpack("<I", header)[0])) if header else None

    def call(self, op, **fields):
        """The reply, with any chunks that came before it joined under "data"."""
        tag, data = next(self.tags), b""
        self.send(op, tag=tag, **fields)
        while (reply := self.receive())["op"] == "data":
            data += reply["data"]
        assert reply.get("tag") == tag, reply
        return {**reply, "data": data}

    def close(self):
        self.socket.close()


class RingWire(Wire):
    """The same over shared memory. It rings after every write and never asks to be rung."""

    REQUESTS, REPLIES = 0, 1
    WRITTEN, CONSUMED = 0, 128
    memory = None

    def greet(self):
        self.send("hello", version=1, features=["ring"])
        header, (descriptor,), _, _ = socket.recv_fds(self.socket, 4, 1)
        self.welcome = msgpack.unpackb(self.read(struct.unpack("<I", header)[0]))
        self.send("ring", version=1)
        self.memory = mmap.mmap(descriptor, 4096 + 34 * MIB)
        self.words = memoryview(self.memory).cast("I")
        os.close(descriptor)
        return self

    def index(self, ring, word):
        return (384 * ring + word) // 4

    def counts(self, ring):
        return [self.words[self.index(ring, word)] for word in (self.WRITTEN, self.CONSUMED)]

    def slot(self, number, size):
        start = 4096 + 2 * MIB * number
        return slice(start, start + size)

    def has_ended(self, since):
        assert time.monotonic() - since < PATIENCE, "the ring does not move"
        return select.select([self.socket], [], [], 0.0002)[0]

    def publish(self, written):
        self.words[self.index(self.REQUESTS, self.WRITTEN)] = written % 2**32
        if select.select([], [self.socket], [], 0)[1]:  # else it is full of doorbells
            with contextlib.suppress(BrokenPipeError):  # the next receive says why
                self.socket.send(b"\0")

    def write(self, data):
        if not self.memory:
            return super().write(data)
        since = time.monotonic()
        while data:
            written, consumed = self.counts(self.REQUESTS)
            size = min(len(data), MIB - (written - consumed) % 2**32, MIB - written % MIB)
            if size:
                self.memory[4096 + written % MIB : 4096 + written % MIB + size] = data[:size]
                self.publish(written + size)
                data = data[size:]
            elif self.has_ended(since):
                raise BrokenPipeError

    def read_some(self, size):
        if not self.memory:
            return super().read_some(size)
        since, ended = time.monotonic(), False
        while True:
            written, consumed = self.counts(self.REPLIES)
            if written != consumed or ended:
                break
            ended = self.has_ended(since)
        size = min(size, (written - consumed) % 2**32, MIB - consumed % MIB)
        start = 4096 + MIB + consumed % MIB
        data = self.memory[start : start + size]
        self.words[self.index(self.REPLIES, self.CONSUMED)] = (consumed + size) % 2**32
        return data
