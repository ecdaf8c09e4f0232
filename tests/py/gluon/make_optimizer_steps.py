"""Writes optimizer_steps.json: weights after four steps of MXNet's own optimizers.

Run it with MXNet 2.0.0b1 and with 1.9.1.
"""

import json
from pathlib import Path

import numpy

PATH = Path(__file__).with_name("optimizer_steps.json")
PENALIZED = {"learning_rate": 0.05, "wd": 0.1, "rescale_grad": 0.5, "clip_gradient": 0.4}
OPTIONS = {
    "sgd": {"momentum": 0.8},
    "nag": {"momentum": 0.7},
    "signum": {"momentum": 0, "wd_lh": 0.2},
    "dcasgd": {"momentum": 0.6, "lamda": 2},
    "adagrad": {"epsilon": 0.1},
    "groupadagrad": {"epsilon": 0.1, "wd": 0},
    "adadelta": {"rho": 0.8, "epsilon": 0.01},
    "rmsprop": {"centered": True, "momentum": 0.5, "epsilon": 0.01, "clip_weights": 1},
    "ftrl": {"lamda1": 0.3, "beta": 0.5},
    "ftml": {"beta1": 0.7, "beta2": 0.9},
    "adam": {"beta1": 0.7, "beta2": 0.9, "epsilon": 0.1},
    "adamw": {"correct_bias": False},
    "adabelief": {"beta2": 0.9, "epsilon": 0.01},
    "adamax": {"beta1": 0.7, "beta2": 0.9},
    "nadam": {"beta2": 0.9, "schedule_decay": 0.5},
    "lamb": {"bias_correction": False, "upper_bound": 1},
    "lans": {"lower_bound": 5},
    "lars": {"momentum": 0.8, "eta": 0.5},
}
OLD_OPTIONS = {
    **{name: {} for name in ("adadelta", "adam", "adamax", "dcasgd", "nadam", "nag", "test")},
    "adagrad": {"eps": 0.1},
    "rmsprop": {"gamma1": 0.8, "epsilon": 0.1},
    "lbsgd": {"momentum": 0.5, "batch_scale": 2, "updates_per_epoch": 1},
}


def cases():
    """Each optimizer with its defaults, and with its options set."""
    for name, options in OPTIONS.items():
        yield name, name, {}
        yield f"{name}-options", name, {**PENALIZED, **options}
    yield "signum-momentum", "signum", {**PENALIZED, "wd_lh": 0.2}
    yield "adamw-corrected", "adamw", PENALIZED
    for name in ("sgd", "adadelta", "adagrad", "ftml", "lbsgd"):
        yield f"old-{name}", name, {}
    for name, options in OLD_OPTIONS.items():
        yield f"old-{name}-options", name, {**PENALIZED, **options}
    yield "old-lbsgd-lars", "lbsgd", {**PENALIZED, "warmup_strategy": "lars"}


def final_weight(mx, name, options):
    start, *gradients = numpy.random.RandomState(0).normal(size=(5, 2, 3))
    updater = mx.optimizer.get_updater(mx.optimizer.create(name, **options))
    weight = mx.nd.array(start, dtype="float32")
    for gradient in gradients:
        updater(0, mx.nd.array(gradient, dtype="float32"), weight)
    return weight.asnumpy().ravel(), start.ravel()


if __name__ == "__main__":
    import mxnet

    mxnet.npx.reset_np()
    weights = json.loads(PATH.read_text()) if PATH.exists() else {}
    for case, name, options in cases():
        if case.startswith("old") == mxnet.__version__.startswith("1"):
            weights[case] = [float(str(x)) for x in final_weight(mxnet, name, options)[0]]
    lines = ",\n".join(f"  {json.dumps(case)}: {row}" for case, row in weights.items())
    PATH.write_text(f"{{\n{lines}\n}}\n")
