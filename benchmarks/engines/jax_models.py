"""The models of models.py in JAX. Each takes its weights from an iterator.

Batch normalization keeps no running statistics, which spares JAX a little work.
"""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import models

Weights = Iterator[Any]


def layer_norm(x: Any, gamma: Any, beta: Any) -> Any:
    return jax.nn.standardize(x, -1, epsilon=1e-5) * gamma + beta


def batch_norm(x: Any, gamma: Any, beta: Any) -> Any:
    return jax.nn.standardize(x, (0, 1, 2), epsilon=1e-5) * gamma + beta


def convolution(x: Any, weight: Any, stride: int, groups: int = 1) -> Any:
    padding, axes = [(len(weight) // 2,) * 2] * 2, ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(
        x, weight, (stride, stride), padding, dimension_numbers=axes, feature_group_count=groups
    )


def attention(query: Any, key: Any, value: Any) -> Any:
    return jax.nn.softmax(query @ key.mT / query.shape[-1] ** 0.5) @ value


def _dense(x: Any, weights: Weights) -> Any:
    return x @ next(weights) + next(weights)


def mlp(x: Any, weights: Weights) -> Any:
    for _ in models.MLP_SIZES[2:]:
        x = jax.nn.relu(_dense(x, weights))
    return _dense(x, weights)


def resnet18(x: Any, weights: Weights) -> Any:
    def normed(x: Any, stride: int) -> Any:
        return batch_norm(convolution(x, next(weights), stride), next(weights), next(weights))

    x, padding = jax.nn.relu(normed(x, 2)), [(0, 0), (1, 1), (1, 1), (0, 0)]
    x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), padding)
    for *_, stride in models.RESNET_BLOCKS:
        y = normed(jax.nn.relu(normed(x, stride)), 1)
        x = jax.nn.relu(y + (normed(x, stride) if stride > 1 else x))
    return _dense(x.mean((1, 2)), weights)


def transformer(x: Any, weights: Weights) -> Any:
    normed = layer_norm(x, next(weights), next(weights))
    split = (*x.shape[:2], models.HEADS, -1)
    heads = [_dense(normed, weights).reshape(split).swapaxes(1, 2) for _ in range(3)]
    x = x + _dense(attention(*heads).swapaxes(1, 2).reshape(x.shape), weights)
    hidden = _dense(layer_norm(x, next(weights), next(weights)), weights)
    x = x + _dense(jax.nn.gelu(hidden, approximate=False), weights)
    return x.reshape(-1, models.WIDTH)


def _lstm_layer(x: Any, weights: Weights) -> Any:
    input_weight, state_weight = next(weights), next(weights)

    def step(state: Any, driven: Any) -> Any:
        admit, keep, candidate, emit = jnp.split(driven + state[0] @ state_weight, 4, axis=1)
        memory = jax.nn.sigmoid(keep) * state[1] + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
        output = jax.nn.sigmoid(emit) * jnp.tanh(memory)
        return (output, memory), output

    zeros = jnp.zeros((models.LSTM_BATCH, models.LSTM_SIZE))
    return jax.lax.scan(step, (zeros, zeros), x @ input_weight + next(weights) + next(weights))[1]


def lstm(x: Any, weights: Weights) -> Any:
    for _ in range(models.LSTM_LAYERS):
        x = _lstm_layer(x, weights)
    return x.reshape(-1, models.LSTM_SIZE)
