"""What the rows of the classic operators' table are made of."""

import dataclasses
from collections.abc import Callable

import numpy

_rng = numpy.random.default_rng(0)


@dataclasses.dataclass
class Row:
    name: str
    # Gets the inputs as NumPy arrays. A list stands for several outputs.
    reference: Callable
    inputs: tuple
    attributes: dict


def row(name, reference, *inputs, **attributes):
    return Row(name, reference, inputs, attributes)


def between(low, high, *shape):
    return _rng.uniform(low, high, shape).astype("float32")


def values(*shape):
    return between(-2, 2, *shape)


def floats(literal):
    return numpy.array(literal, "float32")


def softmax(x, axis=-1):
    return numpy.exp(x) / numpy.exp(x).sum(axis, keepdims=True)
