"""Blocks to symbols and back."""

import json
from pathlib import Path

import numpy
import pytest
from exported_functions import FUNCTIONS, Wrapper, as_list, inputs_for
from numpy.testing import assert_allclose, assert_array_equal

import mlarr as mx
from mlarr import autograd, error, gluon, nd, np, sym
from mlarr.gluon import SymbolBlock, nn, rnn


def reimported(block, folder, count=1):
    graph, weights = block.export(folder / "model")
    names = ["data"] if count == 1 else [f"data{i}" for i in range(count)]
    return SymbolBlock.imports(graph, names, weights)


def operators(block):
    nodes = json.loads(block.export(None)[0].tojson())["nodes"]
    return [node["op"] for node in nodes if node["op"] != "null"]


def sequence(*layers):
    net = nn.HybridSequential()
    net.add(*layers)
    net.initialize()
    return net


def noise(*shape):
    return np.array(numpy.random.normal(size=shape))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_exported_function_holds_for_other_sizes(name, tmp_path):
    function, *shapes = FUNCTIONS[name]
    block = Wrapper(function)
    block.optimize_for(*inputs_for(shapes, b=3, t=5))
    inputs = inputs_for(shapes, b=6, t=7)
    results = reimported(block, tmp_path, len(shapes))(*inputs)
    for result, expected in zip(as_list(results), as_list(block(*inputs)), strict=True):
        assert_allclose(result.asnumpy(), expected.asnumpy(), 1e-5, 1e-5, strict=True)
    assert not [op for op in operators(block) if op.startswith("_mlarr")]


def test_layers_stay_single_nodes_and_train_alike(tmp_path):
    net = sequence(nn.Conv2D(2, 3), nn.BatchNorm(), nn.Dropout(0.5), nn.Dense(3, "tanh"))
    net(noise(1, 2, 4, 4))
    assert operators(net) == ["Convolution", "BatchNorm", "Dropout", "FullyConnected", "Activation"]
    copy, data = reimported(net, tmp_path), noise(5, 2, 4, 4)
    for block in (net, copy):
        trainer = gluon.Trainer(block.collect_params(), "sgd", {"learning_rate": 0.5})
        mx.random.seed(1)
        with autograd.record():
            loss = (block(data) ** 2).sum()
        loss.backward()
        trainer.step(5)
    theirs = copy.collect_params()
    assert abs(theirs["1.running_mean"].data()).min() > 0
    for name, parameter in net.collect_params().items():
        assert_allclose(theirs[name].data().asnumpy(), parameter.data().asnumpy(), 1e-4, 1e-6)


def test_recurrent_layer_keeps_length_and_batch_free(tmp_path):
    net = sequence(nn.Embedding(9, 3), rnn.LSTM(4), nn.Dense(2, flatten=False))
    net(np.ones((3, 1), "int32"))
    assert operators(net).count("RNN") == 1
    words = np.arange(8, dtype="int32").reshape(2, 4)
    assert_allclose(reimported(net, tmp_path)(words).asnumpy(), net(words).asnumpy(), 1e-5, 1e-7)


class Gate(gluon.HybridBlock):
    def __init__(self, **options):
        super().__init__(**options)
        with self.name_scope():
            self.dense = nn.Dense(3)
            self.weight = self.params.get("weight", shape=(3, 0), allow_deferred_init=True)

    def hybrid_forward(self, F, x, weight):
        gate = F.FullyConnected(x, weight, num_hidden=3, no_bias=True)
        return F.sigmoid(gate) * self.dense(x).reshape((0, -1))


def test_block_in_the_old_spelling(tmp_path, classic_mode):
    net = Gate(prefix="gate_")
    net.initialize()
    data = noise(4, 2).as_nd_ndarray()
    expected = net(data).asnumpy()
    assert sorted(net.export(None)[1]) == [
        *("arg:gate_dense0_bias", "arg:gate_dense0_weight", "arg:gate_weight")
    ]
    assert_allclose(reimported(net, tmp_path)(data[:3]).asnumpy(), expected[:3], 1e-5)

    output = net(sym.var("data"))
    assert type(output) is sym.Symbol
    block = SymbolBlock(output, sym.var("data"), net.collect_params())
    assert block.params["gate_weight"] is net.weight
    assert_allclose(block(data).asnumpy(), expected, 1e-5)


