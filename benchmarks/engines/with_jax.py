from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy
from matrices import Host
from workloads import Workload

from engines import Work, from_layout, in_layout, jax_models, listed

VERSION = f"JAX {jax.__version__}"
LAYOUTS = ("NHWC",)

Function = Callable[..., Any]

_OPS: dict[str, Function] = {
    "chain": lambda a, b, c: jnp.tanh(a * b + c) * a + 1,
    "broadcast_chain": lambda a, row, column: jax.nn.sigmoid(a * row + column) * a,
    "transposed_chain": lambda a, b: jnp.maximum(a * b.T + a, 0),
    "softmax": jax.nn.softmax,
    "layer_norm": jax_models.layer_norm,
    "batch_norm": jax_models.batch_norm,
    "take": partial(jnp.take, axis=0, mode="clip"),
    "sort": partial(jnp.sort, stable=False),
    "top_k": lambda x, k: jax.lax.top_k(x, k)[0],
    "matmul": lambda a, b, turn_a, turn_b: (a.T if turn_a else a) @ (b.T if turn_b else b),
    "convolution": jax_models.convolution,
    "attention": jax_models.attention,
}


def _weight(array: Host) -> Any:
    """Inputs before outputs, the layout that JAX's libraries use."""
    return jnp.array(array.transpose(2, 3, 1, 0) if array.ndim == 4 else array.T)


def _training(name: str, inputs: list[Host], rate: float, momentum: float) -> Work:
    net = getattr(jax_models, name)
    x, labels = jnp.array(in_layout(inputs[0], "NHWC")), jnp.array(inputs[1])
    weights = [*map(_weight, inputs[2:])]
    state = [weights, [*map(jnp.zeros_like, weights)] if momentum else None]

    def loss_of(weights: list[Any], x: Any, labels: Any) -> Any:
        logarithms = jax.nn.log_softmax(net(x, iter(weights)))
        return -jnp.take_along_axis(logarithms, labels[:, None], axis=1).mean()

    @partial(jax.jit, donate_argnums=(0, 1))
    def update(weights: list[Any], velocities: Any, x: Any, labels: Any) -> Any:
        loss, steps = jax.value_and_grad(loss_of)(weights, x, labels)
        if momentum:
            steps = velocities = jax.tree.map(lambda v, g: momentum * v + g, velocities, steps)
        return loss, [jax.tree.map(lambda w, step: w - rate * step, weights, steps), velocities]

    def step() -> Any:
        loss, state[:] = update(*state, x, labels)
        return loss.block_until_ready()

    return step


def prepare(workload: Workload, inputs: list[Host], layout: str, device: str) -> Work:
    if workload.mode == "train":
        return _training(workload.function, inputs, **workload.options)
    function = _OPS.get(workload.function) or getattr(jnp, workload.function)
    function = partial(function, **workload.options)
    arrays = [jnp.array(in_layout(each, layout)) for each in inputs]
    if workload.function == "convolution":
        arrays[1] = _weight(inputs[1])
    if workload.mode != "backward":
        compiled = jax.jit(function)
        return lambda: compiled(*arrays).block_until_ready()

    @jax.jit
    def both(*arrays: Any) -> Any:
        # Returning the result keeps the forward pass, which the other engines run too.
        result, pull_back = jax.vjp(function, *arrays[:-1])
        return result, pull_back(arrays[-1])

    return lambda: jax.block_until_ready(both(*arrays))[1]


def comparable(result: Any, layout: str) -> list[Host]:
    arrays = [*map(numpy.asarray, listed(result))]
    # A second result with four axes is the gradient of a convolution's weight.
    rest = (each.transpose(3, 2, 0, 1) if each.ndim == 4 else each for each in arrays[1:])
    return [from_layout(arrays[0], layout), *rest]
