"""An MXNet 2.0 program, which `with_mlarr` runs too."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import mxnet
import numpy
from matrices import Host
from mxnet import autograd, gluon, np, npx
from workloads import Workload

from engines import Work, from_layout, gluon_models, in_layout, listed

VERSION = f"MXNet {mxnet.__version__}"
LAYOUTS: tuple[str, ...] = ("NCHW",)

Function = Callable[..., Any]

npx.set_np()


def _convolution(x: Any, weight: Any, stride: int, groups: int, layout: str) -> Any:
    side = weight.shape[2]
    window = {"kernel": (side, side), "stride": (stride, stride), "pad": (side // 2, side // 2)}
    filters = {"num_filter": weight.shape[0], "num_group": groups}
    return npx.convolution(x, weight, no_bias=True, layout=layout, **window, **filters)


def _batch_norm(x: Any, gamma: Any, beta: Any, mean: Any, variance: Any, layout: str) -> Any:
    axis = layout.index("C")
    return npx.batch_norm(x, gamma, beta, mean, variance, eps=1e-5, fix_gamma=False, axis=axis)


_OPS: dict[str, Function] = {
    "add": operator.add,
    "multiply": operator.mul,
    "chain": lambda a, b, c: np.tanh(a * b + c) * a + 1,
    "broadcast_chain": lambda a, row, column: npx.sigmoid(a * row + column) * a,
    "transposed_chain": lambda a, b: npx.relu(a * b.T + a),
    "softmax": npx.softmax,
    "layer_norm": partial(npx.layer_norm, axis=-1, eps=1e-5),
    "batch_norm": _batch_norm,
    "take": partial(np.take, axis=0, mode="clip"),
    "top_k": partial(npx.topk, ret_typ="value"),
    "matmul": lambda a, b, turn_a, turn_b: np.matmul(a.T if turn_a else a, b.T if turn_b else b),
    "convolution": _convolution,
    "attention": gluon_models.attention,
}


def _hybridized(function: Function) -> Any:
    class Block(gluon.HybridBlock):
        def forward(self, *inputs: Any) -> Any:
            return function(*inputs)

    block = Block()
    block.hybridize(static_alloc=True, static_shape=True)
    return block


def _forward(function: Function, inputs: list[Any]) -> Any:
    result = function(*inputs)
    result.wait_to_read()
    return result


def _backward(function: Function, inputs: list[Any], cotangent: Any, states: list[Any]) -> Work:
    for each in inputs:
        each.attach_grad()

    def work() -> list[Any]:
        with autograd.record():
            result = function(*inputs, *states)
        result.backward(cotangent)
        gradients = [each.grad for each in inputs]
        for each in gradients:
            each.wait_to_read()
        return gradients

    return work


def _training(name: str, inputs: list[Host], device: Any, rate: float, momentum: float) -> Work:
    x, labels, *values = inputs
    if name == "lstm":
        # One vector holds all the weights, and then all the biases.
        ordered = sorted(values, key=lambda each: -each.ndim)
        values = [numpy.concatenate([each.ravel() for each in ordered])]
    net, loss_of = getattr(gluon_models, name)(), gluon.loss.SoftmaxCrossEntropyLoss()
    net.initialize(ctx=device)
    learned = [each for each in net.collect_params().values() if each.grad_req != "null"]
    for parameter, value in zip(learned, values, strict=True):
        parameter.set_data(np.array(value, ctx=device))
    for block in (net, loss_of):
        block.hybridize(static_alloc=True, static_shape=True)
    settings = {"learning_rate": rate, "momentum": momentum}
    trainer = gluon.Trainer(net.collect_params(), "sgd", settings)
    data, classes = np.array(x, ctx=device), np.array(labels, dtype="int64", ctx=device)

    def step() -> Any:
        with autograd.record():
            losses = loss_of(net(data), classes)
        losses.backward()
        trainer.step(len(labels))
        loss = losses.mean()
        npx.waitall()
        return loss

    return step


def prepare(
    workload: Workload, inputs: list[Host], layout: str, device: str, wrap: Function = _hybridized
) -> Work:
    place = getattr(mxnet, device)(0)
    if workload.mode == "train":
        return _training(workload.function, inputs, place, **workload.options)
    function = _OPS.get(workload.function) or getattr(np, workload.function)
    if options := workload.options | ({"layout": layout} if workload.has_images else {}):
        function = partial(function, **options)
    if workload.mode in ("compiled", "backward"):
        function = wrap(function)
    arrays = [np.array(in_layout(each, layout), dtype=each.dtype, ctx=place) for each in inputs]
    states = []
    if workload.function == "batch_norm":
        states = [np.zeros_like(arrays[1]), np.ones_like(arrays[1])]
    if workload.mode in ("backward", "recorded"):
        return _backward(function, arrays[:-1], arrays[-1], states)
    if states:
        return partial(_while_training, function, arrays + states)
    if workload.mode == "call" and device == "cpu":
        return partial(function, *arrays)
    return partial(_forward, function, arrays)


def _while_training(function: Function, inputs: list[Any]) -> Any:
    with autograd.train_mode():
        return _forward(function, inputs)


def comparable(result: Any, layout: str) -> list[Host]:
    return [from_layout(each.asnumpy(), layout) for each in listed(result)]
