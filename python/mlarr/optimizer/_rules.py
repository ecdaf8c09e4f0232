"""The optimizers' formulas. Each writes the new weight `w` and its state, given the gradient `g`.

They are traced, so a number is a float or a stand-in for one; only None and bools are constants.
Those that take `scale, limit, wd` get the gradient as backward left it, and the others `prepared`.
"""

from __future__ import annotations

from typing import Any

from mlarr import numpy as np
from mlarr.numpy import ndarray

type Number = Any


def prepared(g: ndarray, w: ndarray, scale: Number, limit: Number, wd: Number) -> ndarray:
    """The gradient, scaled and clipped, plus the decay. `limit` and `wd` may be None."""
    g = clipped(g * scale, limit)
    return g if wd is None else g + wd * w


def clipped(x: ndarray, limit: Number) -> ndarray:
    return x if limit is None else np.clip(x, -limit, limit)


def blend(average: ndarray, x: ndarray, beta: Number) -> ndarray:
    average[...] = beta * average + (1 - beta) * x
    return average


def decayed(step: ndarray, w: ndarray, wd: Number) -> ndarray:
    return step if wd is None else step + wd * w


def _norm(x: ndarray) -> ndarray:
    return np.sqrt(np.sum(x * x))


def descend(w: ndarray, g: ndarray, state: None, lr: Number) -> None:
    w -= lr * g


def sgd(w: ndarray, g: ndarray, velocity: Any, lr: Number, momentum: Number) -> None:
    if velocity is None:
        w -= lr * g
    else:
        velocity[...] = momentum * velocity - lr * g
        w += velocity


def nag(w: ndarray, g: ndarray, velocity: Any, lr: Number, momentum: Number) -> None:
    if velocity is None:
        w -= lr * g
    else:
        velocity[...] = momentum * velocity - lr * g
        w += momentum * velocity - lr * g


def signum(
    w: ndarray, g: ndarray, velocity: Any, lr: Number, momentum: Number, wd_lh: Number
) -> None:
    direction = -g if velocity is None else blend(velocity, -g, momentum)
    w[...] = (1 - lr * wd_lh) * w + lr * np.sign(direction)


def raw_signum(
    w: ndarray, g: ndarray, velocity: Any, scale: Number, limit: Number, wd: Number, *rest: Number
) -> None:
    lr, momentum, wd_lh = rest
    if velocity is None and wd is not None:
        # The sign would hide a decay that is part of the gradient.
        wd, wd_lh = None, wd + wd_lh
    signum(w, prepared(g, w, scale, limit, wd), velocity, lr, momentum, wd_lh)


def sgld(w: ndarray, g: ndarray, state: None, lr: Number) -> None:
    w += lr**0.5 * np.random.normal(size=w.shape, dtype=w.dtype) - lr / 2 * g


def dcasgd(
    w: ndarray,
    g: ndarray,
    state: Any,
    lr: Number,
    momentum: Number,
    lamda: Number,
    wd: Number = None,
) -> None:
    velocity, previous = state
    compensated = decayed(g + lamda * g * g * (w - previous), w, wd)
    previous[...] = w
    sgd(w, compensated, velocity, lr, momentum)


def adagrad(w: ndarray, g: ndarray, history: ndarray, lr: Number, eps: Number) -> None:
    history += g * g
    w -= lr * g / (np.sqrt(history) + eps)


def group_adagrad(w: ndarray, g: ndarray, history: ndarray, lr: Number, eps: Number) -> None:
    history += np.mean(g * g, axis=1, keepdims=True)
    w -= lr * g / (np.sqrt(history) + eps)


def adadelta(w: ndarray, g: ndarray, state: Any, lr: Number, rho: Number, eps: Number) -> None:
    gradients, steps = state
    step = np.sqrt(steps + eps) / np.sqrt(blend(gradients, g * g, rho) + eps) * g
    blend(steps, step * step, rho)
    w -= lr * step


def rmsprop(
    w: ndarray, g: ndarray, squares: ndarray, lr: Number, rho: Number, eps: Number, bound: Number
) -> None:
    w[...] = clipped(w - lr * g / (np.sqrt(blend(squares, g * g, rho)) + eps), bound)


def rmsprop_centered(w: ndarray, g: ndarray, state: Any, *settings: Number) -> None:
    lr, rho, momentum, eps, bound = settings
    mean, squares, velocity = state
    # Rounding can make the difference negative.
    variance = np.maximum(blend(squares, g * g, rho) - np.square(blend(mean, g, rho)), 0)
    sgd(w, g / np.sqrt(variance + eps), velocity, lr, momentum)
    w[...] = clipped(w, bound)


def ftrl(w: ndarray, g: ndarray, state: Any, lr: Number, wd: Number, *settings: Number) -> None:
    lamda1, beta = settings
    z, squares = state
    before = np.sqrt(squares)
    squares += g * g
    after = np.sqrt(squares)
    z += g - (after - before) / lr * w
    excess = np.sign(z) * np.maximum(abs(z) - lamda1, 0)
    w[...] = np.where(excess == 0, 0, -excess / ((beta + after) / lr + wd))


def raw_ftrl(
    w: ndarray, g: ndarray, state: Any, scale: Number, limit: Number, wd: Number, *rest: Number
) -> None:
    lr, lamda1, beta = rest
    ftrl(w, prepared(g, w, scale, limit, None), state, lr, 0 if wd is None else wd, lamda1, beta)


