"""Functions for `Module.fit` to call after each batch or epoch. They report through `logging`."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from typing import Any

from mlarr.model import BatchEndParam, save_checkpoint

__all__ = [
    "LogValidationMetricsCallback",
    "ProgressBar",
    "Speedometer",
    "do_checkpoint",
    "log_train_metric",
    "module_checkpoint",
]


def _every(period: int, save: Callable[..., None]) -> Callable[..., None]:
    def after_epoch(epoch: int, *model: Any) -> None:
        if (epoch + 1) % max(1, period) == 0:
            save(epoch + 1, *model)

    return after_epoch


def do_checkpoint(prefix: str, period: int = 1) -> Callable[..., None]:
    """Save a checkpoint after every `period` epochs."""
    return _every(period, lambda *model: save_checkpoint(prefix, *model))


def module_checkpoint(
    mod: Any, prefix: str, period: int = 1, save_optimizer_states: bool = False
) -> Callable[..., None]:
    """Have `mod` save its checkpoint after every `period` epochs."""
    return _every(period, lambda n, *_: mod.save_checkpoint(prefix, n, save_optimizer_states))


def _take_values(metric: Any, reset: bool) -> list[tuple[str, float]]:
    if metric is None:
        return []
    values: list[tuple[str, float]] = metric.get_name_value()
    if reset:
        # This keeps the epoch's totals, where the metric has them apart.
        getattr(metric, "reset_local", metric.reset)()
    return values


def log_train_metric(period: int, auto_reset: bool = False) -> Callable[[BatchEndParam], None]:
    """Log the metric after every `period` batches."""

    def after_batch(param: BatchEndParam) -> None:
        if param.nbatch % period == 0:
            for name, value in _take_values(param.eval_metric, auto_reset):
                logging.info(
                    "Iter[%d] Batch[%d] Train-%s=%f", param.epoch, param.nbatch, name, value
                )

    return after_batch


class Speedometer:
    """Logs the samples per second, and the metric, after every `frequent` batches."""

    def __init__(self, batch_size: int, frequent: int = 50, auto_reset: bool = True) -> None:
        self.batch_size, self.frequent, self.auto_reset = batch_size, frequent, auto_reset
        self._start: tuple[int, float] | None = None

    def __call__(self, param: BatchEndParam) -> None:
        now = time.perf_counter()
        if self._start is not None and param.nbatch > self._start[0]:
            if param.nbatch % self.frequent:
                return
            speed = (param.nbatch - self._start[0]) * self.batch_size / (now - self._start[1])
            values = _take_values(param.eval_metric, self.auto_reset)
            metrics = "".join(f"\t{name}={value:f}" for name, value in values)
            message = "Epoch[%d] Batch [%d]\tSpeed: %.2f samples/sec%s"
            logging.info(message, param.epoch, param.nbatch, speed, metrics)
        self._start = (param.nbatch, now)


class ProgressBar:
    """Logs a bar of `length` characters, which is full after `total` batches."""

    def __init__(self, total: int, length: int = 80) -> None:
        self.total, self.length = total, length

    def __call__(self, param: BatchEndParam) -> None:
        share = min(param.nbatch / self.total, 1)
        bar = ("=" * round(self.length * share)).ljust(self.length, "-")
        logging.info("[%s] %d%%", bar, round(100 * share))


class LogValidationMetricsCallback:
    """Logs the metric after the validation data."""

    def __call__(self, param: BatchEndParam) -> None:
        for name, value in _take_values(param.eval_metric, reset=False):
            logging.info("Epoch[%d] Validation-%s=%f", param.epoch, name, value)
