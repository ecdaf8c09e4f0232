import numpy
import pytest
from export_helpers import exported, sample, weight
from numpy.testing import assert_allclose

from mlarr import error, nd, np, sym

DATA = {"data": {0: "batch"}}
X = sample(5, 3)


def classifier():
    hidden = sym.BatchNorm(sym.FullyConnected(sym.var("data"), num_hidden=4, name="fc"), name="bn")
    return sym.SoftmaxOutput(hidden, name="softmax")


def parameters(epoch):
    shapes = {"fc_weight": (4, 3), "fc_bias": (4,), "bn_gamma": (4,), "bn_beta": (4,)}
    args = {name: weight(*shape, seed=epoch) for name, shape in shapes.items()}
    return args, {"bn_moving_mean": weight(4, seed=7), "bn_moving_var": weight(4, seed=8)}


def probabilities(epoch):
    p = {name: x.asnumpy() for table in parameters(epoch) for name, x in table.items()}
    hidden = X @ p["fc_weight"].T + p["fc_bias"] - p["bn_moving_mean"]
    scores = numpy.exp(hidden / numpy.sqrt(p["bn_moving_var"] + 1e-3) + p["bn_beta"])
    return scores / scores.sum(axis=1, keepdims=True)


def save_checkpoint(prefix, epoch):
    args, aux = parameters(epoch)
    classifier().save(f"{prefix}-symbol.json")
    saved = {f"arg:{k}": v for k, v in args.items()} | {f"aux:{k}": v for k, v in aux.items()}
    nd.save(f"{prefix}-{epoch:04}.params", saved)


def test_a_symbol_takes_its_variables(path):
    model = exported(sym.Group([sym.var("b") * 2 - sym.var("a")]), [X, X], path)
    assert_allclose(model(a=X, b=X * 3), X * 5, rtol=1e-6)


def test_a_checkpoint_needs_no_label(path):
    model = exported((classifier(), *parameters(1)), [np.ones((1, 3))], path, DATA)
    assert repr(model).endswith("(data: float32[batch, 3]) -> (softmax_output: float32[batch, 4])>")
    assert_allclose(model(X), probabilities(1), rtol=1e-5)


@pytest.mark.parametrize(
    "suffix, epoch", [("", 10000), ("-symbol.json", 10000), ("-0009.params", 9)]
)
def test_a_prefix_means_the_last_epoch(path, tmp_path, suffix, epoch):
    for each in (9, 10000):
        save_checkpoint(tmp_path / "net[1]", each)
    save_checkpoint(tmp_path / "net[1]-wide", 20000)
    model = exported(tmp_path / f"net[1]{suffix}", {"data": X}, path, DATA)
    assert_allclose(model(X), probabilities(epoch), rtol=1e-5)


def test_refusals(path, tmp_path):
    args, aux = parameters(0)
    classifier().save(tmp_path / "bare-symbol.json")
    for model, given, kind, message in [
        ((classifier(), args, aux), {"x": X}, ValueError, "args has 'x', but .* are .'data'"),
        ((classifier(), args), {"data": X}, ValueError, "needs .'data', 'bn_moving_mean'"),
        (sym.var("data") * sym.var("label"), {"data": X}, ValueError, "needs .'data', 'label'"),
        (tmp_path / "absent", [X], FileNotFoundError, "absent-symbol.json"),
        (tmp_path / "bare", [X], FileNotFoundError, "no file like .*bare-0000.params"),
        (3, [X], TypeError, "must be a function, a block, a symbol.* got int"),
    ]:
        with pytest.raises(kind, match=message) as caught:
            exported(model, given, path)
        assert isinstance(caught.value, error.MXNetError)
