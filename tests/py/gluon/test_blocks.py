import copy

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mlarr
from mlarr import autograd, cpu, gluon, init, nd, np, npx
from mlarr.gluon import nn


class Affine(gluon.HybridBlock):
    """A layer as MXNet 1.x programs write them."""

    def __init__(self, units, **options):
        super().__init__(**options)
        self.units = units
        self.weight = self.params.get("weight", shape=(units, 0), allow_deferred_init=True)
        self.shift = self.params.get_constant("shift", [10] * units)

    def hybrid_forward(self, F, x, weight, shift):
        return F.FullyConnected(x, weight, shift, num_hidden=self.units)


class Old(gluon.HybridBlock):
    def __init__(self, **options):
        super().__init__(**options)
        with self.name_scope():
            self.body = nn.HybridSequential(prefix="")
            self.body.add(nn.Dense(2, use_bias=False), nn.Dense(2, use_bias=False))
            self.head = Affine(1, prefix="head_")

    def hybrid_forward(self, F, x):
        return self.head(self.body(x).reshape((0, -1)))


def sequence(*layers, **options):
    net = nn.HybridSequential()
    net.add(*layers)
    net.initialize(**options)
    return net


@pytest.mark.parametrize("hybrid", [False, True])
def test_old_style_net_infers_shapes_and_answers_in_nd(hybrid):
    net = Old()
    net.initialize(init.One())
    net.hybridize(hybrid)
    with autograd.record():
        result = net(nd.ones((1, 3)))
    result.backward()
    assert (type(result), result.asscalar()) == (nd.NDArray, 22)
    assert type(net.head.weight.grad()) is nd.NDArray
    assert net.head.weight.grad().asnumpy().tolist() == [[6, 6]]


def test_parameter_has_the_kind_of_the_mode_and_then_of_the_last_call():
    layer = sequence(nn.Dense(1, in_units=1))[0]
    with npx.np_array(False):
        assert type(layer.bias.data()) is nd.NDArray
    assert type(layer.bias.data()) is np.ndarray
    for x in (nd.ones((1, 1)), np.ones((1, 1))):
        assert type(layer(x)) is type(layer.bias.data()) is type(x)


@pytest.mark.parametrize("hybrid", [False, True])
def test_outputs_may_be_of_either_kind_but_not_of_both(hybrid):
    class Pair(gluon.HybridBlock):
        def hybrid_forward(self, F, x, kinds):
            return [F.np.add(x, x) if kind == "np" else x.as_nd_ndarray() * 2 for kind in kinds]

    block = Pair()
    block.hybridize(hybrid)
    for kind, expected in (("np", np.ndarray), ("nd", nd.NDArray)):
        assert [*map(type, block(np.ones(2), (kind, kind)))] == [expected] * 2
    with pytest.raises(TypeError, match="both np and nd"):
        block(np.ones(2), ("np", "nd"))


def test_subclass_passes_its_own_weights_to_a_built_in_layer():
    class Doubled(nn.Dense):
        def hybrid_forward(self, F, x, weight, bias):
            return super().hybrid_forward(F, x, weight * 2, bias=bias + 1)

    assert sequence(Doubled(1), init=init.One())(nd.ones((1, 3))).asscalar() == 7


def test_keys_are_names_in_the_old_style_and_else_paths_and_either_finds():
    old, new = Old(prefix="net_"), sequence(nn.Dense(1))
    names = ["net_dense0_weight", "net_dense1_weight", "net_head_weight", "net_head_shift"]
    assert [*old.collect_params()] == names
    assert [*old.collect_params(".*dense1|head.s")] == names[1::2]
    assert old.collect_params()["head.weight"] is old.head.weight
    assert [*new.collect_params()] == ["0.weight", "0.bias"]
    assert new.collect_params()[new[0].name + "_bias"] is new[0].bias
    assert new.collect_params().get("1.bias") is None
    with pytest.raises(mlarr.error.KeyError, match=r"'1\.bias'; '0\.weight', '0\.bias'"):
        new.collect_params()["1.bias"]


def test_merging_two_nets_loses_no_parameter():
    first, second = (sequence(nn.Dense(1)).collect_params() for _ in range(2))
    both = {*first.values(), *second.values()}
    first.update(second)
    assert {*first.values()} == both and len(both) == 4


def test_sharing_in_both_styles():
    net = Old()
    assert Old(params=net.collect_params()).head.weight is net.head.weight
    twin = Old().share_parameters(net.collect_params())
    assert {*twin.collect_params().values()} == {*net.collect_params().values()}
    first = nn.Dense(2, in_units=3)
    assert nn.Dense(2, params=first.params).bias is first.bias
    with pytest.raises(AssertionError, match=r"has shape \(2, 3\), but got \(4, -1\)"):
        nn.Dense(4, params=first.params)
    with pytest.warns(UserWarning, match="no place for 'bias'"):
        nn.Dense(2, use_bias=False).share_parameters(first.params)