def ftml(w: ndarray, g: ndarray, state: Any, *settings: Number) -> None:
    lr, beta1, beta2, eps, t = settings
    d, squares, z = state
    new = (1 - beta1**t) / lr * (np.sqrt(blend(squares, g * g, beta2) / (1 - beta2**t)) + eps)
    z[...] = blend(z, g, beta1) - (new - beta1 * d) * w
    d[...] = new
    w[...] = -z / new


def _adam_step(g: ndarray, state: Any, beta1: Number, beta2: Number, eps: Number) -> ndarray:
    mean, squares = state
    return blend(mean, g, beta1) / (np.sqrt(blend(squares, g * g, beta2)) + eps)


def adam(w: ndarray, g: ndarray, state: Any, lr: Number, *settings: Number) -> None:
    w -= lr * _adam_step(g, state, *settings)


def adamw(
    w: ndarray, g: ndarray, state: Any, scale: Number, limit: Number, wd: Number, *rest: Number
) -> None:
    lr, *settings = rest
    w -= lr * decayed(_adam_step(prepared(g, w, scale, limit, None), state, *settings), w, wd)


def adabelief(
    w: ndarray, g: ndarray, state: Any, scale: Number, limit: Number, wd: Number, *rest: Number
) -> None:
    lr, beta1, beta2, eps = rest
    mean, spread = state
    g = clipped(prepared(g, w, scale, None, wd), limit)
    spread[...] = blend(spread, np.square(g - blend(mean, g, beta1)), beta2) + eps
    w -= lr * mean / (np.sqrt(spread) + eps)


def adamax(w: ndarray, g: ndarray, state: Any, *settings: Number) -> None:
    lr, beta1, beta2, eps = settings
    mean, peak = state
    peak[...] = np.maximum(beta2 * peak, abs(g))
    w -= lr * blend(mean, g, beta1) / (peak + eps)


def nadam(w: ndarray, g: ndarray, state: Any, *settings: Number) -> None:
    lr, beta1, beta2, eps, correction, momentum, next_momentum = settings
    mean, squares, product = state
    product *= momentum
    ahead = next_momentum / (1 - product * next_momentum) * blend(mean, g, beta1)
    ahead += (1 - momentum) / (1 - product) * g
    w -= lr * ahead / (np.sqrt(blend(squares, g * g, beta2) / correction) + eps)


def _trusted(step: ndarray, w: ndarray, least: Number, most: Number) -> ndarray:
    """`step` with the length of the weight, unless either is zero."""
    wanted, length = _norm(w), _norm(step)
    wanted = wanted if least is None else np.maximum(wanted, least)
    wanted = wanted if most is None else np.minimum(wanted, most)
    return np.where((wanted > 0) & (length > 0), wanted / length, 1) * step


def _corrected_moments(g: ndarray, state: Any, *settings: Number) -> tuple[ndarray, ndarray]:
    beta1, beta2, eps, first, second = settings
    mean, squares = state
    return blend(mean, g, beta1) / first, np.sqrt(blend(squares, g * g, beta2) / second) + eps


def lamb(
    w: ndarray, g: ndarray, state: Any, scale: Number, limit: Number, wd: Number, *rest: Number
) -> None:
    lr, least, most, *settings = rest
    mean, root = _corrected_moments(prepared(g, w, scale, limit, None), state, *settings)
    w -= lr * _trusted(decayed(mean / root, w, wd), w, least, most)


def lans(
    w: ndarray, g: ndarray, state: Any, scale: Number, limit: Number, wd: Number, *rest: Number
) -> None:
    lr, least, most, beta1, *settings = rest
    length = _norm(g * scale)
    g = prepared(g, w, scale / np.where(length > 0, length, 1), limit, None)
    mean, root = _corrected_moments(g, state, beta1, *settings)
    past, present = (_trusted(decayed(x / root, w, wd), w, least, most) for x in (mean, g))
    w -= lr * (beta1 * past + (1 - beta1) * present)


def lars(
    w: ndarray, g: ndarray, velocity: Any, scale: Number, limit: Number, wd: Number, *rest: Number
) -> None:
    lr, momentum, eta, eps = rest
    size, slope = _norm(w), _norm(g * scale)
    trust = np.where((size > 0) & (slope > 0), eta * size / (decayed(slope, size, wd) + eps), 1)
    sgd(w, prepared(g, w, scale, limit, wd), velocity, lr * trust, momentum)


def lars_exempt(w: ndarray, g: ndarray, velocity: Any, *numbers: Number) -> None:
    sgd(w, prepared(g, w, *numbers[:3]), velocity, *numbers[3:5])


def lbsgd(
    w: ndarray, g: ndarray, state: Any, scale: Number, limit: Number, wd: Number, *rest: Number
) -> None:
    lr, momentum, batches, place, uses_lars = rest
    velocity, total = state
    is_due = place == 0
    g = (total + g) / batches
    total[...] = np.where(is_due, 0, g * batches)
    if uses_lars:
        size, slope = np.sum(w * w), np.sum(g * g)
        lr = lr * np.clip(np.sqrt(size / (decayed(slope, size, wd) + 1e-18)), 0.01, 100)
    step = momentum * velocity - lr * prepared(g, w, scale, limit, wd)
    velocity[...] = np.where(is_due, step, velocity)
    w += np.where(is_due, step, 0)
