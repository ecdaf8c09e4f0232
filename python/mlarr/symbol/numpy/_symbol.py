"""`_Symbol`: a symbol with the operators and methods of an `np` array."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from mlarr import error
from mlarr._classic import METHODS
from mlarr.symbol import _calls, _functions
from mlarr.symbol.numpy._functions import call
from mlarr.symbol.symbol import Symbol

_ARITHMETIC = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "mod": "mod"},
    **{"floordiv": "floor_divide", "pow": "power", "matmul": "matmul", "and": "bitwise_and"},
    **{"or": "bitwise_or", "xor": "bitwise_xor"},
}
_OTHER_OPERATORS = {
    **{"eq": "equal", "ne": "not_equal", "gt": "greater", "ge": "greater_equal", "lt": "less"},
    **{"le": "less_equal", "neg": "negative", "abs": "absolute", "invert": "invert"},
}
_METHODS = """
    all any argmax argmin argsort clip copy cumsum diagonal dot max mean min prod ravel
    repeat round sort squeeze std sum swapaxes take trace var
""".split()  # noqa: SIM905


class _Symbol(Symbol):
    """A symbol that broadcasts and promotes as `np` arrays do."""

    __slots__ = ()
    __hash__ = Symbol.__hash__
    _is_numpy = True

    def __getitem__(self, index: Any) -> Any:
        """Elements as of an array, or some of several outputs."""
        if len(self) > 1 or isinstance(index, str):
            return super().__getitem__(index)
        return _Symbol(call("index", self, index).entries())

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def shape(self) -> Any:
        raise error.TracingError("shape: a symbol has none until it is bound; see infer_shape()")

    def transpose(self, *axes: Any) -> Any:
        order = axes[0] if len(axes) == 1 else axes or None
        return _Symbol(call("np.transpose", self, order).entries())

    def reshape(self, *shape: Any, **kwargs: Any) -> Any:
        sizes = shape[0] if len(shape) == 1 else shape
        return _Symbol(call("np.reshape", self, sizes, **kwargs).entries())

    def flatten(self) -> Any:
        return self.reshape(-1)


def function_at(path: str) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        result = _Symbol(call(path, *args, **kwargs).entries())
        return list(result) if len(result) > 1 or path.endswith("split") else result

    function.__name__ = function.__qualname__ = path.rpartition(".")[2]
    function.__doc__ = _calls.functions()[path].__doc__
    return function


def _reflected(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, other: function(other, self)


def _missing(name: str) -> property:
    def refuse(self: _Symbol) -> None:
        raise AttributeError(f"_Symbol has no method {name!r}; as_nd_ndarray() gives one that has")

    return property(refuse)


for _name in set(METHODS) - vars(_Symbol).keys():
    setattr(_Symbol, _name, _missing(_name))
for _name in _METHODS:
    setattr(_Symbol, _name, function_at(f"np.{_name}"))
for _method, _name in (_ARITHMETIC | _OTHER_OPERATORS).items():
    setattr(_Symbol, f"__{_method}__", function_at(f"np.{_name}"))
for _method, _name in _ARITHMETIC.items():
    setattr(_Symbol, f"__r{_method}__", _reflected(function_at(f"np.{_name}")))


def load(fname: str | os.PathLike[str]) -> _Symbol:
    """Like `sym.load`."""
    return _functions.load(fname).as_np_ndarray()


def load_json(json_str: str) -> _Symbol:
    """Like `sym.fromjson`."""
    return _functions.fromjson(json_str).as_np_ndarray()
