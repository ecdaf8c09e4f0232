"""Turns an operator of the table into a function on `nd` arrays."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from mlarr import _classic, error
from mlarr._classic import Operator
from mlarr._core import arrays
from mlarr._core.front import Front
from mlarr.ndarray.ndarray import wrap
from mlarr.numpy import ndarray


def _input(value: Any, op: str) -> Any:
    if value is None or isinstance(value, ndarray):
        return value
    raise error.TypeError(f"{op}: inputs must be nd arrays, got {type(value).__name__}")


def deliver(result: Any, out: Any, op: str) -> Any:
    """An operator's result as `nd` arrays, or written to `out`. A lone one is not in a list."""
    results = result if isinstance(result, list | tuple) else [result]
    if out is None:
        return wrap(results[0]) if len(results) == 1 else [*map(wrap, results)]
    targets = out if isinstance(out, list | tuple) else [out]
    if len(targets) != len(results):
        raise error.ValueError(f"{op}: has {len(results)} outputs, but out has {len(targets)}")
    for values, target in zip(results, targets, strict=True):
        arrays.store(values, arrays.unwrapped(target), op)
    return out


def with_defaults_from(out: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    """An operator without inputs makes what fits `out`."""
    given = {key: value for key, value in attributes.items() if value is not None}
    model = arrays.unwrapped(out)
    is_array = isinstance(model, ndarray)
    return {"shape": model.shape, "dtype": model.dtype, **given} if is_array else given


def function_for(operator: Operator, op: str) -> Callable[..., Any]:
    count = -1 if operator.is_variadic else len(operator.inputs)
    fills_out = count == 0 and {"shape", "dtype"} <= operator.attributes.keys()

    def function(*args: Any, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
        given, attributes = (args, kwargs) if len(args) == count else operator.bind(args, kwargs)
        if fills_out:
            attributes = with_defaults_from(out, attributes)
        inputs = [x._array if isinstance(x, Front) else _input(x, op) for x in given]
        try:
            result = operator.call(inputs, attributes, getattr(out, "_array", None))
        except error.MXNetError as cause:
            if name is not None:
                cause.add_note(f"in the op named {name!r}")
            raise
        return wrap(result) if out is None and type(result) is ndarray else deliver(result, out, op)

    function.__name__ = function.__qualname__ = op
    function.__module__ = "mlarr.ndarray"
    function.__doc__ = f"MXNet's operator `{operator.name}`. {operator.function.__doc__ or ''}"
    function.__signature__ = inspect.signature(operator.function)  # type: ignore[attr-defined]
    return function


def expose(
    module: dict[str, Any], prefix: str = ""
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """See `_classic.expose`."""
    return _classic.expose(module, function_for, prefix)
