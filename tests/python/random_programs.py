"""Random programs of views, in-place updates, kernels and operators, run beside NumPy.

Every step is exact, so the two must agree bit for bit. Arrays are looked at seldom, so that most
are still deferred when something writes to their inputs.
"""

import operator
import random

import numpy as np
from clserve import _primitives

DTYPES = [np.dtype(name) for name in ("int32", "int32", "float32", "uint8")]
SOURCE = "".join(
    f"""kernel void mix_{name}(global {c} *to, global const {c} *from) {{
            to[get_global_id(0)] += from[get_global_id(0)];
        }}
        kernel void bump_{name}(global {c} *to, global {c} *untouched) {{
            to[get_global_id(0)] += 1;
        }}"""
    for name, c in [("int32", "int"), ("float32", "float"), ("uint8", "uchar")]
)
BINARY = [operator.add, operator.sub, operator.mul, np.minimum, np.maximum]
IN_PLACE = [operator.iadd, operator.isub, operator.imul]


class Pair:
    def __init__(self, host, device):
        self.host, self.device = host, device


class RandomProgram:
    def __init__(self, gpu, kernels, seed, lengths=(1, 2, 3, 4, 6)):
        self.gpu, self.kernels, self.lengths = gpu, kernels, lengths
        self.random = random.Random(seed)
        self.pairs, self.log = [], []

    def run(self, steps):
        self.move(steps)
        self.check_all()

    def move(self, steps):
        moves = [self.create, self.forget, self.look, self.reduce, self.launch, self.take, self.put]
        moves += [self.view, self.compute, self.compute, self.assign, self.update] * 3
        with np.errstate(all="ignore"):
            for _ in range(steps):
                move = self.random.choice(moves) if self.pairs else self.create
                self.log.append(move.__name__)
                move()

    def check_all(self):
        for pair in self.pairs:
            self.check(pair)

    def check(self, pair):
        got = pair.device.get()
        assert (got.dtype, got.shape) == (pair.host.dtype, np.shape(pair.host)), self.log
        assert np.array_equal(got, pair.host, equal_nan=True), self.log

    def add(self, pair):
        self.pairs.append(pair)
        if len(self.pairs) > 8:
            self.forget()

    def both(self, function, *pairs):
        return Pair(function(*(p.host for p in pairs)), function(*(p.device for p in pairs)))

    def result(self, function, *pairs):
        """A new array, which clserve always lays out row-major."""
        made = self.both(function, *pairs)
        return Pair(made.host.copy(), made.device)

    def pick(self):
        return self.random.choice(self.pairs)

    def fresh(self, shape, dtype):
        kind = self.random.randrange(4)
        if kind == 0:
            return Pair(np.full(shape, 2, dtype), _primitives.constant(self.gpu, shape, 2, dtype))
        host = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        if kind == 1:
            return Pair(host.astype(dtype), _primitives.positions(self.gpu, shape).astype(dtype))
        host = np.asarray(host * self.random.randrange(1, 50) % 11, dtype)
        return Pair(host, self.gpu.asarray(host))

    def create(self):
        shape = tuple(self.random.choices(self.lengths, k=self.random.randint(1, 3)))
        self.add(self.fresh(shape, self.random.choice(DTYPES)))

    def forget(self):
        if len(self.pairs) > 1:
            del self.pairs[self.random.randrange(len(self.pairs))]

    def look(self):
        self.check(self.pick())

    def slice_of(self, length, count=None):
        step = self.random.choice([1, 1, 1, 2, -1, -2])
        most = -(-length // abs(step))
        if count is None:
            count = self.random.randint(min(most, 1), most) if self.random.random() < 0.97 else 0
        if count > most:
            step = 1 if step > 0 else -1
        span = max(count - 1, 0) * abs(step) + min(count, 1)
        start = self.random.randint(0, length - span)
        if step > 0 or not count:
            return slice(start, start + span, abs(step))
        return slice(start + span - 1, start - 1 if start else None, step)

    def viewed(self, pair):
        shape, kind = pair.host.shape, self.random.randrange(8)
        if kind == 0:
            axes = self.random.sample(range(len(shape)), len(shape))
            return self.both(lambda a: a.transpose(axes), pair)
        if kind == 1 and pair.host.size:
            first = self.random.choice([n for n in (1, 2, 3, 4) if pair.host.size % n == 0])
            made = self.both(lambda a: a.reshape(first, -1), pair)
            shared = np.shares_memory(made.host, pair.host)
            return made if shared else Pair(made.host.copy(), made.device)
        key = [
            self.random.randrange(n) if n and self.random.random() < 0.2 else self.slice_of(n)
            for n in shape[: self.random.randint(0, len(shape))]
        ]
        if len(shape) < 4 and self.random.random() < 0.15:
            key.insert(self.random.randint(0, len(key)), None)
        return self.both(lambda a: a[tuple(key)], pair)

    def view(self):
        self.add(self.viewed(self.pick()))

    def fitting(self, shape, dtype):
        """An array that broadcasts to the shape: if possible, a view of one that exists."""
        for pair in self.random.sample(self.pairs, len(self.pairs)):
            if self.random.random() < 0.3:
                pair = self.both(lambda a: a.T, pair)
            own = pair.host.shape
            if pair.host.dtype != dtype or len(own) > len(shape) or 0 in own:
                continue
            wanted = shape[len(shape) - len(own) :]
            key = tuple(
                self.slice_of(n, m if m <= n else 1) for n, m in zip(own, wanted, strict=True)
            )
            return self.both(lambda a, key=key: a[key], pair)
        return self.fresh(shape, dtype)

    def expression(self, pair, depth):
        kind, dtype = self.random.randrange(7), pair.host.dtype
        other = self.fitting(pair.host.shape, dtype)
        if kind == 0:
            number = dtype.type(self.random.randrange(4))
            made = self.result(lambda a: a * number + number, pair)
        elif kind == 1:
            made = self.result(lambda a, b: np.where(a > b, a - b, b)[()], pair, other)
        elif kind == 2 and dtype.kind == "f":
            made = self.result(lambda a, b: np.sqrt(abs(a)) / (b * b + dtype.type(1)), pair, other)
        else:
            made = self.result(self.random.choice(BINARY), pair, other)
        return self.expression(made, depth - 1) if depth else made

    def compute(self):
        pair = self.pick()
        if pair.host.dtype.kind != "f" and self.random.random() < 0.1:
            dtype = self.random.choice(DTYPES)
            made = self.result(lambda a: a.astype(dtype), pair)
        else:
            made = self.expression(pair, self.random.choice([0, 0, 1, 2, 12]))
        self.add(made)

    def target(self):
        """A writable array or view, or None."""
        pair = self.pick()
        pair = self.viewed(pair) if self.random.random() < 0.5 else pair
        return pair if isinstance(pair.host, np.ndarray) else None

    def source_for(self, target):
        source = self.fitting(target.host.shape, target.host.dtype)
        return self.expression(source, 0) if self.random.random() < 0.6 else source

    def assign(self):
        if not (target := self.target()):
            return
        source = self.source_for(target)
        values = source.host.copy()
        from_host = self.random.random() < 0.15
        target.host[...] = values
        target.device[...] = values if from_host else source.device
        if self.random.random() < 0.3:
            self.add(source)

    def update(self):
        if target := self.target():
            source, function = self.source_for(target), self.random.choice(IN_PLACE)
            function(target.host, source.host.copy())
            assert function(target.device, source.device) is target.device

    def launch(self):
        target = self.target()
        if not target or not target.host.size:
            return
        name, shape = target.host.dtype.name, target.host.shape
        other = self.fitting(shape, target.host.dtype)
        if self.random.random() < 0.5 and isinstance(other.host, np.ndarray):
            target.host += target.host.dtype.type(1)
            self.kernels[f"bump_{name}"](target.device, other.device, global_size=target.host.size)
        elif not np.may_share_memory(target.host, other.host):
            target.host += other.host
            spread = _primitives.broadcast(other.device, shape)
            self.kernels[f"mix_{name}"].submit(target.device, spread, global_size=target.host.size)

    def reduce(self):
        pair = self.pick()
        if not pair.host.size or not pair.host.ndim or pair.host.dtype.kind == "f":
            return
        axis = self.random.choice([None, *range(pair.host.ndim)])
        name = self.random.choice(["sum", "min", "max", "argmax"])
        dtype = pair.host.dtype
        self.add(self.result(lambda a: getattr(a, name)(axis=axis).astype(dtype), pair))

    def indices(self, shape, axis, count):
        """Along the axis they are distinct, and some count from the end."""
        picked = self.random.sample(range(shape[axis]), count)
        picked = [i - shape[axis] if self.random.random() < 0.3 else i for i in picked]
        host = np.reshape(picked, [count if i == axis else 1 for i in range(len(shape))])
        return Pair(host, self.gpu.asarray(host))

    def take(self):
        pair = self.pick()
        if pair.host.size and pair.host.ndim:
            shape, axis = pair.host.shape, self.random.randrange(pair.host.ndim)
            index = self.indices(shape, axis, self.random.randint(1, shape[axis]))
            host = np.take_along_axis(pair.host, index.host, axis).copy()
            self.add(Pair(host, _primitives.take(pair.device, index.device, axis, "raise")))

    def put(self):
        target = self.target()
        if not target or not target.host.size or not target.host.ndim:
            return
        shape, axis = target.host.shape, self.random.randrange(target.host.ndim)
        index = self.indices(shape, axis, self.random.randint(1, shape[axis]))
        old = np.take_along_axis(target.host, index.host, axis)
        source = self.source_for(Pair(old, None))
        combine = self.random.choice(["assign", "add"])
        new = source.host + old if combine == "add" else source.host.copy()
        np.put_along_axis(target.host, index.host, new, axis)
        _primitives.put(target.device, index.device, source.device, axis, "raise", combine)
