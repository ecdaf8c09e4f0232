"""Gradients rounded to one or two bits an element. What rounding loses is added to the next."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import Any

from mlarr import error
from mlarr import numpy as np
from mlarr._core import dtypes
from mlarr._core.arguments import check_choice
from mlarr.numpy import ndarray

_OP = "set_gradient_compression"
_BITS = {"none": 0, "1bit": 1, "2bit": 2}


class Compression:
    """Two bits send 0 or ±threshold. One bit sends 1 above the threshold, and otherwise -1."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        if not isinstance(options, Mapping):
            raise error.TypeError(f"{_OP}: expected a dict, got {options!r}")
        for name in options:
            check_choice(name, ("type", "threshold"), _OP, "an option")
        check_choice(options.get("type"), tuple(_BITS), _OP, "type")
        self.bits = _BITS[options["type"]]
        given = options.get("threshold", 0.5)
        try:
            self.threshold = float(given)
        except (TypeError, ValueError):
            self.threshold = math.nan
        if not math.isfinite(self.threshold) or (self.bits == 2 and self.threshold <= 0):
            raise error.ValueError(f"{_OP}: threshold must be a positive number, got {given!r}")
        self.step = self.threshold if self.bits == 2 else 1.0
        self._residuals: dict[Hashable, ndarray] = {}

    def applies_to(self, gradient: ndarray) -> bool:
        return bool(self.bits) and gradient.stype == "default" and dtypes.is_float(gradient.dtype)

    def signs(self, sender: Hashable, gradient: ndarray) -> ndarray:
        """What to send, in steps: -1, 0 or 1 as int8."""
        owed = gradient
        if sender in self._residuals:
            owed = gradient + self._residuals[sender].to_device(gradient.device)
        if self.bits == 2:
            signs = (owed >= self.step).astype("int8") - (owed <= -self.step).astype("int8")
        else:
            signs = (owed > self.threshold).astype("int8") * 2 - 1
        self._residuals[sender] = owed - self.value_of(signs, gradient)
        return signs

    def value_of(self, signs: ndarray, like: ndarray) -> ndarray:
        """The gradient that signs, or a sum of them, stand for."""
        return signs.astype(like.dtype) * self.step

    def pack(self, signs: ndarray) -> ndarray:
        """Bytes with `bits` for each sign."""
        codes = signs.reshape(-1) + 1 if self.bits == 2 else signs.reshape(-1) > 0
        shifts = self._shifts()
        padded = np.pad(codes.astype("uint8"), (0, -codes.size % shifts.size))
        return (padded.reshape(-1, shifts.size) << shifts).sum(axis=1, dtype="uint8")

    def unpack_sum(self, packed: ndarray) -> ndarray:
        """The sum of the signs in the rows of `packed`, followed by that of their padding."""
        codes = (packed[:, :, None] >> self._shifts()) & (2**self.bits - 1)
        return codes.sum(axis=0, dtype="int8").reshape(-1) * (2 // self.bits) - len(packed)

    def _shifts(self) -> ndarray:
        return np.array(range(0, 8, self.bits), "uint8")
