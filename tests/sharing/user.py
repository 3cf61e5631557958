"""A session by hand, whose arrays have values that are easy to check."""

import json

import numpy as np
from harness import wait_until
from system.wire import MIB, Wire

SOURCE = b"""
kernel void number(global uint *a, uint k) { a[get_global_id(0)] = get_global_id(0) * 3 + k; }
kernel void add(global uint *a, uint k) { a[get_global_id(0)] += k; }
kernel void look(global const uint *a, global uint *seen) { seen[0] = a[1]; }
kernel void cheat(global const uint *a, uint k) { ((global uint *)a)[get_global_id(0)] += k; }
kernel void spin(global const uint *a, global volatile uint *b) {
    for (long n = ROUNDS; n-- && b[0] != a[1] + 12345;);
}
kernel void crash(global uint *a, ulong n) { a[n] = 1; }
"""
PROGRAM, FIRST_KERNEL = 1000, 1001


def numbers(count, k):
    return np.arange(count, dtype=np.uint32) * np.uint32(3) + np.uint32(k)


def status_of(daemon):
    return json.loads(daemon.client().clserve("status", "--json").stdout)


def session_called(daemon, name):
    return next((s for s in status_of(daemon)["sessions"] if s["name"] == name), None)


class User(Wire):
    """What the daemon says without being asked is in `notices`."""

    def __init__(self, daemon, user="tester", **hello):
        super().__init__(daemon, "tcp")
        self.daemon, self.token = daemon, daemon.token(user)
        self.counts, self.kernels, self.notices = {}, {}, []
        self.bytes_read = 0
        self.greet(**hello)

    def greet(self, **hello):
        self.send("hello", version=1, token=self.token, features=["waiting"], **hello)
        self.welcome = self.receive()
        assert self.welcome["op"] == "welcome", self.welcome
        self.notices.clear()
        self.bytes_read = 0

    def credentials(self):
        return {key: self.welcome[key] for key in ("session", "attachment")}

    def read_some(self, size):
        try:
            data = super().read_some(size)
        except ConnectionResetError:
            return b""
        self.bytes_read += len(data)
        return data

    def receive(self):
        while (message := super().receive()) and message["op"] == "waiting":
            self.notices.append(message.get("reason", ""))
        return message

    def do(self, op, **fields):
        reply = self.call(op, **fields)
        assert reply["op"] != "error", reply
        return reply

    def kernel(self, name):
        if not self.kernels:
            # Either way, `spin` ends by itself after tens of seconds.
            is_pocl = "Portable" in self.welcome["device"]["platform"]
            options = f"-DROUNDS={10**11 if is_pocl else 3 * 10**8}"
            self.do("program", id=PROGRAM, source=SOURCE, options=options)
        if name not in self.kernels:
            self.kernels[name] = FIRST_KERNEL + len(self.kernels)
            self.do("kernel", id=self.kernels[name], program=PROGRAM, name=name)
        return self.kernels[name]

    def launching(self, name, array, other, items=None):
        """`other` is the second argument: a number, or an argument's map."""
        second = other if isinstance(other, dict) else {"number": other}
        size = [items or self.counts[array]]
        return {"kernel": self.kernel(name), "global": size, "args": [{"array": array}, second]}

    def run(self, *given, **options):
        self.do("launch", **self.launching(*given, **options))

    def make(self, array, mebibytes, k=0):
        self.counts[array] = int(mebibytes * MIB) // 4
        self.do("array", id=array, dtype="uint32", shape=[self.counts[array]])
        self.run("number", array, k)

    def recall(self, array, name):
        self.counts[array] = self.do("recall", id=array, name=name, kind="array")["shape"][0]

    def read_all(self, array):
        """The values, or the error."""
        self.send("read", tag=1, array=array)
        chunks = []
        while (reply := self.receive())["op"] == "data":
            chunks.append(reply["data"])
        return np.frombuffer(b"".join(chunks), np.uint32) if reply["op"] == "done" else reply

    def check(self, array, k):
        found = self.read_all(array)
        assert not isinstance(found, dict), found
        assert np.array_equal(found, numbers(self.counts[array], k))

    def refusal(self, array):
        found = self.read_all(array)
        assert isinstance(found, dict) and found["code"] == "poisoned", found
        return found["message"]

    def leave(self):
        self.do("leave")
        self.close()

    def status(self):
        sessions = status_of(self.daemon)["sessions"]
        return next(s for s in sessions if s["id"] == self.welcome["session"])

    def await_state(self, state):
        wait_until(lambda: self.status()["state"] == state, f"the state {state}")

    def await_kernel(self, name):
        def is_running():
            status = self.status()
            return status["state"] == "running" and status["kernel"] == name

        wait_until(is_running, "the kernel")
