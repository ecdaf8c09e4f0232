"""The helpers of `test_utils` that run a symbol.

A `location` is a list or a dict of the arguments. NumPy's arrays in it get `dtype`, or keep theirs
if that is "asnumpy".
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy

import mlarr
from mlarr import error
from mlarr.base import _as_list
from mlarr.device import Device
from mlarr.executor import Executor, _by_name, _requests
from mlarr.symbol.symbol import Symbol

type Host = numpy.ndarray[Any, Any]


def _arrays(given: Any, names: Sequence[str], dtype: Any) -> dict[str, Any]:
    if isinstance(given, Mapping) and not given.keys() <= set(names):
        raise error.ValueError(f"expected arrays for {list(names)}, got {list(given)}")

    def array(value: Any) -> Any:
        if hasattr(value, "asnumpy"):
            return value.copy()
        return mlarr.nd.array(value, dtype=value.dtype if dtype == "asnumpy" else dtype)

    return {name: array(value) for name, value in _by_name(given, names, "the arrays").items()}


def _bind(
    sym: Symbol,
    ctx: Device | None,
    location: Any,
    aux_states: Any,
    dtype: Any,
    grad_req: Any = "null",
    stypes: Mapping[str, str | None] | None = None,
) -> Executor:
    """Dense gradients start random, so that one which is wrongly added to, or kept, shows."""
    arguments = _arrays(location, sym.list_arguments(), dtype)
    gradients = {}
    for name in _requests(grad_req, sym.list_arguments()):
        like, stype = arguments[name], (stypes or {}).get(name) or "default"
        if stype == "default":
            gradients[name] = mlarr.nd.array(numpy.random.normal(size=like.shape), dtype=like.dtype)
        else:
            gradients[name] = mlarr.nd.zeros(like.shape, dtype=like.dtype, stype=stype)
    states = _arrays(aux_states, sym.list_auxiliary_states(), dtype)
    return sym.bind(ctx, arguments, gradients, grad_req, states)


def _gradients(executor: Executor, out_grads: Any) -> dict[str, Host]:
    """What `backward` contributes to each gradient."""
    requests = executor._requests
    before = {name: executor.grad_dict[name].asnumpy() for name in requests}
    executor.backward(out_grads)
    after = {name: executor.grad_dict[name].asnumpy() for name in requests}
    return {n: after[n] - before[n] if requests[n] == "add" else after[n] for n in requests}


def _compare(actual: Any, expected: Any, what: str, *tolerances: Any, **options: Any) -> None:
    names = (what, "the expected value")
    mlarr.test_utils.assert_almost_equal(actual, expected, *tolerances, names, **options)


def simple_forward(
    sym: Symbol, ctx: Device | None = None, is_train: bool = False, **inputs: Any
) -> Any:
    """The output, or the list of several, as NumPy arrays."""
    outputs = [each.asnumpy() for each in _bind(sym, ctx, inputs, None, None).forward(is_train)]
    return outputs[0] if len(outputs) == 1 else outputs


def check_symbolic_forward(
    sym: Symbol,
    location: Any,
    expected: Any,
    rtol: float | None = None,
    atol: float | None = None,
    aux_states: Any = None,
    ctx: Device | None = None,
    equal_nan: bool = False,
    dtype: Any = "float32",
) -> list[Any]:
    """Compare the outputs with a list or a dict of values, and return them."""
    names = sym.list_outputs()
    outputs = _bind(sym, ctx, location, aux_states, dtype).forward()
    wanted = [expected[name] for name in names] if isinstance(expected, Mapping) else expected
    for name, output, values in zip(names, outputs, wanted, strict=False):
        _compare(output, values, name, rtol, atol, equal_nan=equal_nan)
    return outputs


def check_symbolic_backward(
    sym: Symbol,
    location: Any,
    out_grads: Any,
    expected: Any,
    rtol: float | None = None,
    atol: float | None = None,
    aux_states: Any = None,
    grad_req: Any = "write",
    ctx: Device | None = None,
    grad_stypes: Mapping[str, str | None] | None = None,
    equal_nan: bool = False,
    dtype: Any = "float32",
) -> dict[str, Any]:
    """Compare the gradients with a list or a dict of values, and return them by name."""
    names = sym.list_arguments()
    wanted = expected if isinstance(expected, Mapping) else dict(zip(names, expected, strict=False))
    requests = {name: r for name, r in _requests(grad_req, names).items() if name in wanted}
    executor = _bind(sym, ctx, location, aux_states, dtype, requests, grad_stypes)
    executor.forward(is_train=True)
    for name, gradient in _gradients(executor, out_grads).items():
        _compare(gradient, wanted[name], f"the gradient of {name}", rtol, atol, equal_nan=equal_nan)
    return {name: executor.grad_dict[name] for name in requests}


def check_numeric_gradient(
    sym: Symbol,
    location: Any,
    aux_states: Any = None,
    numeric_eps: float | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    grad_nodes: Any = None,
    use_forward_train: bool = True,
    ctx: Device | None = None,
    grad_stype_dict: Mapping[str, str] | None = None,
    dtype: Any = "float32",
) -> None:
    """Compare the gradients of `grad_nodes` with central differences in float64."""
    names = sym.list_arguments() if grad_nodes is None else grad_nodes
    requests = names if isinstance(names, Mapping) else dict.fromkeys(names, "write")
    executor = _bind(sym, ctx, location, aux_states, dtype, requests, grad_stype_dict)
    inputs = {k: x.asnumpy() for k, x in {**executor.arg_dict, **executor.aux_dict}.items()}
    points = {k: x.astype("float64") if x.dtype.kind == "f" else x for k, x in inputs.items()}
    outputs = executor.forward(is_train=use_forward_train)
    weights = [numpy.asarray(numpy.random.uniform(0.5, 1.5, each.shape)) for each in outputs]
    gradients = _gradients(executor, weights)

    arguments, states = (
        {name: points[name] for name in group} for group in (executor.arg_dict, executor.aux_dict)
    )
    exact = _bind(sym, ctx, arguments, states, "asnumpy")
    step = (numeric_eps or 1e-5) / 2

    def value_with(name: str, index: Any, change: float) -> float:
        moved = points[name].copy()
        moved[index] += change
        exact.copy_params_from({**arguments, name: moved}, states)
        pairs = zip(exact.forward(use_forward_train), weights, strict=True)
        return float(sum((output.asnumpy() * weight).sum() for output, weight in pairs))

    for name, gradient in gradients.items():
        if points[name].dtype.kind == "f":
            slopes = numpy.empty(gradient.shape)
            for index in numpy.ndindex(gradient.shape):
                rise = value_with(name, index, step) - value_with(name, index, -step)
                slopes[index] = rise / (2 * step)
            # Differences are less exact than a gradient in float64.
            tolerances = (1e-4 if rtol is None else rtol, 1e-5 if atol is None else atol)
            is_wide = gradient.dtype == numpy.float64
            _compare(
                gradient,
                slopes,
                f"the gradient of {name}",
                *(tolerances if is_wide else (rtol, atol)),
            )


def check_consistency(
    sym: Symbol | Sequence[Symbol],
    ctx_list: Sequence[Mapping[str, Any]],
    scale: float = 1.0,
    grad_req: Any = "write",
    arg_params: Mapping[str, Any] | None = None,
    aux_params: Mapping[str, Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    *,
    equal_nan: bool = False,
) -> dict[str, Host]:
    """Bind with each dict of keywords, and compare outputs and gradients on one random input.

    It returns those of the executor with the widest dtype, by name.
    """
    symbols = [sym] * len(ctx_list) if isinstance(sym, Symbol) else _as_list(sym)
    pairs = zip(symbols, ctx_list, strict=True)
    executors = [each.simple_bind(grad_req=grad_req, **options) for each, options in pairs]
    arguments = executors[0].arg_dict
    values = {name: numpy.random.normal(0, scale, x.shape) for name, x in arguments.items()}
    heads = [numpy.random.normal(size=output.shape) for output in executors[0].outputs]
    results = []
    for executor in executors:
        executor.copy_params_from({**values, **(arg_params or {})}, aux_params)
        outputs = [output.asnumpy() for output in executor.forward(is_train=grad_req != "null")]
        named = dict(zip(symbols[0].list_outputs(), outputs, strict=True))
        results.append({**named, **_gradients(executor, heads)})
    widest = max(results, key=lambda result: next(iter(result.values())).dtype.itemsize)
    for number, result in enumerate(results):
        for name, array in result.items():
            what = f"{name} of executor {number}"
            _compare(array, widest[name], what, rtol, atol, equal_nan=equal_nan)
    return widest


def same_symbol_structure(sym1: Symbol, sym2: Symbol) -> bool:
    """Whether the graphs have the same operators, connected in the same way."""
    first, second = (
        [(node["op"], node["inputs"]) for node in json.loads(each.tojson())["nodes"]]
        for each in (sym1, sym2)
    )
    return first == second
