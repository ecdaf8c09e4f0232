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


def serves(target: str, wanted: str) -> bool:
    """Whether code for `target` runs on a device of this machine whose own target is `wanted`."""
    if not (is_gpu(target) and is_gpu(wanted)):
        return runs_here(target) and not is_gpu(wanted)
    # The driver compiles PTX for any later architecture.
    own, available = (GPU_TARGETS.index(name.partition("+")[0]) for name in (target, wanted))
    return own <= available
