import numpy
import pytest
from layer_checks import assert_close, normal, randomize, sigmoid

import mlarr
from mlarr import autograd, gluon, nd, np
from mlarr.gluon import rnn


def elman(driven, recurrent, states):
    return [numpy.tanh(driven + recurrent)]


def lstm(driven, recurrent, states):
    i, f, g, o = numpy.split(driven + recurrent, 4, 1)
    c = sigmoid(f) * states[1] + sigmoid(i) * numpy.tanh(g)
    return [sigmoid(o) * numpy.tanh(c), c]


def gru(driven, recurrent, states):
    (r, z, n), (hr, hz, hn) = numpy.split(driven, 3, 1), numpy.split(recurrent, 3, 1)
    z = sigmoid(z + hz)
    return [(1 - z) * numpy.tanh(n + sigmoid(r + hr) * hn) + z * states[0]]


def unrolled(rule, x, p, prefix=""):
    """Outputs and last states for (batch, time, features), from zeros."""
    weight, size = p[prefix + "i2h_weight"], p[prefix + "h2h_weight"].shape[1]
    states, outputs = [numpy.zeros((len(x), size))] * 2, []
    for row in x.swapaxes(0, 1):
        recurrent = states[0] @ p[prefix + "h2h_weight"].T + p[prefix + "h2h_bias"]
        states = rule(row @ weight.T + p[prefix + "i2h_bias"], recurrent, states)
        outputs.append(states[0])
    return numpy.stack(outputs, 1), states


def ready(cell, x):
    cell.initialize()
    cell.unroll(x.shape[1], np.array(x))
    return randomize(cell)


class Unrolling(gluon.HybridBlock):
    def __init__(self, cell):
        super().__init__()
        self.cell = cell

    def forward(self, x, lengths=None):
        return self.cell.unroll(x.shape[1], x, merge_outputs=True, valid_length=lengths)


@pytest.mark.parametrize(
    ("kind", "rule"), [(rnn.RNNCell, elman), (rnn.LSTMCell, lstm), (rnn.GRUCell, gru)]
)
def test_cells_follow_their_equations_in_every_form_of_sequence(kind, rule):
    cell, x = kind(3), normal(2, 4, 5)
    outputs, states = unrolled(rule, x, ready(cell, x))
    merged, last = cell.unroll(4, np.array(x), merge_outputs=True)
    assert_close(merged, outputs)
    for actual, expected in zip(last, states, strict=True):
        assert_close(actual, expected)
    listed, _ = cell.unroll(4, nd.array(x.swapaxes(0, 1)), layout="TNC")
    assert_close(nd.stack(*listed, axis=1), outputs)
    from_steps, _ = cell.unroll(4, [np.array(x[:, t]) for t in range(4)], merge_outputs=True)
    assert_close(from_steps, outputs)
    assert_close(cell(np.array(x[:, 0]), cell.begin_state(2))[0], outputs[:, 0])


def test_padding_changes_neither_outputs_nor_states_nor_gradients():
    cell, x = rnn.BidirectionalCell(rnn.GRUCell(3), rnn.GRUCell(3)), normal(2, 4, 5)
    values = ready(cell, x)
    forward, (left,) = unrolled(gru, x[1:, :2], values, "l_cell.")
    backward, (right,) = unrolled(gru, x[1:, 1::-1], values, "r_cell.")
    x[1, 2:] = numpy.nan
    with autograd.record():
        outputs, states = cell.unroll(4, np.array(x), valid_length=np.array([4, 2]))
    outputs.backward()
    assert_close(outputs[1:, :2], numpy.concatenate([forward, backward[:, ::-1]], 2))
    assert not outputs[1, 2:].any()
    assert_close(states[0][1:], left)
    assert_close(states[1][1:], right)
    assert numpy.isfinite(cell.l_cell.i2h_weight.grad().asnumpy()).all()


def test_hybridized_unroll_is_one_loop_for_all_lengths():
    stack = rnn.HybridSequentialRNNCell()
    stack.add(rnn.RNNCell(5))
    stack.add(rnn.DropoutCell(0.5))
    stack.add(rnn.ResidualCell(rnn.RNNCell(5)))
    values, net = ready(stack, normal(2, 4, 5)), Unrolling(stack)
    net.hybridize()
    kernels = []
    for batch, length in ((2, 9), (3, 4), (4, 11)):
        x = normal(batch, length, 5)
        first, _ = unrolled(elman, x, values, "0.")
        lengths = np.array([length] * batch)
        outputs, states = net(np.array(x), lengths)
        assert_close(outputs, first + unrolled(elman, first, values, "2.base_cell.")[0])
        assert len(states) == 2
        counters = mlarr.profiler.counters()
        kernels.append(counters["compiles"] + counters["cache_hits"])
    assert kernels[1] == kernels[2]


def test_the_loop_has_the_gradient_of_the_eager_steps():
    net, x = Unrolling(rnn.RNNCell(3)), normal(2, 9, 5)
    ready(net.cell, x)
    gradients = []
    for is_compiled in (False, True):
        net.hybridize(is_compiled)
        with autograd.record():
            outputs, _ = net(np.array(x))
        outputs.backward()
        gradients.append(net.cell.h2h_weight.grad().asnumpy())
    numpy.testing.assert_allclose(*gradients, rtol=1e-4, atol=1e-5)


def test_mxnet_2s_infer_shape_follows_the_sizes_through_a_stack():
    stack = rnn.SequentialRNNCell()
    stack.add(rnn.BidirectionalCell(rnn.LSTMPCell(6, 2), rnn.GRUCell(3)))
    stack.add(rnn.RNNCell(7))
    stack.infer_shape(0, np.zeros((2, 4, 9)), False)
    assert stack[0].l_cell.i2h_weight.shape == (24, 9)
    assert stack[1].i2h_weight.shape == (7, 5)