def test_layers_take_symbols_before_they_have_shapes():
    net = sequence(nn.Conv2D(2, 3), nn.BatchNorm(), nn.MaxPool2D(), nn.Dense(5), nn.Dense(3))
    output = net(sym.var("image"))
    assert len(output.list_inputs()) == 11
    assert output.infer_shape(image=(4, 3, 8, 8))[1] == [(4, 3)]


@pytest.mark.parametrize("is_numpy", [False, True])
def test_recurrent_and_branching_layers_take_symbols(is_numpy):
    with mx.np_array(is_numpy):
        branches = nn.HybridConcatenate(axis=2)
        branches.add(rnn.LSTM(3, layout="NTC"), rnn.GRU(2, 2, layout="NTC"), nn.Swish())
        net = sequence(branches)
    block = SymbolBlock(net(sym.var("x")), sym.var("x"), net.collect_params())
    data = noise(2, 5, 4)
    assert_allclose(block(data).asnumpy(), net(data).asnumpy(), 1e-5, 1e-7)


def test_layers_have_the_node_names_of_mxnet_1(classic_mode):
    net = nn.HybridSequential(prefix="n_")
    with net.name_scope():
        net.add(nn.Conv2D(2, 1, activation="relu"), nn.BatchNorm(), nn.MaxPool2D(), nn.Dense(3))
    net.initialize()
    expected = [
        f"n_{stem}_fwd_output" for stem in ("conv0", "conv0_relu", "batchnorm0", "pool0", "dense0")
    ]
    called = net(sym.var("data"))
    net(nd.ones((1, 1, 2, 2)))
    for graph in (called, net.export(None)[0]):
        assert [n for n in graph.get_internals().list_outputs() if "output" in n] == expected


def test_embedding_with_a_sparse_gradient_imports_and_trains(tmp_path):
    net = sequence(nn.Embedding(5, 2, sparse_grad=True))
    words = np.array([1, 3, 3], "int32")
    net(words)
    copy = reimported(net, tmp_path)
    with autograd.record():
        result = copy(words)
    result.backward()
    assert_array_equal(result.asnumpy(), net(words).asnumpy())
    assert_array_equal(copy.params["0.weight"].grad().asnumpy()[:, 0], [0, 1, 0, 2, 0])


def test_group_norm_of_mxnet_1_keeps_one_scale_for_each_group(classic_mode):
    layer, data = nn.GroupNorm(2), numpy.random.normal(size=(3, 4, 2))
    layer.initialize()
    layer(nd.array(data))
    layer.gamma.set_data(nd.array([2, 5]))
    groups = data.reshape(3, 2, 4)
    scaled = (groups - groups.mean(2, keepdims=True)) / (groups.var(2, keepdims=True) + 1e-5) ** 0.5
    assert_allclose(layer(nd.array(data)).asnumpy(), (scaled * [[2], [5]]).reshape(3, 4, 2), 1e-4)
    assert operators(layer) == ["GroupNorm"]


def test_recorded_computation_as_a_symbol():
    image, filters, weight = noise(2, 3, 4, 4), noise(2, 3, 3, 3), noise(5, 8)
    image.attach_grad()

    def formula(image):
        features = mx.npx.convolution(2 * image * image, filters, pad=(1, 1))
        pooled = mx.npx.pooling(features, kernel=(2, 2), stride=(2, 2))
        return mx.npx.softmax(mx.npx.fully_connected(pooled, weight) / 9).T[1:]

    with autograd.record():
        graph = autograd.get_symbol(formula(image))
    other = noise(2, 3, 4, 4)
    (result,) = graph.eval(var0=other, var1=filters, var2=weight)
    assert_allclose(result.asnumpy(), formula(other).asnumpy(), 1e-4, 1e-6)
    with pytest.raises(error.ValueError, match="reshape"):
        graph.eval(var0=other[:1], var1=filters, var2=weight)


def test_block_that_needs_shapes_takes_symbols_that_have_them():
    block = Wrapper(lambda x: np.roll(x, 1, axis=1) * np.array([1, 2, 3]) / x.shape[1])
    with pytest.raises(error.TypeError, match="may need shapes"):
        block(sym.var("x").as_np_ndarray())
    output = block(sym.var("x", shape=(2, 3)).as_np_ndarray())
    assert_allclose(output.eval(x=np.array([[3, 6, 9]]))[0].asnumpy(), [[3, 2, 6]])


def test_imported_block_inside_another_exports_again(tmp_path):
    inner = sequence(nn.Dense(3), nn.BatchNorm())
    inner(noise(2, 4))
    net = nn.HybridSequential()
    net.add(reimported(inner, tmp_path), sequence(nn.Dense(2)))
    data = noise(3, 4)
    expected = net(data).asnumpy()
    assert operators(net) == ["FullyConnected", "BatchNorm", "FullyConnected"]
    assert_allclose(reimported(net, tmp_path)(data).asnumpy(), expected, 1e-5)


