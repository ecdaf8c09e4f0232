"""What the tests of layers, losses, metrics and data share."""

import numpy
from numpy.testing import assert_allclose

from mlarr import np


def normal(*shape, seed=0):
    return numpy.random.default_rng([seed, *shape]).normal(size=shape).astype("float32")


def assert_close(actual, expected, tolerance=1e-5):
    expected = expected.asnumpy() if hasattr(expected, "asnumpy") else numpy.asarray(expected)
    assert actual.shape == expected.shape
    assert_allclose(actual.asnumpy(), expected, rtol=tolerance, atol=tolerance)


def randomize(block):
    """Gives each parameter, which must have its shape by now, values that are returned by path."""
    values = {}
    for seed, (path, parameter) in enumerate(block.collect_params().items()):
        drawn = normal(*parameter.shape, seed=seed + 1) / 2
        values[path] = abs(drawn) + 0.5 if "var" in path else drawn
        parameter.set_data(np.array(values[path]))
    return values


def sigmoid(x):
    return 1 / (1 + numpy.exp(-x))
