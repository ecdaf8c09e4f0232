"""One step of an optimizer as an operator, on the formulas of `mlarr.optimizer`.

Each gives the new weight, and writes its states in place.
"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._classic.elementwise import check_same_shape
from mlarr._classic.table import REQUIRED, alike, operator, with_signature
from mlarr._core import arrays, dtypes, modes
from mlarr._jit.function import jit
from mlarr._sparse import updates
from mlarr.numpy import ndarray
from mlarr.optimizer import _rules as rules
from mlarr.optimizer._old_rules import INSTEAD_OF

# From the weight, the raw gradient, the states and the attributes.
type Step = Callable[[ndarray, ndarray, list[ndarray], SimpleNamespace], None]

# Second names of attributes, and the operators that have them.
_RENAMED = {"gamma1": "rho", "gamma2": "momentum", "clip_grad": "clip_gradient"}
_OLD_NAMES = {
    "rmsprop_update": ("gamma1",),
    "rmspropalex_update": ("gamma1", "gamma2"),
    "ftml_update": ("clip_grad",),
}


@jit
def _run(step: Step, grad: ndarray, tables: list[ndarray], is_mixed: bool, **numbers: Any) -> None:
    weight, *states = tables
    master = states.pop() if is_mixed else weight
    step(master, arrays.converted(grad, master.dtype), states, SimpleNamespace(**numbers))
    if is_mixed:
        weight[...] = master


def _as_setting(name: str, value: Any) -> Any:
    if name.startswith("clip_") and value < 0:
        return None
    return float(value) if type(value) is int else value


def _register_update(name: str, step: Step, *states: str, lazy: bool = False, **own: Any) -> None:
    """`lazy` says whether, by default, a row_sparse gradient changes only its own rows."""
    defaults = {"lr": REQUIRED, **own, "wd": 0, "rescale_grad": 1, "clip_gradient": -1}

    def write(weight: ndarray, grad: ndarray, *rest: ndarray, **given: Any) -> ndarray:
        tables, is_mixed = [weight, *rest], "weight32" in states
        check_same_shape(grad, *tables)
        is_lazy = given.pop("lazy_update", lazy) and grad.stype == "row_sparse"
        chosen = defaults | {_RENAMED.get(key, key): value for key, value in given.items()}
        numbers = {key: _as_setting(key, value) for key, value in chosen.items()}
        numbers["is_old"] = modes.mxnet_api == 1
        with modes.Scope(recording=False):
            if is_lazy:
                with updates.rows_of(grad, tables, name) as (rows, parts):
                    _run(step, rows, parts, is_mixed, **numbers)
                return weight
            dense = [arrays.stored_as(each, "") for each in tables]
            _run(step, arrays.stored_as(grad, ""), dense, is_mixed, **numbers)
            for table, values in zip(tables, dense, strict=True):
                arrays.overwrite(table, values)
        return weight

    def update(weight: ndarray, *rest: ndarray, **given: Any) -> ndarray:
        return write(arrays.detached(weight).copy(), *rest, **given)

    attributes = {key: ("float", default) for key, default in defaults.items()}
    attributes |= {old: attributes[_RENAMED[old]] for old in _OLD_NAMES.get(name, ())}
    if name.startswith(("sgd", "mp_sgd", "adam")):
        attributes["lazy_update"] = ("bool", True)
    signed = with_signature(update, ("weight", "grad", *states), **attributes)
    operator(name, auxiliary=states, shapes=alike("grad", *states), in_place=write)(signed)


def _follow(
    rule: Callable[..., None], w: ndarray, g: ndarray, state: Any, a: SimpleNamespace, *more: Any
) -> None:
    preparation = (a.rescale_grad, a.clip_gradient, a.wd)
    if a.is_old and rule in INSTEAD_OF:
        INSTEAD_OF[rule](w, g, state, *preparation, a.lr, *more)
    else:
        rule(w, rules.prepared(g, w, *preparation), state, a.lr, *more)


def _descent(rule: Callable[..., None]) -> Step:
    def step(w: ndarray, g: ndarray, states: list[ndarray], a: SimpleNamespace) -> None:
        velocity, momentum = (states[0], a.momentum) if states else (None, 0)
        _follow(rule, w, g, velocity, a, momentum)

    return step


def _signum(w: ndarray, g: ndarray, states: list[ndarray], a: SimpleNamespace) -> None:
    velocity, *settings = (states[0], a.momentum, a.wd_lh) if states else (None, 0, 0)
    rules.raw_signum(w, g, velocity, a.rescale_grad, a.clip_gradient, a.wd, a.lr, *settings)


def _adam(w: ndarray, g: ndarray, states: list[ndarray], a: SimpleNamespace) -> None:
    _follow(rules.adam, w, g, states, a, a.beta1, a.beta2, a.epsilon)


def _adagrad(w: ndarray, g: ndarray, states: list[ndarray], a: SimpleNamespace) -> None:
    _follow(rules.adagrad, w, g, states[0], a, a.epsilon)


def _rmsprop(w: ndarray, g: ndarray, states: list[ndarray], a: SimpleNamespace) -> None:
    _follow(rules.rmsprop, w, g, states[0], a, a.rho, a.epsilon, a.clip_weights)


def _centered(w: ndarray, g: ndarray, states: list[ndarray], a: SimpleNamespace) -> None:
    squares, mean, velocity = states
    settings = (a.rho, a.momentum, a.epsilon, a.clip_weights)
    _follow(rules.rmsprop_centered, w, g, (mean, squares, velocity), a, *settings)


def _ftrl(w: ndarray, g: ndarray, states: list[ndarray], a: SimpleNamespace) -> None:
    rules.raw_ftrl(w, g, states, a.rescale_grad, a.clip_gradient, a.wd, a.lr, a.lamda1, a.beta)


def _ftml(w: ndarray, g: ndarray, states: list[ndarray], a: SimpleNamespace) -> None:
    _follow(rules.ftml, w, g, states, a, a.beta1, a.beta2, a.epsilon, a.t)


_SGD, _NAG = _descent(rules.sgd), _descent(rules.nag)
_RMSPROP: dict[str, Any] = {"rho": 0.95, "epsilon": 1e-8, "clip_weights": -1}
_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}
_FTML: dict[str, Any] = {**_ADAM, "beta1": 0.6, "t": REQUIRED}

for _prefix, _master in (("", ()), ("mp_", ("weight32",))):
    _register_update(f"{_prefix}sgd_update", _SGD, *_master, lazy=True)
    _register_update(f"{_prefix}sgd_mom_update", _SGD, "mom", *_master, lazy=True, momentum=0)
    _register_update(f"{_prefix}nag_mom_update", _NAG, "mom", *_master, momentum=0)
_register_update("signsgd_update", _signum)
_register_update("signum_update", _signum, "mom", momentum=0, wd_lh=0)
_register_update("adam_update", _adam, "mean", "var", lazy=True, **_ADAM)
_register_update("_sparse_adagrad_update", _adagrad, "history", lazy=True, epsilon=1e-7)
_register_update("rmsprop_update", _rmsprop, "n", **_RMSPROP)
_register_update("rmspropalex_update", _centered, "n", "g", "delta", momentum=0.9, **_RMSPROP)
_register_update("ftrl_update", _ftrl, "z", "n", lazy=True, lamda1=0.01, beta=1)
_register_update("ftml_update", _ftml, "d", "v", "z", **_FTML)


@operator("multi_all_finite", "all_finite", count="num_arrays")
def all_finite(*data: ndarray, init_output: bool = True) -> ndarray:
    """[1] if no element is NaN or infinite, and else [0]."""
    if not init_output:
        raise error.NotImplementedError("init_output=False is not supported; multiply the results")
    verdicts = np.stack([np.all(np.isfinite(each)) for each in data])
    return np.all(verdicts, keepdims=True).astype(dtypes.FLOAT32)


@operator("multi_sum_sq", count="num_arrays")
def multi_sum_sq(*data: ndarray, scale: float = 1) -> ndarray:
    """The sum of squares of each scaled array, as float32."""
    wide = (arrays.converted(each, dtypes.promote(each.dtype, dtypes.FLOAT32)) for each in data)
    return np.stack([np.sum(np.square(each * scale), dtype=dtypes.FLOAT32) for each in wide])