@pytest.mark.parametrize("file", ["a.params", "a.safetensors", "a.npz", "by_name", "stripped"])
def test_parameters_load_from_each_format_and_naming(file, tmp_path):
    net, x = Old(prefix="net_"), nd.ones((1, 3))
    net.initialize()
    expected = net(x)
    if "." in file:
        net.save_parameters(tmp_path / file)
    else:
        net.collect_params().save(tmp_path / file, "net_" if file == "stripped" else "")
    twin = Old(prefix="net_")
    twin.load_parameters(tmp_path / file, ctx=cpu(1))
    assert_array_equal(twin(x), expected)
    assert twin(x).context == cpu(1)


@pytest.mark.parametrize(
    "change, cause, remedy",
    [
        ({"0.bias": None}, "lacks '0.bias'", {"allow_missing": True}),
        ({"1.bias": np.ones(2)}, "no parameter is named '1.bias'", {"ignore_extra": True}),
        ({"0.bias": np.ones(2, "int8")}, "is float32, but got int8", {"cast_dtype": True}),
        ({"0.bias": np.ones(0)}, "empty shape", None),
        ({"0.bias": np.ones(3)}, r"'0.bias' does not fit: .*\(2,\), but got \(3,\)", None),
    ],
)
def test_an_unfit_file_is_named_and_changes_nothing(change, cause, remedy, tmp_path):
    net, path = sequence(nn.Dense(2, in_units=1), init="zeros"), tmp_path / "net.params"
    saved = {"0.weight": np.ones((2, 1)), "0.bias": np.ones(2), **change}
    nd.save(path, {name: each for name, each in saved.items() if each is not None})
    with pytest.raises(mlarr.error.ValueError, match=f"net.params': .*{cause}"):
        net.load_parameters(path)
    assert not net[0].weight.data().any()
    if remedy:
        net.load_parameters(path, **remedy)
        assert net[0].weight.data().all()


@pytest.mark.parametrize("hybrid", [False, True])
def test_each_device_uses_its_replica(hybrid, tmp_path):
    net = sequence(nn.Dense(1), init="ones", device=[cpu(1), cpu(2)])
    net.hybridize(hybrid)
    net(np.ones((1, 1), device=cpu(1)))
    net[0].bias.data(cpu(2))[0] = 4
    for device, expected in ((cpu(1), 1), (cpu(2), 5)):
        result = net(np.ones((1, 1), device=device))
        assert (result.item(), result.device) == (expected, device)
    with pytest.raises(RuntimeError, match=r"is on \[cpu\(1\), cpu\(2\)\], but not on cpu\(0\)"):
        net(np.ones((1, 1)))
    net.reset_device(cpu(0))
    assert net(np.ones((1, 1))).item() == 3


def test_hybridized_statistics_and_dropout_follow_the_mode():
    net = sequence(nn.BatchNorm(momentum=0.5, epsilon=0), nn.Dropout(0.5))
    net.hybridize()
    x = np.array([[2], [6]] * 500)
    with autograd.record():
        first, second = net(x), net(x)
    assert set(first.asnumpy().flat) == {-2, 0, 2}
    assert 400 < (first != second).sum() < 600
    assert (net[0].running_mean.data().item(), net[0].running_var.data().item()) == (3, 3.25)
    assert_allclose(net(x), (x - 3) / 3.25**0.5, rtol=1e-6)
    assert net[0].running_mean.data().item() == 3


def test_hooks_inside_a_hybridized_block_see_every_call():
    net, seen = sequence(nn.Dense(1), nn.Activation("relu"), init="ones"), []
    net.hybridize()
    net(np.ones((1, 1)))
    net.register_forward_pre_hook(lambda block, args: seen.append("call"))
    with net[0].register_forward_hook(lambda block, args, y: seen.append(y.item())):
        net(np.full((1, 1), -2)), net(np.full((1, 1), 3))
    x, before = np.ones((1, 1)), mlarr.profiler.counters()["launches"]
    net(x)
    assert mlarr.profiler.counters()["launches"] == before + 1
    assert seen == ["call", -2, "call", 3, "call"]


