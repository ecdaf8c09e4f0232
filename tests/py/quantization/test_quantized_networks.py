import logging

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mlarr
import mlarr_runtime
from mlarr import aot, gluon, nd, np, npx, sym
from mlarr.contrib import quant
from mlarr.gluon import nn


def draw(*shape, seed=0):
    return np.array(numpy.random.default_rng([seed, *shape]).standard_normal(shape), "float32")


def network(*layers, example):
    """With random values in all parameters, found without compiling anything."""
    net = nn.HybridSequential()
    net.add(*layers)
    net.initialize()
    mlarr.jit(net).lower(example)
    for seed, (name, parameter) in enumerate(net.collect_params().items()):
        values = draw(*parameter.shape, seed=seed).asnumpy()
        parameter.set_data(abs(values) + 1 if "var" in name else values / 4)
    net.hybridize()
    return net


def assert_close(actual, expected, share=0.03):
    actual, expected = numpy.asarray(actual), numpy.asarray(expected)
    assert_allclose(actual, expected, rtol=0, atol=share * abs(expected).max())
    assert abs(actual - expected).max() > 1e-5 * abs(expected).max(), "nothing was quantized"


def integer_weights(block):
    return [name for name, each in block.collect_params().items() if each.dtype == "int8"]


IMAGES = draw(8, 3, 10, 10)


@pytest.fixture(scope="module")
def cnn():
    return network(
        nn.Conv2D(32, 3, padding=1, use_bias=False),
        nn.BatchNorm(),
        nn.Activation("relu"),
        nn.Conv2D(32, 3, groups=32),
        nn.Conv2D(64, 1, activation="relu"),
        nn.Dense(32),
        example=IMAGES,
    )


@pytest.fixture(scope="module")
def dense():
    return network(nn.Dense(5), example=draw(4, 9))


@pytest.mark.parametrize("dtype", ["auto", "int8"])
@pytest.mark.parametrize("granularity", ["channel-wise", "tensor-wise"])
def test_a_layer_computes_the_stated_formula(dense, dtype, granularity):
    seen, x = draw(20, 9).asnumpy() + 0.5, 2 * draw(20, 9, seed=1).asnumpy()
    w, bias = (each.data().asnumpy() for each in (dense[0].weight, dense[0].bias))
    scale = abs(w).max(axis=1 if granularity == "channel-wise" else None, keepdims=True) / 127
    step = abs(seen).max() / 127 if dtype == "int8" else numpy.ptp(seen) / 255
    lowest = -127 if dtype == "int8" else round(seen.min() / step)
    steps = numpy.rint(x / step).clip(lowest, 127 if dtype == "int8" else lowest + 255)
    expected = steps @ numpy.rint(w / scale).T * scale.T * step + bias
    small = quant.quantize_net(
        dense, dtype, "full", granularity, calib_data=[seen], calib_mode="naive"
    )
    assert_allclose(small(np.array(x)).asnumpy(), expected, rtol=1e-5, atol=1e-6)


# "entropy" clips the largest values even of its own data.
@pytest.mark.parametrize(("mode", "share"), [("none", 0.03), ("naive", 0.03), ("entropy", 0.1)])
def test_a_network_stays_close_and_runs_integer_kernels(cnn, mode, share):
    loader = gluon.data.DataLoader(gluon.data.ArrayDataset(IMAGES, np.zeros(8)), batch_size=4)
    small = quant.quantize_net(cnn, calib_data=loader, calib_mode=mode)
    assert len(integer_weights(small)) == 4 and not integer_weights(cnn)
    assert_close(small(IMAGES), cnn(IMAGES), share)
    calls = mlarr.jit(small).lower(IMAGES).text("linalg").split("mlarr.filter_call")[1:]
    assert len(calls) == 3 and all("xi8>" in call.splitlines()[0] for call in calls)


def test_files_and_artifacts_hold_the_integers(cnn, tmp_path):
    small = quant.quantize_net(cnn, data_shapes=[(1, 3, 10, 10)])
    expected = small(IMAGES).asnumpy()
    graph, saved = small.export(tmp_path / "small")
    assert_array_equal(gluon.SymbolBlock.imports(graph, "data", saved)(IMAGES).asnumpy(), expected)

    path = tmp_path / "small.mlarr"
    aot.export(tmp_path / "small", {"data": IMAGES}, path, {"data": {0: "batch"}}, "cpu")
    floats = sum(each.data().nbytes for each in cnn.collect_params().values())
    assert sum(each["bytes"] for each in mlarr_runtime.inspect(path)["weights"]) < 0.27 * floats
    model = mlarr_runtime.load(path)
    assert_allclose(model(IMAGES.asnumpy()), expected, atol=1e-3 * abs(expected).max())
    # Each sample has its own range, so its neighbours do not matter.
    batch = numpy.stack([IMAGES[0].asnumpy(), 1000 * IMAGES[1].asnumpy(), numpy.zeros((3, 10, 10))])
    results = model(batch.astype("float32"))
    assert_array_equal(results[:1], model(IMAGES[:1].asnumpy()))
    assert numpy.isfinite(results).all()


