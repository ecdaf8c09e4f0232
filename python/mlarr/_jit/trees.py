"""Takes nested tuples, lists and dicts apart, and puts them together again."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any

from mlarr._core.front import Front

# None for a leaf, else (type, keys or None, children).
type Structure = tuple[type, tuple[Any, ...] | None, tuple[Structure, ...]] | None

_FRONT: Structure = (Front, None, (None,))


def flatten(tree: Any, unwrap: bool = False) -> tuple[list[Any], Structure]:
    """With `unwrap`, an `nd` array is a node around its `np` array, and is rebuilt in kind."""
    leaves: list[Any] = []
    return leaves, _visit(tree, leaves, unwrap)


def _visit(node: Any, leaves: list[Any], unwrap: bool) -> Structure:
    kind = type(node)
    if kind is tuple or kind is list or (isinstance(node, tuple) and hasattr(kind, "_make")):
        return (kind, None, tuple([_visit(child, leaves, unwrap) for child in node]))
    if kind is dict or kind is OrderedDict:
        return (
            kind,
            tuple(node),
            tuple([_visit(child, leaves, unwrap) for child in node.values()]),
        )
    if unwrap and isinstance(node, Front):
        leaves.append(node._array)
        return _FRONT
    leaves.append(node)
    return None


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _build(structure, iter(leaves))


def _build(structure: Any, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    items = [_build(child, leaves) for child in children]
    if kind is Front:
        return items[0].as_nd_ndarray() if hasattr(items[0], "as_nd_ndarray") else items[0]
    if keys is not None:
        return kind(zip(keys, items, strict=True))
    return kind(items) if kind is tuple or kind is list else kind._make(items)
