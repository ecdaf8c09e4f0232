"""A traced function at each stage of the compiler."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

from mlarr import _runtime, error
from mlarr._compile import cache, driver
from mlarr._compile.targets import is_gpu, resolve_target, runs_here, serves
from mlarr._compile.workbench import Recipe, Step
from mlarr._core import arrays
from mlarr._core.arguments import check_choice
from mlarr._jit import trees
from mlarr._jit.function import flatten_call
from mlarr._jit.traced import Traced

if TYPE_CHECKING:
    from mlir import ir


class Lowered:
    stages = ("mlarr", *driver.PIPELINES, "asm")

    def __init__(
        self, traced: Traced, target: str, leaves: Sequence[Any], structure: trees.Structure
    ) -> None:
        self.target = resolve_target(target, "lower")
        self._traced = traced
        self._recipe: Recipe | None = None
        self._expected = self._describe(leaves, structure)

    @functools.cached_property
    def module(self) -> ir.Module:
        """The function in the mlarr dialect. `text` and `compile` see changes made to it."""
        return driver.build_module(self._traced.program.graph)

    def text(self, stage: str = "mlarr") -> str:
        """The IR at one of `stages`. At "llvm" that is LLVM's own, and at "asm" assembly.

        For a GPU, both are the device's side, and the assembly is PTX.
        """
        check_choice(stage, self.stages, "lower", "stage")
        if self._recipe is None:
            if stage == "mlarr":
                return str(self.module)
            return driver.stage_text(self._copy, stage, self.target)
        module = self._recipe.lower(self._copy(), stage, self.target)
        if stage not in ("llvm", "asm"):
            return str(module)
        return driver.stage_text(lambda: module, stage, self.target, done="llvm")

    def with_options(self, stage: str, /, **options: Any) -> Lowered:
        """This function, with options for the pipeline that leads to `stage`."""
        return self._with((self._recipe or Recipe()).with_options(stage, options))

    def after(self, stage: str, step: Step) -> Lowered:
        """This function, with one more step once it has reached `stage`.

        A step is the text of a pass pipeline, the text of a transform script with the sequence
        `@__transform_main`, or a function that changes the `mlir.ir.Module` that it gets.
        """
        return self._with((self._recipe or Recipe()).after(stage, step))

    def _with(self, recipe: Recipe) -> Lowered:
        variant = copy.copy(self)
        variant.module, variant._recipe = self._copy(), recipe
        return variant

    def compile(self) -> Callable[..., Any]:
        """A function for arguments with the dtypes and shapes that were lowered."""
        if not (is_gpu(self.target) or runs_here(self.target)):
            raise error.MXNetError(f"compile: this CPU cannot run {self.target}")
        if self._recipe is None:
            code = driver.compile_module(self._copy, self.target)
        else:
            module = self._recipe.lower(self._copy(), "llvm", self.target)
            code = driver.compile_module(lambda: module, self.target, done="llvm")
        library = cache.load_code(code)

        def code_for(wanted: str) -> _runtime.SharedObject:
            if not serves(self.target, wanted):
                raise error.ValueError(
                    f"this function was compiled for {self.target}, got arrays that need {wanted}"
                )
            return library

        program = self._traced.program
        kernel = program.adapted(_runtime.Kernel("main", code_for), program.graph.outputs)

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
            if self._traced.writes_overlap(arguments):
                raise error.ValueError("arrays that a lowered function writes must not overlap")
            return self._traced.deliver(leaves, arguments, kernel(tuple(arguments), ()))

        return compiled

    def _copy(self) -> ir.Module:
        return driver.copy_module(self.module)

    def _describe(self, leaves: Sequence[Any], structure: Hashable) -> tuple[list[str], Hashable]:
        def describe(leaf: Any) -> str:
            if isinstance(leaf, _runtime.Array):
                return f"{leaf.dtype}{list(leaf.shape)} {arrays.storage_of(leaf)}".rstrip()
            return "float" if type(leaf) is float and not self._traced.static_floats else repr(leaf)

        return [*map(describe, leaves)], structure
