"""libsvm files: on each line a label, then `index:value` for each feature that is not zero."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple, NoReturn

import numpy

from mlarr._core import dtypes, text
from mlarr._core.dtypes import DType
from mlarr._formats.lines import Host, narrowed, parse_blocks, parse_number, parse_numbers

# Indices are parsed as float64, along with the values.
MOST_FEATURES = 2**53

_IGNORED = re.compile(r"#.*|qid:\d+(?!\S)")
_ODD_SPACE = re.compile(r"[^\S\n\t ]")
_SPACES = str.maketrans("\n\t:", "   ")


class Examples(NamedTuple):
    labels: Host
    counts: Host  # The features of each example.
    indices: Host
    values: Host


def read(path: str, op: str, width: int, dtype: DType) -> Examples:
    """Indices count from 0 and are below `width`. Comments and query ids are dropped."""
    parse = functools.partial(_parse, width, dtype)
    blocks = [parse("", 1), *parse_blocks(path, op, parse)]
    return Examples(*map(numpy.concatenate, zip(*blocks, strict=True)))


def _parse(width: int, dtype: DType, block: str, first_number: int) -> Examples:
    if "#" in block or "qid" in block:
        block = _IGNORED.sub("", text.ERROR_MARK.sub("＃", block))
    if not block.isascii():
        block = _ODD_SPACE.sub(" ", block)
    return _parse_quickly(width, dtype, block) or _explain(width, dtype, block, first_number)


def _parse_quickly(width: int, dtype: DType, block: str) -> Examples | None:
    """Finds each number's role from the characters around it. None if anything is amiss."""
    characters = numpy.frombuffer(f"\n{block}\n".encode(), "uint8")
    is_colon = characters == ord(":")
    is_gap = (characters <= ord(" ")) | is_colon
    # A number lies between two edges.
    edges = numpy.flatnonzero(is_gap[1:] != is_gap[:-1])
    is_value, is_index = is_colon[edges[::2]], is_colon[edges[1::2] + 1]
    starts_line = numpy.zeros(len(is_value) + 1, bool)
    starts_line[edges[::2].searchsorted(numpy.flatnonzero(characters == ord("\n")))] = True
    is_label = starts_line[:-1]
    if (
        (is_label.view("uint8") + is_index + is_value != 1).any()
        or (is_index[:-1] != is_value[1:]).any()
        or not is_colon.sum() == is_index.sum() == is_value.sum()
    ):
        return None
    words = [block.translate(_SPACES)]
    table = parse_numbers(words, dtypes.FLOAT64, None) if len(edges) else numpy.empty((1, 0))
    if table is None or table.size != len(is_label):
        return None
    numbers = table[0]
    indices = narrowed(numbers[is_index], numpy.dtype("int32" if width < 2**31 else "int64"))
    labels, values = narrowed(numbers[is_label], dtype), narrowed(numbers[is_value], dtype)
    if indices is None or labels is None or values is None:
        return None
    if ((indices < 0) | (indices >= width)).any():
        return None
    return Examples(labels, numpy.diff(numpy.flatnonzero(starts_line)) // 2, indices, values)


def _explain(width: int, dtype: DType, block: str, first_number: int) -> NoReturn:
    for number, line in enumerate(block.replace("＃", "#").split("\n"), first_number):
        try:
            _check_line(width, dtype, line)
        except ValueError as cause:
            raise ValueError(f"line {number}: {cause}") from None
    raise ValueError(f"lines {first_number} to {number} are not in the libsvm format")


def _check_line(width: int, dtype: DType, line: str) -> None:
    words = line.split()
    if not words:
        return
    if ":" in words[0] or "," in words[0]:
        raise ValueError(f"expected one label first, got {words[0][:40]!r}")
    parse_number(words[0], dtype)
    for word in words[1:]:
        index, _, value = word.partition(":")
        if not (index and value):
            raise ValueError(f"expected index:value, got {word[:40]!r}")
        if not 0 <= parse_number(index, dtypes.INT64) < width:
            raise ValueError(
                f"index {index} is out of range for {width} features, which count from 0"
            )
        parse_number(value, dtype)
    if odd := re.search(r"[^\t -~]", " ".join(words)):
        raise ValueError(f"it has the character {odd[0]!r}")