def test_a_users_mxnet_1_cell_gets_nd_arrays():
    class Summing(rnn.HybridRecurrentCell):
        def state_info(self, batch_size=0):
            return [{"shape": (batch_size, 5), "__layout__": "NC"}]

        def hybrid_forward(self, F, inputs, states):
            assert type(inputs) is type(states[0]) is nd.NDArray
            total = F.elemwise_add(inputs, states[0])
            return total, [total]

    x = normal(2, 4, 5)
    outputs, _ = rnn.ResidualCell(Summing()).unroll(4, nd.array(x), merge_outputs=True)
    assert_close(outputs, x + x.cumsum(1))


def test_a_convolutional_cell_of_one_tap_is_a_dense_one_at_each_place():
    cell, x = rnn.Conv1DLSTMCell((2, -1), 3, 1, 1, conv_layout="NWC"), normal(2, 4, 2, 5)
    values = {path: each.reshape(12, -1).squeeze() for path, each in ready(cell, x).items()}
    expected = [unrolled(lstm, x[:, :, place], values)[0] for place in range(2)]
    assert_close(cell.unroll(4, np.array(x), merge_outputs=True)[0], numpy.stack(expected, 2))


class Echo(rnn.HybridRecurrentCell):
    def state_info(self, batch_size=0):
        return [{"shape": (batch_size, 64)}]

    def forward(self, inputs, states):
        return inputs, [inputs]


@pytest.mark.parametrize("drop_states", [0, 0.5])
def test_variational_masks_last_for_one_sequence(drop_states):
    cell = rnn.VariationalDropoutCell(Echo(), 0.5, drop_states)
    cell.hybridize()
    with autograd.train_mode():
        first, second = (cell.unroll(3, np.ones((1, 3, 64)), merge_outputs=True)[0] for _ in "12")
    first = first.asnumpy()
    assert set(first.ravel()) == {0, 2} and (first == first[:, :1]).all()
    assert (first != second.asnumpy()).any()


def test_zoneout_keeps_some_of_the_last_output_in_training_only():
    cell = rnn.ZoneoutCell(Echo(), 0.5, 0.5)
    cell.hybridize()
    steps = [np.ones((1, 64)), np.ones((1, 64)) * 2]
    with autograd.train_mode():
        (first, second), (state,) = cell.unroll(2, steps)
    assert set(first.tolist()[0]) == {0, 1} and set(state.tolist()[0]) == {0, 1, 2}
    assert ((second == 2) | (second == first)).all() and (second == 1).any()
    assert_close(cell.unroll(2, steps)[0][1], steps[1])


@pytest.mark.parametrize("classic", [False, True])
def test_a_fused_layer_is_its_cells(classic):
    with mlarr.np_array(not classic):
        layer = rnn.GRU(3, layout="NTC", bidirectional=True)
    x = normal(2, 4, 5)
    layer.initialize()
    layer(np.array(x))
    values = randomize(layer)
    if not classic:
        parts = gluon.utils.split_rnn_params(np.array(values["rnn_param"]), "gru", 1, 5, 3, True)
        values = {name: part.asnumpy() for name, part in parts.items()}
    forward, left = unrolled(gru, x, values, "l0_")
    backward, right = unrolled(gru, x[:, ::-1], values, "r0_")
    outputs, (states,) = layer(nd.array(x), layer.begin_state(2, nd.zeros))
    assert_close(outputs, numpy.concatenate([forward, backward[:, ::-1]], 2))
    assert_close(states, numpy.stack(left + right))


def test_parameters_saved_by_mxnet_1s_names_load_into_the_packed_vector(tmp_path):
    with mlarr.np_array(False):
        classic = rnn.RNN(2, input_size=3, prefix="encoder_")
    classic.initialize()
    classic.collect_params().save(tmp_path / "by_name.params")
    packed = rnn.RNN(2, prefix="encoder_")
    packed.load_parameters(tmp_path / "by_name.params")
    assert_close(packed.rnn_param.data()[:6].reshape(2, 3), classic.l0_i2h_weight.data())
    with pytest.raises(ValueError, match=r"l0_i2h_weight must have shape \(3, 3\), got \(2, 3\)"):
        rnn.RNN(3, prefix="encoder_").load_parameters(tmp_path / "by_name.params")


def initialized(block):
    block.initialize()
    return block


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (
            lambda: rnn.RNNCell(2).unroll(3, np.ones((1, 2, 2))),
            "length is 3, but the inputs have 2",
        ),
        (lambda: rnn.RNNCell(2).unroll(2, np.ones((1, 2, 2)), layout="NCT"), "layout must start"),
        (lambda: initialized(rnn.LSTMCell(2))(np.ones((1, 2)), [np.ones((1, 2))]), "needs 2 state"),
        (lambda: initialized(rnn.LSTM(2))(np.ones((1, 2))), "needs data in layout TNC"),
        (lambda: initialized(rnn.GRU(2))(np.ones((1, 2, 2)), np.ones((2, 2))), r"\(1, 2, 2\)"),
        (lambda: rnn.BidirectionalCell(Echo(), Echo())(np.ones((1, 2)), []), "call unroll"),
        (lambda: rnn.Conv1DGRUCell((2, 5), 3, 1, 2), "h2h_kernel must be odd, got 2"),
    ],
)
def test_bad_arguments_are_named(action, message):
    with pytest.raises(mlarr.MXNetError, match=message):
        action()
