"""Rows for layers, loss heads and operators on sequences."""

import itertools
from functools import partial

import layer_references as layers
import numpy as np
from classic_rows import between, floats, row, softmax, values
from scipy import special

X, Y, CUBE, IMAGES = values(2, 3), values(2, 3), values(3, 2, 4), values(2, 4, 4, 5)
GAMMA, BETA, MEAN, VARIANCE = values(4), values(4), values(4), between(0.5, 2, 4)
FILTERS, LABELS, LENGTHS = values(4, 2, 2, 2), floats([2, 0]), floats([3, 1])
WINDOW = {"kernel": (2, 2), "num_filter": 4, "num_group": 2}
MASK = np.array([[True, False, True], [True, True, False]])


def recurrent(x, packed, state):
    to_state, from_state, biases = packed[:8].reshape(2, 4), packed[8:12].reshape(2, 2), packed[12:]
    steps = [state[0]]
    for each in x:
        steps.append(
            np.tanh(each @ to_state.T + steps[-1] @ from_state.T + biases[:2] + biases[2:])
        )
    return [np.stack(steps[1:]), steps[-1][None]]


def across_channels(x):
    total = np.stack([(x[:, max(c - 1, 0) : c + 2] ** 2).sum(1) for c in range(x.shape[1])], 1)
    return x / (2 + 0.5 / 3 * total) ** 0.75


def normalizing(mode, axes):
    def reference(x):
        return x / np.sqrt((x * x).sum(axes, keepdims=True))

    return row("L2Normalization", reference, IMAGES, mode=mode)


LAYERS = [
    row(
        "FullyConnected",
        lambda x, w, b: x.reshape(3, 8) @ w.T + b,
        *(CUBE, values(4, 8), BETA),
        num_hidden=4,
    ),
    row(
        "Convolution",
        partial(layers.convolution, stride=2, pad=1, num_group=2),
        *(IMAGES, FILTERS, BETA),
        **WINDOW,
        stride=(2, 2),
        pad=(1, 1),
        workspace=256,
    ),
    row("Deconvolution", partial(layers.deconvolution, num_group=2), IMAGES, FILTERS, **WINDOW),
    row(
        "_contrib_DeformableConvolution",
        lambda x, offset, w: layers.deformable(x, offset, None, w, num_group=2),
        *(IMAGES, between(0, 1, 2, 8, 3, 4), FILTERS),
        **WINDOW,
        no_bias=True,
    ),
    row(
        "_contrib_ModulatedDeformableConvolution",
        partial(layers.deformable, num_group=2),
        *(IMAGES, values(2, 8, 3, 4), values(2, 4, 3, 4), FILTERS, BETA),
        **WINDOW,
    ),
    row("Pooling", partial(layers.pooling, kernel=(2, 2)), IMAGES, kernel=(2, 2)),
    row(
        "Pooling",
        lambda x: x.mean((2, 3), keepdims=True),
        IMAGES,
        kernel=(7, 7),
        global_pool=True,
        pool_type="avg",
    ),
    row("Embedding", lambda _, w: w[[2, 0]], LABELS, X.T, input_dim=3, output_dim=2),
    row(
        "RNN",
        recurrent,
        *(CUBE, values(16), values(1, 2, 2)),
        state_size=2,
        num_layers=1,
        mode="rnn_tanh",
        state_outputs=True,
    ),
    row("BatchNorm", layers.batch_norm, IMAGES, GAMMA, BETA, MEAN, VARIANCE),
    row(
        "_contrib_SyncBatchNorm",
        partial(layers.batch_norm, fix_gamma=False),
        *(IMAGES, GAMMA, BETA, MEAN, VARIANCE),
        fix_gamma=False,
        key="bn",
    ),
    row(
        "_contrib_BatchNormWithReLU",
        lambda *xs: layers.batch_norm(*xs).clip(0),
        IMAGES,
        GAMMA,
        BETA,
        MEAN,
        VARIANCE,
    ),
    row("LayerNorm", layers.layer_norm, CUBE, GAMMA, BETA),
    row(
        "GroupNorm",
        partial(layers.group_norm, num_groups=2, eps=1e-5),
        *(IMAGES, GAMMA, BETA),
        num_groups=2,
    ),
    row("InstanceNorm", partial(layers.group_norm, num_groups=4), IMAGES, GAMMA, BETA),
    normalizing("instance", (1, 2, 3)),
    normalizing("channel", 1),
    normalizing("spatial", (2, 3)),
    row("LRN", across_channels, IMAGES, nsize=3, alpha=0.5),
]

