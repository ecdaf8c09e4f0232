"""The strings of symbol files, and how a call's arguments reach an operator."""

import math

import pytest

import mlarr
from mlarr import _classic, error, nd
from mlarr._classic.attributes import read_literal, to_text

CONVOLUTION = _classic.find("Convolution")


def parsed(op, **attributes):
    return _classic.find(op).parse(attributes)


@pytest.mark.parametrize(
    "text", ["(3, 2)", "[3,2]", "(3L, 2L)", " ( 3 ,2, ) ", "(np.int64(3), np.int32(2))", "[3.0, 2]"]
)
def test_spellings_of_a_shape(text):
    (shape,) = parsed("_zeros", shape=text).values()
    assert shape == (3, 2) and all(type(size) is int for size in shape)


def test_spellings_of_other_kinds():
    assert parsed("sum", axis="1", keepdims="true", exclude="0") == {
        "axis": (1,),
        "keepdims": True,
        "exclude": False,
    }
    assert parsed("sort", axis="None", is_ascend="None") == {"axis": None}
    assert parsed("slice", begin="(None, 1)", end="[2,None]")["begin"] == (None, 1)
    assert parsed("clip", a_min="-inf", a_max="1e-05") == {"a_min": -math.inf, "a_max": 1e-5}
    assert parsed("_plus_scalar", scalar=str(2**62 + 1), is_int="True") == {"scalar": 2**62 + 1}
    assert parsed("_zeros", dtype="4", ctx="cpu(1)") == {"dtype": "int32", "ctx": mlarr.cpu(1)}
    assert parsed("_zeros", dtype="-1", ctx="gpu(3)") == {"ctx": None}


@pytest.mark.parametrize("value", [(3,), (), (None, -1), ((1, 2), (0.5,)), True, None, 1e-30, "a"])
def test_text_reads_back(value):
    assert read_literal(to_text(value)) == value


@pytest.mark.parametrize(
    "text",
    ["(3, 3", "(3 3)", "3,", "(,)", "1 + 2", "(1.5,)", "len('ab')", "", "(" * 10**5, "9" * 10**5],
)
def test_malformed_text_is_refused_and_never_evaluated(text):
    with pytest.raises(error.ValueError, match="Convolution: kernel must be a tuple") as caught:
        CONVOLUTION.parse({"kernel": text, "num_filter": "1"})
    assert len(str(caught.value)) < 300


def test_inputs_and_outputs_follow_the_attributes():
    window = {"kernel": "(3, 3)", "num_filter": "8", "num_group": "2"}
    assert CONVOLUTION.input_names(window) == ["data", "weight", "bias"]
    assert CONVOLUTION.input_names({**window, "no_bias": "True"}) == ["data", "weight"]
    shapes = CONVOLUTION.parameter_shapes({**window, "layout": "NHWC"}, (1, 9, 9, 6))
    assert shapes == {"weight": (8, 3, 3, 3), "bias": (8,)}

    rnn, gru = _classic.find("RNN"), {"mode": "gru", "state_size": 2, "num_layers": 1}
    names = rnn.input_names({**gru, "use_sequence_length": True})
    assert names == ["data", "parameters", "state", "sequence_length"]
    outputs = rnn.output_names({**gru, "mode": "lstm", "state_outputs": "1"})
    assert outputs == ["output", "state", "state_cell"]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: nd.sum(x, axes=1), TypeError, "sum: has no attribute 'axes'; it has axis"),
        (lambda x: nd.Activation(x), TypeError, "Activation: needs a value for act_type"),
        (lambda x: nd.sum(x, 0, axis=1), TypeError, "sum: got axis twice"),
        (lambda x: nd.relu(x, 1), TypeError, "relu: takes at most 1"),
        (lambda x: nd.dot(x), TypeError, "dot: needs the input rhs"),
        (lambda x: nd.add_n([x, x]), TypeError, "add_n: inputs must be nd arrays, got list"),
        (lambda x: nd.concat(), TypeError, "Concat: needs at least one input"),
        (lambda x: nd.concat(x, x, num_args=3), ValueError, "num_args is 3, got 2"),
        (lambda x: nd.broadcast_add(x, x.T), ValueError, r"broadcast_add: .*\(2, 3\).*\(3, 2\)"),
        (lambda x: nd.elemwise_add(x, x[:1]), ValueError, "elemwise_add: shapes must match"),
        (lambda x: x.reshape(-3, 0), ValueError, r"shape \(2, 3\) into \(-3, 0\)"),
        (lambda x: x.broadcast_to((None, 3)), TypeError, "broadcast_to: a size must be"),
        (lambda x: x.reshape(-5), ValueError, r"into \(-5,\)"),
        (lambda x: nd.split(x, 3, out=[x]), ValueError, "has 3 outputs, but out has 1"),
        (lambda x: nd.zeros(2, ctx=mlarr.gpu(99)), RuntimeError, r"gpu\(99\)"),
        (lambda x: _classic.find("Proposal"), NotImplementedError, "no operator 'Proposal'"),
    ],
)
def test_bad_calls(call, kind, message):
    with pytest.raises(kind, match=message) as caught:
        call(nd.ones((2, 3)))
    assert isinstance(caught.value, mlarr.MXNetError)


def test_namespaces_list_their_operators():
    assert {"FullyConnected", "zeros", "linalg_gemm"} <= set(nd.__all__) <= set(dir(nd))
    assert "gemm2" in dir(nd.linalg) and "_plus_scalar" in dir(nd._internal)
    assert not hasattr(nd, "_plus_scalar") and not hasattr(nd.contrib, "relu")
    assert all(hasattr(nd, name) and hasattr(nd.NDArray, name) for name in _classic.METHODS)
