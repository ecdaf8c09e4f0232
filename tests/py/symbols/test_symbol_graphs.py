"""Building symbols, and what can be told of them without arrays."""

import copy
import pickle
import threading

import numpy
import pytest

import mlarr as mx
from mlarr import error, sym


def perceptron():
    hidden = sym.FullyConnected(sym.var("data"), num_hidden=5, name="fc")
    return sym.FullyConnected(sym.BatchNorm(hidden).relu(), num_hidden=2, no_bias=True)


def test_missing_inputs_become_named_variables():
    net = perceptron()
    assert net.list_arguments() == [
        *("data", "fc_weight", "fc_bias"),
        *("batchnorm0_gamma", "batchnorm0_beta", "fullyconnected0_weight"),
    ]
    assert net.list_auxiliary_states() == ["batchnorm0_moving_mean", "batchnorm0_moving_var"]
    assert net.get_children().list_outputs() == ["relu0_output", "fullyconnected0_weight"]
    assert net.get_internals()["fc_output"].list_inputs() == ["data", "fc_weight", "fc_bias"]


def test_scopes_nest_and_stay_in_their_thread():
    elsewhere = []
    with mx.name.Prefix("a_"), mx.AttrScope(stage="1", lr_mult="2"), mx.AttrScope(stage="2"):
        inner = sym.relu(sym.var("x"))
        thread = threading.Thread(target=lambda: elsewhere.append(sym.relu(sym.var("x"), name="r")))
        thread.start()
        thread.join()
    assert (inner.name, inner.attr("stage"), inner.attr("__lr_mult__")) == ("a_relu0", "2", "2")
    assert (elsewhere[0].name, elsewhere[0].list_attr()) == ("r", {})
    assert sym.var("y").attr("stage") is None


def test_groups_and_their_outputs():
    parts = sym.split(sym.var("x"), num_outputs=3, name="s")
    group = sym.Group([parts[1:], sym.var("y")])
    assert (group.name, parts[-1].name) == (None, "s")
    assert [each.list_outputs() for each in group] == [["s_output1"], ["s_output2"], ["y"]]
    with pytest.raises(error.IndexError):
        group[3]
    with pytest.raises(error.ValueError, match="one output"):
        sym.relu(group)


def test_composition_and_copies_leave_the_original_alone():
    net = perceptron()
    before = net.tojson()
    assert net(data=sym.var("image").flatten(), name="top").list_arguments()[0] == "image"
    duplicate = copy.copy(net)
    duplicate._set_attr(name="other", colour="red")
    assert net.tojson() == before == pickle.loads(pickle.dumps(net)).tojson() != duplicate.tojson()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: x + mx.nd.ones(2), "symbols or numbers"),
        (lambda x: sym.relu(mx.nd.ones(2)), "must be a Symbol"),
        (lambda x: sym.FullyConnected(x), "num_hidden"),
        (lambda x: sym.FullyConnected(x, x, x, num_hidden=1, no_bias=True), "takes only"),
        (lambda x: sym._internal._npi_full_like(x).infer_shape(x=(1,)), "fill_value"),
        (lambda x: x(y=x), "has the inputs"),
        (lambda x: bool(x > 0), "no values"),
        (lambda x: mx.np.sum(x), "no values"),
        (lambda x: x.infer_shape(y=(1,)), "not among the inputs"),
    ],
)
def test_mistakes_are_refused(build, message):
    with pytest.raises(mx.MXNetError, match=message):
        build(sym.var("x"))


def test_shapes_of_parameters_follow_from_the_data():
    expected = [(7, 2, 3), (5, 6), (5,), (5,), (5,), (2, 5)], [(7, 2)], [(5,), (5,)]
    assert perceptron().infer_shape(data=(7, 2, 3)) == expected
    with pytest.warns(UserWarning, match="data, fc_weight"):
        assert perceptron().infer_shape() == (None, None, None)
    with pytest.raises(error.ValueError, match=r"FullyConnected.*'fc'"):
        perceptron().infer_shape(data=(7, 6), fc_weight=(5, 4))


def test_inference_allocates_and_compiles_nothing():
    words = sym.Embedding(sym.var("ids"), input_dim=2**33, output_dim=512)
    before = mx.profiler.counters()
    arguments, outputs, _ = words.reshape(-1).infer_shape(ids=(70_000, 300))
    assert (arguments[1], outputs) == ((2**33, 512), [(70_000 * 300 * 512,)])
    assert mx.profiler.counters() == before


def test_unknown_sizes_follow_from_later_nodes(classic_mode):
    image = sym.var("image", shape=(0, 3, 0, 0))
    features = sym.Convolution(image, kernel=(3, 3), num_filter=4)
    net = features + sym.var("other", shape=(2, 0, 6, 8))
    assert net.infer_shape()[0] == [(2, 3, 8, 10), (4, 3, 3, 3), (4,), (2, 4, 6, 8)]


def test_sizes_that_several_values_would_explain_stay_unknown():
    pooled = sym.Pooling(sym.var("x", shape=(1, 1, -1)), kernel=(2,), stride=(2,))
    net = sym.Group([pooled + sym.var("y", shape=(1, 1, 4)), sym.sin(sym.var("z"))])
    assert net.infer_shape_partial()[0] == [(1, 1, -1), (1, 1, 4), None]


def test_dtypes_follow_without_shapes():
    half, single = numpy.float16, numpy.float32
    arguments, outputs, states = perceptron().infer_type(data="float16")
    assert (arguments, outputs) == ([half, half, half, single, single, half], [half])
    assert states == [single, single]
    flags = sym.var("x").as_np_ndarray() > 0
    assert flags.infer_type(x="int32")[1] == [numpy.bool_]
    assert sym.var("x").astype("int8").infer_type_partial() == ([None], [numpy.int8], [])


def test_storage_types_follow_without_shapes():
    x, w = sym.var("x", stype="csr"), sym.var("w")
    net = sym.Group([x * 2, sym.dot(x, w), sym.dot(x, w, transpose_a=True), w.abs()])
    assert net.infer_storage_type()[1] == ["csr", "default", "row_sparse", "default"]
    assert net.infer_storage_type(w="row_sparse")[1][3] == "row_sparse"


def test_a_graph_of_ten_thousand_nodes_needs_no_recursion():
    net = sym.var("x")
    for _ in range(10_000):
        net = net + 1
    net = pickle.loads(pickle.dumps(copy.deepcopy(net)))
    assert len(net.get_internals()) == 10_001
    assert net.infer_shape(x=(3,))[1] == [(3,)]


def test_summary_counts_the_parameters(capsys):
    mx.viz.print_summary(perceptron(), {"data": (1, 4)})
    lines = capsys.readouterr().out.splitlines()
    assert lines[2].split() == ["fc", "(FullyConnected)", "5", "25", "data"]
    assert lines[-1] == "Total params: 55"
