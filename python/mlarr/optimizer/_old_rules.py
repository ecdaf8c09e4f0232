"""The formulas that MXNet 2.0 changed, as 1.x had them. All get the gradient as it came."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from mlarr import numpy as np
from mlarr.numpy import ndarray
from mlarr.optimizer import _rules
from mlarr.optimizer._rules import Number, blend, clipped, decayed, prepared


def _clipping_the_decay(
    rule: Callable[..., None], w: ndarray, g: ndarray, state: Any, *numbers: Number
) -> None:
    scale, limit, wd, *settings = numbers
    rule(w, clipped(prepared(g, w, scale, None, wd), limit), state, *settings)


def _rmsprop(w: ndarray, g: ndarray, squares: ndarray, *settings: Number) -> None:
    lr, rho, eps, bound = settings
    w[...] = clipped(w - lr * g / np.sqrt(blend(squares, g * g, rho) + eps), bound)


def _adagrad(w: ndarray, g: ndarray, history: ndarray, *numbers: Number) -> None:
    scale, limit, wd, lr, eps = numbers
    g = prepared(g, w, scale, limit, None)
    history += g * g
    w -= lr * decayed(g / np.sqrt(history + eps), w, wd)


def _adadelta(w: ndarray, g: ndarray, state: Any, *numbers: Number) -> None:
    scale, limit, wd, _, rho, eps = numbers
    g = prepared(g, w, scale, limit, None)
    if wd is not None:
        w -= wd * w
    _rules.adadelta(w, g, state, 1, rho, eps)


def _dcasgd(w: ndarray, g: ndarray, state: Any, *numbers: Number) -> None:
    scale, limit, wd, lr, momentum, lamda = numbers
    g = prepared(g, w, scale, limit, None)
    _rules.dcasgd(w, g, state, lr, momentum, lamda, wd)


def _accumulate(w: ndarray, g: ndarray, state: None, scale: Number, *numbers: Number) -> None:
    w += scale * g


INSTEAD_OF: dict[Callable[..., None], Callable[..., None]] = {
    **{
        rule: functools.partial(_clipping_the_decay, rule)
        for rule in (_rules.adam, _rules.adamax, _rules.ftml, _rules.nadam, _rules.rmsprop_centered)
    },
    _rules.rmsprop: functools.partial(_clipping_the_decay, _rmsprop),
    _rules.adagrad: _adagrad,
    _rules.adadelta: _adadelta,
    _rules.dcasgd: _dcasgd,
    _rules.descend: _accumulate,
}
