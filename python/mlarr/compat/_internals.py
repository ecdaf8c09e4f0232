"""Private names of MXNet that GluonTS and GluonCV import."""

from collections.abc import Iterator
from typing import Any

from mlarr import error

# A list of layouts for a list; else -1 for None, the count of a group's symbols, or 0.
type Layout = int | list[Layout]


def _flatten(args: Any, role: str) -> tuple[list[Any], Layout]:
    """The leaves of nested lists, and their layout. `role` served only MXNet's error message."""
    if isinstance(args, list | tuple):
        parts = [_flatten(item, role) for item in args]
        return [leaf for leaves, _ in parts for leaf in leaves], [layout for _, layout in parts]
    count = len(args.list_outputs()) if hasattr(args, "list_outputs") else 1
    return [args], -1 if args is None else count if count > 1 else 0


def _regroup(args: Any, layout: Layout) -> Any:
    def built(leaves: Iterator[Any], layout: Layout) -> Any:
        if isinstance(layout, list):
            return [built(leaves, part) for part in layout]
        return [next(leaves) for _ in range(layout)] if layout > 0 else next(leaves)

    return built(iter(args), layout)


def _get_interp_method(interp: int, sizes: Any = ()) -> int:
    """The code as it is: `imresize` itself chooses for those that stand for a choice."""
    return interp


class _MultiWorkerIter:
    """GluonCV subclasses this as it is imported, for a loader that few programs use."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        raise error.NotImplementedError(
            f"{type(self).__name__}: mlarr lacks MXNet's worker protocol; use gluon.data.DataLoader"
        )


BY_NAME = {
    "mxnet.gluon.block._flatten": _flatten,
    "mxnet.gluon.block._regroup": _regroup,
    "mxnet.gluon.data.dataloader._MultiWorkerIter": _MultiWorkerIter,
    "mxnet.image._get_interp_method": _get_interp_method,
}
