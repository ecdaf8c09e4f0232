"""`mod.Module`."""

import logging

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mlarr as mx
from mlarr import error, nd, sym

POINTS = numpy.random.default_rng(0).normal(size=(22, 3)).astype("float32")
CLASSES = (POINTS[:, 0] > POINTS[:, 1]).astype("float32")
START = {"fc_weight": POINTS[:2] / 10, "fc_bias": numpy.array([0.5, -0.5], "float32")}


def classifier(**options):
    scores = sym.FullyConnected(sym.var("data"), num_hidden=2, name="fc")
    return mx.mod.Module(sym.SoftmaxOutput(scores, name="softmax"), **options)


def batches(size, count=22):
    return mx.io.NDArrayIter(POINTS[:count], CLASSES[:count], size)


def start():
    return {name: nd.array(values) for name, values in START.items()}


def probabilities(points, weight, bias):
    exponentials = numpy.exp(points @ weight.T + bias)
    return exponentials / exponentials.sum(1, keepdims=True)


def test_fit_takes_the_steps_of_gradient_descent_and_decays_only_weights():
    module = classifier()
    options = {"learning_rate": 0.5, "wd": 0.1}
    module.fit(batches(10, 20), optimizer_params=options, arg_params=start(), num_epoch=2)
    weight, bias = START.values()
    for rows in [slice(0, 10), slice(10, 20)] * 2:
        errors = probabilities(POINTS[rows], weight, bias) - numpy.eye(2)[CLASSES[rows].astype(int)]
        weight = weight - 0.5 * (errors.T @ POINTS[rows] / 10 + 0.1 * weight)
        bias = bias - 0.5 * errors.mean(0)
    trained, _ = module.get_params()
    assert_allclose(trained["fc_weight"].asnumpy(), weight, 1e-5, 1e-6)
    assert_allclose(trained["fc_bias"].asnumpy(), bias, 1e-5, 1e-6)


def test_prediction_and_score_leave_out_the_padding():
    module, data = classifier(), batches(10)
    module.bind(data.provide_data, data.provide_label, for_training=False)
    module.set_params(start(), {})
    expected = probabilities(POINTS, *START.values())
    assert_allclose(module.predict(data).asnumpy(), expected, 1e-5)
    assert module.score(data, "acc") == [("accuracy", (expected.argmax(1) == CLASSES).mean())]
    assert module.output_shapes == [("softmax_output", (10, 2))]


def test_training_resumes_from_a_checkpoint(tmp_path, caplog):
    options = {"optimizer": "adam", "optimizer_params": {"learning_rate": 0.1}}
    whole = classifier()
    callbacks = {
        "epoch_end_callback": mx.callback.module_checkpoint(whole, tmp_path / "m", 1, True),
        "batch_end_callback": mx.callback.Speedometer(10, 1),
    }
    with caplog.at_level(logging.INFO):
        whole.fit(batches(10, 20), batches(10, 20), num_epoch=2, **options, **callbacks)
    assert caplog.text.count("samples/sec") == caplog.text.count("Validation-accuracy") == 2

    options["optimizer_params"]["begin_num_update"] = 2
    resumed = mx.mod.Module.load(tmp_path / "m", 1, load_optimizer_states=True)
    resumed.fit(batches(10, 20), begin_epoch=1, num_epoch=2, **options)
    for name, values in whole.get_params()[0].items():
        assert_allclose(resumed.get_params()[0][name].asnumpy(), values.asnumpy(), 1e-6)


def test_fixed_parameters_and_gradients_of_the_data():
    module, data = classifier(fixed_param_names=["fc_weight"]), batches(10)
    module.bind(data.provide_data, data.provide_label, inputs_need_grad=True)
    module.set_params(start(), {})
    module.init_optimizer()
    module.forward_backward(next(data))
    module.update()
    errors = probabilities(POINTS[:10], *START.values()) - numpy.eye(2)[CLASSES[:10].astype(int)]
    assert_allclose(module.get_input_grads()[0].asnumpy(), errors @ START["fc_weight"], 1e-5, 1e-7)
    trained, _ = module.get_params()
    assert_array_equal(trained["fc_weight"].asnumpy(), START["fc_weight"])
    assert (trained["fc_bias"].asnumpy() != START["fc_bias"]).all()


def test_sparse_linear_model():
    weight = sym.var("weight", shape=(3, 1), stype="row_sparse", init=mx.init.One())
    net = sym.LinearRegressionOutput(sym.dot(sym.var("data", stype="csr"), weight), name="out")
    points = POINTS[:4] * [1, 0, 1]
    batch = mx.io.DataBatch([nd.array(points).tostype("csr")], [nd.zeros((4, 1))])
    module = mx.mod.Module(net, label_names=["out_label"])
    module.bind([("data", (4, 3))], [("out_label", (4, 1))])
    module.init_params()
    module.init_optimizer(optimizer_params={"learning_rate": 1})
    module.forward_backward(batch)
    module.update()
    trained = module.get_params()[0]["weight"]
    assert trained.stype == "row_sparse"
    assert_allclose(trained.asnumpy()[:, 0], 1 - points.T @ points.sum(1) / 4, 1e-5)


def test_mistakes_are_refused_and_change_nothing():
    with pytest.raises(error.ValueError, match=r"no \['image'\]; it has \['data'"):
        classifier(data_names=["image"])
    module = classifier()
    with pytest.raises(mx.MXNetError, match="bind"):
        module.predict(POINTS)
    module.bind([("data", (4, 3))], for_training=False)
    module.set_params(start(), {})
    with pytest.raises(error.ValueError, match="fc_bias"):
        module.set_params({"fc_weight": nd.zeros((2, 3))}, {})
    with pytest.raises(error.ValueError, match="fc_bias"):
        module.set_params({"fc_weight": nd.zeros((2, 3)), "fc_bias": nd.zeros(3)}, {})
    with pytest.raises(error.ValueError, match="fc_weight"):
        module.predict(POINTS[:, :2])
    assert_allclose(module.predict(POINTS).asnumpy(), probabilities(POINTS, *START.values()), 1e-5)
