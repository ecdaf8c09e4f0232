"""What stands in for a deferred array's memory.

An array and its views share one cell. A write replaces the cell's expression, and so changes no
expression made before it. These functions also take arrays that hold values.
"""

from __future__ import annotations

import math
import weakref
from typing import TYPE_CHECKING, Any

from mlarr import _runtime
from mlarr._core import gpus, ops
from mlarr._deferred import limits
from mlarr._deferred.evaluate import evaluate, is_generated
from mlarr._deferred.expression import Expression, walk

if TYPE_CHECKING:
    from mlarr.numpy import ndarray


class Cell:
    """An array's `_deferred` is a cell and the number of the array's first element in it."""

    __slots__ = ("__weakref__", "content", "shape")

    def __init__(self, expression: Expression) -> None:
        self.shape = expression.shape
        self.content: Expression | ndarray = expression
        expression.holders.add(self)
        _waiting[self] = None

    def replace(self, content: Expression | ndarray) -> None:
        before, self.content = self.content, content
        if isinstance(before, Expression):
            before.holders.discard(self)
        if isinstance(content, Expression):
            content.holders.add(self)
        else:
            _waiting.pop(self, None)

    def memory(self) -> ndarray:
        while isinstance(content := self.content, Expression):
            values = _runtime.snapshot(evaluate(content), self.shape)
            # Another thread may have given the cell its memory meanwhile.
            if self.content is content:
                self.replace(values)
        return content


# Oldest first.
_waiting: weakref.WeakKeyDictionary[Cell, None] = weakref.WeakKeyDictionary()


def array_for(expression: Expression) -> ndarray:
    if expression.step is None:
        return _runtime.snapshot(evaluate(expression), expression.shape)
    array = _runtime.deferred_array((Cell(expression), 0), expression.shape, expression.dtype)
    array._device = expression.gpu
    return array


def compute(array: ndarray) -> None:
    """Give `array`, and all that shares its cell, memory."""
    deferred = array._deferred
    if deferred is not None:
        _runtime.bind(array, deferred[0].memory(), deferred[1])


def waiting(array: ndarray) -> Expression | None:
    """The expression of the cell that `array` is all or part of, if it is yet to be computed."""
    deferred = array._deferred
    if deferred is None:
        return None
    content = deferred[0].content
    if isinstance(content, Expression) and content.step is not None:
        return content
    compute(array)
    return None


def whole_if_huge(array: ndarray) -> Expression | None:
    """As `waiting`, but what is not huge is cheaper to compute than to take apart."""
    whole = waiting(array)
    if whole is not None and whole.size < limits.current.huge:
        compute(array)
        return None
    return whole


