"""Reading and writing -symbol.json."""

import gzip
import json
import os

import pytest
from numpy.testing import assert_allclose

import mlarr as mx
from mlarr import error, nd, sym


def network():
    hidden = sym.FullyConnected(sym.var("données", lr_mult=2), num_hidden=3, name="fc")
    return sym.BatchNorm(hidden, eps=1e-4, name="bn", attr={"group": 'a "quoted"\nline'})


def document(*nodes):
    variable = {"op": "null", "name": "x", "inputs": []}
    return {"nodes": [variable, *nodes], "heads": [[len(nodes), 0, 0]]}


def node(op, inputs=((0, 0, 0),), **attrs):
    return {"op": op, "name": "n", "attrs": attrs, "inputs": inputs}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_encodings_and_line_ends_read_alike(tmp_path, encoding, newline):
    text = network().tojson()
    (tmp_path / "net.json").write_text("\n " + text, encoding, newline=newline)
    loaded = sym.load(tmp_path / "net.json")
    assert loaded.tojson() == text
    assert loaded.attr("group") == 'a "quoted"\nline'


def test_layout_of_the_first_releases():
    def old(op, name, inputs=(), attr=None, **param):
        fields = {"op": op, "param": param, "name": name, "inputs": [[i, 0] for i in inputs]}
        return {**fields, "backward_source_id": -1, **({"attr": attr} if attr else {})}

    notes = {"ctx_group": "stage1", "weight_lr_mult": "0.5", "mood": "calm"}
    nodes = [
        *(old("null", name) for name in ("data", "fc_weight", "bn_gamma", "bn_beta")),
        old("FullyConnected", "fc", (0, 1), notes, no_bias="True", num_hidden="2"),
        old("BatchNorm", "bn", (4, 2, 3), eps="0.001", fix_gamma="True"),
        old("Reshape", "flat", (5,), shape="(0L,-1L)", target_shape="(0,0)", keep_highest="False"),
        old("argmax", "best", (6,), axis="-1"),
    ]
    net = sym.fromjson(json.dumps({"nodes": nodes, "arg_nodes": [0, 1, 2, 3], "heads": [[7, 0]]}))
    assert net.list_auxiliary_states() == ["bn_moving_mean", "bn_moving_var"]
    assert net.attr_dict()["fc_weight"]["__lr_mult__"] == "0.5"
    assert net.get_internals()["fc_output"].attr("ctx_group") == "stage1"
    # An axis of -1 meant all of them.
    assert net.infer_shape(data=(5, 4)) == ([(5, 4), (2, 4), (2,), (2,)], [(1,)], [(2,), (2,)])


def test_attributes_under_the_key_of_0_9():
    record = {"op": "_MulScalar", "name": "n", "attr": {"scalar": "3"}, "inputs": [[0, 0, 0]]}
    (result,) = sym.fromjson(json.dumps(document(record))).eval(x=nd.array([1, 2]))
    assert_allclose(result.asnumpy(), [3, 6])


def test_unknown_operators_are_named_together():
    loop = {**node("_foreach"), "subgraphs": [document(node("Inner"))]}
    text = json.dumps(document(node("Zeta"), node("relu"), node("Alpha"), loop))
    with pytest.raises(error.NotImplementedError, match=r"Alpha, Inner, Zeta$"):
        sym.fromjson(text)


TEXT = json.dumps(document(node("relu")))
BAD_FILES = {
    "empty": b"",
    "truncated": TEXT[:-30].encode(),
    "not valid JSON": TEXT.replace(",", ";").encode(),
    "damaged": TEXT.encode().replace(b"x", b"\xff"),
    "gzip": gzip.compress(TEXT.encode()),
    "web page": b"<!DOCTYPE html><title>404</title>",
    "holds arrays": b"\x12\x01" + bytes(22),
    "'nodes'": b'{"architectures": ["BertModel"]}',
    "no outputs": {"nodes": [], "heads": []},
    r"\[1, 0, 0\] is not an output of an earlier": document(node("relu", [[1, 0, 0]])),
    r"\[0, 1, 0\] is not an output": document(node("relu", [[0, 1, 0]])),
    r"\[-1, 0\] is not an output": document(node("relu", [[-1, 0]])),
    "takes the inputs": document(node("elemwise_add")),
    "num_args is 2": document(node("Concat", num_args="2")),
    "needs a value for num_hidden": document(node("FullyConnected")),
    "has no attribute 'colour'": document(node("relu", colour="red")),
    "scalar must be a number": document(node("_plus_scalar", scalar="len('ab')")),
    "cannot have 999999999999 outputs": document(node("split", num_outputs="999999999999")),
    "malformed": document({**node("null", [], __shape__="(2, many)")}),
    "do not fit": document(
        node(
            "_cond", num_outputs="1", **{f"{k}_input_locs": "[0]" for k in ("cond", "then", "else")}
        )
    ),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_file_is_named_with_the_cause(tmp_path, cause):
    content = BAD_FILES[cause]
    path = tmp_path / "bad-symbol.json"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    with pytest.raises(error.ValueError, match=rf"bad-symbol\.json.*{cause}"):
        sym.load(path)


def test_missing_file(tmp_path):
    with pytest.raises(error.FileNotFoundError, match="absent"):
        sym.load(tmp_path / "absent.json")


@pytest.mark.parametrize("function", ["npx.save", "np.genfromtxt", "npx.reset_np", "np.__class__"])
def test_a_file_names_only_functions_of_arrays(tmp_path, function):
    arguments = json.dumps([[str(tmp_path / "written"), {"input": 0}], {}])
    net = sym.fromjson(
        json.dumps(document(node("_mlarr_call", function=function, arguments=arguments)))
    )
    with pytest.raises(error.NotImplementedError, match="no function"):
        net.eval(x=nd.ones(1))
    assert not list(tmp_path.iterdir())


def test_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "net.json"
    path.write_text("old")

    def fail(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(error.OSError, match="No space"):
        network().save(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_mixed_precision_casts_are_dropped_unless_asked_for():
    net = sym.amp_cast(sym.var("x"), dtype="float16").relu()
    assert "amp_cast" not in net.tojson()
    assert "amp_cast" in net.tojson(remove_amp_cast=False)


def test_checkpoint_round_trip_and_a_file_that_is_none(tmp_path):
    net = network()
    mx.model.save_checkpoint(tmp_path / "m", 3, net, {"w": nd.ones(2)}, {"mean": nd.zeros(1)})
    loaded, arguments, states = mx.model.load_checkpoint(tmp_path / "m", 3)
    assert loaded.tojson() == net.tojson()
    assert (arguments["w"].asnumpy().tolist(), list(states)) == ([1, 1], ["mean"])
    nd.save(tmp_path / "m-0004.params", {"w": nd.ones(2)})
    with pytest.raises(error.ValueError, match=r"m-0004\.params.* not a checkpoint"):
        mx.model.load_params(tmp_path / "m", 4)
