"""Stacks of recurrent cells that run as compiled loops over whole sequences."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mlarr
from mlarr import error, initializer
from mlarr import numpy_extension as npx
from mlarr._core.arguments import check_choice
from mlarr.base import _as_list
from mlarr.gluon.block import on_np
from mlarr.gluon.nn._layer import Init, Layer, follows_mxnet_1, probability
from mlarr.gluon.rnn import _sequences as sequences
from mlarr.numpy import ndarray
from mlarr.numpy_extension._rnn_packing import Packing

__all__ = ["GRU", "LSTM", "RNN"]

_PACKED = "rnn_param"


class _Fused(Layer):
    """Its parameters are one vector, `rnn_param`, as in MXNet 2.

    After `npx.reset_np()` they are `l0_i2h_weight` and so on, as in MXNet 1. Files of either kind
    load into both.
    """

    def __init__(
        self,
        packing: Packing,
        layout: str,
        dropout: float,
        input_size: int,
        inits: dict[str, Init],
        dtype: Any,
        use_sequence_length: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_choice(layout, ("TNC", "NTC"), type(self).__name__, "layout")
        self._packing = packing
        self._layout = layout
        self._input_size = input_size
        self._kwargs: dict[str, Any] = {
            **packing._asdict(),
            "p": probability(dropout, type(self).__name__, "dropout"),
            "use_sequence_length": use_sequence_length,
        }
        self._is_packed = not follows_mxnet_1()
        if self._is_packed:
            options: Any = {f"{role}_initializer": init for role, init in inits.items()}
            init = initializer.RNNFused(*packing, **options)
            shape = (packing.size(input_size) if input_size > 0 else -1,)
            self.rnn_param = self._learned(_PACKED, shape, init, dtype=dtype)
            return
        for name, shape in packing.shapes(input_size).items():
            role = name.partition("_")[2]
            setattr(self, name, self._learned(name, shape, inits[role], dtype=dtype))

    def _settings(self) -> list[Any]:
        packing = self._packing
        entries = (
            f"{self._input_size or -1} -> {packing.state_size}, {self._layout}",
            packing.num_layers > 1 and f"num_layers={packing.num_layers}",
            self._kwargs["p"] and f"dropout={self._kwargs['p']}",
            packing.bidirectional and "bidirectional",
        )
        return [entry for entry in entries if entry]

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        """For each state, its "shape" and other keywords of `begin_state`'s function."""
        dtype = next(iter(self._reg_params.values())).dtype
        shapes = self._packing.state_shapes(batch_size)
        return [{"shape": shape, "dtype": dtype, "__layout__": "LNC"} for shape in shapes]

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any
    ) -> list[Any]:
        """The states before the first step: zeros, or else `func(shape=..., **kwargs)`."""
        return sequences.make_states(self.state_info(batch_size), func, kwargs)

    def infer_shape(self, inputs: ndarray, *args: Any) -> None:
        if inputs.ndim != 3:
            raise error.AssertionError(
                f"{type(self).__name__}: needs data in layout {self._layout}, got {inputs.shape}"
            )
        self._input_size = size = int(inputs.shape[2])
        packing = self._packing
        shapes = {_PACKED: (packing.size(size),)} if self._is_packed else packing.shapes(size)
        for name, shape in shapes.items():
            self._reg_params[name].shape = shape

    @on_np
    def forward(self, inputs: ndarray, states: Any = None, sequence_length: Any = None) -> Any:
        """The outputs; if `states` are given, the outputs and the last states."""
        data = sequences.from_time_first(inputs, self._layout)
        given = states
        if given is None:
            given = self.begin_state(data.shape[1], sequences.zeros_beside(data))
        given = _as_list(given)
        if len(given) != len(self.state_info()):
            raise error.ValueError(
                f"{type(self).__name__}: needs {len(self.state_info())} state(s), got {len(given)}"
            )
        outputs, *last = npx.rnn(
            data,
            self._packed_values(),
            given[0],
            given[1] if len(given) > 1 else None,
            sequence_length=sequence_length,
            state_outputs=True,
            **self._kwargs,
        )
        outputs = sequences.from_time_first(outputs, self._layout)
        return outputs if states is None else (outputs, last)

    def _forward_on_symbols(
        self, inputs: Any, states: Any = None, sequence_length: Any = None
    ) -> Any:
        """`forward` without shapes. The batch size of the first states is left to inference."""
        sym = mlarr.symbol
        given = _as_list(states) if states is not None else self.begin_state(0, sym.zeros)
        names = [_PACKED] if self._is_packed else self._packing.shapes(0)
        vectors = [self._reg_params[name].var().reshape(-1) for name in names]
        data = inputs.as_nd_ndarray()
        outputs, *last = sym.RNN(
            data if self._layout == "TNC" else data.swapaxes(0, 1),
            self.rnn_param.var()
            if self._is_packed
            else sym._internal._rnn_param_concat(*vectors, dim=0),
            *given,
            sequence_length=sequence_length,
            state_outputs=True,
            **self._kwargs,
        )
        outputs = outputs if self._layout == "TNC" else outputs.swapaxes(0, 1)
        return outputs if states is None else (outputs, last)

    def _packed_values(self) -> ndarray:
        if self._is_packed:
            return self.rnn_param.data()
        return self._packing.joined({name: each.data() for name, each in self._reg_params.items()})

    def _saved_name(self, name: str) -> str:
        """MXNet 1 saves the parameters as those of a stack of cells."""
        if name not in self._packing.shapes(0):
            return name
        cell, _, role = name.partition("_")
        side = f"{cell[0]}_cell." if self._packing.bidirectional else ""
        return f"_unfused.{cell[1:]}.{side}{role}"

    def _adapt_saved(self, saved: dict[str, ndarray], path: str) -> None:
        names, prefix = list(self._packing.shapes(0)), self.params.prefix
        # A file of names may lack the start of the prefix.
        ends = [prefix[cut + 1 :] for cut, letter in enumerate(prefix[:-1]) if letter == "_"]
        for stem in (path, prefix, *ends):
            for name in names:
                if stem + self._saved_name(name) in saved:
                    saved[stem + name] = saved.pop(stem + self._saved_name(name))
            if stem + _PACKED in saved:
                if not self._is_packed:
                    parts = self._packing.split(saved.pop(stem + _PACKED), stem + _PACKED)
                    saved.update((stem + name, part) for name, part in parts.items())
                return
            if all(stem + name in saved for name in names):
                if self._is_packed:
                    parts = {name: saved.pop(stem + name) for name in names}
                    saved[stem + _PACKED] = self._packing.joined(parts, stem)
                return


