"""A rank of distributed.py: distributed_worker.py ENGINE STEPS FOLDER, under Open MPI's mpirun."""

import itertools
import math
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy

RANK, SIZE = (int(os.environ[f"OMPI_COMM_WORLD_{name}"]) for name in ("RANK", "SIZE"))
BATCH, SIDE, CHANNELS, HIDDEN, CLASSES = 64, 32, (3, 32, 64, 128), 128, 10
FLAT = CHANNELS[-1] * (SIDE // 8) ** 2
RATE, MOMENTUM, WARM_UP = 0.01, 0.9, 4

Step = Callable[[], float]


def first_values(number: int, shape: tuple[int, ...]) -> Any:
    spread = math.prod(shape[1:]) ** -0.5 if len(shape) > 1 else 0.01
    return numpy.random.default_rng(number).normal(0, spread, shape).astype("float32")


def with_mlarr(images: Any, labels: Any) -> Step:
    from mlarr import autograd, gluon, np
    from mlarr.gluon import nn

    net = nn.HybridSequential()
    for before, after in itertools.pairwise(CHANNELS):
        net.add(nn.Conv2D(after, 3, padding=1, in_channels=before, activation="relu"))
        net.add(nn.MaxPool2D(2))
    net.add(nn.Dense(HIDDEN, "relu", in_units=FLAT), nn.Dense(CLASSES, in_units=HIDDEN))
    net.initialize()
    for number, parameter in enumerate(net.collect_params().values()):
        parameter.set_data(np.array(first_values(number, parameter.shape)))
    net.hybridize()
    settings = {"learning_rate": RATE, "momentum": MOMENTUM}
    store = "dist_sync" if SIZE > 1 else None
    trainer = gluon.Trainer(net.collect_params(), "sgd", settings, kvstore=store)
    criterion, x, y = gluon.loss.SoftmaxCrossEntropyLoss(), np.array(images), np.array(labels)

    def step() -> float:
        with autograd.record():
            loss = criterion(net(x), y).mean()
        loss.backward()
        trainer.step(SIZE)
        return loss.item()

    return step


def with_torch(images: Any, labels: Any) -> Step:
    import torch
    from torch import nn

    torch.set_num_threads(1)
    layers = []
    for before, after in itertools.pairwise(CHANNELS):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Flatten(), nn.Linear(FLAT, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, CLASSES)]
    net = nn.Sequential(*layers)
    for number, parameter in enumerate(net.parameters()):
        parameter.data = torch.from_numpy(first_values(number, tuple(parameter.shape)))
    if SIZE > 1:
        meeting = f"file://{sys.argv[3]}/meeting"
        torch.distributed.init_process_group("gloo", meeting, world_size=SIZE, rank=RANK)
        net = nn.parallel.DistributedDataParallel(net, gradient_as_bucket_view=True)
    optimizer = torch.optim.SGD(net.parameters(), RATE, MOMENTUM)
    x, y = torch.from_numpy(images), torch.from_numpy(labels)

    def step() -> float:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(net(x), y)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def main(engine: str, steps: int) -> None:
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cores[RANK % len(cores)]])
    generator = numpy.random.default_rng([1, RANK])
    images = generator.random((BATCH, CHANNELS[0], SIDE, SIDE), "float32")
    labels = generator.integers(CLASSES, size=BATCH)
    step = {"mlarr": with_mlarr, "torch": with_torch}[engine](images, labels)
    losses = [step() for _ in range(WARM_UP)]
    times = [time.perf_counter()]
    for _ in range(steps):
        step()
        times.append(time.perf_counter())
    if RANK == 0:
        print(SIZE * BATCH / statistics.median(numpy.diff(times)), losses[-1])


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
