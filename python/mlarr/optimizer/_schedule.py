"""How often each weight was updated, and its learning rate and decay."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import arrays, modes
from mlarr._graph.trace import Trace

if TYPE_CHECKING:
    from mlarr.gluon import Parameter

type Index = int | str


def plain_attributes(owner: object) -> dict[str, Any]:
    """The numbers, strings and Nones among an object's public attributes."""
    return {
        name: value
        for name, value in getattr(owner, "__dict__", {}).items()
        if not name.startswith("_") and isinstance(value, int | float | str | None)
    }


def _as_number(array: np.ndarray) -> np.ndarray:
    """A traced scalar that promotes as a Python float does."""
    number = array.astype("float64")
    number._lazy.read().weak = True
    return number


class Schedule:
    """A traced step runs without Python, so its counts and its rate are arrays that it captures."""

    _rate_array: np.ndarray | None = None

    def __init__(
        self,
        lr: float,
        wd: float,
        lr_scheduler: Callable[[int], float] | None,
        begin_num_update: int,
        idx2name: Mapping[Index, str],
        param_dict: Mapping[Index, Parameter],
        sym: Any,
    ) -> None:
        # The count of each group of weights that traced steps update together.
        self._clocks: dict[tuple[Index, ...], np.ndarray] = {}
        self.lr = lr
        self.wd = wd
        self.lr_scheduler = lr_scheduler
        self.begin_num_update = begin_num_update
        self.idx2name = dict(idx2name)
        self.param_dict = param_dict
        self._symbol_attributes = {} if sym is None else sym.attr_dict()
        self._num_update = begin_num_update
        self._index_update_count: dict[Index, int] = {}
        self.set_lr_mult({})
        self.set_wd_mult({})

    def __getstate__(self) -> dict[str, Any]:
        self._read_clocks()
        return {**vars(self), "param_dict": {}, "_clocks": {}, "_rate_array": None}

    # Counts.

    @property
    def num_update(self) -> int:
        """The most updates that any weight has had."""
        self._read_clocks()
        return self._num_update

    @num_update.setter
    def num_update(self, count: int) -> None:
        self._drop_clocks()
        self._num_update = count

    def _use_counts(self, counts: dict[Index, int]) -> None:
        """Count in this dict from now on. Each updater has its own, to go with its states."""
        if counts is not self._index_update_count:
            self._drop_clocks()
            self._index_update_count = counts

    def _update_count(self, index: Index | Sequence[Index]) -> None:
        if modes.current.trace is not None:
            raise error.TracingError(
                f"{type(self).__name__}: only an optimizer that defines `rule` can be traced"
            )
        self._drop_clocks()
        counts, indices = self._index_update_count, index
        if not isinstance(indices, list | tuple):
            indices = [indices]  # type: ignore[list-item]
        for each in indices:
            counts[each] = counts.get(each, self.begin_num_update) + 1
        self._num_update = max([self._num_update, *map(counts.__getitem__, indices)])

    def _read_clocks(self) -> None:
        for indices, clock in self._clocks.items():
            with modes.tracing(None):
                count = int(clock)
            self._index_update_count.update(dict.fromkeys(indices, count))
            self._num_update = max(self._num_update, count)

    def _drop_clocks(self) -> None:
        self._read_clocks()
        self._clocks.clear()

    def _advance(self, indices: Sequence[Index]) -> list[tuple[Any, Any, Any]]:
        """Count an update. Return the rate, the decay and the count of each weight."""
        trace = modes.current.trace
        if trace is not None:
            return self._advance_in(trace, indices)
        self._update_count(indices)
        counts = map(self._index_update_count.__getitem__, indices)
        return [*zip(self._get_lrs(indices), self._get_wds(indices), counts, strict=True)]

    def _advance_in(self, trace: Trace, indices: Sequence[Index]) -> list[tuple[Any, Any, Any]]:
        self._read_clocks()
        groups: dict[int, list[Index]] = {}
        for index in indices:
            count = self._index_update_count.get(index, self.begin_num_update)
            groups.setdefault(count, []).append(index)
        counts, clocks = {}, {}
        latest: Any = self._num_update
        for count, group in groups.items():
            clock = clocks[*group,] = self._clock_for((*group,), count)
            clock += 1
            counts.update(dict.fromkeys(group, _as_number(clock)))
            latest = np.maximum(clock, latest) if count != self._num_update else clock
        rate: Any
        if self.lr_scheduler is not None:
            rate = self.lr_scheduler(latest.astype("float64"))
        else:
            with modes.tracing(None):
                if self._rate_array is None:
                    self._rate_array = np.array(self.lr, "float64")
            rate = self._rate_array
        rate = _as_number(rate) if isinstance(rate, np.ndarray) else rate

        def baked() -> Any:
            settings = {**plain_attributes(self), "rescale_grad": None}
            multipliers = [self._multipliers(indices, name) for name in ("lr_mult", "wd_mult")]
            return settings, multipliers, plain_attributes(self.lr_scheduler)

        seen, scheduler = baked(), self.lr_scheduler
        trace.conditions.append(
            lambda: (
                all(self._clocks.get(group) is clock for group, clock in clocks.items())
                and self.lr_scheduler is scheduler
                and baked() == seen
            )
        )
        multipliers = self._multipliers(indices, "lr_mult")
        rates = {multiplier: rate * multiplier for multiplier in set(multipliers)}
        triples = zip(multipliers, self._get_wds(indices), indices, strict=True)
        return [(rates[multiplier], wd, counts[index]) for multiplier, wd, index in triples]

    def _clock_for(self, group: tuple[Index, ...], count: int) -> np.ndarray:
        if group not in self._clocks:
            for other in [each for each in self._clocks if not set(each).isdisjoint(group)]:
                del self._clocks[other]
            with modes.tracing(None):
                self._clocks[group] = np.array(count, "int64")
        return self._clocks[group]

    # Rates.

    @property
    def lr(self) -> float:
        """The learning rate, unless there is a scheduler."""
        return self._lr

    @lr.setter
    def lr(self, rate: float) -> None:
        self._lr = rate
        if self._rate_array is not None:
            with modes.tracing(None):
                arrays.overwrite(self._rate_array, np.array(rate, "float64"))

    @property
    def learning_rate(self) -> float:
        return self.lr if self.lr_scheduler is None else self.lr_scheduler(self.num_update)

    def set_learning_rate(self, lr: float) -> None:
        if self.lr_scheduler is not None:
            raise error.UserWarning("set_learning_rate: this optimizer has an lr_scheduler")
        self.lr = lr

    def set_lr_mult(self, args_lr_mult: Mapping[Index, float]) -> None:
        """Scale the learning rates of weights, by index or name. A `Parameter` has its own."""
        self.lr_mult = {**self._from_symbol("__lr_mult__"), **args_lr_mult}

    def set_wd_mult(self, args_wd_mult: Mapping[Index, float]) -> None:
        """Scale the decay of weights, by index or name. A `Parameter` has its own."""
        self.wd_mult = {**self._from_symbol("__wd_mult__"), **args_wd_mult}

    def _from_symbol(self, key: str) -> dict[Index, float]:
        return {name: float(x[key]) for name, x in self._symbol_attributes.items() if key in x}

    def _multipliers(self, indices: Sequence[Index], name: str) -> list[float]:
        parameters, table = self.param_dict, getattr(self, name)
        return [
            getattr(parameters[index], name)
            if index in parameters
            else table.get(index, table.get(self.idx2name.get(index), 1.0))
            for index in indices
        ]

    def _get_lrs(self, indices: Sequence[Index]) -> list[float]:
        rate = self.learning_rate
        return [rate * each for each in self._multipliers(indices, "lr_mult")]

    def _get_wds(self, indices: Sequence[Index]) -> list[float]:
        return [self.wd * each for each in self._multipliers(indices, "wd_mult")]

    def _get_lr(self, index: Index) -> float:
        return self._get_lrs([index])[0]

    def _get_wd(self, index: Index) -> float:
        return self._get_wds([index])[0]
