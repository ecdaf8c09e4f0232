"""The functions of `npx`, on symbols."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlarr.symbol import _calls
from mlarr.symbol._compose import compose
from mlarr.symbol._inference import declared
from mlarr.symbol._layers import operator_arguments, operator_behind
from mlarr.symbol.contrib import cond as cond
from mlarr.symbol.contrib import foreach as foreach
from mlarr.symbol.contrib import while_loop as while_loop
from mlarr.symbol.numpy._functions import expose
from mlarr.symbol.numpy._symbol import _Symbol, function_at


def _declared_shape(weight: Any) -> Any:
    return declared(weight._heads[0].node)[0] if hasattr(weight, "_heads") else None


def _function_at(path: str) -> Callable[..., Any]:
    eager, hint = _calls.functions()[path], path.removeprefix("npx.")
    op = operator_behind(hint)
    if op is None or op.is_variadic:
        return function_at(path)

    def function(*args: Any, name: str | None = None, **kwargs: Any) -> Any:
        # As in `sym`, weights that are left out become variables.
        if not args or (not kwargs.keys() >= {*op.required_inputs[len(args) :]}):
            return _Symbol(compose(op, op.name, args, {**kwargs, "name": name}).entries())
        inputs, attributes = operator_arguments(op, eager, args, kwargs, _declared_shape)
        result = _Symbol(compose(op, op.name, (), {**inputs, **attributes, "name": name}).entries())
        return list(result) if len(result) > 1 else result

    function.__name__ = function.__qualname__ = hint
    function.__doc__ = eager.__doc__
    return function


__getattr__, __dir__ = expose(globals(), "npx", _function_at)
