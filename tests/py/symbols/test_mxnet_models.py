"""Models that Apache MXNet saved, against what it computed. See fixtures/make_fixtures.py."""

from pathlib import Path

import numpy
import pytest
from numpy.testing import assert_allclose

import mlarr as mx
from mlarr import gluon, nd, np

FIXTURES = Path(__file__).parent / "fixtures"
BLOCKS = [f"{name}_mxnet{major}" for name in ("cnn", "lstm", "attention") for major in (1, 2)]


def imported(prefix):
    return gluon.SymbolBlock.imports(f"{prefix}-symbol.json", "data", f"{prefix}-0000.params")


@pytest.mark.parametrize("name", [*BLOCKS, "loop_mxnet1"])
def test_import_gives_mxnets_outputs(name, tmp_path):
    saved = numpy.load(FIXTURES / f"{name}.npz")
    block = imported(FIXTURES / name)
    assert_allclose(block(np.array(saved["data"])).asnumpy(), saved["output"], 1e-4, 1e-5)

    block.export(tmp_path / "again")
    result = imported(tmp_path / "again")(nd.array(saved["data"]))
    assert isinstance(result, nd.NDArray)
    assert_allclose(result.asnumpy(), saved["output"], 1e-4, 1e-5)


def test_first_states_of_a_recurrent_layer_follow_the_batch_size():
    saved = numpy.load(FIXTURES / "lstm_mxnet1.npz")
    block = imported(FIXTURES / "lstm_mxnet1")
    data, expected = (numpy.concatenate([saved[key]] * 2) for key in ("data", "output"))
    for size in (3, 2, 4, 5):
        compiles = mx.profiler.counters()
        assert_allclose(block(np.array(data[:size])).asnumpy(), expected[:size], 1e-4, 1e-5)
    for kind in ("compiles", "cache_hits"):
        assert mx.profiler.counters()[kind] == compiles[kind]


def test_checkpoint_of_legacy_operators_gives_mxnets_outputs_and_gradients():
    saved = numpy.load(FIXTURES / "legacy_mxnet1.npz")
    net, arguments, states = mx.model.load_checkpoint(FIXTURES / "legacy_mxnet1", 0)
    executor = net.simple_bind(mx.cpu(), data=saved["data"].shape)
    executor.copy_params_from(arguments, states)
    executor.forward(is_train=True, data=saved["data"], softmax_label=saved["softmax_label"])
    executor.backward()
    assert_allclose(executor.outputs[0].asnumpy(), saved["output"], 1e-4, 1e-6)
    assert len(arguments) == 6
    # Central differences show that MXNet's gradient of these slopes is wrong.
    for name in arguments.keys() - {"prelu_gamma"}:
        assert_allclose(executor.grad_dict[name].asnumpy(), saved[name], 1e-4, 1e-5, err_msg=name)


def test_module_predicts_with_a_checkpoint_and_no_labels():
    saved = numpy.load(FIXTURES / "legacy_mxnet1.npz")
    module = mx.mod.Module.load(FIXTURES / "legacy_mxnet1", 0, label_names=None)
    module.bind([("data", (1, 3, 2, 2))], for_training=False)
    assert_allclose(module.predict(saved["data"]).asnumpy(), saved["output"], 1e-4, 1e-6)


def test_block_predicts_with_a_checkpoint_and_no_labels():
    saved = numpy.load(FIXTURES / "legacy_mxnet1.npz")
    result = imported(FIXTURES / "legacy_mxnet1")(nd.array(saved["data"]))
    assert_allclose(result.asnumpy(), saved["output"], 1e-4, 1e-6)


def test_features_from_inside_a_checkpoint():
    net, arguments, _ = mx.model.load_checkpoint(FIXTURES / "legacy_mxnet1", 0)
    block = gluon.SymbolBlock(net.get_internals()["conv_output"], mx.sym.var("data"))
    block.load_parameters(FIXTURES / "legacy_mxnet1-0000.params", ignore_extra=True)
    data = numpy.load(FIXTURES / "legacy_mxnet1.npz")["data"]
    weight, bias = arguments["conv_weight"].asnumpy(), arguments["conv_bias"].asnumpy()
    expected = numpy.einsum("nchw,fc->nfhw", data, weight[..., 0, 0]) + bias[:, None, None]
    assert_allclose(block(np.array(data)).asnumpy(), expected, 1e-5, 1e-6)
