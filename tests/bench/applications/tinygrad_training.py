"""tinygrad: trains a network of two layers, uploading a batch and reading the loss at each step."""

import os

import numpy as np
from application import digest, parse, report_rate

arguments = parse(__doc__, "width of the hidden layer", 2048)
os.environ["DEV"] = "CL"

from tinygrad import Device, Tensor, TinyJit  # noqa: E402

print("DEVICE", Device["CL"].device_name)

width, batch, outputs = arguments.size, arguments.size // 2, 16
random = np.random.default_rng(7)


def normal(rows, columns, scale=1.0):
    return random.standard_normal((rows, columns), dtype=np.float32) * np.float32(scale)


samples, labels = normal(batch, width), Tensor(normal(batch, outputs)).realize()
layers = [Tensor(normal(width, size, width**-0.5)).realize() for size in (width, outputs)]


@TinyJit
def descend(inputs):
    loss = ((inputs @ layers[0]).relu() @ layers[1] - labels).square().mean()
    slopes = loss.gradient(*layers)
    Tensor.realize(loss, *slopes)
    updates = [layer.assign(layer - 0.01 * slopes[i]) for i, layer in enumerate(layers)]
    Tensor.realize(*updates)
    return loss


def step():
    return descend(Tensor(samples).realize()).item()


losses = [step() for _ in range(5)]
assert losses[-1] < losses[0], losses
print(f"RESULT loss {losses[0]:.6f} to {losses[-1]:.6f} weights {digest(layers[0].numpy())}")
report_rate(step, "steps/s", arguments.seconds)