def test_op_hook_and_summary_report_each_layer(capsys):
    first, seen = nn.Dense(2, prefix="a_", use_bias=False), []
    net = sequence(first, nn.Dense(2, prefix="b_", use_bias=False, params=first.params))
    net.hybridize()
    net.register_op_hook(lambda name, op, array: seen.append((name, array.shape)), True)
    net.summary(np.ones((5, 2)))
    assert seen[3:] == [("b_data", (5, 2)), ("b_weight", (2, 2)), ("b_output", (5, 2))]
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"Dense-2 (5, 2) 4", "Total params: 8", "Unique params: 4"} <= set(lines)


def test_container_may_call_its_children_to_get_them():
    class Chain(gluon.Block):
        def forward(self, x):
            for reference in self._children.values():
                x = reference()(x)
            return x

    chain = Chain()
    chain.register_child(nn.Activation("relu"))
    assert chain(np.array([-1, 2])).tolist() == [0, 2]
    with pytest.raises(TypeError, match="missing"):
        chain()


def test_mistakes_with_members_are_reported():
    block = gluon.Block()
    block.layers, block.child = [nn.Dense(1)], nn.Dense(1)
    with pytest.warns(UserWarning, match="Block.layers will not be trained"):
        block.collect_params()
    with pytest.raises(TypeError, match="child is a block and cannot become a int"):
        block.child = 3
    with pytest.raises(ValueError, match="cannot contain itself"):
        block.child.parent = block


@pytest.mark.parametrize("hybridized", [False, True])
@pytest.mark.parametrize("make", [Old, lambda: gluon.rnn.GRU(2, layout="NTC")])
def test_a_dropped_block_frees_its_parameters_at_once(make, hybridized, live_bytes, tmp_path):
    def use():
        net = make()
        net.initialize()
        net.hybridize(hybridized)
        trainer = gluon.Trainer(net.collect_params(), "adam")
        for batch in (2, 3):
            with autograd.record():
                result = net(nd.ones((batch, 1, 1)))
            result.backward()
            trainer.step(batch)
        net.export(tmp_path / "net")

    # The first use makes what lasts, such as the random state.
    use()
    before = live_bytes()
    use()
    assert live_bytes() == before


def test_shallow_copy_of_a_hybridized_block_outlives_it():
    net = nn.Dense(1, in_units=2, weight_initializer="ones")
    net.initialize()
    net.hybridize()
    net = copy.copy(net)
    assert net(np.ones((1, 2))).item() == 2


def test_copy_keeps_devices_and_gradient_requests():
    weight = gluon.Parameter(shape=1, grad_req="add", init="ones")
    weight.initialize(device=[cpu(1), cpu(2)])
    twin = copy.deepcopy(weight)
    for _ in range(2):
        with autograd.record():
            result = twin.data(cpu(2)) * 3
        result.backward()
    assert [each.item() for each in twin.list_grad() + weight.list_grad()] == [0, 6, 0, 0]


def filled(initializer, shape, name="weight"):
    array = np.zeros(shape)
    initializer(init.InitDesc(name), array)
    return array.asnumpy()


@pytest.mark.parametrize("shape", [(5, 3), (3, 2, 2)])
def test_orthogonal_initializer(shape):
    matrix = filled(init.Orthogonal(2), shape).reshape(shape[0], -1)
    gram = matrix.T @ matrix if shape == (5, 3) else matrix @ matrix.T
    assert_allclose(gram, 4 * numpy.eye(3), atol=1e-5)


def test_initializers_with_fixed_values_and_by_name():
    tent = [0.25, 0.75, 0.75, 0.25]
    assert_array_equal(filled(init.Bilinear(), (2, 1, 4, 4))[1, 0], numpy.outer(tent, tent))
    assert filled(init.LSTMBias(3), 8).tolist() == [0, 0, 3, 3, 0, 0, 0, 0]
    mixed = init.Mixed(["a", ".*"], [init.Constant(2), init.Load({"arg:b": [7]}, "ones")])
    names = ["a_weight", "a_bias", "a_gamma", "b", "c_weight"]
    assert [filled(mixed, 1, name).item() for name in names] == [2, 0, 1, 7, 1]
    with pytest.raises(ValueError, match="'a_table' does not end in weight"):
        filled(mixed, 1, "a_table")
    fused = init.RNNFused("rnn_tanh", 1, 1, h2h_weight_initializer="ones")
    weight = gluon.Parameter(shape=5, init=fused)
    weight.initialize(default_init=init.Constant(2))
    assert weight.data().tolist() == [2, 2, 1, 0, 0]


@pytest.mark.parametrize(
    "initializer", [init.Zero(), init.MSRAPrelu("in"), init.Constant(numpy.arange(2))]
)
def test_an_initializer_is_rebuilt_from_its_text(initializer):
    assert init.create(initializer.dumps()) == initializer != init.One()
