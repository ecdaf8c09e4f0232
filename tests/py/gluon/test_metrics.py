import json
import math

import numpy
import pytest
from layer_checks import normal
from scipy.special import softmax
from sklearn import metrics as reference

import mlarr
from mlarr import nd, np
from mlarr.gluon import metric

SCORES = softmax(normal(20, 4), 1)
CLASSES = normal(20, 4, seed=1).argmax(1)
CHOSEN, FLAGS = SCORES.argmax(1), (normal(20, 4, seed=2) > 0).astype(int)
BINARY, CHANCE = FLAGS[:, 0], SCORES[:, :2].sum(1)
TARGETS = normal(20, 4, seed=3)
SURPRISES = -numpy.log(SCORES[range(20), CLASSES])
LENGTHS = numpy.linalg.norm(SCORES, axis=1) * numpy.linalg.norm(TARGETS, axis=1)
BATCHES = (slice(0, 7), slice(7, 20))

# The name and the options, the labels and the predictions, and the value for all of them.
METRICS = [
    ("acc", {}, CLASSES, SCORES, reference.accuracy_score(CLASSES, CHOSEN)),
    ("acc", {}, CLASSES[:, None], CHOSEN, reference.accuracy_score(CLASSES, CHOSEN)),
    ("top_k_acc", {"top_k": 2}, CLASSES, SCORES, reference.top_k_accuracy_score(CLASSES, SCORES)),
    (
        "binaryaccuracy",
        {"threshold": 0.4},
        BINARY,
        CHANCE,
        numpy.equal(BINARY, CHANCE > 0.4).mean(),
    ),
    ("f1", {}, BINARY, numpy.c_[1 - CHANCE, CHANCE], reference.f1_score(BINARY, CHANCE > 0.5)),
    (
        "f1",
        {"class_type": "multiclass", "average": "macro"},
        CLASSES,
        SCORES,
        reference.f1_score(CLASSES, CHOSEN, average="macro"),
    ),
    (
        "fbeta",
        {"class_type": "multilabel", "beta": 2, "threshold": 0.2, "average": None},
        FLAGS,
        SCORES,
        reference.fbeta_score(FLAGS, SCORES > 0.2, beta=2, average=None),
    ),
    ("mcc", {}, BINARY, CHANCE, reference.matthews_corrcoef(BINARY, CHANCE > 0.5)),
    ("pcc", {}, CLASSES, SCORES, reference.matthews_corrcoef(CLASSES, CHOSEN)),
    ("ce", {}, CLASSES, SCORES, SURPRISES.mean()),
    (
        "perplexity",
        {"ignore_label": 1, "from_logits": True},
        CLASSES,
        numpy.log(SCORES) + 3,
        numpy.exp(SURPRISES[CLASSES != 1].mean()),
    ),
    ("mae", {}, CHANCE, TARGETS[:, :1], abs(CHANCE - TARGETS[:, 0]).mean()),
    ("rmse", {}, TARGETS, SCORES, ((TARGETS - SCORES) ** 2).mean() ** 0.5),
    ("meanpairwisedistance", {"p": 1}, TARGETS, SCORES, abs(TARGETS - SCORES).sum(1).mean()),
    ("meancosinesimilarity", {}, TARGETS, SCORES, ((TARGETS * SCORES).sum(1) / LENGTHS).mean()),
    ("pearsonr", {}, TARGETS, SCORES, numpy.corrcoef(TARGETS.ravel(), SCORES.ravel())[0, 1]),
    ("loss", {}, CLASSES, TARGETS, TARGETS.mean()),
]


@pytest.mark.parametrize(("name", "options", "labels", "preds", "expected"), METRICS)
def test_unequal_batches_give_the_value_of_all_samples(name, options, labels, preds, expected):
    made = metric.create(name, **options)
    rebuilt = metric.create(json.dumps(made.get_config()))
    assert rebuilt.get_config() == made.get_config()
    assert math.isnan(rebuilt.get()[1])
    first, second = BATCHES
    rebuilt.update(np.array(labels[first]), np.array(preds[first]))
    rebuilt.update([nd.array(labels[second])], [nd.array(preds[second])])
    numpy.testing.assert_allclose(rebuilt.get()[1], expected, rtol=1e-5)
    rebuilt.reset_local()
    assert math.isnan(rebuilt.get()[1])
    numpy.testing.assert_allclose(rebuilt.get_global()[1], expected, rtol=1e-5)
    rebuilt.reset()
    assert math.isnan(rebuilt.get_global()[1])


def test_mxnet_1_averages_over_batches():
    both = mlarr.metric.create(["f1", "rmse"])
    pooled = mlarr.metric.F1(average="micro")
    for batch in BATCHES:
        for each in (both, pooled):
            each.update([nd.array(BINARY[batch])], [nd.array(CHANCE[batch])])
    f1 = [reference.f1_score(BINARY[batch], CHANCE[batch] > 0.5) for batch in BATCHES]
    rmse = [((BINARY - CHANCE)[batch] ** 2).mean() ** 0.5 for batch in BATCHES]
    assert both.get() == (["f1", "rmse"], pytest.approx([numpy.mean(f1), numpy.mean(rmse)]))
    assert pooled.get()[1] == pytest.approx(reference.f1_score(BINARY, CHANCE > 0.5))
    assert mlarr.metric.Perplexity(3).ignore_label == 3


def test_equal_or_nan_scores_are_not_all_in_the_top():
    top = metric.TopKAccuracy(2)
    top.update(np.array([0, 1, 2, 3]), np.zeros((4, 4)))
    top.update(np.array([0, 1, 2, 3]), np.array(numpy.full((4, 4), numpy.nan)))
    assert top.get() == ("top_k_accuracy_2", 0.25)


def test_functions_and_subclasses_are_metrics():
    class Counting(metric.EvalMetric):
        def __init__(self):
            super().__init__("count", output_names=["b"])

        def update(self, labels, preds):
            self.sum_metric += preds[0].sum()
            self.num_inst += 1

    def on_host(label, pred):
        assert type(label) is type(pred) is numpy.ndarray
        return pred.sum(), 4

    metric.register(Counting)
    composite = metric.create(["counting", metric.np(on_host, allow_extra_outputs=True)])
    composite.update_dict({"y": np.ones(2)}, {"a": np.ones(2), "b": np.ones(3)})
    assert composite.get_name_value() == [("count", 3), ("on_host", 0.5)]


@pytest.mark.parametrize(
    ("name", "labels", "preds", "message"),
    [
        ("acc", [CLASSES, CLASSES], [SCORES], "must match, got 2 and 1"),
        ("acc", [CLASSES, CLASSES[:5]], [SCORES, SCORES], r"Accuracy: labels of shape \(5,\)"),
        ("mse", [TARGETS], [TARGETS.T], "do not fit"),
        ("f1", [CLASSES * 0 + 2], [CHANCE], "F1: labels must be 0 or 1, got 2"),
        ("pcc", [CLASSES - 1], [SCORES], "got -1"),
    ],
)
def test_a_bad_batch_is_named_and_changes_nothing(name, labels, preds, message):
    made = metric.create(name)
    with pytest.raises(mlarr.error.ValueError, match=message):
        made.update([*map(np.array, labels)], [*map(np.array, preds)])
    assert made.num_inst == 0
