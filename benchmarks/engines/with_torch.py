import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from matrices import Host
from torch.nn import functional
from workloads import Workload

from engines import Work, listed, torch_models

VERSION = f"PyTorch {torch.__version__}"
LAYOUTS = ("NCHW", "NHWC")

Function = Callable[..., Any]


def _convolution(x: Any, weight: Any, stride: int, groups: int) -> Any:
    return functional.conv2d(x, weight, None, stride, weight.shape[2] // 2, groups=groups)


def _attention(query: Any, key: Any, value: Any) -> Any:
    # The fused kernel takes only four axes.
    return functional.scaled_dot_product_attention(query[None], key[None], value[None])[0]


_OPS: dict[str, Function] = {
    "add": operator.add,
    "multiply": operator.mul,
    "chain": lambda a, b, c: torch.tanh(a * b + c) * a + 1,
    "broadcast_chain": lambda a, row, column: torch.sigmoid(a * row + column) * a,
    "transposed_chain": lambda a, b: torch.relu(a * b.T + a),
    "softmax": lambda x: torch.softmax(x, -1),
    "layer_norm": lambda x, gamma, beta: functional.layer_norm(x, gamma.shape, gamma, beta),
    "batch_norm": lambda x, gamma, beta: functional.batch_norm(x, None, None, gamma, beta, True),
    "max": torch.amax,
    "transpose": lambda x, axes: x.permute(axes).contiguous(),
    "take": lambda table, rows: table.index_select(0, rows),
    "sort": lambda x: torch.sort(x).values,
    "top_k": lambda x, k: torch.topk(x, k).values,
    "matmul": lambda a, b, turn_a, turn_b: (a.T if turn_a else a) @ (b.T if turn_b else b),
    "convolution": _convolution,
    "attention": _attention,
}


def _tensor(array: Host, layout: str, device: str) -> Any:
    tensor = torch.tensor(array, device=device)
    is_last = layout == "NHWC" and array.ndim == 4
    return tensor.contiguous(memory_format=torch.channels_last) if is_last else tensor


def _backward(function: Function, inputs: list[Any], cotangent: Any) -> Work:
    for each in inputs:
        each.requires_grad_()
    return lambda: torch.autograd.grad(function(*inputs), inputs, cotangent)


def _training(workload: Workload, inputs: list[Host], device: str, wrap: Function) -> Work:
    x, labels, *values = (_tensor(each, "NHWC", device) for each in inputs)
    net = getattr(torch_models, workload.function)().to(device, memory_format=torch.channels_last)
    with torch.no_grad():
        for parameter, value in zip(net.parameters(), values, strict=True):
            parameter.copy_(value)
    rate, momentum = workload.options["rate"], workload.options["momentum"]
    optimizer = torch.optim.SGD(net.parameters(), rate, momentum, fused=True)
    loss_of = wrap(lambda x, labels: functional.cross_entropy(net(x), labels))

    def step() -> Any:
        optimizer.zero_grad()
        loss = loss_of(x, labels)
        loss.backward()
        optimizer.step()
        return loss

    return step


def _work(workload: Workload, inputs: list[Host], layout: str, device: str, wrap: Function) -> Work:
    if workload.mode == "train":
        return _training(workload, inputs, device, wrap)
    function = _OPS.get(workload.function) or getattr(torch, workload.function)
    if workload.options:
        function = partial(function, **workload.options)
    tensors = [_tensor(each, layout, device) for each in inputs]
    if workload.mode in ("backward", "recorded"):
        return _backward(wrap(function), tensors[:-1], tensors[-1])
    return partial(wrap(function), *tensors)


def prepare(
    workload: Workload,
    inputs: list[Host],
    layout: str,
    device: str,
    wrap: Function = lambda function: function,
) -> Work:
    if device == "cpu":
        return _work(workload, inputs, layout, "cpu", wrap)
    if not torch.cuda.is_available():
        raise RuntimeError(f"{VERSION} finds no CUDA device; --peers-python names another build")
    # Convolutions would otherwise round their operands to 10 bits.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    work = _work(workload, inputs, layout, "cuda", wrap)

    def finished() -> Any:
        result = work()
        torch.cuda.synchronize()
        return result

    return finished


def comparable(result: Any, layout: str) -> list[Host]:
    return [each.detach().cpu().numpy() for each in listed(result)]
