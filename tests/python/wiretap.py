"""Listens to a session's requests, so that tests can count kernels, memory and waits."""

import contextlib
import os
import socket
import struct
import tempfile
import threading
from unittest import mock

import clserve
import msgpack


class Wiretap:
    """`gpu` is a session with the daemon, whose requests pass through here."""

    def __init__(self, daemon, edit_replies=bytes):
        self.requests, self.edit_replies = [], edit_replies
        with (
            tempfile.TemporaryDirectory(dir="/tmp") as folder,
            socket.socket(socket.AF_UNIX) as listener,
            mock.patch.dict(os.environ, CLSERVE_RING="0"),
        ):
            listener.bind(f"{folder}/socket")
            listener.listen()
            threading.Thread(target=self.serve, args=[listener, daemon], daemon=True).start()
            self.gpu = clserve.connect(f"unix://{folder}/socket")

    def serve(self, listener, daemon):
        with listener.accept()[0] as near, socket.socket(socket.AF_UNIX) as far:
            far.connect(str(daemon.socket))
            threading.Thread(target=self.answer, args=[far, near], daemon=True).start()
            with contextlib.suppress(OSError), near.makefile("rb") as frames:
                while header := frames.read(4):
                    body = frames.read(*struct.unpack("<I", header))
                    self.requests.append(msgpack.unpackb(body))
                    far.sendall(header + body)
                far.shutdown(socket.SHUT_RDWR)

    def answer(self, far, near):
        with contextlib.suppress(OSError):
            while data := far.recv(1 << 16):
                near.sendall(self.edit_replies(data))
            near.shutdown(socket.SHUT_RDWR)

    @contextlib.contextmanager
    def listening(self):
        """Gives a list, which afterwards has the requests of the block but for releases."""
        self.gpu.finish()
        start, heard = len(self.requests), []
        yield heard
        self.gpu.ping()
        heard += [r for r in self.requests[start:] if r["op"] not in ("ping", "release")]


def kinds(requests):
    return [request["op"] for request in requests]


def created(requests):
    """The shapes of the arrays that the requests make."""
    made = [request for request in requests if request["op"] == "array"]
    made += [request["create"] for request in requests if "create" in request]
    made += [out for r in requests for out in r.get("outputs", []) if out.get("create")]
    return [tuple(array.get("shape", ())) for array in made]
