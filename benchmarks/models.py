"""The sizes and the first weights of the models that are trained, in PyTorch's order and layout.

Each function gives the data, the labels of the rows of logits, and then the weights.
"""

import itertools
import math

import numpy
from matrices import Host

MLP_SIZES, MLP_BATCH = (784, 512, 512, 10), 128

RESNET_BATCH, IMAGE_SIZE, IMAGE_CLASSES = 8, 224, 1000
# The input channels, output channels and stride of each block.
RESNET_BLOCKS = [
    block
    for before, after in itertools.pairwise((64, 64, 128, 256, 512))
    for block in ((before, after, after // before), (after, after, 1))
]

SENTENCES, TOKENS, WIDTH, HEADS = 8, 128, 384, 6

LSTM_STEPS, LSTM_BATCH, LSTM_SIZE, LSTM_LAYERS = 35, 32, 256, 2


class _Values:
    def __init__(self, data_shape: tuple[int, ...], rows: int, classes: int) -> None:
        self._random = numpy.random.default_rng(0)
        data = self._random.standard_normal(data_shape, "float32")
        self.all: list[Host] = [data, numpy.arange(rows) % classes]

    def weight(self, *shape: int) -> None:
        self.all.append(
            self._random.standard_normal(shape, "float32") / math.prod(shape[1:]) ** 0.5
        )

    def bias(self, size: int) -> None:
        self.all.append(numpy.zeros(size, "float32"))

    def dense(self, inputs: int, units: int) -> None:
        self.weight(units, inputs)
        self.bias(units)

    def norm(self, size: int) -> None:
        self.all.append(numpy.ones(size, "float32"))
        self.bias(size)

    def normed_convolution(self, channels: int, filters: int, side: int) -> None:
        self.weight(filters, channels, side, side)
        self.norm(filters)


def mlp() -> list[Host]:
    values = _Values((MLP_BATCH, MLP_SIZES[0]), MLP_BATCH, MLP_SIZES[-1])
    for inputs, units in itertools.pairwise(MLP_SIZES):
        values.dense(inputs, units)
    return values.all


def resnet18() -> list[Host]:
    values = _Values((RESNET_BATCH, 3, IMAGE_SIZE, IMAGE_SIZE), RESNET_BATCH, IMAGE_CLASSES)
    values.normed_convolution(3, 64, 7)
    for channels, filters, stride in RESNET_BLOCKS:
        values.normed_convolution(channels, filters, 3)
        values.normed_convolution(filters, filters, 3)
        if stride > 1:
            values.normed_convolution(channels, filters, 1)
    values.dense(512, IMAGE_CLASSES)
    return values.all


def transformer() -> list[Host]:
    """One block with its norms first. Its outputs are the logits."""
    values = _Values((SENTENCES, TOKENS, WIDTH), SENTENCES * TOKENS, WIDTH)
    values.norm(WIDTH)
    for _ in ("query", "key", "value", "output"):
        values.dense(WIDTH, WIDTH)
    values.norm(WIDTH)
    values.dense(WIDTH, 4 * WIDTH)
    values.dense(4 * WIDTH, WIDTH)
    return values.all


def lstm() -> list[Host]:
    """The outputs of all steps are the logits."""
    values = _Values((LSTM_STEPS, LSTM_BATCH, LSTM_SIZE), LSTM_STEPS * LSTM_BATCH, LSTM_SIZE)
    for _ in range(LSTM_LAYERS):
        values.weight(4 * LSTM_SIZE, LSTM_SIZE)
        values.weight(4 * LSTM_SIZE, LSTM_SIZE)
        values.bias(4 * LSTM_SIZE)
        values.bias(4 * LSTM_SIZE)
    return values.all