def test_shared_and_constant_parameters(tmp_path):
    class Tied(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.Dense(2, in_units=2), nn.Dense(2, in_units=2)
            self.second.share_parameters(self.first.collect_params())
            self.offset = gluon.Constant([1.0, 2.0])

        def forward(self, x):
            return self.second(self.first(x)) + self.offset.data() * np.array([3, 4])

    net = Tied()
    net.initialize()
    net(noise(1, 2))
    parameters = reimported(net, tmp_path).collect_params()
    assert {name for name, each in parameters.items() if each.grad_req == "write"} == {
        *("first.weight", "first.bias")
    }
    assert len(parameters) == 4


def test_sizes_that_python_used_are_checked(tmp_path):
    block = Wrapper(lambda x: sum(x[:, i] for i in range(x.shape[1])))
    block(noise(2, 3))
    copy = reimported(block, tmp_path)
    assert_array_equal(copy(np.ones((5, 3))).asnumpy(), [3] * 5)
    with pytest.raises(error.ValueError, match=r"exported for 'data' of shape \(-1, 3\)"):
        copy(np.ones((5, 4)))


def test_a_branch_on_a_size_fixes_it_and_a_check_does_not(tmp_path):
    def forward(x):
        assert x.shape[0] <= 512
        return x * 2 if x.shape[1] > 20 else x + 1

    block = Wrapper(forward)
    block(noise(2, 3))
    copy = reimported(block, tmp_path)
    assert_array_equal(copy(np.zeros((5, 3))).asnumpy(), 1)
    with pytest.raises(error.ValueError, match=r"of shape \(-1, 3\)"):
        copy(np.zeros((5, 30)))


def test_export_refuses_a_block_that_keeps_state():
    total = np.zeros(3)

    def accumulate(x):
        total[:] = total + x
        return total * 1

    block = Wrapper(accumulate)
    block(noise(3))
    with pytest.raises(error.NotImplementedError, match="a write"):
        block.export(None)


def test_exported_samplers_draw_anew(tmp_path):
    block = Wrapper(lambda x: x + np.random.normal(size=x.shape) + np.random.uniform(4, 6, x.shape))
    block(noise(3))
    copy = reimported(block, tmp_path)
    first, second = (copy(np.zeros(4000)).asnumpy() for _ in range(2))
    assert_allclose([first.mean(), first.var()], [5, 1 + 1 / 3], atol=0.1)
    assert (first != second).all()


def test_export_says_what_it_cannot_do(tmp_path):
    block = Wrapper(lambda x: np.cumprod(x, axis=0))
    with pytest.raises(mx.MXNetError, match="call the block once"):
        block.export(tmp_path / "model")
    block(noise(3))
    with pytest.raises(error.NotImplementedError, match=r"'cumprod'.*test_symbol_export\.py"):
        block.export(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    block = Wrapper(lambda x: x * float(len(x)))
    block(noise(3))
    with pytest.warns(UserWarning, match=r"only for the shapes \(3,\)"):
        block.export(None)


def test_imports_names_the_input_that_it_needs(tmp_path):
    net = sequence(nn.Dense(2))
    net(noise(1, 3))
    graph, weights = net.export(tmp_path / "model")
    with pytest.raises(error.ValueError, match=r"no input 'image'; it needs 'data'"):
        SymbolBlock.imports(graph, "image", weights)
    Path(weights).write_bytes(Path(weights).read_bytes()[:-9])
    with pytest.raises(error.ValueError, match=r"model-0000\.params"):
        SymbolBlock.imports(graph, "data", weights)


def test_symbol_block_initializes_itself_and_casts_around_batch_norm():
    data = sym.var("data")
    block = SymbolBlock(sym.BatchNorm(sym.FullyConnected(data, num_hidden=2), name="n"), data)
    block.initialize()
    assert block(nd.ones((3, 5))).shape == (3, 2)
    assert_array_equal(block.params["n_moving_var"].data().asnumpy(), 1)
    block.cast("float16")
    dtypes = {name: each.dtype for name, each in block.collect_params().items()}
    assert (dtypes["fullyconnected0_weight"], dtypes["n_gamma"]) == ("float16", "float32")
    assert block(nd.ones((3, 5), dtype="float16")).dtype == numpy.float16
