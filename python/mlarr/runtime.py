"""The build options that MXNet programs ask about, and whether each holds for mlarr."""

from __future__ import annotations

import functools
from typing import NamedTuple

from mlarr import _runtime
from mlarr._core.arguments import check_choice
from mlarr.device import num_gpus

__all__ = ["Feature", "Features", "feature_list"]

_ALWAYS = ("BLAS_OPEN", "INT64_TENSOR_SIZE", "LAPACK")
_FROM_V2 = ("CPU_SSE", "CPU_SSE2", "CPU_SSE3", "CPU_SSE4_1", "CPU_SSE4_2")
_FROM_V3 = ("CPU_AVX", "CPU_AVX2", "F16C")
_NEVER = (
    *("BLAS_APPLE", "BLAS_ATLAS", "BLAS_MKL", "CPU_SSE4A", "CUDA_RTC", "CUDNN", "CUTENSOR"),
    *("DEBUG", "JEMALLOC", "MKLDNN", "NCCL", "ONEDNN", "OPENCV", "OPENMP", "SIGNAL_HANDLER"),
    *("TENSORRT", "TVM_OP"),
)


class Feature(NamedTuple):
    name: str
    enabled: bool


def feature_list() -> list[Feature]:
    """Each option. Those of the processor, and "CUDA", say what kernels can use on this machine."""
    target = _runtime.host_target()
    groups = {
        _ALWAYS: True,
        _FROM_V2: target.startswith("x86-64"),
        _FROM_V3: target in ("x86-64-v3", "x86-64-v4"),
        ("CUDA",): num_gpus() > 0,
        _NEVER: False,
    }
    return [Feature(name, enabled) for names, enabled in groups.items() for name in names]


class _Features(dict[str, Feature]):
    def is_enabled(self, feature_name: str) -> bool:
        check_choice(feature_name.upper(), self, "is_enabled", "the feature")
        return self[feature_name.upper()].enabled


@functools.cache
def Features() -> _Features:
    """The options by name, with `is_enabled(name)`."""
    return _Features((feature.name, feature) for feature in feature_list())
