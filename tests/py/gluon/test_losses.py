import itertools

import numpy
import pytest
from layer_checks import assert_close, normal, sigmoid
from scipy.special import log_softmax, softmax

import mlarr
from mlarr import autograd, nd, np
from mlarr.gluon import loss

X, Y, Z = (normal(4, 3, seed=seed) for seed in range(3))
P, SIGNS, WEIGHTS = softmax(Y, 1), numpy.sign(Y), abs(normal(4, 1))
CLASSES, COUNTS = numpy.array([2, 0, 1, 1]), numpy.arange(12).reshape(4, 3) % 4
DISTANCE = abs(X - Y)
COSINE = (X * Y).sum(1) / numpy.linalg.norm(X, axis=1) / numpy.linalg.norm(Y, axis=1)
SURPRISE = -log_softmax(X, 1)[range(4), CLASSES]
STIRLING = numpy.array(
    [0, 0, *(numpy.log((2 * numpy.pi * n) ** 0.5 * (n / numpy.e) ** n) for n in (2, 3))]
)
SMOOTHED = numpy.where(numpy.eye(4), 0.7, 0.1)


def binary(p, label, positive=1):
    return -(positive * label * numpy.log(p) + (1 - label) * numpy.log(1 - p)).mean(1)


def divergence(label, logs):
    return (label * (numpy.log(label) - logs)).mean(1)


LOSSES = {
    "l2": (loss.L2Loss(3), (X, Y.ravel(), WEIGHTS), (1.5 * WEIGHTS * DISTANCE**2).mean(1)),
    "l1": (loss.L1Loss(batch_axis=1), (X, Y), DISTANCE.mean(0)),
    "huber": (
        loss.HuberLoss(0.5),
        (X, Y),
        numpy.where(DISTANCE > 0.5, DISTANCE - 0.25, DISTANCE**2).mean(1),
    ),
    "bce": (loss.SigmoidBCELoss(), (X, P, None, WEIGHTS), binary(sigmoid(X), P, WEIGHTS)),
    "bce_from_sigmoid": (loss.SigmoidBCELoss(True), (sigmoid(X), P), binary(sigmoid(X), P)),
    "logistic": (loss.LogisticLoss(), (X, SIGNS), numpy.log1p(numpy.exp(-X * SIGNS)).mean(1)),
    "ce": (loss.SoftmaxCELoss(), (X, CLASSES, WEIGHTS), SURPRISE * WEIGHTS[:, 0]),
    "ce_flat_weights": (
        loss.SoftmaxCELoss(),
        (X, CLASSES, WEIGHTS[:, 0]),
        SURPRISE * WEIGHTS[:, 0],
    ),
    "ce_dense": (loss.SoftmaxCELoss(-1, False), (X, P), -(P * log_softmax(X, 1)).sum(1)),
    "kl": (loss.KLDivLoss(False), (X, P), divergence(P, log_softmax(X, 1))),
    "hinge": (loss.HingeLoss(2), (X, SIGNS), numpy.maximum(2 - X * SIGNS, 0).mean(1)),
    "squared_hinge": (
        loss.SquaredHingeLoss(),
        (X, SIGNS),
        (numpy.maximum(1 - X * SIGNS, 0) ** 2).mean(1),
    ),
    "triplet": (
        loss.TripletLoss(),
        (X, Y, Z),
        numpy.maximum(((X - Y) ** 2 - (X - Z) ** 2).sum(1) + 1, 0),
    ),
    "poisson": (
        loss.PoissonNLLLoss(compute_full=True),
        (X, COUNTS),
        (numpy.exp(X) - COUNTS * X + STIRLING[COUNTS]).mean(1),
    ),
    "cosine": (
        loss.CosineEmbeddingLoss(margin=-0.5),
        (X, Y, SIGNS[:, 0]),
        numpy.where(SIGNS[:, 0] > 0, 1 - COSINE, numpy.maximum(COSINE + 0.5, 0)),
    ),
    "sdml": (
        loss.SDMLLoss(weight=2),
        (X, Y),
        2 * divergence(SMOOTHED, log_softmax(-((X[:, None] - Y) ** 2).sum(2), 1)),
    ),
}


@pytest.mark.parametrize("name", LOSSES)
def test_loss_follows_its_formula(name):
    block, arguments, expected = LOSSES[name]
    block.hybridize()
    for kind in (np, nd):
        result = block(*(None if each is None else kind.array(each) for each in arguments))
        assert type(result) is type(kind.array([0]))
        assert_close(result, expected)


def test_ctc_sums_over_alignments_with_the_blank_last():
    scores = normal(1, 3, 3)
    chances = softmax(scores[0], 1)
    total = sum(
        chances[range(3), path].prod()
        for path in itertools.product(range(3), repeat=3)
        if [symbol for symbol, _ in itertools.groupby(path) if symbol != 2] == [1, 0]
    )
    assert_close(loss.CTCLoss()(np.array(scores), np.array([[1, 0, -1]])), [-numpy.log(total)])


def gradient(block, x, *others):
    x = np.array(x)
    x.attach_grad()
    block.hybridize()
    with autograd.record():
        value = block(x, *map(np.array, others))
    value.backward()
    return x.grad


def test_binary_cross_entropy_has_its_slope_at_zero_and_at_the_extremes():
    slopes = gradient(loss.SigmoidBCELoss(), [0, 0, 200, -200], [1, 0, 0, 1])
    assert slopes.tolist() == [-0.5, 0.5, 1, -1]


def test_a_zero_vector_gives_a_finite_cosine_gradient():
    assert np.isfinite(gradient(loss.CosineEmbeddingLoss(), [[0, 0]], [[1, 2]], [1])).all()


@pytest.mark.parametrize("name", ["l1", "logistic", "ce_dense", "squared_hinge"])
def test_loss_takes_symbols_without_shapes(name):
    block, (pred, label), expected = LOSSES[name]
    graph = block(mlarr.sym.var("pred"), mlarr.sym.var("label"))
    assert_close(graph.eval(pred=nd.array(pred), label=nd.array(label))[0], expected)


def test_mxnet_1_reduces_three_losses_differently():
    with mlarr.np_array(False):
        kl, poisson, cosine = loss.KLDivLoss(), loss.PoissonNLLLoss(), loss.CosineEmbeddingLoss()
    x, p = nd.array(X), nd.array(P)
    assert_close(kl(x, p), 3 * divergence(P, X))
    assert_close(poisson(x, p), [(numpy.exp(X) - P * X).mean()])
    assert_close(cosine(x, nd.array(Y), nd.ones(4)), 1 - COSINE[:, None])