ACTIVATIONS = [
    row("Activation", lambda x: np.log1p(np.exp(x)), X, act_type="softrelu"),
    row("LeakyReLU", lambda x: np.maximum(x, 0.1 * x), X, slope=0.1),
    row("LeakyReLU", lambda x, g: np.where(x > 0, x, g * x), X, Y[0], act_type="prelu"),
    row(
        "LeakyReLU", lambda x, g: np.where(x > 0, x, g[..., None] * x), CUBE, Y.T, act_type="prelu"
    ),
    row("Dropout", np.copy, X, p=0.3),
    row("softmax", lambda x: softmax(x / 2, 0), X, axis=0, temperature=2),
    row("log_softmax", lambda x: np.log(softmax(x)), X),
    row("softmin", lambda x: softmax(-x), X),
    row("masked_softmax", lambda x, mask: softmax(np.where(mask, x, -np.inf)), X, MASK),
    row(
        "masked_log_softmax",
        lambda x, mask: special.log_softmax(np.where(mask, x, -np.inf), 1),
        *(X, MASK),
    ),
    row("SoftmaxActivation", softmax, CUBE),
    row("SoftmaxActivation", lambda x: softmax(x, 1), CUBE, mode="channel"),
]

HEADS = [
    row("SoftmaxOutput", lambda x, _: softmax(x), X, LABELS),
    row("SoftmaxOutput", lambda x, _: softmax(x, 1), CUBE, np.ones((3, 4), "f"), multi_output=True),
    row("LinearRegressionOutput", lambda x, _: x, X, Y),
    row("MAERegressionOutput", lambda x, _: x, X, Y),
    row("LogisticRegressionOutput", lambda x, _: special.expit(x), X, Y),
    row("SVMOutput", lambda x, _: x, X, LABELS),
    row("MakeLoss", np.copy, X, grad_scale=2),
    row("_contrib_gradientmultiplier", np.copy, X, scalar=-2),
    row(
        "softmax_cross_entropy",
        lambda x, _: -np.log(softmax(x)[[0], 2] * softmax(x)[1, 0]),
        X,
        LABELS,
    ),
]


def path_loss(x, labels):
    """Sums over every path that collapses to the label. The blank is class 0."""
    chances, losses = softmax(x), []
    for sample, label in enumerate(labels):
        paths = itertools.product(range(x.shape[2]), repeat=len(x))
        fitting = [p for p in paths if [k for k, _ in itertools.groupby(p) if k] == list(label)]
        losses.append(-np.log(sum(chances[range(len(x)), sample, p].prod() for p in fitting)))
    return np.array(losses)


def part(x, number, parts):
    """Of one head: (batch, time, depth)."""
    return np.split(x, parts, 2)[number].swapaxes(0, 1)


def scores(queries, keys):
    return queries @ keys.swapaxes(1, 2) / queries.shape[2] ** 0.5


TRIPLES, ATTENTION = values(3, 2, 6), values(2, 3, 3)
SEQUENCES = [
    row(
        "SequenceMask",
        lambda x, n: np.where(np.arange(3)[:, None, None] < n[:, None], x, -1),
        *(CUBE, LENGTHS),
        use_sequence_length=True,
        value=-1,
    ),
    row("SequenceLast", lambda x, _: x[[2, 0], [0, 1]], CUBE, LENGTHS, use_sequence_length=True),
    row("SequenceReverse", lambda x: x[::-1], CUBE),
    row("CTCLoss", path_loss, CUBE, floats([[1, 2], [3, 3]])),
    row(
        "_contrib_interleaved_matmul_selfatt_qk",
        lambda x: scores(part(x, 0, 3), part(x, 1, 3)),
        TRIPLES,
        heads=1,
    ),
    row(
        "_contrib_interleaved_matmul_selfatt_valatt",
        lambda x, a: (a @ part(x, 2, 3)).swapaxes(0, 1),
        *(TRIPLES, ATTENTION),
        heads=1,
    ),
    row(
        "_contrib_interleaved_matmul_encdec_qk",
        lambda q, x: scores(part(q, 0, 1), part(x, 0, 2)),
        *(CUBE[..., :3], TRIPLES),
        heads=1,
    ),
    row(
        "_contrib_interleaved_matmul_encdec_valatt",
        lambda x, a: (a @ part(x, 1, 2)).swapaxes(0, 1),
        *(TRIPLES, ATTENTION),
        heads=1,
    ),
]

ROWS = LAYERS + ACTIVATIONS + HEADS + SEQUENCES
