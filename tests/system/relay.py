"""A link to a test's own daemon that the test can stall and cut."""

import contextlib
import socket
import threading

from harness import Client


class Relay:
    """Passes TCP connections on. Each direction stalls after `allowance` bytes, until resume().
    With a `pause`, it only slows down."""

    def __init__(self, daemon, allowance=float("inf"), pause=None):
        self.port, self.allowance, self.pause = daemon.port, allowance, pause
        self.resumed = threading.Event()
        self.listener = socket.create_server(("127.0.0.1", 0))
        if pause:  # the system would grow this buffer until it took a whole upload at once
            self.listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 17)
        self.sockets = []
        url = f"tcp://127.0.0.1:{self.listener.getsockname()[1]}"
        self.client = Client({"CLSERVE_URL": url, "CLSERVE_TOKEN": daemon.token()})
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self.port))
                self.sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self.pump, args=ends, daemon=True).start()

    def pump(self, source, target):
        passed = 0
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
                if (passed := passed + len(data)) > self.allowance:
                    self.resumed.wait(self.pause)
            target.shutdown(socket.SHUT_WR)

    def resume(self):
        self.resumed.set()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.cut()

    def cut(self):
        for end in [self.listener, *self.sockets]:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()
        self.resume()