def _by_role(*inits: Init) -> dict[str, Init]:
    roles = ("i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias", "h2r_weight")
    return dict(zip(roles, inits, strict=False))


class RNN(_Fused):
    """Layers of `RNNCell`s with "relu" or "tanh". See `LSTM` for the other arguments."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        activation: str = "relu",
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        input_size: int = 0,
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        check_choice(activation, ("relu", "tanh"), "RNN", "activation")
        packing = Packing.checked(f"rnn_{activation}", num_layers, hidden_size, bidirectional)
        weights = i2h_weight_initializer, h2h_weight_initializer
        inits = _by_role(*weights, i2h_bias_initializer, h2h_bias_initializer)
        super().__init__(packing, layout, dropout, input_size, inits, dtype, **kwargs)


class GRU(_Fused):
    """Layers of `GRUCell`s. See `LSTM` for the arguments."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        packing = Packing.checked("gru", num_layers, hidden_size, bidirectional)
        weights = i2h_weight_initializer, h2h_weight_initializer
        inits = _by_role(*weights, i2h_bias_initializer, h2h_bias_initializer)
        super().__init__(packing, layout, dropout, input_size, inits, dtype, **kwargs)


class LSTM(_Fused):
    """Layers of `LSTMCell`s, or with `projection_size` of `LSTMPCell`s, with `dropout` between.

    States are (layers * directions, batch, size). With `use_sequence_length=True`, a call takes
    the length of each sequence. The `state_clip` arguments bound the second state.
    """

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        projection_size: int | None = None,
        h2r_weight_initializer: Init = None,
        state_clip_min: float | None = None,
        state_clip_max: float | None = None,
        state_clip_nan: bool = False,
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        packing = Packing.checked("lstm", num_layers, hidden_size, bidirectional, projection_size)
        weights = i2h_weight_initializer, h2h_weight_initializer
        inits = _by_role(
            *weights, i2h_bias_initializer, h2h_bias_initializer, h2r_weight_initializer
        )
        super().__init__(packing, layout, dropout, input_size, inits, dtype, **kwargs)
        self._kwargs.update(
            lstm_state_clip_min=state_clip_min,
            lstm_state_clip_max=state_clip_max,
            lstm_state_clip_nan=state_clip_nan,
        )
