"""Tables of numbers in CSV files. Semicolons, tabs or spaces may stand for the commas."""

from __future__ import annotations

import re

import numpy

from mlarr._core import text
from mlarr._core.dtypes import DType
from mlarr._formats.lines import Host, parse_blocks, parse_number, parse_numbers

_COMMENT = re.compile(r'(?m)(^")?#.*')
_EMPTY_ROW = re.compile(r'[\s,;"]*')
# A title has a letter, but is not one of the ways to write a missing value.
_TITLE = re.compile(r"(?i)(?!(?:n/?a|nan|null|none|true|false|inf|infinity)$)[^-+.\d＃]*[^\W\d]")


def read(path: str, op: str, width: int, dtype: DType) -> Host:
    """The rows of `width` numbers. A file's first row is skipped if it holds only titles."""
    blocks = parse_blocks(path, op, _Parser(width, dtype))
    return numpy.concatenate([numpy.empty((0, width), dtype), *blocks])


class _Parser:
    def __init__(self, width: int, dtype: DType) -> None:
        self._width, self._dtype = width, dtype
        self._delimiter: str | None = None
        self._has_begun = False

    def __call__(self, block: str, first_number: int) -> Host:
        self._has_begun &= first_number > 1
        if "#" in block:
            block = _COMMENT.sub("", text.ERROR_MARK.sub("＃", block))
        numbered = enumerate(block.split("\n"), first_number)
        rows = {number: line for number, line in numbered if not _EMPTY_ROW.fullmatch(line)}
        if rows and not self._has_begun:
            self._begin(rows)
        if not rows:
            return numpy.empty((0, self._width), self._dtype)
        table = parse_numbers([*rows.values()], self._dtype, self._delimiter)
        if table is not None and table.shape[1] == self._width:
            return table
        return numpy.array([self._parse_row(*row) for row in rows.items()], self._dtype)

    def _begin(self, rows: dict[int, str]) -> None:
        self._has_begun = True
        number, line = next(iter(rows.items()))
        unquoted = re.sub(r'"[^"]*"|(?<=,)\t+', "", line)
        self._delimiter = next((mark for mark in ";\t,|" if mark in unquoted.strip()), None)
        if self._width == 1 or unquoted.endswith(","):
            self._delimiter = self._delimiter or ","
        titles = self._fields(line)
        if len(titles) == self._width and all(map(_TITLE.match, titles)):
            del rows[number]

    def _fields(self, line: str) -> list[str]:
        import csv

        fields = line.split(self._delimiter)
        if '"' in line:
            try:
                reader = csv.reader([line], delimiter=self._delimiter or " ", skipinitialspace=True)
                fields = next(reader)
            except csv.Error as cause:
                raise ValueError(cause) from None
        fields = [field.strip() for field in fields]
        while len(fields) > self._width and not fields[-1]:
            fields.pop()
        return fields

    def _parse_row(self, number: int, line: str) -> list[int | float]:
        fields, row = self._fields(line), []
        if len(fields) != self._width:
            raise ValueError(
                f"line {number} has {len(fields)} fields, but the shape needs {self._width}:"
                f" {line[:60]!r}"
            )
        for column, field in enumerate(fields, 1):
            try:
                row.append(parse_number(field.replace("＃", "#"), self._dtype))
            except ValueError as cause:
                raise ValueError(f"line {number}, field {column}: {cause}") from None
        return row
