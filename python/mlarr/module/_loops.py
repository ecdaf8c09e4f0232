"""The loops over batches: prediction, scoring and training."""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy

import mlarr
from mlarr import error, nd
from mlarr._core import arrays
from mlarr._core.arguments import is_array
from mlarr.base import _as_list
from mlarr.io import DataBatch
from mlarr.model import BatchEndParam


def _notify(callbacks: Any, *args: Any) -> None:
    for callback in () if callbacks is None else _as_list(callbacks):
        callback(*args)


def _as_metric(metric: Any) -> Any:
    return metric if hasattr(metric, "update") else mlarr.gluon.metric.create(metric)


def _batches(data: Any, count: int | None, reset: bool) -> Iterator[tuple[int, Any]]:
    if reset:
        data.reset()
    return enumerate(itertools.islice(data, count))


class BaseModule:
    """A subclass has the methods of `Module` that work on one batch."""

    def __init__(self, logger: Any = logging) -> None:
        self.logger = logger
        self.binded = self.for_training = self.inputs_need_grad = False
        self.params_initialized = self.optimizer_initialized = False

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def forward_backward(self, data_batch: Any) -> None:
        self.forward(data_batch, is_train=True)
        self.backward()

    def iter_predict(
        self, eval_data: Any, num_batch: int | None = None, reset: bool = True
    ) -> Iterator[tuple[list[Any], int, Any]]:
        """For each batch: the outputs without the padding, its number, and the batch."""
        for number, batch in _batches(eval_data, num_batch, reset):
            self.forward(batch, is_train=False)
            outputs = self.get_outputs()
            if batch.pad:
                outputs = [output[: output.shape[0] - batch.pad] for output in outputs]
            yield outputs, number, batch

    def predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        merge_batches: bool = True,
        reset: bool = True,
        always_output_list: bool = False,
    ) -> Any:
        """The outputs for an iterator's batches, or for one array."""
        if isinstance(eval_data, numpy.ndarray) or is_array(arrays.unwrapped(eval_data)):
            self.forward(DataBatch([eval_data]), is_train=False)
            return self.get_outputs()[0]
        batches = [outputs for outputs, _, _ in self.iter_predict(eval_data, num_batch, reset)]
        if not merge_batches or not batches:
            return batches
        merged = [nd.concatenate(list(parts)) for parts in zip(*batches, strict=True)]
        return merged[0] if len(merged) == 1 and not always_output_list else merged

    def score(
        self,
        eval_data: Any,
        eval_metric: Any,
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        score_end_callback: Any = None,
        reset: bool = True,
        epoch: int = 0,
    ) -> Any:
        """The metric's names and values over the batches."""
        metric = _as_metric(eval_metric)
        metric.reset()
        number = -1
        for number, batch in _batches(eval_data, num_batch, reset):
            self.forward(batch, is_train=False)
            self.update_metric(metric, batch.label, pad=batch.pad)
            _notify(batch_end_callback, BatchEndParam(epoch, number, metric, locals()))
        _notify(score_end_callback, BatchEndParam(epoch, number + 1, metric, locals()))
        return metric.get_name_value()

    def fit(
        self,
        train_data: Any,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = (("learning_rate", 0.01),),
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
        initializer: Any = None,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_missing: bool = False,
        force_rebind: bool = False,
        force_init: bool = False,
        begin_epoch: int = 0,
        num_epoch: int | None = None,
        validation_metric: Any = None,
        monitor: None = None,
    ) -> None:
        """Bind and initialize where that is not done, and train until epoch `num_epoch`."""
        if num_epoch is None:
            raise error.ValueError("fit: needs num_epoch")
        if monitor is not None:
            raise error.NotImplementedError("fit: a compiled graph has no arrays for a monitor")
        if force_rebind or not (self.binded and self.for_training):
            self.bind(train_data.provide_data, train_data.provide_label, force_rebind=True)
        if force_init or not self.params_initialized:
            chosen = initializer or mlarr.init.Uniform(0.01)
            self.init_params(chosen, arg_params, aux_params, allow_missing, force_init)
        if not self.optimizer_initialized:
            self.init_optimizer(kvstore, optimizer, optimizer_params)
        metric = _as_metric(eval_metric)

        for epoch in range(begin_epoch, num_epoch):
            start = time.perf_counter()
            metric.reset()
            for nbatch, data_batch in enumerate(train_data):
                self.forward_backward(data_batch)
                self.update()
                self.update_metric(metric, data_batch.label, pad=data_batch.pad)
                _notify(batch_end_callback, BatchEndParam(epoch, nbatch, metric, locals()))
            for name, value in getattr(metric, "get_global_name_value", metric.get_name_value)():
                self.logger.info("Epoch[%d] Train-%s=%f", epoch, name, value)
            self.logger.info("Epoch[%d] Time cost=%.3f", epoch, time.perf_counter() - start)
            _notify(epoch_end_callback, epoch, self.symbol, *self.get_params())
            if eval_data is not None:
                callbacks = (eval_batch_end_callback, eval_end_callback)
                chosen = metric if validation_metric is None else validation_metric
                for name, value in self.score(eval_data, chosen, None, *callbacks, epoch=epoch):
                    self.logger.info("Epoch[%d] Validation-%s=%f", epoch, name, value)
            train_data.reset()
