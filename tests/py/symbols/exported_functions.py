"""Functions to export, with their inputs' shapes. "b" and "t" are sizes that must stay free."""

import math

import numpy

import mlarr as mx
from mlarr import gluon, np, npx


def attention(x):
    batch, length, width = x.shape
    heads = x.reshape(batch, length, 2, width // 2).transpose(0, 2, 1, 3)
    scores = heads @ heads.swapaxes(-1, -2) / math.sqrt(width // 2)
    earlier = np.arange(length)[:, None] >= np.arange(length)
    mixed = npx.masked_softmax(scores, np.broadcast_to(earlier, scores.shape)) @ heads
    return mixed.transpose(0, 2, 1, 3).reshape(batch, length, width)


def assign(x):
    result = x.copy()
    result[:, 1:3] = 5
    result[0] = x[-1]
    return result


def running_sum(x):
    stack, (last,) = npx.foreach(lambda row, s: (row * s[0], [s[0] + row]), x, [x[0]])
    return stack, last


def double_until_large(x):
    _, (result,) = npx.while_loop(lambda v: abs(v).sum() < 99, lambda v: ([], [v * 2]), [x], 9)
    return result


def classic(x):
    x = x.as_nd_ndarray()
    left, right = mx.nd.split(x, num_outputs=2, axis=1)
    joined = mx.nd.concat(left.relu() / 2, 1 - right, dim=1).reshape((0, -1))
    return mx.nd.L2Normalization(joined).as_np_ndarray()


def indices(x):
    return (abs(x) * 3).astype("int32") % 2


FUNCTIONS = {
    "arithmetic": (
        lambda x, y: (2 - x) * y / 3 + x**2 - np.maximum(0.5, y) % 2,
        ("b", 4),
        ("b", 1),
    ),
    "unary": (lambda x: np.tanh(x) + npx.erf(x) + np.rint(x * 4) + npx.sigmoid(-x), ("b", 4)),
    "logic": (lambda x: np.where((x > 0) & ~(x > 1) | (x < -1), x, 7.0), ("b", 4)),
    "flags": (lambda x: ((x > 0).any(axis=1), (x > 0).sum()), ("b", 4)),
    "reductions": (lambda x: (x.sum(), x.mean(axis=0), x.max(1, keepdims=True)), ("b", 4)),
    "moments": (lambda x: (x.var(axis=0), np.linalg.norm(x, axis=1), x / x.shape[0]), ("b", 4)),
    "search": (lambda x: (x.argmax(1), np.argsort(x), np.sort(x), np.cumsum(x, 1)), ("b", 4)),
    "slices": (lambda x: (x[0], x[-1, 1], x[1:], x[:-1, ::2], x[::-1], x[:2], x[-2:]), ("b", 4)),
    "joins": (lambda x: np.stack(np.split(np.concatenate([x, x], 1), 4, 1), -1), ("b", 4)),
    "reshapes": (lambda x: (x.reshape(-1, 4) * 2).reshape(x.shape)[:, None], ("b", "t", 4)),
    "fills": (lambda x: np.ones_like(x) + np.zeros((x.shape[0], 1)) + np.eye(4)[1], ("b", 4)),
    "table": (lambda x: x + np.arange(32.0).reshape(8, 4)[: x.shape[1]], ("b", "t", 4)),
    "constant": (lambda x: x * np.array([1, 2, 3, 4]), ("b", 4)),
    "gathers": (lambda x, i: (x[:, indices(i)], x[indices(i), -indices(i)]), ("b", 4), ("t",)),
    "pick": (lambda x: npx.pick(x, indices(x[:, 0])) + npx.one_hot(indices(x), 2).sum(), ("b", 4)),
    "products": (lambda x: (np.einsum("bti,bsi->bts", x, x), np.dot(x[0], x[1].T)), ("b", "t", 4)),
    "padding": (lambda x: (np.pad(x, ((0, 0), (1, 2))), np.tile(x, 2), np.roll(x, 1, 1)), ("b", 4)),
    "assignment": (assign, ("b", 4)),
    "attention": (attention, ("b", "t", 4)),
    "classic": (classic, ("b", 4, 3)),
    "foreach": (running_sum, ("b", 4)),
    "scalar_rows": (lambda x: npx.foreach(lambda row, s: (x * row, [x * 2]), x, [x])[0], ("b",)),
    "convolve": (lambda x: np.correlate(x[0], x[1, :2]), ("b", 4)),
    "while": (double_until_large, ("b", 4)),
    "cond": (lambda x: npx.cond(x.sum() > 0, lambda: x + 1, lambda: x * 3), ("b", 4)),
}


class Wrapper(gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def inputs_for(shapes, **sizes):
    generator = numpy.random.default_rng(0)
    return [np.array(generator.normal(size=[sizes.get(n, n) for n in shape])) for shape in shapes]


def as_list(results):
    return list(results) if isinstance(results, list | tuple) else [results]
