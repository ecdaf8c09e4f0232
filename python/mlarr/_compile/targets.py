"""The machines that code can be compiled for."""

from mlarr import _runtime
from mlarr._core.arguments import check_choice

CPU_TARGETS = ("x86-64-v2", "x86-64-v3", "x86-64-v4")
CROSS_TARGETS = ("aarch64",)
GPU_TARGETS = ("sm_80", "sm_90")
# With this suffix, a GPU's products of float32 may round their factors to tf32.
_GPU_VARIANTS = (*GPU_TARGETS, *(f"{name}+tf32" for name in GPU_TARGETS))
TARGETS = ("cpu", *CPU_TARGETS, *CROSS_TARGETS, *_GPU_VARIANTS)


def resolve_target(target: str, op: str) -> str:
    """The target's own name; "cpu" is the best one for this machine."""
    check_choice(target, TARGETS, op, "target")
    return _runtime.host_target() if target == "cpu" else target


def is_gpu(target: str) -> bool:
    return target in _GPU_VARIANTS


def runs_here(target: str) -> bool:
    return target in CPU_TARGETS[: CPU_TARGETS.index(_runtime.host_target()) + 1]
