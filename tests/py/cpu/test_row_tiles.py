"""Chains of ops that run on a few rows at a time: softmax, layer norm and attention."""

import subprocess
import sys

import numpy
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import mlarr
from mlarr import np, npx


def draw(*shapes):
    generator = numpy.random.default_rng(0)
    return [generator.standard_normal(shape).astype("float32") for shape in shapes]


def attend(q, k, v):
    """Causal attention with two heads, on (batch, length, width)."""
    batch, length, width = q.shape

    def heads(x):
        return x.reshape(batch, -1, 2, width // 2).transpose(0, 2, 1, 3)

    scores = heads(q) @ heads(k).transpose(0, 1, 3, 2)
    library = np if isinstance(q, np.ndarray) else numpy
    allowed = library.arange(length)[:, None] >= library.arange(k.shape[1])
    scores = library.where(allowed, scores / 4, -1e30)
    weights = npx.softmax(scores) if library is np else softmax(scores, axis=-1)
    return (weights @ heads(v)).transpose(0, 2, 1, 3).reshape(batch, length, width)


def test_attention_with_static_and_changing_sizes():
    jitted = mlarr.jit(attend)
    for batch, length, keys in [(2, 203, 707), (3, 101, 50), (2, 7, 900), (5, 300, 301)]:
        q, k, v = draw((batch, length, 40), *[(batch, keys, 40)] * 2)
        assert_allclose(jitted(q, k, v).asnumpy(), attend(q, k, v), atol=1e-5)


def test_attention_has_the_gradients_of_its_single_ops():
    q, k, v, head = map(np.array, draw(*[(2, 201, 24)] * 4))
    gradients = mlarr.grad(lambda q, k, v: (attend(q, k, v) * head).sum(), (0, 1, 2))
    for ours, eager in zip(mlarr.jit(gradients)(q, k, v), gradients(q, k, v), strict=True):
        assert_allclose(ours.asnumpy(), eager.asnumpy(), atol=2e-5)


def test_attention_never_holds_its_scores():
    program = """
import resource, mlarr
from mlarr import np, npx
attend = mlarr.jit(lambda x: npx.batch_dot(npx.softmax(npx.batch_dot(x, x, False, True)), x))
attend(np.ones((1, 200, 4)))
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
assert abs(attend(np.ones((1, 10_000, 4))) - 1).max() < 1e-4
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
"""
    kilobytes = int(subprocess.check_output([sys.executable, "-c", program]))
    assert kilobytes < 100_000  # The scores would take 400 MB.


@pytest.mark.parametrize("shape", [(3, 2), (1001, 67), (5, 9001), (0, 9), (9, 0)])
def test_softmax_of_any_number_of_rows(shape):
    (x,) = draw(shape)
    expected = softmax(x, axis=1) if x.size else x
    assert_allclose(npx.softmax(np.array(x)).asnumpy(), expected, rtol=1e-5)


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 0, 2), (2, 1, 0), (0, 2, 1)])
def test_rows_of_transposed_and_broadcast_operands(axes):
    x, shift = draw((37, 45, 70), (45, 1))

    def centred(x, shift):
        y = (x + shift).transpose(axes)
        top = y.max(axis=2, keepdims=True)
        z = (y - top).reshape(-1, y.shape[2])
        return z - z.mean(axis=1, keepdims=True), top

    for ours, expected in zip(mlarr.jit(centred)(x, shift), centred(x, shift), strict=True):
        assert_allclose(ours.asnumpy(), expected, atol=1e-5)


def test_reduction_with_one_result_that_is_kept_and_one_that_is_not():
    def standardized(x):
        total, squares = x.sum(1, keepdims=True), (x * x).sum(1, keepdims=True)
        return (x - total) / squares, squares

    def with_positions(x):
        best = x.argmax(1)
        return x * best[:, None].astype("float32"), best

    for function in (standardized, with_positions):
        jitted = mlarr.jit(function)
        for shape in [(300, 70), (200, 90)]:
            (x,) = draw(shape)
            for ours, expected in zip(jitted(x), function(x), strict=True):
                assert_allclose(ours.asnumpy(), expected, 1e-5, 1e-6)


def test_instance_norm_of_constant_images_has_no_gradient():
    x, gamma, beta = np.ones((2, 10, 10, 10)), np.ones(10), np.zeros(10)
    gradients = mlarr.grad(lambda x, beta: npx.instance_norm(x, gamma, beta).sum(), (0, 1))
    of_x, of_beta = gradients(x, beta)
    assert abs(of_x).max() == 0 and of_beta.tolist() == [200] * 10
