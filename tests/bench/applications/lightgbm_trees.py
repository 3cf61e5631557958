"""LightGBM: boosts regression trees, with histograms on the device and the rest on host threads."""

import argparse
import re

import lightgbm
import numpy as np
from application import parse, report_rate

arguments = parse(__doc__, "rows of the table", 1_000_000)
large = arguments.size >= 100_000
table = np.random.default_rng(7).standard_normal((arguments.size, 28 if large else 8), np.float32)
target = table[:, 0] * table[:, 1] + np.cos(table[:, 2])
settings = {
    "objective": "regression",
    "device_type": "gpu",
    "gpu_use_dp": True,
    "max_bin": 63,
    "num_leaves": 63 if large else 7,
    "num_threads": 8 if large else 1,
    "deterministic": True,
    "seed": 7,
    "verbose": 1,
}
log = []
lightgbm.register_logger(argparse.Namespace(info=log.append, warning=log.append))


def train(trees):
    model = lightgbm.Booster(settings, lightgbm.Dataset(table, target, params=settings))
    for _ in range(trees):
        model.update()
    error = np.mean((model.predict(table[:4000]) - target[:4000]) ** 2)
    print(f"RESULT {trees} trees, mean squared error {error:.7f}", flush=True)
    return model


# As in a search for parameters, one model is freed before the next is made.
train(2)
print("DEVICE", re.search(r"Using GPU Device: (.*), Vendor", "\n".join(log))[1])
report_rate(train(5).update, "trees/s", arguments.seconds)
