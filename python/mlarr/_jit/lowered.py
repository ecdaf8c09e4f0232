"""A traced function at each stage of the compiler."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import _runtime, error
from mlarr._compile import driver
from mlarr._compile.targets import resolve_target, runs_here
from mlarr._core import arrays
from mlarr._core.arguments import check_choice
from mlarr._jit import trees
from mlarr._jit.function import flatten_call
from mlarr._jit.traced import Traced

if TYPE_CHECKING:
    from mlir import ir

STAGES = ("mlarr", *driver.PIPELINES, "asm")


class Lowered:
    def __init__(
        self, traced: Traced, target: str, leaves: Sequence[Any], structure: trees.Structure
    ) -> None:
        self.target = resolve_target(target, "lower")
        self._traced = traced
        self._expected = self._describe(leaves, structure)

    @functools.cached_property
    def module(self) -> ir.Module:
        """The function in the mlarr dialect. `text` and `compile` see changes made to it."""
        return driver.build_module(self._traced.program.graph)

    def text(self, stage: str = "mlarr") -> str:
        """The IR at "mlarr", "primitives", "linalg" or "loops", LLVM IR at "llvm", or "asm"."""
        check_choice(stage, STAGES, "lower", "stage")
        if stage == "mlarr":
            return str(self.module)
        return driver.stage_text(self._copy, stage, self.target)

    def compile(self) -> Callable[..., Any]:
        """A function for arguments with the dtypes and shapes that were lowered."""
        if not runs_here(self.target):
            raise error.MXNetError(f"compile: this CPU cannot run {self.target}")
        code = driver.compile_module(self._copy, self.target)
        kernel = _runtime.SharedObject(code).kernel("main")

        def compiled(*args: Any, **kwargs: Any) -> Any:
            leaves, structure = flatten_call(args, kwargs)
            given = self._describe(leaves, structure)
            if given != self._expected:
                raise error.ValueError(
                    f"this function was compiled for {self._expected[0]}, got {given[0]}"
                )
            arguments = self._traced.arguments(leaves)
            if any(map(arrays.is_taped, arguments)):
                raise error.MXNetError("a lowered function cannot be recorded; call the jitted one")
            if _runtime.writes_overlap(arguments, self._traced.written):
                raise error.ValueError("arrays that a lowered function writes must not overlap")
            return self._traced.deliver(leaves, arguments, kernel(tuple(arguments), ()))

        return compiled

    def _copy(self) -> ir.Module:
        return driver.copy_module(self.module)

    def _describe(self, leaves: Sequence[Any], structure: Hashable) -> tuple[list[str], Hashable]:
        def describe(leaf: Any) -> str:
            if isinstance(leaf, _runtime.Array):
                return f"{leaf.dtype}{list(leaf.shape)}"
            return "float" if type(leaf) is float and not self._traced.static_floats else repr(leaf)

        return [*map(describe, leaves)], structure
