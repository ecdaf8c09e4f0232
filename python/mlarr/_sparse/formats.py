"""Storage types. A *storage* is the text of a `#sparse_tensor.encoding`, or "" for dense arrays.

Users name one with an *stype*, such as "csr". Nothing here loads MLIR.
"""

from __future__ import annotations

import functools
import re
from typing import Any, NamedTuple

from mlarr import _runtime, error
from mlarr._core.arguments import Shape, as_int, as_sequence
from mlarr._core.dtypes import DType
from mlarr._graph.size import Size

DENSE = ""

_MATRIX_LEVELS = {
    "csr": "d0 : dense, d1 : compressed",
    "csc": "d1 : dense, d0 : compressed",
    "coo": "d0 : compressed(nonunique), d1 : singleton",
    "dcsr": "d0 : compressed, d1 : compressed",
}
_BLOCK_LEVELS = (
    "d0 floordiv {0} : dense, d1 floordiv {1} : compressed, d0 mod {0} : dense, d1 mod {1} : dense"
)
_BLOCK_NAME = re.compile(r"bsr\(\s*(\d{1,9})\s*,\s*(\d{1,9})\s*\)")
_NARROW_LIMIT = 2**31


class Level(NamedTuple):
    """One step of the way to an element. It runs over `axis`, or its blocks, or one block."""

    axis: int
    kind: str
    is_unique: bool
    divisor: int
    modulus: int

    def size(self, shape: Shape) -> Any:
        return self.modulus or shape[self.axis] // (self.divisor or 1)


class Part(NamedTuple):
    """An index array: the "positions" or the "coordinates" of a level."""

    kind: str
    level: int
    dtype: DType


class Format(NamedTuple):
    storage: str
    levels: tuple[Level, ...]
    parts: tuple[Part, ...]

    @property
    def rank(self) -> int:
        return len({level.axis for level in self.levels})

    def entry_shape(self, shape: Shape) -> Shape:
        """The shape of one stored entry: the sizes of the dense levels at the end."""
        return tuple(level.size(shape) for level in self.levels[self.parts[-1].level + 1 :])


@functools.lru_cache(maxsize=1024)
def describe(text: str) -> Format:
    storage, levels, parts = _runtime.describe_storage(text)
    return Format(storage, tuple(map(Level._make, levels)), tuple(map(Part._make, parts)))


def _encoding(rank: int, levels: str, *, narrow: bool = False) -> str:
    axes = ", ".join(f"d{axis}" for axis in range(rank))
    width = ", crdWidth = 32" if narrow else ""
    return describe(f"#sparse_tensor.encoding<{{ map = ({axes}) -> ({levels}){width} }}>").storage


@functools.cache
def row_sparse(rank: int) -> str:
    levels = ["d0 : compressed", *(f"d{axis} : dense" for axis in range(1, rank))]
    return _encoding(rank, ", ".join(levels))


@functools.cache
def coordinate_list(rank: int) -> str:
    """COO, of any rank."""
    kinds = ["compressed", *["singleton"] * (rank - 1)]
    levels = [f"d{i} : {kind}" + "(nonunique)" * (i < rank - 1) for i, kind in enumerate(kinds)]
    return _encoding(rank, ", ".join(levels))


@functools.lru_cache(maxsize=1024)
def stype_of(storage: str) -> str:
    """The name of the layout, whatever the width of its indices. Without a name, the text."""
    if not storage:
        return "default"
    layout = describe(storage)
    known = {"row_sparse": row_sparse(layout.rank)}
    if layout.rank == 2:
        known.update({name: _encoding(2, levels) for name, levels in _MATRIX_LEVELS.items()})
        block = tuple(level.modulus for level in layout.levels if level.modulus)
        if len(block) == 2:
            known[f"bsr{block}"] = _encoding(2, _BLOCK_LEVELS.format(*block))
    matches = (name for name, text in known.items() if describe(text).levels == layout.levels)
    return next(matches, storage)


def is_row_sparse(storage: str) -> bool:
    return stype_of(storage) == "row_sparse"


def is_narrow_enough(shape: Shape) -> bool:
    """Whether 32 bits hold every coordinate. A size that depends on data may be anything."""
    return all(
        not (isinstance(size, Size) and size.scope.hint(size) is None) and size < _NARROW_LIMIT
        for size in shape
    )


def storage_for(stype: Any, shape: Shape, op: str, block: Any = None) -> str:
    """The storage that `stype` names for an array of `shape`. `block` is for "bsr"."""
    if not isinstance(stype, str):
        raise error.TypeError(f"{op}: stype must be a string such as 'csr', got {stype!r}")
    if (block is not None) != (stype == "bsr"):
        raise error.ValueError(
            f"{op}: 'bsr', and no other stype, takes a block shape such as block=(4, 4);"
            f" got {stype!r} and block={block}"
        )
    if stype == "default":
        return DENSE
    if stype == "row_sparse":
        storage = row_sparse(max(len(shape), 1))
    elif stype.lstrip().startswith("#"):
        try:
            storage = describe(stype).storage
        except error.ValueError as cause:
            raise error.ValueError(f"{op}: {cause}") from None
    else:
        storage = _matrix(_matrix_levels(stype, block, op), is_narrow_enough(shape))
    _check_fits(storage, shape, op)
    return storage


@functools.lru_cache(maxsize=1024)
def _matrix(levels: str, narrow: bool) -> str:
    return _encoding(2, levels, narrow=narrow)


def _matrix_levels(stype: str, block: Any, op: str) -> str:
    if stype in _MATRIX_LEVELS:
        return _MATRIX_LEVELS[stype]
    if named := _BLOCK_NAME.fullmatch(stype):
        block = [*map(int, named.groups())]
    if block is None:
        raise error.ValueError(
            f"{op}: stype must be 'default', 'csr', 'row_sparse', 'coo', 'csc', 'dcsr', 'bsr' or"
            f" the text of a #sparse_tensor.encoding, got {stype!r}"
        )
    sizes = tuple(as_int(size, op, "a block size") for size in as_sequence(block))
    if len(sizes) != 2 or not all(2 <= size < _NARROW_LIMIT for size in sizes):
        raise error.ValueError(f"{op}: a block has two sizes, each at least 2, got {sizes}")
    return _BLOCK_LEVELS.format(*sizes)


def _check_fits(storage: str, shape: Shape, op: str) -> None:
    layout, name = describe(storage), stype_of(storage)
    if layout.rank != len(shape):
        raise error.ValueError(f"{op}: {name} needs {layout.rank} axes, got shape {shape}")
    if any(level.modulus and shape[level.axis] % level.modulus for level in layout.levels):
        raise error.ValueError(f"{op}: the blocks of {name} must divide the shape, got {shape}")
    if not _holds(storage, shape):
        raise error.ValueError(f"{op}: 32-bit coordinates cannot address shape {shape}")


def _holds(storage: str, shape: Shape) -> bool:
    """Whether the coordinates of `storage` are wide enough for `shape`."""
    layout = describe(storage)
    return is_narrow_enough(
        tuple(
            layout.levels[part.level].size(shape)
            for part in layout.parts
            if part.kind == "coordinates" and part.dtype.itemsize < 8
        )
    )
