from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from workloads import MLP_LEARNING_RATE, Host

VERSION = f"JAX {jax.__version__}"

Work = Callable[[], Any]


def fused_chain(*inputs: Host) -> Work:
    a, b, c = map(jnp.array, inputs)
    chain = jax.jit(lambda a, b, c: jnp.tanh(a * b + c) * a + 1)
    return lambda: chain(a, b, c).block_until_ready()


# Eager mlarr is held to JAX's compiled speed.
eager_chain = fused_chain


def _mlp_loss(parameters: list[Any], x: Any, y: Any) -> Any:
    for layer, (weight, bias) in enumerate(parameters):
        x = (jax.nn.relu(x) if layer else x) @ weight + bias
    return -jnp.take_along_axis(jax.nn.log_softmax(x), y[:, None], axis=1).mean()


def mlp_step(images: Host, labels: Host, *values: Host) -> Work:
    # (inputs, units), the layout that JAX's libraries use.
    pairs = zip(values[::2], values[1::2], strict=True)
    parameters = [(jnp.array(weight.T), jnp.array(bias)) for weight, bias in pairs]
    x, y = jnp.array(images), jnp.array(labels)

    def update(parameters: Any, x: Any, y: Any) -> tuple[Any, Any]:
        loss, gradients = jax.value_and_grad(_mlp_loss)(parameters, x, y)
        return loss, jax.tree.map(lambda p, g: p - MLP_LEARNING_RATE * g, parameters, gradients)

    compiled = jax.jit(update, donate_argnums=0)

    def step() -> Any:
        loss, parameters[:] = jax.block_until_ready(compiled(parameters, x, y))
        return loss

    return step