def test_tables_shared_weights_and_channels_last():
    class Tagger(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.table = gluon.Constant(draw(50, 8))
            self.filters = gluon.Constant(draw(8, 3, 8) / 4)

        def forward(self, tokens, scale):
            x = npx.embedding(tokens, self.table.data()) * scale
            x = npx.convolution(x, self.filters.data(), pad=1, layout="NWC")
            return npx.fully_connected(x, self.table.data(), flatten=False), x

    net, tokens = Tagger(), np.arange(12, dtype="int64").reshape(2, 6)
    net.initialize()
    small = quant.quantize_net(net, "int8", calib_data=[(tokens, np.ones((2, 1, 1)))])
    assert sorted(integer_weights(small)) == ["filters_quantize", "table_quantize"]
    assert "table" not in small.collect_params()
    inputs = np.arange(21, dtype="int64").reshape(3, 7), np.full((3, 1, 1), 2.0)
    for ours, expected in zip(small(*inputs), mlarr.jit(net)(*inputs), strict=True):
        assert_close(ours, expected)


@pytest.mark.parametrize(
    ("options", "layers"),
    [
        ({"exclude_layers": ["0", "5.weight"]}, "34"),
        ({"exclude_layers_match": ["conv"]}, "5"),
        ({"exclude_operators": ["FullyConnected"]}, "034"),
        ({"quantize_mode": "smart"}, "045"),
    ],
)
def test_layers_can_stay_float(cnn, options, layers):
    small = quant.quantize_net(cnn, data_shapes=[IMAGES.shape], **options)
    assert integer_weights(small) == [f"{layer}.weight_quantize" for layer in layers]


def test_a_custom_collector_sets_the_ranges(dense, caplog):
    class Fixed(quant.CalibrationCollector):
        batches = 0

        def collect(self, name, op_name, arr):
            assert self.include_layers == [name] and arr.shape == (4, 9)
            self.batches += 1
            self.min_max_dict[name] = (-1, 4)

    collector = Fixed()
    with caplog.at_level(logging.INFO):
        quant.quantize_net(
            dense,
            calib_data=iter([draw(4, 9)] * 5),
            calib_mode="custom",
            num_calib_batches=2,
            LayerOutputCollector=collector,
            logger=logging.getLogger(),
        )
    assert collector.batches == 2 and "(0.weight) for inputs from -1 to 4" in caplog.text


def test_a_checkpoint_with_a_loss_head():
    graph = sym.SoftmaxOutput(sym.FullyConnected(sym.var("data"), num_hidden=6, name="fc"))
    weights = {"fc_weight": draw(6, 9).as_nd_ndarray() / 3, "fc_bias": nd.ones(6)}
    x = draw(10, 9).asnumpy()
    batches = mlarr.io.NDArrayIter(x, numpy.zeros(10), batch_size=5)
    small, arguments, states = quant.quantize_model(graph, weights, {}, calib_data=batches)
    assert small.list_outputs() == graph.list_outputs() and states == {}
    assert set(arguments) == {"fc_weight_quantize", "fc_weight_scale", "fc_bias"}

    def predict(graph, parameters):
        block = gluon.SymbolBlock(graph, sym.var("data"))
        block.load_dict(parameters)
        return block(nd.array(x)).asnumpy()

    assert_close(predict(small, arguments), predict(graph, weights))


@pytest.mark.parametrize(
    ("options", "builtin", "message"),
    [
        ({"calib_data": None}, ValueError, "calib_data or data_shapes"),
        ({"calib_data": None, "calib_mode": "naive"}, ValueError, "needs calib_data"),
        ({"calib_data": None, "data_shapes": (4, 9)}, TypeError, "must list shapes"),
        ({"calib_data": []}, ValueError, "no batches"),
        ({"calib_data": draw(4, 9)}, TypeError, "must give batches"),
        ({"calib_data": ["text"]}, TypeError, "a batch must be"),
        ({"calib_data": [draw(4, 8)]}, ValueError, "8"),
        ({"calib_data": [draw(4, 9) / 0], "calib_mode": "naive"}, ValueError, "-inf to inf"),
        ({"calib_mode": "kl"}, ValueError, "calib_mode must be one of"),
        ({"calib_mode": "custom"}, ValueError, "CalibrationCollector"),
        ({"quantized_dtype": "int4"}, ValueError, "quantized_dtype"),
        ({"num_calib_batches": 0}, ValueError, "positive"),
        ({"exclude_layers": "0"}, TypeError, "list of names"),
        ({"exclude_layers": ["1"]}, ValueError, "no layer '1'.*0.weight"),
        ({"exclude_layers": ["0"]}, ValueError, "is left to quantize"),
        ({"exclude_operators": ["Dense"]}, ValueError, "no operator 'Dense'"),
        ({"network": np.tanh}, TypeError, "HybridBlock"),
    ],
)
def test_bad_requests(dense, options, builtin, message):
    with pytest.raises(builtin, match=message) as caught:
        quant.quantize_net(**{"network": dense, "calib_data": [draw(4, 9)], **options})
    assert isinstance(caught.value, mlarr.MXNetError)


def test_a_weight_that_is_not_finite_is_refused():
    net = network(nn.Dense(5), example=draw(4, 9))
    net[0].weight.data()[1, 2] = numpy.nan
    with pytest.raises(ValueError, match=r"'0\.weight' holds nan"):
        quant.quantize_net(net, data_shapes=[(4, 9)])
