"""The functions of `sym` that are not simply an operator."""

from __future__ import annotations

import builtins
import math
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from mlarr import attribute, error
from mlarr._classic import Operator
from mlarr._classic.attributes import DTYPE_NUMBERS, to_text
from mlarr._core import dtypes
from mlarr._core.arguments import as_int, as_sequence, check_choice
from mlarr.base import numeric_types
from mlarr.symbol import _json_reader
from mlarr.symbol._compose import checked_notes, compose
from mlarr.symbol._nodes import STYPE_NUMBERS, Entry, Node, is_note
from mlarr.symbol.symbol import Symbol, combine

__all__ = [
    *("Group", "Variable", "arange", "eye", "fromjson", "full", "histogram", "hypot", "linspace"),
    *(
        "load",
        "load_json",
        "maximum",
        "minimum",
        "ones",
        "pow",
        "power",
        "split_v2",
        "var",
        "zeros",
    ),
]


def function_for(op: Operator, name: str) -> Callable[..., Symbol]:
    def function(*args: Any, **kwargs: Any) -> Symbol:
        return Symbol(compose(op, name, args, kwargs).entries())

    function.__name__ = function.__qualname__ = name
    function.__doc__ = op.function.__doc__
    return function


def var(
    name: str,
    attr: Mapping[str, str] | None = None,
    shape: Any = None,
    lr_mult: float | None = None,
    wd_mult: float | None = None,
    dtype: Any = None,
    init: Any = None,
    stype: str | None = None,
    profiler_scope: str | None = None,
    **kwargs: Any,
) -> Symbol:
    """An input of a graph. A size of 0 or -1 in `shape` is unknown.

    Further keywords, which must look like `__key__`, become attributes.
    """
    if not isinstance(name, str):
        raise error.TypeError(f"var: name must be a string, got {name!r}")
    if not builtins.all(map(is_note, kwargs)):
        raise error.ValueError(f"var: further keywords must look like __key__, got {list(kwargs)}")
    if shape is not None:
        shape = [as_int(size, "var", "a size") for size in as_sequence(shape)]
    if dtype is not None:
        dtype = DTYPE_NUMBERS.index(dtypes.as_dtype(dtype, "var").name)
    if stype is not None:
        check_choice(stype, STYPE_NUMBERS, "var", "stype")
    stated = {
        "__shape__": shape,
        "__lr_mult__": lr_mult,
        "__wd_mult__": wd_mult,
        "__dtype__": dtype,
        "__init__": init.dumps() if hasattr(init, "dumps") else init,
        "__storage_type__": stype and STYPE_NUMBERS.index(stype),
        "__profiler_scope__": profiler_scope,
        **kwargs,
    }
    notes = checked_notes(attribute.current().get(attr), "var")
    notes.update({key: to_text(value) for key, value in stated.items() if value is not None})
    return Symbol([Entry(Node(name, notes=notes))])


Variable = var


def Group(symbols: Iterable[Symbol], create_fn: type[Symbol] = Symbol) -> Symbol:
    """One symbol with the outputs of all."""
    members = list(symbols) if isinstance(symbols, Iterable) else []
    if not members or not builtins.all(isinstance(member, Symbol) for member in members):
        raise error.TypeError(f"Group: expected a list of symbols, got {symbols!r}")
    return create_fn([entry for member in members for entry in member._heads])


def load(fname: str | os.PathLike[str]) -> Symbol:
    """Read a `-symbol.json` file from any release of MXNet."""
    return Symbol(_json_reader.read_file(fname))


def fromjson(json_str: str) -> Symbol:
    """Like `load`, from the file's text."""
    if not isinstance(json_str, str):
        raise error.TypeError(f"fromjson: expected a string, got {type(json_str).__name__}")
    return Symbol(_json_reader.read(json_str, "fromjson: the text"))


load_json = fromjson


def _binary(name: str, reflected: str, on_numbers: Callable[..., Any]) -> Callable[..., Any]:
    def function(left: Any, right: Any) -> Any:
        if isinstance(left, numeric_types) and isinstance(right, numeric_types):
            return on_numbers(left, right)
        return combine(left, right, f"_{name}", f"_{name}_scalar", f"_{reflected}_scalar")

    function.__name__ = name
    function.__doc__ = f"The elementwise {name} of symbols of one shape, or numbers."
    return function


maximum = _binary("maximum", "maximum", builtins.max)
minimum = _binary("minimum", "minimum", builtins.min)
hypot = _binary("hypot", "hypot", math.hypot)
pow = power = _binary("power", "rpower", builtins.pow)


def _source(op: str, dtype: Any, **attributes: Any) -> Symbol:
    return Symbol._apply(op, dtype=dtypes.as_dtype(dtype, op, dtypes.FLOAT32), **attributes)


def zeros(shape: Any, dtype: Any = None, **kwargs: Any) -> Symbol:
    """Zeros. A size of 0 follows from the nodes that read them, if it can."""
    return _source("_zeros", dtype, shape=shape, **kwargs)


def ones(shape: Any, dtype: Any = None, **kwargs: Any) -> Symbol:
    """Like `zeros`."""
    return _source("_ones", dtype, shape=shape, **kwargs)


def full(shape: Any, val: float, dtype: Any = None, **kwargs: Any) -> Symbol:
    """Like `zeros`, with every element `val`."""
    return _source("_full", dtype, shape=shape, value=val, **kwargs)


def eye(N: int, M: int = 0, k: int = 0, dtype: Any = None, **kwargs: Any) -> Symbol:
    """Ones on diagonal `k` of N rows and M columns. An M of 0 means N."""
    return _source("_eye", dtype, N=N, M=M, k=k, **kwargs)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool = False,
    name: str | None = None,
    dtype: Any = None,
) -> Symbol:
    """Evenly spaced values before `stop`, each `repeat` times."""
    options = {"step": step, "repeat": repeat, "infer_range": infer_range, "name": name}
    return _source("_arange", dtype, start=start, stop=stop, **options)


def linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    name: str | None = None,
    dtype: Any = None,
) -> Symbol:
    """`num` evenly spaced values."""
    return _source(
        "_linspace", dtype, start=start, stop=stop, num=num, endpoint=endpoint, name=name
    )


def histogram(a: Symbol, bins: Any = 10, range: Any = None, **kwargs: Any) -> Symbol:
    """The counts and the edges. `bins` is a symbol of edges, or a number that needs `range`."""
    if isinstance(bins, Symbol):
        return Symbol._apply("_histogram", a, bins, **kwargs)
    if range is None:
        raise error.ValueError(f"histogram: {bins} bins need a range")
    return Symbol._apply("_histogram", a, bin_cnt=bins, range=range, **kwargs)


def split_v2(
    ary: Symbol, indices_or_sections: Any, axis: int = 0, squeeze_axis: bool = False
) -> Symbol:
    """Cut into a number of equal parts, or at the given indices."""
    if isinstance(indices_or_sections, tuple | list):
        cuts = {"indices": (0, *indices_or_sections)}
    else:
        cuts = {"indices": (), "sections": indices_or_sections}
    return Symbol._apply("_split_v2", ary, axis=axis, squeeze_axis=squeeze_axis, **cuts)
