"""Initializers that hand the work to others."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any

from mlarr import _formats, error
from mlarr import numpy as np
from mlarr._core.arrays import as_array, unwrapped
from mlarr.initializer._base import InitDesc, Initializer, create, register
from mlarr.numpy_extension._rnn_packing import Packing


@register
class Load(Initializer):
    """Values by name from a dict or a file. `default_init` serves the other names."""

    def __init__(self, param: Any, default_init: Any = None, verbose: bool = False) -> None:
        saved = param if isinstance(param, Mapping) else _formats.load_arrays(param, "Load")
        if not isinstance(saved, Mapping):
            raise error.ValueError(f"Load: the arrays in {param!r} have no names")
        self.param = {re.sub("^(arg|aux):", "", name): value for name, value in saved.items()}
        self.default_init = None if default_init is None else create(default_init)
        self.verbose = verbose
        super().__init__(param=self.param, default_init=self.default_init)

    def __call__(self, desc: str, arr: Any) -> None:
        if desc in self.param or self.default_init is None:
            self._init_weight(desc, arr)
        else:
            self.default_init(desc, arr)

    def _init_weight(self, name: str, arr: Any) -> None:
        if name not in self.param:
            if self.default_init is None:
                raise error.AssertionError(f"Load: {name} was not saved, and there is no default")
            self.default_init._init_weight(name, arr)
            return
        saved = as_array(self.param[name], "Load")
        if saved.shape != arr.shape:
            raise error.AssertionError(f"Load: {name} has shape {arr.shape}, but got {saved.shape}")
        unwrapped(arr)[...] = saved
        if self.verbose:
            logging.getLogger("mlarr").info("loaded %s", name)


@register
class Mixed(Initializer):
    """The initializer of the first of `patterns` that matches a name."""

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Any]) -> None:
        if len(patterns) != len(initializers):
            raise error.AssertionError(
                f"Mixed: got {len(patterns)} patterns and {len(initializers)} initializers"
            )
        self.map = [(re.compile(p), create(i)) for p, i in zip(patterns, initializers, strict=True)]
        super().__init__(patterns=[*patterns], initializers=[each for _, each in self.map])

    def _chosen(self, name: str) -> Initializer:
        for pattern, initializer in self.map:
            if pattern.match(name):
                return initializer
        raise error.ValueError(f'Mixed: no pattern matches {name!r}; end the list with ".*"')

    def __call__(self, desc: str, arr: Any) -> None:
        self._chosen(desc)(desc, arr)

    def _init_weight(self, name: str, arr: Any) -> None:
        self._chosen(name)._init_weight(name, arr)


@register
class RNNFused(Initializer):
    """Fills each matrix and bias in the packed parameters of `npx.rnn` by itself.

    Matrices with no initializer here take the one that the block was initialized with; biases
    take zeros.
    """

    def __init__(
        self,
        mode: str,
        num_layers: int,
        state_size: int,
        bidirectional: bool = False,
        projection_size: int | None = None,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = None,
        h2h_bias_initializer: Any = None,
        h2r_weight_initializer: Any = None,
    ) -> None:
        self._packing = Packing.checked(
            mode, num_layers, state_size, bidirectional, projection_size
        )
        super().__init__(
            mode=mode,
            num_layers=num_layers,
            state_size=state_size,
            bidirectional=bidirectional,
            projection_size=projection_size,
            i2h_weight_initializer=i2h_weight_initializer,
            h2h_weight_initializer=h2h_weight_initializer,
            i2h_bias_initializer=i2h_bias_initializer,
            h2h_bias_initializer=h2h_bias_initializer,
            h2r_weight_initializer=h2r_weight_initializer,
        )

    def _init_weight(self, name: str, arr: Any) -> None:
        shapes = self._packing.shapes(self._packing.input_size(unwrapped(arr), name))
        general = getattr(name, "global_init", None)
        for_matrices = "uniform" if general is None or isinstance(general, RNNFused) else general
        pieces = []
        for key, shape in shapes.items():
            part = key.partition("_")[2]
            own = self._kwargs[f"{part}_initializer"]
            chosen = create(own or (for_matrices if len(shape) == 2 else "zeros"))
            piece = np.zeros(shape, arr.dtype)
            in_kind = piece if isinstance(arr, np.ndarray) else piece.as_nd_ndarray()
            chosen._init_weight(InitDesc(f"{name}_{part}"), in_kind)
            pieces.append(np.ravel(piece))
        unwrapped(arr)[...] = np.concatenate(pieces)
