"""An MXNet 2.0 program that `against_mxnet.py` runs unchanged on MXNet and on mlarr.

It trains one model from seeded weights on seeded batches, and prints JSON: the loss of each step,
and the seconds that each of as many further steps took.
"""

import json
import math
import sys
import time
import zlib
from typing import Any

import numpy
from mxnet import autograd, gluon, np, npx
from mxnet.gluon import nn, rnn

STEPS = 20
BATCH_SIZE = 32
VOCABULARY, LENGTH = 1000, 32


def chain(*layers: Any) -> Any:
    net = nn.HybridSequential()
    net.add(*layers)
    return net


def cnn() -> Any:
    def stage(channels: int) -> Any:
        convolution = nn.Conv2D(channels, 3, padding=1, use_bias=False)
        return chain(convolution, nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D())

    return chain(stage(32), stage(64), stage(128), nn.Dense(10))


def lstm() -> Any:
    layers = rnn.LSTM(256, num_layers=2, layout="NTC")
    return chain(nn.Embedding(VOCABULARY, 128), layers, nn.Dense(VOCABULARY, flatten=False))


class EncoderLayer(nn.HybridBlock):
    WIDTH, HEADS = 128, 4

    def __init__(self) -> None:
        super().__init__()
        self.norms = chain(nn.LayerNorm(), nn.LayerNorm())
        self.projections = chain(*(nn.Dense(self.WIDTH, flatten=False) for _ in range(4)))
        hidden = nn.Dense(4 * self.WIDTH, flatten=False)
        self.feed_forward = chain(hidden, nn.GELU(), nn.Dense(self.WIDTH, flatten=False))

    def forward(self, x: Any) -> Any:
        size, normed = self.WIDTH // self.HEADS, self.norms[0](x)
        query, key, value = (
            self.projections[n](normed)
            .reshape(-1, LENGTH, self.HEADS, size)
            .transpose(0, 2, 1, 3)
            .reshape(-1, LENGTH, size)
            for n in range(3)
        )
        weights = npx.softmax(npx.batch_dot(query, key, transpose_b=True) / math.sqrt(size))
        mixed = npx.batch_dot(weights, value).reshape(-1, self.HEADS, LENGTH, size)
        x = x + self.projections[3](mixed.transpose(0, 2, 1, 3).reshape(-1, LENGTH, self.WIDTH))
        return x + self.feed_forward(self.norms[1](x))


def transformer() -> Any:
    layers = EncoderLayer(), EncoderLayer(), nn.LayerNorm(), nn.Dense(VOCABULARY, flatten=False)
    return chain(nn.Embedding(VOCABULARY, EncoderLayer.WIDTH), *layers)


def batches(model: str) -> list[tuple[Any, Any]]:
    """Labels follow from the inputs, so that the loss falls."""
    random = numpy.random.RandomState(0)
    if model == "cnn":
        labels = random.randint(0, 10, (STEPS, BATCH_SIZE))
        patterns = random.randn(10, 3, 32, 32)
        inputs = patterns[labels] + random.randn(STEPS, BATCH_SIZE, 3, 32, 32)
    else:
        inputs = random.zipf(1.5, (STEPS, BATCH_SIZE, LENGTH)) % VOCABULARY
        labels = (7 * inputs + 1) % VOCABULARY
    pairs = zip(inputs, labels, strict=True)
    return [(np.array(x, dtype="float32"), np.array(y, dtype="float32")) for x, y in pairs]


def seed_weights(net: Any) -> None:
    for path, parameter in net.collect_params().items():
        if path.endswith(("weight", "rnn_param")):
            inputs = math.prod(parameter.shape[1:]) if path.endswith("weight") else 256
            random = numpy.random.RandomState(zlib.crc32(path.encode()))
            values = random.uniform(-1, 1, parameter.shape) / math.sqrt(inputs)
            parameter.set_data(np.array(values, dtype="float32"))


def main(model: str) -> None:
    npx.set_np()
    net, rate = {"cnn": (cnn, 0.002), "lstm": (lstm, 0.2), "transformer": (transformer, 0.01)}[
        model
    ]
    net, loss_of, data = net(), gluon.loss.SoftmaxCrossEntropyLoss(), batches(model)
    net.initialize()
    net(data[0][0])
    seed_weights(net)
    for block in (net, loss_of):
        block.hybridize(static_alloc=True, static_shape=True)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": rate, "momentum": 0.9})

    losses, seconds = [], []
    for inputs, labels in 2 * data:
        start = time.perf_counter()
        with autograd.record():
            loss = loss_of(net(inputs), labels)
        loss.backward()
        trainer.step(BATCH_SIZE)
        npx.waitall()
        seconds.append(time.perf_counter() - start)
        losses.append(float(loss.asnumpy().mean()))
    print(json.dumps({"losses": losses[:STEPS], "seconds": seconds[STEPS:]}))


if __name__ == "__main__":
    main(sys.argv[1])