def _window(array: ndarray, shape: tuple[int, ...]) -> dict[str, Any]:
    """Where a view lies in a cell of `shape`. Basic indexing makes it a box."""
    offsets, sizes = [], []
    first, count = array._deferred[1], array.size
    for extent in reversed(shape):
        first, offset = divmod(first, extent)
        offsets.append(offset)
        sizes.append(min(count, extent))
        count = max(count // extent, 1)
    return {"offsets": (*offsets[::-1],), "sizes": (*sizes[::-1],), "strides": (1,) * len(shape)}


def expression_of(array: ndarray) -> Expression:
    """The array's present value."""
    whole = waiting(array)
    if whole is None:
        return Expression.of_values(array, array.shape)
    if array.size == whole.size:
        return whole.reshaped(array.shape)
    window = _window(array, whole.shape)
    part = whole.then(ops.slice, window["sizes"], **window)
    if part.size < limits.current.large:
        evaluate(part)
    return part.reshaped(array.shape)


def values_of(array: ndarray) -> ndarray:
    """An array to read `array` from. Of a huge expression, only this part is computed."""
    whole = waiting(array)
    if whole is None or array.size == whole.size:
        return array
    return evaluate(expression_of(array))


def settle(expression: Expression) -> Expression:
    """Compute a new expression now, if waiting would cost too much."""
    bounds = limits.current
    steps, leaves = walk(expression)
    size, gpu = expression.nbytes, expression.gpu
    held = sum({_runtime.address(leaf): leaf.nbytes for leaf in leaves}.values())
    if expression.size < bounds.large or len(steps) > bounds.most_ops_if_big:
        is_due = True
    elif len(steps) > bounds.most_ops:
        is_due = limits.is_affordable(size, gpu)
    elif expression in steps and steps[expression].op is ops.update:
        # An array that is being filled with data will need its memory anyway.
        is_due = 8 * held > size and limits.is_possible(size, gpu)
    else:
        holds_much = held > bounds.most_held * size or (held > size and limits.memory_is_short(gpu))
        is_due = holds_much and limits.is_affordable(size, gpu)
    if is_due:
        evaluate(expression)
    return expression


def snapshot(array: ndarray, shape: tuple[int, ...]) -> ndarray:
    """A new array with the present values, in a shape of the same size."""
    if waiting(array) is None:
        return _runtime.snapshot(array, shape)
    return array_for(settle(expression_of(array).reshaped(tuple(shape))))


def gpu_of(array: ndarray) -> gpus.Place:
    whole = waiting(array)
    return _runtime.gpu_of(array) if whole is None else whole.gpu


def on(array: ndarray, gpu: gpus.Place) -> ndarray:
    """`array` if it is there, and else a copy. One that belongs nowhere is computed there."""
    if gpu_of(array) is gpu:
        return array
    if gpu and array._device is None and (step := expression_of(array).step):
        expression = Expression(array.shape, array.dtype, step)
        expression.gpu = gpu
        return array_for(expression)
    return _runtime.copy_to(values_of(array), gpu)


def alias(array: ndarray) -> ndarray:
    if waiting(array) is None:
        return _runtime.view(array, 0, array.shape)
    return _runtime.deferred_array(array._deferred, array.shape, array.dtype)


def view(array: ndarray, first: int, shape: tuple[int, ...]) -> ndarray:
    count = math.prod(shape)
    if count == 0 and array._deferred is not None:
        return _runtime.from_bytes(b"", shape, array.dtype)
    if (waiting(array) if count == array.size else whole_if_huge(array)) is None:
        return _runtime.view(array, first, shape)
    cell, start = array._deferred
    return _runtime.deferred_array((cell, start + first), shape, array.dtype)


def assign(target: ndarray, values: ndarray) -> None:
    whole = waiting(target)
    if whole is None:
        _runtime.assign(target, values_of(values))
        return
    cell = target._deferred[0]
    if target.size == whole.size:
        cell.replace(expression_of(values).reshaped(whole.shape))
        return
    window = _window(target, whole.shape)
    part = expression_of(values).reshaped(window["sizes"])
    # Reading the values may have computed the cell.
    if waiting(target) is None:
        _runtime.assign(target, evaluate(part))
    else:
        cell.replace(settle(whole.then(ops.update, whole.shape, part, **window)))


def overlap(a: ndarray, b: ndarray) -> bool:
    if waiting(a) is None and waiting(b) is None:
        return _runtime.overlap(a, b)
    if a._deferred is None or b._deferred is None:
        return False
    (a_cell, a_first), (b_cell, b_first) = a._deferred, b._deferred
    return a_cell is b_cell and a_first < b_first + b.size and b_first < a_first + a.size


def compute_all() -> None:
    """Compute each waiting array that is worth its memory."""
    for reference in _waiting.keyrefs():
        cell = reference()
        content = cell and cell.content
        if cell is not None and isinstance(content, Expression) and (step := content.step):
            is_free = is_generated(step) and content.size >= limits.current.huge
            if limits.is_affordable(content.nbytes, content.gpu) and not is_free:
                cell.memory()


def _share(array: ndarray) -> None:
    whole = waiting(array)
    if whole is not None and array.size < whole.size:
        # NumPy then asks `__array__` for a copy of the part.
        raise BufferError("a part of a huge deferred array has no memory to share")
    compute(array)


_runtime.configure(compute=compute, share=_share)
