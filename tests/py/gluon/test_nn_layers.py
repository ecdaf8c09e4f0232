import copy
import pickle
from pathlib import Path

import layer_references as ref
import numpy
import pytest
from layer_checks import assert_close, normal, randomize, sigmoid
from layer_files.make_layer_files import make_input, make_net

import mlarr
from mlarr import autograd, gluon, nd, np
from mlarr.gluon import nn

FILES = Path(__file__).with_name("layer_files")


def shuffled(x, f, g):
    result = numpy.empty((len(x), x.shape[1] // (f * g), x.shape[2] * f, x.shape[3] * g), x.dtype)
    for i, j in numpy.ndindex(f, g):
        result[:, :, i::f, j::g] = x[:, i * g + j :: f * g]
    return result


def deformed(x, offset_weight, deformable_conv_weight, offset_bias, deformable_conv_bias):
    numbers = ref.convolution(x, offset_weight, offset_bias)
    offsets, mask = numbers[:, :8], 2 * sigmoid(numbers[:, 8:]) if len(offset_bias) > 8 else None
    return ref.deformable(x, offsets, mask, deformable_conv_weight, deformable_conv_bias)


# The layer, its input's shape, and a reference that takes the input and the parameters by name.
LAYERS = {
    "dense": (
        lambda: nn.Dense(3, "relu"),
        (2, 2, 2),
        lambda x, weight, bias: numpy.maximum(x.reshape(2, 4) @ weight.T + bias, 0),
    ),
    "dense_last_axis": (
        lambda: nn.Dense(3, None, False, False),
        (2, 2, 4),
        lambda x, weight: x @ weight.T,
    ),
    "conv": (
        lambda: nn.Conv2D(4, (3, 2), 2, 1, 1, 2),
        (2, 4, 5, 4),
        lambda x, weight, bias: ref.convolution(x, weight, bias, 2, 1, 1, 2),
    ),
    "conv_channels_last": (
        lambda: nn.Conv1D(2, 2, dilation=2, layout="NWC", use_bias=False),
        (1, 6, 3),
        lambda x, weight: ref.convolution(x.mT, weight.mT, dilate=2).mT,
    ),
    "conv_transpose": (
        lambda: nn.Conv1DTranspose(4, 3, 2, 1, 1, 1, 2),
        (1, 6, 3),
        lambda x, weight, bias: ref.deconvolution(x, weight, bias, 2, 1, 1, 1, 2),
    ),
    "deformable": (lambda: nn.DeformableConvolution(2, 2), (1, 2, 3, 3), deformed),
    "modulated": (lambda: nn.ModulatedDeformableConvolution(2, 2), (1, 2, 3, 3), deformed),
    "max_pool": (
        lambda: nn.MaxPool1D(2, None, 0, "NCW", True),
        (1, 2, 5),
        lambda x: numpy.maximum.reduceat(x, [0, 2, 4], 2),
    ),
    "avg_pool": (
        lambda: nn.AvgPool2D((1, 2), None, (0, 1), False, "NCHW", False),
        (1, 1, 2, 4),
        lambda x: numpy.add.reduceat(x, [0, 1, 3], 3) / [1, 2, 1],
    ),
    "global_pool": (
        lambda: nn.GlobalAvgPool2D("NHWC"),
        (2, 3, 3, 2),
        lambda x: x.mean((1, 2), keepdims=True),
    ),
    "batch_norm": (
        nn.BatchNormReLU,
        (2, 3, 2),
        lambda x, **vectors: numpy.maximum(ref.batch_norm(x, *vectors.values(), 1e-5, False), 0),
    ),
    "layer_norm": (nn.LayerNorm, (2, 4), lambda x, gamma, beta: ref.layer_norm(x, gamma, beta)[0]),
    "group_norm": (
        lambda: nn.GroupNorm(2),
        (2, 4, 3),
        lambda x, gamma, beta: ref.group_norm(x, gamma, beta, 2, 1e-5)[0],
    ),
    "instance_norm": (
        lambda: nn.InstanceNorm(axis=2),
        (2, 4, 3),
        lambda x, gamma, beta: ref.standardized(x, (1,), 1e-5)[0] * gamma + beta,
    ),
    "prelu": (
        lambda: nn.PReLU(in_channels=4),
        (2, 4),
        lambda x, alpha: numpy.where(x > 0, x, x * alpha),
    ),
    "elu": (lambda: nn.ELU(2), (2, 4), lambda x: numpy.where(x > 0, x, 2 * numpy.expm1(x))),
    "swish": (lambda: nn.Swish(2), (2, 4), lambda x: x * sigmoid(2 * x)),
    "reflection": (
        lambda: nn.ReflectionPad2D(1),
        (1, 1, 2, 3),
        lambda x: x[:, :, [1, 0, 1, 0]][..., [1, 0, 1, 2, 1]],
    ),
    "shuffle": (lambda: nn.PixelShuffle2D((2, 3)), (1, 12, 2, 2), lambda x: shuffled(x, 2, 3)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer_infers_its_shapes_and_agrees_with_a_reference(name):
    make, shape, reference = LAYERS[name]
    layer, x = make(), normal(*shape)
    layer.initialize()
    layer.hybridize()
    layer(np.array(x))
    expected = reference(x, **randomize(layer))
    assert_close(layer(np.array(x)), expected, 1e-4)
    assert repr(layer).startswith(f"{type(layer).__name__}(")
    for twin in (layer, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        answer = twin(nd.array(x))
        assert type(answer) is nd.NDArray
        assert_close(answer, expected, 1e-4)


@pytest.mark.parametrize("classic", [False, True])
@pytest.mark.parametrize("version", [1, 2])
def test_files_of_either_mxnet_load_in_either_mode(version, classic, tmp_path):
    with mlarr.np_array(not classic):
        net = make_net(gluon)
    net.load_parameters(FILES / f"mxnet{version}.params")
    net.hybridize()
    output = net((nd if classic else np).array(make_input()))
    assert_close(output, numpy.loadtxt(FILES / f"mxnet{version}.txt").reshape(2, 4, 2), 1e-4)
    if classic == (version == 1):
        net.save_parameters(tmp_path / "again.params")
        written, original = (
            nd.load(tmp_path / "again.params"),
            nd.load(FILES / f"mxnet{version}.params"),
        )
        assert {k: v.shape for k, v in written.items()} == {k: v.shape for k, v in original.items()}


def test_names_follow_prefixes_and_parameters_are_shared():
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Conv2D(2, 1, activation="relu"), nn.Conv2DTranspose(2, 1, use_bias=False))
        net.add(nn.Dense(2, params=nn.Dense(2, in_units=3, prefix="head_").params))
    names = ["net_conv0_weight", "net_conv0_bias", "net_conv1_weight"]
    assert list(net.collect_params()) == [*names, "net_head_weight", "net_head_bias"]
    assert net[2].weight.shape == (2, 3)


def test_batch_norm_learns_its_statistics_only_in_training_and_never_by_gradient():
    layer, x = nn.BatchNorm(momentum=0.75), normal(4, 3)
    layer.initialize()
    layer.setattr("grad_req", "write")
    layer.hybridize()
    with autograd.train_mode():
        assert_close(layer(np.array(x)), (x - x.mean(0)) / numpy.sqrt(x.var(0) + 1e-5))
    layer(np.array(x))
    assert_close(layer.running_mean.data(), x.mean(0) / 4)
    assert_close(layer.running_var.data(), 0.75 + x.var(0) / 4)
    assert layer.running_mean.grad_req == "null"
    layer.cast("float16")
    assert layer.running_var.dtype == "float32"


def test_dropout_draws_anew_in_training_and_shares_along_axes():
    layer, x = nn.Dropout(0.5, axes=(0,)), np.ones((2, 64))
    layer.hybridize()
    with autograd.train_mode():
        first, second = layer(x).asnumpy(), layer(x).asnumpy()
    assert set(first.ravel()) == {0, 2}
    assert (first[0] == first[1]).all() and (first != second).any()
    assert_close(layer(x), x)


def test_batch_and_sequence_lengths_stop_compiling_after_the_second():
    net = nn.HybridSequential()
    net.add(nn.Embedding(5, 3), nn.LayerNorm(), nn.Dropout(0.1), gluon.rnn.GRU(2, layout="NTC"))
    net.initialize()
    net.hybridize()

    def kernels_after(*shapes):
        for shape in shapes:
            assert net(np.array(numpy.ones(shape))).shape == (*shape, 2)
        counters = mlarr.profiler.counters()
        return counters["compiles"] + counters["cache_hits"]

    assert kernels_after((2, 3), (4, 5)) == kernels_after((3, 9), (7, 2))


def test_containers_index_slice_and_branch():
    branches = nn.HybridConcatenate(axis=0)
    branches.add(nn.Identity(), nn.HybridLambda("negative"), nn.HybridLambda(lambda x: 2 * x))
    x = np.array([[1.0]])
    assert branches(x).tolist() == [[1], [-1], [2]]
    assert branches[1:](x).tolist() == [[-1], [2]]
    assert isinstance(branches[-3], nn.Identity) and len(branches) == 3
    with pytest.raises(mlarr.error.IndexError, match="no block 3 among 3"):
        branches[3]


def test_several_results_are_several_arguments_but_one_in_mxnet_1():
    modern, classic = nn.Sequential(), nn.Sequential()
    modern.add(nn.Lambda(lambda x: (x, x + 1)), nn.Lambda("multiply"))
    classic.add(nn.Lambda(lambda x: (x, x + 1)), nn.Lambda(lambda pair: pair[0] * pair[1]))
    classic.add(nn.HybridLambda(lambda F, x: F.square(x)))
    assert modern(np.array([2.0])).item() == 6
    assert classic(nd.array([2.0])).asscalar() == 36
    graph = nn.HybridLambda("negative")(classic[2](mlarr.sym.var("x")))
    assert graph.eval(x=nd.array([3.0]))[0].asscalar() == -9


@pytest.mark.parametrize(
    "make",
    [lambda: nn.Embedding(4, 2, sparse_grad=True), lambda: gluon.contrib.nn.SparseEmbedding(4, 2)],
)
def test_sparse_embeddings_update_only_their_rows(make):
    layer = make()
    layer.initialize(mlarr.init.One())
    trainer = gluon.Trainer(layer.collect_params(), "sgd", {"learning_rate": 0.25})
    with autograd.record():
        rows = layer(np.array([3, 1, 3]))
    rows.backward()
    assert layer.weight.grad().indices.tolist() == [1, 3]
    trainer.step(1)
    assert layer(np.arange(4))[:, 0].tolist() == [1, 0.75, 1, 0.5]


@pytest.mark.parametrize(
    ("name", "side", "count"),
    [
        ("resnet18_v1", 32, 11_699_112),
        ("resnet50_v2", 32, 25_595_060),
        ("alexnet", 224, 61_100_840),
        ("densenet121", 224, 8_062_504),
        ("inceptionv3", 299, 23_869_000),
        ("mobilenet0.5", 224, 1_342_536),
        ("mobilenetv2_1.0", 224, 3_539_136),
        ("squeezenet1.1", 224, 1_235_496),
        ("vgg11_bn", 32, 32_211_048),
    ],
)
def test_models_have_the_sizes_that_mxnet_reports(name, side, count):
    net = gluon.model_zoo.vision.get_model(name)
    net.initialize(mlarr.init.Zero())
    assert mlarr.jit(net).lower(np.zeros((1, 3, side, side))).module is not None
    assert sum(numpy.prod(each.shape) for each in net.collect_params().values()) == count


def test_a_pretrained_model_says_where_its_file_belongs(tmp_path):
    with pytest.raises(FileNotFoundError, match=f"{tmp_path}/resnet18_v1.params"):
        gluon.model_zoo.vision.resnet18_v1(pretrained=True, root=tmp_path)


def called(layer, *shape):
    layer.initialize()
    return layer(np.zeros(shape))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: nn.Dense(-2), "Dense: units must be positive, got -2"),
        (lambda: nn.Dense(2, "gelu"), "activation must be one of"),
        (lambda: nn.Dropout(1.5), "rate must be between 0 and 1, got 1.5"),
        (lambda: nn.Conv2D(3, 1, groups=2), "Conv2D: 3 channels do not divide into 2 groups"),
        (lambda: nn.Conv2D(2, (1, 1, 1)), "Conv2D: kernel must be 2 integer"),
        (lambda: nn.MaxPool2D(layout="NCW"), "MaxPool2D: layout must be one of"),
        (lambda: nn.SyncBatchNorm(num_devices=2), "cannot span devices"),
        (lambda: nn.Lambda("nothing"), "no function 'nothing'"),
        (lambda: called(nn.Conv2D(2, 1), 2, 3, 4), r"layout NCHW, got shape \(2, 3, 4\)"),
        (lambda: called(nn.LayerNorm(in_channels=3), 2, 4), "must have size 3"),
        (lambda: called(nn.PixelShuffle1D(2), 1, 3, 2), "a multiple of 2 channels"),
    ],
)
def test_bad_arguments_are_named(action, message):
    with pytest.raises(mlarr.MXNetError, match=message):
        action()
