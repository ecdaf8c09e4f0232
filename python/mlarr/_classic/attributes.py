"""Operators' attributes, from and to the strings of MXNet's symbols. Nothing is evaluated.

An attribute's annotation picks its reader. A reader takes a string or a Python value, and raises
ValueError or TypeError if it cannot. Traced sizes and numbers pass through.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import Any

import numpy

from mlarr._core import dtypes
from mlarr._core.arguments import as_sequence, is_array
from mlarr._graph.size import Size
from mlarr.device import Device

# An entry may be None, as in the bounds of a slice.
type Ints = tuple[Any, ...]
type Floats = tuple[float, ...]
type Reader = Callable[[Any], Any]

# A dtype's position is the number that MXNet's files give it.
DTYPE_NUMBERS = (
    *("float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool"),
    *("int16", "uint16", "uint32", "uint64", "bfloat16"),
)

_WORDS = {"None": None, "True": True, "true": True, "False": False, "false": False}
_CLOSERS = {"(": ")", "[": "]"}
_DEEPEST = 8
_TOKEN = re.compile(r"[()\[\],]|[^()\[\],\s]+")
_INTEGER = re.compile(r"[+-]?\d{1,20}L?", re.ASCII)
_FLOAT = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)", re.ASCII | re.I)
_DEVICE = re.compile(r"(cpu|gpu|cpu_pinned)\((\d{1,9})\)")
# NumPy 2 prints the numbers in a tuple like this.
_NUMPY_SCALAR = re.compile(r"\bnp\.(?:u?int|float)\d+\(([^()]*)\)")


def _atom(word: str) -> Any:
    if word in _WORDS:
        return _WORDS[word]
    if _INTEGER.fullmatch(word):
        return int(word.removesuffix("L"))
    return float(word) if _FLOAT.fullmatch(word) else word.strip("'\"")


def _take(tokens: list[str], depth: int) -> Any:
    """Remove one value from the end of the reversed `tokens`."""
    if not tokens or tokens[-1] in ",)]" or depth > _DEEPEST:
        raise ValueError
    token = tokens.pop()
    if token not in _CLOSERS:
        return _atom(token)
    items = []
    while tokens[-1:] != [_CLOSERS[token]]:
        items.append(_take(tokens, depth + 1))
        if tokens[-1:] == [","]:
            tokens.pop()
        elif tokens[-1:] != [_CLOSERS[token]]:
            raise ValueError
    tokens.pop()
    return tuple(items)


def read_literal(value: Any) -> Any:
    """None, a bool, a number or nested tuples of those. Any other text stays as it is."""
    if not isinstance(value, str):
        return value.item() if isinstance(value, numpy.generic) else value
    tokens = _TOKEN.findall(_NUMPY_SCALAR.sub(r"\1", value))[::-1]
    try:
        parsed = _take(tokens, 0)
    except ValueError:
        return value
    return value if tokens else parsed


def read_int(value: Any) -> Any:
    if type(value) is int or type(value) is Size:
        return value
    value = read_literal(value)
    return int(value) if type(value) is float and value.is_integer() else operator.index(value)


def read_number(value: Any) -> Any:
    """An int stays one, so that it loses no digits."""
    value = read_literal(value)
    if type(value) in (float, int, Size) or (is_array(value) and value._lazy is not None):
        return value
    return float(value)


def read_bool(value: Any) -> bool:
    if type(value) is bool:
        return value
    value = read_literal(value)
    if value not in (0, 1):
        raise ValueError
    return bool(value)


def read_text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _items(value: Any) -> tuple[Any, ...]:
    value = read_literal(value)
    if isinstance(value, str):
        raise ValueError
    return as_sequence(value)


def read_ints(value: Any) -> Ints:
    if type(value) is int:
        return (value,)
    if type(value) is tuple and set(map(type, value)) == {int}:
        return value
    return tuple([None if item is None else read_int(item) for item in _items(value)])


def read_floats(value: Any) -> Floats:
    return tuple(map(read_number, _items(value)))


def read_dtype(value: Any) -> dtypes.DType | None:
    value = read_literal(value) if isinstance(value, str) else value
    if type(value) is int:
        if not -1 <= value < len(DTYPE_NUMBERS):
            raise ValueError
        value = None if value < 0 else DTYPE_NUMBERS[value]
    return None if value is None else dtypes.as_dtype(value, "dtype")


def read_device(value: Any) -> Device | None:
    if isinstance(value, Device):
        return value
    if not read_text(value):
        return None
    match = _DEVICE.fullmatch(value)
    if match is None:
        raise ValueError
    # A file's GPU is where it was made, and says nothing about the values.
    return None if match[1] == "gpu" else Device(match[1], int(match[2]))


# For each annotation, its reader and what an error calls it.
READERS: dict[str, tuple[Reader, str]] = {
    "int": (read_int, "an integer"),
    "float": (read_number, "a number"),
    "bool": (read_bool, "true or false"),
    "str": (read_text, "a string"),
    "Ints": (read_ints, "a tuple of integers"),
    "Floats": (read_floats, "a tuple of numbers"),
    "DType": (read_dtype, "a dtype"),
    "Device": (read_device, "a device"),
    "Any": (read_literal, "a literal"),
}


def to_text(value: Any) -> str:
    """The string that MXNet, and the readers here, take for `value`."""
    if isinstance(value, tuple | list):
        return f"({', '.join(map(to_text, value))}{',' * (len(value) == 1)})"
    return numpy.dtype(value).name if isinstance(value, type) else str(value)
